import numpy as np

from tests.support.records import NUMERIC_DTYPES, Sample, record, record_backprop


def along_axes(draw):
    n = draw.n
    return [
        Sample([draw(n, 5)], iargs=[1]),
        Sample([draw(n, 2, 4)]),
        Sample([draw(n, 2, 4)], iargs=[-1, 0], bargs=[True]),
        Sample([draw(n, 2, 4), np.array([0], np.int32)]),
    ]


def bad_axes(draw):
    return [Sample([draw(2, 3)], iargs=[2], error="axis: 2 is out of range for rank 2")]


def reduction(name, reference, **details):
    def over_axes(x, axis, keepdims):
        return reference(x, axis=axis or None, keepdims=keepdims)

    record(name, over_axes, along_axes, **{"bad": bad_axes, "dtypes": NUMERIC_DTYPES, **details})


def lowest(x):
    return -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min


reduction("reduce_sum", lambda x, **axes: np.sum(x, dtype=x.dtype, **axes))
reduction("reduce_max", lambda x, **axes: np.max(x, initial=lowest(x), **axes))
reduction("reduce_mean", lambda x, **axes: np.sum(x, **axes) / np.sum(np.ones(x.shape), **axes))

for forward in ("reduce_sum", "reduce_max", "reduce_mean"):
    record_backprop(f"{forward}_bp")
