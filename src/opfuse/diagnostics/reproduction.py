"""Python code that makes one call of an op again, on the same values."""

import keyword
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np

from opfuse_lowering import registry
from opfuse_lowering.binding import Binding
from opfuse_lowering.op import Op

_PRELUDE = "import numpy as np\nimport opfuse as of\nfrom numpy import inf, nan"
_LEGACY_PRELUDE = (
    "from opfuse.runtime.functions import op_function\n"
    "from opfuse_lowering.registry import find_legacy"
)
_NUMPY_NAMES = {"variance": "var", "stdev": "std", "countNonZero": "count_nonzero"}


def code_for(binding: Binding, operands: Sequence[Any]) -> str:
    """Statements that define the inputs and, unless the op is the runtime's own, `result`."""
    names = [f"input{position}" for position in range(len(operands))]
    lines = [_PRELUDE, *(f"{n} = {_literal(x)}" for n, x in zip(names, operands, strict=True))]
    op = binding.op
    if op.name in registry.op_names() and registry.find(op.name) is op:
        is_spellable = op.name.isidentifier() and not keyword.iskeyword(op.name)
        function = f"of.ops.{op.name}" if is_spellable else f"getattr(of.ops, {op.name!r})"
        lines.append(f"result = {function}({_arguments(binding, names)})")
    elif place := next((p for p, form in registry.legacy_forms().items() if form is op), None):
        function = f"op_function(find_legacy({place.family!r}, {place.number}))"
        lines += [_LEGACY_PRELUDE, f"result = {function}({_arguments(binding, names)})"]
    else:
        call = _numpy_call(op, names, dict(binding.static))
        lines.append(f"result = {call}" if call else f"# {op.name} has no function of its own")
    return "\n".join(lines)


def _literal(value: Any) -> str:
    if isinstance(value, np.ndarray):
        elements = ", ".join(map(_literal, value.ravel().tolist()))
        flat = f"np.array([{elements}], {value.dtype.name!r})"
        return f"of.array({flat}.reshape({value.shape}))"
    if isinstance(value, complex):  # its repr is no code if a part is not finite
        return f"complex({value.real}, {value.imag})"
    if isinstance(value, np.dtype):
        return repr(value.name)
    return repr(value.value if isinstance(value, Enum) else value)


def _arguments(binding: Binding, names: Sequence[str]) -> str:
    given = {name: [_literal(value)] for name, value in binding.static}
    for parameter, name in zip(binding.operands, names, strict=True):
        given.setdefault(parameter.name, []).append(name)
    tuples = {parameter.name for parameter in binding.operands if parameter.variadic}
    positional: list[str] = []
    keywords: dict[str, str] = {}
    for name, parameter in binding.op.parameters.items():
        entries = given.get(name, [])
        if parameter.variadic:  # it, and all before it, can only go by position
            positional, keywords = [*keywords.values(), *entries], {}
        else:
            keywords[name] = f"[{', '.join(entries)}]" if name in tuples else entries[0]
    return ", ".join([*positional, *(f"{k}={v}" for k, v in keywords.items() if v != "None")])


def _numpy_call(op: Op, names: list[str], static: dict[str, Any]) -> str | None:
    """The ufunc or the reduction that an op of NDArray stands for."""
    stem = op.name.removeprefix("reduce_")
    name = _NUMPY_NAMES.get(stem, stem)
    function = getattr(np, name, None)
    if isinstance(function, np.ufunc):
        return f"np.{name}({', '.join([*names, *map(repr, static.values())][: function.nin])})"
    if function and "axis" in static:
        keywords = [f"{k}={_literal(v)}" for k, v in static.items() if v is not None]
        operand = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
        return f"np.{name}({', '.join([operand, *keywords])})"
    return None
