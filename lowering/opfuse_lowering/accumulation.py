"""Adding to rows at run-time indices. Added one by one, a float32 sum drifts and at last stalls."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from opfuse_lowering import fast_paths, numerics
from opfuse_lowering.dtypes import counter
from opfuse_lowering.positions import as_indices, take

_MAX_RUN = 1 << 14  # additions to one number, which lose at most about one part in 5,000
_MIN_BLOCK, _BLOCK_PER_ROW = 32, 8  # the sums of the blocks take an eighth of the updates' memory
_BUCKETS = 1 << 12
_GOLDEN_RATIO = np.uint32(0x9E3779B9)  # of 2**32


def add_rows(x: Array, rows: Array, updates: Array) -> Array:
    """x with each of `updates` added to its row. A row beyond the last is left out."""
    is_fixed = isinstance(x.size * rows.size, int)  # an export may leave either size open
    is_long = is_fixed and x.size and updates.size and fast_paths.reaches(rows.size, _MAX_RUN + 1)
    if x.dtype != np.float32 or not is_long:
        return _one_by_one(x, rows, updates)
    if len(x) * _BLOCK_PER_ROW <= _MAX_RUN:
        return x + _sums_by_blocks(rows, updates, len(x))
    return _with_busy_rows_apart(x, rows, updates)


def _may_have_busy_rows(rows: Array) -> Array:
    """By one row of each sixteen, at a place that no period follows. Rows share buckets."""
    groups = jnp.arange(rows.size // 16, dtype=counter(rows.size))
    places = (groups.astype(np.uint32) * _GOLDEN_RATIO >> 28).astype(groups.dtype)
    buckets = take(rows, 16 * groups + places) & (_BUCKETS - 1)
    return _counts(buckets, _BUCKETS).max() > _MAX_RUN // 32


def _one_by_one(x: Array, rows: Array, updates: Array) -> Array:
    return x.at[rows].add(updates, mode="drop")


def _counts(rows: Array, count: int) -> Array:
    return jnp.zeros(count, counter(rows.size)).at[rows].add(1, mode="drop")


def _sums_by_blocks(rows: Array, updates: Array, count: int) -> Array:
    """Each block of updates has `count` rows of its own, and those are then summed in a tree."""
    length = max(_MIN_BLOCK, count * _BLOCK_PER_ROW)
    blocks = -(-rows.size // length)
    starts = jnp.arange(rows.size, dtype=counter(rows.size + count)) // length * count
    places = jnp.where(rows < count, starts + rows, blocks * count)
    sums = _one_by_one(jnp.zeros((blocks * count, *updates.shape[1:]), np.float32), places, updates)
    return numerics.linear_sum(sums.reshape(blocks, count, *updates.shape[1:]), [0])


def _with_busy_rows_apart(x: Array, rows: Array, updates: Array) -> Array:
    """Only a few rows can be hit that often, so those few are summed by blocks."""
    count, most = len(x), rows.size // _MAX_RUN
    rows = as_indices(rows, count)

    def none_apart() -> tuple[Array, Array, Array]:
        return rows, jnp.full(most, count, rows.dtype), jnp.zeros((most, *x.shape[1:]), x.dtype)

    def apart() -> tuple[Array, Array, Array]:
        is_busy = _counts(rows, count) > _MAX_RUN
        busy = jnp.flatnonzero(is_busy, size=most, fill_value=count).astype(rows.dtype)
        goes_apart = take(is_busy, rows) & (rows < count)
        ranks = jnp.where(goes_apart, take(jnp.cumsum(is_busy) - 1, rows), most)
        return jnp.where(goes_apart, count, rows), busy, _sums_by_blocks(ranks, updates, most)

    # A branch that x went through would copy it.
    others, busy, sums = lax.cond(_may_have_busy_rows(rows), apart, none_apart)
    return _one_by_one(_one_by_one(x, others, updates), busy, sums)
