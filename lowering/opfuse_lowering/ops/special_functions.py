"""The gamma function's relatives."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.scipy import special

from opfuse_lowering import FLOATS, Array, check, declare, require, require_shape
from opfuse_lowering.dtypes import available
from opfuse_lowering.ops.unary import transform

_MAX_TERM_PAIRS = 1_000_000  # it needs no more than about the root of the larger shape


@transform("lgamma", dtypes=FLOATS, widen=True)
def lgamma(x: Array) -> Array:
    """log |gamma(x)|."""
    return lax.lgamma(x)


@declare("digamma", dtypes=FLOATS, widen=True, elementwise=True)
def digamma(x: Array) -> Array:
    """The derivative of `lgamma`; +inf at its poles, which are 0 and the negative integers."""
    return jnp.where((x <= 0) & (x - jnp.floor(x) == 0), jnp.inf, lax.digamma(x))


@declare("polygamma", synonyms="PolyGamma polyGamma", dtypes=FLOATS, widen=True, elementwise=True)
def polygamma(n: Array, x: Array) -> Array:
    """The n-th derivative of `digamma` at x > 0; NaN for a fractional n, which has no gradient."""
    require_shape(x, "x", n.shape)
    check(~(n < 0), "n", "expected no negative value")
    check(x > 0, "x", "expected positive values")
    return lax.polygamma(_widest(lax.stop_gradient(n)), _widest(x)).astype(x.dtype)


@declare("zeta", synonyms="Zeta", dtypes=FLOATS, widen=True, elementwise=True)
def zeta(x: Array, q: Array) -> Array:
    """Hurwitz's zeta function, the sum of (q + k) ** -x over k >= 0, for x > 1 and q > 0."""
    require_shape(q, "q", x.shape)
    check(x > 1, "x", "expected values above 1")
    check(q > 0, "q", "expected positive values")
    return special.zeta(x, q)


@declare("betainc", synonyms="BetaInc betaInc", dtypes=FLOATS, widen=True, elementwise=True)
def betainc(a: Array, b: Array, x: Array) -> Array:
    """The regularised incomplete beta function, for a, b > 0 and x in [0, 1].

    Only x can be differentiated by.
    """
    require_shape(b, "b", a.shape)
    require_shape(x, "x", a.shape)
    check(a > 0, "a", "expected positive values")
    check(b > 0, "b", "expected positive values")
    check((x >= 0) & (x <= 1), "x", "expected values in [0, 1]")
    tolerance = max(jnp.finfo(x.dtype).eps / 1000, 2 * jnp.finfo(available(float)).eps)
    return _incomplete_beta(_widest(a), _widest(b), _widest(x), float(tolerance)).astype(x.dtype)


@partial(jax.custom_jvp, nondiff_argnums=(3,))
def _incomplete_beta(a: Array, b: Array, x: Array, tolerance: float) -> Array:
    """By its continued fraction. JAX's always runs to its last term, too early for large shapes."""
    is_mirrored = x > (a + 1) / (a + b + 2)
    a, b, x = (jnp.where(is_mirrored, *pair) for pair in ((b, a), (a, b), (1 - x, x)))

    def advance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        """Two more terms. The last two convergents are kept with the later denominator as 1."""
        m, numerator, denominator, value, is_moving = state
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        numerator, denominator = value + odd * numerator, 1 + odd * denominator
        scale = 1 / (denominator + even)
        following = (numerator + even * value) * scale
        is_moving &= jnp.abs(following - value) > tolerance * jnp.abs(following)
        return m + 1, numerator * scale, denominator * scale, following, is_moving

    zeros, ones = jnp.zeros_like(x), jnp.ones_like(x)
    start: tuple[Array, ...] = jnp.zeros((), x.dtype), zeros, ones, ones, ones > 0
    fraction = lax.while_loop(lambda s: s[-1].any() & (s[0] < _MAX_TERM_PAIRS), advance, start)[3]
    logarithm = (
        a * jnp.log(x) + b * jnp.log1p(-x) + lax.lgamma(a + b) - lax.lgamma(a) - lax.lgamma(b)
    )
    result = jnp.exp(logarithm) * fraction / a
    # An infinite shape puts all the weight at one end.
    result = jnp.where(jnp.isinf(a) | jnp.isinf(b), jnp.isinf(b) & (x > 0) | (x == 1), result)
    return jnp.where(is_mirrored, 1 - result, result)


@partial(_incomplete_beta.defjvp, symbolic_zeros=True)
def _incomplete_beta_jvp(
    tolerance: float, primals: tuple[Array, ...], tangents: tuple[Any, ...]
) -> tuple[Array, Array]:
    (a, b, x), (da, db, dx) = primals, tangents
    is_fixed = isinstance(da, SymbolicZero) and isinstance(db, SymbolicZero)
    require(is_fixed, None, "it has a gradient only by x")
    return _incomplete_beta(a, b, x, tolerance), jax.jvp(partial(lax.betainc, a, b), (x,), (dx,))[1]


def _widest(x: Array) -> Array:
    """Factorials overflow float32, and their logarithms cancel, long before the results do."""
    return x.astype(available(float))
