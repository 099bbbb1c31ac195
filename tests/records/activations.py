import numpy as np
from scipy.special import expit

from tests.records.unary import between, floating
from tests.support.differences import difference
from tests.support.records import NUMERIC_DTYPES, Sample, record, record_backprop

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772

CUTOFF = difference(
    "`relu_bp` and `relu6_bp` with a cutoff",
    nd4j="Ignores the cutoff, and masks the gradient at 0.",
    ours="Masks it at the cutoff, as the forward op does.",
)


def with_scalar(typical, *others):
    """Calls whose targs are each of the lists given."""

    def samples(draw):
        return [Sample([draw(draw.n, 4, low=-4, high=8)], targs=t) for t in (typical, *others)]

    return samples


def needs_cutoff(draw):
    return [Sample([draw(3)], error=r"targs: expected at least 1 \(cutoff\)")]


def cutoff_gradients(draw):
    inputs = [draw(draw.n, 4, low=-4, high=8), draw(draw.n, 4)]
    return [Sample(inputs), Sample(inputs, targs=[2.0], nd4j_differs=CUTOFF)]


def flat(x, values):
    """The slope of a piecewise linear function, which is NaN at NaN."""
    return np.where(np.isnan(x), np.nan, values)


for name, function in {
    "relu": lambda x, cutoff: np.maximum(x, cutoff),
    "relu6": lambda x, cutoff: np.clip(x, cutoff, 6),
}.items():
    record(name, function, with_scalar([0.0], [-1.5]), bad=needs_cutoff, dtypes=NUMERIC_DTYPES)
    record_backprop(f"{name}_bp", samples=cutoff_gradients)

record(
    "thresholdedrelu",
    lambda x, threshold: np.where((x > threshold) | np.isnan(x), x, 0),
    with_scalar([2.0], []),
    dtypes=NUMERIC_DTYPES,
)
record("step", lambda x, cutoff: 1.0 * (x > cutoff), with_scalar([2.0], []), dtypes=NUMERIC_DTYPES)

for name, function in {
    "lrelu": lambda x, alpha: np.maximum(x, 0) + alpha * np.minimum(x, 0),
    "leakyreluderivative": lambda x, alpha: flat(x, np.where(x >= 0, 1, alpha)),
    "elu": lambda x, alpha: np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0)),
    "elu_derivative": lambda x, alpha: np.where(x >= 0, 1, alpha * np.exp(x)),
}.items():
    floating(name, function, with_scalar([0.25], []))


def softplus(x):
    return np.logaddexp(0, x)


def rational_denominator(x):
    return np.polyval([1.41645, 0, 1, 1, 1], np.minimum(np.abs(x), 1e30) / 1.5)


def rational_slope(x):
    rise = np.polyval([4 * 1.41645, 0, 2, 1], np.minimum(np.abs(x), 1e30) / 1.5)
    return 1.7159 / 1.5 * rise / rational_denominator(x) ** 2


def gated_slope(x):
    return expit(x) * (1 + x * expit(-x))


def mish_slope(x):
    return np.tanh(softplus(x)) + x * expit(x) / np.cosh(softplus(x)) ** 2


def precise_gelu_slope(x):
    inner = 0.797885 * x + 0.0356774**3 * x**3
    return expit(2 * inner) + (0.398942 * x + 0.0535161**3 * x**3) / np.cosh(inner) ** 2


for name, function in {
    "selu": lambda x: SELU_SCALE * np.where(x > 0, x, SELU_ALPHA * (np.exp(x) - 1)),
    "sigmoid": expit,
    "logsigmoid": lambda x: np.log(expit(x)),
    "hardsigmoid": lambda x: np.clip(x / 5 + 0.5, 0, 1),
    "tanh": np.tanh,
    "hardtanh": lambda x: np.clip(x, -1, 1),
    "rationaltanh": lambda x: 1.7159 * np.sign(x) * (1 - 1 / rational_denominator(x)),
    "rectifiedtanh": lambda x: np.tanh(np.maximum(x, 0)),
    "softplus": softplus,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "swish": lambda x: x / (1 + np.exp(-x)),
    "mish": lambda x: x * np.tanh(softplus(x)),
    "gelu": lambda x: x / (1 + np.exp(-1.702 * x)),
    "precise_gelu": lambda x: x * expit(np.sqrt(8 / np.pi) * (x + 0.044715**3 * x**3)),
    "_tanhderivative": lambda x: np.cosh(x) ** -2,
    "hardtanhderivative": lambda x: flat(x, np.abs(x) <= 1),
    "_sigmoidderivative": lambda x: expit(x) * expit(-x),
    "softsignderivative": lambda x: 1 / (1 + np.abs(x)) ** 2,
    "seluderivative": lambda x: SELU_SCALE * np.where(x > 0, 1, SELU_ALPHA * np.exp(x)),
    "hard_sigmoidderivative": lambda x: flat(x, 0.2 * (np.abs(x) <= 2.5)),
    "rational_tanh_derivative": rational_slope,
    "rectified_tanh_derivative": lambda x: (x > 0) * np.cosh(x) ** -2,
    "_swishderivative": gated_slope,
    "logsigmoid_derivative": lambda x: expit(-x),
    "_geluderivative": lambda x: gated_slope(1.702 * x),
    "_precise_geluderivative": precise_gelu_slope,
    "_mishderivative": mish_slope,
}.items():
    floating(name, function)

floating(
    "scaled_tanh",
    lambda x, alpha, beta: alpha * np.tanh(beta * x),
    between(targs=[1.5, 0.5]),
    extra=[1.5, 0.5],
)
floating("crelu", lambda x: np.concatenate([np.maximum(x, 0), -np.minimum(x, 0)], -1))


def prelu(x, alpha, shared_axes):
    shared = {axis if axis > 0 else axis + x.ndim - 1 for axis in shared_axes}
    slopes = alpha.reshape([1 if a in shared else x.shape[a] for a in range(1, x.ndim)])
    return x * np.where(x < 0, slopes, 1)


record(
    "prelu",
    prelu,
    lambda draw: [
        Sample([draw(draw.n, 2, 4), draw(2, 4)]),
        Sample([draw(2, 2, 3, 4), draw(3)], iargs=[1, 0]),
        Sample([draw(2, 2, 3, 4), draw(2, 1, 4)], iargs=[-1]),
    ],
    bad=lambda draw: [
        Sample([draw(3), draw(1)], error="x: expected rank 2 or more"),
        Sample([draw(2, 3), draw(2)], error=r"alpha: expected as many elements as \(3,\)"),
        Sample([draw(2, 3), draw(1)], iargs=[2], error="shared_axes: 2 is out of range"),
        Sample([draw(2, 3), draw(1)], iargs=[-1], error="shared_axes: -1 is out of range"),
    ],
)

for name in (
    *("crelu", "cube", "elu", "hardsigmoid", "hardtanh", "lrelu", "prelu", "rationaltanh"),
    *("rectifiedtanh", "selu", "sigmoid", "softplus", "softsign", "tanh", "thresholdedrelu"),
):
    record_backprop(f"{name}_bp")
