"""Reading the text of an optimised HLO module."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from opfuse.compiler.op_scopes import Scope, innermost

_HEADER = re.compile(r"(ENTRY )?%([\w.-]+) .*\{$")
_INSTRUCTION = re.compile(r"\s+(ROOT )?%([\w.-]+) = (.*?) ([a-z][\w-]*)\((.*)")
_ARRAY = re.compile(r"\b(pred|[a-z]+(\d+)\w*)\[([^\]]*)\]")
_NAME = re.compile(r"%([\w.-]+)")
_TEXT = r'"((?:[^"\\]|\\.)*)"'
_OP_NAME = rf"\bop_name={_TEXT}"
_NOISE = re.compile(rf', metadata=\{{(?:{_TEXT}|[^"}}])*\}}')


class Instruction(NamedTuple):
    name: str
    opcode: str
    sizes: tuple[int, ...]  # in bytes, of each array in its result
    operands: tuple[str, ...]
    arguments: str  # what stands between its brackets
    attributes: str
    line: str

    @property
    def scope(self) -> Scope | None:
        return innermost(self.attribute(_OP_NAME) or "")

    @property
    def is_named(self) -> bool:
        """Whether it says where in the traced code it comes from, be that an op or not."""
        return "/" in (self.attribute(_OP_NAME) or "")

    @property
    def text(self) -> str:
        """Its line, without the metadata."""
        return _NOISE.sub("", self.line)

    def attribute(self, pattern: str) -> str | None:
        """The first group of `pattern` among the attributes."""
        found = re.search(pattern, self.attributes)
        return found[1] if found else None


class Computation(NamedTuple):
    header: str
    instructions: dict[str, Instruction]  # operands before their users
    root: Instruction

    @property
    def parameters(self) -> list[Instruction]:
        return [each for each in self.instructions.values() if each.opcode == "parameter"]

    @property
    def text(self) -> str:
        return "\n".join([self.header, *(each.text for each in self.instructions.values()), "}"])


class Module:
    def __init__(self, text: str) -> None:
        self._computations: dict[str, Computation] = {}
        self.entry: Computation | None = None
        header = None
        instructions: dict[str, Instruction] = {}
        for line in text.split("\n"):
            if header is None:
                header, instructions = _HEADER.match(line), {}
            elif line.startswith("}"):
                root = next(i for i in instructions.values() if i.line.lstrip().startswith("ROOT"))
                self._computations[header[2]] = Computation(header[0], instructions, root)
                self.entry = self._computations[header[2]] if header[1] else self.entry
                header = None
            elif found := _INSTRUCTION.match(line):
                instructions[found[2]] = _instruction(found)

    @property
    def computations(self) -> list[Computation]:
        return list(self._computations.values())

    def called_by(self, instruction: Instruction) -> list[Computation]:
        names = _NAME.findall(re.sub(_TEXT, "", instruction.attributes))
        return [self._computations[name] for name in names if name in self._computations]

    def flattened(self, computation: Computation) -> Iterator[Instruction]:
        """Its instructions in the order of the schedule, each after those that it calls."""
        for instruction in computation.instructions.values():
            for inner in self.called_by(instruction):
                yield from self.flattened(inner)
            yield instruction

    def within(self, instruction: Instruction) -> Iterator[Computation]:
        """The computations that it calls, however indirectly."""
        for computation in self.called_by(instruction):
            yield computation
            for inner in computation.instructions.values():
                yield from self.within(inner)


def _instruction(found: re.Match[str]) -> Instruction:
    _, name, shape, opcode, rest = found.groups()
    end = _closing_bracket(rest)
    arguments, attributes = rest[:end], rest[end + 1 :]
    sizes = tuple(_size(bits, lengths) for _, bits, lengths in _ARRAY.findall(shape))
    operands = tuple(_NAME.findall(arguments))
    return Instruction(name, opcode, sizes, operands, arguments, attributes, found[0])


def _size(bits: str, lengths: str) -> int:
    return math.prod(map(int, re.findall(r"\d+", lengths))) * max(int(bits or 8) // 8, 1)


def _closing_bracket(text: str) -> int:
    depth = 1
    for bracket in re.finditer(r"[()]", text):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            return bracket.start()
    return len(text)
