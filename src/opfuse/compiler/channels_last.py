"""The pass that keeps NCHW images channels-last from one convolution to the next.

XLA's CPU convolutions take only NHWC, so each would otherwise sit between two transposes. Every
value keeps its own shape here: an op runs in NHWC between transposes, and XLA cancels the pairs.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import jax

from opfuse.compiler.backward_ops import backward
from opfuse.compiler.program import Call, Program
from opfuse.compiler.typed_op import TypedOp, infer
from opfuse_lowering.binding import Binding
from opfuse_lowering.memo import MEMO_SIZE
from opfuse_lowering.parameters import Role

_TO_LAST, _TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)

Trace = Callable[[Call, Sequence[jax.Array]], list[jax.Array]]


class _Twin(NamedTuple):
    """An op in its NHWC form, and the positions of the images that it takes and gives."""

    op: TypedOp
    operands: Collection[int]
    results: Collection[int]


def keeping_channels_last(program: Program, trace: Trace) -> Trace:
    """`trace`, for the calls of `program` in their order."""
    if sum(call.op.binding.op.convolves and bool(_twin(call.op)) for call in program.calls) < 2:
        return trace
    images: set[int] = set()

    def traced(call: Call, operands: Sequence[jax.Array]) -> list[jax.Array]:
        follows = call.op.binding.op.convolves or not images.isdisjoint(call.inputs)
        twin = _twin(call.op) if follows else None
        if twin is None:
            return trace(call, operands)
        images.update(call.outputs[i] for i in twin.results)
        results = trace(replace(call, op=twin.op), _turned(operands, twin.operands, _TO_LAST))
        return _turned(results, twin.results, _TO_FIRST)

    return traced


def _turned(
    arrays: Sequence[jax.Array], images: Collection[int], axes: Sequence[int]
) -> list[jax.Array]:
    return [x.transpose(axes) if i in images else x for i, x in enumerate(arrays)]


@lru_cache(maxsize=MEMO_SIZE)
def _twin(op: TypedOp) -> _Twin | None:
    binding = op.binding
    if binding.op.derivation:
        return _gradient_twin(op, *binding.op.derivation)
    if binding.destinations or op.needs_size:
        return None
    ranks, static = [len(type.shape) for type in op.operands], dict(binding.static)
    if binding.op.channel_axis:
        parameter, first, last = binding.op.channel_axis
        if static[parameter] == first and ranks[0] == 4:
            static[parameter] = last
            return _typed(op, replace(binding, static=tuple(static.items())), [0], [0])
    elif binding.op.elementwise and set(ranks) <= {0, 4}:
        images = [i for i, rank in enumerate(ranks) if rank]
        if images and _only_broadcasts(op):
            return _typed(op, binding, images, list(range(len(op.results))))
    return None


def _only_broadcasts(op: TypedOp) -> bool:
    """False for a draw, and for a legacy op that pairs its operands by axes or by length."""
    shapes = {type.shape for type in op.results}
    sizes = (zip(x.shape, shape, strict=False) for x in op.operands for shape in shapes)
    return (
        all(len(shape) == 4 for shape in shapes)
        and all(own in (1, size) for pairs in sizes for own, size in pairs)
        and not dict(op.binding.static).get("dimensions")
        and all(parameter.role is not Role.KEY for parameter in op.binding.operands)
    )


def _gradient_twin(
    op: TypedOp, forward: TypedOp, varied: tuple[int, ...], seeded: tuple[int, ...]
) -> _Twin | None:
    twin, count = _twin(forward), len(forward.operands)
    if twin is None or len(op.operands) > count + len(seeded):  # residuals have the other layout
        return None
    binding, reached, _ = backward(twin.op, varied, seeded)
    seeds = [count + i for i, result in enumerate(seeded) if result in twin.results]
    results = [i for i, operand in enumerate(reached) if operand in twin.operands]
    return _typed(op, binding, [*twin.operands, *seeds], results)


def _typed(op: TypedOp, binding: Binding, operands: list[int], results: list[int]) -> _Twin:
    types = [type._replace(place=None) for type in op.operands]
    for i in operands:
        types[i] = types[i]._replace(shape=tuple(types[i].shape[axis] for axis in _TO_LAST))
    return _Twin(infer(binding, tuple(types)), operands, results)
