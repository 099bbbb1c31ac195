import numpy as np

from tests.support.binary import binary
from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, NUMERIC_DTYPES, Sample, record

NO_MATCH = difference(
    "`Where` and `where_np` with no true element",
    nd4j="Gives one empty array of rank 0.",
    ours="`Where` gives shape (0, rank), and `where_np` an empty vector for each axis.",
)
ONE_FOR_ALL = difference(
    "`select` and `Where` with one condition for whole arrays",
    nd4j="Refuses, unless their first axis has length 1.",
    ours="Picks x or y whole, as TensorFlow does.",
)


def select(condition, x, y):
    by_rows = condition.shape != x.shape and condition.size > 1
    return np.where(condition.ravel(), x.T, y.T).T if by_rows else np.where(condition, x, y)


def selections(draw):
    n = draw.n
    return [
        Sample([draw.bools(n, 4), draw(n, 4), draw(n, 4)]),
        Sample([np.array([[True, False, True]]), draw(3, 2, 3), draw(3, 2, 3)]),
        Sample([draw.bools(), draw(), draw()]),
        Sample([draw.bools(), draw(2, 3), draw(2, 3)], nd4j_differs=ONE_FOR_ALL),
    ]


def bad_selections(draw):
    return [
        Sample([draw.bools(2), draw(2), draw(3)], error=r"y: expected shape \(2,\)"),
        Sample([draw.bools(3), draw(2, 3), draw(2, 3)], error=r"condition: .*got \(3,\)"),
        Sample([np.ones(2, bool), draw(2)], error="expected (both x and y|at least 3)"),
    ]


def masks(draw):
    return [
        Sample([np.eye(3, 4, 1, bool)]),
        Sample([np.zeros((2, 3), bool)], nd4j_differs=NO_MATCH),
    ]


def place(condition, x, y):
    if x is None:
        return np.nonzero(condition)
    if condition.shape != x.shape:
        return select(condition, x, y)
    result = x.copy()
    result[condition] = y.ravel()[: condition.sum()]
    return result


def not_bool(draw):
    return [Sample([draw(2), draw(2), draw(2)], error="condition: expected bool")]


record(
    "select",
    select,
    selections,
    bad=lambda draw: bad_selections(draw) + not_bool(draw),
    dtypes=ALL_DTYPES,
)
record(
    "Where",
    lambda condition, x, y: np.argwhere(condition) if x is None else select(condition, x, y),
    lambda draw: [
        Sample([draw(draw.n, 2, 4) * draw.bools(draw.n, 2, 4).astype(draw.dtype)]),
        Sample([np.array(True)]),
        *masks(draw),
        *selections(draw),
    ],
    bad=bad_selections,
    dtypes=ALL_DTYPES,
)
record(
    "where_np",
    place,
    lambda draw: [*selections(draw), Sample([draw.bools(2, 4), draw(2, 4), draw()]), *masks(draw)],
    bad=lambda draw: [
        Sample([np.ones(3, bool), draw(3), draw(2)], error="y: its 2 elements are fewer"),
        *bad_selections(draw)[1:],
        *not_bool(draw),
    ],
    dtypes=NUMERIC_DTYPES,
)
record(
    "put_where",
    lambda x, y, mask: np.where(mask, y, x),
    lambda draw: [
        Sample([draw(draw.n, 4), draw(4), draw.bools(draw.n, 4)]),
        Sample([draw(2, 4), draw(), draw.bools(2, 1)]),
    ],
    bad=lambda draw: [
        Sample([draw(2), draw(3, 2), draw.bools(2)], error="y: .* does not broadcast")
    ],
    dtypes=ALL_DTYPES,
)
binary("replace_nans", lambda x, y: np.where(np.isnan(x), y, x))
