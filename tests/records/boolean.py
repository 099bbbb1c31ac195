import operator

import numpy as np

from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, Sample, record

LONGER = difference(
    "`eq_scalar`, `neq_scalar`, `lt_scalar`, `gt_scalar`, `lte_scalar`, `gte_scalar`",
    nd4j="Reads element 0 of a longer array, and compares in float32.",
    ours="Refuses any length but 1, and compares exactly.",
)


def pairs(draw):
    same = draw()
    return [Sample([draw(), draw()]), Sample([same, same.reshape(1, 1)]), Sample([draw(1), draw()])]


def bad_pairs(draw):
    return [
        Sample([draw(2), draw()], error=r"x: expected one element.*\(2,\)", nd4j_differs=LONGER),
        Sample([draw(), draw(0)], error="y: expected one element"),
        Sample([draw()], error="inputs: expected at least 2"),
    ]


for name, compare in {
    "eq_scalar": operator.eq,
    "neq_scalar": operator.ne,
    "lt_scalar": operator.lt,
    "gt_scalar": operator.gt,
    "lte_scalar": operator.le,
    "gte_scalar": operator.ge,
}.items():
    record(
        name,
        lambda x, y, compare=compare: compare(x.item(), y.item()),
        pairs,
        bad=bad_pairs,
        dtypes=ALL_DTYPES,
    )


def sequences(draw):
    ordered = np.unique(draw(draw.n * 2))
    return [Sample([x]) for x in (ordered, draw(draw.n, 2), ordered.repeat(2).reshape(-1, 2))]


def neighbours(compare):
    return lambda x: all(map(compare, x.ravel()[:-1], x.ravel()[1:]))


record("is_non_decreasing", neighbours(operator.le), sequences, dtypes=ALL_DTYPES)
record("is_strictly_increasing", neighbours(operator.lt), sequences, dtypes=ALL_DTYPES)
record("is_numeric_tensor", lambda x: x.dtype != bool, sequences, dtypes=ALL_DTYPES)
