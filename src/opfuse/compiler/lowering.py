"""From a Program to JAX operations."""

from collections import Counter
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from opfuse.compiler.channels_last import keeping_channels_last
from opfuse.compiler.op_scopes import Scope
from opfuse.compiler.program import Call, Program
from opfuse.compiler.propagation import PRODUCTS, may_merge
from opfuse.compiler.typed_op import trace_op
from opfuse_lowering.checks import SizeNeeded, collect_checks, forward_checks
from opfuse_lowering.fast_paths import on_cpu
from opfuse_lowering.numerics import rounded

_MIN_APART_SIZE = 1 << 14


def inline(
    program: Program,
    arrays: Sequence[jax.Array],
    scalars: Sequence[jax.Array] = (),
    located: bool = True,
) -> list[jax.Array]:
    """Trace `program` where the caller stands. Its checks go to the enclosing `collect_checks`.

    A trace that Programs with other locations will share must not be `located`.
    """
    values = dict(zip((*program.arrays, *program.scalars), (*arrays, *scalars), strict=True))
    readers = Counter(value for call in program.calls for value in call.reads)

    def trace(call: Call, operands: Sequence[jax.Array]) -> list[jax.Array]:
        if call.op.checks and call.op.binding.destinations and not call.op.needs_size:
            return _trace_guarded(call, operands)
        if call.op.binding.op.stencil and readers[call.inputs[0]] > 2:
            return _trace_apart(call, operands)
        results = _trace(call, operands)
        for position, value in enumerate(call.outputs if call.op.binding.op.elementwise else ()):
            # Readers must agree on a value, or `z - z.min()` could be negative.
            if readers[value] > 1 and may_merge(call.op, position, PRODUCTS):
                results[position] = rounded(results[position])
        return results

    traced = keeping_channels_last(program, trace)
    for index, call in enumerate(program.calls):
        with Scope(call.op.name, index, call.location if located else None).entered():
            results = traced(call, [values[value] for value in call.inputs])
        values.update(zip(call.outputs, results, strict=True))
    return [values[value] for value in program.outputs]


def _trace(call: Call, operands: Sequence[jax.Array]) -> list[jax.Array]:
    results = trace_op(call.op.binding, *operands, location=call.location)
    return [results.size] if isinstance(results, SizeNeeded) else jax.tree.leaves(results)


def _trace_apart(call: Call, operands: Sequence[jax.Array]) -> list[jax.Array]:
    """Trace the update of an array that others read too, as a stencil's is.

    On CPU, XLA would fuse the arithmetic into the update and store each slice that it reads. A
    branch that is always taken makes it fuse the slices instead, and store only the new values.
    """
    types = call.op.operands
    offsets = [x for x, type in zip(operands[2:], types[2:], strict=True) if type.scalar]
    is_large = (
        len(types) > 2 and isinstance(types[1].size, int) and types[1].size >= _MIN_APART_SIZE
    )
    if call.op.checks or not (is_large and offsets and call.op.results == types[:1]):
        return _trace(call, operands)

    def update(*operands: jax.Array) -> list[jax.Array]:
        return _trace(call, operands)

    def in_a_branch(*operands: jax.Array) -> list[jax.Array]:
        return jax.lax.cond(offsets[0] >= 0, update, lambda x, *_: [x], *operands)

    return on_cpu(in_a_branch, update, *operands)


def _trace_guarded(call: Call, operands: Sequence[jax.Array]) -> list[jax.Array]:
    """Trace a write that can fail, so that a failure leaves its destinations as they were."""
    with collect_checks() as findings:
        results = _trace(call, operands)
    forward_checks(findings.checks, findings.passed)
    passed = jnp.stack(findings.passed).all()
    previous = [operands[position] for position in call.op.binding.destinations]

    def write() -> list[jax.Array]:
        with collect_checks():
            return _trace(call, operands)[: len(previous)]

    if call.op.binding.op.updates:
        # A select would touch every element; a branch lets a scatter work in place.
        written = jax.lax.cond(passed, write, lambda: previous)
    else:
        written = [jnp.where(passed, new, old) for new, old in zip(results, previous, strict=False)]
    return written + results[len(written) :]
