"""LU, Cholesky and QR, and the determinants, inverses and solutions that come from them."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import Array, DType, check, declare, require
from opfuse_lowering.ops.linalg.matrices import (
    FACTORISING,
    diagonal,
    is_finite,
    require_matrices,
    require_square,
)

_INT32 = np.dtype("int32")
_ASYMMETRY = 1e-5  # what rounding may leave in a symmetric matrix, relative to its diagonal
_SMALL_DETERMINANT = 1e-6  # ND4J inverts no matrix below this


def _substitute(a: Array, b: Array, **options: bool) -> Array:
    return lax.linalg.triangular_solve(a, b, left_side=True, **options)


def _lu(x: Array, argument: str) -> tuple[Array, Array]:
    require_square(x, argument)
    factors, _, permutation = lax.linalg.lu(x)
    check(diagonal(factors)[..., :-1] != 0, argument, "a matrix is singular")
    return factors, permutation


def _lu_solve(factors: Array, permutation: Array, b: Array) -> Array:
    b = jnp.take_along_axis(b, permutation[..., None], axis=-2)
    return _substitute(factors, _substitute(factors, b, lower=True, unit_diagonal=True))


@declare("lu", iargs="index_dtype", **FACTORISING)
def lu(x: Array, index_dtype: DType = _INT32) -> tuple[Array, Array]:
    """L and U in one matrix, without L's unit diagonal, and the row order for which x is L @ U."""
    cause = f"expected int32 or int64, got {index_dtype}"
    require(index_dtype.name in ("int32", "int64"), "index_dtype", cause)
    factors, permutation = _lu(x, "x")
    return factors, permutation.astype(index_dtype)


@declare("matrix_determinant", **FACTORISING)
def matrix_determinant(x: Array) -> Array:
    """The determinant of each matrix."""
    require_square(x)
    return jnp.linalg.det(x)


@declare("log_matrix_determinant", **FACTORISING)
def log_matrix_determinant(x: Array) -> Array:
    """The logarithm of each determinant's absolute value."""
    require_square(x)
    return jnp.linalg.slogdet(x).logabsdet


@declare("matrix_inverse", in_place=True, **FACTORISING)
def matrix_inverse(x: Array) -> Array:
    """The inverse of each matrix. One that is singular, to rounding, is refused."""
    factors, permutation = _lu(x, "x")
    pivots, size = abs(diagonal(factors)), x.shape[-1]
    rounding = size * jnp.finfo(x.dtype).eps * pivots.max(axis=-1, keepdims=True, initial=0)
    is_small = jnp.log(pivots).sum(axis=-1) < np.log(_SMALL_DETERMINANT)
    check(~(is_small & (pivots <= rounding).any(axis=-1)), "x", "a matrix is singular")
    return _lu_solve(factors, permutation, jnp.broadcast_to(jnp.eye(size, dtype=x.dtype), x.shape))


@declare("cholesky", in_place=True, **FACTORISING)
def cholesky(x: Array) -> Array:
    """The lower triangular L with L @ L.T == x, for symmetric, positive definite matrices."""
    require_square(x)
    scale = jnp.sqrt(abs(diagonal(x)))
    is_uneven = abs(x - x.mT) > _ASYMMETRY * scale[..., None] * scale[..., None, :]
    check(~is_uneven, "x", "a matrix is not symmetric")
    factor = jnp.linalg.cholesky(x)
    check(is_finite(factor) | ~is_finite(x), "x", "a matrix is not positive definite")
    return factor


@declare("logdet", **FACTORISING)
def logdet(x: Array) -> Array:
    """The logarithm of the determinant of symmetric, positive definite matrices."""
    return 2 * jnp.log(diagonal(cholesky(x))).sum(axis=-1)


@declare("qr", bargs="full_matrices", **FACTORISING)
def qr(x: Array, full_matrices: bool = False) -> tuple[Array, Array]:
    """An orthonormal Q and upper triangular R with Q @ R == x. R's diagonal has x's signs."""
    require_matrices(x)
    q, r = jnp.linalg.qr(x, mode="complete" if full_matrices else "reduced")
    rows, columns = x.shape[-2:]
    signs = jnp.where((diagonal(x) > 0) == (diagonal(r) > 0), 1, -1).astype(x.dtype)
    if 0 < rows <= columns:
        # ND4J reflects every column but the last, whose sign is then set by the determinant.
        parity = jnp.linalg.slogdet(lax.stop_gradient(q)).sign * (-1) ** (rows - 1)
        signs = signs.at[..., -1].set(parity * signs[..., :-1].prod(axis=-1))
    signs = jnp.ones(r.shape[:-1], x.dtype).at[..., : min(rows, columns)].set(signs)
    return q * signs[..., None, :], r * signs[..., None]


def _require_system(a: Array, b: Array) -> None:
    require_matrices(a, "a")
    cause = f"expected the batch and rows of a {a.shape}, got shape {b.shape}"
    require(a.shape[:-1] == b.shape[:-1], "b", cause)


@declare("solve", bargs="adjoint", **FACTORISING)
def solve(a: Array, b: Array, adjoint: bool = False) -> Array:
    """The x with a @ x == b, or with a.T in place of a if `adjoint`."""
    _require_system(a, b)
    return _lu_solve(*_lu(a.mT if adjoint else a, "a"), b)


@declare("triangular_solve", bargs="lower adjoint", **FACTORISING)
def triangular_solve(a: Array, b: Array, lower: bool = True, adjoint: bool = False) -> Array:
    """As `solve`, reading only the lower or the upper triangle of a."""
    require_square(a, "a")
    _require_system(a, b)
    return _substitute(a, b, lower=lower, transpose_a=adjoint)


_LEAST_SQUARES = {"targs": "l2_regularizer", "bargs": "fast", **FACTORISING}


@declare("solve_ls", **_LEAST_SQUARES)
@declare("lstsq", synonyms="MatrixSolveLs", **_LEAST_SQUARES)
def lstsq(a: Array, b: Array, l2_regularizer: float = 0.0, fast: bool = True) -> Array:
    """The x that minimises |a @ x - b|² + l2_regularizer * |x|², by Cholesky if `fast`.

    Otherwise QR is used, with no regulariser, and unknowns beyond the number of rows are zero.
    """
    _require_system(a, b)
    *batch, rows, columns = a.shape
    rank = min(rows, columns)
    if not fast:
        q, r = jnp.linalg.qr(a)
        x = jnp.zeros((*batch, columns, b.shape[-1]), a.dtype)
        return x.at[..., :rank, :].set(_substitute(r[..., :rank], q.mT @ b))
    is_wide = rows < columns
    gram = a @ a.mT if is_wide else a.mT @ a
    factor = jnp.linalg.cholesky(gram + l2_regularizer * jnp.eye(rank, dtype=a.dtype))
    halfway = _substitute(factor, b if is_wide else a.mT @ b, lower=True)
    x = _substitute(factor, halfway, lower=True, transpose_a=True)
    return a.mT @ x if is_wide else x
