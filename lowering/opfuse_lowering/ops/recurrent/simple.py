"""The plain recurrent layer, h = tanh(x @ input_weights + h @ recurrent_weights + both biases)."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from opfuse_lowering import Arguments, Array, declare, require_rank, require_shape
from opfuse_lowering.ops.recurrent import sequences

_LAYOUTS = {True: "TNS", False: "NTS"}


def _run(
    x: Array, weights: Sequence[Array], h: Array | None, active: Array | None, way: str = ""
) -> tuple[Array, Array]:
    """Every h and the last one. `way` starts the names of the arguments."""
    input_weights, recurrent_weights, bias = weights
    require_rank(input_weights, f"{way}input_weights", 2)
    units = input_weights.shape[1]
    require_shape(input_weights, f"{way}input_weights", (x.shape[2], units))
    require_shape(recurrent_weights, f"{way}recurrent_weights", (units, units))
    require_shape(bias, f"{way}bias", (2 * units,))

    def step(h: Array, projected: Array) -> tuple[Array, Array]:
        h = jnp.tanh(projected + h @ recurrent_weights)
        return h, h

    projected = sequences.project(x, input_weights, bias[:units] + bias[units:], active)
    h = sequences.initial_state(h, f"{way}h", (x.shape[1], units), projected.dtype)
    last, outputs = sequences.unroll(step, h, projected, active, way == "backward_")
    return outputs, last


def _lone_lengths(call: Arguments) -> dict[str, Any]:
    """A single optional input is the state if it is a matrix, and otherwise the lengths."""
    is_lengths = len(call.inputs) == 5 and len(getattr(call.inputs[4], "shape", ())) != 2
    return {"h": None, "lengths": call.inputs[4]} if is_lengths else {}


@declare("dynamic_rnn", iargs="time_major", decode=_lone_lengths, widen=True)
def dynamic_rnn(
    x: Array,
    input_weights: Array,
    recurrent_weights: Array,
    bias: Array,
    h: Array | None = None,
    lengths: Array | None = None,
    time_major: bool = False,
) -> tuple[Array, Array]:
    """Every h of a tanh RNN, zero past each sequence's length, and the last h within it."""
    x = sequences.to_time_major(x, _LAYOUTS[time_major])
    active = sequences.active_steps(lengths, x, may_exceed=True)
    outputs, last = _run(x, (input_weights, recurrent_weights, bias), h, active)
    return sequences.from_time_major(outputs, _LAYOUTS[time_major]), last


@declare("static_rnn", decode=_lone_lengths, widen=True)
def static_rnn(
    x: Array,
    input_weights: Array,
    recurrent_weights: Array,
    bias: Array,
    h: Array | None = None,
    lengths: Array | None = None,
) -> tuple[Array, Array]:
    """`dynamic_rnn` over x [time, batch, size]."""
    return dynamic_rnn(x, input_weights, recurrent_weights, bias, h, lengths, time_major=True)


def _lone_two_way_lengths(call: Arguments) -> dict[str, Any]:
    """The states come as a pair, so a single optional input is the lengths."""
    return {"forward_h": None, "lengths": call.inputs[7]} if len(call.inputs) == 8 else {}


@declare("dynamic_bidirectional_rnn", iargs="time_major", decode=_lone_two_way_lengths, widen=True)
def dynamic_bidirectional_rnn(
    x: Array,
    forward_input_weights: Array,
    forward_recurrent_weights: Array,
    forward_bias: Array,
    backward_input_weights: Array,
    backward_recurrent_weights: Array,
    backward_bias: Array,
    forward_h: Array | None = None,
    backward_h: Array | None = None,
    lengths: Array | None = None,
    time_major: bool = False,
) -> tuple[Array, ...]:
    """`dynamic_rnn` both ways: every forward h, every backward h, and the last of each."""
    x = sequences.to_time_major(x, _LAYOUTS[time_major])
    active = sequences.active_steps(lengths, x)
    forward = forward_input_weights, forward_recurrent_weights, forward_bias
    backward = backward_input_weights, backward_recurrent_weights, backward_bias
    outputs, last = zip(
        _run(x, forward, forward_h, active, "forward_"),
        _run(x, backward, backward_h, active, "backward_"),
        strict=True,
    )
    return *(sequences.from_time_major(y, _LAYOUTS[time_major]) for y in outputs), *last


@declare("static_bidirectional_rnn", decode=_lone_two_way_lengths, widen=True)
def static_bidirectional_rnn(
    x: Array,
    forward_input_weights: Array,
    forward_recurrent_weights: Array,
    forward_bias: Array,
    backward_input_weights: Array,
    backward_recurrent_weights: Array,
    backward_bias: Array,
    forward_h: Array | None = None,
    backward_h: Array | None = None,
    lengths: Array | None = None,
) -> tuple[Array, ...]:
    """`static_rnn` both ways: every h of the two side by side, and the last of each."""
    forward = forward_input_weights, forward_recurrent_weights, forward_bias
    backward = backward_input_weights, backward_recurrent_weights, backward_bias
    every_forward, every_backward, *last = dynamic_bidirectional_rnn(
        x, *forward, *backward, forward_h, backward_h, lengths, time_major=True
    )
    return jnp.concatenate([every_forward, every_backward], axis=-1), *last
