"""Reductions that XLA's CPU back end fuses with the ops that feed them.

It gives a plain reduction to a library, and stores the whole operand first. A reduction of two
arrays at once stays one loop with its producers, so these carry a flag along.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from opfuse_lowering import fast_paths

Combine = Callable[[Array, Array], Array]

MIN_SIZE = 1 << 20
MIN_LOOPED_ROW = 9
_MIN_COLUMNWISE_SIZE = 1 << 15
# Along the last axis the loop is vectorised, and only its rounding limits a block's length. Along
# another it must be unrolled, for the loop around it to be vectorised.
_ROW_BLOCKS = range(8192, 31, -1)
_COLUMN_BLOCKS = range(16, 3, -1)


def reduce_with_flag(
    x: Array, flag: Array, axes: tuple[int, ...], combine: Combine, start: Any
) -> tuple[Array, Array]:
    """The reduction of x, and whether any `flag` is set."""
    starts = np.array(start, x.dtype), False
    return lax.reduce((x, flag), starts, lambda a, b: (combine(a[0], b[0]), a[1] | b[1]), axes)


def reduce(x: Array, axes: tuple[int, ...], combine: Combine, start: Any) -> Array:
    """The reduction of a floating x, which is NaN wherever an element is."""
    result, has_nan = reduce_with_flag(x, x != x, axes, combine, start)
    return jnp.where(has_nan, np.nan, result)


def has_short_rows(x: Array, axes: tuple[int, ...]) -> bool:
    """Whether to reduce by `across_columns`: a loop along such rows never fills a vector."""
    is_last = axes == (x.ndim - 1,) and fast_paths.is_large(x, _MIN_COLUMNWISE_SIZE)
    return is_last and not fast_paths.reaches(x.shape[-1], MIN_LOOPED_ROW)


def across_columns(x: Array, combine: Combine) -> Array:
    return functools.reduce(combine, (x[..., column] for column in range(x.shape[-1])))


def shrink(x: Array, axes: tuple[int, ...], combine: Combine, start: Any) -> Array:
    """x with the last of `axes` reduced in blocks, which leaves little for a plain reduction."""
    axis = axes[-1]
    length, is_last = x.shape[axis], axis == x.ndim - 1
    blocks = _ROW_BLOCKS if is_last else _COLUMN_BLOCKS
    block = length if length <= blocks[0] else next((k for k in blocks if length % k == 0), None)
    if block is None and is_last:
        return x  # padding would keep the loop from being vectorised
    if block is None:
        block = blocks[0]
        widths = [(0, -length % block * (each == axis), 0) for each in range(x.ndim)]
        x = lax.pad(x, np.array(start, x.dtype), widths)
    return reduce(
        x.reshape(*x.shape[:axis], -1, block, *x.shape[axis + 1 :]), (axis + 1,), combine, start
    )
