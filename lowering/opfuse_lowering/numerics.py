"""Arithmetic that keeps its IEEE meaning under XLA's simplifier and CPU kernels.

The cures are in the traced code, not in compiler options, so they hold under a caller's `jit`.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from opfuse_lowering import fused_reduction
from opfuse_lowering.dtypes import FLOATS, accumulator, available
from opfuse_lowering.fast_paths import is_large, is_spread, on_cpu, reaches

_MIN_SEARCHED_SIZE, _MIN_SEARCHED_LENGTH = 1 << 16, 32


def opaque(x: Array) -> Array:
    """`x`, at no cost, but hidden from rewrites such as log(exp(x)) -> x that lose an overflow."""
    if x.dtype not in FLOATS:
        return x
    info = jnp.finfo(x.dtype)
    return lax.reduce_precision(x, info.nexp, info.nmant)


@jax.custom_jvp
def rounded(x: Array) -> Array:
    """A floating `x` as it would be stored. The select keeps a product out of a multiply-add."""
    x = opaque(x)
    return jnp.where(x != x, np.nan, x)


rounded.defjvps(lambda tangent, *_: tangent)


def cast(x: Array, dtype: np.dtype) -> Array:
    """`x` in `dtype`. A float wraps into a short or unsigned integer as in C; XLA would clamp."""
    if x.dtype == dtype or x.dtype not in FLOATS:
        return x.astype(dtype)
    if dtype.kind in "iu" and dtype.itemsize < 4:
        return x.astype(np.int32).astype(dtype)
    if dtype.kind == "u":
        return jnp.where(x < 0, x.astype(f"i{dtype.itemsize}").astype(dtype), x.astype(dtype))
    return opaque(x.astype(dtype))  # or a cast back to a wider float could undo the rounding


def true_divide(x: Array, y: Any) -> Array:
    """Floating x / y. Left alone, XLA multiplies by the rounded reciprocal of a broadcast y."""
    x = opaque(x)
    return x / jnp.where(x != x, x, opaque(jnp.asarray(y, x.dtype)))


def divide_by_count(total: Array, count: Any) -> Array:
    """`true_divide`, with a gradient that does not need the total."""
    return _divided(total, jnp.asarray(count, total.dtype))


_divided = jax.custom_jvp(true_divide)
_divided.defjvps(lambda tangent, _, total, count: tangent / count, None)


def exp(x: Array) -> Array:
    """Left alone, XLA merges exp(a) * exp(b) and the like, and an overflow vanishes."""
    return opaque(jnp.exp(x))


def log(x: Array) -> Array:
    return jnp.log(opaque(x))


def sqrt(x: Array) -> Array:
    return jnp.sqrt(opaque(x))


def integer_power(base: Array, exponent: Array | int) -> Array:
    """Integer base ** exponent, which wraps. `jnp.power` reads only an exponent's low six bits."""
    if isinstance(exponent, int):
        return lax.integer_pow(base, exponent)
    result, square = jnp.ones_like(base), base
    for bit in range(8 * base.dtype.itemsize):
        result = jnp.where((exponent >> bit) & 1, result * square, result)
        square = square * square
    return result


def maximum(x: Array, y: Any) -> Array:
    """The larger operand, or NaN if either is. `jnp.maximum` drops NaN inside a fused reduction."""
    return jnp.where((x > y) | (x != x), x, y)


def minimum(x: Array, y: Any) -> Array:
    """The smaller operand, or NaN if either is."""
    return jnp.where((x < y) | (x != x), x, y)


def reduce_sum(x: Array, axes: Sequence[int], keepdims: bool = False) -> Array:
    """The sum in x's dtype, accumulated in at least single precision."""
    axes = _from_the_front(axes, x)
    if x.dtype in FLOATS and axes and (_is_large(x) or fused_reduction.has_short_rows(x, axes)):
        total = _float_sum(x.astype(accumulator(x.dtype)), axes)
        return (jnp.expand_dims(total, axes) if keepdims else total).astype(x.dtype)
    return linear_sum(x, axes, keepdims)


def linear_sum(x: Array, axes: Sequence[int], keepdims: bool = False) -> Array:
    """`reduce_sum` for a tangent. JAX cannot transpose the form that large arrays take."""
    return jnp.sum(x, tuple(axes), accumulator(x.dtype), keepdims=keepdims).astype(x.dtype)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _float_sum(x: Array, axes: tuple[int, ...]) -> Array:
    def in_blocks(x: Array) -> Array:
        if fused_reduction.has_short_rows(x, axes):
            return fused_reduction.across_columns(opaque(x), lax.add)
        return jnp.sum(fused_reduction.shrink(x, axes, lax.add, 0), axes)

    return on_cpu(in_blocks, partial(jnp.sum, axis=axes), x)


@_float_sum.defjvp
def _float_sum_jvp(
    axes: tuple[int, ...], primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    return _float_sum(*primals, axes), jnp.sum(*tangents, axes)


def _from_the_front(axes: Sequence[int], x: Array) -> tuple[int, ...]:
    return tuple(sorted(axis % x.ndim for axis in axes))


def _is_large(x: Array) -> bool:
    """Whether x is on one device, and too large for a copy of it to stay in the cache."""
    return is_large(x, fused_reduction.MIN_SIZE)


def reduce_mean(x: Array, axes: Sequence[int], keepdims: bool = False) -> Array:
    """The mean of a floating x; NaN over no elements."""
    total = reduce_sum(x.astype(accumulator(x.dtype)), axes, keepdims)
    return divide_by_count(total, math.prod(x.shape[axis] for axis in axes)).astype(x.dtype)


def reduce_max(x: Array, axes: Sequence[int], keepdims: bool = False) -> Array:
    """The maximum over `axes`, keeping NaN. The first tie takes the gradient."""
    result = _extremum(x, _from_the_front(axes, x), True)
    return jnp.expand_dims(result, axes) if keepdims else result


def reduce_min(x: Array, axes: Sequence[int], keepdims: bool = False) -> Array:
    """The minimum over `axes`, keeping NaN. The first tie takes the gradient."""
    result = _extremum(x, _from_the_front(axes, x), False)
    return jnp.expand_dims(result, axes) if keepdims else result


def reduce_any(flags: Array, axes: Sequence[int], keepdims: bool = False) -> Array:
    """Whether any is set. Along rows, XLA vectorises the loop only with an integer beside them."""
    axes = _from_the_front(axes, flags)
    is_whole = len(axes) == flags.ndim
    along_rows = is_large(flags, _MIN_SEARCHED_SIZE) and flags.ndim - 1 in axes
    if not (along_rows and (is_whole or reaches(flags.shape[-1], _MIN_SEARCHED_LENGTH))):
        return jnp.any(flags, axes, keepdims=keepdims)
    rows, along = (flags.ravel(), (0,)) if is_whole else (flags, axes)
    bits, found = fused_reduction.reduce_with_flag(rows.astype(np.int32), rows, along, lax.max, 0)
    return jnp.expand_dims(found & (bits > 0), axes if keepdims else ())


def reduce_all(flags: Array, axes: Sequence[int] | None = None, keepdims: bool = False) -> Array:
    return ~reduce_any(~flags, range(flags.ndim) if axes is None else axes, keepdims)


def as_rows(x: Array, axes: Sequence[int]) -> Array:
    """x with `axes` merged into one last axis, in C order."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [*(x.shape[axis] for axis in kept), math.prod(x.shape[axis] for axis in axes)]
    return x.transpose(*kept, *axes).reshape(shape)


def first_extremum(x: Array, largest: bool, axes: Sequence[int] = (-1,)) -> Array:
    """Argmax or argmin, flat over `axes`. XLA's own is thirty times slower on long CPU rows."""
    axes = _from_the_front(axes, x)
    length = math.prod(x.shape[axis] for axis in axes)
    is_long = isinstance(length, int) and reaches(length, _MIN_SEARCHED_LENGTH) and length < 2**31
    if not (is_long and axes and is_large(x, 0)):
        rows = as_rows(x, axes)
        return rows.argmax(-1) if largest else rows.argmin(-1)
    x = lax.stop_gradient(x)
    wins = (x == jnp.expand_dims(_extremum(x, axes, largest), axes)) | (x != x)
    places = jnp.where(wins, _positions(x, axes, np.int32), length)
    first, found = fused_reduction.reduce_with_flag(places, wins, axes, lax.min, length)
    return jnp.where(found, first, 0).astype(available(np.int64))


def _positions(x: Array, axes: tuple[int, ...], dtype: Any = None) -> Array:
    """Each element's flat position over `axes`, shaped to broadcast against x."""
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    return jnp.arange(math.prod(shape), dtype=dtype).reshape(shape)


def _extremum(x: Array, axes: tuple[int, ...], largest: bool) -> Array:
    if x.dtype in FLOATS:
        return _float_extremum(x, axes, largest)
    low, high = (False, True) if x.dtype == bool else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    start = np.array(low if largest else high, x.dtype)
    pick = lax.max if largest else lax.min
    if x.ndim - 1 in axes and _is_large(x) and not fused_reduction.has_short_rows(x, axes):
        # XLA vectorises this loop only if it has a second result.
        result, differs = fused_reduction.reduce_with_flag(x, x != start, axes, pick, start)
        return jnp.where(differs, result, start)
    return lax.reduce(x, start, pick, axes)


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _float_extremum(x: Array, axes: tuple[int, ...], largest: bool) -> Array:
    """XLA's CPU kernel drops NaN on large arrays. Each form here is the quickest for its axes."""
    start = np.array(-np.inf if largest else np.inf, x.dtype)
    pick = lax.max if largest else lax.min
    if is_spread(x):  # devices can combine their shards only by XLA's own reductions
        return jnp.where(jnp.any(x != x, axes), np.nan, lax.reduce(x, start, pick, axes))
    if fused_reduction.has_short_rows(x, axes):
        return fused_reduction.across_columns(x, maximum if largest else minimum)
    if x.ndim - 1 in axes:
        return fused_reduction.reduce(x, axes, pick, start)
    if axes and _is_large(x):
        x = fused_reduction.shrink(x, axes, pick, start)
    return lax.reduce(x, start, maximum if largest else minimum, axes)


@_float_extremum.defjvp
def _float_extremum_jvp(
    axes: tuple[int, ...], largest: bool, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    (x,), (tangent,) = primals, tangents
    result = _float_extremum(x, axes, largest)
    position = _positions(x, axes)
    count = position.size
    ties = (x == jnp.expand_dims(result, axes)) | (x != x)
    first = jnp.min(jnp.where(ties, position, count), axes, keepdims=True, initial=count)
    return result, linear_sum(jnp.where(position == first, tangent, 0), axes)
