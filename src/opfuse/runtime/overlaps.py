"""Inputs that an op changes by writing to another view of the same array.

A Program has only values, and cannot tell such an input from a copy. So where a listener may
need to know, the input is read again after the write, by a call that does nothing else.
"""

from collections.abc import Sequence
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


def inputs_after(program: Program, call: Call, values: Values) -> dict[int, Any]:
    """By position, what such inputs of `call` hold once its results, in `values`, are written."""
    if not call.op.binding.destinations:
        return {}
    following = program.calls[program.calls.index(call) + 1 :]
    rereads = [c for c in following if is_reread(c) and c.inputs[0] in call.outputs]
    if not rereads:
        return {}
    calls = following[: following.index(rereads[-1]) + 1]
    arrays, _ = piece_of(program, calls, [c.inputs[1] for c in rereads]).run(run_plain, values)
    positions = [dict(each.op.binding.static)["position"] for each in rereads]
    return dict(zip(positions, arrays, strict=True))
