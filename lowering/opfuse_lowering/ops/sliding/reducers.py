"""The sum, maximum and argmax of each window, with gradients that XLA runs well.

Small windows are unrolled into slices. Large ones use `reduce_window`, or a plain reduction where
one window covers the whole input.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import FLOATS, Array, numerics
from opfuse_lowering.ops.sliding.window import MAX_UNROLLED, Window
from opfuse_lowering.requirements import require_countable
from opfuse_lowering.versions import barriers_hold

NOWHERE = np.int32(2**31 - 1)  # the position of padding, which loses every tie


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def window_sum(x: Array, window: Window) -> Array:
    """The sum of each window."""
    if _is_global(window):
        return numerics.reduce_sum(x, window.axes, keepdims=True)
    return _reduce(x, window, np.zeros((), x.dtype), lax.add)


@window_sum.defjvp
def _window_sum_jvp(
    window: Window, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    (x,), (tangent,) = primals, tangents
    if _is_global(window):
        return window_sum(x, window), numerics.linear_sum(tangent, window.axes, keepdims=True)
    if not _has_few_blocks(window):
        return window_sum(x, window), window_sum.fun(tangent, window)
    blocks = zip(_blocks(tangent, window, 0), _block_taps(window), strict=True)
    terms = [jnp.where(is_tap, block, 0) for block, is_tap in blocks]
    return window_sum(x, window), _sum_blocks(terms, window)


def window_max(x: Array, window: Window) -> Array:
    """The maximum of each window, keeping NaN. The first tie in C order takes the gradient."""
    if _is_global(window):
        return numerics.reduce_max(x, window.axes, keepdims=True)
    if x.dtype not in FLOATS:
        return _largest(x, window)
    result = _float_max(x, window)
    if all(slide.inside().all() for slide in window.slides):
        return result
    return jnp.where(window.inside() > 0, result, jnp.finfo(x.dtype).min)


def _largest(x: Array, window: Window) -> Array:
    return _reduce(x, window, _lowest(x.dtype), numerics.maximum)


_float_max = jax.custom_jvp(_largest, nondiff_argnums=(1,))


@_float_max.defjvp
def _float_max_jvp(
    window: Window, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    (x,), (tangent,) = primals, tangents
    result, winner = _float_max(x, window), window_argmax(x, window)
    if _has_few_blocks(window):
        winner = jnp.expand_dims(winner, _phase_axes(window))
        places = _blocks(_places(window), window, -1)
        blocks = zip(_blocks(tangent, window, 0), places, strict=True)
        terms = [jnp.where(place == winner, block, 0) for block, place in blocks]
        return result, _sum_blocks(terms, window)
    first, end = window.axes[0], window.axes[-1] + 1
    flat, indices = (lax.collapse(array, first, end) for array in (tangent, winner))
    chosen = jnp.take_along_axis(flat, indices, first, mode="fill", fill_value=0)
    return result, chosen.reshape(result.shape)


def window_argmax(x: Array, window: Window) -> Array:
    """Each window's first maximum or NaN, as a flat position over the spatial axes of x."""
    x, lowest = lax.stop_gradient(x), _lowest(x.dtype)
    # Where the barrier does not hold, XLA fuses the slices into the gradient and repeats them for
    # every input element. That is cheap only for the smallest windows.
    is_tiny = window.taps <= 4 and math.prod(_block_counts(window)) == 1
    if is_tiny or (window.taps <= MAX_UNROLLED and barriers_hold()):
        largest = _largest(x, window)
        values, places = window.pad(x, lowest), window.pad(_places(window), NOWHERE)

        def step(first: Array, tap: Callable[[Array], Array], index: Any) -> Array:
            value = tap(values)
            wins = (value == largest) | (value != value)
            return jnp.minimum(first, jnp.where(wins, tap(places), NOWHERE))

        return lax.optimization_barrier(window.fold(step, jnp.full(largest.shape, NOWHERE)))

    def better(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        (u, i), (v, j) = a, b
        keep = jnp.where((u == v) | ((u != u) & (v != v)), i < j, (u > v) | (u != u))
        return jnp.where(keep, u, v), jnp.where(keep, i, j)

    places = jnp.broadcast_to(_places(window), x.shape)
    return _reduce_window((x, places), (lowest, NOWHERE), better, window)[1]


def _lowest(dtype: np.dtype) -> np.ndarray:
    if dtype in FLOATS:
        return np.array(-np.inf, dtype)
    return np.array(np.iinfo(dtype).min if dtype.kind == "i" else 0, dtype)


def _is_global(window: Window) -> bool:
    return all(s.kernel == s.size == s.reach + 1 and s.padding == (0, 0) for s in window.slides)


def _reduce(x: Array, window: Window, start: Any, combine: Callable[..., Array]) -> Array:
    if window.taps > MAX_UNROLLED:
        return _reduce_window(x, start, combine, window)
    padded = window.pad(x, start)
    initial = jnp.full(window.result_shape, start)
    return window.fold(lambda total, tap, _: combine(total, tap(padded)), initial)


def _reduce_window(operands: Any, start: Any, combine: Callable[..., Any], window: Window) -> Any:
    return lax.reduce_window(
        jax.tree.map(window.pad, operands, start),
        start,
        combine,
        window.spread(window.kernel),
        window.spread([slide.stride for slide in window.slides]),
        "VALID",
        window_dilation=window.spread([slide.dilation for slide in window.slides]),
    )


def _places(window: Window) -> Array:
    sizes = [slide.size for slide in window.slides]
    require_countable(math.prod(sizes), "x", "positions in an image")
    return jnp.arange(math.prod(sizes), dtype=np.int32).reshape(window.spread(sizes))


# Tangents are summed over blocks of one stride's length, not over taps. The transpose of a strided
# slice interleaves zeros, which is slow; that of a block is a broadcast. Windows that do not
# overlap are one block each, so their whole gradient is a broadcast and a select.


def _block_counts(window: Window) -> list[int]:
    return [slide.reach // slide.stride + 1 for slide in window.slides]


def _has_few_blocks(window: Window) -> bool:
    return math.prod(_block_counts(window)) <= MAX_UNROLLED


def _phase_axes(window: Window) -> list[int]:
    return [axis + position + 1 for position, axis in enumerate(window.axes)]


def _blocks(x: Array, window: Window, fill: int) -> Iterator[Array]:
    """The nth block of every window, for each n. Each spatial axis becomes [window, stride]."""
    counts, widths, shape = _block_counts(window), [], list(x.shape)
    for slide, count in zip(window.slides, counts, strict=True):
        length = slide.windows + count - 1
        widths.append((slide.before, length * slide.stride - slide.size - slide.before, 0))
        at = slide.axis + len(widths) - 1
        shape[at : at + 1] = length, slide.stride
    x = lax.pad(x, np.array(fill, x.dtype), window.spread(widths, (0, 0, 0))).reshape(shape)
    for offsets in np.ndindex(*counts):
        block = x
        for slide, axis, offset in zip(window.slides, _phase_axes(window), offsets, strict=True):
            block = lax.slice_in_dim(block, offset, offset + slide.windows, axis=axis - 1)
        yield block


def _block_taps(window: Window) -> Iterator[np.ndarray]:
    """For each of `_blocks`, which of its elements the window reads."""
    rank = len(window.shape) + len(window.axes)
    for offsets in np.ndindex(*_block_counts(window)):
        is_tap = np.array(True)
        for slide, axis, offset in zip(window.slides, _phase_axes(window), offsets, strict=True):
            distance = offset * slide.stride + np.arange(slide.stride)
            read = (distance <= slide.reach) & (distance % slide.dilation == 0)
            is_tap = is_tap & read.reshape(-1, *[1] * (rank - axis - 1))
        yield is_tap


def _sum_blocks(terms: list[Array], window: Window) -> Array:
    return numerics.linear_sum(sum(terms[1:], terms[0]), _phase_axes(window))
