"""Segment reductions and partitions."""

from dataclasses import replace

import numpy as np

from tests.records.slicing import UNCHECKED
from tests.support.differences import difference
from tests.support.integers import ints, scalar
from tests.support.records import (
    ALL_DTYPES,
    FLOAT_DTYPES,
    INT_DTYPES,
    NUMERIC_DTYPES,
    Sample,
    record,
)

LONE_FIRST = difference(
    "`segment_max`, `segment_min`, `segment_prod` and their gradients",
    nd4j="Skips a vector's first element if it is alone in its segment.",
    ours="Reduces every segment.",
)
SEVERAL_AXES = difference(
    "Segment ids",
    nd4j="Takes only a vector.",
    ours="Also takes ids that span any number of leading axes, as TensorFlow does.",
)
difference(
    "`segment_mean`, `unsorted_segment_mean`",
    nd4j="Crashes on integers, or refuses them.",
    ours="Rounds their mean toward zero.",
    ops="segment_mean unsorted_segment_mean",
    dtypes=INT_DTYPES,
)


def mean(rows):
    return rows.mean(0) if rows.dtype.kind == "f" else np.trunc(rows.mean(0))


def others_product(rows):
    return np.array([np.delete(rows, i, 0).prod(0) for i in range(len(rows))])


# For each kind: its reduction of a segment's rows, and that result's derivative by each row.
KINDS = {
    "sum": (lambda rows: rows.sum(0, rows.dtype), np.ones_like),
    "mean": (mean, lambda rows: np.ones_like(rows) / len(rows)),
    "prod": (lambda rows: rows.prod(0, rows.dtype), others_product),
    "max": (lambda rows: rows.max(0), lambda rows: rows == rows.max(0)),
    "min": (lambda rows: rows.min(0), lambda rows: rows == rows.min(0)),
    "sqrt_n": (
        lambda rows: rows.sum(0) / len(rows) ** 0.5,
        lambda rows: np.ones_like(rows) / len(rows) ** 0.5,
    ),
}


def forward(kind, is_sorted):
    def reference(x, segment_ids, num_segments):
        # The samples leave a segment empty only in float32, or where x itself is empty.
        limit = np.iinfo(x.dtype).max if x.dtype.kind in "iu" else np.finfo("float32").max
        empty = {"prod": 1} | ({} if is_sorted else {"max": -limit, "min": limit})
        count = num_segments or segment_ids.max(initial=-1) + 1
        groups = [x[segment_ids == number] for number in range(count)]
        result = np.zeros((count, *x.shape[segment_ids.ndim :]), x.dtype)
        for number, rows in enumerate(groups):
            result[number] = KINDS[kind][0](rows) if len(rows) else empty.get(kind, 0)
        return result

    return reference


def backward(kind, is_sorted):
    def reference(x, segment_ids, gradient):
        result = np.zeros_like(x)
        for number in np.unique(segment_ids):
            chosen = segment_ids == number
            slope = KINDS[kind][1](x[chosen])
            result[chosen] = np.where(slope == 0, 0, slope * gradient[number])
        return result, segment_ids * (is_sorted and kind != "sum")

    return reference


def sorted_samples(draw):
    n = draw.n
    return [
        Sample([draw(3 * n, 2), np.arange(n, dtype="int32").repeat(3)]),
        Sample([draw(5), ints(0, 0, 2, 2, 3, dtype="int64")]),
        Sample([draw(2), ints(0, 1)], nd4j_differs=LONE_FIRST),
    ]


def unsorted_samples(draw):
    n = draw.n
    ids = draw.rng.permutation(np.arange(n, dtype="int32").repeat(3))
    return [
        Sample([draw(3 * n, 2), ids], iargs=[n]),
        Sample([draw(5), ints(2, 0, 2, 3, 0, dtype="int64"), scalar(5)], iargs=[5]),
        Sample([draw(2, 2, 3), ints([0, 1], [1, 1])], iargs=[2], nd4j_differs=SEVERAL_AXES),
        Sample([draw(), scalar(1)], iargs=[2], nd4j_differs=SEVERAL_AXES),
    ]


def bad_sorted(draw):
    return [
        Sample([draw(3), ints(0, 2, 1)], error="segment_ids: they are not in ascending order"),
        Sample([draw(3), ints(0, 1)], error="segment_ids: expected one for each row"),
        Sample([draw(2), ints(-1, 0)], error="out of range", nd4j_differs=UNCHECKED),
    ]


def bad_unsorted(draw):
    return [
        Sample([draw(2), ints(0, 2)], iargs=[2], error=r"segment_ids: .* out of range \[0, 2\)"),
        Sample([draw(3), ints(0, 1)], iargs=[2], error="segment_ids: expected one for each row"),
        Sample([draw(2), ints(0, 1)], error="num_segments: a value is required"),
    ]


def with_gradient(samples):
    def gradient_samples(draw):
        results = []
        for sample in samples(draw):
            x, ids, *rest = sample.inputs
            count = sample.iargs[0] if sample.iargs else ids.max(initial=-1) + 1
            results.append(
                replace(sample, inputs=[x, ids, draw(count, *x.shape[ids.ndim :]), *rest])
            )
        return results

    return gradient_samples


for kind in KINDS:
    dtypes = FLOAT_DTYPES if kind == "sqrt_n" else NUMERIC_DTYPES
    name = f"unsorted_segment_{kind}"
    record(name, forward(kind, False), unsorted_samples, bad=bad_unsorted, dtypes=dtypes)
    record(f"{name}_bp", backward(kind, False), with_gradient(unsorted_samples))
    if kind != "sqrt_n":
        name = f"segment_{kind}"
        record(name, forward(kind, True), sorted_samples, bad=bad_sorted, dtypes=dtypes)
        record(f"{name}_bp", backward(kind, True), with_gradient(sorted_samples))

record(
    "dynamic_partition",
    lambda x, partitions, num_partitions: [x[partitions == i] for i in range(num_partitions)],
    lambda draw: [
        Sample([draw(2 * draw.n, 3), np.arange(2 * draw.n, dtype="int32") % 2], iargs=[2]),
        Sample([draw(2, 2), ints([0, 5], [2, 0])], iargs=[3]),
    ],
    bad=lambda draw: [Sample([draw(3), ints(0, 1)], iargs=[2], error="x: shape .* does not start")],
    dtypes=ALL_DTYPES,
)


def dynamic_partition_bp(x, partitions, *gradients):
    result = np.zeros_like(x)
    for number, gradient in enumerate(gradients):
        result[partitions == number] = gradient
    return result, partitions


def partition_gradients(draw):
    n = draw.n
    marks = draw.rng.permutation(np.arange(3 * n, dtype="int32") % 3 // 2)
    return [Sample([draw(3 * n, 2), marks, draw(2 * n, 2), draw(n, 2)], iargs=[2])]


record(
    "dynamic_partition_bp",
    dynamic_partition_bp,
    partition_gradients,
    bad=lambda draw: [
        Sample([draw(2), ints(0, 1), draw(1)], iargs=[2], error="gradients: expected 2"),
        Sample([draw(2), ints(0, 0), draw(1)], [1], error="not have 1", nd4j_differs=UNCHECKED),
    ],
)


def dynamic_stitch(*arrays):
    pairs = list(zip(arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :], strict=True))
    slices = {indices[at]: data[at] for indices, data in pairs for at in np.ndindex(indices.shape)}
    return np.array([slices[row] for row in range(len(slices))])


record(
    "dynamic_stitch",
    dynamic_stitch,
    lambda draw: [
        Sample(
            [np.arange(draw.n, dtype="int32")[::-1] + 1, ints(0, 1), draw(draw.n, 2), draw(2, 2)]
        ),
        Sample([ints([0, 3], [2, 1]), scalar(2), draw(2, 2), draw()]),
    ],
    bad=lambda draw: [
        Sample([ints(0), draw(1), draw(1)], error="arrays: expected index arrays and as many"),
        Sample([ints(-1, 0), draw(2)], error="arrays: an index is out of range"),
        Sample([draw(1), draw(1)], error="arrays: expected integer indices"),
    ],
    dtypes=ALL_DTYPES,
)
