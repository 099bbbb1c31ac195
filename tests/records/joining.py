import numpy as np

from tests.support.differences import difference
from tests.support.integers import ints, scalar
from tests.support.records import ALL_DTYPES, Sample, record, record_backprop

OPEN_SIZE = difference(
    "`split_v`",
    nd4j="Refuses a size of -1, and reads past the end if the sizes are too large.",
    ours="Gives that part the rest of the axis, and refuses sizes that do not fit.",
)
NO_COPIES = difference(
    "`tile`", nd4j="Refuses a count of 0.", ours="Gives an empty array, as TensorFlow does."
)
ROLL = difference(
    "`roll`",
    nd4j="Rolls the wrong axis, or by the wrong amount, for many shapes and for a negative axis "
    "given as an input.",
    ours="Rolls as NumPy does.",
)
difference(
    "`tear`",
    nd4j="Takes only float32.",
    ours="Takes every dtype.",
    ops="tear",
    dtypes=ALL_DTYPES[1:],
)


def moving(name, reference, samples, **details):
    record(name, reference, samples, **{"dtypes": ALL_DTYPES, **details})


moving(
    "concat",
    lambda *arrays, axis: np.concatenate([np.atleast_1d(x) for x in arrays], axis),
    lambda draw: [
        Sample([draw(draw.n, 2), draw(draw.n, 3), draw(draw.n, 1)], iargs=[-1]),
        Sample([draw(2, 3), draw(1, 3), scalar(0)], bargs=[True]),
        Sample([draw(), draw(0), draw(2)], iargs=[0]),
    ],
    bad=lambda draw: [
        Sample([draw(1, 500), draw(1, 2)], iargs=[0], error=r"shapes \(1, 500\) and \(1, 2\)"),
        Sample([draw(2, 2), draw(2)], iargs=[0], error="cannot be joined"),
        Sample([draw(2), ints(1)], iargs=[0], error="one dtype, got float32 and int32"),
        Sample([draw(2), draw(2)], iargs=[1], error="axis: 1 is out of range"),
    ],
)
record_backprop(
    "concat_bp",
    samples=lambda draw: [
        Sample([draw(draw.n, 2), draw(draw.n, 3), draw(draw.n, 5)], iargs=[-1]),
        Sample([draw(2, 3), draw(1, 3), draw(3, 3), scalar(0)], bargs=[True]),
    ],
)


def unequal(draw):
    return [Sample([draw(2), draw(3)], error=r"arrays: shapes \(2,\) and \(3,\) differ")]


moving(
    "stack",
    lambda *arrays, axis: np.stack(arrays, axis),
    lambda draw: [
        Sample([draw(draw.n, 2) for _ in range(3)], iargs=[-2]),
        Sample([draw(), draw()]),
    ],
    bad=lambda draw: [*unequal(draw), Sample([draw(2)], iargs=[2], error="axis: 2 is out")],
)
record(
    "parallel_stack",
    lambda *arrays: np.array(arrays),
    lambda draw: [Sample([draw(draw.n, 2), draw(draw.n, 2)]), Sample([draw(), draw()])],
    bad=unequal,
)
moving(
    "flatten",
    lambda *arrays, order: np.hstack([x.flatten(order.upper()) for x in arrays]),
    lambda draw: [Sample([draw(draw.n, 2, 2), draw(2, 3), draw()], iargs=[o]) for o in (99, 102)],
    bad=lambda draw: [Sample([draw(2), ints(1)], iargs=[99], error="expected one dtype")],
)
moving(
    "unstack",
    lambda x, axis: list(np.moveaxis(x, axis, 0)),
    lambda draw: [Sample([draw(draw.n, 2, 4)], iargs=[-2]), Sample([draw(3)], iargs=[0])],
    bad=lambda draw: [Sample([draw(2)], iargs=[1], error="axis: 1 is out of range")],
)


def tear(x, axis):
    ends = np.moveaxis(x, sorted(axis), range(-len(axis), 0))
    return [ends[index] for index in np.ndindex(ends.shape[: -len(axis)])]


moving(
    "tear",
    tear,
    lambda draw: [Sample([draw(2, draw.n, 2)], iargs=[1]), Sample([draw(2, 3, 4)], iargs=[2, 0])],
    bad=lambda draw: [
        Sample([draw(2)], iargs=[1], error="axis: 1 is out of range"),
        Sample([draw(2)], error="iargs: expected at least 1"),
    ],
)
moving(
    "split",
    lambda x, num_splits, axis: np.split(x, num_splits, axis),
    lambda draw: [
        Sample([draw(draw.n, 6)], iargs=[3, -1]),
        Sample([draw(4, 2)], iargs=[2]),
        Sample([scalar(1), draw(2, 4)], iargs=[2]),
        Sample([draw(2, 4), scalar(1)], iargs=[2]),
    ],
    bad=lambda draw: [Sample([draw(5)], iargs=[2], error="length 5 does not make 2 equal parts")],
)


def split_v(x, sizes, axis):
    sizes = np.array(sizes)
    sizes[sizes < 0] = x.shape[axis] - sizes.sum() - 1
    return np.split(x, sizes.cumsum(), axis)[:-1]


moving(
    "split_v",
    split_v,
    lambda draw: [
        Sample([draw(draw.n, 6), ints(1, 3, 2)], iargs=[1]),
        Sample([draw(2, 4), ints(3, 1), scalar(-1)]),
        Sample([draw(4), ints(1, 2)]),
        Sample([draw(5), ints(1, -1, 0)], nd4j_differs=OPEN_SIZE),
    ],
    bad=lambda draw: [Sample([draw(3), ints(2, 2)], error="do not fit", nd4j_differs=OPEN_SIZE)],
)
moving(
    "tile",
    lambda x, repeats: np.tile(x, repeats),
    lambda draw: [
        Sample([draw(draw.n, 2)], iargs=[2, 3]),
        Sample([draw(2, 1), ints(1, 3)]),
        Sample([draw(2), ints(2)], iargs=[3]),
        Sample([draw(2), ints(2)], iargs=[0], nd4j_differs=NO_COPIES),
        Sample([draw(2), ints(0)], nd4j_differs=NO_COPIES),
    ],
    bad=lambda draw: [
        Sample([draw(2), ints(2, 2)], error="repeats: expected one for each axis"),
        Sample([draw(2), ints(-1)], error="repeats: expected no negative"),
    ],
)
record_backprop(
    "tile_bp",
    samples=lambda draw: [
        Sample([draw(draw.n, 2), draw(2 * draw.n, 6)], iargs=[2, 3]),
        Sample([draw(2, 1), ints(1, 3), draw(2, 3)]),
    ],
    bad=lambda draw: [Sample([draw(2), draw(5)], iargs=[2], error="gradient: expected shape")],
)
moving(
    "tile_to_shape",
    lambda x, shape: np.broadcast_to(x, shape),
    lambda draw: [Sample([draw(draw.n, 1, 2)], iargs=[draw.n, 4, 2])],
    bad=lambda draw: [Sample([draw(2)], iargs=[3], error=r"copies of \(2,\) do not fill \(3,\)")],
)
record_backprop("tile_to_shape_bp")
moving(
    "repeat",
    lambda x, repeats, axis: np.repeat(x, repeats, axis),
    lambda draw: [Sample([draw(draw.n, 2)], iargs=[2, 0]), Sample([draw(2, 3)], [1, 3, 2, -1])],
    bad=lambda draw: [Sample([draw(3)], iargs=[1, 2, 0], error="expected 1 or 3 counts, got 2")],
)
moving(
    "reverse",
    lambda x, axis: np.flip(x, axis),
    lambda draw: [
        Sample([draw(draw.n, 2, 4)], iargs=[0, -1]),
        Sample([draw(2, 3), ints(1)]),
        Sample([draw(2, 3)]),
    ],
    bad=lambda draw: [Sample([draw(2)], iargs=[1], error="axis: 1 is out of range")],
)
record_backprop(
    "reverse_bp",
    samples=lambda draw: [
        Sample([draw(draw.n, 2), draw(draw.n, 2)], iargs=[0]),
        Sample([draw(2, 3), ints(1), draw(2, 3)]),
    ],
)


def reverse_sequence(x, lengths, seq_axis, batch_axis):
    result = x.copy()
    for steps, length in zip(
        np.moveaxis(result, (batch_axis, seq_axis), (0, 1)), lengths, strict=True
    ):
        steps[:length] = steps[:length][::-1].copy()
    return result


moving(
    "reverse_sequence",
    reverse_sequence,
    lambda draw: [
        Sample([draw(draw.n, 4, 2), draw.ints(draw.n, high=5)], iargs=[1, 0]),
        Sample([draw(4, 2, 3), ints(0, 4, 3, dtype="int64")], iargs=[0, 2]),
    ],
    bad=lambda draw: [
        Sample([draw(1, 3), ints(4)], iargs=[1, 0], error=r"lengths: .* out of range \[0, 3\]"),
        Sample([draw(2, 3), ints(1)], iargs=[1, 0], error="lengths: expected shape"),
        Sample([draw(1, 3), ints(1)], iargs=[0, 0], error="batch_axis: it is the sequence axis"),
    ],
)
moving(
    "roll",
    lambda x, shift, axis: np.roll(x, shift, axis or None),
    lambda draw: [
        Sample([draw(draw.n, 4)], iargs=[1, 1]),
        Sample([draw(3, 4)], iargs=[-14]),
        Sample([draw(2, 3, 4), ints(1, 1), ints(0, 1)]),
        Sample([draw(5, 4)], iargs=[3, 0, -1], nd4j_differs=ROLL),
        Sample([draw(2, 3), scalar(-4), scalar(-1)], nd4j_differs=ROLL),
    ],
    bad=lambda draw: [
        Sample([draw(2, 2), ints(1, 1), ints(0)], error="shift: expected one shift"),
        Sample([draw(2)], iargs=[1, 1], error="axis: 1 is out of range"),
    ],
)
