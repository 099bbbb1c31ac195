"""From named parameters back to ND4J's argument lists: the inverse of `Op.decode`.

The layouts, and an op's own encoder if it has one, propose lists. Decoding them again decides.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np

from opfuse_lowering.convention import LISTS, Arguments, Field
from opfuse_lowering.dtypes import CODES
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Role
from opfuse_lowering.status import OpError

_ENTRY_TYPES: dict[str, Any] = {
    "iargs": int,
    "targs": float,
    "bargs": bool,
    "dargs": np.dtype,
    "sargs": str,
}


def encode(op: Op, named: Mapping[str, Any]) -> Arguments | None:
    """Lists that decode to the call `named`, or None if ND4J's convention cannot say it.

    An array that is not NumPy's is only ever an input, and its elements are not read.
    """
    values = completed(op, named)
    own = dict(op.convention.encoder(values) if op.convention.encoder else {})
    lists = {kind: own.pop(kind) for kind in LISTS if kind in own}
    values = _widened(op, values | own)
    for inputs in _choices_of_inputs(op, values):
        try:
            arguments = _lay_out(op, values, inputs, lists)
            decoded = completed(op, op.decode(arguments))
        except (OpError, TypeError, ValueError, OverflowError):
            continue
        if all(_same(value, decoded[name]) for name, value in values.items()):
            return arguments
    return None


def completed(op: Op, named: Mapping[str, Any]) -> dict[str, Any]:
    """Each parameter but a key, with defaults filled in and plain values converted."""
    values = {}
    for name, parameter in op.parameters.items():
        value = named.get(name)
        if parameter.variadic:
            value = tuple(value or ())
        elif value is None and not parameter.required:
            value = parameter.default
        if parameter.role in (Role.STATIC, Role.SCALAR) and _is_plain(value):
            value = parameter.convert(value)
        if parameter.role is not Role.KEY:
            values[name] = value
    return values


def is_opaque(value: Any) -> bool:
    """Whether `value` is an array whose elements are not at hand."""
    return hasattr(value, "shape") and not isinstance(
        value, np.ndarray | np.generic | np.dtype | type
    )


def as_input(value: Any) -> Any:
    """A parameter's value as an array. Integers are int32 if they fit, as some ops insist."""
    if is_opaque(value):
        return value
    array = np.asarray(value)
    is_narrow = not array.size or (array.dtype == np.int64 and np.abs(array).max() < 2**31)
    return array.astype(np.int32) if is_narrow else array


def present(named: Mapping[str, Any], *names: str) -> list[Any]:
    """Those of the optional arrays that are given."""
    return [named[name] for name in names if named.get(name) is not None]


def _is_plain(value: Any) -> bool:
    return value is not None and not is_opaque(value)


def _widened(op: Op, values: dict[str, Any]) -> dict[str, Any]:
    """One size may stand for that of every axis of a window."""
    for fields in op.convention.fields.values():
        for name, width, grouped, _ in fields:
            if grouped and width and isinstance(values.get(name), tuple) and len(values[name]) == 1:
                values[name] *= width
    return values


def _choices_of_inputs(op: Op, values: Mapping[str, Any]) -> Iterator[Sequence[Field]]:
    """Leading parts of the inputs' layout, from the shortest that has every array."""
    fields = op.convention.fields["inputs"]
    needed = [
        position + 1
        for position, field in enumerate(fields)
        if field.required or (field.name != "_" and _must_be_input(op, field.name, values))
    ]
    return (fields[:count] for count in range(max(needed, default=0), len(fields) + 1))


def _must_be_input(op: Op, name: str, values: Mapping[str, Any]) -> bool:
    is_array = op.parameters[name].role is Role.ARRAY and isinstance(values[name], np.ndarray)
    return is_array or is_opaque(values[name])


def _lay_out(
    op: Op, values: Mapping[str, Any], inputs: Sequence[Field], own: Mapping[str, Any]
) -> Arguments:
    arrays: list[Any] = []
    for name, *_ in inputs:
        value = values.get(name)
        if value is not None and op.parameters[name].variadic:
            arrays += value
        elif value is not None:
            is_number = op.parameters[name].role is not Role.ARRAY and _is_plain(value)
            arrays.append(as_input(_number(op, name, value)) if is_number else value)
    lists = {"inputs": own.get("inputs", arrays)}
    fed = {field.name for field in inputs}
    for kind, convert in _ENTRY_TYPES.items():
        entries = own[kind] if kind in own else list_entries(op, kind, values, fed)
        lists[kind] = tuple(convert(CODES[x] if _is_code(kind, x) else x) for x in entries)
    return Arguments(**lists)


def _is_code(kind: str, entry: Any) -> bool:
    return isinstance(entry, np.dtype) and kind != "dargs"


def list_entries(
    op: Op, kind: str, values: Mapping[str, Any], fed: Container[str] = ()
) -> list[Any]:
    """One list, up to its last field that is required or has something to say."""
    entries: list[Any] = []
    length, is_cut = 0, False
    for name, width, _, required in op.convention.fields.get(kind, ()):
        value = values.get(name)
        if name in fed or not _is_plain(value):
            entries += [0] * (width or 0)
            length = len(entries) if required else length
            # Nothing can follow a parameter that only its absence can express.
            is_cut |= not required and name != "_" and value is None
        elif not is_cut:
            value = value if kind == "sargs" else _number(op, name, value)
            entries += value if isinstance(value, tuple) else [value] * (width or 1)
            length = len(entries)
    return entries[:length]


def _number(op: Op, name: str, value: Any) -> Any:
    """A choice goes by its position, but a memory order by the code of its letter."""
    annotation = op.signature.parameters[name].annotation
    choices = _choices(annotation)
    if not (choices and isinstance(value, str)):
        return value
    return (
        ord(value)
        if get_origin(annotation) is Annotated and choices == ("c", "f")
        else choices.index(value)
    )


def _choices(annotation: Any) -> tuple[str, ...]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    members = (
        get_args(annotation)[:1] if get_origin(annotation) is Annotated else get_args(annotation)
    )
    return next(filter(None, map(_choices, members)), ())


def _same(given: Any, decoded: Any) -> bool:
    if is_opaque(given) or is_opaque(decoded) or given is None or decoded is None:
        return given is decoded
    if isinstance(given, tuple) and isinstance(decoded, tuple):
        return len(given) == len(decoded) and all(map(_same, given, decoded))
    if isinstance(given, np.ndarray) or isinstance(decoded, np.ndarray):
        return given is decoded or np.array_equal(given, decoded)
    return given == decoded or (given != given and decoded != decoded)
