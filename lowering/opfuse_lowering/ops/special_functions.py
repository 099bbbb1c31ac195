"""The gamma function's relatives."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.scipy import special

from opfuse_lowering import FLOATS, Array, check, declare, incomplete, require, require_shape
from opfuse_lowering.incomplete import widest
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
    return lax.polygamma(widest(lax.stop_gradient(n)), widest(x)).astype(x.dtype)


@declare("zeta", synonyms="Zeta", dtypes=FLOATS, widen=True, elementwise=True)
def zeta(x: Array, q: Array) -> Array:
    """Hurwitz's zeta function, the sum of (q + k) ** -x over k >= 0, for x > 1 and q > 0."""
    require_shape(q, "q", x.shape)
    check(x > 1, "x", "expected values above 1")
    check(q > 0, "q", "expected positive values")
    # XLA's series overflows if x is far above q, and underflows too soon if it is far below.
    eps, first = float(jnp.finfo(x.dtype).eps), q**-x
    is_first_alone = x * jnp.log1p(1 / q) > 1 - math.log(eps)
    is_integral = q * math.sqrt(eps) >= x
    integral = q ** (1 - x) * (1 / (x - 1) + 0.5 / q)
    return jnp.select([is_first_alone, is_integral], [first, integral], special.zeta(x, q))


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
    return _incomplete_beta(widest(a), widest(b), widest(x), x.dtype).astype(x.dtype)


_incomplete_beta = jax.custom_jvp(incomplete.beta, nondiff_argnums=(3,))


@partial(_incomplete_beta.defjvp, symbolic_zeros=True)
def _incomplete_beta_jvp(
    dtype: jnp.dtype, primals: tuple[Array, ...], tangents: tuple[Any, ...]
) -> tuple[Array, Array]:
    (a, b, x), (da, db, dx) = primals, tangents
    is_fixed = isinstance(da, SymbolicZero) and isinstance(db, SymbolicZero)
    require(is_fixed, None, "it has a gradient only by x")
    return _incomplete_beta(a, b, x, dtype), jax.jvp(partial(lax.betainc, a, b), (x,), (dx,))[1]
