"""Colour spaces and adjustments. An empty image passes through whatever its shape."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Array,
    check,
    declare,
    normalize_axis,
    numerics,
    require,
)
from opfuse_lowering.dtypes import float_result
from opfuse_lowering.requirements import require_min_rank

Channels = Sequence[Array]

_TRAITS: dict[str, Any] = {"dtypes": FLOATS, "widen": True, "in_place": True}

# A row for each output channel.
_LUMA = (0.299, 0.587, 0.114)
_TO_YUV = (_LUMA, (-0.14714119, -0.2888691, 0.43601035), (0.61497538, -0.51496512, -0.10001026))
_FROM_YUV = ((1, 0, 1.13988303), (1, -0.394642334, -0.58062185), (1, 2.03206185, 0))
_TO_YIQ = (_LUMA, (0.59590059, -0.27455667, -0.32134392), (0.2115, -0.52273617, 0.31119955))
_FROM_YIQ = (
    (1, 0.95598634, 0.6208248),
    (1, -0.27201283, -0.64720424),
    (1, -1.10674021, 1.70423049),
)
_TO_GREY = ((0.2989, 0.587, 0.114),)


def _per_pixel(x: Array, axis: int, convert: Callable[[Channels], Channels]) -> Array:
    axis = normalize_axis(axis, x.ndim)
    require(x.shape[axis] == 3, "x", f"expected 3 channels on axis {axis}, got shape {x.shape}")
    return jnp.stack(list(convert(jnp.unstack(x, axis=axis))), axis)


def _mix(matrix: Sequence[Sequence[float]], channels: Channels) -> Channels:
    rows = [[w * channel for w, channel in zip(row, channels, strict=True) if w] for row in matrix]
    return [sum(terms[1:], terms[0]) for terms in rows]


def _to_hsv(rgb: Channels) -> Channels:
    red, green, blue = rgb
    value = numerics.maximum(red, numerics.maximum(green, blue))
    chroma = value - numerics.minimum(red, numerics.minimum(green, blue))
    leaders = [value == red, value == green]
    lead = _first(leaders, [green - blue, blue - red], red - green)
    sixths = _first(leaders, [jnp.where(green < blue, 6, 0), 2], 4).astype(value.dtype)
    hue = (lead / jnp.where(chroma == 0, 1, chroma) + sixths) / 6
    saturation = chroma / jnp.where(value == 0, 1, value)
    return jnp.where(chroma == 0, 0, hue), jnp.where(value == 0, 0, saturation), value


def _from_hsv(hsv: Channels) -> Channels:
    hue, saturation, value = hsv
    turn, chroma = hue * 6, value * saturation
    sectors = [(start <= turn) & (turn < start + 1) for start in range(5)]
    # How much chroma each channel lacks in each sector. Hues out of range continue the last.
    lacking = (
        _first(sectors, [0, turn - 1, 1, 1, 5 - turn], 0),
        _first(sectors, [1 - turn, 0, 0, turn - 3, 1], 1),
        _first(sectors, [1, 1, 3 - turn, 0, 0], turn - 5),
    )
    return [value - chroma * share for share in lacking]


def _first(conditions: Channels, choices: Sequence[Array | int], default: Array | int) -> Array:
    """As `jnp.select`, which does not fuse well since it stacks its operands."""
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        default = jnp.where(condition, choice, default)
    return jnp.asarray(default)


def _declare_conversion(name: str, convert: Callable[[Channels], Channels]) -> None:
    source, target = name.upper().split("_TO_")

    @declare(name, iargs="axis", doc=f"{source} colours along `axis`, as {target}.", **_TRAITS)
    def conversion(x: Array, axis: int = -1) -> Array:
        return _per_pixel(x, axis, convert) if x.size else x


_declare_conversion("rgb_to_hsv", _to_hsv)
_declare_conversion("hsv_to_rgb", _from_hsv)
_declare_conversion("rgb_to_yuv", partial(_mix, _TO_YUV))
_declare_conversion("yuv_to_rgb", partial(_mix, _FROM_YUV))
_declare_conversion("rgb_to_yiq", partial(_mix, _TO_YIQ))
_declare_conversion("yiq_to_rgb", partial(_mix, _FROM_YIQ))


@declare("rgb_to_grs", iargs="axis", dtypes=NUMERIC, widen=True)
def rgb_to_grs(x: Array, axis: int = -1) -> Array:
    """RGB colours along `axis` as one grey channel. Integers are rounded towards zero."""
    grey = _per_pixel(x.astype(float_result(x.dtype)), axis, partial(_mix, _TO_GREY))
    return grey.astype(x.dtype)


def _require_image(x: Array) -> None:
    if x.size:
        require_min_rank(x, "x", 3)


@declare("adjust_hue", inputs="x | delta", targs="| delta", iargs="axis", **_TRAITS)
def adjust_hue(x: Array, delta: float, axis: int = -1) -> Array:
    """RGB images with the hue turned by `delta`, a fraction of the colour circle from -1 to 1."""

    def turn(rgb: Channels) -> Channels:
        hue, saturation, value = _to_hsv(rgb)
        hue += delta
        return _from_hsv((hue - jnp.floor(hue), saturation, value))

    _require_image(x)
    if not x.size:
        return x
    check(abs(delta) <= 1, "delta", "expected a value from -1 to 1")
    return _per_pixel(x, axis, turn)


@declare("adjust_saturation", inputs="x | factor", targs="| factor", iargs="axis", **_TRAITS)
def adjust_saturation(x: Array, factor: float, axis: int = -1) -> Array:
    """RGB images with the saturation multiplied by `factor`, and then kept within 0 and 1."""

    def scale(rgb: Channels) -> Channels:
        hue, saturation, value = _to_hsv(rgb)
        saturation = numerics.minimum(numerics.maximum(saturation * factor, 0), 1)
        return _from_hsv((hue, saturation, value))

    _require_image(x)
    return _per_pixel(x, axis, scale) if x.size else x


def _contrast(x: Array, factor: float, first_axis: int) -> Array:
    _require_image(x)
    if not x.size:
        return x
    mean = numerics.reduce_mean(x, range(first_axis, x.ndim - 1), keepdims=True)
    return (x - mean) * factor + mean


@declare("adjust_contrast", inputs="x | factor", targs="| factor", **_TRAITS)
def adjust_contrast(x: Array, factor: float) -> Array:
    """Images with the distance from each channel's mean over the whole batch scaled by `factor`."""
    return _contrast(x, factor, 0)


@declare("adjust_contrast_v2", inputs="x | factor", targs="| factor", **_TRAITS)
def adjust_contrast_v2(x: Array, factor: float) -> Array:
    """Images with the distance from each channel's mean over its own image scaled by `factor`."""
    return _contrast(x, factor, x.ndim - 3)
