"""What the linear algebra ops share: their checks on shape, and handling a batch."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from opfuse_lowering import FLOATS, Array, require
from opfuse_lowering.requirements import require_min_rank

# No platform factorises in half precision.
FACTORISING: dict[str, Any] = {"dtypes": FLOATS, "widen": True}


def require_matrices(x: Array, argument: str = "x") -> None:
    require_min_rank(x, argument, 2)


def require_square(x: Array, argument: str = "x") -> None:
    require_matrices(x, argument)
    require(x.shape[-1] == x.shape[-2], argument, f"expected square matrices, got shape {x.shape}")


def diagonal(x: Array) -> Array:
    return jnp.diagonal(x, axis1=-2, axis2=-1)


def is_finite(x: Array) -> Array:
    """For each matrix, whether all of it is."""
    return jnp.isfinite(x).all(axis=(-2, -1))


def each_finite(function: Callable[[Array], Any], x: Array) -> Any:
    """`function` of each matrix, or NaN for one that is not finite, where it might never end."""

    def one(matrix: Array) -> Any:
        finite = is_finite(matrix)
        results = function(jnp.where(finite, matrix, 0))
        return jax.tree.map(lambda y: jnp.where(finite, y, jnp.nan), results)

    for _ in x.shape[:-2]:
        one = jax.vmap(one)
    return one(x)
