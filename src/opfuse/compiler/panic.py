"""The pass that makes a Program fail a check if any of its ops meets NaN or infinity.

Scanning every array would undo fusion. But most ops pass such a value on, so only the last array
of a chain needs a scan. An op that could hide one has its result set to NaN in that place. The
results of a launch that fails are thus of no use, and the check does not say which op is at fault:
the runtime finds both by replay.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from opfuse.compiler.program import Call, Program, ProgramBuilder
from opfuse.compiler.propagation import flows, may_merge
from opfuse.compiler.typed_op import TypedOp, infer
from opfuse.compiler.types import ArrayType
from opfuse_lowering import Array, check, numerics
from opfuse_lowering.binding import bind
from opfuse_lowering.declaration import define
from opfuse_lowering.dtypes import FLOATS, accumulator
from opfuse_lowering.op import Op

# These hide an infinity, but not a NaN that is put in its place.
_KEEP_NAN = frozenset({"reduce_max", "reduce_min"})


class Panic(NamedTuple):
    """What to look for, and the names of the ops and nodes that are exempt."""

    nan: bool
    inf: bool
    exempt: frozenset[str] = frozenset()

    def checked(self, call: Call) -> tuple[list[int], list[int]]:
        """The positions of the call's inputs, and of its outputs, that must be finite."""
        op = call.meaning.op
        if op.accepts_nonfinite or op.shape_only or call.answers_to(self.exempt):
            return [], []
        inputs = () if op.partial else call.op.operands[: len(call.own_inputs)]
        return _inexact(inputs), _inexact(call.op.results[: len(call.own_outputs)])


def _inexact(types: Sequence[ArrayType]) -> list[int]:
    return [
        position
        for position, type in enumerate(types)
        if (type.dtype in FLOATS or type.dtype.kind == "c") and type.size and not type.scalar
    ]


def screened(program: Program, panic: Panic) -> Program:
    """`program` with the check. Its inputs and outputs are the same."""
    return _screened(program, panic, program.locations if panic.exempt else ())


@lru_cache(maxsize=1024)
def _screened(program: Program, panic: Panic, locations: tuple[str | None, ...]) -> Program:
    return _with_check(program, panic)


def _with_check(program: Program, panic: Panic) -> Program:
    unseen, folded = _where_to_look(program, panic)
    read = {value for call in program.calls for value in call.reads}
    tested = {value for values in folded.values() for value in values}
    builder = ProgramBuilder()
    numbers = {v: builder.input(program.types[v]) for v in (*program.arrays, *program.scalars)}

    def apply(op: Op, **named: Any) -> tuple[int, ...]:
        binding, operands = bind(op, named)
        return builder.call(binding, operands).outputs

    for call in program.calls:
        inputs = [numbers[value] for value in call.inputs]
        op = call.op
        if call.bodies and not call.answers_to(panic.exempt):
            op = _with_checked_bodies(call, panic)
            if call.meaning is not call.op.binding:
                # Its residuals depend on its bodies, so the checks need a run of their own.
                builder.add(op, inputs, call.location)
                op = call.op
        results = builder.add(op, inputs, call.location).outputs
        numbers.update(zip(call.outputs, results, strict=True))
        # Backwards, since later results may be marked in the first.
        for position in reversed(range(len(results))):
            value, result = call.outputs[position], results[position]
            hidden = [numbers[each] for each in folded.get(value, ())]
            if hidden or (value in read and may_merge(call.op, position)):
                (numbers[value],) = apply(_MARK, result=result, hidden=hidden, inf=panic.inf)
            elif value in tested and call.op.binding.op.elementwise:
                (numbers[value],) = apply(_SHARE, x=result)
    if unseen:
        apply(_SCAN, arrays=[numbers[value] for value in unseen], inf=panic.inf)
    outputs = [numbers[value] for value in program.outputs]
    return replace(builder.finish(outputs), donated=program.donated)


def _where_to_look(program: Program, panic: Panic) -> tuple[list[int], dict[int, list[int]]]:
    """The values to scan; and by result, the inputs whose bad places are to be marked in it."""
    unseen: dict[int, None] = {}
    for call in program.calls:
        inputs, outputs = panic.checked(call)
        unseen |= dict.fromkeys(call.inputs[position] for position in inputs)
        unseen |= dict.fromkeys(call.outputs[position] for position in outputs)
    checked, given = set(unseen), set(program.arrays)
    links = [
        (call.inputs[position], result, position in flow.shows, call)
        for call in program.calls
        if not unseen.keys().isdisjoint(call.outputs)
        for result, flow in zip(call.outputs, flows(call.op), strict=True)
        if result in unseen
        for position in range(len(call.reads))
    ]
    for value, _, is_passed_on, _ in links:
        if is_passed_on:
            unseen.pop(value, None)
    folded: dict[int, list[int]] = {}

    def is_alike(value: int, other: int) -> bool:
        return program.types[value].shape == program.types[other].shape

    def fold(value: int, result: int) -> None:
        folded.setdefault(result, []).append(value)
        del unseen[value]

    for value, result, _, call in links:
        if value in unseen and is_alike(value, result):
            fold(value, result)
        elif value in unseen and call.op.name in _KEEP_NAN and value not in given:
            fold(value, value)
    for call in program.calls:
        # An updater gives its state beside the update, which one scan can then stand for.
        for value in call.outputs[1:] if call.op.binding.op.elementwise else ():
            first = call.outputs[0]
            if value in unseen and first in checked and is_alike(value, first):
                fold(value, first)
    return list(unseen), folded


def _with_checked_bodies(call: Call, panic: Panic) -> TypedOp:
    """The call's op, with a check in each Program that it holds. A loop stops when one fails."""
    static = tuple(
        (name, _with_check(value, panic) if isinstance(value, Program) else value)
        for name, value in call.meaning.static
    )
    return infer(replace(call.meaning, static=static), call.op.operands)


def _mark(result: Array, *hidden: Array, inf: bool) -> Array:
    """The select also keeps the result from merging with the op that reads it."""
    if not hidden:
        return numerics.rounded(result)
    bad = [~jnp.isfinite(x) if inf else x != x for x in hidden]
    return jnp.where(reduce(jnp.logical_or, bad), np.nan, numerics.opaque(result))


def _share(x: Array) -> Array:
    """XLA ends a fusion at a costly op with two readers. This free step is its one reader."""
    return numerics.opaque(x)


def _rounded(x: Array) -> Array:
    return x if x.dtype == accumulator(x.dtype) else numerics.opaque(x)


def _scan(*arrays: Array, inf: bool) -> tuple[()]:
    """A sum is XLA's quickest reduction. Neither of these can become NaN by overflow."""
    wide = [_rounded(x).astype(accumulator(x.dtype)) for x in arrays]
    total = sum(jnp.sum(x - x if inf else jnp.abs(x)) for x in wide)
    check(total == total, None, "an array holds NaN or infinity")
    return ()


_MARK = define("panic_mark", _mark, elementwise=True)
_SHARE = define("panic_share", _share, elementwise=True)
_SCAN = define("panic_scan", _scan)
