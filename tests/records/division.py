import numpy as np

from tests.support.binary import (
    SCALAR_Y,
    binary,
    binary_backprop,
    has_scalar_y,
    mismatched,
    operands,
)
from tests.support.differences import difference
from tests.support.records import FLOAT_DTYPES, INT_DTYPES, Sample, record, record_backprop

BY_ZERO = difference(
    "Integer division or modulo by zero",
    nd4j="Crashes the JVM or gives an arbitrary value. `truncatediv`, `reversemod` and the legacy "
    "`TruncateMod` do so for any floating divisor between -1 and 1.",
    ours="Raises `OpError`, and writes nothing.",
)
difference(
    "`floordiv` of integers",
    nd4j="Rounds toward zero, so -7 and 2 give -3, though the same numbers as floats give -4.",
    ours="Rounds down, as TensorFlow's op does and as `floormod` assumes.",
    ops="floordiv",
    dtypes=INT_DTYPES,
)
difference(
    "Precision of quotients and remainders",
    nd4j="`floormod`, `fmod` and `remainder` pass integers through float32; `truncatediv`, "
    "`reversemod` and `TruncateMod` pass everything through int32; "
    "`mod` of floats rounds the quotient.",
    ours="Remainders are exact, and integers keep their width.",
)


def beyond_one(draw, shape):
    signs = np.where(draw.bools(*shape) | (draw.dtype.kind == "u"), 1, -1)
    return draw(*shape, low=1.1, high=4.0) * signs.astype(draw.dtype)


def with_zeros(draw, shape):
    return draw(*shape) * draw.bools(*shape).astype(draw.dtype)


def bad_divisors(argument, refuses_bool=False):
    def bad(draw):
        def call(divisor, **details):
            pair = [draw.ints(2, low=1), divisor]
            return Sample(pair if argument == "y" else pair[::-1], **details)

        zero = call(
            np.array([3, 0], np.int32),
            error=f"{argument}: integer division by zero",
            nd4j_differs=BY_ZERO,
        )
        bools = call(np.ones(2, bool), error=f"{argument}: expected integer or floating dtype")
        return [*mismatched(draw), zero, *[bools] * refuses_bool]

    return bad


def divide(x, y):
    return x / y if x.dtype.kind == "f" else np.trunc(x / y)


def integer_dividend(draw):
    return [*mismatched(draw), Sample([draw.ints(2), draw.ints(2)], error="x: expected floating")]


def remainder(x, y):
    return (
        (x - np.rint(x / y) * y).astype(np.int64 if x.dtype.kind in "iu" else float).astype(x.dtype)
    )


WIDE = (-9.0, 9.0)
BAD, BAD_OR_BOOL = bad_divisors("y"), bad_divisors("y", refuses_bool=True)

binary("divide", divide, bad=BAD_OR_BOOL)
binary("reversedivide", lambda x, y: divide(y, x), bad=bad_divisors("x", refuses_bool=True))
binary("realdiv", np.divide, bad=integer_dividend, dtypes=FLOAT_DTYPES)
binary(
    "divide_no_nan",
    lambda x, y: np.where(y == 0, 0, divide(x, y)),
    lambda draw: [*operands()(draw), *operands(y=with_zeros)(draw)[:2]],
)
binary("floordiv", lambda x, y: np.floor(x / y), bad=BAD_OR_BOOL)
binary("floormod", np.mod, operands(WIDE, beyond_one), bad=BAD_OR_BOOL)
binary("fmod", np.fmod, bad=BAD)
binary(
    "mod",
    lambda x, y: np.mod(x, y) if x.dtype.kind == "f" else np.fmod(x, y),
    operands(WIDE, beyond_one),
    bad=BAD,
)
binary("remainder", remainder, bad=BAD)
binary(
    "truncatediv",
    lambda x, y: np.trunc(np.trunc(x) / np.trunc(y)),
    operands(WIDE, beyond_one),
    bad=BAD,
)
binary(
    "truncate_mod",
    lambda x, y: np.fmod(np.trunc(x), np.trunc(y)),
    operands(WIDE, beyond_one),
    bad=BAD,
)
binary(
    "reversemod",
    lambda x, y: np.fmod(np.trunc(y), np.trunc(x)),
    operands(beyond_one, WIDE),
    bad=bad_divisors("x"),
)

for forward in ("divide", "reversedivide", "realdiv"):
    binary_backprop(f"{forward}_bp", SCALAR_Y, has_scalar_y)
record_backprop("floordiv_bp")


def with_gradients(draw):
    n = draw.n
    return [
        Sample([draw(n, 4), beyond_one(draw, (n, 4)), draw(n, 4)]),
        Sample([draw(2, 1, 3), beyond_one(draw, (1, 3)), draw(2, 1, 3)]),
    ]


def floormod_bp(x, y, gradient):
    return gradient, (gradient * np.mod(x, y))[(0,) * (x.ndim - y.ndim)]


for name in ("mod_bp", "reversemod_bp"):
    record(name, lambda x, y, gradient: (np.zeros_like(x), np.zeros_like(y)), with_gradients)
record("floormod_bp", floormod_bp, with_gradients)
