import numpy as np

from tests.support.binary import POSITIVE, SCALAR_Y, binary, binary_backprop, has_scalar_y, operands
from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, record_backprop

difference(
    "NaN in `maximum`, `minimum` and their legacy and absolute forms",
    nd4j="Gives NaN or the other operand, depending on which of the two is NaN.",
    ours="Gives NaN.",
)


def subtract(x, y):
    return x != y if x.dtype == bool else x - y


def by_magnitude(pick):
    def reference(x, y):
        both = np.stack(np.broadcast_arrays(y, x))
        return np.take_along_axis(both, pick(np.abs(both), axis=0)[None], axis=0)[0]

    return reference


binary("add", np.add, dtypes=ALL_DTYPES)
binary("subtract", subtract, dtypes=ALL_DTYPES)
binary("reversesubtract", lambda x, y: subtract(y, x), dtypes=ALL_DTYPES)
binary("squaredsubtract", lambda x, y: (x - y) ** 2)
binary("multiply", np.multiply, dtypes=ALL_DTYPES)
binary(
    "scaled_add",
    lambda x, y, alpha: x.dtype.type(alpha) * x + y,
    operands(targs=[2.5]),
    extra=[2.5],
)
binary("assign", lambda x, y: np.broadcast_arrays(x, y)[1], dtypes=ALL_DTYPES)
binary("maximum", np.maximum, dtypes=ALL_DTYPES)
binary("minimum", np.minimum, dtypes=ALL_DTYPES)
binary("amax_pairwise", by_magnitude(np.argmax))
binary("amin_pairwise", by_magnitude(np.argmin))
binary(
    "lstm_clip",
    lambda x, y: np.clip(x, 0 if x.dtype.kind == "u" else -y, y),
    operands(y=POSITIVE),
)

BROADCAST_EXTREMES = difference(
    "`maximum_bp` and `minimum_bp` with operands of different shapes",
    nd4j="Gives y a wrong gradient: it compares y with the gradient of x, or all of x at once.",
    ours="Gives the derivative.",
)

for forward in ("add", "subtract", "reversesubtract", "multiply", "assign"):
    record_backprop(f"{forward}_bp")
binary_backprop("squaredsubtract_bp", SCALAR_Y, has_scalar_y)
for forward in ("maximum", "minimum"):
    binary_backprop(f"{forward}_bp", BROADCAST_EXTREMES, lambda x, y: x.shape != y.shape)
