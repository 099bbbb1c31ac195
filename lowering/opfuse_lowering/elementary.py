"""Elementary functions that XLA's CPU back end leaves to C's scalar ones, in forms that vectorise.

Each is within a few units in the last place over the whole range, and has C's special values.
"""

import math
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from opfuse_lowering import fast_paths
from opfuse_lowering.dtypes import accumulator, available
from opfuse_lowering.numerics import opaque, sqrt, true_divide
from opfuse_lowering.versions import BEFORE_JAX_0_12

MIN_SIZE = 4096  # below it, the longer compile is never repaid

_SINGLE, _DOUBLE = np.dtype("float32"), np.dtype("float64")
_BOTH = _SINGLE, _DOUBLE

_TURNS_PER_RADIAN = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E4107F9458EAF7AEF158  # / 2**256
# In parts of 29 bits, whose products with a float32 are exact in float64; then the rest.
_TURN_PARTS = [(_TURNS_PER_RADIAN >> 256 - n) % 2**29 / 2**n for n in range(29, 146, 29)]
_TURN_PARTS.append(_TURNS_PER_RADIAN % 2**111 / 2**256)

_MAX_EXACT_QUOTIENT = 2.0**25
_MIN_SPLIT_DIVISOR = 1e-270  # the low part of a smaller one would flush to zero

Function = Callable[..., Array]


def differentiated_as(value: Function, model: Function, slope: Function | None = None) -> Function:
    """`value`, with the derivative of `model`, which is the same function; or else with `slope`."""
    function = jax.custom_jvp(lambda *operands: value(*operands))

    @partial(function.defjvp, symbolic_zeros=True)
    def _(primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
        if slope:
            return function(*primals), tangents[0] * slope(*primals)
        # A constant operand must stay out of it, or its zero tangent could meet an infinite slope.
        varied = [i for i, dx in enumerate(tangents) if not isinstance(dx, SymbolicZero)]

        def of_varied(*values: Array) -> Array:
            return model(
                *(dict(enumerate(primals)) | dict(zip(varied, values, strict=True))).values()
            )

        points, directions = ([each[i] for i in varied] for each in (primals, tangents))
        return function(*primals), jax.jvp(of_varied, points, directions)[1]

    return function


def _vectorised(
    fast: Function,
    portable: Function,
    dtypes: Collection[np.dtype],
    slope: Function | None = None,
) -> Function:
    """`portable`, computed by `fast` for large arrays of `dtypes`. The derivative is the same."""
    chosen = differentiated_as(partial(fast_paths.on_cpu, fast, portable), portable, slope)

    @wraps(portable, assigned=["__name__"], updated=[])
    def function(*operands: Any) -> Array:
        dtype = jnp.result_type(*operands)
        is_large = any(fast_paths.is_large(jnp.asarray(x), MIN_SIZE) for x in operands)
        if not (is_large and dtype in dtypes and available(_DOUBLE) == _DOUBLE):
            return portable(*operands)
        return chosen(*jnp.broadcast_arrays(*(jnp.asarray(x, dtype) for x in operands)))

    return function


def polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """c0 + c1 x + ..., unrolled: `jnp.polyval` is a loop, which does not fuse."""
    total = jnp.full_like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _odd_series(x: Array, coefficients: Sequence[float]) -> Array:
    """x + c0 x³ + c1 x⁵ + ..."""
    return x + x * (x * x) * polynomial(x * x, coefficients)


def _nearest(x: Array) -> Array:
    return lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)


def _sine(x: Array, shift: float) -> Array:
    """The sine of a float32 plus `shift` turns. Whole turns go exactly, however large x is."""
    products = [x.astype(_DOUBLE) * part for part in _TURN_PARTS]
    turns = sum((opaque(p) - _nearest(p) for p in products[:-1]), products[-1]) + shift
    halves = _nearest(2 * turns)
    angle = ((opaque(turns) - halves / 2) * math.tau).astype(_SINGLE)
    sine = _odd_series(angle, [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, 7)])
    return jnp.clip(jnp.where(halves.astype(np.int32) & 1, -sine, sine), -1, 1)


def _sin(x: Array) -> Array:
    return jnp.where(x == 0, x, _sine(x, 0))


def _cos(x: Array) -> Array:
    return jnp.where(x == 0, 1, _sine(x, 0.25))


def _arctan2(y: Array, x: Array) -> Array:
    across, along = jnp.abs(y), jnp.abs(x)
    is_steep = across > along
    low, high = jnp.where(is_steep, along, across), jnp.where(is_steep, across, along)
    # Measure from the nearest multiple of 45°, with one division that cannot overflow.
    is_diagonal = low > math.tan(math.pi / 8) * high
    scale = jnp.where(high > 1, 0.5, jnp.where(high < 2**-60, 2.0**60, jnp.ones_like(high)))
    rise = jnp.where(is_diagonal, jnp.where(low == high, 0, low * scale - high * scale), low)
    run = jnp.where(is_diagonal, low * scale + high * scale, jnp.where(high == 0, 1, high))
    is_level = jnp.isinf(high) & (low == low)
    terms = range(1, 9 if x.dtype == _SINGLE else 21)
    angle = _odd_series(rise / run, [(-1) ** k / (2 * k + 1) for k in terms])
    angle = jnp.where(is_level, jnp.where(low == high, math.pi / 4, 0), angle)
    angle = jnp.where(is_diagonal, angle + math.pi / 4, angle)
    angle = jnp.where(is_steep, math.pi / 2 - angle, angle)
    return jnp.copysign(jnp.where(jnp.signbit(x), math.pi - angle, angle), y)


def _other_side(x: Array) -> Array:
    return sqrt((1 - opaque(x)) * (1 + opaque(x)))


def _wide_log(x: Array) -> Array:
    """The logarithm of a float32 that is not negative, in float64 and to eleven digits."""
    bits = x.view(np.int32)
    exponent = (bits - np.float32(math.sqrt(0.5)).view(np.int32)) >> 23
    excess = opaque((bits - (exponent << 23)).view(_SINGLE) - 1).astype(_DOUBLE)
    logarithm = excess * polynomial(excess, _log_series()) + exponent.astype(_DOUBLE) * math.log(2)
    return jnp.where(x == 0, -np.inf, jnp.where(x < np.inf, logarithm, x))


@cache
def _log_series() -> list[float]:
    """log(1 + x) / x as a polynomial. A series that needs a division would split the kernel."""
    domain = math.sqrt(0.5) - 1, math.sqrt(2) - 1
    fitted = np.polynomial.Chebyshev.interpolate(lambda x: np.log1p(x) / x, 13, domain)
    return list(fitted.convert(kind=np.polynomial.Polynomial).coef.real)


def _narrow_exp(x: Array) -> Array:
    """The exponential of a float64, as a float32."""
    x = jnp.where(x < -120, -120, jnp.where(x > 120, 120, x))
    doublings = _nearest(x * (1 / math.log(2)))
    rest = polynomial(x - doublings * math.log(2), [1 / math.factorial(k) for k in range(10)])
    # Adding 2**52 leaves an integer in the low bits, from where it moves to the exponent's.
    scale = ((doublings + (2.0**52 + 1023)).view(np.int64) << 52).view(_DOUBLE)
    return (rest * scale).astype(_SINGLE)


def _power(x: Array, y: Array) -> Array:
    magnitude = _narrow_exp(y.astype(_DOUBLE) * _wide_log(jnp.abs(x)))
    is_whole = y == jnp.floor(y)
    is_odd = is_whole & (y / 2 != jnp.floor(y / 2))
    result = jnp.where(jnp.signbit(x) & is_odd, -magnitude, magnitude)
    result = jnp.where((x < 0) & (x > -np.inf) & ~is_whole, np.nan, result)
    return jnp.where((y == 0) | (x == 1) | ((x == -1) & jnp.isinf(y)), 1, result)


def _fmod(x: Array, y: Array) -> Array:
    """Exact, as C's is. One huge quotient sends the whole array the slow way."""

    def by_quotient(x: Array, y: Array) -> Array:
        dividend, divisor = jnp.abs(x).astype(_DOUBLE), jnp.abs(y).astype(_DOUBLE)
        quotient = jnp.floor(true_divide(dividend, divisor))
        # Each half of the divisor has an exact product with the quotient.
        high = (divisor.view(np.int64) & -(2**27)).view(_DOUBLE)
        rest = opaque(dividend - quotient * high) - quotient * (divisor - high)
        rest = jnp.where(rest < 0, rest + divisor, rest)  # the quotient was rounded up
        return jnp.where(dividend < divisor, x, jnp.copysign(rest.astype(x.dtype), x))

    is_hard = (jnp.abs(x) / _MAX_EXACT_QUOTIENT > jnp.abs(y)) | (jnp.abs(y) < _MIN_SPLIT_DIVISOR)
    return lax.cond(jnp.any(is_hard & (y != 0)), lax.rem, by_quotient, x, y)


def _until_vectorised(*dtypes: np.dtype) -> tuple[np.dtype, ...]:
    """From JAX 0.12, XLA vectorises trigonometry itself, but for tan and atan2."""
    return dtypes if BEFORE_JAX_0_12 else ()


sin: Function = _vectorised(_sin, jnp.sin, _until_vectorised(_SINGLE), lambda x: cos(x))
cos: Function = _vectorised(_cos, jnp.cos, _until_vectorised(_SINGLE), lambda x: -sin(x))
tan: Function = _vectorised(
    lambda x: _sin(x) / _cos(x), jnp.tan, [_SINGLE], lambda x: 1 + tan(x) ** 2
)
arctan2 = _vectorised(_arctan2, jnp.arctan2, _BOTH)
arctan = _vectorised(lambda x: _arctan2(x, jnp.ones_like(x)), jnp.arctan, _until_vectorised(*_BOTH))
arcsin = _vectorised(lambda x: _arctan2(x, _other_side(x)), jnp.arcsin, _until_vectorised(*_BOTH))
arccos = _vectorised(lambda x: _arctan2(_other_side(x), x), jnp.arccos, _BOTH)
power = _vectorised(_power, jnp.power, [_SINGLE])
fmod = _vectorised(_fmod, jnp.fmod, _BOTH)


def floor_mod(x: Array, y: Array) -> Array:
    """The remainder that has y's sign."""
    if x.dtype.kind in "iu":
        return jnp.mod(x, y)
    rest = fmod(x, y)
    return jnp.where(((rest < 0) != (y < 0)) & (rest != 0), rest + y, rest)


def is_cheap_exponent(exponent: float) -> bool:
    """Whether to compile this exponent in: a general power costs ten times a few multiplies."""
    return abs(exponent) == 0.5 or (abs(exponent) <= 8 and exponent % 1 == 0)


def float_power(x: Array, y: Array | float) -> Array:
    """Floating x ** y, where y may be a Python number that `is_cheap_exponent`."""
    if not isinstance(y, int | float):
        return opaque(power(opaque(x), y))
    wide = x.astype(accumulator(x.dtype))
    magnitude = sqrt(wide) if abs(y) == 0.5 else lax.integer_pow(opaque(wide), int(abs(y)))
    return (magnitude if y >= 0 else 1 / opaque(magnitude)).astype(x.dtype)
