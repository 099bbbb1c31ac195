"""The facts that a report is made of."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from opfuse.compiler.inspection import Compilation
from opfuse.runtime import sites


@dataclass(frozen=True, eq=False)
class Op:
    """One call of an op."""

    name: str
    location: str | None  # `file:line`, or the name of the graph's node

    @property
    def source(self) -> str | None:
        """The text of that line."""
        return sites.source_text(self.location)


class Stop(NamedTuple):
    """Why fusion went no further."""

    cause: str
    detail: str = ""
    location: str | None = None

    def __str__(self) -> str:
        place = f" at {short(self.location)}" if self.location else ""
        return self.cause + place + (f" ({self.detail})" if self.detail else "")


COLLECTIVES = ("all-reduce", "all-gather", "all-to-all", "reduce-scatter", "collective-permute")


class Kind(StrEnum):
    LOOP = "loop fusion"
    REDUCTION = "reduction"
    LIBRARY = "library call"
    SORT = "sort"
    COPY = "copy"
    COLLECTIVE = "collective"
    CONTROL = "control flow"


@dataclass(eq=False)
class Kernel:
    """One step of an executable. What passes between the ops inside it stays out of memory."""

    name: str  # XLA's
    kind: Kind
    library: str | None  # the routine or the library that does the work, if the HLO names one
    calls: list[Op]
    bytes_read: int
    bytes_written: int
    opcodes: list[str]
    hlo: str = field(repr=False)
    edges: list[tuple[int, int]] = field(repr=False)  # between its calls, by position
    sources: list[int]  # the kernels that it reads from, by position in its Program
    inside: int | None  # the kernel of the branch or the loop that runs it
    stop: Stop | None = None  # why it was not fused with the kernels that read from it

    @property
    def ops(self) -> list[str]:
        """The names of its ops, in the order of their calls."""
        return [call.name for call in self.calls]

    @property
    def collective(self) -> str | None:
        """How it passes data between devices, such as "all-reduce"."""
        return next((code for code in self.opcodes if code.startswith(COLLECTIVES)), None)

    @property
    def title(self) -> str:
        if self.kind is Kind.COLLECTIVE and self.ops:
            return f"{self.collective} of {tally(self.ops)}"
        return tally(self.ops) or f"({', '.join(self.opcodes)})"


@dataclass(eq=False)
class ProgramReport:
    """One executable, and what became of each of its ops."""

    text: str = field(repr=False)  # of the Program, or the jaxpr of a function under `jax.jit`
    compilation: Compilation = field(repr=False)
    ops: list[Op]
    kernels: list[Kernel]
    launches: int = 0
    stops: list[Stop] = field(default_factory=list)  # why what came next was launched apart

    @property
    def folded(self) -> list[Op]:
        """The ops of which XLA kept no instruction."""
        placed = {call for kernel in self.kernels for call in kernel.calls}
        return [op for op in self.ops if op not in placed]


class Totals(NamedTuple):
    """Over all launches. As in XLA's cost analysis, the body of a loop counts once."""

    launches: int
    kernels: int
    flops: int
    transcendentals: int
    bytes_accessed: int
    bytes_saved: int  # against each op reading its inputs and writing its outputs
    peak_bytes: int  # of the hungriest launch: arguments, outputs and temporaries


def short(location: str | None) -> str:
    """A source line without its folder. A node's name stays whole."""
    if location is None:
        return ""
    return location if sites.source_text(location) is None else os.path.basename(location)


def tally(names: Iterable[str]) -> str:
    return ", ".join(name if n == 1 else f"{name} x{n}" for name, n in Counter(names).items())


def in_units(count: int) -> str:
    """A number of bytes, for people."""
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.1f} {' KMGT'[power]}iB" if power else f"{count} B"
