"""Arithmetic on two operands that broadcast. The result has the first operand's dtype."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    FLOATS,
    Array,
    OpStatus,
    check,
    declare,
    declare_backprop,
    legacy,
    numerics,
    require,
)
from opfuse_lowering.declaration import Function


def broadcastable(name: str, **options: Any) -> Callable[[Function], Function]:
    """Declare a function of x and y, which it receives in x's dtype, with shapes that broadcast."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def aligned(x: Array, y: Array, *parameters: Any) -> Array:
            if not isinstance(y, int | float):
                sizes = zip(reversed(x.shape), reversed(y.shape), strict=False)
                fits = all(m == n or 1 in (m, n) for m, n in sizes)
                cause = f"shapes {x.shape} and {y.shape} do not broadcast"
                require(fits, "y", cause, OpStatus.BAD_SHAPE)
                y = y.astype(x.dtype)
            return function(x, y, *parameters)

        declare(name, elementwise=True, in_place=True, **options)(aligned)
        return function

    return decorate


@broadcastable(
    "add",
    legacy=legacy(
        "Add", scalar=(0, "add_scalar"), pairwise_transform=0, broadcast=(0, "broadcastadd")
    ),
)
def add(x: Array, y: Array) -> Array:
    """x + y."""
    return x + y


@broadcastable(
    "multiply",
    synonyms="Mul",
    legacy=legacy(
        "Multiply", scalar=(2, "mul_scalar"), pairwise_transform=3, broadcast=(2, "broadcastmul")
    ),
)
def multiply(x: Array, y: Array) -> Array:
    """x * y."""
    return x * y


@broadcastable(
    "divide",
    synonyms="Div",
    legacy=legacy(
        "Divide", scalar=(3, "div_scalar"), pairwise_transform=2, broadcast=(3, "broadcastdiv")
    ),
)
def divide(x: Array, y: Array) -> Array:
    """x / y. Integers round toward zero, and fail on a zero divisor."""
    if x.dtype in FLOATS:
        return numerics.true_divide(x, y)
    x, y = jnp.broadcast_arrays(x, y)
    check(y != 0, "y", "integer division by zero")
    return x if x.dtype == bool else lax.div(x, y)


for _forward in ("add", "multiply", "divide"):
    declare_backprop(f"{_forward}_bp", _forward)
