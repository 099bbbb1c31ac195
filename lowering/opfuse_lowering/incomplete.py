"""The regularised incomplete gamma and beta functions. JAX's go wrong for large shapes."""

import math
from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import special

from opfuse_lowering.dtypes import available
from opfuse_lowering.elementary import differentiated_as, polynomial

# For m = 0, 1, ..., the numerator and denominator of the terms 2m + 1 and 2m + 2.
Pair = Callable[[Array], tuple[tuple[Array, Array | float], ...]]

_MAX_PAIRS = 1_000_000  # it needs no more than about the root of the larger shape
_PAIRS_IN_A_PASS = 4  # over the whole array, in memory

_MAX_TINY_SHAPE = 1e-5
_MIN_STIRLING_SHAPE = 15
_STIRLING = 1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188
# The first two coefficients of Temme's expansion (DLMF 8.12), as series in eta.
_TEMME = (
    (-1 / 3, 1 / 12, -2 / 135, 1 / 864, 1 / 2835, -139 / 777600, 1 / 25515, -571 / 261273600),
    (-1 / 540, -1 / 288, 1 / 378, -77 / 77760, 1 / 4860),
)


def widest(x: Array) -> Array:
    """Factorials overflow float32, and their logarithms cancel, long before the results do."""
    return x.astype(available(float))


def gamma(a: Array, x: Array, upper: bool) -> Array:
    """The share of the gamma function of shape `a` that lies below x, or above it."""
    dtype = jnp.result_type(a, x)
    model = special.gammaincc if upper else special.gammainc
    function = differentiated_as(partial(_gamma, upper=upper, dtype=dtype), model)
    return function(*jnp.broadcast_arrays(widest(a), widest(x))).astype(dtype)


def _gamma(a: Array, x: Array, upper: bool, dtype: jnp.dtype) -> Array:
    excess = (x - a) / a
    decay = excess - jnp.where(excess > -0.5, jnp.log1p(excess), jnp.log(x / a))
    is_large = a >= (1e4 if dtype == jnp.float64 else 500)
    is_tail = x > jnp.where(is_large, a, a + 1)  # the smaller side is computed, and so keeps digits
    is_plain = (a > 0) & ~is_large & (x > 0) & (x < 1e6)
    shape, limit = jnp.where(is_plain, a, 1), jnp.where(is_plain, x, 0)
    side = _density(a, x, decay) * _gamma_fraction(shape, limit, is_tail & is_plain, dtype)
    side = jnp.where(is_large, _temme(a, decay, is_tail), side)
    is_tail = (is_tail | (a == 0)) & (x > 0)
    side = jnp.where((a == 0) | (x == 0) | jnp.isinf(a) | jnp.isinf(x), 0, side)
    is_defined = (a >= 0) & (x >= 0) & ((a > 0) | (x > 0)) & ~(jnp.isinf(a) & jnp.isinf(x))
    result = jnp.where(is_tail == upper, side, 1 - side)
    if upper:
        result = jnp.where(is_plain & ~is_tail & (a < _MAX_TINY_SHAPE), _tiny_tail(a, x), result)
    return jnp.where(is_defined, result, jnp.nan)


def _tiny_tail(a: Array, x: Array) -> Array:
    """One less the series DLMF 8.7.1, to second order in a: all but this much lies below x."""
    first, second = (
        x * polynomial(x, [(-1) ** n / (math.factorial(n) * n**power) for n in range(1, 15)])
        for power in (1, 2)
    )
    rest = second + first * first / 2 + math.pi**2 / 12
    return -jnp.expm1(a * (jnp.log(x) + jnp.euler_gamma + first - a * rest))


def _density(a: Array, x: Array, decay: Array) -> Array:
    """x ** a * exp(-x) / gamma(a), where `decay` is x / a - 1 - log(x / a)."""
    stirling = jnp.log(a / math.tau) / 2 - polynomial(1 / (a * a), _STIRLING) / a - a * decay
    direct = a * jnp.log(x) - x - lax.lgamma(a)
    return jnp.exp(jnp.where(a >= _MIN_STIRLING_SHAPE, stirling, direct))


def _temme(a: Array, decay: Array, is_tail: Array) -> Array:
    sign, distance = jnp.where(is_tail, 1, -1), jnp.sqrt(jnp.abs(decay))
    eta = sign * jnp.minimum(math.sqrt(2) * distance, 1)  # beyond which the result underflows
    first, second = (polynomial(eta, series) for series in _TEMME)
    correction = jnp.exp(-a * decay) / (math.sqrt(math.tau) * jnp.sqrt(a)) * (first + second / a)
    return lax.erfc(distance * jnp.sqrt(a)) / 2 + sign * correction


def _gamma_fraction(a: Array, x: Array, is_tail: Array, dtype: jnp.dtype) -> Array:
    """DLMF 8.9.1 below, and Legendre's fraction in the tail, with terms scaled not to overflow."""
    scale = 1 / (a + x + 1)

    def term(n: Array, below: Array) -> tuple[Array, Array]:
        numerator = jnp.where(is_tail, n * (a - n), below * x)
        return numerator * scale * scale, jnp.where(is_tail, x - a + 2 * n + 1, a + n) * scale

    def pair(m: Array) -> tuple[tuple[Array, Array], ...]:
        return term(2 * m + 1, -(a + m)), term(2 * m + 2, m + 1)

    return scale * _fraction(jnp.where(is_tail, x - a + 1, a) * scale, pair, dtype)


def beta(a: Array, b: Array, x: Array, dtype: jnp.dtype) -> Array:
    """To the precision of `dtype`, for operands that are as wide as can be."""
    is_mirrored = x > (a + 1) / (a + b + 2)
    a, b, x = (jnp.where(is_mirrored, *pair) for pair in ((b, a), (a, b), (1 - x, x)))

    def pair(m: Array) -> tuple[tuple[Array, float], ...]:
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        return (odd, 1.0), (even, 1.0)

    logarithm = (
        a * jnp.log(x) + b * jnp.log1p(-x) + lax.lgamma(a + b) - lax.lgamma(a) - lax.lgamma(b)
    )
    result = jnp.exp(logarithm) * _fraction(jnp.ones_like(x), pair, dtype, 1) / a
    # An infinite shape puts all the weight at one end.
    result = jnp.where(jnp.isinf(a) | jnp.isinf(b), jnp.isinf(b) & (x > 0) | (x == 1), result)
    return jnp.where(is_mirrored, 1 - result, result)


def _fraction(first: Array, pair: Pair, dtype: jnp.dtype, pairs: int = _PAIRS_IN_A_PASS) -> Array:
    """1 / (first + n1 / (d1 + n2 / (d2 + ...))), until no element moves as `dtype` would show."""
    tolerance = max(jnp.finfo(dtype).eps / 1000, 2 * jnp.finfo(first.dtype).eps)

    def advance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        """The last two convergents are kept with the later denominator as 1."""
        m, earlier_top, earlier_bottom, value, is_moving = state
        top, bottom = value, jnp.ones_like(value)
        for n, d in (term for step in range(pairs) for term in pair(m + step)):
            earlier_top, top = top, d * top + n * earlier_top
            earlier_bottom, bottom = bottom, d * bottom + n * earlier_bottom
        scale = 1 / bottom
        is_moving &= jnp.abs(top * scale - value) > tolerance * jnp.abs(top * scale)
        return m + pairs, earlier_top * scale, earlier_bottom * scale, top * scale, is_moving

    zeros, value = jnp.zeros_like(first), 1 / first
    start: tuple[Array, ...] = jnp.zeros((), first.dtype), zeros, value, value, zeros == 0
    return lax.while_loop(lambda s: s[-1].any() & (s[0] < _MAX_PAIRS), advance, start)[3]
