"""ND4J's calling convention: positional lists of arguments, mapped to named parameters.

Each list has a layout, a string of parameter names:

    name      one entry
    name:3    three entries, as a tuple
    *name     all that the other names leave, as a tuple
    _         an entry that is ignored
    |         what follows may be left out; without it, what has a default may be

Spare inputs go to optional names from left to right, so "x bias gradient" takes two or three.
Where several lists give one parameter, inputs win, then bargs, iargs, targs, dargs and sargs.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opfuse_lowering.parameters import Parameter, Role
from opfuse_lowering.status import OpError, OpStatus


class Arguments(NamedTuple):
    """One call as ND4J writes it. Of its arrays, a decoder may read only `.shape` and `.dtype`."""

    inputs: Sequence[Any] = ()
    iargs: Sequence[int] = ()
    targs: Sequence[float] = ()
    bargs: Sequence[bool] = ()
    dargs: Sequence[Any] = ()
    sargs: Sequence[str] = ()
    outputs: Sequence[Any] = ()


Decoder = Callable[[Arguments], Mapping[str, Any]]
# From every parameter to what the layouts would get wrong: whole lists by their names, and
# parameters spelled out as ND4J needs them.
Encoder = Callable[[Mapping[str, Any]], Mapping[str, Any]]

LISTS = ("outputs", "sargs", "dargs", "targs", "iargs", "bargs", "inputs")  # weakest first


class Field(NamedTuple):
    name: str
    width: int | None  # None takes the rest
    grouped: bool
    required: bool


@dataclass(frozen=True)
class Convention:
    """An op's layouts by list, and a decoder for what they cannot say, which has the last word."""

    layouts: Mapping[str, str]
    fields: Mapping[str, tuple[Field, ...]]
    decoder: Decoder | None
    encoder: Encoder | None = None

    @classmethod
    def parse(
        cls,
        parameters: Mapping[str, Parameter],
        layouts: dict[str, str],
        decoder: Decoder | None,
        encoder: Encoder | None = None,
    ) -> "Convention":
        arrays = (p for p in parameters.values() if p.role is Role.ARRAY)
        layouts = {"inputs": " ".join("*" * p.variadic + p.name for p in arrays), **layouts}
        fields = {kind: _parse(layouts[kind], parameters) for kind in LISTS if kind in layouts}
        return cls(layouts, fields, decoder, encoder)

    def decode(self, arguments: Arguments) -> dict[str, Any]:
        """The named values that `arguments` stand for."""
        named: dict[str, Any] = {}
        for kind, fields in self.fields.items():
            named.update(_distribute(kind, fields, getattr(arguments, kind)))
        if self.decoder:
            named.update(self.decoder(arguments))
        return named


def _parse(layout: str, parameters: Mapping[str, Parameter]) -> tuple[Field, ...]:
    tokens = layout.split()
    fields = []
    for position, token in enumerate(tokens):
        if token == "|":
            continue
        name, _, width = token.lstrip("*").partition(":")
        if name != "_" and name not in parameters:
            raise ValueError(f"the layout {layout!r} names {name!r}, which is not a parameter")
        if "|" in tokens:
            required = position < tokens.index("|")
        else:
            required = name != "_" and parameters[name].required
        rest = token.startswith("*")
        fields.append(Field(name, None if rest else int(width or 1), rest or bool(width), required))
    return tuple(fields)


def _distribute(kind: str, fields: tuple[Field, ...], given: Sequence[Any]) -> dict[str, Any]:
    needed = sum(field.width or 1 for field in fields if field.required)
    spare = len(given) - needed
    if spare < 0:
        names = ", ".join(field.name for field in fields if field.required)
        status = OpStatus.BAD_INPUT if kind == "inputs" else OpStatus.BAD_PARAMS
        raise OpError(f"expected at least {needed} ({names}), got {len(given)}", kind, status)
    named, start = {}, 0
    for field in fields:
        reserved = (field.width or 1) * field.required
        width = field.width or reserved + spare
        if width - reserved > spare > 0:
            cause = f"expected {width} entries for {field.name}, got {spare}"
            raise OpError(cause, kind, OpStatus.BAD_PARAMS)
        if 0 < width <= reserved + spare:
            entries = tuple(given[start : start + width])
            named[field.name] = entries if field.grouped else entries[0]
            start, spare = start + width, spare + reserved - width
    named.pop("_", None)
    return named
