"""Elementary functions of one array: ND4J's legacy transform families."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy import special

from opfuse_lowering import FLOATS, Array, check, declare, elementary, legacy, numerics
from opfuse_lowering.declaration import Function
from opfuse_lowering.dtypes import float_result
from opfuse_lowering.ops.reductions import absolute_value


def transform(name: str, **options: Any) -> Callable[[Function], Function]:
    """Declare an elementwise function of x."""
    return declare(name, **{"elementwise": True, "in_place": True, **options})


def strict(
    name: str, legacy_name: str, number: int, extra: str = "", **options: Any
) -> Callable[[Function], Function]:
    """Declare a function of floats that ND4J has only in its strict family."""
    forms = legacy(legacy_name, extra=extra, transform_strict=number)
    return transform(name, declarable=False, dtypes=FLOATS, targs=extra, legacy=forms, **options)


def same(
    name: str, legacy_name: str, number: int | tuple[int, str], **options: Any
) -> Callable[[Function], Function]:
    """Declare a function of the same-dtype family. Bools reach it as 0 and 1."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def in_own_dtype(x: Array) -> Array:
            return function(x.astype(jnp.int8) if x.dtype == bool else x).astype(x.dtype)

        defaults = {"declarable": False, "legacy": legacy(legacy_name, transform_same=number)}
        transform(name, **defaults | options)(in_own_dtype)
        return function

    return decorate


def with_slope(
    function: Callable[[Array], Array], slope: Callable[[Array], Array]
) -> Callable[[Array], Array]:
    """An elementwise `function` whose derivative is `slope`."""
    ruled = jax.custom_jvp(function)
    ruled.defjvps(lambda tangent, _, x: tangent * slope(x))
    return ruled


def declare_derivative(
    name: str, legacy_name: str, number: int, function: Callable[[Array], Array]
) -> None:
    """Declare the slope of `function`, as an op of the strict family."""
    doc = f"The derivative of `{function.__name__}` at x."

    @strict(name, legacy_name, number, widen=True, doc=doc)
    def derivative(x: Array) -> Array:
        return slope_at(function, x)


def slope_at(function: Callable[[Array], Array], x: Array) -> Array:
    """The derivative of an elementwise function. Where x is NaN it is NaN, on a flat piece too."""
    return jnp.where(x != x, x, jax.jvp(function, (x,), (jnp.ones_like(x),))[1])


def cast_like(x: Array, scalar: Array | float) -> Array:
    """`scalar` in x's dtype, as ND4J casts it: an integer array drops the fraction."""
    return jnp.asarray(scalar).astype(x.dtype)


@same("abs", "Abs", 0)
def absolute(x: Array) -> Array:
    """|x|, whose gradient at 0 is 0."""
    return absolute_value(x)


@same("sign", "Sign", 1)
def sign(x: Array) -> Array:
    """-1, 0 or 1, by the sign of x."""
    return jnp.sign(x)


@same("set_ones", "Ones", 2, shape_only=True, accepts_nonfinite=True)
def set_ones(x: Array) -> Array:
    """1 in place of each element."""
    return jnp.ones_like(x)


@same("neg", "Neg", 3)
def neg(x: Array) -> Array:
    """-x."""
    return -x


@same("round", "Round", 4)
def round_half_away(x: Array) -> Array:
    """The nearest integer. Halves go away from zero; `rint` sends them to the even one."""
    return lax.round(x) if x.dtype in FLOATS else x


@same(
    "timesoneminus",
    "TimesOneMinus",
    5,
    legacy=[
        *legacy("TimesOneMinus", transform_same=5),
        *legacy("SpecialDerivative", transform_strict=18),
    ],
)
def timesoneminus(x: Array) -> Array:
    """x * (1 - x): the slope of a sigmoid whose value is x."""
    return x * (1 - x)


@same("cube", "Cube", (6, "cube"), declarable=True, widen=True)
def cube(x: Array) -> Array:
    """x * x * x."""
    return lax.integer_pow(numerics.opaque(x), 3)


@same("oneminus", "OneMinus", 7)
def oneminus(x: Array) -> Array:
    """1 - x."""
    return 1 - numerics.opaque(x)


@same("Reciprocal", "Reciprocal", 11, synonyms="reciprocal")
def reciprocal(x: Array) -> Array:
    """1 / x. Integers round toward zero, and fail on 0."""
    if x.dtype in FLOATS:
        return numerics.opaque(1 / numerics.opaque(x))
    check(x != 0, "x", "integer division by zero")
    return lax.div(jnp.ones_like(x), x)


@same("square", "Square", (12, "square"), declarable=True)
def square(x: Array) -> Array:
    """x * x."""
    return jnp.square(numerics.opaque(x))


@same("ceil", "Ceiling", 17)
def ceil(x: Array) -> Array:
    """The smallest integer that is at least x."""
    return jnp.ceil(x)


@same("Floor", "Floor", (18, "floor"), declarable=True, synonyms="floor")
def floor(x: Array) -> Array:
    """The largest integer that is at most x."""
    return jnp.floor(x)


@transform("rint", dtypes=FLOATS, legacy=legacy("Rint", transform_strict=48))
def rint(x: Array) -> Array:
    """The nearest integer. Halves go to the even one."""
    return jnp.rint(x)


@transform("sqrt", declarable=False, legacy=legacy("Sqrt", transform_float=1))
def sqrt(x: Array) -> Array:
    """The square root; in float32 unless x is floating."""
    return numerics.opaque(numerics.sqrt(x.astype(float_result(x.dtype))))


@transform("rsqrt", declarable=False, legacy=legacy("RSqrt", transform_float=3))
def rsqrt(x: Array) -> Array:
    """1 / sqrt(x); in float32 unless x is floating."""
    return numerics.opaque(elementary.float_power(x.astype(float_result(x.dtype)), -0.5))


@transform("Log1p", synonyms="log1p", dtypes=FLOATS, legacy=legacy("Log1p", transform_strict=44))
def log1p(x: Array) -> Array:
    """log(1 + x), accurate for small x."""
    return jnp.log1p(x)


def _declare_elementary(
    name: str, legacy_name: str, number: int, function: Callable[[Array], Array], doc: str
) -> None:
    @strict(name, legacy_name, number, doc=doc)
    def applied(x: Array) -> Array:
        return function(x)


_declare_elementary("exp", "Exp", 23, numerics.exp, "e to the power x.")
_declare_elementary("expm1", "Expm1", 51, jnp.expm1, "exp(x) - 1, accurate for small x.")
_declare_elementary("log", "Log", 24, numerics.log, "The natural logarithm.")
_declare_elementary("sin", "Sin", 27, elementary.sin, "The sine of x, in radians.")
_declare_elementary("cos", "Cosine", 22, elementary.cos, "The cosine of x, in radians.")
_declare_elementary("tan", "Tan", 41, elementary.tan, "The tangent of x, in radians.")
_declare_elementary("asin", "ASin", 31, elementary.arcsin, "The inverse sine.")
_declare_elementary("acos", "ACos", 30, elementary.arccos, "The inverse cosine.")
_declare_elementary("atan", "ATan", 32, elementary.arctan, "The inverse tangent.")
_declare_elementary("sinh", "Sinh", 39, jnp.sinh, "The hyperbolic sine.")
_declare_elementary("cosh", "Cosh", 40, jnp.cosh, "The hyperbolic cosine.")
_declare_elementary("asinh", "ASinh", 47, jnp.arcsinh, "The inverse hyperbolic sine.")
_declare_elementary("acosh", "ACosh", 46, jnp.arccosh, "The inverse hyperbolic cosine.")
_declare_elementary("atanh", "ATanh", 52, jnp.arctanh, "The inverse hyperbolic tangent.")
_declare_elementary("erf", "Erf", 45, special.erf, "The error function.")
_declare_elementary("erfc", "Erfc", 50, special.erfc, "1 - erf(x), accurate for large x.")

declare_derivative("tanderivative", "TanDerivative", 8, elementary.tan)
declare_derivative("asinh_derivative", "ASinhDerivative", 15, jnp.arcsinh)
declare_derivative("sinh_derivative", "SinhDerivative", 16, jnp.sinh)
declare_derivative("cubederivative", "CubeDerivative", 21, cube)


@strict("acosh_derivative", "ACoshDerivative", 14, widen=True)
def acosh_derivative(x: Array) -> Array:
    """The derivative of `acosh` at x. Unlike JAX's, it is NaN below -1 too, as `acosh` is."""
    return rsqrt(x - 1) * rsqrt(x + 1)


@strict("affine", "Affine", 3, "scale shift", widen=True)
def affine(x: Array, scale: float, shift: float) -> Array:
    """scale * x + shift."""
    return scale * x + shift


def _declare_predicate(
    name: str, legacy_name: str, number: int, test: Callable[[Array], Array], doc: str
) -> None:
    forms, screens = legacy(legacy_name, transform_bool=number), test in _SCREENS

    @transform(name, declarable=False, legacy=forms, accepts_nonfinite=screens, doc=doc)
    def predicate(x: Array) -> Array:
        return test(x)


def _is_inf_or_nan(x: Array) -> Array:
    return ~jnp.isfinite(x)


_SCREENS = (jnp.isinf, jnp.isnan, jnp.isfinite, _is_inf_or_nan)  # they exist to meet such values

_declare_predicate("isinf", "IsInf", 1, jnp.isinf, "Whether each element is infinite.")
_declare_predicate("isnan", "IsNan", 2, jnp.isnan, "Whether each element is NaN.")
_declare_predicate("isfinite", "IsFinite", 3, jnp.isfinite, "Whether each element is finite.")
_declare_predicate("is_inf_or_nan", "IsInfOrNan", 4, _is_inf_or_nan, "The opposite of `isfinite`.")
_declare_predicate("is_positive", "IsPositive", 6, lambda x: x > 0, "x > 0.")
_declare_predicate("bool_not", "Not", 7, jnp.logical_not, "Whether each element is false or 0.")
_declare_predicate("is_negative", "IsNegative", 8, lambda x: x < 0, "x < 0.")
