"""Ranking, sets and tallies."""

from collections import Counter

import numpy as np

from tests.records.slicing import UNCHECKED
from tests.support.differences import difference
from tests.support.integers import ints, scalar
from tests.support.records import INT_DTYPES, NUMERIC_DTYPES, Sample, record

TIES = difference(
    "`top_k`",
    nd4j="Skips or repeats an element that equals another.",
    ours="Takes equal elements in their order in the input.",
)
NOTHING_LEFT = difference(
    "`listdiff`", nd4j="Refuses to give an empty result.", ours="Gives two empty vectors."
)
TALLY = difference(
    "`bincount`",
    nd4j="Takes only int32 values, and no empty input.",
    ours="Takes any integers, or none.",
    ops="bincount",
    dtypes=INT_DTYPES[1:],
)


def distinct(draw, rows, width):
    """Rows without ties, in any dtype."""
    steps = draw.rng.permuted(np.tile(np.arange(width) * 3, (rows, 1)), axis=1)
    return (steps + draw.ints(rows, 1, high=20)).astype(draw.dtype)


def descending(x):
    """A stable order with NaN first."""
    return x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1]


def top_k(x, k, sorted):
    indices = descending(x)[..., :k]
    indices = indices if sorted else np.sort(indices)
    return np.take_along_axis(x, indices, -1), indices


record(
    "top_k",
    top_k,
    lambda draw: [
        Sample([distinct(draw, draw.n, 6)], iargs=[3]),
        Sample([draw(7), scalar(4)], iargs=[1], bargs=[False]),
        Sample([draw(2, 2, 3)], iargs=[1]),
        Sample([ints(1, 3, 3, 2, 3)], iargs=[3], nd4j_differs=TIES),
    ],
    bad=lambda draw: [
        Sample([draw(3)], iargs=[4], error="k: expected 1 to 3, got 4"),
        Sample([draw(3)], iargs=[0], error="k: expected 1 to 3"),
        Sample([draw(3)], error="iargs: expected at least 1"),
    ],
    dtypes=NUMERIC_DTYPES,
)
record(
    "in_top_k",
    lambda predictions, targets, k: (descending(predictions)[:, :k] == targets[:, None]).any(1),
    lambda draw: [
        Sample([distinct(draw, draw.n, 5), draw.ints(draw.n, high=5)], iargs=[2]),
        Sample([np.ones((4, 3), draw.dtype), ints(0, 2, 5, -1)], iargs=[1]),
    ],
    bad=lambda draw: [
        Sample([draw(2, 3), ints(0)], iargs=[1], error="targets: expected shape"),
        Sample([draw(2), ints(0, 0)], iargs=[1], error="predictions: expected rank 2"),
    ],
)
record(
    "nth_element",
    lambda x, n, reverse: np.sort(x)[..., -1 - n if reverse else n],
    lambda draw: [Sample([draw(draw.n, 5), scalar(3)]), Sample([draw(6), scalar(1)], iargs=[1])],
    bad=lambda draw: [Sample([draw(3), scalar(3)], error=r"n: .* out of range \[0, 3\)")],
    dtypes=NUMERIC_DTYPES,
)


def unique_with_counts(x):
    elements = x.ravel().tolist()
    counts = Counter(elements)
    place = {value: number for number, value in enumerate(counts)}
    return (
        np.array(list(counts)),
        np.array([place[v] for v in elements]),
        np.array([*counts.values()]),
    )


def repeating(draw):
    return [
        Sample([draw.ints(3 * draw.n, dtype=draw.dtype)]),
        Sample([draw(2, 3)]),
        Sample([draw()]),
    ]


record("unique", lambda x: unique_with_counts(x)[:2], repeating, dtypes=NUMERIC_DTYPES)
record("unique_with_counts", unique_with_counts, repeating, dtypes=NUMERIC_DTYPES)
record(
    "listdiff",
    lambda x, y: (x[~np.isin(x, y)], np.flatnonzero(~np.isin(x, y))),
    lambda draw: [
        Sample([draw.ints(3 * draw.n, dtype=draw.dtype), ints(7, 2, 5, 2, dtype=draw.dtype)]),
        Sample([ints(1, 2), ints(2, 1)], nd4j_differs=NOTHING_LEFT),
    ],
    bad=lambda draw: [
        Sample([draw(2, 2), draw(2)], error="x: expected rank 1"),
        Sample([draw(2), ints(1)], error="y: expected one dtype"),
    ],
    dtypes=NUMERIC_DTYPES,
)


def bincount(values, weights, min_length, max_length):
    weights = weights.ravel() if weights is not None and weights.size else None
    return np.bincount(values.ravel().astype(int), weights, min_length)[:max_length]


record(
    "bincount",
    bincount,
    lambda draw: [
        Sample([draw.ints(draw.n, 2, dtype=draw.dtype)], iargs=[6, 6]),
        Sample([ints(1, 1, 3)]),
        Sample([ints(1, 1, 3), np.array([0.5, 2.0, 4.0])], iargs=[6]),
        Sample([ints(1, 1, 3), scalar(0, "int64"), scalar(2, "int64")]),
        Sample([ints(1, 1, 3), np.zeros(0, "float32"), scalar(5), scalar(5)]),
        Sample([ints(1, 1, 3), scalar(4), ints()]),
        Sample([ints()], iargs=[2], nd4j_differs=TALLY),
    ],
    bad=lambda draw: [
        Sample([ints(1, 2), np.ones(3)], error="weights: expected shape"),
        Sample([ints(1, -1)], error="values: a value is negative", nd4j_differs=UNCHECKED),
    ],
    dtypes=INT_DTYPES,
)


def confusion_matrix(labels, predictions, weights, num_classes):
    edges = np.arange((num_classes or max(labels.max(), predictions.max()) + 1) + 1)
    weights = None if weights is None else weights.ravel()
    return np.histogram2d(labels.ravel(), predictions.ravel(), edges, weights=weights)[0]


record(
    "confusion_matrix",
    confusion_matrix,
    lambda draw: [
        Sample([draw.ints(draw.n, high=3, dtype=draw.dtype) for _ in range(2)], iargs=[4]),
        Sample([ints([1, 1, 0]), ints([2, 2, 0])]),
        Sample([ints(1, 1, 0), ints(2, 2, 0), np.array([0.5, 2.0, 4.0])], dargs=["float64"]),
    ],
    bad=lambda draw: [
        Sample([ints(1, -1), ints(0, 0)], error="labels: an index is out of range"),
        Sample([ints(1), ints(0, 0)], error="predictions: expected shape"),
        Sample(
            [ints(0), ints(2)], iargs=[2], error="predictions: an index", nd4j_differs=UNCHECKED
        ),
    ],
    dtypes=INT_DTYPES,
)
