"""Comparing numbers of different dtypes without rounding either."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from opfuse_lowering.dtypes import FLOATS, available

Comparison = Callable[[Any, Any], Array]


def compare_exactly(compare: Comparison, x: Array, y: Array) -> Array:
    """Compare the numbers that x and y stand for, whatever their dtypes."""
    if common := _holding_both(x.dtype, y.dtype):
        return compare(x.astype(common), y.astype(common))
    # Rounding keeps order, so unequal roundings decide; equal ones leave it to the remainders.
    (x, x_remainder), (y, y_remainder) = _split(x), _split(y)
    return jnp.where(x == y, compare(x_remainder, y_remainder), compare(x, y))


def distance(x: Array, y: Array) -> Array:
    """|x - y| as the widest float. It is right for neighbouring integers too large for one."""
    (x, x_remainder), (y, y_remainder) = _split(x), _split(y)
    return jnp.abs((x - y) + (x_remainder - y_remainder))


def magnitude(x: Array) -> Array:
    """|x|. A signed integer becomes unsigned, or the lowest one would stay negative."""
    if x.dtype.kind == "i":
        return lax.bitcast_convert_type(jnp.abs(x), f"u{x.dtype.itemsize}")
    return jnp.abs(x)


def _holding_both(first: np.dtype, second: np.dtype) -> str | None:
    """The name of a dtype that holds every value of both, if there is one."""
    if first == second:
        return first.name
    common = np.result_type(*(np.float32 if d.kind == "V" else d for d in (first, second)))
    too_long = any(d.kind in "iu" and d.itemsize == 8 for d in (first, second))
    rounds = common in FLOATS and too_long
    return None if rounds or available(common) != common else common.name


def _split(x: Array) -> tuple[Array, Array]:
    """`x` as the nearest value of the widest float, and the exact remainder."""
    widest = available(float)
    rounded = x.astype(widest)
    if x.dtype in FLOATS or x.dtype.itemsize < widest.itemsize:
        return rounded, jnp.zeros_like(rounded)
    low = x & 0xFFFF
    return rounded, ((x - low).astype(widest) - rounded) + low.astype(widest)
