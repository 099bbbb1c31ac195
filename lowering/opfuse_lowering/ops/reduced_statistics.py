"""Statistics along axes: spread, moments, entropies and percentiles."""

import math
from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Array,
    Ints,
    check,
    declare,
    declare_backprop,
    legacy,
    normalize_axes,
    numerics,
    ordering,
    require,
)
from opfuse_lowering.declaration import Function
from opfuse_lowering.dtypes import available
from opfuse_lowering.numerics import as_rows
from opfuse_lowering.ops.reduced_norms import reduce_sqnorm, root, squaring_factor
from opfuse_lowering.ops.reductions import reduced_count, reduction, to_floating
from opfuse_lowering.requirements import only_element, require_min_rank, shaped_like

_FLOAT32_COUNTS_TO = 2**24


def _spread(name: str, **options: Any) -> Callable[[Function], Function]:
    flags = "keepdims bias_corrected"
    return reduction(name, floating=True, bargs=flags, targs=flags, **options)


@_spread("reduce_variance")
def reduce_variance(
    x: Array, axis: Ints = (), keepdims: bool = False, bias_corrected: bool = False
) -> Array:
    """The variance over `axis`, or over everything. 0 over fewer than two elements."""
    variance, factor = _scaled_variance(x, axis, keepdims, bias_corrected)
    return numerics.opaque(variance / factor) / factor


def _scaled_variance(
    x: Array, axis: Ints, keepdims: bool, bias_corrected: bool
) -> tuple[Array, Array]:
    """The variance of x times a factor that keeps its squares in range, and that factor."""
    factor = squaring_factor(x, axis)
    x = x * factor
    squares = reduce_sqnorm(x - numerics.reduce_mean(x, axis, keepdims=True), axis, keepdims)
    count = max(reduced_count(x, axis) - bias_corrected, 1)
    return numerics.true_divide(squares, count), factor.reshape(squares.shape)


@_spread("reduce_stdev")
def reduce_stdev(
    x: Array, axis: Ints = (), keepdims: bool = False, bias_corrected: bool = False
) -> Array:
    """The standard deviation over `axis`, or over everything. 0 over fewer than two elements."""
    variance, factor = _scaled_variance(x, axis, keepdims, bias_corrected)
    return root(variance) / factor


@_spread("var", declarable=False, legacy=legacy("SummaryStatsVariance", summary_stats=(0, "var")))
def var(x: Array, axis: Ints = (), keepdims: bool = False, bias_corrected: bool = True) -> Array:
    """`reduce_variance`, but dividing by n - 1 unless told otherwise."""
    return reduce_variance(x, axis, keepdims, bias_corrected)


@_spread(
    "std",
    declarable=False,
    legacy=legacy("SummaryStatsStandardDeviation", summary_stats=(1, "std")),
)
def std(x: Array, axis: Ints = (), keepdims: bool = False, bias_corrected: bool = True) -> Array:
    """`reduce_stdev`, but dividing by n - 1 unless told otherwise."""
    return reduce_stdev(x, axis, keepdims, bias_corrected)


for _forward in ("reduce_variance", "reduce_stdev"):
    declare_backprop(f"{_forward}_bp", _forward)


@reduction("moments", floating=True)
def moments(x: Array, axis: Ints = (), keepdims: bool = False) -> tuple[Array, Array]:
    """The mean and the uncorrected variance over `axis`, or over everything."""
    return numerics.reduce_mean(x, axis, keepdims), reduce_variance(x, axis, keepdims)


@declare("sufficient_statistics", inputs="x axis", targs="shift", dtypes=NUMERIC, widen=True)
def sufficient_statistics(x: Array, axis: Ints, shift: float | None = None) -> tuple[Array, ...]:
    """The count, sum and sum of squares over `axis`; then `shift`, if given, which changes none."""
    axes = normalize_axes(axis, x.ndim)
    count = jnp.asarray(reduced_count(x, axes)).astype(x.dtype)
    statistics = (count, numerics.reduce_sum(x, axes), reduce_sqnorm(x, axes))
    return statistics if shift is None else (*statistics, jnp.asarray(shift).astype(x.dtype))


@declare("normalize_moments", targs="shift |", dtypes={"sums": FLOATS})
def normalize_moments(
    count: Array, sums: Array, squares: Array, shift: float = 0.0
) -> tuple[Array, Array]:
    """The mean and variance from the sums, and sums of squares, of `count` values less `shift`."""
    count, squares = only_element(count, "count"), shaped_like(squares, "squares", sums.shape)
    mean = numerics.true_divide(to_floating(sums), count)
    variance = numerics.true_divide(squares.astype(mean.dtype), count) - mean * mean
    return (mean + shift).astype(sums.dtype), variance.astype(sums.dtype)


@reduction(
    "entropy",
    floating=True,
    declarable=False,
    legacy=legacy("Entropy", reduce_float=(8, "entropy")),
)
def entropy(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """-sum(x ln x) over `axis`, or over everything. As in ND4J, a zero in x makes it NaN."""
    return numerics.reduce_sum(-x * numerics.log(x), axis, keepdims)


@reduction(
    "logentropy",
    floating=True,
    declarable=False,
    legacy=legacy("LogEntropy", reduce_float=(9, "logentropy")),
)
def log_entropy(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The logarithm of `entropy`, but 0 over no elements."""
    nats = entropy(x, axis, keepdims)
    return numerics.log(nats) if x.size else nats


@reduction(
    "shannonentropy",
    floating=True,
    declarable=False,
    legacy=legacy("ShannonEntropy", reduce_float=(10, "shannonentropy")),
)
def shannon_entropy(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """`entropy` in bits: -sum(x log2 x)."""
    return entropy(x, axis, keepdims) / math.log(2)


@declare("percentile", iargs="*axis", targs="q | interpolation keepdims")
def percentile(
    x: Array,
    q: float,
    axis: Ints = (),
    interpolation: Literal["lower", "higher", "nearest"] = "nearest",
    keepdims: bool = False,
) -> Array:
    """The element at percentile `q`, from 0 to 100, over `axis` or over everything. NaN wins."""
    require_min_rank(x, "x")
    axes = normalize_axes(axis, x.ndim)
    rows = as_rows(x, axes)
    last = rows.shape[-1] - 1
    require(last >= 0, "x", f"there are no elements along axes {axes} of shape {x.shape}")
    check((q >= 0) & (q <= 100), "q", "expected a value from 0 to 100")
    # ND4J counts down from the largest element in float32, which decides the borderline cases.
    # In a row that is too long for that, it would miss even the smallest.
    counting = np.dtype("float32") if last <= _FLOAT32_COUNTS_TO else available(np.float64)
    share = numerics.true_divide(jnp.asarray(q, counting).astype(available(np.float64)), 100)
    distance = numerics.opaque((1 - share).astype(counting) * last)
    to_whole = {"lower": lax.ceil, "higher": lax.floor, "nearest": lax.round}[interpolation]
    rank = jnp.maximum(last - to_whole(distance).astype(available(np.int64)), 0)
    result = ordering.nth(rows, rank)
    if x.dtype in FLOATS:
        result = jnp.where(jnp.isnan(rows).any(-1), np.nan, result)
    return jnp.expand_dims(result, axes) if keepdims else result
