"""From a Program to JAX operations."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from opfuse.compiler.op_scopes import Scope
from opfuse.compiler.program import Call, Program
from opfuse.compiler.typed_op import trace_op
from opfuse_lowering.checks import SizeNeeded, collect_checks, forward_checks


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
    for index, call in enumerate(program.calls):
        with Scope(call.op.name, index, call.location if located else None).entered():
            operands = [values[value] for value in call.inputs]
            guarded = call.op.checks and call.op.binding.destinations and not call.op.needs_size
            results = _trace_guarded(call, operands) if guarded else _trace(call, operands)
        values.update(zip(call.outputs, results, strict=True))
    return [values[value] for value in program.outputs]


def _trace(call: Call, operands: Sequence[jax.Array]) -> list[jax.Array]:
    results = trace_op(call.op.binding, *operands, location=call.location)
    return [results.size] if isinstance(results, SizeNeeded) else jax.tree.leaves(results)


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
