"""Ops as Python functions with their real signatures."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opfuse.runtime import dispatch
from opfuse_lowering.op import Op
from opfuse_lowering.status import OpError, OpStatus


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
    def function(*positional: Any, out: Any = None, **keywords: Any) -> Any:
        outputs = () if out is None else out if isinstance(out, tuple | list) else (out,)
        return dispatch.call(op, name_arguments(op, positional, keywords), outputs)

    parameters = [
        p.replace(default=None)
        if not op.parameters[p.name].required and p.default is p.empty
        else p
        for p in op.signature.parameters.values()
    ]
    out = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)
    function.__name__ = function.__qualname__ = op.name
    function.__doc__ = op.doc
    function.__signature__ = inspect.Signature([*parameters, out])  # type: ignore[attr-defined]
    return function
