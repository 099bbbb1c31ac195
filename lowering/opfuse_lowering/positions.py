"""Run-time indices: checking them (XLA clamps or drops a bad one), and writing through them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from opfuse_lowering import numerics, ordering
from opfuse_lowering.checks import check, require
from opfuse_lowering.dtypes import FLOATS, available, counter
from opfuse_lowering.requirements import require_min_rank

# To sort an index costs about as much as to clear this many entries of a table.
_SORT_COST = 256


def as_indices(indices: Array, limit: int = 0) -> Array:
    """`indices` in a signed dtype that holds them, and twice `limit`."""
    is_narrow = np.can_cast(indices.dtype, np.int32)
    return indices.astype(counter(2 * limit) if is_narrow else available(np.int64))


def checked_indices(indices: Array, limit: int, argument: str = "indices") -> Array:
    """`as_indices`, with a check that each is in [0, limit)."""
    indices = as_indices(indices, limit)
    check((indices >= 0) & (indices < limit), argument, f"an index is out of range [0, {limit})")
    return indices


def locate(indices: Array, shape: Sequence[int]) -> tuple[Array, tuple[int, ...]]:
    """The rows of the coordinates on the last axis, and `shape` with the axes they span merged."""
    require_min_rank(indices, "indices")
    depth = indices.shape[-1]
    cause = f"the last axis has {depth} coordinates, more than shape {tuple(shape)} takes"
    require(depth <= len(shape), "indices", cause)
    count = math.prod(shape[:depth])
    rows = as_indices(jnp.zeros(indices.shape[:-1], indices.dtype), count)
    for axis in range(depth):
        rows = rows * shape[axis] + checked_indices(indices[..., axis], shape[axis])
    return rows, (count, *shape[depth:])


def take(x: Array, indices: Array, axis: int = 0) -> Array:
    """The slices of x at `indices`, which are checked elsewhere."""
    if x.size == 0:
        return jnp.zeros((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.dtype)
    return jnp.take(x, indices, axis, mode="clip")


def offsets(values: Any) -> list[Any]:
    """The entries of a `run_time` parameter, as Python or traced integers."""
    entries = values if isinstance(values, tuple) else values.ravel()
    return [x if isinstance(x, int) else x.astype(available(np.int64)) for x in entries]


def is_last(rows: Array, count: int) -> Array:
    """For each of `rows`, all below `count`, whether no later entry repeats it."""
    if rows.size <= 1:
        return jnp.ones(rows.shape, bool)
    if count <= _SORT_COST * rows.size:
        order = jnp.arange(rows.size, dtype=counter(rows.size))
        return take(jnp.zeros(count, order.dtype).at[rows].max(order, mode="drop"), rows) == order
    order = ordering.argsort(rows)
    ascending = take(rows, order)
    ends_run = jnp.append(ascending[:-1] != ascending[1:], True)
    return jnp.zeros(rows.shape, bool).at[order].set(ends_run, unique_indices=True)


def set_rows(x: Array, rows: Array, updates: Array) -> Array:
    """x with `rows` replaced. XLA leaves a repeat's winner open, so only the last is sent."""
    beyond = len(x) + jnp.arange(rows.size, dtype=counter(len(x) + rows.size))
    targets = jnp.where(is_last(rows, len(x)), rows, beyond)
    return x.at[targets].set(updates, mode="drop", unique_indices=True)


def apply_to_rows(
    combine: Callable[[Array, Array], Array], x: Array, rows: Array, updates: Array
) -> Array:
    """x with each of `rows` replaced in turn by `combine(row, update)`, where order matters."""
    if x.size == 0:
        return x

    def at_once() -> Array:
        return x.at[rows].set(combine(take(x, rows), updates), mode="drop", unique_indices=True)

    def step(state: Array, entry: tuple[Array, Array]) -> tuple[Array, None]:
        row, update = entry
        current = lax.dynamic_index_in_dim(state, row, keepdims=False)
        return lax.dynamic_update_index_in_dim(state, combine(current, update), row, 0), None

    distinct = is_last(rows, len(x)).all()
    return lax.cond(distinct, at_once, lambda: lax.scan(step, x, (rows, updates))[0])


def multiply_rows(x: Array, rows: Array, factors: Array) -> Array:
    """x with `rows` scaled. JAX has no gradient for this where rows repeat."""
    if x.dtype in FLOATS:
        return _multiply_float_rows(x, rows, factors)
    return x.at[rows].multiply(factors, mode="drop")


@jax.custom_jvp
def _multiply_float_rows(x: Array, rows: Array, factors: Array) -> Array:
    return x.at[rows].multiply(factors, mode="drop")


@_multiply_float_rows.defjvp
def _multiply_float_rows_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x, rows, factors), (x_tangent, _, factor_tangent) = primals, tangents
    # A factor's slope is its row's product without it. Zeros and non-finite factors cannot be
    # divided out again, so they are multiplied apart.
    apart = (factors == 0) | ~jnp.isfinite(factors)
    plain, ones = jnp.where(apart, 1, factors), jnp.ones_like(x)
    count = jnp.zeros(x.shape, np.int32).at[rows].add(apart.astype(np.int32), mode="drop")
    others_apart = take(_multiply_float_rows(ones, rows, jnp.where(apart, factors, 1)), rows)
    slope = numerics.true_divide(take(_multiply_float_rows(x, rows, plain), rows), plain)
    slope *= jnp.where(take(count, rows) == apart, 1, others_apart)
    scale = _multiply_float_rows(ones, rows, factors)
    tangent = (x_tangent * scale).at[rows].add(slope * factor_tangent, mode="drop")
    return _multiply_float_rows(x, rows, factors), tangent
