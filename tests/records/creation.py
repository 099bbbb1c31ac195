import numpy as np

from tests.support.differences import difference
from tests.support.integers import ints, scalar
from tests.support.records import ALL_DTYPES, INT_DTYPES, NUMERIC_DTYPES, Sample, record

RANGE = difference(
    "`range`",
    nd4j="Drops the last element of a range that ends nearer to zero than that element, cuts "
    "integer arguments to 32 bits, and crashes on a single integer argument.",
    ours="Gives every element before the limit.",
)
FILL_AS = difference(
    "`fill_as`",
    nd4j="Copies its first input when the value is a second input.",
    ours="Fills with that value.",
)
MASK_WIDTH = difference(
    "`sequence_mask` with its width as an input",
    nd4j="Scrambles the mask or crashes if a length exceeds the width, or an iarg gives the dtype.",
    ours="Cuts the rows at the width, as TensorFlow does.",
)
difference(
    "`fill`, `gather`, `gather_nd`, `mirror_pad`, `reverse_sequence`, `split`, `split_v`, "
    "`unstack`, `scatter_upd`, `scatter_nd_update`, `dynamic_partition`, `dynamic_stitch`",
    nd4j="Refuses bool.",
    ours="Takes every dtype, since these ops only move elements.",
    ops="fill gather gather_nd mirror_pad reverse_sequence split split_v unstack scatter_upd "
    "scatter_nd_update dynamic_partition dynamic_stitch",
    dtypes=["bool"],
)

record(
    "fill",
    lambda value, shape: np.full(shape, value),
    lambda draw: [
        Sample([ints(draw.n, 2), draw()]),
        Sample([ints(2, 3)], targs=[1.5]),
        Sample([ints(2)], iargs=[7]),
        Sample([ints(), draw()]),
    ],
    bad=lambda draw: [
        Sample([ints(2)], error="value: a value is required"),
        Sample([ints(-2), draw()], error="shape: expected no negative"),
        Sample([ints(3), draw(2)], error="value: expected one element"),
    ],
    dtypes=ALL_DTYPES,
)
record(
    "fill_as",
    lambda x, value: np.full_like(x, value),
    lambda draw: [
        Sample([draw(draw.n, 2)], targs=[1.0]),
        Sample([draw(2)], iargs=[7]),
        Sample([draw(2), draw()], nd4j_differs=FILL_AS),
    ],
    dtypes=ALL_DTYPES,
)

for name, like in {"zeros_as": np.zeros_like, "ones_as": np.ones_like}.items():
    record(
        name,
        lambda x, like=like: like(x),
        lambda draw: [Sample([draw(draw.n, 2)]), Sample([draw()], dargs=["int16"])],
        dtypes=ALL_DTYPES,
    )

record(
    "create",
    lambda shape: np.zeros(shape),
    lambda draw: [Sample([ints(draw.n, 2)], iargs=[99, 5]), Sample([ints(2, 3)], iargs=[102, 9])],
    bad=lambda draw: [Sample([ints(2)], iargs=[0, 5], error="order: expected 'c'")],
    dtypes=["float32"],
)


def arange(start, limit, delta):
    bounds = (start.value, limit.value) if limit else (0, start.value)
    return np.arange(*bounds, delta.value)


record(
    "range",
    arange,
    lambda draw: [
        Sample([scalar(bound, draw.dtype) for bound in (1, 1 + 2 * min(draw.n, 50), 2)]),
        Sample([scalar(4)]),
        Sample([scalar(2, "int64"), scalar(5, "int64")], dargs=["float64"]),
        Sample([], iargs=[2, -9, -3]),
        Sample([], iargs=[2**40, 2**40 + 3], nd4j_differs=RANGE),
        Sample([], targs=[-1.0, 2.0, 0.75]),
        Sample([], targs=[1.0, 1.0]),
        Sample([], iargs=[10, 0, -3], nd4j_differs=RANGE),
        Sample([], iargs=[5], nd4j_differs=RANGE),
    ],
    bad=lambda draw: [
        Sample([], iargs=[0, 3, 0], error="delta: steps of 0 do not lead from 0 to 3"),
        Sample([], iargs=[5, 2], error="delta: steps of 1"),
        Sample([], error="start: a value is required"),
        Sample([], targs=[0.0, np.inf], error="limit: expected a finite number"),
    ],
    gaps={"nonfinite": "a range with such a bound has no length, and is refused"},
    dtypes=NUMERIC_DTYPES,
)
record(
    "lin_space",
    lambda start, stop, num: np.linspace(start, stop, num),
    lambda draw: [
        Sample([], iargs=[draw.n], targs=[-1.0, 2.5], dargs=[draw.dtype]),
        Sample([draw(), draw(), scalar(5)]),
        Sample([], iargs=[1], targs=[3.0, 4.0]),
    ],
    bad=lambda draw: [Sample([], targs=[0.0, 1.0], error="num: a value is required")],
)


def onehot(indices, depth, axis, on, off):
    return np.moveaxis(np.where(indices[..., None] == np.arange(depth), on, off), -1, axis)


record(
    "onehot",
    onehot,
    lambda draw: [
        Sample([draw.ints(draw.n, 2, high=5, dtype=draw.dtype)], iargs=[-1, 4]),
        Sample([ints([0, -1], [2, 1])], iargs=[1, 3], targs=[2.5, -1.0], dargs=["float64"]),
        Sample([ints(1, 0), scalar(3), scalar(5), scalar(2)], iargs=[0], dargs=["int32"]),
        Sample([scalar(1.0, "float32"), scalar(3)]),
    ],
    bad=lambda draw: [Sample([ints(1)], iargs=[-1, 0], error="depth: expected 1 or more")],
    dtypes=INT_DTYPES,
)


def sequence_mask(lengths, width, min_width):
    return np.greater.outer(lengths, np.arange(width or lengths.max(initial=min_width)))


record(
    "sequence_mask",
    sequence_mask,
    lambda draw: [
        Sample([draw.ints(draw.n, high=5, dtype=draw.dtype), scalar(6)]),
        Sample([ints([1, 3], [0, 2])]),
        Sample([ints(1, 3)], iargs=[2]),
        Sample([ints(1, 3)], iargs=[4, 5]),
        Sample([ints(1, 3), scalar(4)], iargs=[9], nd4j_differs=MASK_WIDTH),
        Sample([ints(1, 3)], dargs=["float64"]),
        Sample([ints(1, 3), scalar(2)], nd4j_differs=MASK_WIDTH),
    ],
    bad=lambda draw: [Sample([np.ones(2)], error="lengths: expected integer dtype")],
    dtypes=INT_DTYPES,
)
record(
    "meshgrid",
    lambda *arrays, cartesian: np.meshgrid(*arrays, indexing="xy" if cartesian else "ij"),
    lambda draw: [
        Sample([draw(draw.n), draw(2)]),
        Sample([draw(3), draw(2, 2), draw()], iargs=[0]),
        Sample([draw(2)]),
    ],
    dtypes=ALL_DTYPES,
)
