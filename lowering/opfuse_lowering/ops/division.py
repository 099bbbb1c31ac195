"""Quotients and remainders of two operands that broadcast. The result has x's dtype.

An integer divisor of zero fails the op.
"""

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Array,
    check,
    declare,
    declare_backprop,
    elementary,
    legacy,
    numerics,
)
from opfuse_lowering.backprop import pull_back
from opfuse_lowering.broadcasting import broadcastable, require_broadcast
from opfuse_lowering.dtypes import float_result


def _operands(x: Array, y: Array, argument: str = "y", whole: bool = False) -> list[Array]:
    """The dividend and divisor in one shape. `whole` drops their fractions, as if integers."""
    if whole and x.dtype in FLOATS:
        x, y = jnp.trunc(x), jnp.trunc(y)
    operands = list(jnp.broadcast_arrays(x, y))
    if (whole or x.dtype not in FLOATS) and operands[0].size:
        hint = ", once its fraction is dropped" if x.dtype in FLOATS else ""
        check(y != 0, argument, f"integer division by zero{hint}")
    return operands


def quotient(x: Array, y: Array) -> Array:
    """x / y, for operands of one shape and dtype. Nothing checks an integer divisor."""
    return numerics.true_divide(x, y) if x.dtype in FLOATS else lax.div(x, y)


@broadcastable(
    "divide",
    synonyms="Div",
    dtypes={"y": NUMERIC},
    legacy=legacy(
        "Divide", scalar=(3, "div_scalar"), pairwise_transform=2, broadcast=(3, "broadcastdiv")
    ),
)
def divide(x: Array, y: Array) -> Array:
    """x / y. Integers round toward zero, and fail on a zero divisor."""
    return quotient(*_operands(x, y))


@broadcastable(
    "reversedivide",
    synonyms="RDiv",
    dtypes={"x": NUMERIC},
    legacy=legacy(
        "ReverseDivide",
        scalar=(4, "rdiv_scalar"),
        pairwise_transform=11,
        broadcast=(4, "broadcastrdiv"),
    ),
)
def reverse_divide(x: Array, y: Array) -> Array:
    """y / x. Integers round toward zero, and fail on a zero divisor."""
    return quotient(*_operands(y, x, "x"))


@broadcastable("realdiv", synonyms="RealDiv", dtypes={"x": FLOATS})
def real_divide(x: Array, y: Array) -> Array:
    """x / y, for a floating x."""
    return divide(x, y)


@broadcastable(
    "divide_no_nan",
    dtypes={"y": NUMERIC},
    legacy=[
        *legacy("DivideNoNan", scalar=46, pairwise_transform=38, broadcast=31),
        *legacy("SafeDivide", scalar=23, pairwise_transform=22, broadcast=21),
    ],
)
def divide_no_nan(x: Array, y: Array) -> Array:
    """x / y, but 0 wherever y is 0."""
    is_zero = y == 0
    return quotient(*jnp.broadcast_arrays(jnp.where(is_zero, 0, x), jnp.where(is_zero, 1, y)))


@broadcastable(
    "floordiv",
    dtypes={"y": NUMERIC},
    widen=True,
    legacy=legacy("FloorDiv", scalar=20, pairwise_transform=18, broadcast=19),
)
def floor_divide(x: Array, y: Array) -> Array:
    """x / y, rounded down."""
    return jnp.floor(divide(x, y)) if x.dtype in FLOATS else jnp.floor_divide(*_operands(x, y))


@broadcastable(
    "truncatediv",
    widen=True,
    legacy=legacy("TruncateDiv", scalar=19, pairwise_transform=17, broadcast=23),
)
def truncate_divide(x: Array, y: Array) -> Array:
    """The quotient of the whole parts of x and y, rounded toward zero."""
    ratio = quotient(*_operands(x, y, whole=True))
    return jnp.trunc(ratio) if x.dtype in FLOATS else ratio


@broadcastable(
    "floormod",
    dtypes={"y": NUMERIC},
    legacy=legacy("FloorMod", scalar=21, pairwise_transform=19, broadcast=18),
)
def floor_mod(x: Array, y: Array) -> Array:
    """The remainder of x / y that has y's sign, as Python's `%` gives."""
    return elementary.floor_mod(*_operands(x, y))


@broadcastable(
    "fmod",
    declarable=False,
    legacy=legacy("FMod", scalar=(18, "fmod_scalar"), pairwise_transform=(15, "fmod")),
)
def fmod(x: Array, y: Array) -> Array:
    """The remainder of x / y that has x's sign, as C's `fmod` gives."""
    return elementary.fmod(*_operands(x, y))


@broadcastable("mod", legacy=legacy("Mod", scalar=15, pairwise_transform=23, broadcast=22))
def mod(x: Array, y: Array) -> Array:
    """The remainder of x / y. It has y's sign for floats, but x's for integers."""
    return floor_mod(x, y) if x.dtype in FLOATS else fmod(x, y)


@broadcastable(
    "truncate_mod", declarable=False, legacy=legacy("TruncateMod", scalar=43, pairwise_transform=36)
)
def truncate_mod(x: Array, y: Array) -> Array:
    """The remainder, with x's sign, of the whole part of x divided by that of y."""
    return elementary.fmod(*_operands(x, y, whole=True))


@broadcastable(
    "reversemod", legacy=legacy("ReverseMod", scalar=16, pairwise_transform=21, broadcast=20)
)
def reverse_mod(x: Array, y: Array) -> Array:
    """The remainder, with y's sign, of the whole part of y divided by that of x."""
    return elementary.fmod(*_operands(y, x, "x", whole=True))


@broadcastable(
    "remainder",
    declarable=False,
    legacy=legacy(
        "Remainder", scalar=(17, "remainder_scalar"), pairwise_transform=(14, "remainder")
    ),
)
def remainder(x: Array, y: Array) -> Array:
    """IEEE 754's remainder: x less the nearest multiple of y, and the even one at a tie."""
    x, y = _operands(x, y)
    rest, step = elementary.fmod(x, y), jnp.abs(y)
    is_odd = (
        jnp.abs(elementary.fmod(x, 2 * y)) >= step
        if x.dtype in FLOATS
        else (lax.div(x, y) & 1) == 1
    )
    behind, ahead = jnp.abs(rest), step - jnp.abs(rest)
    rounds_up = (behind > ahead) | ((behind == ahead) & is_odd)
    return jnp.where(rounds_up, rest - jnp.sign(rest) * step, rest)


for _forward in ("divide", "reversedivide", "realdiv", "floordiv"):
    declare_backprop(f"{_forward}_bp", _forward)


# ND4J's gradient ops for remainders are not the derivatives, so they cannot come from `jax.vjp`.


def _sum_to_operands(x: Array, y: Array, gradient: Array) -> tuple[Array, ...]:
    """`gradient`, checked and summed over the axes along which each operand is broadcast."""
    require_broadcast(x, y)
    dtype = float_result(gradient.dtype)
    floats = [a if a.dtype in FLOATS else a.astype(dtype) for a in (x, y)]
    return pull_back(jnp.add, floats, [gradient])


@declare("mod_bp")
@declare("reversemod_bp")
def no_gradient(x: Array, y: Array, gradient: Array) -> tuple[Array, ...]:
    """Zeros shaped like x and y, as in ND4J. `jax.grad` of the forward op gives the derivative."""
    return tuple(map(jnp.zeros_like, _sum_to_operands(x, y, gradient)))


@declare("floormod_bp")
def floor_mod_bp(x: Array, y: Array, gradient: Array) -> tuple[Array, Array]:
    """ND4J's rule: the gradient for x, and for y the gradient times the remainder, taken at index 0
    of any axes that y lacks. `jax.grad` of `floormod` gives the derivative."""
    for_x, _ = _sum_to_operands(x, y, gradient)
    rest = floor_mod(x.astype(for_x.dtype), y.astype(for_x.dtype))
    weighted = _sum_to_operands(rest, y, gradient)[0] * rest
    first = weighted[(slice(1),) * (weighted.ndim - y.ndim)]
    return for_x, _sum_to_operands(first, y, first)[1]
