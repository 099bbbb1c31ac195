import numpy as np

from tests.support.differences import difference
from tests.support.records import NUMERIC_DTYPES, Sample, record, record_backprop


def biasadd(x, bias, channels_first):
    axis = 1 if channels_first else -1
    return np.moveaxis(np.moveaxis(x, axis, -1) + bias, -1, axis)


record(
    "biasadd",
    biasadd,
    lambda draw: [
        Sample([draw(draw.n, 4), draw(4)]),
        Sample([draw(2, 3, 2, 4), draw(3)], bargs=[True]),
    ],
    bad=lambda draw: [
        Sample([draw(2, 3), draw(2)], error=r"bias: expected shape \(3,\)"),
        Sample([draw(2, 3), draw(1, 3)], error=r"bias: expected shape \(3,\)"),
        Sample([draw.ints(2, 3), draw.ints(3)], error="bias: expected floating"),
    ],
)
record_backprop("biasadd_bp")


def dense(draw, **arguments):
    return Sample([draw(draw.n, 4), draw(4, 2), draw(2)], **arguments)


def misshapen(draw):
    return [
        Sample([draw(2, 3), draw(4, 2), draw(2)], error="weights: shapes .* cannot be multiplied"),
        Sample([draw(2, 3), draw(3, 2), draw(3)], error=r"bias: expected shape \(2,\)"),
        Sample([draw(3), draw(3, 2), draw(2)], error="x: expected rank 2"),
    ]


record(
    "xw_plus_b",
    lambda x, w, b, transpose_weights: x @ (w.T if transpose_weights else w) + b,
    lambda draw: [dense(draw), Sample([draw(3, 4), draw(2, 4), draw(2)], iargs=[1])],
    bad=misshapen,
)
record_backprop("xw_plus_b_bp")
record(
    "relu_layer",
    lambda x, w, b, cutoff: np.maximum(x @ w + b, cutoff),
    lambda draw: [dense(draw), dense(draw, targs=[0.5])],
    bad=misshapen,
)

UNCHECKED_IDS = difference(
    "`embedding_lookup` of an id past the last row",
    nd4j="It reads past the table.",
    ours="An error.",
)
LOOKUP_SHAPES = difference(
    "`embedding_lookup` with ids of rank 2 or more, or several tables that are not square",
    nd4j="It infers the wrong shape, and fails.",
    ours="The result has the ids' shape, then that of what each id picks.",
)
record(
    "embedding_lookup",
    lambda table, ids, *more: (np.stack([table, *more]) if more else table)[ids],
    lambda draw: [
        Sample([draw(5, 3), draw.ints(draw.n, high=5)], iargs=[0]),
        Sample([draw(2, 2), draw(2, 2), draw(2, 2), np.array([2, 0])], iargs=[1]),
        Sample([draw(5, 3), draw.ints(2, 2, high=5)], iargs=[0], nd4j_differs=LOOKUP_SHAPES),
    ],
    bad=lambda draw: [
        Sample(
            [draw(2, 3), np.array([2])],
            iargs=[0],
            error="ids: an index is out of range",
            nd4j_differs=UNCHECKED_IDS,
        ),
        Sample([draw(2, 3), np.array(1)], iargs=[0], error="ids: expected rank 1 or more"),
        Sample([draw(2, 3), np.array([1])], error="iargs: expected at least 1"),
    ],
    dtypes=NUMERIC_DTYPES,
)
