import numpy as np

from tests.support.differences import difference
from tests.support.integers import ints
from tests.support.records import ALL_DTYPES, INT_DTYPES, Sample, record

difference(
    "`mirror_pad`",
    nd4j="Refuses integers.",
    ours="Takes every dtype.",
    ops="mirror_pad",
    dtypes=INT_DTYPES,
)


def pad(x, paddings, mode, value=None):
    options = {} if value is None or mode != "constant" else {"constant_values": value}
    return np.pad(np.atleast_1d(x), paddings, mode, **options)


record(
    "pad",
    pad,
    lambda draw: [
        Sample([draw(draw.n, 3), ints([1, 0], [2, 1]), draw()], iargs=[0]),
        Sample([draw(3), ints([1, 2])], iargs=[0], targs=[1.5]),
        Sample([draw(3), ints([1, 2], dtype="int64")], iargs=[0]),
        Sample([draw(2, 3), ints([1, 0], [2, 1])], iargs=[1]),
        Sample([draw(2, 3), ints([2, 0], [3, 1])], iargs=[2]),
    ],
    bad=lambda draw: [
        Sample([draw(2, 3), ints([1, 1])], iargs=[0], error="paddings: expected 2 pairs, got 1"),
        Sample([draw(2), ints([1, 1, 1])], iargs=[0], error="paddings: expected integer pairs"),
        Sample([draw(2), ints([2, 0])], iargs=[1], error="paddings: expected 0 to 1 to mirror"),
        Sample([draw(2), ints([0, 3])], iargs=[2], error="paddings: expected 0 to 2 to mirror"),
        Sample([draw(2), ints([0, 1])], iargs=[3], error="mode: expected one of"),
    ],
    dtypes=ALL_DTYPES,
)
record(
    "mirror_pad",
    pad,
    lambda draw: [
        Sample([draw(draw.n, 3), ints([0, 0], [2, 1])], iargs=[0]),
        Sample([draw(2, 3), ints([2, 1], [3, 1])], iargs=[1]),
        Sample([draw(), ints(1, 1)], iargs=[1]),
    ],
    bad=lambda draw: [Sample([draw(2), ints([2, 0])], iargs=[0], error="expected 0 to 1")],
    dtypes=ALL_DTYPES,
)


def phases(block_shape):
    """For each position in a block, the index of that position in every block."""
    for position in np.ndindex(*block_shape):
        yield slice(None), *(slice(p, None, b) for p, b in zip(position, block_shape, strict=True))


def space_to_batch(x, block_shape, paddings):
    padded = np.pad(x, [(0, 0), *paddings] + [(0, 0)] * (x.ndim - 1 - len(paddings)))
    return np.concatenate([padded[phase] for phase in phases(block_shape)])


def weave(parts, block_shape):
    shape = np.array(parts[0].shape)
    shape[1 : len(block_shape) + 1] *= block_shape
    result = np.zeros(shape, parts[0].dtype)
    for part, phase in zip(parts, phases(block_shape), strict=True):
        result[phase] = part
    return result


def batch_to_space(x, block_shape, crops):
    woven = weave(np.split(x, np.prod(block_shape)), block_shape)
    return woven[:, *(slice(before, -after or None) for before, after in crops)]


MARGINS = ints([1, 0], [1, 2])

record(
    "space_to_batch_nd",
    space_to_batch,
    lambda draw: [
        Sample([draw(draw.n, 3, 3, 2), ints(2, 3), MARGINS]),
        Sample([draw(2, 4, 3, 2), ints(2), ints([0, 0])]),
    ],
    bad=lambda draw: [
        Sample([draw(1, 3, 1), ints(2), ints([0, 0])], error="not multiples of the block"),
        Sample([draw(1, 4, 1), ints(2), MARGINS], error="paddings: expected 1 pairs"),
    ],
    dtypes=ALL_DTYPES,
)
record(
    "batch_to_space_nd",
    batch_to_space,
    lambda draw: [
        Sample([draw(6 * draw.n, 2, 2, 2), ints(2, 3), MARGINS]),
        Sample([draw(4, 2, 3, 2), ints(2), ints([0, 0])]),
    ],
    bad=lambda draw: [
        Sample([draw(3, 1, 1), ints(2), ints([0, 0])], error="x: a batch of 3 does not divide"),
        Sample([draw(2, 1, 1), ints(2), ints([2, 1])], error="crops: .* take more than"),
    ],
    dtypes=ALL_DTYPES,
)


def bad_square_blocks(draw):
    return [
        Sample([draw(4, 3, 3), MARGINS], iargs=[2], error="x: expected rank 4"),
        Sample([draw(4, 3, 3, 1), MARGINS], iargs=[1], error="block_size: expected 2 or more"),
    ]


record(
    "space_to_batch",
    lambda x, paddings, block_size: space_to_batch(x, [block_size] * 2, paddings),
    lambda draw: [Sample([draw(draw.n, 3, 3, 2), MARGINS], iargs=[2])],
    bad=bad_square_blocks,
    dtypes=ALL_DTYPES,
)
record(
    "batch_to_space",
    lambda x, crops, block_size: batch_to_space(x, [block_size] * 2, crops),
    lambda draw: [Sample([draw(4 * draw.n, 2, 3, 2), MARGINS], iargs=[2])],
    bad=bad_square_blocks,
    dtypes=ALL_DTYPES,
)


def in_either_format(function):
    def reference(x, block_size, data_format):
        channels = data_format.index("C")
        return np.moveaxis(function(np.moveaxis(x, channels, 3), [block_size] * 2), 3, channels)

    return reference


record(
    "space_to_depth",
    in_either_format(lambda x, block: np.concatenate([x[p] for p in phases(block)], 3)),
    lambda draw: [Sample([draw(draw.n, 4, 6, 2)], iargs=[2, layout]) for layout in (1, 0)],
    bad=lambda draw: [Sample([draw(1, 3, 2, 1)], iargs=[2, 1], error="3 by 2 does not divide")],
    dtypes=ALL_DTYPES,
)
record(
    "depth_to_space",
    in_either_format(lambda x, block: weave(np.split(x, np.prod(block), 3), block)),
    lambda draw: [Sample([draw(draw.n, 8, 3, 8)], iargs=[2, layout]) for layout in (1, 0)],
    bad=lambda draw: [Sample([draw(1, 1, 1, 6)], iargs=[2, 1], error="6 channels do not divide")],
    dtypes=ALL_DTYPES,
)
