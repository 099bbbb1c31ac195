"""Every op as a function with named parameters, such as `of.ops.reduce_max(x, axis=1)`.

Each also takes `out=`: an NDArray to write to, or a tuple of them.
"""

from collections.abc import Callable
from typing import Any

from opfuse.runtime.functions import op_function as _op_function
from opfuse_lowering import OpError, registry


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("__"):
        raise AttributeError(name)
    try:
        op = registry.find(name)
    except OpError as error:
        raise _UnknownOp(error.cause, None, error.status, error.op) from None
    return globals().setdefault(name, _op_function(op))


def __dir__() -> list[str]:
    return registry.op_names()


class _UnknownOp(OpError, AttributeError):
    """`hasattr` expects the one, and callers of ops the other."""
