"""The pooling ops.

Strides default to the kernel, so that windows do not overlap. `size` sets the number of windows
along each axis, where that should not be what the padding mode gives.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Arguments,
    Array,
    DType,
    Ints,
    declare,
    declare_backprop,
    numerics,
    require,
)
from opfuse_lowering.ops.sliding.reducers import window_argmax, window_max, window_sum
from opfuse_lowering.ops.sliding.window import (
    CHANNEL_AXIS,
    Format2D,
    Format3D,
    PaddingMode,
    Placement,
    Window,
    same_mode_flag,
    window_iargs,
)

Divisor = Literal["exclude_padding", "include_padding", "none"]

_INT64 = np.dtype("int64")


def _window(
    x: Array,
    kernel: Ints,
    strides: Ints | None,
    padding: Ints,
    dilation: Ints,
    mode: str,
    data_format: str,
    size: Ints | None,
) -> Window:
    return Placement(strides or kernel, padding, dilation, mode, data_format).over(
        x.shape, kernel, size
    )


def _stated_strides(named: Mapping[str, Any]) -> dict[str, Any]:
    """A gradient's call does not state the forward result's size, but has an array of it."""
    strides = {"strides": named["kernel"]} if named["strides"] is None else {}
    if "gradient" not in named:
        return strides
    sizes = zip(named["data_format"], named["gradient"].shape, strict=False)
    return strides | {"size": tuple(size for letter, size in sizes if letter not in "NC")}


def _convention(rank: int, rest: str) -> dict[str, Any]:
    return {
        "iargs": f"{window_iargs(rank)} {rest}",
        "decode": same_mode_flag(rank),
        "encode": _stated_strides,
    }


@declare(
    "maxpool2d",
    **_convention(2, "| _ data_format"),
    synonyms="MaxPool MaxPool2D maxpool",
    channel_axis=CHANNEL_AXIS,
)
def maxpool2d(
    x: Array,
    kernel: Ints,
    strides: Ints | None = None,
    padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    padding_mode: PaddingMode = "valid",
    data_format: Format2D = "NCHW",
    size: Ints | None = None,
) -> Array:
    """The maximum of each window of an image. The first of equal maxima takes the gradient."""
    window = _window(x, kernel, strides, padding, dilation, padding_mode, data_format, size)
    return window_max(x, window)


@declare("maxpool3dnew", **_convention(3, "_ | data_format"))
def maxpool3d(
    x: Array,
    kernel: Ints,
    strides: Ints | None = None,
    padding: Ints = (0, 0, 0),
    dilation: Ints = (1, 1, 1),
    padding_mode: PaddingMode = "valid",
    data_format: Format3D = "NCDHW",
    size: Ints | None = None,
) -> Array:
    """The maximum of each window of a volume. The first of equal maxima takes the gradient."""
    window = _window(x, kernel, strides, padding, dilation, padding_mode, data_format, size)
    return window_max(x, window)


@declare("max_pool_with_argmax", **_convention(2, "| _ data_format"), dargs="dtype", dtypes=NUMERIC)
def max_pool_with_argmax(
    x: Array,
    kernel: Ints,
    strides: Ints | None = None,
    padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    padding_mode: PaddingMode = "valid",
    data_format: Format2D = "NCHW",
    dtype: DType = _INT64,
    size: Ints | None = None,
) -> tuple[Array, Array]:
    """`maxpool2d`, and the flat position of each maximum in its image; -1 for mere padding."""
    require(dtype in (np.int32, np.int64), "dtype", f"expected int32 or int64, got {dtype}")
    window = _window(x, kernel, strides, padding, dilation, padding_mode, data_format, size)
    cause = f"{dtype} cannot hold the positions in an image of shape {x.shape[1:]}"
    require(math.prod(x.shape[1:]) <= np.iinfo(dtype).max, "dtype", cause)
    pixel, channel = window_argmax(x, window).astype(dtype), data_format.index("C")
    channels = lax.broadcasted_iota(dtype, pixel.shape, channel)
    pixels = x.shape[window.axes[0]] * x.shape[window.axes[1]]
    flat = channels * pixels + pixel if channel == 1 else pixel * x.shape[channel] + channels
    return window_max(x, window), jnp.where(pixel < pixels, flat, -1)


def _average(x: Array, window: Window, divisor: str) -> Array:
    total = window_sum(x, window)
    if divisor == "none":
        return total
    whole = divisor == "include_padding" or all(
        (s.inside() == s.kernel).all() for s in window.slides
    )
    return numerics.divide_by_count(total, window.taps if whole else window.inside())


@declare(
    "avgpool2d",
    **_convention(2, "divisor | data_format"),
    synonyms="AvgPool AvgPool2D avgpool",
    channel_axis=CHANNEL_AXIS,
    dtypes=FLOATS,
    widen=True,
)
def avgpool2d(
    x: Array,
    kernel: Ints,
    strides: Ints | None = None,
    padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    padding_mode: PaddingMode = "valid",
    data_format: Format2D = "NCHW",
    divisor: Divisor = "exclude_padding",
    size: Ints | None = None,
) -> Array:
    """The mean of each window of an image."""
    window = _window(x, kernel, strides, padding, dilation, padding_mode, data_format, size)
    return _average(x, window, divisor)


@declare("avgpool3dnew", **_convention(3, "divisor | data_format"), dtypes=FLOATS, widen=True)
def avgpool3d(
    x: Array,
    kernel: Ints,
    strides: Ints | None = None,
    padding: Ints = (0, 0, 0),
    dilation: Ints = (1, 1, 1),
    padding_mode: PaddingMode = "valid",
    data_format: Format3D = "NCDHW",
    divisor: Divisor = "exclude_padding",
    size: Ints | None = None,
) -> Array:
    """The mean of each window of a volume."""
    window = _window(x, kernel, strides, padding, dilation, padding_mode, data_format, size)
    return _average(x, window, divisor)


@declare(
    "pnormpool2d",
    **_convention(2, "p | data_format"),
    synonyms="PnormPool PnormPool2D pnormpool",
    channel_axis=CHANNEL_AXIS,
    dtypes=FLOATS,
    widen=True,
)
def pnormpool2d(
    x: Array,
    kernel: Ints,
    strides: Ints | None = None,
    padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    padding_mode: PaddingMode = "valid",
    data_format: Format2D = "NCHW",
    p: int = 2,
    size: Ints | None = None,
) -> Array:
    """The p-norm of each window of an image. A window of zeros has no gradient."""
    require(p >= 1, "p", f"expected at least 1, got {p}")
    window = _window(x, kernel, strides, padding, dilation, padding_mode, data_format, size)
    magnitude = x * jnp.sign(x)  # unlike abs, it has slope 0 at 0
    # Powers are taken relative to the window's largest value, so that they stay in range.
    largest = window_max(lax.stop_gradient(magnitude), window)
    scale = jnp.where((largest > 0) & jnp.isfinite(largest), largest, 1)
    padded = window.pad(magnitude)

    def step(total: Array, tap: Callable[[Array], Array], index: Any) -> Array:
        return total + lax.integer_pow(tap(padded) / scale, p)

    total = window.fold(step, jnp.zeros_like(scale))
    return jnp.where(total == 0, 0, scale * jnp.where(total == 0, 1, total) ** (1 / p))


def _declare_gradient(forward: str, rank: int, **options: Any) -> None:
    """ND4J lays out as many windows as the gradient has, whatever the padding mode would give."""

    def decode(arguments: Arguments) -> dict[str, Any]:
        shape, channels_last = (
            np.shape(arguments.inputs[1]),
            any(arguments.iargs[4 * rank + 2 :][:1]),
        )
        size = shape[1:-1] if channels_last else shape[2:]
        return {**same_mode_flag(rank)(arguments), "size": size if len(size) == rank else None}

    declare_backprop(f"{forward}_bp", forward, decode=decode, **options)


_declare_gradient(
    "maxpool2d", 2, iargs=f"{window_iargs(2)} _ | data_format", synonyms="MaxPool2D_bp MaxPool_bp"
)
_declare_gradient("maxpool3dnew", 3)
_declare_gradient("avgpool2d", 2)
_declare_gradient("avgpool3dnew", 3)
_declare_gradient("pnormpool2d", 2, targs="_ |")
