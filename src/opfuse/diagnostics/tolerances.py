"""How close is equal, by dtype."""

from collections.abc import Sequence
from typing import Any

import numpy as np

RELATIVE = {"float64": 1e-9, "float32": 2e-5, "float16": 4e-3, "bfloat16": 3e-2}
FINITE_DIFFERENCE = 1e-5  # the accuracy of a central difference in float64


def assert_close(actual: Any, expected: Any, floor: float = 0.0, label: str = "") -> None:
    """Same shape, and equal to the rounding of `actual`'s dtype. NaN and infinity must match.

    The absolute part follows the result's magnitude, since sums cancel.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        raise AssertionError(f"{label} has shape {actual.shape}, not {expected.shape}".lstrip())
    if actual.dtype.name not in RELATIVE:
        np.testing.assert_array_equal(actual, expected, label)
        return
    tolerance = max(RELATIVE[actual.dtype.name], floor)
    with np.errstate(over="ignore"):
        expected = expected.astype(actual.dtype).astype(np.float64)
    scale = np.abs(expected[np.isfinite(expected)])
    typical = max(np.median(scale), min(1.0, scale.max())) if scale.size else 0.0
    absolute = tolerance * max(typical, 0.1)
    np.testing.assert_allclose(
        actual.astype(np.float64), expected, tolerance, absolute, err_msg=label
    )


def assert_all_close(actual: Sequence[Any], expected: Sequence[Any], floor: float = 0.0) -> None:
    """`assert_close` for each of an op's outputs."""
    if len(actual) != len(expected):
        raise AssertionError(f"there are {len(actual)} outputs, not {len(expected)}")
    for position, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        assert_close(got, wanted, floor, f"output {position}")
