"""The convolution ops. Results have the dtype of the weights."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

from opfuse_lowering import FLOATS, NUMERIC, Array, Ints, declare, declare_backprop
from opfuse_lowering.ops.sliding import filters
from opfuse_lowering.ops.sliding.filters import Filter, standard_weights
from opfuse_lowering.ops.sliding.window import (
    CHANNEL_AXIS,
    Format1D,
    Format2D,
    Format3D,
    PaddingMode,
    Placement,
    same_mode_flag,
    window_iargs,
)

Weights1D = Literal["WIO", "OIW", "OWI"]
Weights2D = Literal["HWIO", "OIHW", "OHWI"]
Weights3D = Literal["DHWIO", "OIDHW", "ODHWI"]

_FLOAT_FILTERS = dict.fromkeys(("weights", "pointwise_weights", "bias"), FLOATS)
_OF_IMAGES: dict[str, Any] = {"channel_axis": CHANNEL_AXIS, "convolves": True}
_PADDING = """

`padding` counts only in the "valid" mode. `kernel`, if given, must agree with the weights."""
_SWAPPED = " In `weights_format`, I stands for the result's channels and O for those of x."


def _kernel_of_weights(named: Mapping[str, Any]) -> dict[str, Any]:
    """Java's classes need the kernel stated."""
    sizes = zip(named["weights_format"], named["weights"].shape, strict=True)
    return {"kernel": tuple(size for letter, size in sizes if letter not in "IO")}


def _options(rank: int, **others: Any) -> dict[str, Any]:
    iargs = f"{window_iargs(rank)} | data_format weights_format"
    return {"iargs": iargs, "encode": _kernel_of_weights, "dtypes": _FLOAT_FILTERS, **others}


@declare("conv1d", **_options(1, dtypes={"x": NUMERIC, **_FLOAT_FILTERS}))
def conv1d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    strides: Ints = (1,),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    padding_mode: PaddingMode = "valid",
    data_format: Format1D = "NCW",
    weights_format: Weights1D = "WIO",
    kernel: Ints = (0,),
) -> Array:
    """The cross-correlation of sequences with a bank of filters, plus a bias."""
    placement = Placement(strides, padding, dilation, padding_mode, data_format)
    weights = standard_weights(weights, weights_format, kernel)
    return filters.apply(filters.dense, x, weights, bias, placement)


def _declare_2d(name: str, function: Filter, doc: str, **options: Any) -> None:
    @declare(name, **_options(2, doc=doc + _PADDING, **_OF_IMAGES, **options))
    def convolve(
        x: Array,
        weights: Array,
        bias: Array | None = None,
        strides: Ints = (1, 1),
        padding: Ints = (0, 0),
        dilation: Ints = (1, 1),
        padding_mode: PaddingMode = "valid",
        data_format: Format2D = "NCHW",
        weights_format: Weights2D = "HWIO",
        kernel: Ints = (0, 0),
    ) -> Array:
        placement = Placement(strides, padding, dilation, padding_mode, data_format)
        weights = standard_weights(weights, weights_format, kernel)
        return filters.apply(function, x, weights, bias, placement)


def _declare_3d(name: str, function: Filter, doc: str) -> None:
    @declare(name, **_options(3, doc=doc + _PADDING))
    def convolve(
        x: Array,
        weights: Array,
        bias: Array | None = None,
        strides: Ints = (1, 1, 1),
        padding: Ints = (0, 0, 0),
        dilation: Ints = (1, 1, 1),
        padding_mode: Literal["valid", "same"] = "valid",
        data_format: Format3D = "NCDHW",
        weights_format: Weights3D = "DHWIO",
        kernel: Ints = (0, 0, 0),
    ) -> Array:
        placement = Placement(strides, padding, dilation, padding_mode, data_format)
        weights = standard_weights(weights, weights_format, kernel)
        return filters.apply(function, x, weights, bias, placement)


_declare_2d("conv2d", filters.dense, "The cross-correlation of images with filters, plus a bias.")
_declare_3d(
    "conv3dnew", filters.dense, "The cross-correlation of volumes with filters, plus a bias."
)
_declare_2d(
    "deconv2d",
    filters.dense_transposed,
    "The transpose of `conv2d`." + _SWAPPED,
    decode=same_mode_flag(2),
)
_declare_3d("deconv3d", filters.dense_transposed, "The transpose of `conv3dnew`." + _SWAPPED)
_declare_2d(
    "depthwise_conv2d",
    filters.depthwise,
    "Each channel convolved with filters of its own, which O counts in `weights_format`.",
)


@declare(
    "pointwise_conv2d", iargs="data_format weights_format", dtypes=_FLOAT_FILTERS, **_OF_IMAGES
)
def pointwise_conv2d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    data_format: Format2D = "NCHW",
    weights_format: Weights2D = "HWIO",
) -> Array:
    """A convolution with a 1x1 kernel, which mixes the channels of each pixel."""
    placement = Placement((1,), (0,), (1,), "valid", data_format)
    weights = standard_weights(weights, weights_format, (1, 1))
    return filters.apply(filters.dense, x, weights, bias, placement)


@declare("sconv2d", **_options(2, **_OF_IMAGES))
def sconv2d(
    x: Array,
    weights: Array,
    pointwise_weights: Array | None = None,
    bias: Array | None = None,
    strides: Ints = (1, 1),
    padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    padding_mode: PaddingMode = "valid",
    data_format: Format2D = "NCHW",
    weights_format: Weights2D = "HWIO",
    kernel: Ints = (0, 0),
) -> Array:
    """A separable convolution: `depthwise_conv2d`, then `pointwise_conv2d` if it has weights."""
    if bias is None and pointwise_weights is not None and pointwise_weights.ndim != 4:
        pointwise_weights, bias = None, pointwise_weights  # ND4J tells them apart by rank

    def separable(x: Array, weights: Array, placement: Placement) -> Array:
        y = filters.depthwise(x, weights, placement)
        if pointwise_weights is None:
            return y
        mixing = pointwise_weights.astype(y.dtype)
        return pointwise_conv2d(y, mixing, None, data_format, weights_format)

    placement = Placement(strides, padding, dilation, padding_mode, data_format)
    weights = standard_weights(weights, weights_format, kernel)
    return filters.apply(separable, x, weights, bias, placement)


@declare("conv2d_input_bp", **_options(2, inputs="shape weights x"))
@declare("deconv2d_tf", **_options(2, inputs="shape weights x"))
def conv2d_input_bp(
    shape: Ints,
    weights: Array,
    x: Array,
    strides: Ints = (1, 1),
    padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    padding_mode: PaddingMode = "valid",
    data_format: Format2D = "NCHW",
    weights_format: Weights2D = "HWIO",
    kernel: Ints = (0, 0),
) -> Array:
    """The gradient of `conv2d` for an input of `shape`, given the gradient `x` of its result."""
    placement = Placement(strides, padding, dilation, padding_mode, data_format)
    weights = standard_weights(weights, weights_format, kernel)
    return filters.apply(
        partial(filters.dense_transposed, shape=shape), x, weights, None, placement
    )


@declare("deconv3d_tf", **_options(3, inputs="shape weights x"))
def deconv3d_tf(
    shape: Ints,
    weights: Array,
    x: Array,
    strides: Ints = (1, 1, 1),
    padding: Ints = (0, 0, 0),
    dilation: Ints = (1, 1, 1),
    padding_mode: Literal["valid", "same"] = "valid",
    data_format: Format3D = "NCDHW",
    weights_format: Weights3D = "DHWIO",
    kernel: Ints = (0, 0, 0),
) -> Array:
    """The gradient of `conv3dnew` for an input of `shape`, given the gradient `x` of its result."""
    placement = Placement(strides, padding, dilation, padding_mode, data_format)
    weights = standard_weights(weights, weights_format, kernel)
    return filters.apply(
        partial(filters.dense_transposed, shape=shape), x, weights, None, placement
    )


for _name in ["conv1d", "conv2d", "conv3dnew", "deconv2d", "deconv3d", "depthwise_conv2d"]:
    declare_backprop(f"{_name}_bp", _name)
declare_backprop("sconv2d_bp", "sconv2d", inputs="x gradient weights pointwise_weights bias")
