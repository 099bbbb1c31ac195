"""Sums of exponentials, measured from the largest so that none overflows.

JAX's own give NaN for a large x that is a product: a multiply-add subtracts the rounded maximum
from the unrounded x.
"""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

from opfuse_lowering import fast_paths, fused_reduction, numerics

_MIN_LIBRARY_SIZE = 1 << 15


def softmax(x: Array, axes: Sequence[int] = (-1,)) -> Array:
    x = _rounded(x, axes)
    powers = jnp.exp(x - _largest(x, axes))
    return powers / _total(powers, axes)


def log_softmax(x: Array, axes: Sequence[int] = (-1,)) -> Array:
    x = _rounded(x, axes)
    shifted = x - _largest(x, axes)
    return shifted - jnp.log(_total(jnp.exp(shifted), axes))


def log_sum(x: Array, axes: Sequence[int], keepdims: bool) -> Array:
    x = _rounded(x, axes)
    largest = _largest(x, axes)
    shift = jnp.where(jnp.isfinite(largest), largest, 0)
    result = jnp.log(_total(jnp.exp(x - shift), axes)) + shift
    return result if keepdims else result.squeeze(axes)


def _rounded(x: Array, axes: Sequence[int]) -> Array:
    """On a CPU, long float32 rows go to a library, which rounds x itself and takes no select."""
    is_long = fast_paths.is_large(x, _MIN_LIBRARY_SIZE) and not _has_short_rows(x, axes)
    if is_long and x.dtype == jnp.float32:
        return fast_paths.on_cpu(lambda x: x, numerics.rounded, x)
    return numerics.rounded(x)


def _largest(x: Array, axes: Sequence[int]) -> Array:
    x = lax.stop_gradient(x)
    if _has_short_rows(x, axes):
        return numerics.reduce_max(x, axes, keepdims=True)
    return jnp.max(x, axes, initial=-jnp.inf, keepdims=True)


def _total(x: Array, axes: Sequence[int]) -> Array:
    add = numerics.reduce_sum if _has_short_rows(x, axes) else numerics.linear_sum
    return add(x, axes, keepdims=True)


def _has_short_rows(x: Array, axes: Sequence[int]) -> bool:
    return fused_reduction.has_short_rows(x, tuple(axis % x.ndim for axis in axes))
