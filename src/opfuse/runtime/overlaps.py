"""Inputs that an op changes by writing to another view of the same array.

A Program has only values, and cannot tell such an input from a copy. So where a listener may
need to know, the input is read again after the write, by a call that does nothing else.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from opfuse.compiler.program import Call, Program
from opfuse.runtime import queue
from opfuse.runtime.ndarray import NDArray, wrap
from opfuse.runtime.numpy_dialect import views
from opfuse.runtime.pieces import Values, piece_of, run_plain
from opfuse.runtime.value import Value
from opfuse_lowering import Array
from opfuse_lowering.binding import bind
from opfuse_lowering.declaration import define


def _reread(result: Array, operand: Array, position: int) -> tuple[()]:
    return ()


_REREAD = define("reread", _reread, accepts_nonfinite=True)


def note(inputs: Sequence[Any], destinations: Sequence[Any], result: Value) -> None:
    """Follow a write with a read of each input that shares a base with a destination."""
    if not any(isinstance(each, views.View) for each in (*inputs, *destinations)):
        return
    written = [views.source_of(each) for each in destinations if _is_whole_or_view(each)]
    for position, operand in enumerate(inputs):
        if not _is_whole_or_view(operand):
            continue
        base, windows = views.source_of(operand)
        shared = [source.windows for source in written if source.base is base]
        if shared and windows not in shared:
            named = {"result": wrap(result), "operand": operand, "position": position}
            queue.record(*bind(_REREAD, named))


def _is_whole_or_view(operand: Any) -> bool:
    return operand.__class__ in (NDArray, views.View)


def is_reread(call: Call) -> bool:
    return call.op.binding.op is _REREAD


def inputs_after(
    program: Program, call: Call, values: Values, results: Sequence[Any]
) -> dict[int, Any]:
    """By position, what such inputs of `call` hold once its `results` are written."""
    calls = _spans(program).get(call.outputs[0]) if call.op.binding.destinations else None
    if not calls:
        return {}
    rereads = [each for each in calls if is_reread(each) and each.inputs[0] in call.outputs]
    known = {**values, **dict(zip(call.outputs, results, strict=True))}
    arrays, _ = piece_of(program, calls, [c.inputs[1] for c in rereads]).run(run_plain, known)
    positions = [dict(each.op.binding.static)["position"] for each in rereads]
    return dict(zip(positions, arrays, strict=True))


@lru_cache(maxsize=256)
def _spans(program: Program) -> dict[int, Sequence[Call]]:
    """By a write's first result, the calls after the write up to its last reread."""
    makers = {value: i for i, call in enumerate(program.calls) for value in call.outputs}
    ends = {
        makers[call.inputs[0]]: i
        for i, call in enumerate(program.calls)
        if is_reread(call) and call.inputs[0] in makers
    }
    return {program.calls[i].outputs[0]: program.calls[i + 1 : end + 1] for i, end in ends.items()}
