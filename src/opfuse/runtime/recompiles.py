"""Noticing a line of the user's code whose op keeps meeting new shapes, each of which compiles."""

import warnings
from collections.abc import Hashable
from types import FrameType

from opfuse.compiler.typed_op import TypedOp

MAX_FORMS = 48  # of one op at one line, before the user is told
_MAX_SITES = 4096


class RecompileWarning(UserWarning):
    """One line keeps compiling. The message says what changes there."""


_forms: dict[Hashable, dict[TypedOp, None]] = {}


def note(op: TypedOp, frame: FrameType) -> None:
    """Count a form of the op that the queue has not seen in this context."""
    if len(_forms) > _MAX_SITES:
        _forms.clear()
    forms = _forms.setdefault((frame.f_code, frame.f_lineno), {})
    if len(forms) > MAX_FORMS or op in forms:
        return
    forms[op] = None
    earlier = (
        [form for form in forms if form.name == op.name][-2:-1] if len(forms) > MAX_FORMS else []
    )
    if earlier:
        message = (
            f"this line has needed over {MAX_FORMS} compiles, as {op.name} keeps changing: "
            f"{describe_change(earlier[0], op)}. "
            "Fixed shapes, with a mask if need be, compile once."
        )
        warnings.warn_explicit(message, RecompileWarning, frame.f_code.co_filename, frame.f_lineno)


def describe_change(before: TypedOp, after: TypedOp) -> str:
    """The first difference between two forms of one op."""

    def facts(op: TypedOp) -> dict[str, str]:
        types = {"its operands": op.operands, "its result": op.results}
        static = {name: repr(value) for name, value in op.binding.static}
        return {label: ", ".join(map(str, each)) for label, each in types.items()} | static

    old, new = facts(before), facts(after)
    return next(
        (f"{k} went from {old[k]} to {new[k]}" for k in new if old.get(k, new[k]) != new[k]),
        "its size",
    )
