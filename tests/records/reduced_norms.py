import numpy as np

from tests.records.reductions import along_axes, bad_axes, highest, mean, reduction
from tests.support.differences import difference
from tests.support.records import NUMERIC_DTYPES, Sample, record, record_backprop

difference(
    "Gradients of `reduce_prod`, `reduce_norm2` and `reduce_stdev` at zero",
    nd4j="It divides by the element, norm or deviation, so a zero gives NaN.",
    ours="The product's gradient is exact, and the other two are 0.",
)


def vector_norm(order):
    def reference(x, axis, keepdims=False):
        x = np.abs(x.astype(float))
        if order == np.inf:
            return np.max(x, axis or None, initial=0, keepdims=keepdims)
        return np.sum(x**order, axis or None, keepdims=keepdims) ** (1 / order)

    return reference


reduction("asum", lambda x, **axes: np.abs(x).sum(dtype=x.dtype, **axes))
reduction("amax", lambda x, **axes: np.abs(x).max(initial=0, **axes))
reduction("amin", lambda x, **axes: np.abs(x).min(initial=highest(x), **axes))
reduction("amean", lambda x, **axes: mean(np.abs(x), **axes))
reduction("reduce_norm1", vector_norm(1))
reduction("reduce_norm2", vector_norm(2))
reduction("reduce_norm_max", vector_norm(np.inf))
reduction("reduce_sqnorm", lambda x, **axes: np.square(x.astype(float)).sum(**axes))

for forward in ("reduce_norm1", "reduce_norm2", "reduce_norm_max", "reduce_sqnorm"):
    record_backprop(f"{forward}_bp")

record(
    "reduce_norm_p",
    lambda x, axis, keepdims, p: vector_norm(p)(x, axis, keepdims),
    lambda draw: [Sample([draw(draw.n, 5)], iargs=[1], targs=[3.0]), along_axes(draw)[2]],
    bad=bad_axes,
    extra=[3.0],
    dtypes=NUMERIC_DTYPES,
)

P_NORM = difference(
    "`norm`",
    nd4j="The p-norm crashes, and a norm of the whole array is float32 whatever the input.",
    ours="The second targ is p, and every norm has the input's floating dtype.",
)


def norms(draw):
    x = draw(draw.n, 5)
    return [
        *(Sample([x], iargs=[1], targs=[kind]) for kind in (1, 2, 3, 4)),
        Sample([x], targs=[0]),
        Sample([draw(2, 3, 2), np.array([0, 2], np.int32)], targs=[0]),
        Sample([x], iargs=[0], targs=[5, 1.5], nd4j_differs=P_NORM),
    ]


record(
    "norm",
    lambda x, axis, kind, p: vector_norm({"l1": 1, "max": np.inf, "p": p}.get(kind, 2))(x, axis),
    norms,
    bad=lambda draw: [
        Sample([draw(2, 3)], iargs=[1], targs=[0], error="Frobenius norm is taken over two axes"),
        Sample([draw(2, 3)], targs=[5], error="p: the p-norm needs its exponent"),
        Sample([draw(2, 3)], error="targs: expected at least 1"),
    ],
    dtypes=NUMERIC_DTYPES,
)
