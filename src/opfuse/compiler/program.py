"""The one IR: a list of op calls in SSA form.

Values are numbered, and `types` is indexed by those numbers. Control flow is an op whose static
parameters are Programs, which its body inlines with `lowering.inline`.
"""

import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from opfuse.compiler.typed_op import TypedOp, infer
from opfuse.compiler.types import ArrayType
from opfuse_lowering.binding import Binding
from opfuse_lowering.status import OpError, OpStatus


@dataclass(frozen=True)
class Call:
    op: TypedOp
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    location: str | None = field(default=None, compare=False)  # a source line or a node's name

    @property
    def reads(self) -> tuple[int, ...]:
        """The inputs that the op computes from, without the arrays that it only replaces."""
        return self.inputs[: len(self.op.binding.operands)]

    @property
    def meaning(self) -> Binding:
        """The call as its author made it, before differentiation had it give residuals too."""
        return self.op.binding.op.saves or self.op.binding

    @property
    def own_inputs(self) -> tuple[int, ...]:
        return self.reads[: self.op.binding.op.own_operands]

    @property
    def own_outputs(self) -> tuple[int, ...]:
        return self.outputs[: self.op.binding.op.own_results]

    @property
    def bodies(self) -> list["Program"]:
        """The Programs of a branch or a loop, which the host can also run one by one."""
        static = self.meaning.static if self.meaning.op.on_host else ()
        return [value for _, value in static if isinstance(value, Program)]

    def answers_to(self, names: frozenset[str]) -> bool:
        """Whether `names` has its node, its op, or the op that this is a form or gradient of."""
        if not names:
            return False
        op = self.meaning.op
        kin = (name for o in (op, op.base, op.forward) if o for name in (o.name, *o.synonyms))
        return self.location in names or not names.isdisjoint(kin)


class Fingerprint:
    """One object for all equal Programs, so that finding an executable compares no calls."""


_fingerprints: "weakref.WeakValueDictionary[tuple, Fingerprint]" = weakref.WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Program:
    """Calls from `arrays` and Python `scalars` to `outputs`. Locations play no part in equality."""

    types: tuple[ArrayType, ...]
    arrays: tuple[int, ...]
    scalars: tuple[int, ...]
    calls: tuple[Call, ...]
    outputs: tuple[int, ...]
    donated: int = 0  # each of this many leading arrays gives its buffer to the output at its index

    @cached_property
    def fingerprint(self) -> Fingerprint:
        key = (self.types, self.arrays, self.scalars, self.calls, self.outputs, self.donated)
        return _fingerprints.setdefault(key, Fingerprint())

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.fingerprint is other.fingerprint

    @cached_property
    def can_fail(self) -> bool:
        return any(call.op.checks for call in self.calls)

    @cached_property
    def locations(self) -> tuple[str | None, ...]:
        """For the key of a cache of what does depend on them."""
        return tuple(call.location for call in self.calls)

    def located(self, locations: Iterable[str | None]) -> "Program":
        """The same Program, with a location for each call."""
        pairs = zip(self.calls, locations, strict=True)
        return replace(self, calls=tuple(replace(call, location=place) for call, place in pairs))

    def verify(self) -> None:
        """Raise unless each value is defined once, before its use, with its declared type."""
        defined: set[int] = set()

        def insist(condition: bool, cause: str, call: Call | None = None) -> None:
            if not condition:
                name, location = (call.op.name, call.location) if call else (None, None)
                raise OpError(
                    f"malformed Program: {cause}", None, OpStatus.BAD_GRAPH, name, location
                )

        def define(values: Sequence[int], call: Call | None = None) -> None:
            for value in values:
                insist(0 <= value < len(self.types), f"%{value} has no type", call)
                insist(value not in defined, f"%{value} is defined twice", call)
                defined.add(value)

        def typed(values: Sequence[int]) -> tuple[ArrayType, ...]:
            return tuple(self.types[value] for value in values)

        define((*self.arrays, *self.scalars))
        insist(all(t.scalar for t in typed(self.scalars)), "a scalar input has an array's type")
        for call in self.calls:
            insist(defined.issuperset(call.inputs), "an input is used before it is defined", call)
            define(call.outputs, call)
            signature = (typed(call.inputs), typed(call.outputs))
            insist(signature == (call.op.operands, call.op.results), "types differ", call)
        insist(defined.issuperset(self.outputs), "an output is never defined")
        donors, heirs = self.arrays[: self.donated], self.outputs[: self.donated]
        insist(typed(donors) == typed(heirs), "a donated array differs in type from its output")

    def __str__(self) -> str:
        def typed(values: Sequence[int]) -> str:
            return ", ".join(f"%{value}: {self.types[value]}" for value in values)

        lines = [f"program({typed((*self.arrays, *self.scalars))}):"]
        for call in self.calls:
            static = [f"{k}={v!r}" for k, v in call.op.binding.static if v is not None]
            arguments = ", ".join([*(f"%{value}" for value in call.inputs), *static])
            comment = f"  # {call.location}" if call.location else ""
            lines.append(f"  {typed(call.outputs)} = {call.op.name}({arguments}){comment}")
        return "\n".join([*lines, f"  return {', '.join(f'%{v}' for v in self.outputs)}"])


class ProgramBuilder:
    """Collects inputs and calls. Arrays and scalars are each passed in the order added."""

    def __init__(self) -> None:
        self.types: list[ArrayType] = []
        self.arrays: list[int] = []
        self.scalars: list[int] = []
        self.calls: list[Call] = []

    def input(self, type: ArrayType) -> int:
        (self.scalars if type.scalar else self.arrays).append(len(self.types))
        self.types.append(type)
        return len(self.types) - 1

    def call(self, binding: Binding, inputs: Sequence[int], location: str | None = None) -> Call:
        """Infer the op's types and add it. Raises `OpError` if it refuses these inputs."""
        try:
            op = infer(binding, tuple(self.types[value] for value in inputs))
        except OpError as error:
            error.location = error.location or location
            raise
        return self.add(op, inputs, location)

    def add(self, op: TypedOp, inputs: Sequence[int], location: str | None = None) -> Call:
        outputs = tuple(range(len(self.types), len(self.types) + len(op.results)))
        self.types += op.results
        self.calls.append(Call(op, tuple(inputs), outputs, location))
        return self.calls[-1]

    def finish(self, outputs: Sequence[int], prune: bool = True) -> Program:
        """The Program. Pruning leaves the calls that are needed, can fail or have effects."""
        needed, kept = set(outputs), []
        for call in reversed(self.calls):
            must_run = not prune or call.op.checks or call.op.has_effects
            if must_run or not needed.isdisjoint(call.outputs):
                needed.update(call.inputs)
                kept.append(call)
        inputs = tuple(self.arrays), tuple(self.scalars)
        return Program(tuple(self.types), *inputs, tuple(reversed(kept)), tuple(outputs))
