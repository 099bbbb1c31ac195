import numpy as np
from scipy import special

from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, NUMERIC_DTYPES, Sample, record

difference(
    "NaN in `sign`, `relu6`, `thresholdedrelu`, `hardsigmoid`, `rectifiedtanh`, `mergemax`, `ismax`"
    " and the legacy derivatives",
    nd4j="A comparison with NaN is false, so NaN can turn into an ordinary number.",
    ours="NaN gives NaN, and counts as the largest value.",
)
difference(
    "`softplus`, `logsigmoid`, `log_softmax`, `log1p`, `expm1`, `elu`, `selu` and their gradients",
    nd4j="Evaluates the textbook formula, which overflows or cancels at the extremes.",
    ours="Stays accurate over the whole range.",
)


def between(low=-3.0, high=3.0, targs=()):
    def samples(draw):
        return [Sample([draw(draw.n, 4, low=low, high=high)], targs=targs)]

    return samples


def integers_are_refused(draw):
    return [Sample([draw.ints(3)], targs=[1, 2], error="x: expected floating dtype, got int32")]


def floating(name, reference, samples=None, **details):
    record(name, reference, samples or between(), **{"bad": integers_are_refused, **details})


def in_own_dtype(function):
    def reference(x):
        return function(x.astype(np.int8) if x.dtype == bool else x).astype(x.dtype)

    return reference


for name, function in {
    "abs": np.abs,
    "sign": np.sign,
    "set_ones": np.ones_like,
    "neg": np.negative,
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "timesoneminus": lambda x: x * (1 - x),
    "cube": lambda x: x**3,
    "oneminus": lambda x: 1 - x,
    "square": lambda x: x**2,
    "ceil": np.ceil,
    "Floor": np.floor,
}.items():
    record(name, in_own_dtype(function), between(), dtypes=ALL_DTYPES)

record(
    "Reciprocal",
    np.reciprocal,
    between(),
    bad=lambda draw: [Sample([np.array([2, 0])], error="x: integer division by zero")],
    dtypes=NUMERIC_DTYPES,
)
record("sqrt", lambda x: np.sqrt(x * 1.0), between(0.1), dtypes=ALL_DTYPES)
record("rsqrt", lambda x: 1 / np.sqrt(x * 1.0), between(0.1), dtypes=ALL_DTYPES)

for name, (function, *domain) in {
    "rint": (np.rint,),
    "Log1p": (np.log1p, -0.9),
    "exp": (np.exp,),
    "expm1": (np.expm1,),
    "log": (np.log, 0.1),
    "sin": (np.sin,),
    "cos": (np.cos,),
    "tan": (np.tan, -1.4, 1.4),
    "asin": (np.arcsin, -0.95, 0.95),
    "acos": (np.arccos, -0.95, 0.95),
    "atan": (np.arctan,),
    "sinh": (np.sinh,),
    "cosh": (np.cosh,),
    "asinh": (np.arcsinh,),
    "acosh": (np.arccosh, 1.1),
    "atanh": (np.arctanh, -0.95, 0.95),
    "erf": (special.erf,),
    "erfc": (special.erfc,),
    "tanderivative": (lambda x: np.cos(x) ** -2, -1.4, 1.4),
    "acosh_derivative": (lambda x: 1 / np.sinh(np.arccosh(x)), 1.1),
    "asinh_derivative": (lambda x: 1 / np.hypot(x, 1),),
    "sinh_derivative": (np.cosh,),
    "cubederivative": (lambda x: 3 * x * x,),
}.items():
    floating(name, function, between(*domain))

floating(
    "affine", lambda x, scale, shift: scale * x + shift, between(targs=[1.5, -2]), extra=[1.5, -2]
)


def special_values(draw):
    x = draw(draw.n, 4)
    x[:, 0] = 0
    specials = np.array([np.nan, np.inf, -np.inf, 0, -1, 1], np.float32)
    return [Sample([x]), Sample([specials])]


for name, function in {
    "isinf": np.isinf,
    "isnan": np.isnan,
    "isfinite": np.isfinite,
    "is_inf_or_nan": lambda x: np.isinf(x) | np.isnan(x),
    "is_positive": lambda x: np.sign(x * 1.0) == 1,
    "bool_not": lambda x: x == 0,
    "is_negative": lambda x: np.sign(x * 1.0) == -1,
}.items():
    record(name, function, special_values, dtypes=ALL_DTYPES)
