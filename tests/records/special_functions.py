import numpy as np
from scipy import special

from tests.records.unary import between, floating
from tests.support.differences import difference
from tests.support.records import Sample, record

SOME_NEGATIVE = difference(
    "`polygamma`",
    nd4j="Means to demand that every x is positive, but passes if any one is.",
    ours="Demands it of every x.",
)


def pair(*values):
    return np.array(values, np.float32)


floating("lgamma", lambda x: np.where(np.isinf(x), np.inf, special.gammaln(x)), between(0.1, 20))
floating("digamma", special.digamma, between(0.1, 20))

record(
    "polygamma",
    lambda n, x: np.where(n % 1 == 0, special.polygamma(n, x), np.nan),
    lambda draw: [
        Sample([draw.ints(draw.n, 4, high=4).astype(draw.dtype), draw(draw.n, 4, low=0.5, high=4)]),
        Sample([pair(0.5, 2), pair(1, 1)]),
    ],
    bad=lambda draw: [
        Sample([pair(1, 1), pair(1)], error=r"x: expected shape \(2,\)"),
        Sample([pair(-1, 1), pair(1, 1)], error="n: expected no negative value"),
        Sample([pair(1, 1), pair(0, -1)], error="x: expected positive"),
        Sample([pair(1, 1), pair(1, -0.5)], error="x: expected pos", nd4j_differs=SOME_NEGATIVE),
    ],
    gaps={
        "gradient": "the order cannot move; the gradient by x has a test of its own",
        "nonfinite": "the order is an integer",
    },
)
record(
    "zeta",
    special.zeta,
    lambda draw: [Sample([draw(draw.n, 4, low=1.25, high=5), draw.positive(draw.n, 4)])],
    bad=lambda draw: [
        Sample([pair(2, 2), pair(1)], error=r"q: expected shape \(2,\)"),
        Sample([pair(2, 1), pair(1, 1)], error="x: expected values above 1"),
        Sample([pair(2, np.nan), pair(1, 1)], error="x: expected values above 1"),
        Sample([pair(2, 2), pair(1, 0)], error="q: expected positive"),
    ],
    gaps={"nonfinite": "values outside its domain are refused"},
)
record(
    "betainc",
    special.betainc,
    lambda draw: [
        Sample([draw.positive(draw.n, 4), draw.positive(draw.n, 4), draw(draw.n, 4, low=0, high=1)])
    ],
    bad=lambda draw: [
        Sample([pair(1, 1), pair(1, 1), pair(1)], error=r"x: expected shape \(2,\)"),
        Sample([pair(0), pair(1), pair(1)], error="a: expected positive"),
        Sample([pair(1), pair(np.nan), pair(1)], error="b: expected positive"),
        Sample([pair(1), pair(1), pair(1.5)], error=r"x: expected values in \[0, 1\]"),
    ],
    gaps={
        "gradient": "a and b have none; the gradient by x has a test of its own",
        "nonfinite": "values outside its domain are refused",
    },
)
