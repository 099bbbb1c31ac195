"""Writing an op's results to arrays that the caller already has."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from opfuse.runtime import queue
from opfuse.runtime.value import Cell, capture
from opfuse_lowering.binding import Binding, Conform
from opfuse_lowering.checks import require
from opfuse_lowering.status import OpError, OpStatus


def exactly(result: jax.Array, destination: jax.Array) -> jax.Array:
    """A declarable op's output has just the inferred shape and dtype."""
    cause = f"the result has shape {result.shape}, but the output has {destination.shape}"
    require(result.shape == destination.shape, "output", cause, OpStatus.BAD_SHAPE)
    return by_length(result, destination)


def by_length(result: jax.Array, destination: jax.Array) -> jax.Array:
    """A legacy op's z needs the right length, in any shape."""
    cause = f"the result has shape {result.shape}, but z has {destination.shape}"
    require(result.size == destination.size, "z", cause, OpStatus.BAD_LENGTH)
    cause = f"the result has dtype {result.dtype}, but the output has {destination.dtype}"
    require(result.dtype == destination.dtype, "output", cause, OpStatus.BAD_ARGUMENTS)
    return result.reshape(destination.shape)


def write(
    binding: Binding, operands: Sequence[Any], destinations: Sequence[Any], conform: Conform
) -> Any:
    """Queue an op whose leading results replace `destinations`. Returns all its values."""
    operands, positions = list(operands), []
    for index, destination in enumerate(destinations):
        if not isinstance(destination, Cell):
            cause = f"only an NDArray can be written to, got {type(destination).__name__}"
            raise OpError(cause, f"output {index}", OpStatus.BAD_OUTPUT, binding.op.name)
        position = next((i for i, x in enumerate(operands) if x is destination), len(operands))
        if position == len(operands):
            operands.append(_stand_in(destination))
        positions.append(position)
    results = queue.record(binding.writing(tuple(positions), conform), operands)
    values = results if isinstance(results, tuple) else (results,)
    for destination, value in zip(destinations, values, strict=False):
        destination._value = value
    if queue.thread.batch.modes.hooks or queue.thread.batch.is_recording:
        from opfuse.runtime import overlaps  # it builds on views, which build on this module

        overlaps.note(operands[: len(binding.operands)], destinations, values[0])
    return results


def _stand_in(destination: Cell) -> Cell:
    """An array that has no value can still be overwritten whole."""
    if not destination._is_spoiled():
        return destination
    blank, type = Cell(), destination._value.type
    blank._value = capture(np.zeros(type.shape, type.dtype))
    return blank
