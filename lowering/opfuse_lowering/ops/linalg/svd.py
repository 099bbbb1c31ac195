"""The singular value decomposition.

The signs of singular vectors depend on the method. ND4J's for small matrices is two-sided Jacobi
after a pivoted QR, so taking the same rotations in the same order gives the same vectors.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import Array, declare
from opfuse_lowering.ops.linalg.matrices import FACTORISING, each_finite, require_matrices

Factors = tuple[Array, Array, Array]  # s, u, v
_MOST_SWEEPS = 60  # convergence is quadratic, and takes about ten


@declare("svd", iargs="full_matrices compute_uv jacobi_below |", **FACTORISING)
def svd(
    x: Array, full_matrices: bool = False, compute_uv: bool = True, jacobi_below: int = 16
) -> Array | Factors:
    """The singular values s, largest first, and if `compute_uv` also u and v: x is u * s @ v.T.

    With fewer columns than `jacobi_below` the vectors have ND4J's signs; 0 is quicker.
    """
    require_matrices(x)
    if not compute_uv:
        return each_finite(jnp.linalg.svdvals, x)
    method = _jacobi if x.size and x.shape[-1] < jacobi_below else _library
    return each_finite(lambda matrix: method(matrix, full_matrices), x)


def _library(x: Array, full: bool) -> Factors:
    u, s, vh = jnp.linalg.svd(x, full_matrices=full)
    return s, u, vh.T


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _jacobi(x: Array, full: bool) -> Factors:
    rows, columns = x.shape
    scale = jnp.where(x.any(), abs(x).max(), 1)
    x = x / scale
    if rows > columns:
        u, core, v = _pivoted_qr(x, full)
    elif rows < columns:
        v, transposed, u = _pivoted_qr(x.T, full)
        core = transposed.T
    else:
        core, u, v = x, jnp.eye(rows, dtype=x.dtype), jnp.eye(rows, dtype=x.dtype)
    values, left, right = _diagonalise(core)
    order, rank = jnp.argsort(-abs(values)), len(core)
    left = jnp.where(values < 0, -left, left)
    u = u.at[:, :rank].set(u[:, :rank] @ left[:, order])
    v = v.at[:, :rank].set(v[:, :rank] @ right[:, order])
    return abs(values)[order] * scale, u, v


@_jacobi.defjvp
def _jacobi_jvp(full: bool, x: tuple[Array], tangent: tuple[Array]) -> tuple[Factors, Factors]:
    """The library's derivative, with each vector turned to the same side."""
    s, u, v = _jacobi(x[0], full)
    (_, other_u, other_v), (ds, du, dv) = jax.jvp(partial(_library, full=full), x, tangent)
    return (s, u, v), (ds, du @ (other_u.T @ u), dv @ (other_v.T @ v))


def _pivoted_qr(x: Array, full: bool) -> tuple[Array, Array, Array]:
    """q, a square r and a permutation p with x == q @ r @ p.T, for a tall x."""
    columns = x.shape[1]

    def take_longest(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        rest, taken = state
        lengths = jnp.linalg.norm(rest, axis=0)
        chosen = jnp.argmax(jnp.where(taken, -1, lengths))
        unit = rest[:, chosen] / jnp.where(lengths[chosen] > 0, lengths[chosen], 1)
        return (rest - jnp.outer(unit, unit @ rest), taken.at[chosen].set(True)), chosen

    _, order = lax.scan(take_longest, (x, jnp.zeros(columns, bool)), length=columns)
    q, r = jnp.linalg.qr(x[:, order], mode="complete" if full else "reduced")
    return q, r[:columns], jnp.eye(columns, dtype=x.dtype)[:, order]


class _Progress(NamedTuple):
    core: Array
    left: Array
    right: Array
    largest: Array  # the largest diagonal element so far, which sets what counts as zero
    rotated: Array


def _diagonalise(core: Array) -> tuple[Array, Array, Array]:
    """Signed values and two orthogonal matrices with core == left * values @ right.T."""
    info, identity = jnp.finfo(core.dtype), jnp.eye(len(core), dtype=core.dtype)

    def rotate(state: _Progress, pair: Array) -> tuple[_Progress, None]:
        block = state.core[pair][:, pair]
        negligible = jnp.maximum(info.tiny, 2 * info.eps * state.largest)
        is_needed = jnp.maximum(abs(block[0, 1]), abs(block[1, 0])) > negligible
        left, right = (jnp.where(is_needed, turn, identity[:2, :2]) for turn in _rotations(block))
        core = state.core.at[pair].set(left @ state.core[pair])
        core = core.at[:, pair].set(core[:, pair] @ right)
        return _Progress(
            core,
            state.left.at[:, pair].set(state.left[:, pair] @ left.T),
            state.right.at[:, pair].set(state.right[:, pair] @ right),
            jnp.maximum(state.largest, abs(core[pair, pair]).max()),
            state.rotated | is_needed,
        ), None

    def sweep(counted: tuple[int, _Progress]) -> tuple[int, _Progress]:
        pairs = jnp.array(np.tril_indices(len(core), -1), "int32").T
        fresh = counted[1]._replace(rotated=jnp.array(False))
        return counted[0] + 1, lax.scan(rotate, fresh, pairs)[0]

    state = _Progress(core, identity, identity, abs(jnp.diag(core)).max(), jnp.array(True))
    if len(core) > 1:
        _, state = lax.while_loop(lambda s: s[1].rotated & (s[0] < _MOST_SWEEPS), sweep, (0, state))
    return jnp.diag(state.core), state.left, state.right


def _rotations(block: Array) -> tuple[Array, Array]:
    """The rotations for which left @ block @ right is diagonal, for a 2 by 2 block."""
    tiny = jnp.finfo(block.dtype).tiny
    skew = block[1, 0] - block[0, 1]
    is_symmetric = abs(skew) < tiny
    cosine = jnp.where(is_symmetric, 1, jnp.trace(block) * jnp.sign(skew))
    symmetrising = _rotation(cosine, jnp.where(is_symmetric, 0, abs(skew)))
    (first, off), (_, second) = symmetrising @ block
    gap = first - second
    run = gap + jnp.where(gap > 0, 1, -1) * jnp.hypot(gap, 2 * off)
    right = _rotation(jnp.ones_like(gap), jnp.where(2 * abs(off) < tiny, 0, -2 * off / run))
    return symmetrising @ right.T, right


def _rotation(cosine: Array, sine: Array) -> Array:
    """The rotation whose cosine and sine are in this proportion."""
    return jnp.array([[cosine, sine], [-sine, cosine]]) / jnp.hypot(cosine, sine)
