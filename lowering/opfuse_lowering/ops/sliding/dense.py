"""A dense convolution, in whichever form XLA runs fastest for its dtype, shapes and platform.

The weights are [*kernel, in, out].
"""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import Array, fast_paths
from opfuse_lowering.bilinear import bilinear
from opfuse_lowering.ops.sliding.window import Slide, Window, transposed

MIN_SIZE = 1 << 12
MIN_TRANSPOSED_SIZE = 1 << 15
# The CPU kernel vectorises over channels, and so wastes most of each vector on a few.
MIN_CONVOLVED_CHANNELS = 4
MIN_WIDE_CHANNELS = 32
_MAX_UNROLLED_TAPS = 8  # along one axis


def dense_convolution(x: Array, weights: Array, window: Window, data_format: str) -> Array:
    if window.taps == 1 or 0 in (*window.result_shape, x.size, weights.size):
        return _by_product(x, weights, window, data_format)
    # JAX 0.10 gets the product's gradient wrong for images that are sharded on two axes.
    if fast_paths.is_spread(x) or fast_paths.is_spread(weights):
        return convolve(x, weights, window, data_format)
    fast, portable = (
        partial(f, window=window, data_format=data_format) for f in (_on_cpu, convolve)
    )
    return fast_paths.on_cpu(fast, portable, x, weights)


def transposed_convolution(y: Array, weights: Array, window: Window, data_format: str) -> Array:
    """The transpose of `dense_convolution` by x."""

    def through(form: Callable[..., Array], y: Array, weights: Array) -> Array:
        return transposed(lambda x: form(x, weights, window, data_format), window.shape, y)

    exact, quick, portable = (partial(through, f) for f in (_by_product, _on_cpu, convolve))
    if window.taps == 1 or 0 in (*window.shape, y.size, weights.size):
        return exact(y, weights)
    if fast_paths.is_spread(y) or fast_paths.is_spread(weights):
        return portable(y, weights)
    if y.dtype == np.float64 or not fast_paths.is_large(y, MIN_TRANSPOSED_SIZE):
        return fast_paths.on_cpu(exact, portable, y, weights)

    def value(y: Array, weights: Array) -> Array:
        # A convolution multiplies weights by the zeros between strides; a product does not.
        # This loop runs once or never, and unlike a branch it copies nothing.
        start = ~jnp.isfinite(weights).all(), quick(y, weights)

        def redo(state: tuple[Array, Array]) -> tuple[Array, Array]:
            # Work that does not read the state would be hoisted out of the loop.
            return ~state[0], exact(y, jnp.where(state[0], weights, 0))

        return lax.while_loop(lambda state: state[0], redo, start)[1]

    def in_weights(y: Array, weights: Array) -> Array:
        """Written so that the gradient is a convolution's own: XLA aborts on some other forms."""

        def gradient(x: Array) -> Array:
            return transposed(lambda w: convolve(x, w, window, data_format), weights.shape, y)

        return transposed(gradient, window.shape, weights)

    return fast_paths.on_cpu(bilinear(value, portable, in_weights), portable, y, weights)


def _on_cpu(x: Array, weights: Array, window: Window, data_format: str) -> Array:
    if x.dtype == np.float64:  # for which XLA's convolution is a scalar loop
        return _by_product(x, weights, window, data_format)
    if not fast_paths.is_large(x, MIN_SIZE) or max(window.kernel) > _MAX_UNROLLED_TAPS:
        return convolve(x, weights, window, data_format)
    if len(window.slides) == 3:
        return _by_planes(x, weights, window, data_format)
    channels = weights.shape[-2]
    # One form for the value, and the one whose transpose is the fastest gradient by x.
    if not fast_paths.reaches(channels, MIN_CONVOLVED_CHANNELS):
        forms = _by_product, _by_product
    elif all(s.stride > 1 == s.dilation and s.kernel % s.stride == 0 for s in window.slides):
        forms = convolve, _by_blocks
    else:
        forms = convolve, convolve if channels >= MIN_WIDE_CHANNELS else _by_rows
    chosen = (partial(form, window=window, data_format=data_format) for form in (*forms, convolve))
    return bilinear(*chosen)(x, weights)


def convolve(x: Array, weights: Array, window: Window, data_format: str, groups: int = 1) -> Array:
    """XLA's own convolution. Within a loop or a branch, its CPU kernel needs channels last."""
    channel, spatial = data_format.index("C"), data_format.replace("N", "").replace("C", "")
    y = lax.conv_general_dilated(
        jnp.moveaxis(x, channel, -1),
        weights,
        [slide.stride for slide in window.slides],
        [slide.padding for slide in window.slides],
        rhs_dilation=[slide.dilation for slide in window.slides],
        dimension_numbers=(f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"),
        feature_group_count=groups,
    )
    return jnp.moveaxis(y, -1, channel)


def _by_product(x: Array, weights: Array, window: Window, data_format: str) -> Array:
    channel = data_format.index("C")
    taps = [axis + position for position, axis in enumerate(window.axes)]
    contracted = [*taps, 1 if channel == 1 else -1], list(range(weights.ndim - 1))
    return jnp.moveaxis(jnp.tensordot(window.patches(x), weights, contracted), -1, channel)


def _by_rows(x: Array, weights: Array, window: Window, data_format: str) -> Array:
    """A convolution that has the taps of the last axis among its channels."""
    *others, last = window.slides
    padded = Window(window.shape, (last,)).pad(x)
    rows = jnp.concatenate(
        [last.tap(padded, i) for i in range(last.kernel)], data_format.index("C")
    )
    point = last._replace(size=last.windows, kernel=1, stride=1, dilation=1, before=0)
    weights = weights.reshape(*weights.shape[:-3], 1, -1, weights.shape[-1])
    window = Window(rows.shape, (*others, point))
    return convolve(lax.optimization_barrier(rows), weights, window, data_format)


def _by_planes(x: Array, weights: Array, window: Window, data_format: str) -> Array:
    """A convolution of volumes as one of images, whose kernel is several times faster."""
    x = jnp.moveaxis(x, data_format.index("C"), -1)
    depth, *others = (slide._replace(axis=axis) for axis, slide in enumerate(window.slides, 1))
    padded = Window(x.shape, (depth,)).pad(x)
    planes = lax.collapse(
        jnp.concatenate([depth.tap(padded, i) for i in range(depth.kernel)], -1), 0, 2
    )
    flat = Window(planes.shape, tuple(slide._replace(axis=slide.axis - 1) for slide in others))
    y = _on_cpu(planes, lax.collapse(jnp.moveaxis(weights, 0, 2), 2, 4), flat, "NHWC")
    return jnp.moveaxis(y.reshape(len(x), depth.windows, *y.shape[1:]), -1, data_format.index("C"))


def _by_blocks(x: Array, weights: Array, window: Window, data_format: str) -> Array:
    """A convolution of stride 1, over blocks of one stride that have become channels.

    The transpose of a strided one would spend most of its work on the zeros between strides.
    """
    rank, channel = len(window.slides), data_format.index("C")
    strides = [slide.stride for slide in window.slides]

    def in_blocks(array: Array, lead: int) -> Array:
        sizes, rest = array.shape[lead : lead + rank], array.shape[lead + rank :]
        split = [part for size, s in zip(sizes, strides, strict=True) for part in (size // s, s)]
        array = array.reshape(*array.shape[:lead], *split, *rest)
        phases = range(lead + 1, lead + 2 * rank, 2), range(lead + rank, lead + 2 * rank)
        return lax.collapse(jnp.moveaxis(array, *phases), lead + rank, lead + 2 * rank + 1)

    blocks = in_blocks(jnp.moveaxis(window.pad(x), channel, -1), 1)
    slides = tuple(
        Slide(axis, blocks.shape[axis], s.kernel // s.stride, 1, 1, 0, s.windows)
        for axis, s in enumerate(window.slides, 1)
    )
    last = data_format.replace("C", "") + "C"
    y = convolve(blocks, in_blocks(weights, 0), Window(blocks.shape, slides), last)
    return jnp.moveaxis(y, -1, channel)
