"""Simple recurrent units, whose gates do not depend on the state."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from opfuse_lowering import Array, declare, require, require_rank, require_shape
from opfuse_lowering.backprop import pull_back
from opfuse_lowering.ops.recurrent import sequences


def _states(
    candidate: Array, forget: Array, c: Array, known: Array | None, reverse: bool = False
) -> Array:
    """Every c. States that are `known` replace the computed values, but not their derivatives."""

    def step(c: Array, item: tuple[Array, Array, Array | None]) -> tuple[Array, Array]:
        candidate, forget, known = item
        c = forget * c + (1 - forget) * candidate
        if known is not None:
            c = known + (c - lax.stop_gradient(c))
        return c, c

    items = candidate, forget, known
    return sequences.unroll(step, c.astype(candidate.dtype), items, reverse=reverse)[1]


def _gates(to_forget: Array, to_reset: Array, bias: Array) -> tuple[Array, Array]:
    forget_bias, reset_bias = jnp.split(bias, 2, axis=-1)
    return jax.nn.sigmoid(to_forget + forget_bias), jax.nn.sigmoid(to_reset + reset_bias)


def _masked(x: Array, c: Array, mask: Array | None) -> Array:
    """Time-major x under its dropout mask, which like the state is [batch, size]."""
    require_shape(c, "c", x.shape[1:])
    if mask is None:
        return x
    require_shape(mask, "mask", c.shape)
    return x * mask


def _one_way(
    x: Array, weights: Array, bias: Array, c: Array, mask: Array | None, known: Array | None = None
) -> tuple[Array, Array]:
    """h and c as [batch, size, time]. `weights` may have an axis for the batch."""
    x = _masked(sequences.to_time_major(x, "NST"), c, mask)
    require_shape(bias, "bias", (2 * x.shape[2],))
    subscripts = "tns,ngs->tng" if weights.ndim == 3 else "tns,gs->tng"
    candidate, *sums = jnp.split(jnp.einsum(subscripts, x, weights), 3, axis=-1)
    forget, reset = _gates(sums[0], sums[1], bias)
    states = _states(candidate, forget, c, known)
    h = reset * jnp.tanh(states) + (1 - reset) * x
    return sequences.from_time_major(h, "NST"), sequences.from_time_major(states, "NST")


def _require_one_way(x: Array, weights: Array) -> None:
    require_rank(x, "x", 3)
    require_shape(weights, "weights", (3 * x.shape[1], x.shape[1]))


@declare("sru", widen=True)
def sru(
    x: Array, weights: Array, bias: Array, c: Array, mask: Array | None = None
) -> tuple[Array, Array]:
    """Every h and c of an SRU over x [batch, size, time]. Gates: candidate, forget, reset."""
    _require_one_way(x, weights)
    return _one_way(x, weights, bias, c, mask)


@declare("sruCell", widen=True)
def sru_cell(x: Array, c: Array, weights: Array, bias: Array) -> tuple[Array, Array]:
    """One step of `sru`, but with `weights` as [size, 3 * size]: the new h and c."""
    require_rank(x, "x", 2)
    require_shape(weights, "weights", (x.shape[1], 3 * x.shape[1]))
    h, c = _one_way(x[..., None], weights.T, bias, c, None)
    return h[..., 0], c[..., 0]


@declare("sru_bp", widen=True, in_place=True)
def sru_bp(
    x: Array,
    weights: Array,
    bias: Array,
    c: Array,
    states: Array,
    last_c_gradient: Array,
    h_gradient: Array,
    mask: Array | None = None,
) -> tuple[Array, ...]:
    """The gradient of `sru`, given its `states`, for x, each example's weights, bias and c."""
    _require_one_way(x, weights)
    require_shape(states, "states", x.shape)
    known = sequences.to_time_major(states, "NST")

    def forward(x: Array, weights: Array, bias: Array, c: Array) -> tuple[Array, Array]:
        h, states = _one_way(x, weights, bias.ravel(), c, mask, known)
        return h, states[..., -1] if x.shape[2] else c

    primals = x, jnp.broadcast_to(weights, (x.shape[0], *weights.shape)), bias.reshape(1, -1), c
    return pull_back(forward, primals, (h_gradient, last_c_gradient))


def _require_two_way(x: Array, weights: Array, bias: Array) -> None:
    require_rank(x, "x", 3)
    size = x.shape[2]
    require(size % 2 == 0, "x", f"expected an even size, half for each direction, got {size}")
    require_shape(weights, "weights", (size, 3 * size))
    require_shape(bias, "bias", (2 * size,))


def _two_way(
    x: Array, weights: Array, bias: Array, c: Array, mask: Array | None, known: Array | None = None
) -> tuple[Array, Array]:
    """h and c. The three gates alternate in `weights`, which may have an axis for time."""
    x = _masked(x, c, mask)
    product = x @ weights
    candidate = product[..., 0::3]
    forget, reset = _gates(product[..., 1::3], product[..., 2::3], bias)
    half = x.shape[2] // 2

    def run(units: slice, reverse: bool) -> Array:
        parts: Any = jax.tree.map(lambda a: a[..., units], (candidate, forget, c, known))
        return _states(parts[0], parts[1], parts[2], parts[3], reverse)

    states = jnp.concatenate([run(slice(half), False), run(slice(half, None), True)], axis=-1)
    return reset * _masked(jnp.tanh(states), c, mask) + (1 - reset) * x, states


@declare("sru_bi", widen=True, in_place=True)
def sru_bi(
    x: Array, weights: Array, bias: Array, c: Array, mask: Array | None = None
) -> tuple[Array, Array]:
    """Every h and c of an SRU over x [time, batch, size], with half the units running backward."""
    _require_two_way(x, weights, bias)
    return _two_way(x, weights, bias, c, mask)


@declare("sru_bi_bp", widen=True, in_place=True)
def sru_bi_bp(
    x: Array,
    weights: Array,
    bias: Array,
    c: Array,
    states: Array,
    last_c_gradient: Array,
    h_gradient: Array,
    mask: Array | None = None,
) -> tuple[Array, ...]:
    """The gradient of `sru_bi`, given its `states`, for x, each step's weights, bias and c."""
    _require_two_way(x, weights, bias)
    require_shape(states, "states", x.shape)
    half = x.shape[2] // 2

    def forward(x: Array, weights: Array, bias: Array, c: Array) -> tuple[Array, Array]:
        h, every = _two_way(x, weights, bias, c, mask, states)
        return h, jnp.hstack([every[-1, :, :half], every[0, :, half:]]) if x.shape[0] else c

    by_step = jnp.broadcast_to(weights, (x.shape[0], *weights.shape))
    return pull_back(forward, (x, by_step, bias, c), (h_gradient, last_c_gradient))
