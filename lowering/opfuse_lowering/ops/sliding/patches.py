"""Ops that copy windows out of an image or add them back, and morphological dilation."""

from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Arguments,
    Array,
    Ints,
    declare,
    declare_backprop,
    numerics,
    require,
    require_rank,
)
from opfuse_lowering.ops.sliding.window import (
    Placement,
    Slide,
    Window,
    per_axis,
    transposed,
    window_iargs,
)

Mode = Literal["valid", "same"]

_TO_COLUMNS = (0, 1, 2, 4, 3, 5)  # [N, C, kH, oH, kW, oW] <-> [N, C, kH, kW, oH, oW]


@declare("im2col", iargs=f"{window_iargs(2)} |", targs="fill")
def im2col(
    x: Array,
    kernel: Ints,
    strides: Ints = (1, 1),
    padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    padding_mode: Mode = "valid",
    fill: float = 0.0,
) -> Array:
    """The windows of NCHW images, as [N, C, kernel H, kernel W, H, W].

    The mode decides only how many there are: `padding` places the first in either mode.
    """
    window = Placement(strides, padding, dilation, padding_mode, "NCHW").over(x.shape, kernel)
    placed = zip(window.slides, per_axis(padding, 2, "padding", 0), strict=True)
    window = window._replace(slides=tuple(s._replace(before=before) for s, before in placed))
    return window.patches(x, fill).transpose(_TO_COLUMNS)


declare_backprop("im2col_bp", "im2col")


@declare("col2im", iargs="strides:2 padding:2 size:2 dilation:2 _ |", dtypes=FLOATS, widen=True)
def col2im(
    x: Array, size: Ints, strides: Ints = (1, 1), padding: Ints = (0, 0), dilation: Ints = (1, 1)
) -> Array:
    """NCHW images of height and width `size`, as the sum of windows laid out as by `im2col`."""
    require_rank(x, "x", 6)
    shape = x.shape[:2] + per_axis(size, 2, "size", 0)
    steps = Placement(strides, padding, dilation, "valid", "NCHW").steps(x.shape[2:4])
    slides = tuple(Slide(i, shape[i], *steps[i - 2], x.shape[i + 2]) for i in (2, 3))  # type: ignore[call-arg, arg-type]
    return transposed(Window(shape, slides).patches, shape, x.transpose(_TO_COLUMNS))


@declare("extract_image_patches", iargs="kernel:2 strides:2 dilation:2 padding_mode |")
def extract_image_patches(
    x: Array,
    kernel: Ints,
    strides: Ints = (1, 1),
    dilation: Ints = (1, 1),
    padding_mode: Mode = "valid",
) -> Array:
    """The windows of NHWC images, each flattened into the channel axis."""
    placement = Placement(strides, (0,), dilation, padding_mode, "NHWC")
    window = placement.over(x.shape, kernel, may_skip=False)
    patches = window.patches(x).transpose(0, 2, 4, 1, 3, 5)
    return patches.reshape(*window.result_shape[:3], window.taps * x.shape[3])


def _dilation_steps(arguments: Arguments) -> dict[str, Any]:
    given = len(arguments.inputs) >= 4 or (len(arguments.inputs) == 2 and len(arguments.iargs) >= 9)
    require(given, "strides", "expected dilation and strides as two inputs or as eight iargs")
    return {}


@declare(
    "dilation2d",
    inputs="x weights dilation strides",
    iargs="padding_mode | dilation:4 strides:4",
    decode=_dilation_steps,
    dtypes={"x": NUMERIC, "weights": FLOATS},
)
def dilation2d(
    x: Array,
    weights: Array,
    strides: Ints = (1, 1),
    dilation: Ints = (1, 1),
    padding_mode: Mode = "valid",
) -> Array:
    """Grey-scale dilation of NHWC images: the maximum of each window plus [H, W, C] weights.

    `strides` and `dilation` may also have an entry for each of the four axes.
    """
    require_rank(weights, "weights", 3)
    strides, dilation = (steps[1:3] if len(steps) == 4 else steps for steps in (strides, dilation))
    placement = Placement(strides, (0,), dilation, padding_mode, "NHWC")
    window = placement.over(x.shape, weights.shape[:2], may_skip=False)
    cause = f"shape {weights.shape} does not have the channels of shape {x.shape}"
    require(weights.shape[2] == x.shape[3], "weights", cause)
    fits = all(slide.windows and slide.padding[1] <= 0 for slide in window.slides)
    require(fits or padding_mode == "same", "weights", f"the window does not fit shape {x.shape}")
    padded = window.pad(x.astype(weights.dtype), -np.inf)

    def step(largest: Array, tap: Callable[[Array], Array], index: Any) -> Array:
        return numerics.maximum(tap(padded) + weights[index], largest)

    return window.fold(step, jnp.full(window.result_shape, -np.inf, weights.dtype))
