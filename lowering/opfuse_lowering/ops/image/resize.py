"""Resizing NHWC or HWC images to a (height, width), one axis at a time.

Pixels are gathered, not multiplied by a matrix, so that a NaN reaches only its neighbours.
"""

from collections.abc import Callable
from functools import partial
from math import ceil
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import NUMERIC, Arguments, Array, Ints, Static, declare, require, require_rank
from opfuse_lowering.dtypes import accumulator, counter, float_result
from opfuse_lowering.ops.image import sampling
from opfuse_lowering.ops.image.sampling import Axis, Coordinates, Rounding, Taps

Method = Literal[
    "bilinear", "nearest", "bicubic", "area", "gaussian", "lanczos3", "lanczos5", "mitchellcubic"
]

_MAX_UNROLLED = 4  # taps; XLA fuses the two axes, so unrolled work goes as their square
_FLOAT32 = np.dtype("float32")


def _resize(x: Array, size: Ints, along: Callable[[Array, int, int], Array]) -> Array:
    """`along(x, axis, length)` for the height and then the width."""
    _validate(x, size)
    shape = (*x.shape[:-3], *size, x.shape[-1])
    if 0 in shape:
        return jnp.zeros(shape, x.dtype)
    require(x.size, "x", f"an image of shape {x.shape} has no pixel to sample")
    return along(along(x, x.ndim - 3, size[0]), x.ndim - 2, size[1])


def _validate(x: Array, size: Ints) -> None:
    require_rank(x, "x", 3, 4)
    require(len(size) == 2 and min(size) >= 0, "size", f"expected a height and width, got {size}")


def _take(x: Array, indices: np.ndarray, axis: int) -> Array:
    if np.array_equal(indices, np.arange(x.shape[axis])):
        return x
    return jnp.take(x, indices.astype(counter(x.shape[axis])), axis, mode="clip")


def _nearest(x: Array, size: Ints, rounding: str, *grid: Any) -> Array:
    def along(x: Array, axis: int, length: int) -> Array:
        return _take(x, sampling.nearest(Axis(x.shape[axis], length, *grid), rounding), axis)

    return x if x.shape[-3:-1] == size and x.ndim in (3, 4) else _resize(x, size, along)


def _blend(
    x: Array, size: Ints, taps: Callable[[Axis], Taps], *grid: Any, dtype: np.dtype = _FLOAT32
) -> Array:
    def along(x: Array, axis: int, length: int) -> Array:
        def weighted(indices: np.ndarray, weights: np.ndarray) -> Array:
            weights = weights.reshape(weights.shape + (1,) * (x.ndim - 1 - axis))
            terms = _take(x, indices, axis) * weights.astype(x.dtype)
            return terms if weights.all() else jnp.where(weights != 0, terms, 0)

        indices, weights = taps(Axis(x.shape[axis], length, *grid))
        if indices.shape[1] > _MAX_UNROLLED:
            return weighted(indices, weights).sum(axis + 1)
        terms = [weighted(i, w) for i, w in zip(indices.T, weights.T, strict=True) if w.any()]
        return sum(terms[1:], terms[0])

    return _resize(x.astype(accumulator(dtype)), size, along).astype(dtype)


def _grid(align_corners: bool, half_pixel: bool, centred: str = "half_pixel") -> tuple[bool, str]:
    cause = "it cannot be combined with align_corners"
    require(not (align_corners and half_pixel), "half_pixel_centers", cause)
    return align_corners, centred if half_pixel else "asymmetric"


def _keeping_aspect(x: Array, size: Ints) -> Ints:
    """The height of `size`, and the width that goes with it."""
    _validate(x, size)
    height, width = x.shape[-3:-1]
    require(height and width, "x", f"an image of shape {x.shape} has no aspect ratio")
    return size[0], ceil(size[0] / (height / width))


def _size_from_either(arguments: Arguments) -> dict[str, Any]:
    if len(arguments.inputs) == 1:
        return {"size": arguments.iargs[:2] or None}
    require(len(arguments.iargs) <= 1, "size", "it is given both as an input and as iargs")
    return {}


_SIZED: dict[str, Any] = {"inputs": "x | size", "decode": _size_from_either, "dtypes": NUMERIC}
_ALIGNMENT = "align_corners half_pixel_centers"


@declare("resize_nearest_neighbor", bargs=_ALIGNMENT, **_SIZED)
def resize_nearest_neighbor(
    x: Array, size: Ints, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """Images resized by copying the nearest pixel."""
    rounding = "round_prefer_ceil" if align_corners else "floor"
    return _nearest(x, size, rounding, *_grid(align_corners, half_pixel_centers, "half_pixel_nn"))


@declare("resize_bilinear", bargs=_ALIGNMENT, **_SIZED)
def resize_bilinear(
    x: Array, size: Ints, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """Images resized by linear interpolation. Integers give float32."""
    grid = _grid(align_corners, half_pixel_centers)
    return _blend(x, size, sampling.linear, *grid, dtype=float_result(x.dtype))


@declare("resize_bicubic", bargs=_ALIGNMENT, **_SIZED)
def resize_bicubic(
    x: Array, size: Ints, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """Images resized by cubic interpolation, in float32."""
    coefficient = -0.5 if half_pixel_centers else -0.75
    taps = partial(sampling.cubic, coefficient=coefficient, exclude_outside=half_pixel_centers)
    return _blend(x, size, taps, *_grid(align_corners, half_pixel_centers))


@declare("resize_area", bargs="align_corners", **_SIZED)
def resize_area(x: Array, size: Ints, align_corners: bool = False) -> Array:
    """Images resized by averaging the area that each new pixel covers, in float32."""
    return _blend(x, size, sampling.area, align_corners)


def _size_and_method(arguments: Arguments) -> dict[str, Any]:
    method = arguments.iargs[2:] if len(arguments.inputs) == 1 else arguments.iargs
    given = {"method": method[0]} if method and len(arguments.inputs) < 3 else {}
    return _size_from_either(arguments) | given


@declare(
    "resize_images",
    inputs="x | size method",
    bargs="align_corners preserve_aspect_ratio",
    decode=_size_and_method,
    dtypes=NUMERIC,
)
def resize_images(
    x: Array,
    size: Ints,
    method: Literal["bilinear", "nearest", "bicubic", "area"] = "bilinear",
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
) -> Array:
    """Images resized by one of the four `resize_` ops, in float32.

    With `preserve_aspect_ratio` the width follows from the height.
    """
    methods: dict[str, Callable[..., Array]] = {
        "bilinear": resize_bilinear,
        "nearest": resize_nearest_neighbor,
        "bicubic": resize_bicubic,
        "area": resize_area,
    }
    size = _keeping_aspect(x, size) if preserve_aspect_ratio else size
    return methods[method](x.astype(_FLOAT32), size, align_corners)


@declare(
    "image_resize",
    inputs="x size",
    iargs="method coordinates rounding",
    targs="cubic_coefficient",
    bargs="preserve_aspect_ratio antialias exclude_outside",
    dtypes=NUMERIC,
)
def image_resize(
    x: Array,
    size: Ints,
    method: Method = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    coordinates: Coordinates | None = None,
    rounding: Rounding = "floor",
    cubic_coefficient: Static[float] = -0.5,
    exclude_outside: bool = True,
) -> Array:
    """Images resized about pixel centres, in float32 unless the method is "nearest".

    With `preserve_aspect_ratio` the width follows from the height. `coordinates` may be chosen for
    "nearest", and with `exclude_outside` for "bicubic" without `antialias`.
    """
    size = _keeping_aspect(x, size) if preserve_aspect_ratio else size
    if method == "nearest":
        return _nearest(x, size, rounding, False, coordinates or "half_pixel_nn")
    if method == "bicubic" and not antialias:
        taps = partial(
            sampling.cubic, coefficient=cubic_coefficient, exclude_outside=exclude_outside
        )
        return _blend(x, size, taps, False, coordinates or "half_pixel")
    cause = f"this form of {method!r} takes only half_pixel, with exclude_outside"
    require(coordinates in (None, "half_pixel") and exclude_outside, "coordinates", cause)
    if method == "area":
        return resize_area(x, size)
    cubic = partial(sampling.keys_cubic, coefficient=cubic_coefficient)
    kernel, radius = (cubic, 2) if method == "bicubic" else sampling.KERNELS[method]
    return _blend(x, size, lambda axis: sampling.filtered(axis, kernel, radius, antialias))
