import numpy as np

from tests.support.differences import difference
from tests.support.integers import ints, scalar
from tests.support.records import ALL_DTYPES, Sample, record, record_backprop

BOUNDS = difference(
    "`strided_slice`, `strided_slice_bp`",
    nd4j="Gives an empty array for a negative stride, and refuses an end past the axis. After a "
    "shrunk axis, the gradient checks the end against the wrong axis.",
    ours="Slices as TensorFlow and NumPy do.",
)
UNCHECKED = difference(
    "Indices of gathers, scatters, segments and `confusion_matrix`",
    nd4j="Checks few of them unless a flag asks, and otherwise reads or writes out of bounds.",
    ours="Checks all of them, always. A negative index is out of range.",
)
difference(
    "`create_view`",
    nd4j="The native op does nothing; SameDiff gives a view that shares memory with the input.",
    ours="Gives a copy of what SameDiff's view holds.",
    ops="create_view",
)


def block(x, begin, size):
    return x[tuple(slice(b, None if n < 0 else b + n) for b, n in zip(begin, size, strict=True))]


record(
    "slice",
    block,
    lambda draw: [
        Sample([draw(draw.n, 5), ints(0, 1), ints(draw.n, 3)]),
        Sample([draw(3, 5)], iargs=[1, 2, 2, 1]),
        Sample([draw(3, 5), ints(1, 2), ints(-1, 2)]),
        Sample([draw(3)], iargs=[3, -1]),
    ],
    bad=lambda draw: [
        Sample(
            [draw(3), ints(2), ints(2)], error=r"begin: a block of size \(2,\) would lie outside"
        ),
        Sample([draw(3)], iargs=[-1, -1], error="begin: a block"),
        Sample([draw(3)], iargs=[0, 4], error="size: 4 does not fit"),
        Sample([draw(3, 2), ints(0), ints(1)], error="begin: expected one for each axis"),
        Sample([draw(3, 2)], iargs=[0, 1], error="iargs: expected 4"),
    ],
    dtypes=ALL_DTYPES,
)
record_backprop(
    "slice_bp",
    samples=lambda draw: [
        Sample([draw(draw.n, 5), draw(draw.n, 3)], iargs=[0, 1, draw.n, 3]),
        Sample([draw(3, 5), ints(1, 2), ints(-1, 2), draw(2, 2)]),
        Sample([draw(3, 5), ints(1, 2), ints(1, 2), draw(1, 2)]),
    ],
)


def strided_slice(x, begin, end, strides, **masks):
    index = []
    for i, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        on = {name.removesuffix("_mask") for name, mask in masks.items() if mask & 2**i}
        span = slice(None if "begin" in on else start, None if "end" in on else stop, step)
        special = {"ellipsis": ..., "new_axis": None, "shrink_axis": start}
        index.append(next((entry for name, entry in special.items() if name in on), span))
    return x[tuple(index)]


def strided_slices(draw):
    """The masks come in the order begin, ellipsis, end, new axis, shrink."""
    return [
        Sample([draw(draw.n, 6), ints(0, 1), ints(0, 6), ints(1, 2)], iargs=[1, 0, 1, 0, 0]),
        Sample([draw(3, 4, 5), ints(0, -2), ints(0, -1), ints(1, 1)], iargs=[1, 0, 1, 0, 2]),
        Sample([draw(4, 5)], iargs=[0, 0, 0, 0, 0, 1, -4, 3, -1, 1, 2]),
        Sample([draw(2, 3, 4)], iargs=[0, 2, 0, 1, 0, 0, 0, 1, 0, 0, 3, 1, 1, 1]),
        Sample([draw(5)], iargs=[0, 0, 1, 0, 0, 3, 0, -2], nd4j_differs=BOUNDS),
        Sample([draw(4)], iargs=[0, 0, 0, 0, 0, 1, 9, 1], nd4j_differs=BOUNDS),
    ]


record(
    "strided_slice",
    strided_slice,
    strided_slices,
    bad=lambda draw: [
        Sample(
            [draw(3), ints(0), ints(1), ints(0)],
            iargs=[0] * 5,
            error="strides: entry 0 is 0",
            nd4j_differs=BOUNDS,
        ),
        Sample(
            [draw(3), ints(3), ints(4), ints(1)],
            [0, 0, 0, 0, 1],
            error="begin: an index is out",
            nd4j_differs=BOUNDS,
        ),
        Sample([draw(3), ints(0), ints(1, 1), ints(1)], iargs=[0] * 5, error="end: expected 1"),
        Sample([draw(3)], iargs=[0, 0, 0, 0, 0, 0, 1, 1, 1], error="iargs: expected as many"),
        Sample([draw(3), ints(0), ints(1), ints(1)], error="iargs: expected at least 5"),
    ],
    dtypes=ALL_DTYPES,
)
record_backprop("strided_slice_bp")


def view(x, indices):
    kinds = [
        lambda point, _: point,
        lambda begin, end, stride, inclusive: slice(begin, end + inclusive, stride),
        lambda _: slice(None),
        lambda _: None,
    ]
    return x[tuple(kinds[index[0]](*index[3:]) for index in indices)]


record(
    "create_view",
    view,
    lambda draw: [
        Sample([draw(draw.n, 6), ints(2, 0, 1, 1), ints(1, 2, 1, 1, 5, 2, 1)]),
        Sample([draw(3, 4), ints(3, 1, 10, 1), ints(0, 1, 1, 2, 1), ints(1, 2, 1, 0, 2, 1, 0)]),
    ],
    bad=lambda draw: [
        Sample([draw(3), ints(0, 1, 1, 3, 1)], error="indices: an index is out of range"),
        Sample([draw(3), ints(7, 1, 1, 1)], error="indices: .* is not a point"),
    ],
    dtypes=ALL_DTYPES,
)
record(
    "gather",
    lambda x, indices, axis: np.take(x, indices, axis),
    lambda draw: [
        Sample([draw(5, 3), draw.ints(draw.n, 2, high=5)]),
        Sample([draw(2, 3, 4), ints(2, 0, dtype="int64"), scalar(-2)], iargs=[0]),
        Sample([draw(2, 3), scalar(2)], iargs=[1]),
        Sample([draw(2, 3)], iargs=[1, 2, 0]),
        Sample([draw(2, 3)], iargs=[0, 1]),
    ],
    bad=lambda draw: [
        Sample([draw(3), ints(3)], bargs=[True], error=r"indices: .* out of range \[0, 3\)"),
        Sample([draw(3), ints(-1)], error="out of range", nd4j_differs=UNCHECKED),
        Sample([draw(3), ints(0)], iargs=[1], error="axis: 1 is out of range"),
        Sample([draw(3)], iargs=[0], error="indices: a value is required"),
    ],
    dtypes=ALL_DTYPES,
)
record(
    "gather_nd",
    lambda x, indices: x[tuple(np.moveaxis(indices, -1, 0))],
    lambda draw: [
        Sample([draw(3, 4, 2), draw.ints(draw.n, 2, high=3)]),
        Sample([draw(3, 4), draw.ints(2, 2, 1, high=3, dtype="int64")]),
        Sample([draw(3, 4), ints(2, 3)]),
    ],
    bad=lambda draw: [
        Sample([draw(3, 2), ints([0, 2])], bargs=[True], error=r"out of range \[0, 2\)"),
        Sample([draw(3), ints([0, 0])], error="indices: the last axis has 2 coordinates"),
        Sample([draw(3), scalar(0)], error="indices: expected rank 1 or more"),
    ],
    dtypes=ALL_DTYPES,
)
