"""Applying a filter bank: the arithmetic of each kind of convolution, for any rank and format."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import Array, Ints, fast_paths, require, require_rank, require_shape
from opfuse_lowering.dtypes import accumulator
from opfuse_lowering.ops.sliding.dense import convolve, dense_convolution, transposed_convolution
from opfuse_lowering.ops.sliding.weighted_sum import weighted_sum
from opfuse_lowering.ops.sliding.window import (
    Placement,
    Window,
    replaced,
    spatial_axes,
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
    return dense_convolution(
        x, weights, _fit(x.shape, weights, placement)[0], placement.data_format
    )


def depthwise(x: Array, weights: Array, placement: Placement) -> Array:
    """Each input channel has filters of its own, whose outputs lie side by side."""
    window, channel = _fit(x.shape, weights, placement)
    channels, multiplier = weights.shape[-2:]
    shape = replaced(window.result_shape, (channel,), [channels * multiplier])
    if 0 in shape:
        return jnp.zeros(shape, x.dtype)
    weights = weights.reshape(*window.kernel, 1, channels * multiplier)

    def by_slices(x: Array, weights: Array) -> Array:
        weights = weights.reshape(*window.kernel, *replaced([1] * x.ndim, (channel,), [-1]))
        x = jnp.repeat(x, multiplier, channel)
        return weighted_sum(x, weights, window._replace(shape=x.shape))

    def by_groups(x: Array, weights: Array) -> Array:
        return convolve(x, weights, window, placement.data_format, channels)

    # XLA's grouped convolution is about a hundred times slower than slices on the CPU.
    return fast_paths.on_cpu(by_slices, by_groups, x, weights)


def dense_transposed(
    x: Array, weights: Array, placement: Placement, shape: Ints | None = None
) -> Array:
    """The transpose of `dense` on images of `shape`; by default, what the windows just fill."""
    axes, channel = spatial_axes(x.shape, placement.data_format), placement.data_format.index("C")
    kernel = weights.shape[:-2]
    _require_channels(x.shape, channel, weights.shape[-1])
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
    window, _ = _fit(shape, weights, placement)
    require_shape(x, "x", replaced(window.result_shape, (channel,), weights.shape[-1:]))
    return transposed_convolution(x, weights, window, placement.data_format)


def _fit(shape: Ints, weights: Array, placement: Placement) -> tuple[Window, int]:
    window, channel = placement.over(shape, weights.shape[:-2]), placement.data_format.index("C")
    _require_channels(shape, channel, weights.shape[-2])
    return window, channel


def _require_channels(shape: Ints, channel: int, count: int) -> None:
    cause = f"they take {count} channels, but axis {channel} of shape {shape} has others"
    require(shape[channel] == count, "weights", cause)
