import numpy as np

from tests.support.differences import difference
from tests.support.records import NUMERIC_DTYPES, Sample, record, record_backprop

difference(
    "`EqualsWithEps` along dimensions",
    nd4j="It ignores the epsilon unless the whole array is reduced.",
    ours="The epsilon always applies.",
)


def pairs(draw):
    x, y = draw.positive(draw.n, 5), draw.positive(draw.n, 5)
    return [
        Sample([x, np.where(draw.bools(draw.n, 5), y, x)], iargs=[1]),
        Sample([draw(2, 3), draw(2, 3)]),
        Sample([draw(2, 3, 4), draw(2, 3, 4), np.array([0, -1], np.int32)], bargs=[True]),
    ]


def apart(draw):
    """No equal elements, where most distances have a kink."""
    return [
        Sample([draw.positive(draw.n, 5), draw.positive(draw.n, 5)], iargs=[1]),
        *pairs(draw)[1:],
    ]


def mismatched(draw):
    return [
        Sample(
            [draw(2, 3), draw(3, 2)], iargs=[1], error=r"y: expected the sub-arrays of \(2, 3\)"
        ),
        Sample([draw(2), draw.ints(2)], error="y: expected the first operand's dtype"),
    ]


def distance(name, measure, samples=apart, **details):
    """`measure` takes x, y, and a function that sums over the axes."""

    def reference(x, y, axis, keepdims, epsilon=None):
        def total(terms):
            return np.sum(terms, axis or None, keepdims=keepdims)

        return measure(x.astype(float), y.astype(float), total, *[epsilon] * (epsilon is not None))

    record(name, reference, samples, bad=mismatched, dtypes=NUMERIC_DTYPES, **details)


def cosine(x, y, total):
    return total(x * y) / np.sqrt(total(x * x) * total(y * y))


def unequal(x, y, total, epsilon):
    near = [
        np.isclose(x, y, epsilon, 0),
        np.isclose(y, x, epsilon, 0),
        np.isclose(x, y, 0, epsilon),
    ]
    return total(~np.any(near, axis=0))


distance("manhattan", lambda x, y, total: total(np.abs(x - y)))
distance("euclidean", lambda x, y, total: np.sqrt(total((x - y) ** 2)))
distance("reduce_dot", lambda x, y, total: total(x * y))
distance("cosinesimilarity", cosine)
distance("cosinedistance", lambda *operands: 1 - cosine(*operands))
distance(
    "jaccarddistance", lambda x, y, total: 1 - total(np.minimum(x, y)) / total(np.maximum(x, y))
)
distance("hammingdistance", lambda x, y, total: total(x != y) / total(np.ones(x.shape)), pairs)
distance("equals_with_eps", unequal, pairs, extra=[0.0, 0.0, 1e-5])
record_backprop("reduce_dot_bp")
