import numpy as np

from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, NUMERIC_DTYPES, Sample, record

difference(
    "`histogram` and `histogram_fixed_width` of integers",
    nd4j="Rounds the bins' width down to an integer, so the last bin overfills or the op fails.",
    ours="The bins are equal.",
    ops="histogram histogram_fixed_width",
    dtypes=("int32", "int64"),
)
LONG_HASH = difference(
    "`hashcode` of more than 32 elements",
    nd4j="Returns the hash of a first block, so that later elements make no difference.",
    ours="Every element counts.",
)


def counts(x, low, high, bins):
    return np.histogram(np.clip(x[~np.isnan(x)], low, high), bins, (low, high))[0]


def histogram(x, bins):
    finite = x[np.isfinite(x)].astype(np.float64)
    return counts(x * 1.0, *((finite.min(), finite.max()) if finite.size else (0, 1)), bins)


def value_range(draw, *bounds):
    return np.array(bounds).astype(draw.dtype)


record(
    "histogram",
    histogram,
    lambda draw: [Sample([draw(draw.n, 8)], iargs=[4])],
    bad=lambda draw: [Sample([draw(3)], error=r"iargs: expected at least 1 \(bins\)")],
    dtypes=NUMERIC_DTYPES,
)
record(
    "histogram_fixed_width",
    lambda x, value_range, bins: counts(x * 1.0, *value_range.ravel().tolist(), bins),
    lambda draw: [
        Sample([draw(draw.n, 8, low=-1, high=3), value_range(draw, 0, 2)], iargs=[4]),
        Sample([draw(9), value_range(draw, [-1, 2]), np.array(3)]),
        Sample([draw(9), value_range(draw, -1, 2)]),
    ],
    bad=lambda draw: [
        Sample([draw(3), value_range(draw, 1, 1)], error="value_range: expected its first"),
        Sample([draw(3), value_range(draw, 1)], error="value_range: expected two elements"),
        Sample([draw(3), value_range(draw, 0, 1)], iargs=[0], error="bins: expected at least 1"),
    ],
    dtypes=NUMERIC_DTYPES,
)


def list_hash(words):
    total = 1
    for word in words:
        total = (31 * total + word + 2**63) % 2**64 - 2**63
    return total


def hashcode(x):
    words = (x.view(np.int64) if x.dtype.kind == "f" else x).ravel().tolist()
    while len(words) > 32:
        words = [list_hash(words[start : start + 32]) for start in range(0, len(words), 32)]
    return list_hash(words)


# References get floats as float64, which has other bits; narrower floats have a test of their own.
record(
    "hashcode",
    hashcode,
    lambda draw: [Sample([draw(draw.n, 4)]), Sample([draw(70)], nd4j_differs=LONG_HASH)],
    dtypes=("float64", "int32", "int64", "uint8"),
    gaps={"jit_without_x64": "the hash has 64 bits"},
)


def ismax(x, axis):
    axes = tuple(a % x.ndim for a in axis) or tuple(range(x.ndim))
    last = tuple(range(-len(axes), 0))
    moved = np.moveaxis(x, axes, last)
    if not x.size:
        return x
    rows = moved.reshape(*moved.shape[: -len(axes)], -1)
    marks = np.arange(rows.shape[-1]) == rows.argmax(-1)[..., None]
    return np.moveaxis(marks.reshape(moved.shape), last, axes).astype(x.dtype)


record(
    "ismax",
    ismax,
    lambda draw: [
        Sample([draw(draw.n, 5)], iargs=[-1]),
        Sample([draw(draw.n, 2)]),
        Sample([draw(2, 3, 4)], iargs=[0, 2]),
    ],
    dtypes=ALL_DTYPES,
)


def permutations(draw):
    shuffled = [draw.rng.permutation(draw.n + 2 * bool(draw.n)), draw.rng.permutation(4)[None]]
    return [Sample([x.astype(draw.dtype)]) for x in shuffled]


record(
    "invert_permutation",
    lambda x: np.argsort(x, axis=None).reshape(x.shape),
    permutations,
    bad=lambda draw: [
        Sample([np.array([[0, 1], [2, 3]])], error=r"x: expected a vector, got shape \(2, 2\)"),
        Sample([np.array([0, 2, 0])], error="x: expected no value to repeat"),
        Sample([np.array([0, 3, 1])], error="x: expected whole numbers from 0 to 2"),
        Sample([np.array([0, -1, 1])], error="x: expected whole numbers from 0 to 2"),
    ],
    dtypes=("int32", "int64", "uint8", "float32"),
)
