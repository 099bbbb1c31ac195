"""The LSTMs with fixed activations: `lstm`, which can project, and TensorFlow's `lstmBlock`."""

import functools
from collections.abc import Sequence
from typing import Any, Literal

import jax.numpy as jnp

from opfuse_lowering import Array, declare, require, require_rank, require_shape
from opfuse_lowering.ops.recurrent import sequences
from opfuse_lowering.ops.recurrent.lstm_gates import Gates, clipped, is_no_limit, lstm_gates

_PROJECTING: dict[str, Any] = {
    "iargs": "use_peepholes use_projection |",
    "targs": "cell_clip projection_clip forget_bias |",
    "widen": True,
    "constant_scalars": dict.fromkeys(("cell_clip", "projection_clip"), is_no_limit),
}
_BLOCK: dict[str, Any] = {
    "targs": "forget_bias cell_clip |",
    "widen": True,
    "constant_scalars": {"cell_clip": is_no_limit},
}


@declare("lstm", **_PROJECTING)
def lstm(
    x: Array,
    h: Array,
    c: Array,
    input_weights: Array,
    recurrent_weights: Array,
    peepholes: Array,
    projection: Array,
    bias: Array,
    use_peepholes: bool = False,
    use_projection: bool = False,
    cell_clip: float = 0.0,
    projection_clip: float = 0.0,
    forget_bias: float = 0.0,
) -> tuple[Array, Array]:
    """Every h and c of an LSTM over x [time, batch, size]. Gates: input, forget, cell, output."""
    require_rank(x, "x", 3)
    require_rank(h, "h", 2)
    require_rank(c, "c", 2)
    (_, batch, size), width, units = x.shape, h.shape[1], c.shape[1]
    require_shape(h, "h", (batch, width))
    require_shape(c, "c", (batch, units))
    require_shape(input_weights, "input_weights", (size, 4 * units))
    require_shape(recurrent_weights, "recurrent_weights", (width, 4 * units))
    require_shape(peepholes, "peepholes", (3 * units,))
    require_shape(projection, "projection", (units, width))
    require_shape(bias, "bias", (4 * units,))
    cause = f"without projection, expected c's shape {c.shape}, got {h.shape}"
    require(use_projection or width == units, "h", cause)
    by_gate = jnp.split(peepholes, 3) if use_peepholes else None

    def step(state: tuple[Array, Array], projected: Array) -> tuple[Any, Any]:
        sums = jnp.split(projected + state[0] @ recurrent_weights, 4, axis=-1)
        sums[1] += forget_bias
        gates = lstm_gates(sums, state[1], by_gate, cell_clip)
        h = clipped(gates.h @ projection, projection_clip) if use_projection else gates.h
        return (h, gates.c), (h, gates.c)

    projected = sequences.project(x, input_weights, bias)
    state = h.astype(projected.dtype), c.astype(projected.dtype)
    return sequences.unroll(step, state, projected)[1]


@declare("lstmCell", doc="One step of `lstm`: the new h and c.", **_PROJECTING)
@functools.wraps(lstm)
def lstm_cell(x: Array, *parameters: Any) -> tuple[Array, Array]:
    require_rank(x, "x", 2)
    h, c = lstm(x[None], *parameters)
    return h[0], c[0]


def _block_steps(
    x: Array,
    c: Array,
    h: Array,
    weights: Array,
    peepholes: Sequence[Array] | None,
    bias: Array,
    forget_bias: float,
    cell_clip: float,
) -> Gates:
    require_rank(c, "c", 2)
    (_, batch, size), units = x.shape, c.shape[1]
    require_shape(c, "c", (batch, units))
    require_shape(h, "h", c.shape)
    require_shape(weights, "weights", (size + units, 4 * units))
    require_shape(bias, "bias", (4 * units,))
    for gate, array in zip(("input", "forget", "output"), peepholes or (), strict=False):
        cause = f"expected shape {(units,)}, got {array.shape}"
        require(array.shape in ((units,), (1, units)), f"{gate}_peephole", cause)
    recurrent_weights = weights[size:]

    def step(state: tuple[Array, Array], projected: Array) -> tuple[Any, Gates]:
        admit, cell, forget, output = jnp.split(projected + state[0] @ recurrent_weights, 4, -1)
        sums = admit, forget + forget_bias, cell, output
        gates = lstm_gates(sums, state[1], peepholes, cell_clip)
        return (gates.h, gates.c), gates

    projected = sequences.project(x, weights[:size], bias)
    state = h.astype(projected.dtype), c.astype(projected.dtype)
    return sequences.unroll(step, state, projected)[1]


@declare("lstmBlockCell", iargs="use_peepholes |", **_BLOCK)
def lstm_block_cell(
    x: Array,
    c: Array,
    h: Array,
    weights: Array,
    input_peephole: Array,
    forget_peephole: Array,
    output_peephole: Array,
    bias: Array,
    use_peepholes: bool = False,
    forget_bias: float = 0.0,
    cell_clip: float = 0.0,
) -> tuple[Array, ...]:
    """One LSTM step, with `weights` for [x, h] and the input, cell, forget and output gates.

    Gives the input gate, c, the forget gate, the output gate, the candidate, tanh(c) and h.
    """
    require_rank(x, "x", 2)
    peepholes = (input_peephole, forget_peephole, output_peephole) if use_peepholes else None
    steps = _block_steps(x[None], c, h, weights, peepholes, bias, forget_bias, cell_clip)
    return tuple(result[0] for result in steps)


@declare("lstmBlock", iargs="use_peepholes data_format |", **_BLOCK)
def lstm_block(
    max_length: Array,
    x: Array,
    c: Array,
    h: Array,
    weights: Array,
    input_peephole: Array,
    forget_peephole: Array,
    output_peephole: Array,
    bias: Array,
    use_peepholes: bool = False,
    data_format: Literal["TNS", "NST", "NTS"] = "TNS",
    forget_bias: float = 0.0,
    cell_clip: float = 0.0,
) -> tuple[Array, ...]:
    """The results of `lstmBlockCell` at every step of x. As in ND4J, `max_length` is not read."""
    x = sequences.to_time_major(x, data_format)
    peepholes = (input_peephole, forget_peephole, output_peephole) if use_peepholes else None
    steps = _block_steps(x, c, h, weights, peepholes, bias, forget_bias, cell_clip)
    return tuple(sequences.from_time_major(result, data_format) for result in steps)
