"""Softmax and its logarithm, along one axis."""

from typing import Any

import jax.numpy as jnp

from opfuse_lowering import (
    FLOATS,
    Array,
    declare,
    declare_backprop,
    exponentials,
    normalize_axis,
    require_shape,
)

_ALONG_AN_AXIS: dict[str, Any] = {
    "dtypes": FLOATS,
    "widen": True,
    "in_place": True,
    "iargs": "axis",
}


def _axis_of(x: Array, axis: int) -> tuple[int, ...]:
    """A scalar counts as a vector of one element."""
    checked = normalize_axis(axis, max(x.ndim, 1))
    return (checked,) if x.ndim else ()


@declare("softmax", **_ALONG_AN_AXIS)
def softmax(x: Array, axis: int = -1) -> Array:
    """exp(x), scaled to sum to 1 along `axis`."""
    return exponentials.softmax(x, _axis_of(x, axis))


@declare("log_softmax", **_ALONG_AN_AXIS)
def log_softmax(x: Array, axis: int = -1) -> Array:
    """log(softmax(x)), with no underflow."""
    return exponentials.log_softmax(x, _axis_of(x, axis))


declare_backprop("softmax_bp", "softmax", in_place=True)


@declare("log_softmax_bp", **_ALONG_AN_AXIS)
def log_softmax_bp(x: Array, gradient: Array, axis: int = -1) -> Array:
    """gradient - sum(softmax(x) * gradient), as libnd4j computed it until 2021.

    That is not the gradient of `log_softmax`, which `jax.grad` gives.
    """
    require_shape(gradient, "gradient", x.shape)
    return gradient - jnp.sum(softmax(x, axis) * gradient, _axis_of(x, axis), keepdims=True)
