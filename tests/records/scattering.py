import numpy as np

from tests.records.slicing import UNCHECKED
from tests.support.differences import difference
from tests.support.integers import ints
from tests.support.records import ALL_DTYPES, NUMERIC_DTYPES, Sample, record

difference(
    "`scatter_update`",
    nd4j="Changes its first input, and leaves its output unwritten.",
    ours="Changes its first input, and returns it.",
    ops="scatter_update",
)

TOO_WIDE = difference(
    "`scatter_add`",
    nd4j="Accepts updates that are wider than the rows, and uses their first elements.",
    ours="Refuses them, as the other scatters do.",
)

LOCK = [True]  # without it, ND4J's threads race where an index repeats


def divide(x, y):
    return x / y if x.dtype.kind == "f" else np.trunc(x / y)


def assign(_, update):
    return update


def one_by_one(combine, x, places, updates):
    result = x.copy()
    for place, update in zip(places, updates, strict=True):
        result[place] = combine(result[place], update)
    return result


def by_rows(combine):
    return lambda x, indices, updates: one_by_one(
        combine, x, indices.ravel(), updates.reshape(indices.size, *x.shape[1:])
    )


def by_coordinates(combine):
    def reference(x, indices, updates):
        places = [tuple(place) for place in indices.reshape(-1, indices.shape[-1])]
        slices = updates.reshape(len(places), *x.shape[indices.shape[-1] :])
        return one_by_one(combine, x, places, slices)

    return reference


def rows(draw):
    n = draw.n
    return [
        Sample([draw(n + 1, 2), draw.ints(2, n, high=n + 1), draw(2, n, 2)], bargs=LOCK),
        Sample([draw(4), ints(3, 1, 3, dtype="int64"), draw(3)], bargs=LOCK),
        Sample([draw(4, 2), ints([3, 0]), draw(2, 2)]),
        Sample([draw(4, 2), np.array(1), draw(2)]),
    ]


def bad_rows(draw):
    return [
        Sample([draw(3), ints(3), draw(1)], bargs=[True, True], error=r"out of range \[0, 3\)"),
        Sample([draw(3), ints(-1), draw(1)], error="out of range", nd4j_differs=UNCHECKED),
        Sample(
            [draw(3, 2), ints(0), draw(1, 3)],
            error=r"updates: expected shape \(1, 2\)",
            nd4j_differs=TOO_WIDE,
        ),
        Sample([draw(), ints(0), draw(1)], error="x: expected rank 1 or more"),
    ]


def coordinates(draw):
    return [
        Sample([draw(3, 4, 2), draw.ints(draw.n, 2, high=3), draw(draw.n, 2)], bargs=LOCK),
        Sample([draw(4), ints([[3], [1]], [[3], [0]], dtype="int64"), draw(2, 2)], bargs=LOCK),
    ]


def bad_coordinates(draw):
    return [
        Sample([draw(3, 2), ints([0, 2]), draw(1)], bargs=[True, True], error=r"range \[0, 2\)"),
        Sample([draw(3), ints([0, 0]), draw(1)], error="the last axis has 2 coordinates"),
        Sample([draw(3, 2), ints([0]), draw(2)], error=r"updates: expected shape \(1, 2\)"),
    ]


for kind, combine in {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": divide,
    "max": np.maximum,
    "min": np.minimum,
    "upd": assign,
}.items():
    dtypes = ALL_DTYPES if combine is assign else NUMERIC_DTYPES
    record(f"scatter_{kind}", by_rows(combine), rows, bad=bad_rows, dtypes=dtypes)

for kind, combine in {"add": np.add, "sub": np.subtract, "update": assign}.items():
    dtypes = ALL_DTYPES if combine is assign else NUMERIC_DTYPES
    reference = by_coordinates(combine)
    record(f"scatter_nd_{kind}", reference, coordinates, bad=bad_coordinates, dtypes=dtypes)


def into_zeros(sample):
    x, indices, updates = sample.inputs
    return Sample([indices, updates, ints(*x.shape)], bargs=sample.bargs, error=sample.error)


record(
    "scatter_nd",
    lambda indices, updates, shape: by_coordinates(np.add)(
        np.zeros(shape, updates.dtype), indices, updates
    ),
    lambda draw: [into_zeros(sample) for sample in coordinates(draw)],
    bad=lambda draw: [into_zeros(sample) for sample in bad_coordinates(draw)],
    dtypes=NUMERIC_DTYPES,
)
record(
    "compat_sparse_to_dense",
    lambda indices, values, shape, default: by_coordinates(assign)(
        np.full(shape, 0 if default is None else default, values.dtype), indices, values
    ),
    lambda draw: [
        Sample(
            [
                draw.ints(draw.n, 2, high=3, dtype="int64"),
                ints(3, 4, dtype="int64"),
                draw(draw.n),
                draw(),
            ]
        ),
        Sample([ints([0, 1], dtype="int64"), ints(2, 2, dtype="int64"), draw(1)]),
    ],
    bad=lambda draw: [
        Sample([ints([2]), ints(2), draw(1)], error="out of range", nd4j_differs=UNCHECKED)
    ],
    dtypes=ALL_DTYPES,
)

OPERATIONS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": divide,
    "reverse_subtract": lambda x, y: y - x,
    "reverse_divide": lambda x, y: divide(y, x),
    "assign": assign,
}


def scatter_update(x, updates, indices, operation, axis):
    if axis is None:
        return by_rows(assign)(x, indices, updates)
    last = range(-len(axis), 0)
    targets, sources = np.moveaxis(x, axis, last), np.moveaxis(updates, axis, last)
    places = [np.unravel_index(i, targets.shape[: x.ndim - len(axis)]) for i in indices]
    slices = [sources[place] for place in np.ndindex(sources.shape[: x.ndim - len(axis)])]
    return np.moveaxis(one_by_one(OPERATIONS[operation], targets, places, slices), last, axis)


record(
    "scatter_update",
    scatter_update,
    lambda draw: [
        Sample([draw(draw.n, 4), draw(draw.n, 3)], iargs=[0, 1, 0, 3, 2, 0, 2]),
        *(Sample([draw(4, 2), draw(3, 2)], iargs=[code, 1, 1, 3, 1, 3, 1]) for code in range(1, 7)),
        Sample([draw(2, 3, 2), draw(1, 3, 2)], iargs=[3, 1, 1, 2, 3, 0]),
        Sample([ints(2, 3), ints(12, 30)], iargs=[5, 0, 2, 1, 1]),
        Sample([draw(3, 2), np.array(1), draw(2)]),
    ],
    bad=lambda draw: [
        Sample([draw(2, 2), draw(1, 2)], iargs=[0, 1, 1, 1, 2], error="indices: an index is out"),
        Sample([draw(2, 2), draw(1, 3)], iargs=[0, 1, 1, 1, 0], error="updates: expected shape"),
        Sample([draw(2, 2), draw(1, 2)], iargs=[0, 2, 1], error="iargs: expected 2 axes"),
        Sample([ints(5), ints(1, 1)], iargs=[5, 0, 2, 0, 0], error="x: integer division by zero"),
        Sample([ints(5), ints(0)], iargs=[3, 0, 1, 0], error="updates: integer division by zero"),
    ],
    dtypes=NUMERIC_DTYPES,
)
