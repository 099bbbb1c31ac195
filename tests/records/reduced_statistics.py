import numpy as np

from tests.records.reductions import along_axes, bad_axes, mean, positive_rows, reduction
from tests.support.differences import difference
from tests.support.records import FLOAT_DTYPES, NUMERIC_DTYPES, Sample, record, record_backprop


def spreads(draw):
    return [
        *along_axes(draw),
        Sample([draw(3, 4)], iargs=[0], bargs=[False, True]),
        Sample([draw(3, 4)], iargs=[1], targs=[1.0, 1.0]),
    ]


def spread(name, function):
    def reference(x, axis, keepdims, bias_corrected):
        if not x.size:
            return np.sum(x, axis or None, keepdims=keepdims)
        return function(x, axis or None, ddof=int(bias_corrected), keepdims=keepdims)

    record(name, reference, spreads, bad=bad_axes, dtypes=NUMERIC_DTYPES)


spread("reduce_variance", np.var)
spread("reduce_stdev", np.std)
spread("var", np.var)
spread("std", np.std)
record_backprop("reduce_variance_bp")
record_backprop("reduce_stdev_bp")

KEEPDIMS_TARG = difference(
    "Keep-dims of `moments` as a targ",
    nd4j="Older releases read it. M2.1 reads only the barg.",
    ours="Either will do.",
)
reduction(
    "moments",
    lambda x, **axes: (np.mean(x, **axes), np.var(x, **axes)),
    lambda draw: [*along_axes(draw), Sample([draw(2, 3)], [1], [1.0], nd4j_differs=KEEPDIMS_TARG)],
)


def sufficient_statistics(x, axis, shift):
    statistics = [np.prod([x.shape[a] for a in axis]), x.sum(axis), np.square(x).sum(axis)]
    return statistics if shift is None else [*statistics, shift]


record(
    "sufficient_statistics",
    sufficient_statistics,
    lambda draw: [
        Sample([draw(draw.n, 5), np.array([1], np.int32)]),
        Sample([draw(2, 3, 4), np.array([0, -1])], targs=[0.5]),
    ],
    bad=lambda draw: [Sample([draw(2, 3)], error="inputs: expected at least 2")],
)

record(
    "normalize_moments",
    lambda n, sums, squares, shift: (sums / n + shift, squares / n - (sums / n) ** 2),
    lambda draw: [
        Sample([draw.positive(), draw(draw.n, 2), draw.positive(draw.n, 2)], targs=[0.0]),
        Sample([draw.positive(1), draw(3), draw.positive(3)], targs=[1.5]),
    ],
    bad=lambda draw: [
        Sample([draw(2), draw(2), draw(2)], targs=[0.0], error="count: expected one element"),
        Sample([draw(), draw(2), draw(2)], error="targs: expected at least 1"),
    ],
    dtypes=("float64", "float32", "float16", "bfloat16"),
)

for name, reference in {
    "entropy": lambda x, **axes: -np.sum(x * np.log(x), **axes),
    "logentropy": lambda x, **axes: np.log(-np.sum(x * np.log(x), **axes)),
    "shannonentropy": lambda x, **axes: -np.sum(x * np.log2(x), **axes),
}.items():
    reduction(name, reference, positive_rows, dtypes=FLOAT_DTYPES)


def percentile(x, q, axis, interpolation, keepdims):
    if not x.size:
        return mean(x, axis=axis, keepdims=keepdims)
    return np.percentile(x, q, axis or None, method=interpolation, keepdims=keepdims)


record(
    "percentile",
    percentile,
    lambda draw: [
        Sample([draw(draw.n, 7)], iargs=[1], targs=[30.0]),
        Sample([draw(3, 4)], targs=[62.0, 0]),
        Sample([draw(3, 2, 4)], iargs=[0, -1], targs=[62.0, 1, 1]),
        Sample([draw(3, 4)], targs=[100.0, 0]),
        Sample([draw(3, 4)], targs=[0.0, 0]),
    ],
    bad=lambda draw: [
        Sample([draw(3)], targs=[101.0], error="q: expected a value from 0 to 100"),
        Sample([draw(3)], targs=[50.0, 3], error="interpolation: expected one of"),
        Sample([draw()], targs=[50.0], error="x: expected rank 1 or more"),
    ],
    dtypes=NUMERIC_DTYPES,
)
