"""The gamma function's relatives."""

import jax.numpy as jnp
from jax import lax
from jax.scipy import special

from opfuse_lowering import FLOATS, Array, check, declare, require_shape
from opfuse_lowering.dtypes import available
from opfuse_lowering.ops.unary import transform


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
    return lax.betainc(_widest(a), _widest(b), _widest(x)).astype(x.dtype)


def _widest(x: Array) -> Array:
    """Factorials overflow float32, and their logarithms cancel, long before the results do."""
    return x.astype(available(float))
