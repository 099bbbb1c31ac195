"""Ops as Python functions with their real signatures."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opfuse.runtime import dispatch
from opfuse.runtime.call_forms import CallForm
from opfuse_lowering.description import public_signature
from opfuse_lowering.op import Op
from opfuse_lowering.status import OpError, OpStatus

_MAX_FORMS = 64


def name_arguments(
    op: Op, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of a Python call, by parameter."""
    try:
        bound = op.signature.bind_partial(*positional)
    except TypeError as error:
        raise OpError(str(error), status=OpStatus.BAD_PARAMS, op=op.name) from None
    for name in bound.arguments.keys() & keywords.keys():
        raise OpError("it is given twice", name, OpStatus.BAD_PARAMS, op.name)
    return {**bound.arguments, **keywords}


def op_function(op: Op) -> Callable[..., Any]:
    forms: dict[tuple[Any, ...], CallForm] = {}

    def function(*positional: Any, out: Any = None, **keywords: Any) -> Any:
        outputs = () if out is None else out if isinstance(out, tuple | list) else (out,)
        values = (*positional, *keywords.values()) if keywords else positional
        key = (*keywords, *map(type, values))
        form = forms.get(key)
        if form is not None and form.is_simple:
            return form.call(values, outputs)
        named = name_arguments(op, positional, keywords)
        results = dispatch.call(op, named, outputs)
        if form is None and len(forms) < _MAX_FORMS:
            forms[key] = CallForm(op, named)
        return results

    function.__name__ = function.__qualname__ = op.name
    function.__doc__ = op.doc
    function.__signature__ = public_signature(op)  # type: ignore[attr-defined]
    return function
