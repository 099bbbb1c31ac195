"""Eigenvectors and matrix square roots, which both come from the Schur form q @ t @ q.H."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular

from opfuse_lowering import Array, check, declare, require_rank
from opfuse_lowering.fast_paths import on_cpu
from opfuse_lowering.ops.linalg.matrices import FACTORISING, each_finite, require_square

_STEPS_PER_VALUE = 60  # far more than shifted QR takes


def _complex(x: Array) -> Array:
    return lax.complex(x, jnp.zeros_like(x))


def iterated_schur(x: Array) -> tuple[Array, Array]:
    """The triangular t and unitary q of a complex matrix, for platforms with no kernel for it."""
    size, index = len(x), jnp.arange(len(x))
    identity = jnp.eye(size, dtype=x.dtype)
    negligible = size * jnp.finfo(x.dtype).eps * jnp.linalg.norm(x)

    def step(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        t, q, last, count = state
        (a, b), (c, d) = lax.dynamic_slice(t, (last - 1, last - 1), (2, 2))
        roots = (a + d) / 2 + jnp.array([1, -1], x.dtype) * jnp.sqrt((a - d) ** 2 / 4 + b * c)
        row = jnp.where(index < last, abs(t[last]), 0).max()
        # The root nearer the corner converges fast; a nudge now and then breaks a cycle.
        shift = roots[jnp.argmin(abs(roots - d))] + (count % 10 == 9) * row * (0.6 + 0.4j)
        is_open = (index[:, None] <= last) & (index <= last) & (row > negligible)
        turn, _ = jnp.linalg.qr(jnp.where(is_open, t - shift * identity, identity))
        return turn.conj().T @ t @ turn, q @ turn, last - (row <= negligible), count + 1

    def is_unfinished(state: tuple[Array, Array, Array, Array]) -> Array:
        return (state[2] > 0) & (state[3] < _STEPS_PER_VALUE * size)

    if size < 2:
        return x, identity
    t, q, _, _ = lax.while_loop(
        is_unfinished, step, (x, identity, jnp.int32(size - 1), jnp.int32(0))
    )
    return jnp.triu(t), q


def _solve_leading(t: Array, shift: Array, column: Array, count: Array, floor: Array) -> Array:
    """Solves (t + shift) @ y == column in the first `count` rows; a zero pivot becomes `floor`."""
    index = jnp.arange(len(t))
    pivots = jnp.diag(t) + shift
    shifted = t.at[index, index].set(jnp.where(pivots == 0, floor, pivots))
    return solve_triangular(shifted, jnp.where(index < count, column, 0))


def iterated_eig(x: Array) -> tuple[Array, Array]:
    """The eigenvalues and unit eigenvectors of a real matrix, from `iterated_schur`."""
    t, q = iterated_schur(_complex(x))
    floor = jnp.finfo(x.dtype).eps * jnp.where(x.any(), abs(x).max(), 1)

    def vector(j: Array) -> Array:
        return q @ _solve_leading(t, -t[j, j], -t[:, j], j, floor).at[j].set(1)

    vectors = lax.map(vector, jnp.arange(len(x))).T
    return jnp.diag(t), vectors / jnp.linalg.norm(vectors, axis=0)


@declare("eig", **FACTORISING)
def eig(x: Array) -> tuple[Array, Array]:
    """A matrix's eigenvalues, and unit eigenvectors as columns; a last axis holds re and im."""
    require_rank(x, "x", 2)
    require_square(x)
    if not x.size:
        return jnp.zeros((0, 2), x.dtype), jnp.zeros((0, 0, 2), x.dtype)

    def split(x: Array) -> tuple[Array, ...]:
        # OpenBLAS scales a matrix of huge or tiny entries, and forgets to scale the values back.
        _, exponent = jnp.frexp(lax.stop_gradient(abs(x).max()))
        limit = jnp.finfo(x.dtype).maxexp - 2
        scale = jnp.ldexp(jnp.ones((), x.dtype), jnp.clip(exponent, -limit, limit))
        results = on_cpu(lambda x: tuple(jnp.linalg.eig(x)), iterated_eig, x / scale)
        values, vectors = (jnp.stack([y.real, y.imag], axis=-1) for y in results)
        return values * scale, vectors

    return each_finite(split, x)


def _triangular_root(x: Array) -> tuple[Array, Array]:
    """The square root of x's Schur form, and the q that leads back."""
    t, q = on_cpu(lambda x: tuple(lax.linalg.schur(x)), iterated_schur, _complex(x))

    def add_column(j: Array, root: Array) -> Array:
        return root.at[:, j].add(
            _solve_leading(root, root[j, j], t[:, j], j, jnp.ones((), t.dtype))
        )

    return lax.fori_loop(0, len(x), add_column, jnp.diag(jnp.sqrt(jnp.diag(t)))), q


@jax.custom_jvp
def _root(x: Array) -> Array:
    root, q = _triangular_root(x)
    return (q @ root @ q.conj().T).real


@_root.defjvp
def _root_jvp(x: tuple[Array], tangent: tuple[Array]) -> tuple[Array, Array]:
    """Solves root @ change + change @ root == tangent, a column at a time in the Schur basis."""
    root, q = _triangular_root(x[0])
    given = q.conj().T @ tangent[0].astype(q.dtype) @ q

    def add_column(change: Array, j: Array) -> tuple[Array, None]:
        shifted = root + root[j, j] * jnp.eye(len(root), dtype=root.dtype)
        column = solve_triangular(shifted, given[:, j] - change @ root[:, j])
        return change.at[:, j].add(column), None

    frugal = jax.checkpoint(add_column, prevent_cse=False)  # or each column keeps a whole matrix
    change, _ = lax.scan(frugal, jnp.zeros_like(root), jnp.arange(len(root)))
    return (q @ root @ q.conj().T).real, (q @ change @ q.conj().T).real


@declare("sqrtm", **FACTORISING)
def sqrtm(x: Array) -> Array:
    """The principal square root of each matrix, which must be real: root @ root == x."""
    require_square(x)
    if not x.size:
        return x
    root = each_finite(_root, x)
    error, scale = (y.max(axis=(-2, -1)) for y in (abs(root @ root - x), abs(root) @ abs(root)))
    is_wrong = error > jnp.finfo(x.dtype).eps ** 0.5 * scale
    check(~is_wrong, "x", "a matrix has no real principal root, as with a negative eigenvalue")
    return root
