"""Gated recurrent units. The cell resets h before its product, and the layer after it."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from opfuse_lowering import Array, declare, declare_backprop, require_rank, require_shape
from opfuse_lowering.backprop import pull_back
from opfuse_lowering.ops.recurrent import sequences


@declare("gru", widen=True)
def gru(x: Array, h: Array, input_weights: Array, recurrent_weights: Array, bias: Array) -> Array:
    """Every h of a GRU over x [time, batch, size]. Gates: reset, update, candidate."""
    require_rank(x, "x", 3)
    require_rank(h, "h", 2)
    (_, batch, size), units = x.shape, h.shape[1]
    require_shape(h, "h", (batch, units))
    require_shape(input_weights, "input_weights", (size, 3 * units))
    require_shape(recurrent_weights, "recurrent_weights", (units, 3 * units))
    require_shape(bias, "bias", (3 * units,))

    def step(h: Array, projected: Array) -> tuple[Array, Array]:
        from_x, from_h = jnp.split(projected, 3, -1), jnp.split(h @ recurrent_weights, 3, -1)
        reset, update = (jax.nn.sigmoid(from_x[gate] + from_h[gate]) for gate in (0, 1))
        h = update * h + (1 - update) * jnp.tanh(from_x[2] + reset * from_h[2])
        return h, h

    projected = sequences.project(x, input_weights, bias)
    return sequences.unroll(step, h.astype(projected.dtype), projected)[1]


declare_backprop("gru_bp", "gru")


def _cell(
    x: Array,
    h: Array,
    gate_weights: Array,
    cell_weights: Array,
    gate_bias: Array,
    cell_bias: Array,
    use: Callable[[Array], Array] = lambda gate: gate,
) -> tuple[Array, Array, Array, Array]:
    """`use` wraps each gate where it goes into a later result."""
    require_rank(x, "x", 2)
    require_rank(h, "h", 2)
    (batch, size), units = x.shape, h.shape[1]
    require_shape(h, "h", (batch, units))
    require_shape(gate_weights, "gate_weights", (size + units, 2 * units))
    require_shape(cell_weights, "cell_weights", (size + units, units))
    require_shape(gate_bias, "gate_bias", (2 * units,))
    require_shape(cell_bias, "cell_bias", (units,))
    reset, update = jnp.hsplit(jax.nn.sigmoid(jnp.hstack([x, h]) @ gate_weights + gate_bias), 2)
    candidate = jnp.tanh(jnp.hstack([x, use(reset) * h]) @ cell_weights + cell_bias)
    return reset, update, candidate, use(update) * h + (1 - use(update)) * use(candidate)


@declare("gruCell", widen=True)
def gru_cell(
    x: Array, h: Array, gate_weights: Array, cell_weights: Array, gate_bias: Array, cell_bias: Array
) -> tuple[Array, Array, Array, Array]:
    """One GRU step, with weights for [x, h]: the reset and update gates, the candidate and h."""
    return _cell(x, h, gate_weights, cell_weights, gate_bias, cell_bias)


@declare("gruCell_bp", widen=True)
def gru_cell_bp(
    x: Array,
    h: Array,
    gate_weights: Array,
    cell_weights: Array,
    gate_bias: Array,
    cell_bias: Array,
    reset_gradient: Array,
    update_gradient: Array,
    candidate_gradient: Array,
    h_gradient: Array,
) -> tuple[Array, ...]:
    """The gradient of `gruCell` with respect to its six arrays.

    A gate's gradient is the total one: it includes what reaches the gate through later results.
    """
    primals = [a.astype(h.dtype) for a in (x, h, gate_weights, cell_weights, gate_bias, cell_bias)]
    gradients = reset_gradient, update_gradient, candidate_gradient, h_gradient
    return pull_back(partial(_cell, use=lax.stop_gradient), primals, gradients)
