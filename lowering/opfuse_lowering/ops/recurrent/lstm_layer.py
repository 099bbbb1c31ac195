"""`lstmLayer` and its cell: the LSTM with a choice of activations, layouts and directions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp

from opfuse_lowering import (
    Arguments,
    Array,
    OpStatus,
    check,
    declare,
    declare_backprop,
    require,
    require_rank,
    require_shape,
)
from opfuse_lowering.encoding import present
from opfuse_lowering.ops import activations
from opfuse_lowering.ops.recurrent import sequences
from opfuse_lowering.ops.recurrent.lstm_gates import Activation, is_no_limit, lstm_gates
from opfuse_lowering.ops.unary import affine

ActivationName = Literal[
    "tanh",
    "relu",
    "sigmoid",
    "affine",
    "leaky_relu",
    "thresholded_relu",
    "scaled_tanh",
    "hard_sigmoid",
    "elu",
    "softsign",
    "softplus",
]

# Each function, and how many of alpha and beta it takes after x.
_ACTIVATIONS: dict[str, tuple[Callable[..., Array], int]] = {
    "tanh": (activations.tanh, 0),
    "relu": (activations.relu, 0),
    "sigmoid": (activations.sigmoid, 0),
    "affine": (affine, 2),
    "leaky_relu": (activations.lrelu, 1),
    "thresholded_relu": (activations.thresholdedrelu, 1),
    "scaled_tanh": (activations.scaled_tanh, 2),
    "hard_sigmoid": (activations.hardsigmoid, 0),
    "elu": (activations.elu, 1),
    "softsign": (activations.softsign, 0),
    "softplus": (activations.softplus, 0),
}
_ROLES = ("gate", "cell", "output")
_WEIGHTS = "x input_weights recurrent_weights"
_OPTIONAL = ("bias", "lengths", "h", "c", "peepholes")
_GRADIENTS = ("gradient", "second_gradient", "third_gradient")


def _activation(role: str, name: str, alpha: float | None, beta: float | None) -> Activation:
    function, count = _ACTIVATIONS[name]
    values = (alpha, beta)[:count]
    for suffix, value in zip(("alpha", "beta"), values, strict=False):
        require(value is not None, f"{role}_{suffix}", f"{name} needs it", OpStatus.BAD_PARAMS)
    return lambda x: function(x, *values)


def _activation_targs(numbers: Sequence[int], call: Arguments) -> dict[str, float]:
    """After the clipping limit, targs hold an alpha and a beta for each activation that has one."""
    return dict(zip(_activation_parameters(numbers), call.targs[1:], strict=False))


def _activation_parameters(numbers: Sequence[int]) -> list[str]:
    by_number = dict(enumerate(get_args(ActivationName)))
    return [
        f"{role}_{suffix}"
        for role, number in zip(_ROLES, numbers, strict=False)
        if number in by_number
        for suffix in ("alpha", "beta")[: _ACTIVATIONS[by_number[number]][1]]
    ]


def _encode_layer(named: Mapping[str, Any]) -> dict[str, Any]:
    returned = [named[f"return_{what}"] for what in ("sequence", "last_h", "last_c")]
    flags = [named[name] is not None for name in _OPTIONAL]
    inputs = present(named, *_WEIGHTS.split(), *_OPTIONAL, *_GRADIENTS)
    return {"inputs": inputs, "bargs": flags + returned, **_encode_activations(named)}


def _encode_cell(named: Mapping[str, Any]) -> dict[str, Any]:
    inputs = present(named, *_WEIGHTS.split(), "bias", "h", "c", "peepholes", "gradient")
    flags = [named[name] is not None for name in ("bias", "peepholes")]
    return {"inputs": inputs, "bargs": flags, **_encode_activations(named)}


def _encode_activations(named: Mapping[str, Any]) -> dict[str, Any]:
    numbers = [get_args(ActivationName).index(named[f"{role}_activation"]) for role in _ROLES]
    return {"targs": [named[name] for name in ("cell_clip", *_activation_parameters(numbers))]}


def _flagged_inputs(call: Arguments, flags: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs after the weights, which are those whose flags are set."""
    names = [*_WEIGHTS.split(), *(name for name, is_given in flags.items() if is_given)]
    cause = f"bargs announce {len(names)} ({', '.join(names)}), got {len(call.inputs)}"
    require(len(call.inputs) >= len(names), "inputs", cause, OpStatus.BAD_INPUT)
    return dict(zip(names, call.inputs, strict=False))


def _decode_layer(call: Arguments, backward: bool = False) -> dict[str, Any]:
    flags = dict(zip(_OPTIONAL, call.bargs, strict=False))
    if backward:
        flags |= dict.fromkeys(_GRADIENTS[: max(1, sum(call.bargs[5:8]))], True)
    return _flagged_inputs(call, flags) | _activation_targs(call.iargs[2:], call)


def _decode_cell(call: Arguments, backward: bool = False) -> dict[str, Any]:
    has_bias, has_peepholes = call.bargs[:2]
    flags = {"bias": has_bias, "h": 1, "c": 1, "peepholes": has_peepholes, "gradient": backward}
    return _flagged_inputs(call, flags) | _activation_targs(call.iargs, call)


def _units(
    x: Array, weights: Sequence[Array | None], directions: tuple[int, ...], cell_clip: float
) -> int:
    """The number of units, once the weights are known to agree on it."""
    if isinstance(cell_clip, int | float):
        require(cell_clip >= 0, "cell_clip", f"expected 0 or more, got {cell_clip}")
    assert weights[0] is not None
    require_rank(weights[0], "input_weights", len(directions) + 2)
    units = weights[0].shape[-1] // 4
    shapes = {
        "input_weights": (x.shape[-1], 4 * units),
        "recurrent_weights": (units, 4 * units),
        "bias": (4 * units,),
        "peepholes": (3 * units,),
    }
    for (name, shape), array in zip(shapes.items(), weights, strict=True):
        if array is not None:
            require_shape(array, name, (*directions, *shape))
    return units


def _step(
    recurrent_weights: Array,
    peepholes: Array | None,
    cell_clip: float,
    functions: Sequence[Activation],
    state: tuple[Array, Array],
    projected: Array,
) -> tuple[tuple[Array, Array], Array]:
    h, c = state
    sums = jnp.split(projected + h @ recurrent_weights, 4, axis=-1)
    by_gate = None if peepholes is None else jnp.split(peepholes, 3)
    gates = lstm_gates(sums, c, by_gate, cell_clip, functions)
    return (gates.h, gates.c), gates.h


_SHARED: dict[str, Any] = {
    "inputs": _WEIGHTS,
    "targs": "cell_clip |",
    "widen": True,
    "constant_scalars": {"cell_clip": is_no_limit},
}


@declare(
    "lstmLayer",
    iargs="data_format direction gate_activation cell_activation output_activation |",
    bargs="_ _ _ _ _ return_sequence return_last_h return_last_c |",
    decode=_decode_layer,
    encode=_encode_layer,
    **_SHARED,
)
def lstm_layer(
    x: Array,
    input_weights: Array,
    recurrent_weights: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    h: Array | None = None,
    c: Array | None = None,
    peepholes: Array | None = None,
    *,
    data_format: Literal["TNS", "NTS", "NST", "T2NS"] = "TNS",
    direction: Literal["forward", "backward", "sum", "concat", "stack"] = "forward",
    return_sequence: bool = True,
    return_last_h: bool = False,
    return_last_c: bool = False,
    cell_clip: float = 0.0,
    gate_activation: ActivationName = "sigmoid",
    cell_activation: ActivationName = "tanh",
    output_activation: ActivationName = "tanh",
    gate_alpha: float | None = None,
    gate_beta: float | None = None,
    cell_alpha: float | None = None,
    cell_beta: float | None = None,
    output_alpha: float | None = None,
    output_beta: float | None = None,
) -> Array | tuple[Array, ...]:
    """An LSTM from the state `h`, `c`; its weights are for the input, forget, cell, output gates.

    "sum", "concat" and "stack" run both ways, with a leading axis of 2 on weights and states.
    """
    wanted = (return_sequence, return_last_h, return_last_c)
    require(any(wanted), "return_sequence", "no result is asked for")
    require(data_format != "T2NS" or direction == "stack", "direction", "T2NS needs 'stack'")
    layout = data_format.replace("2", "")
    x = sequences.to_time_major(x, layout)
    directions = () if direction in ("forward", "backward") else (2,)
    weights = (input_weights, recurrent_weights, bias, peepholes)
    shape = (*directions, x.shape[1], _units(x, weights, directions, cell_clip))
    dtype = jnp.result_type(x, input_weights)
    state = tuple(
        sequences.initial_state(_for_batch(given, name, shape), name, shape, dtype)
        for given, name in ((h, "h"), (c, "c"))
    )
    functions = (
        _activation("gate", gate_activation, gate_alpha, gate_beta),
        _activation("cell", cell_activation, cell_alpha, cell_beta),
        _activation("output", output_activation, output_alpha, output_beta),
    )
    active = sequences.active_steps(lengths, x)
    if active is not None and direction == "backward":
        active = active[::-1]  # alone, the backward direction takes the padding to come first

    def run(arrays: Any, reverse: bool) -> tuple[Array, ...]:
        (input_weights, recurrent_weights, bias, peepholes), state = arrays
        step = partial(_step, recurrent_weights, peepholes, cell_clip, functions)
        projected = sequences.project(x, input_weights, bias, active)
        last, outputs = sequences.unroll(step, state, projected, active, reverse)
        if active is not None:  # an empty sequence ends in zeros, whatever it began with
            last = [jnp.where(active.any(axis=0), part, 0) for part in last]
        return outputs, *last

    if directions:
        ways = (run(jax.tree.map(itemgetter(i), (weights, state)), i == 1) for i in (0, 1))
        both, *states = zip(*ways, strict=True)
        outputs, last = _JOINS[direction](both), list(map(jnp.stack, states))
    else:
        outputs, *last = run((weights, state), direction == "backward")
    if direction != "stack":
        outputs = sequences.from_time_major(outputs, layout)
    results = tuple(y for y, is_wanted in zip((outputs, *last), wanted, strict=True) if is_wanted)
    return results if len(results) > 1 else results[0]


def _for_batch(state: Array | None, argument: str, shape: tuple[int, ...]) -> Array | None:
    """Saved models keep a state for one batch size. If its rows are equal, it serves any other."""
    if state is None or state.shape == shape or not state.size or state.ndim != len(shape):
        return state
    if (*state.shape[:-2], shape[-2], state.shape[-1]) != shape:
        return state
    first, mean = state[..., :1, :], state.mean(-2, keepdims=True)
    cause = f"expected shape {shape}, got {state.shape} with rows that differ"
    check(state == first, argument, cause)
    # The rows share the gradient, so that training keeps them equal.
    row = jax.lax.stop_gradient(first) + (mean - jax.lax.stop_gradient(mean))
    return jnp.broadcast_to(row, shape)


_JOINS: dict[str, Callable[[Sequence[Array]], Array]] = {
    "sum": lambda both: both[0] + both[1],
    "concat": partial(jnp.concatenate, axis=-1),
    "stack": partial(jnp.stack, axis=1),
}


@declare(
    "lstmLayerCell",
    iargs="gate_activation cell_activation output_activation |",
    bargs="_ _ |",
    decode=_decode_cell,
    encode=_encode_cell,
    **_SHARED,
)
def lstm_layer_cell(
    x: Array,
    input_weights: Array,
    recurrent_weights: Array,
    h: Array,
    c: Array,
    bias: Array | None = None,
    peepholes: Array | None = None,
    *,
    cell_clip: float = 0.0,
    gate_activation: ActivationName = "sigmoid",
    cell_activation: ActivationName = "tanh",
    output_activation: ActivationName = "tanh",
    gate_alpha: float | None = None,
    gate_beta: float | None = None,
    cell_alpha: float | None = None,
    cell_beta: float | None = None,
    output_alpha: float | None = None,
    output_beta: float | None = None,
) -> tuple[Array, Array]:
    """One step of `lstmLayer`, for a batch or a single vector: the new h and c."""
    require_rank(x, "x", 1, 2)
    units = _units(x, (input_weights, recurrent_weights, bias, peepholes), (), cell_clip)
    require_shape(h, "h", (*x.shape[:-1], units))
    require_shape(c, "c", h.shape)
    functions = (
        _activation("gate", gate_activation, gate_alpha, gate_beta),
        _activation("cell", cell_activation, cell_alpha, cell_beta),
        _activation("output", output_activation, output_alpha, output_beta),
    )
    projected = sequences.project(x, input_weights, bias)
    return _step(recurrent_weights, peepholes, cell_clip, functions, (h, c), projected)[0]


declare_backprop(
    "lstmLayer_bp",
    "lstmLayer",
    gradients="gradient | second_gradient third_gradient",
    decode=partial(_decode_layer, backward=True),
    **_SHARED,
)
declare_backprop(
    "lstmLayerCellBp",
    "lstmLayerCell",
    wrt=f"{_WEIGHTS} bias h c peepholes",
    decode=partial(_decode_cell, backward=True),
    **_SHARED,
)
