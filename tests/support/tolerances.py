"""How close is equal, by dtype. Every comparison of floats in the op tests comes from here."""

import numpy as np

RELATIVE = {"float64": 1e-9, "float32": 2e-5, "float16": 4e-3, "bfloat16": 3e-2}
FINITE_DIFFERENCE = 1e-5  # the accuracy of a central difference in float64
ND4J_FLOOR = 1e-5  # ND4J rounds constants and arguments to float32 in many float64 kernels


def assert_close(actual, expected, floor=0.0):
    """Same shape, and equal to the rounding of `actual`'s dtype. NaN and infinity must match.

    The absolute part follows the result's magnitude, since sums cancel.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    if actual.dtype.name not in RELATIVE:
        np.testing.assert_array_equal(actual, expected)
        return
    tolerance = max(RELATIVE[actual.dtype.name], floor)
    with np.errstate(over="ignore"):
        expected = expected.astype(actual.dtype).astype(np.float64)
    scale = np.abs(expected[np.isfinite(expected)])
    typical = max(np.median(scale), min(1.0, scale.max())) if scale.size else 0.0
    np.testing.assert_allclose(
        actual.astype(np.float64), expected, rtol=tolerance, atol=tolerance * max(typical, 0.1)
    )
