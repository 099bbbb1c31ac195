"""The pass that adds a backward call for each op between some inputs and the outputs."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import jax.numpy as jnp

from opfuse.compiler.backward_ops import backward, variadic
from opfuse.compiler.program import Program, ProgramBuilder
from opfuse_lowering import FLOATS, Array, DType, Ints, OpError
from opfuse_lowering.binding import bind
from opfuse_lowering.declaration import define


def _fill(shape: Ints, dtype: DType, value: int) -> Array:
    return jnp.full(shape, value, dtype)


def _accumulate(*gradients: Array) -> Array:
    return functools.reduce(jnp.add, gradients)


_FILL = define("fill", _fill)
_ACCUMULATE = define("accumulate_gradient", _accumulate, elementwise=True)


def reopened(program: Program) -> ProgramBuilder:
    """A builder that holds `program`'s inputs and calls, under the same numbers."""
    builder = ProgramBuilder()
    builder.types, builder.calls = list(program.types), list(program.calls)
    builder.arrays, builder.scalars = list(program.arrays), list(program.scalars)
    return builder


def differentiate(program: Program, varied: Sequence[int]) -> Program:
    """`program`, also giving the gradient of the sum of its outputs by each value in `varied`.

    Raises `OpError` at a call on the way that has no gradient.
    """
    builder, active = reopened(program), _computed_from(program, varied)
    locations = {value: call.location for call in program.calls for value in call.outputs}
    parts: dict[int, list[int]] = defaultdict(list)

    def filled(value: int, number: int) -> int:
        shape, dtype, *_ = program.types[value]
        binding, _ = bind(_FILL, {"shape": shape, "dtype": dtype, "value": number})
        return builder.call(binding, (), locations.get(value)).outputs[0]

    def gradient(value: int) -> int:
        terms = parts[value] or [filled(value, 0)]
        if len(terms) == 1:
            return terms[0]
        binding = variadic(_ACCUMULATE, len(terms))
        return builder.call(binding, terms, locations.get(value)).outputs[0]

    for value in filter(active.__contains__, program.outputs):
        parts[value].append(filled(value, 1))
    for index, call in reversed(list(enumerate(program.calls))):
        seeds = {i: gradient(value) for i, value in enumerate(call.outputs) if value in parts}
        if seeds:
            operands = tuple(i for i, value in enumerate(call.inputs) if value in active)
            for value, part in _pull_back(builder, index, operands, seeds):
                parts[value].append(part)
    return builder.finish([*program.outputs, *map(gradient, varied)])


def _computed_from(program: Program, sources: Sequence[int]) -> set[int]:
    """The floating values that change with `sources`."""
    active = set(sources)
    for call in program.calls:
        if not (call.op.binding.op.shape_only or active.isdisjoint(call.inputs)):
            active.update(value for value in call.outputs if program.types[value].dtype in FLOATS)
    return active


def _pull_back(
    builder: ProgramBuilder, index: int, varied: tuple[int, ...], seeds: dict[int, int]
) -> list[tuple[int, int]]:
    """Add the backward call of the call at `index`. Returns operands, each with a gradient."""
    call = builder.calls[index]
    try:
        binding, reached, saving = backward(call.op, varied, tuple(seeds))
    except OpError as error:
        error.location = error.location or call.location
        raise
    except (NotImplementedError, ValueError) as error:  # how JAX refuses to differentiate
        cause = f"it has no gradient: {str(error).splitlines()[0]}"
        raise OpError(cause, op=call.op.name, location=call.location) from error
    if not reached:
        return []
    inputs = [*call.inputs, *seeds.values()]
    if saving:
        builder.call(saving, call.inputs, call.location)
        inputs += _take_place(builder, index)
        binding = variadic(binding.op, len(inputs))
    gradients = builder.call(binding, inputs, call.location).outputs
    return [(call.inputs[i], part) for i, part in zip(reached, gradients, strict=True)]


def _take_place(builder: ProgramBuilder, index: int) -> tuple[int, ...]:
    """Let the last call replace the one at `index`. Returns its results beyond that one's."""
    old = builder.calls[index]
    new = builder.calls.pop()
    further = new.outputs[len(old.outputs) :]
    builder.calls[index] = replace(new, outputs=(*old.outputs, *further))
    return further
