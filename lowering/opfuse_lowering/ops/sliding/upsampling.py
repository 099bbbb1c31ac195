"""Upsampling by repetition. Its format flag is the other way round: 1 means channels first."""

from typing import Literal

import jax.numpy as jnp

from opfuse_lowering import FLOATS, Array, Ints, declare
from opfuse_lowering.backprop import pull_back
from opfuse_lowering.dtypes import accumulator
from opfuse_lowering.ops.sliding.window import per_axis, spatial_axes

Format2D = Literal["NHWC", "NCHW"]
Format3D = Literal["NDHWC", "NCDHW"]

_GRADIENT = {"gradient": FLOATS}


def _upsample(x: Array, factors: Ints, data_format: str) -> Array:
    axes = spatial_axes(x.shape, data_format)
    for axis, factor in zip(axes, per_axis(factors, len(axes), "factors"), strict=True):
        x = jnp.repeat(x, factor, axis)
    return x


def _downsample(x: Array, gradient: Array, data_format: str) -> Array:
    """The factors are not given, so they come from the two shapes."""
    spatial_axes(gradient.shape, data_format, "gradient")
    axes = spatial_axes(x.shape, data_format)
    factors = tuple(max(gradient.shape[axis] // max(x.shape[axis], 1), 1) for axis in axes)
    images = jnp.zeros(x.shape, accumulator(gradient.dtype))
    (total,) = pull_back(lambda x: _upsample(x, factors, data_format), [images], [gradient])
    return total.astype(gradient.dtype)


@declare("upsampling2d", iargs="factors:2 | data_format", synonyms="upsampling", dtypes=FLOATS)
def upsampling2d(x: Array, factors: Ints = (2, 2), data_format: Format2D = "NHWC") -> Array:
    """Images with each pixel repeated `factors` times down and across."""
    return _upsample(x, factors, data_format)


@declare("upsampling3d", iargs="factors:3 | data_format", dtypes=FLOATS)
def upsampling3d(x: Array, factors: Ints = (2, 2, 2), data_format: Format3D = "NDHWC") -> Array:
    """Volumes with each voxel repeated `factors` times along the three axes."""
    return _upsample(x, factors, data_format)


@declare("upsampling2d_bp", iargs="data_format", synonyms="upsampling_bp", dtypes=_GRADIENT)
def upsampling2d_bp(x: Array, gradient: Array, data_format: Format2D = "NHWC") -> Array:
    """The gradient of `upsampling2d` with respect to x."""
    return _downsample(x, gradient, data_format)


@declare("upsampling3d_bp", iargs="data_format", dtypes=_GRADIENT)
def upsampling3d_bp(x: Array, gradient: Array, data_format: Format3D = "NDHWC") -> Array:
    """The gradient of `upsampling3d` with respect to x."""
    return _downsample(x, gradient, data_format)
