"""Elementwise activations. Each is a plain function too, for the ops that contain one.

The side that a kink's comparison includes decides the gradient there, and follows ND4J. Every
comparison is written so that NaN takes the branch that passes x on.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp

from opfuse_lowering import (
    FLOATS,
    Array,
    Ints,
    declare,
    declare_backprop,
    legacy,
    require,
)
from opfuse_lowering.ops.unary import (
    cast_like,
    declare_derivative,
    slope_at,
    strict,
    transform,
    with_slope,
)
from opfuse_lowering.requirements import require_min_rank, shaped_like

_SMOOTH: dict[str, Any] = {"dtypes": FLOATS, "widen": True}


@transform("relu", targs="cutoff |", legacy=legacy("RELU", scalar=(39, "relu")))
def relu(x: Array, cutoff: float = 0.0) -> Array:
    """max(x, cutoff)."""
    lowest = cast_like(x, cutoff)
    return jnp.where(x <= lowest, lowest, x)


@transform("relu6", targs="cutoff |", legacy=legacy("RELU6", scalar=(40, "relu6")))
def relu6(x: Array, cutoff: float = 0.0) -> Array:
    """min(max(x, cutoff), 6)."""
    rectified, six = relu(x, cutoff), cast_like(x, 6)
    return jnp.where(rectified >= six, six, rectified)


@transform("thresholdedrelu", targs="threshold")
def thresholdedrelu(x: Array, threshold: float = 0.0) -> Array:
    """x where it exceeds `threshold`, and 0 elsewhere."""
    return jnp.where(x <= cast_like(x, threshold), jnp.zeros_like(x), x)


@transform(
    "step",
    declarable=False,
    targs="cutoff",
    legacy=[*legacy("Step", scalar=(41, "step")), *legacy("RELUDerivative", scalar=49)],
)
def step(x: Array, cutoff: float = 0.0) -> Array:
    """1 where x exceeds `cutoff`, and 0 elsewhere, in x's dtype: the slope of `relu`."""
    return (x > cast_like(x, cutoff)).astype(x.dtype)


@transform(
    "lrelu", dtypes=FLOATS, targs="alpha", legacy=legacy("LeakyRELU", scalar=(35, "leakyrelu"))
)
def lrelu(x: Array, alpha: float = 0.01) -> Array:
    """The leaky ReLU: alpha * x where x is negative, and x elsewhere."""
    return _leak(x, cast_like(x, alpha))


def _leak(x: Array, slope: Array) -> Array:
    return jnp.where(x < 0, slope * x, x)


@transform(
    "leakyreluderivative",
    declarable=False,
    dtypes=FLOATS,
    targs="alpha",
    legacy=legacy("LeakyRELUDerivative", scalar=(36, "leakyreluderivative")),
)
def lrelu_derivative(x: Array, alpha: float = 0.01) -> Array:
    """The derivative of `lrelu` at x."""
    return slope_at(lambda x: lrelu(x, alpha), x)


@declare("prelu", iargs="*shared_axes", in_place=True, **_SMOOTH)
def prelu(x: Array, alpha: Array, shared_axes: Ints = ()) -> Array:
    """A leaky ReLU with a slope for each element of an example, or one along each shared axis.

    Axis 0 is the batch, so in `shared_axes` 0 names the last axis and -1 the one before it.
    """
    require_min_rank(x, "x", 2)
    shape = [1, *x.shape[1:]]
    for axis in shared_axes:
        cause = f"{axis} is out of range for rank {x.ndim}"
        require(abs(axis) < x.ndim and axis != 1 - x.ndim, "shared_axes", cause)
        shape[axis if axis > 0 else axis - 1] = 1
    return _leak(x, shaped_like(alpha, "alpha", shape[1:]))


@declare("crelu", dtypes=FLOATS)
def crelu(x: Array) -> Array:
    """relu(x) and relu(-x), joined along the last axis."""
    require_min_rank(x, "x")
    return relu(jnp.concatenate([x, -x], axis=-1))


@transform("elu", targs="alpha", legacy=legacy("ELU", scalar=7), **_SMOOTH)
def elu(x: Array, alpha: float = 1.0) -> Array:
    """alpha * (exp(x) - 1) where x is negative, and x elsewhere."""
    return _exponential_where(x < 0, x, alpha)


def _exponential_where(chosen: Array, x: Array, alpha: float) -> Array:
    # The inner choice keeps an overflow in the unused branch from making the gradient NaN.
    return jnp.where(chosen, alpha * jnp.expm1(jnp.where(chosen, x, 0)), x)


@transform(
    "elu_derivative",
    declarable=False,
    targs="alpha",
    legacy=legacy("ELUDerivative", scalar=8),
    **_SMOOTH,
)
def elu_derivative(x: Array, alpha: float = 1.0) -> Array:
    """The derivative of `elu` at x."""
    return slope_at(lambda x: elu(x, alpha), x)


@transform("selu", legacy=legacy("SELU", transform_strict=42), **_SMOOTH)
def selu(x: Array) -> Array:
    """The self-normalising ELU: 1.0507 * elu(x, alpha=1.6733)."""
    return 1.0507009873554805 * _exponential_where(x <= 0, x, 1.6732632423543772)


@transform("sigmoid", legacy=legacy("Sigmoid", transform_strict=26), **_SMOOTH)
def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x))."""
    return jax.nn.sigmoid(x)


@strict("logsigmoid", "LogSigmoid", 49, widen=True)
def logsigmoid(x: Array) -> Array:
    """log(sigmoid(x))."""
    return -softplus(-x)


@transform(
    "hardsigmoid", legacy=legacy("HardSigmoid", transform_strict=(36, "hard_sigmoid")), **_SMOOTH
)
def hardsigmoid(x: Array) -> Array:
    """0.2 * x + 0.5, clipped to [0, 1]."""
    return 0.2 * (_saturate(x, 2.5) + 2.5)


def _saturate(x: Array, limit: float) -> Array:
    return jnp.where(x > limit, limit, jnp.where(x < -limit, -limit, x))


@transform("tanh", legacy=legacy("Tanh", transform_strict=29), **_SMOOTH)
def tanh(x: Array) -> Array:
    """The hyperbolic tangent."""
    return jnp.tanh(x)


@strict("scaled_tanh", "ScaledTanh", 2, "alpha beta", widen=True)
def scaled_tanh(x: Array, alpha: float, beta: float) -> Array:
    """alpha * tanh(beta * x)."""
    return alpha * tanh(beta * x)


@transform("hardtanh", dtypes=FLOATS, legacy=legacy("HardTanh", transform_strict=33))
def hardtanh(x: Array) -> Array:
    """x clipped to [-1, 1]."""
    return _saturate(x, 1.0)


@transform(
    "rationaltanh", legacy=legacy("RationalTanh", transform_strict=(37, "rational_tanh")), **_SMOOTH
)
def rationaltanh(x: Array) -> Array:
    """A rational approximation of 1.7159 * tanh(2x / 3)."""
    side = jnp.where(x < 0, -1, jnp.ones_like(x))
    # The curve is flat to any precision long before its fourth power would overflow.
    y = _saturate(side * x * (2 / 3), 2.0**14)
    growth = y + y**2 + 1.41645 * y**4
    return 1.7159 * side * growth / (1 + growth)


@transform(
    "rectifiedtanh",
    legacy=legacy("RectifiedTanh", transform_strict=(38, "rectified_tanh")),
    **_SMOOTH,
)
def rectifiedtanh(x: Array) -> Array:
    """max(tanh(x), 0)."""
    return relu(tanh(x))


@transform("softplus", legacy=legacy("SoftPlus", transform_strict=28), **_SMOOTH)
def softplus(x: Array) -> Array:
    """log(1 + exp(x))."""
    return with_slope(jax.nn.softplus, sigmoid)(x)


@transform("softsign", legacy=legacy("SoftSign", transform_strict=34), **_SMOOTH)
def softsign(x: Array) -> Array:
    """x / (1 + |x|)."""
    # The quotient rule would cancel for large x.
    return with_slope(jax.nn.soft_sign, lambda x: (1 + jnp.abs(x)) ** -2)(x)


@strict("swish", "Swish", 43, widen=True)
def swish(x: Array) -> Array:
    """x * sigmoid(x)."""
    return x * sigmoid(x)


@strict("mish", "Mish", 57, widen=True)
def mish(x: Array) -> Array:
    """x * tanh(softplus(x))."""
    return x * tanh(softplus(x))


@strict("gelu", "GELU", 53, widen=True)
def gelu(x: Array) -> Array:
    """x * sigmoid(1.702 * x), an approximation of the Gaussian error linear unit."""
    return x * sigmoid(1.702 * x)


@strict("precise_gelu", "PreciseGELU", 55, widen=True)
def precise_gelu(x: Array) -> Array:
    """x / 2 * (1 + tanh(sqrt(2 / pi) * (x + (0.044715 * x) ** 3))).

    ND4J cubes the coefficient along with x, unlike the usual tanh form, and so does this.
    """
    return x / 2 * (1 + tanh(math.sqrt(2 / math.pi) * (x + (0.044715 * x) ** 3)))


@strict("_precise_geluderivative", "PreciseGELUDerivative", 56, widen=True)
def precise_gelu_derivative(x: Array) -> Array:
    """ND4J's formula for the slope of `precise_gelu`, which is within 1e-4 of the true one."""
    curve = tanh(0.797885 * x + (0.0356774 * x) ** 3)
    return (1 + curve) / 2 + (0.398942 * x + (0.0535161 * x) ** 3) * (1 - curve**2)


declare_derivative("_tanhderivative", "TanhDerivative", 4, tanh)
declare_derivative("hardtanhderivative", "HardTanhDerivative", 5, hardtanh)
declare_derivative("_sigmoidderivative", "SigmoidDerivative", 6, sigmoid)
declare_derivative("softsignderivative", "SoftSignDerivative", 7, softsign)
declare_derivative("seluderivative", "SELUDerivative", 9, selu)
declare_derivative("hard_sigmoidderivative", "HardSigmoidDerivative", 10, hardsigmoid)
declare_derivative("rational_tanh_derivative", "RationalTanhDerivative", 11, rationaltanh)
declare_derivative("rectified_tanh_derivative", "RectifiedTanhDerivative", 12, rectifiedtanh)
declare_derivative("_swishderivative", "SwishDerivative", 13, swish)
declare_derivative("logsigmoid_derivative", "LogSigmoidDerivative", 17, logsigmoid)
declare_derivative("_geluderivative", "GELUDerivative", 54, gelu)
declare_derivative("_mishderivative", "MishDerivative", 58, mish)

_POINTWISE: dict[str, Any] = {"dtypes": FLOATS, "elementwise": True, "in_place": True}

declare_backprop("relu_bp", "relu", synonyms="ReluGrad", targs="cutoff", **_POINTWISE)
declare_backprop("relu6_bp", "relu6", targs="cutoff", **_POINTWISE)
declare_backprop("tanh_bp", "tanh", synonyms="TanhGrad", **_POINTWISE)
declare_backprop("softplus_bp", "softplus", synonyms="SoftplusGrad", **_POINTWISE)
declare_backprop("softsign_bp", "softsign", synonyms="SoftsignGrad", **_POINTWISE)
declare_backprop("prelu_bp", "prelu", in_place=2)
declare_backprop("crelu_bp", "crelu")
for _forward in (
    *("cube", "elu", "hardsigmoid", "hardtanh", "lrelu", "rationaltanh", "rectifiedtanh"),
    *("selu", "sigmoid", "thresholdedrelu"),
):
    declare_backprop(f"{_forward}_bp", _forward, **_POINTWISE)
