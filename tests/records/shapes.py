import numpy as np

from tests.support.differences import difference
from tests.support.integers import ints, scalar
from tests.support.records import ALL_DTYPES, FLOAT_DTYPES, INT_DTYPES, Sample, record

NEGATIVE_AXES = difference(
    "`permute`, `transpose`",
    nd4j="Returns its input if an axis is negative, and accepts an axis twice.",
    ours="Counts a negative axis from the end, and refuses a repeated one.",
)
SQUEEZE = difference(
    "`squeeze`",
    nd4j="Also removes axes of length 0, and ignores an axis that is out of range.",
    ours="Removes only axes of length 1, and refuses an axis that is out of range.",
)
difference(
    "`order`",
    nd4j="Takes only integers.",
    ours="Takes every dtype.",
    ops="order",
    dtypes=[*FLOAT_DTYPES, "bool"],
)
difference(
    "`set_shape`",
    nd4j="Writes the input's bytes to an array shaped like the shape argument.",
    ours="Gives the input in the new shape, as `reshape` does.",
    ops="set_shape",
)


def shape_op(name, reference, samples, **details):
    record(name, reference, samples, **{"dtypes": ALL_DTYPES, **details})


def any_rank(draw):
    return [Sample([draw(draw.n, 2, 4)]), Sample([draw()]), Sample([draw(0, 2)])]


shape_op(
    "shape_of",
    lambda x: np.array(x.shape, int),
    lambda draw: [*any_rank(draw), Sample([draw(2, 5)], iargs=[9])],
    bad=lambda draw: [Sample([draw(2)], iargs=[5], error="dtype: expected an integer")],
)
shape_op(
    "shapes_of",
    lambda *arrays: [np.array(x.shape, int) for x in arrays],
    lambda draw: [Sample([draw(draw.n, 2), draw(4)]), Sample([draw()])],
)
shape_op("size", lambda x: x.size, any_rank)
shape_op("rank", lambda x: x.ndim, any_rank)
shape_op(
    "size_at",
    lambda x, axis: x.shape[axis],
    lambda draw: [Sample([draw(draw.n, 2)], iargs=[axis]) for axis in (0, -1)],
    bad=lambda draw: [Sample([draw(2)], iargs=[1], error="axis: 1 is out of range")],
)


def shape_pairs(draw):
    pairs = [((2, 1, 3), (4, 1)), ((5,), (1, 1)), ((), (2,))]
    return [Sample([ints(*shape, dtype=draw.dtype) for shape in pair]) for pair in pairs]


record(
    "broadcast_dynamic_shape",
    lambda x, y: np.array(np.broadcast_shapes(tuple(x), tuple(y))),
    shape_pairs,
    bad=lambda draw: [
        Sample([ints(2, 3), ints(2)], error="y: the shapes do not broadcast"),
        Sample([ints([2]), ints(2)], error="x: expected rank 1"),
        Sample([ints(2), ints(2, dtype="int64")], error="y: expected one dtype"),
    ],
    dtypes=INT_DTYPES,
)


def reduction_shape(shape, axis, keepdims, old_format):
    reduced = np.zeros(shape).sum(axis or None, keepdims=keepdims)
    if old_format and reduced.ndim < 2:
        reduced = reduced.reshape((1, -1) if 0 in axis else (-1, 1))
    return np.array(reduced.shape, int)


record(
    "evaluate_reduction_shape",
    reduction_shape,
    lambda draw: [
        Sample([ints(2, 3, 4, dtype=draw.dtype), ints(-2)]),
        Sample([ints(2, 3, 4), ints(0, 2)], bargs=[True]),
        Sample([ints(2, 3), ints(0, 1)]),
        *(Sample([ints(2, 3), ints(axis)], bargs=[False, True]) for axis in (0, 1)),
    ],
    bad=lambda draw: [Sample([ints(2), ints(1)], error="axis: 1 is out of range")],
    dtypes=INT_DTYPES,
)


def reshapes(draw):
    return [
        Sample([draw(draw.n, 6), ints(-1, 2, 3)]),
        Sample([draw(2, 6)], iargs=[-99, 3, 4]),
        Sample([draw(2, 6)], iargs=[-102, 4, -1]),
        Sample([draw(2, 6)], iargs=[-1]),
        Sample([draw(1, 1), ints()]),
        Sample([draw(0, 2), ints(5, 0)]),
    ]


def bad_reshapes(draw):
    return [
        Sample([draw(2, 3), ints(4, -1)], error=r"shape: cannot reshape \(2, 3\) to \(4, -1\)"),
        Sample([draw(2, 3), ints(-1, -1)], error="at most one -1"),
    ]


shape_op("reshape", lambda x, shape: x.reshape(shape), reshapes, bad=bad_reshapes)
shape_op(
    "set_shape", lambda x, shape: x.reshape(shape), lambda d: reshapes(d)[:1], bad=bad_reshapes
)
shape_op(
    "reshapeas",
    lambda x, like: x.reshape(like.shape),
    lambda draw: [Sample([draw(draw.n, 6), draw(2, draw.n, 3)])],
    bad=lambda draw: [Sample([draw(2), draw(3)], error="like: cannot reshape")],
)
shape_op(
    "flatten_2d",
    lambda x, axis: x.reshape(-1, np.prod(x.shape[axis:], dtype=int)),
    lambda draw: [Sample([draw(draw.n, 2, 4)], iargs=[axis]) for axis in (1, -1, 0, 3)],
    bad=lambda draw: [Sample([draw(2)], error="iargs: expected at least 1")],
)
shape_op(
    "expand_dims",
    lambda x, axis: np.expand_dims(x, axis),
    lambda draw: [
        Sample([draw(draw.n, 2)], iargs=[1]),
        Sample([draw(3, 2), scalar(-1)]),
        Sample([draw(3), scalar(1)], iargs=[0]),
        Sample([draw()], iargs=[0]),
    ],
    bad=lambda draw: [
        Sample([draw(2)], iargs=[3], error="axis: 3 is out of range"),
        Sample([draw(2)], error="axis: a value is required"),
    ],
)
shape_op(
    "squeeze",
    lambda x, axis: x.squeeze(tuple(i for i in axis if x.shape[i] == 1) if axis else None),
    lambda draw: [
        Sample([draw(1, draw.n, 1, 2)]),
        Sample([draw(1, 3, 1, 1)], iargs=[0, 1, -1]),
        Sample([draw(1, 3, 1), ints(2)]),
        Sample([draw(1)]),
        Sample([draw(1, 0, 3)], nd4j_differs=SQUEEZE),
    ],
    bad=lambda draw: [Sample([draw(1, 2)], iargs=[2], error="axis: 2", nd4j_differs=SQUEEZE)],
)

for name in ("permute", "transpose"):
    shape_op(
        name,
        lambda x, axes: x.transpose(axes or None),
        lambda draw: [
            Sample([draw(draw.n, 2, 4)], iargs=[1, 2, 0]),
            Sample([draw(3, 2, 4), ints(0, 2, 1)]),
            Sample([draw(3, 2, 4)]),
            Sample([draw(3, 2, 4)], iargs=[-1, 0, 1], nd4j_differs=NEGATIVE_AXES),
        ],
        bad=lambda draw: [
            Sample(
                [draw(2, 3)],
                iargs=[0, 0],
                error="axes: .* not a permutation",
                nd4j_differs=NEGATIVE_AXES,
            )
        ],
    )

shape_op(
    "broadcast_to",
    lambda x, shape: np.broadcast_to(x, shape),
    lambda draw: [Sample([draw(draw.n, 1), ints(2, draw.n, 4)]), Sample([draw(), ints(2)])],
    bad=lambda draw: [
        Sample([draw(2), ints(3)], error=r"shape: cannot broadcast \(2,\) to \(3,\)"),
        Sample([draw(1, 2), ints(2)], error="cannot broadcast"),
    ],
)
shape_op(
    "order",
    lambda x: x,
    lambda draw: [Sample([draw(draw.n, 2)], iargs=[layout]) for layout in (0, 1)],
    bad=lambda draw: [Sample([draw(2)], error="iargs: expected at least 1")],
)
shape_op(
    "print_variable",
    lambda x: 0,
    lambda draw: [Sample([draw(draw.n, 2)]), Sample([draw(2)], sargs=["weights"])],
)
