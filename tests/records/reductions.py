import numpy as np

from tests.support.differences import difference
from tests.support.records import (
    ALL_DTYPES,
    FLOAT_DTYPES,
    NUMERIC_DTYPES,
    Sample,
    record,
    record_backprop,
)

difference(
    "Floating statistics of integers",
    nd4j="The declarable ops refuse integers, though their legacy forms give float32.",
    ours="Both give float32.",
    ops="reduce_mean reduce_logsumexp reduce_norm1 reduce_norm2 reduce_norm_max reduce_sqnorm "
    "reduce_variance reduce_stdev moments norm",
    dtypes=["int32", "int64"],
    families="declarable",
)
difference(
    "`reduce_prod` of integers",
    nd4j="The declarable op refuses them, though its legacy form takes them.",
    ours="Both take them.",
    ops="reduce_prod",
    dtypes=["int32", "int64"],
    families="declarable",
)


def along_axes(draw):
    n = draw.n
    return [
        Sample([draw(n, 5)], iargs=[1]),
        Sample([draw(n, 2, 4)]),
        Sample([draw(n, 2, 4)], iargs=[-1, 0], bargs=[True]),
        Sample([draw(n, 2, 4), np.array([0], np.int32)]),
    ]


def positive_rows(draw):
    return [
        Sample([draw(draw.n, 5, low=0.2, high=0.9)], iargs=[1]),
        Sample([draw(draw.n, 2, low=0.2, high=0.9)], bargs=[True]),
    ]


def with_zeros(draw):
    return [Sample([x * (x > 0)], iargs=[1]) for x in [draw(draw.n, 5)]] + along_axes(draw)[2:]


def with_specials(draw):
    x = np.array([[np.nan, 1, -1, 0, np.inf, 0], [1, 1, 1, 0, 1, -np.inf]], np.float32)
    return [*with_zeros(draw), Sample([x], iargs=[0])]


def bad_axes(draw):
    return [Sample([draw(2, 3)], iargs=[2], error="axis: 2 is out of range for rank 2")]


def reduction(name, reference, samples=along_axes, **details):
    def over_axes(x, axis, keepdims):
        return reference(x, axis=axis or None, keepdims=keepdims)

    record(name, over_axes, samples, **{"bad": bad_axes, "dtypes": NUMERIC_DTYPES, **details})


def lowest(x):
    return -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min


def highest(x):
    return np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max


def mean(x, **axes):
    """Without NumPy's warning over no elements."""
    return np.sum(x, dtype=float, **axes) / np.sum(np.ones(x.shape), **axes)


def keepdims_as_targ(draw):
    return [*along_axes(draw)[:2], Sample([draw(2, 3), np.array([0], np.int32)], targs=[1.0])]


reduction("reduce_sum", lambda x, **axes: np.sum(x, dtype=x.dtype, **axes))
reduction("reduce_max", lambda x, **axes: np.max(x, initial=lowest(x), **axes))
reduction("reduce_min", lambda x, **axes: np.min(x, initial=highest(x), **axes))
reduction("reduce_prod", lambda x, **axes: np.prod(x, dtype=x.dtype, **axes))
reduction("reduce_mean", mean)
reduction(
    "reduce_logsumexp",
    lambda x, **axes: np.logaddexp.reduce(x.astype(float), **axes),
    keepdims_as_targ,
)

for forward in ("reduce_sum", "reduce_max", "reduce_min", "reduce_prod", "reduce_mean"):
    record_backprop(f"{forward}_bp")

reduction("countNonZero", np.count_nonzero, with_specials, dtypes=ALL_DTYPES)
reduction("countZero", lambda x, **axes: np.sum(x == 0, **axes), with_specials, dtypes=ALL_DTYPES)
record(
    "zero_fraction",
    lambda x: mean(x == 0),
    lambda draw: [Sample(with_zeros(draw)[0].inputs)],
    dtypes=ALL_DTYPES,
)

for name, reference in {
    "any": np.any,
    "all": np.all,
    "all_finite": lambda x, **axes: np.isfinite(x).all(**axes),
    "has_nonfinite": lambda x, **axes: ~np.isfinite(x).all(**axes),
    "hasnan": lambda x, **axes: np.isnan(x).any(**axes),
    "hasinf": lambda x, **axes: np.isinf(x).any(**axes),
    "has_positive": lambda x, **axes: (x > 0).any(**axes),
    "has_negative": lambda x, **axes: (x < 0).any(**axes),
}.items():
    reduction(name, reference, with_specials, dtypes=ALL_DTYPES)


def benchmark_terms(x):
    wave = np.log(x) * np.sin(x) * np.sqrt(np.pi / x) / np.tanh(np.e * np.pi * x)
    return x * x * x + wave - np.arctan(np.e / x)


for name, combine in {"reduce_benchmark_sum": np.sum, "reduce_benchmark_mean": mean}.items():
    reduction(
        name,
        lambda x, combine=combine, **axes: combine(benchmark_terms(x), **axes),
        positive_rows,
        dtypes=FLOAT_DTYPES,
    )


def searches(draw):
    return [
        *along_axes(draw),
        Sample([draw(2, 3)], bargs=[True]),
        Sample([draw(2, 3), np.array(-1)], bargs=[True], dargs=["int32"]),
    ]


NEGATIVE_FIRST = difference(
    "`argamin` of a sub-array that starts with a negative number",
    nd4j="It gives 0, as it compares that element without taking its absolute value.",
    ours="The position of the smallest absolute value.",
)


def starting_positive(draw):
    samples = searches(draw)
    for x, *_ in (sample.inputs for sample in samples):
        x[:1], x[..., :1] = np.abs(x[:1]), np.abs(x[..., :1])
    return [*samples, Sample([np.array([-3.0, 2.0, -1.0])], nd4j_differs=NEGATIVE_FIRST)]


def search(name, find, samples=searches):
    def reference(x, axis, keepdims):
        axes = sorted(a % x.ndim for a in axis) or list(range(x.ndim))
        moved = np.moveaxis(x, axes, range(len(axes)))
        found = find(moved.reshape(np.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :]), 0)
        return np.expand_dims(found, axes) if keepdims else found

    def bad(draw):
        return [*bad_axes(draw), Sample([draw(2, 0)], iargs=[1], error="x: there are no elements")]

    record(name, reference, samples, bad=bad, dtypes=NUMERIC_DTYPES)


search("argmax", np.argmax)
search("argmin", np.argmin)
search("argamax", lambda x, axis: np.argmax(np.abs(x), axis))
search("argamin", lambda x, axis: np.argmin(np.abs(x), axis), starting_positive)
