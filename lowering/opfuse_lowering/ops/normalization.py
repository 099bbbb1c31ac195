"""Batch, layer and local response normalization."""

from collections.abc import Mapping
from typing import Any, Literal

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    FLOATS,
    Arguments,
    Array,
    Ints,
    OpStatus,
    declare,
    declare_backprop,
    elementary,
    normalize_axes,
    numerics,
    require,
    require_rank,
    require_shape,
)
from opfuse_lowering.axes import spanning_shape
from opfuse_lowering.encoding import is_opaque, present
from opfuse_lowering.ops.dense_layers import per_channel
from opfuse_lowering.ops.reduced_norms import squaring_factor
from opfuse_lowering.ops.reduced_statistics import moments, reduce_variance
from opfuse_lowering.ops.reductions import reduced_count, to_floating
from opfuse_lowering.requirements import require_dtype


def _normalized(
    x: Array, mean: Array, variance: Array, gamma: Array | None, beta: Array | None, epsilon: Any
) -> Array:
    factor = lax.rsqrt(variance + epsilon)
    scaled = (x - mean) * (factor if gamma is None else factor * gamma)
    return scaled if beta is None else scaled + beta


def _spanning(x: Array, axes: Ints, **arrays: Array | None) -> list[Any]:
    """Arrays that span `axes` of x (vectors, for one axis), widened and shaped to broadcast."""
    shape = spanning_shape(x.shape, axes)
    for name, array in arrays.items():
        if array is not None:
            require_shape(array, name, [x.shape[axes[0]]] if len(axes) == 1 else shape)
            require_dtype(array, name, x)
    return [a if a is None else to_floating(a).reshape(shape) for a in arrays.values()]


def _flagged_inputs(call: Arguments, *last: str) -> dict[str, Any]:
    """The first two iargs say whether gamma and beta follow the variance."""
    flagged = [name for name, given in zip(("gamma", "beta"), call.iargs, strict=False) if given]
    names = ["x", "mean", "variance", *flagged, *last]
    cause = f"expected {len(names)} ({', '.join(names)}), got {len(call.inputs)}"
    require(len(call.inputs) >= len(names), "inputs", cause, OpStatus.BAD_INPUT)
    return dict(zip(names, call.inputs, strict=False)) | dict.fromkeys(last, call.inputs[-1])


def _flags_and_inputs(named: Mapping[str, Any]) -> dict[str, Any]:
    if is_opaque(named["axis"]):
        return {}
    flags = [named[name] is not None for name in ("gamma", "beta")]
    inputs = present(named, "x", "mean", "variance", "gamma", "beta", "gradient")
    return {"inputs": inputs, "iargs": (*flags, *named["axis"])}


_BATCHNORM: dict[str, Any] = {
    "inputs": "x mean variance",
    "iargs": "_ _ | *axis",
    "targs": "epsilon |",
    "encode": _flags_and_inputs,
    "dtypes": FLOATS,
}


@declare("batchnorm", decode=_flagged_inputs, channel_axis=("axis", (1,), (3,)), **_BATCHNORM)
def batchnorm(
    x: Array,
    mean: Array,
    variance: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    epsilon: float = 1e-5,
    axis: Ints = (-1,),
) -> Array:
    """gamma * (x - mean) / sqrt(variance + epsilon) + beta, where those arrays span `axis` of x."""
    axes = normalize_axes(axis, x.ndim)
    mean, variance, gamma, beta = _spanning(
        x, axes, mean=mean, variance=variance, gamma=gamma, beta=beta
    )
    return _normalized(to_floating(x), mean, variance, gamma, beta, epsilon).astype(x.dtype)


@declare("batchnorm_bp", decode=lambda call: _flagged_inputs(call, "gradient"), **_BATCHNORM)
def batchnorm_bp(
    x: Array,
    mean: Array,
    variance: Array,
    gradient: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    epsilon: float = 1e-5,
    axis: Ints = (-1,),
) -> tuple[Array, ...]:
    """The gradients of `batchnorm` in training, by x, mean, variance, and gamma and beta if given.
    The mean and variance count as x's own, so their share goes to x and they get zeros."""
    axes, shape, dtype = normalize_axes(axis, x.ndim), mean.shape, x.dtype
    batch = tuple(axis for axis in range(x.ndim) if axis not in axes)
    require_shape(gradient, "gradient", x.shape)
    mean, variance, gamma, beta = _spanning(
        x, axes, mean=mean, variance=variance, gamma=gamma, beta=beta
    )
    factor = lax.rsqrt(variance + epsilon)
    standardized = (to_floating(x) - mean) * factor
    gradient, count = gradient.astype(factor.dtype), reduced_count(x, batch) or 1
    by_gamma = numerics.reduce_sum(gradient * standardized, batch, keepdims=True)
    by_beta = numerics.reduce_sum(gradient, batch, keepdims=True)
    centred = standardized - numerics.reduce_mean(standardized, batch, keepdims=True)
    by_x = (gradient - (by_beta + centred * by_gamma) / count) * (
        factor if gamma is None else factor * gamma
    )
    learned = [by for by, given in ((by_gamma, gamma), (by_beta, beta)) if given is not None]
    unused = jnp.zeros(shape, dtype)
    return by_x.astype(dtype), unused, unused, *(by.reshape(shape).astype(dtype) for by in learned)


@declare(
    "fused_batch_norm",
    iargs="data_format training |",
    channel_axis=("data_format", "NCHW", "NHWC"),
    targs="epsilon",
    dtypes={"x": FLOATS, "scale": FLOATS},
)
def fused_batch_norm(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array | None = None,
    variance: Array | None = None,
    data_format: Literal["NHWC", "NCHW"] = "NHWC",
    training: bool = True,
    epsilon: float = 0.001,
) -> tuple[Array, Array, Array]:
    """Batch-normalized images, with the batch's mean and corrected variance for each channel.
    Outside `training`, the given mean and variance are used, and those two results are zero."""
    require_rank(x, "x", 4)
    wide, channels_first = to_floating(x), data_format == "NCHW"

    def channelwise(values: Array | None, name: str) -> Array:
        require(values is not None, name, "it is required outside training", OpStatus.BAD_INPUT)
        assert values is not None
        return per_channel(values.astype(wide.dtype), name, x, channels_first)

    gamma, beta = channelwise(scale, "scale"), channelwise(offset, "offset")
    batch_mean = batch_variance = jnp.zeros_like(scale)
    if training:
        batch = (0, 2, 3) if channels_first else (0, 1, 2)
        mean, variance = moments(wide, batch)
        batch_mean, batch_variance = mean, reduce_variance(wide, batch, bias_corrected=True)
    mean, variance = channelwise(mean, "mean"), channelwise(variance, "variance")
    # ND4J keeps to the smallest epsilon that cuDNN takes.
    y = _normalized(wide, mean, variance, gamma, beta, jnp.maximum(epsilon, 1.001e-5))
    return y.astype(x.dtype), batch_mean.astype(scale.dtype), batch_variance.astype(scale.dtype)


@declare("standardize", inputs="x axis", iargs="*axis", dtypes=FLOATS, widen=True, in_place=True)
def standardize(x: Array, axis: Ints = ()) -> Array:
    """x less its mean, over its standard deviation, along `axis`, which must be given.
    A sub-array that is constant, or not finite, becomes zeros."""
    require(axis, "axis", "expected at least one axis")
    axes = normalize_axes(axis, x.ndim)
    if not x.size:
        return x
    # Measured from its own first element a constant has a mean of exactly 0, and so no spread.
    first = tuple(slice(1) if axis in axes else slice(None) for axis in range(x.ndim))
    shifted = x - lax.stop_gradient(x[first])
    shifted *= squaring_factor(shifted, axes)
    mean = numerics.reduce_mean(shifted, axes, keepdims=True)
    variance = numerics.reduce_mean(jnp.square(shifted - mean), axes, keepdims=True)
    varies = variance > 0
    return jnp.where(varies, (shifted - mean) * lax.rsqrt(jnp.where(varies, variance, 1)), 0)


declare_backprop("standardize_bp", "standardize", inputs="x axis gradient")


@declare("layer_norm", iargs="*axis |", bargs="channels_first", dtypes=FLOATS, widen=True)
def layer_norm(
    x: Array, gain: Array, bias: Array | None = None, axis: Ints = (1,), channels_first: bool = True
) -> Array:
    """x standardized along `axis`, times a gain and plus a bias along its second or last axis."""
    scaled = per_channel(gain, "gain", x, channels_first) * standardize(x, axis)
    return scaled if bias is None else scaled + per_channel(bias, "bias", x, channels_first)


declare_backprop("layer_norm_bp", "layer_norm")

_UNROLLED_DEPTH = 8  # up to here, a sum of shifted slices beats XLA's window reduction


@declare(
    "lrn",
    synonyms="local_response_normalization",
    iargs="depth |",
    targs="bias alpha beta |",
    dtypes=FLOATS,
    widen=True,
    in_place=True,
)
def lrn(
    x: Array, depth: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Array:
    """x / (bias + alpha * s) ** beta, for NHWC images.
    s is the sum of squares over the channels up to `depth` away."""
    require_rank(x, "x", 4)
    require(depth >= 0, "depth", f"expected 0 or more, got {depth}")
    channels = x.shape[-1]
    reach = min(depth, max(channels - 1, 0))
    squares, width = jnp.pad(x * x, [(0, 0)] * 3 + [(reach, reach)]), 2 * reach + 1
    if reach <= _UNROLLED_DEPTH:
        total = sum(squares[..., start : start + channels] for start in range(width))
    else:
        total = lax.reduce_window(squares, 0.0, lax.add, (1, 1, 1, width), (1,) * 4, "VALID")
    return x * elementary.float_power(jnp.asarray(bias + alpha * total), -beta)


declare_backprop("lrn_bp", "lrn", in_place=True)
