"""Powers, logarithms and other transcendental functions of two operands that broadcast."""

import jax
import jax.numpy as jnp
import numpy as np

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Array,
    OpStatus,
    check,
    declare_backprop,
    elementary,
    incomplete,
    legacy,
    numerics,
    require,
)
from opfuse_lowering.broadcasting import broadcastable

_CHEAP_EXPONENTS = {"y": elementary.is_cheap_exponent}


@broadcastable(
    "Pow",
    dtypes=NUMERIC,
    constant_scalars=_CHEAP_EXPONENTS,
    legacy=legacy("Pow", scalar=(31, "pow"), pairwise_transform=(4, "pow_pairwise"), broadcast=7),
)
def power(x: Array, y: Array) -> Array:
    """x ** y. Integers are exact until they wrap, and a negative power rounds toward zero."""
    if x.dtype not in FLOATS:
        return _integer_power(x, y, "x")
    return elementary.float_power(x, y) if isinstance(y, int | float) else _float_power(x, y)


@broadcastable(
    "reverse_pow", declarable=False, dtypes=NUMERIC, legacy=legacy("ReversePow", scalar=45)
)
def reverse_power(x: Array, y: Array) -> Array:
    """y ** x."""
    return _float_power(y, x) if x.dtype in FLOATS else _integer_power(y, x, "y")


@broadcastable(
    "pow_derivative",
    declarable=False,
    floating=True,
    widen=True,
    constant_scalars=_CHEAP_EXPONENTS,
    legacy=legacy(
        "PowDerivative", scalar=(32, "_powderivative"), pairwise_transform=31, broadcast=34
    ),
)
def power_derivative(x: Array, y: Array) -> Array:
    """y * x ** (y - 1), the derivative of x ** y by x. It is 0 where y is."""
    if not isinstance(y, int | float):
        return y * _float_power(x, jnp.where((x == 0) & (y == 0), 0, y - 1))
    is_cheap = elementary.is_cheap_exponent(y - 1) and y != 0
    return y * power(x, y - 1) if is_cheap else power_derivative(x, jnp.asarray(y, x.dtype))


@jax.custom_jvp
def _float_power(x: Array, y: Array) -> Array:
    return elementary.float_power(x, y)


@_float_power.defjvp
def _float_power_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The exponent gets no gradient from a base that has no logarithm."""
    (x, y), (dx, dy) = primals, tangents
    result = _float_power(x, y)
    by_exponent = jnp.where(x <= 0, 0, result * numerics.log(jnp.where(x <= 0, 1, x)))
    return result, power_derivative(x, y) * dx + by_exponent * dy


def _integer_power(base: Array, exponent: Array | float, argument: str) -> Array:
    if isinstance(exponent, int | float):
        cause = f"{exponent} cannot be held by the array's dtype, {base.dtype}; cast the array"
        fits = exponent % 1 == 0 and exponent >= np.iinfo(base.dtype).min
        require(fits, "y", cause, OpStatus.BAD_ARGUMENTS)
        if exponent >= 0:
            return jax.lax.integer_pow(base, int(exponent))
        exponent = jnp.asarray(int(exponent), base.dtype)
    check(
        (base != 0) | (exponent >= 0), argument, "integer division by zero: 0 to a negative power"
    )
    result = numerics.integer_power(base, exponent)
    return jnp.where((exponent < 0) & (jnp.abs(base) != 1), 0, result)


declare_backprop("Pow_bp", "Pow")


@broadcastable(
    "log_x",
    declarable=False,
    floating=True,
    widen=True,
    legacy=legacy("LogX", scalar=(38, "log_x")),
)
def log_x(x: Array, y: Array) -> Array:
    """The logarithm of x to the base y."""
    return numerics.true_divide(numerics.log(x), numerics.log(y))


@broadcastable("tf_atan2", floating=True, widen=True)
def atan2(x: Array, y: Array) -> Array:
    """The arctangent of x / y, in the quadrant that their signs give."""
    return elementary.arctan2(x, y)


@broadcastable(
    "reverse_atan2",
    declarable=False,
    floating=True,
    widen=True,
    legacy=legacy("Atan2", scalar=26, pairwise_transform=16, broadcast=26),
)
def reverse_atan2(x: Array, y: Array) -> Array:
    """The angle of the point (x, y): the arctangent of y / x, in its quadrant."""
    return elementary.arctan2(y, x)


@broadcastable(
    "igamma",
    dtypes=FLOATS,
    widen=True,
    legacy=legacy("IGamma", scalar=47, pairwise_transform=39, broadcast=32),
)
def igamma(x: Array, y: Array) -> Array:
    """The regularised lower incomplete gamma function of shape x, integrated up to y."""
    return incomplete.gamma(x, y, upper=False)


@broadcastable(
    "igammac",
    dtypes=FLOATS,
    widen=True,
    legacy=legacy("IGammac", scalar=48, pairwise_transform=40, broadcast=33),
)
def igammac(x: Array, y: Array) -> Array:
    """The regularised upper incomplete gamma function of shape x, integrated from y."""
    return incomplete.gamma(x, y, upper=True)
