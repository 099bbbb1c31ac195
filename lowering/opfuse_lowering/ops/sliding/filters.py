"""Applying a filter bank: the arithmetic of each kind of convolution, for any rank and format."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import Array, Ints, require, require_rank, require_shape
from opfuse_lowering.dtypes import accumulator
from opfuse_lowering.numerics import is_spread
from opfuse_lowering.ops.sliding.window import (
    Placement,
    Window,
    replaced,
    spatial_axes,
    transposed,
)

# Takes x and weights of one dtype, the weights laid out as [*kernel, in, out].
Filter = Callable[[Array, Array, Placement], Array]


def standard_weights(weights: Array, weights_format: str, kernel: Ints = (0,)) -> Array:
    """`weights` as [*kernel, in, out]. They must agree with each positive entry of `kernel`."""
    require_rank(weights, "weights", len(weights_format))
    given = weights.shape
    weights = jnp.moveaxis(weights, [weights_format.index(letter) for letter in "IO"], [-2, -1])
    stated = zip(np.resize(kernel, weights.ndim - 2), weights.shape, strict=False)
    cause = f"shape {given} ({weights_format}) does not have the kernel {kernel}"
    require(all(size <= 0 or size == actual for size, actual in stated), "weights", cause)
    return weights


def apply(
    function: Filter, x: Array, weights: Array, bias: Array | None, placement: Placement
) -> Array:
    """`function`'s result plus the bias, in the dtype of the weights."""
    wide = accumulator(weights.dtype)
    y = function(x.astype(wide), weights.astype(wide), placement)
    if bias is not None:
        channel = placement.data_format.index("C")
        cause = f"expected {y.shape[channel]} values in rank 2 at most, got shape {bias.shape}"
        require(bias.ndim <= 2 and bias.size == y.shape[channel], "bias", cause)
        y += bias.astype(wide).reshape(replaced([1] * y.ndim, (channel,), [bias.size]))
    return y.astype(weights.dtype)


def dense(x: Array, weights: Array, placement: Placement) -> Array:
    """Every output channel reads every input channel."""
    # XLA's CPU convolution has only a scalar loop for float64.
    return _dense(x, weights, placement, product_on_cpu=x.dtype == np.float64)


def _dense(x: Array, weights: Array, placement: Placement, product_on_cpu: bool) -> Array:
    window, channel = _fit(x, weights, placement)

    def by_product(x: Array, weights: Array) -> Array:
        taps = [axis + position for position, axis in enumerate(window.axes)]
        contracted = [*taps, 1 if channel == 1 else -1], list(range(weights.ndim - 1))
        return jnp.moveaxis(jnp.tensordot(window.patches(x), weights, contracted), -1, channel)

    def by_convolution(x: Array, weights: Array) -> Array:
        return _convolve(x, weights, window, placement.data_format)

    if window.taps == 1 or 0 in (*window.result_shape, x.size, weights.size):
        return by_product(x, weights)
    if product_on_cpu:
        return lax.platform_dependent(x, weights, cpu=by_product, default=by_convolution)
    return by_convolution(x, weights)


def depthwise(x: Array, weights: Array, placement: Placement) -> Array:
    """Each input channel has filters of its own, whose outputs lie side by side."""
    window, channel = _fit(x, weights, placement)
    channels, multiplier = weights.shape[-2:]
    shape = replaced(window.result_shape, (channel,), [channels * multiplier])
    if 0 in shape:
        return jnp.zeros(shape, x.dtype)
    weights = weights.reshape(*window.kernel, 1, channels * multiplier)

    def by_slices(x: Array, weights: Array) -> Array:
        padded = window.pad(jnp.repeat(x, multiplier, channel))
        weights = weights.reshape(*window.kernel, *replaced([1] * x.ndim, (channel,), [-1]))

        def step(total: Array, tap: Callable[[Array], Array], index: Any) -> Array:
            return total + tap(padded) * weights[index]

        return window.fold(step, jnp.zeros(shape, x.dtype))

    def by_groups(x: Array, weights: Array) -> Array:
        return _convolve(x, weights, window, placement.data_format, channels)

    # XLA's grouped convolution is about a hundred times slower than slices on the CPU.
    return lax.platform_dependent(x, weights, cpu=by_slices, default=by_groups)


def dense_transposed(
    x: Array, weights: Array, placement: Placement, shape: Ints | None = None
) -> Array:
    """The transpose of `dense` on images of `shape`; by default, what the windows just fill."""
    axes, channel = spatial_axes(x.shape, placement.data_format), placement.data_format.index("C")
    kernel = weights.shape[:-2]
    _require_channels(x, channel, weights.shape[-1])
    if shape is None:
        sizes = [
            (x.shape[axis] - 1) * stride + (taps - 1) * dilation + 1 - 2 * padding
            if placement.mode == "valid"
            else x.shape[axis] * stride
            for axis, (taps, stride, dilation, padding) in zip(
                axes, placement.steps(kernel), strict=True
            )
        ]
        require(min(sizes) >= 0, "padding", f"it leaves an image of size {tuple(sizes)}")
        shape = replaced(x.shape, (*axes, channel), [*sizes, weights.shape[-2]])
    spatial_axes(shape, placement.data_format, "shape")
    require(all(n >= 0 for n in shape), "shape", f"expected no negative size, got {shape}")
    expected = placement.over(shape, kernel).result_shape
    require_shape(x, "x", replaced(expected, (channel,), weights.shape[-1:]))
    # A transposed convolution would multiply the zeros between strides; a product does not.
    # But JAX 0.10 gets that product's gradient wrong for images that are sharded on two axes.
    by_product = not (is_spread(x) or is_spread(weights))
    return transposed(lambda image: _dense(image, weights, placement, by_product), shape, x)


def _fit(x: Array, weights: Array, placement: Placement) -> tuple[Window, int]:
    window, channel = placement.over(x.shape, weights.shape[:-2]), placement.data_format.index("C")
    _require_channels(x, channel, weights.shape[-2])
    return window, channel


def _require_channels(x: Array, channel: int, count: int) -> None:
    cause = f"they take {count} channels, but axis {channel} of shape {x.shape} has others"
    require(x.shape[channel] == count, "weights", cause)


def _convolve(x: Array, weights: Array, window: Window, data_format: str, groups: int = 1) -> Array:
    weights_format = data_format.replace("N", "").replace("C", "") + "IO"
    return lax.conv_general_dilated(
        x,
        weights,
        [slide.stride for slide in window.slides],
        [slide.padding for slide in window.slides],
        rhs_dilation=[slide.dilation for slide in window.slides],
        dimension_numbers=(data_format, weights_format, data_format),
        feature_group_count=groups,
    )
