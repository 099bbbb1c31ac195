from dataclasses import replace

import numpy as np

from tests.support.binary import POSITIVE, binary, few_values, mismatched, operands
from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, FLOAT_DTYPES, INT_DTYPES, Sample, record

SIGN_BITS = difference(
    "`cyclic_shift_bits`, `cyclic_rshift_bits` and `bits_hamming_distance` of negative integers",
    nd4j="Extends the sign first: int32 -8 rotated left by 1 is -1, and -1 is 64 bits from 0.",
    ours="Uses the dtype's own bits: -15, and 32.",
)
difference(
    "Shifts by a negative count, or by the dtype's width or more",
    nd4j="The result depends on the processor.",
    ours="Every bit is shifted out, as in NumPy. Rotations take the count modulo the width.",
)
UNCHECKED = difference(
    "Bitwise ops on mismatched shapes, and `compare_and_bitpack` with several thresholds",
    nd4j="Does not check: it reads past the shorter operand, or only the first threshold.",
    ours="Raises `OpError`.",
)
UNPACKED = difference(
    "`compare_and_bitpack` with a last axis that does not divide by 8",
    nd4j="1.0.0-M2.1 refuses. Older versions never pack, and give a byte for each element.",
    ours="Gives a byte for each element.",
)


def counts(draw, shape):
    return draw.ints(*shape, low=1, high=8 * draw.dtype.itemsize, dtype=draw.dtype)


def off_whole_numbers(draw, shape):
    """0 to 2, and for floats a half more: a whole number is a step that has no derivative."""
    whole = few_values(draw, shape)
    return whole if draw.dtype.kind in "biu" else whole + draw.dtype.type(0.5)


def bad_dtypes(draw):
    return [
        replace(mismatched(draw)[0], nd4j_differs=UNCHECKED),
        Sample(
            [draw(2), draw.ints(2, dtype="int64")],
            error="y: expected the first operand's dtype int32",
        ),
        Sample([np.ones(2), np.ones(2)], error="x: expected integer dtype"),
    ]


def rotation(direction):
    def rotate(x, count, width):
        digits = format(x % 2**width, f"0{width}b")
        cut = direction * count % width
        return int(digits[cut:] + digits[:cut], 2)

    def reference(x, y):
        rotated = np.frompyfunc(rotate, 3, 1)(x.astype(object), y.astype(object), 8 * x.itemsize)
        return np.asarray(rotated, np.uint64).astype(x.dtype)

    return reference


def rotated(draw):
    negative = Sample([-draw.positive(5), counts(draw, [5])], nd4j_differs=SIGN_BITS)
    return [*operands(POSITIVE, counts)(draw), negative]


for name, reference, samples in [
    ("shift_bits", np.left_shift, operands(y=counts)),
    ("rshift_bits", np.right_shift, operands(y=few_values)),
    ("cyclic_shift_bits", rotation(1), rotated),
    ("cyclic_rshift_bits", rotation(-1), rotated),
    ("bitwise_and", np.bitwise_and, operands()),
    ("bitwise_or", np.bitwise_or, operands()),
    ("bitwise_xor", np.bitwise_xor, operands()),
]:
    binary(name, reference, samples, bad=bad_dtypes, dtypes=INT_DTYPES)

for name, combine in {
    "boolean_and": np.bitwise_and,
    "boolean_or": np.bitwise_or,
    "boolean_xor": np.bitwise_xor,
    "boolean_nand": lambda x, y: ~np.logical_and(x, y),
}.items():
    binary(
        name,
        lambda x, y, combine=combine: combine(x.astype(np.int64), y.astype(np.int64)),
        operands(off_whole_numbers, off_whole_numbers),
        dtypes=(*INT_DTYPES, *FLOAT_DTYPES, "bool"),
    )

record(
    "toggle_bits",
    lambda *arrays: [np.invert(x) for x in arrays],
    lambda draw: [
        Sample([draw(draw.n, 2)]),
        Sample([draw(2), draw(), draw.ints(3, dtype="uint8")]),
    ],
    bad=lambda draw: [Sample([np.ones(2)], error="expected integer dtype")],
    dtypes=INT_DTYPES,
)
record(
    "bits_hamming_distance",
    lambda x, y: np.unpackbits((x.ravel() ^ y.ravel()).view(np.uint8)).sum(),
    lambda draw: [
        Sample([draw.positive(draw.n, 2), draw.positive(2, draw.n)]),
        Sample([draw(9), draw(9)], nd4j_differs=SIGN_BITS),
    ],
    bad=lambda draw: [
        Sample([draw(2), draw(3)], error="y: expected as many"),
        *bad_dtypes(draw)[1:],
    ],
    dtypes=INT_DTYPES,
)


def bitpack(x, threshold):
    if x.ndim == 0 or x.shape[-1] % 8:
        return x > threshold
    return np.packbits(x if x.dtype == bool else x > threshold, axis=-1)


record(
    "compare_and_bitpack",
    bitpack,
    lambda draw: [
        Sample([draw(draw.n, 16), draw()]),
        Sample([draw(8), draw()]),
        Sample([draw.bools(2, 8), np.array(True)]),
        Sample([draw(2, 3), draw()], nd4j_differs=UNPACKED),
    ],
    bad=lambda draw: [
        Sample(
            [draw(2, 8), draw(8)], error="threshold: expected one element", nd4j_differs=UNCHECKED
        )
    ],
    dtypes=ALL_DTYPES,
)
