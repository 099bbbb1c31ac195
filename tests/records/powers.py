import numpy as np
from scipy import special

from tests.support.binary import POSITIVE, binary, mismatched, operands
from tests.support.differences import difference
from tests.support.records import FLOAT_DTYPES, Sample, record_backprop

INTEGER_POWERS = difference(
    "`Pow` of integers",
    nd4j="Computes in float32, so results above 2**24 are rounded, "
    "and 0 to a negative power is arbitrary.",
    ours="Is exact until the dtype wraps. 0 to a negative power raises `OpError`.",
)
difference(
    "`Pow_bp` and `PowDerivative` at a base of 0",
    nd4j="Gives NaN or infinity for the exponent's gradient, "
    "and NaN for the base's if the exponent is 0 too.",
    ours="Gives 0 for both, so that training goes on.",
)
difference(
    "`igamma` and `igammac` outside their domain",
    nd4j="`igamma` gives 0 for a shape of 1e-6 or less, "
    "and an arbitrary value for a negative limit.",
    ours="Gives the function's value for any positive shape, "
    "and NaN for a negative shape or limit.",
)


def exponents(draw, shape):
    return draw.ints(*shape, high=5, dtype=draw.dtype) if draw.dtype.kind in "iu" else draw(*shape)


def bad_powers(draw):
    zero, minus_one = np.zeros(2, np.int32), np.full(2, -1, np.int32)
    return [
        *mismatched(draw),
        Sample([zero, minus_one], error="x: integer division by zero", nd4j_differs=INTEGER_POWERS),
        Sample([draw.bools(2), draw.bools(2)], error="x: expected integer or floating"),
    ]


def truncated(function):
    """For integers, the floating result rounded toward zero."""

    def reference(x, y):
        result = function(x.astype(float), y.astype(float))
        return result if x.dtype.kind == "f" else np.trunc(result)

    return reference


WITH_INTS = (*FLOAT_DTYPES, "int32", "int64")
GAMMA = (0.5, 4.0)

binary("Pow", np.power, operands(POSITIVE, exponents), bad=bad_powers)
binary("reverse_pow", lambda x, y: y**x, operands(exponents, POSITIVE))
binary(
    "pow_derivative",
    truncated(lambda x, y: y * x ** (y - 1)),
    operands(POSITIVE, exponents),
    dtypes=WITH_INTS,
)
binary(
    "log_x",
    lambda x, y: np.log2(x) / np.log2(y),
    operands(POSITIVE, (1.5, 9.0)),
    dtypes=FLOAT_DTYPES,
)
binary("tf_atan2", truncated(np.arctan2), dtypes=WITH_INTS)
binary("reverse_atan2", truncated(lambda x, y: np.arctan2(y, x)), dtypes=WITH_INTS)
binary("igamma", special.gammainc, operands(GAMMA, GAMMA), dtypes=FLOAT_DTYPES)
binary("igammac", special.gammaincc, operands(GAMMA, GAMMA), dtypes=FLOAT_DTYPES)

record_backprop("Pow_bp")
