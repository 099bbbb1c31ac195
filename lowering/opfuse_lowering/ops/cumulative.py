"""Running sums and products."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Arguments,
    Array,
    Ints,
    declare,
    fast_paths,
    normalize_axes,
)
from opfuse_lowering.backprop import pull_back
from opfuse_lowering.dtypes import available
from opfuse_lowering.encoding import is_opaque, present

_BLOCK = 32
_LINES = 128  # fewer do not repay a loop's overhead
_MAX_ROUNDED_STEPS = 2048
_BLOCKED_FROM = 2**14  # elements; below this the second kernel is not worth compiling

_LAYOUTS: dict[str, Any] = {"iargs": "exclusive reverse | *axis", "widen": True, "in_place": True}


def _running(
    accumulate: Callable[[Array, int], Array],
    start: int,
    x: Array,
    axis: Ints,
    exclusive: bool,
    reverse: bool,
) -> Array:
    """`accumulate` through each sub-array that spans `axis`, in C order."""
    moved = jnp.atleast_1d(x)
    axes = normalize_axes(axis, moved.ndim)
    if x.size == 0:
        return x
    along, adjacent = axes[0], range(axes[0], axes[0] + len(axes))
    moved = jnp.moveaxis(moved, axes, adjacent)
    lines = lax.collapse(moved, adjacent.start, adjacent.stop)
    lines = jnp.flip(lines, along) if reverse else lines
    if exclusive:
        shift = [(1, -1, 0) if index == along else (0, 0, 0) for index in range(lines.ndim)]
        lines = lax.pad(lines, jnp.asarray(start, x.dtype), shift)
    lines = accumulate(lines, along)
    lines = jnp.flip(lines, along) if reverse else lines
    return jnp.moveaxis(lines.reshape(moved.shape), adjacent, axes).reshape(x.shape)


def _sums(x: Array, axis: int) -> Array:
    is_last = axis == x.ndim - 1 and x.dtype in FLOATS
    if is_last and fast_paths.is_large(x, _BLOCKED_FROM) and x.shape[axis] >= _BLOCK:
        return _row_sums(x)
    return _side_by_side(lax.cumsum, lax.add, x, axis)


def _side_by_side(
    accumulate: Callable[[Array, int], Array],
    combine: Callable[[Array, Array], Array],
    x: Array,
    axis: int,
) -> Array:
    """Many lines advance together in one pass, where XLA's scan takes several."""
    length = x.shape[axis]
    is_wide = fast_paths.is_large(x, _BLOCKED_FROM) and fast_paths.reaches(x.size // length, _LINES)
    # Adding one by one gathers rounding, unless the total has more digits.
    carried = available(float) if x.dtype in FLOATS and combine is lax.add else x.dtype
    is_accurate = x.dtype not in FLOATS or carried.itemsize == 8 or length <= _MAX_ROUNDED_STEPS
    if not (is_wide and is_accurate and length > 1):
        return accumulate(x, axis)

    def stepwise(x: Array) -> Array:
        lines = jnp.moveaxis(x, axis, 0)
        start = jnp.full(lines.shape[1:], -0.0 if combine is lax.add else 1).astype(carried)

        def advance(total: Array, step: Array) -> tuple[Array, Array]:
            total = combine(total, step.astype(carried))
            return total, total.astype(x.dtype)

        return jnp.moveaxis(lax.scan(advance, start, lines)[1], 0, axis)

    return fast_paths.on_cpu(stepwise, lambda x: accumulate(x, axis), x)


def _plain_row_sums(x: Array) -> Array:
    return lax.cumsum(x, x.ndim - 1)


@jax.custom_jvp
def _row_sums(x: Array) -> Array:
    """A triangular product in blocks is far quicker, but would carry NaN and inf backwards."""
    return lax.cond(jnp.isfinite(x.sum()), _blocked_row_sums, _plain_row_sums, x)


_row_sums.defjvps(lambda tangent, _, x: _plain_row_sums(tangent))


def _blocked_row_sums(x: Array) -> Array:
    length = x.shape[-1]
    count = math.ceil(length / _BLOCK)
    rows = jnp.pad(x.reshape(-1, length), [(0, 0), (0, count * _BLOCK - length)])
    within = rows.reshape(-1, _BLOCK) @ jnp.tri(_BLOCK, dtype=x.dtype).T
    within = within.reshape(-1, count, _BLOCK)
    before = lax.cumsum(jnp.pad(within[:, :-1, -1], [(0, 0), (1, 0)]), 1)
    return (within + before[..., None]).reshape(rows.shape)[:, :length].reshape(x.shape)


@declare("cumsum", inputs="x axis", dtypes=NUMERIC, **_LAYOUTS)
def cumsum(x: Array, axis: Ints = (), exclusive: bool = False, reverse: bool = False) -> Array:
    """Running sums along `axis`, or through all of x. `exclusive` leaves each element out."""
    return _running(_sums, 0, x, axis, exclusive, reverse)


@declare("cumprod", inputs="x axis", dtypes=NUMERIC, **_LAYOUTS)
def cumprod(x: Array, axis: Ints = (), exclusive: bool = False, reverse: bool = False) -> Array:
    """Running products along `axis`, or through all of x. `exclusive` leaves each element out."""
    return _running(partial(_side_by_side, lax.cumprod, lax.mul), 1, x, axis, exclusive, reverse)


def _axis_as_array(call: Arguments) -> dict[str, Any]:
    return {"axis_like": call.inputs[1]} if len(call.inputs) > 2 else {}


def _axis_like_as_input(named: Mapping[str, Any]) -> dict[str, Any]:
    if named["axis_like"] is None:
        axes = () if is_opaque(named["axis"]) else named["axis"]
        iargs = named["exclusive"], named["reverse"], *axes
        return {"inputs": present(named, "x", "gradient"), "iargs": iargs}
    return {"inputs": present(named, "x", "axis_like", "gradient"), "axis": named["axis_like"]}


def _declare_gradient(forward: Callable[..., Array]) -> None:
    """Not `declare_backprop`, since ND4J answers an axis input with an output of its own."""

    @declare(
        f"{forward.__name__}_bp",
        inputs="x axis gradient",
        decode=_axis_as_array,
        encode=_axis_like_as_input,
        dtypes={"x": FLOATS, "gradient": FLOATS},
        doc=f"The gradient of `{forward.__name__}` by x; then, given `axis_like`, ones like that.",
        **_LAYOUTS,
    )
    def backward(
        x: Array,
        gradient: Array,
        axis: Ints = (),
        exclusive: bool = False,
        reverse: bool = False,
        axis_like: Array | None = None,
    ) -> Array | tuple[Array, Array]:
        (by_x,) = pull_back(lambda x: forward(x, axis, exclusive, reverse), [x], [gradient])
        return by_x if axis_like is None else (by_x, jnp.ones_like(axis_like))


_declare_gradient(cumsum)
_declare_gradient(cumprod)
