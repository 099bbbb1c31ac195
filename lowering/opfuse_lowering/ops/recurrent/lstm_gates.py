"""The arithmetic of one LSTM step, which every LSTM op shares."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from opfuse_lowering import Array

Activation = Callable[[Array], Array]
STANDARD: Sequence[Activation] = (jax.nn.sigmoid, jnp.tanh, jnp.tanh)


class Gates(NamedTuple):
    """What a step computes, in the order of `lstmBlockCell`'s results."""

    input: Array
    c: Array
    forget: Array
    output: Array
    candidate: Array
    squashed: Array
    h: Array


def is_no_limit(limit: float) -> bool:
    """Whether to compile a clipping limit in, so that a step without one does no clipping."""
    return limit <= 0


def clipped(x: Array, limit: float) -> Array:
    """x within ±limit, if that is positive. An element at the limit has no gradient."""
    if isinstance(limit, int | float) and is_no_limit(limit):
        return x
    return jnp.where((limit > 0) & (abs(x) >= limit), jnp.where(x < 0, -limit, limit), x)


def lstm_gates(
    sums: Sequence[Array],
    c: Array,
    peepholes: Sequence[Array] | None,
    cell_clip: float,
    activations: Sequence[Activation] = STANDARD,
) -> Gates:
    """One step from the state `c`.

    Args:
        sums: The weighted sums for the input gate, forget gate, candidate and output gate.
        peepholes: The state's weights in the input, forget and output gates.
        activations: Those of the gates, the candidate and the new state.
    """
    to_input, to_forget, to_candidate, to_output = sums
    gate, cell, squash = activations
    if peepholes:
        to_input, to_forget = to_input + c * peepholes[0], to_forget + c * peepholes[1]
    admit, forget, candidate = gate(to_input), gate(to_forget), cell(to_candidate)
    c = clipped(forget * c + admit * candidate, cell_clip)
    output = gate(to_output + c * peepholes[2] if peepholes else to_output)
    squashed = squash(c)
    return Gates(admit, c, forget, output, candidate, squashed, output * squashed)
