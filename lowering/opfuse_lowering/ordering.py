"""Sorting and selecting along the last axis. NaN comes last, and equal elements keep their order.

XLA's CPU sort is some forty times slower than NumPy's, so our own launches send large arrays there.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.buffer_callback import buffer_callback

from opfuse_lowering import fast_paths, numerics
from opfuse_lowering.checks import is_own_launch
from opfuse_lowering.dtypes import FLOATS, available

MIN_LIBRARY_SIZE = 2048
_MIN_KERNEL_COUNT, _MIN_SORTED_COUNT = 4, 11  # fewer of the largest are found one by one
_MIN_SORTED_LENGTH = 9  # below it, a row's ranks come quickest from comparing every pair


def sort(x: Array) -> Array:
    """The elements in ascending order."""
    return _library_sort(x) if _suits_library(x) and x.dtype.kind in "fiu" else jnp.sort(x)


@jax.custom_jvp
def _library_sort(x: Array) -> Array:
    return fast_paths.on_cpu(lambda x: _on_host(np.sort, x, x.dtype), jnp.sort, x)


_library_sort.defjvps(lambda tangent, _, x: jnp.take_along_axis(tangent, argsort(x), -1))


def argsort(x: Array) -> Array:
    """The positions that would sort x."""
    x = lax.stop_gradient(x)
    if not _suits_library(x) or x.dtype.kind == "c":
        return jnp.argsort(x)

    def by_library(x: Array) -> Array:
        if x.itemsize == 8 or x.shape[-1] >= 2**32:
            return _on_host(functools.partial(np.argsort, stable=True), x, np.dtype("int64"))
        # With its position in the low bits, a key needs only the sort of values, which is quickest.
        places = lax.broadcasted_iota(np.uint64, x.shape, x.ndim - 1)
        packed = _order_keys(x).astype(np.uint64) << 32 | places
        return (_on_host(np.sort, packed, packed.dtype) & 0xFFFFFFFF).astype(np.int64)

    return fast_paths.on_cpu(by_library, jnp.argsort, x)


def largest(x: Array, count: int) -> Array:
    """The positions of the `count` largest elements, the largest first."""
    x = lax.stop_gradient(x)
    has_kernel = x.dtype == np.float32 or x.itemsize < 4  # XLA sorts any other dtype in full
    if fast_paths.is_large(x, MIN_LIBRARY_SIZE):
        if not fast_paths.reaches(count, _MIN_KERNEL_COUNT if has_kernel else _MIN_SORTED_COUNT):
            return _one_by_one(_order_keys(x), count)
        if _suits_library(x) and not has_kernel:
            return argsort(~_order_keys(x))[..., :count]
    x = x.astype(np.float32) if has_kernel else x
    if x.dtype in FLOATS:
        # XLA's total order tells apart the signs of zero and of NaN.
        x = jnp.where(x != x, np.nan, jnp.where(x == 0, 0, x))
    return lax.top_k(x, count)[1]


def _one_by_one(keys: Array, count: int) -> Array:
    places = lax.broadcasted_iota(available(np.int64), keys.shape, keys.ndim - 1)
    is_left, found = jnp.ones(keys.shape, bool), []
    for _ in range(count):
        best = numerics.reduce_max(jnp.where(is_left, keys, 0), (-1,), keepdims=True)
        wins = jnp.where(is_left & (keys == best), places, keys.shape[-1])
        found.append(numerics.reduce_min(wins, (-1,), keepdims=True))
        is_left &= places != found[-1]
    return jnp.concatenate(found, -1)


def nth(rows: Array, rank: Array) -> Array:
    """The element of each row that has `rank` others before it in order."""
    length = rows.shape[-1]
    keys = _order_keys(lax.stop_gradient(rows))
    if isinstance(length, int) and not fast_paths.reaches(length, _MIN_SORTED_LENGTH):
        columns, result = [keys[..., i] for i in range(length)], rows[..., 0]
        for i, own in list(enumerate(columns))[1:]:
            before = [other <= own for other in columns[:i]] + [o < own for o in columns[i + 1 :]]
            count = sum(is_before.astype(np.int32) for is_before in before)
            result = jnp.where(count == rank, rows[..., i], result)
        return result
    if _suits_library(keys):
        found = jnp.take(sort(keys), rank, -1, mode="clip")
    else:
        found = _bisected(keys, rank)
    places = lax.broadcasted_iota(available(np.int64), rows.shape, rows.ndim - 1)
    first = jnp.where(keys == found[..., None], places, length).min(-1, keepdims=True)
    return jnp.take_along_axis(rows, first, -1, mode="clip")[..., 0]


def _bisected(keys: Array, rank: Array) -> Array:
    """The key of that rank, a bit at a time: one pass for each, where a sort costs hundreds."""
    top_bit = np.array(1 << (8 * keys.itemsize - 1), keys.dtype)

    def refine(step: Array, found: Array) -> Array:
        candidate = found | (top_bit >> step.astype(keys.dtype))
        return jnp.where(jnp.sum(keys < candidate[..., None], -1) <= rank, candidate, found)

    return lax.fori_loop(0, 8 * keys.itemsize, refine, jnp.zeros(keys.shape[:-1], keys.dtype))


def _order_keys(x: Array) -> Array:
    """Unsigned integers that are ordered as x is. Both zeros have one key, as has every NaN."""
    unsigned = np.dtype(f"uint{8 * x.itemsize}")
    if x.dtype.kind in "bu":
        return x.astype(unsigned)
    bits, sign = x.view(unsigned), np.array(1 << (8 * x.itemsize - 1), unsigned)
    if x.dtype not in FLOATS:
        return bits ^ sign
    keys = jnp.where(x == 0, sign, jnp.where(bits >= sign, ~bits, bits | sign))
    return jnp.where(x != x, ~np.zeros((), unsigned), keys)


def _suits_library(x: Array) -> bool:
    return is_own_launch() and fast_paths.is_large(x, MIN_LIBRARY_SIZE)


def _on_host(function: Callable[[np.ndarray], np.ndarray], x: Array, dtype: np.dtype) -> Array:
    """Not `pure_callback`: it copies its input on the threads that other callbacks block."""

    def called(context: Any, result: Any, operand: Any) -> None:
        np.asarray(result)[...] = function(np.asarray(operand))

    result = jax.ShapeDtypeStruct(x.shape, dtype)
    return buffer_callback(called, result, vmap_method="expand_dims")(x)
