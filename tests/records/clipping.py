import numpy as np

from tests.records.unary import between, floating
from tests.support.differences import difference
from tests.support.records import NUMERIC_DTYPES, Sample, record, record_backprop

difference(
    "`clipbyvalue`, `cumsum` and `thresholdedrelu` of integers",
    nd4j="Refuses them.",
    ours="Gives integers.",
    ops="clipbyvalue cumsum thresholdedrelu",
    dtypes=("int32", "int64"),
)
difference(
    "`clipbyavgnorm_bp`",
    nd4j="Where it clips, its formula is not the gradient.",
    ours="Gives the gradient.",
    ops="clipbyavgnorm_bp",
)
difference(
    "`clipbyavgnorm` of any dtype but float64",
    nd4j="Fails, or crashes, whenever it has something to clip.",
    ours="Clips.",
    ops="clipbyavgnorm",
    dtypes=("float32",),
)
UNEVEN = difference(
    "`clipbynorm_bp`",
    nd4j="Its formula is right only when the incoming gradient is the same everywhere.",
    ours="Gives the gradient.",
)
LONG_BOUNDS = difference(
    "Bounds given as arrays to `clipbyvalue` and `fake_quant_with_min_max_vars`",
    nd4j="Reads element 0 of a longer array.",
    ours="Refuses any length but 1.",
)

record(
    "clipbyvalue",
    lambda x, low, high: np.clip(x, low, high),
    lambda draw: [
        Sample([draw(draw.n, 4, low=-1, high=6)], targs=[1, 4]),
        Sample([draw(draw.n, 4), draw(low=-1, high=0), draw(1, low=0, high=1)]),
    ],
    bad=lambda draw: [
        Sample([draw(3)], targs=[2, 2], error="low: expected less than high, got 2 and 2"),
        Sample([draw(3)], targs=[2], error="expected low and high as inputs or as targs"),
        Sample([draw(3), draw(3), draw(3)], error="low: expected one", nd4j_differs=LONG_BOUNDS),
    ],
    dtypes=NUMERIC_DTYPES,
    extra=[1, 4],
)


def setrange(x, low, high):
    squashed = 1 / (1 + np.exp(-x)) if (low, high) == (0, 1) else x
    return np.where(np.clip(x, low, high) == x, x, low + np.floor((high - low) * squashed))


floating(
    "setrange",
    setrange,
    lambda draw: [Sample([draw(draw.n, 4)], targs=t) for t in ([-1, 1], [0, 1])],
    extra=[-1, 1],
)
floating(
    "stabilize",
    lambda x, k: np.clip(k * x, -3.79297773665, 3.79297773665) / k,
    between(targs=[-2]),
    extra=[2],
)
floating("stabilize_fp16", lambda x: np.where(x <= 0, np.finfo(np.float16).tiny, x))


def by_norm(*limits):
    """Limits for the whole array, for its rows and for two axes, each met by some and not all."""

    def samples(draw):
        return [
            Sample([draw(draw.n, 2, 4)], iargs=axes, targs=[limit])
            for axes, limit in zip(([-1], [], [0, 2]), limits, strict=True)
        ]

    return samples


def clip_norms(average):
    def reference(x, clip_norm, axis):
        over = {"axis": axis or None, "keepdims": True}
        norm = np.sqrt(np.sum(x * x, **over)) / (np.sum(np.ones(x.shape), **over) if average else 1)
        return x * np.where(norm > clip_norm, clip_norm / norm, 1)

    return reference


def needs_limit(draw):
    return [Sample([draw(3)], error=r"targs: expected at least 1 \(clip_norm\)")]


def clip_by_global_norm(*arrays, clip_norm):
    norm = np.linalg.norm(np.concatenate([x.ravel() for x in arrays]))
    return *(x * np.minimum(clip_norm / norm, 1) for x in arrays), norm


record("clipbynorm", clip_norms(False), by_norm(2.25, 1.0, 4.0), bad=needs_limit)
record("clipbyavgnorm", clip_norms(True), by_norm(0.5625, 0.1, 0.33), bad=needs_limit)
record(
    "clip_by_global_norm",
    clip_by_global_norm,
    lambda draw: [
        Sample([draw(draw.n, 4), draw(5), draw()], targs=[1.5]),
        Sample([draw(3)], targs=[100.0]),
    ],
    bad=needs_limit,
)
record_backprop("clipbyavgnorm_bp")
record_backprop(
    "clipbynorm_bp",
    samples=lambda draw: [
        Sample([draw(draw.n, 4), np.ones((draw.n, 4), draw.dtype)], iargs=[1], targs=[2.25]),
        Sample([draw(3, 4), draw(3, 4)], targs=[1.0], nd4j_differs=UNEVEN),
    ],
)
