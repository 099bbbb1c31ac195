"""A graph as structured code: blocks of steps, in which branches and loops nest."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from opfuse.graph.model import Node
from opfuse_lowering import OpError, OpStatus
from opfuse_lowering.op import Op

Name = Hashable  # a variable's name, or a tuple for a value that the file does not name
KEY: Name = ("key",)  # the run's source of randomness

MAX_NESTING = 100


def malformed(cause: str, location: str | None = None) -> OpError:
    return OpError(cause, status=OpStatus.BAD_GRAPH, location=location)


class TooDeep(OpError):
    """Branches or loops nest more than `MAX_NESTING` deep."""


def too_deep(what: str, location: str | None = None) -> TooDeep:
    cause = f"{what} more than {MAX_NESTING} deep"
    return TooDeep(cause, status=OpStatus.BAD_GRAPH, location=location)


@dataclass(frozen=True, eq=False)
class Step:
    location: str
    reads: tuple[Name, ...]
    writes: tuple[Name, ...]
    after: tuple[Name, ...]  # values that it waits for, but does not read

    @property
    def needs(self) -> tuple[Name, ...]:
        return (*self.reads, *self.after)


@dataclass(frozen=True, eq=False)
class Operation(Step):
    """A node's op. A random one reads KEY after the node's inputs, and varies it by `salt`."""

    node: Node
    op: Op
    salt: int = 0


@dataclass(frozen=True, eq=False)
class Route(Step):
    """Passes a value on. Until branches and loops are nested, `role` says what for."""

    role: str = "alias"
    frame: Hashable = None  # of an enter
    # A predicate and its value: when this side of a switch is live, or a merge's first input.
    gate: tuple[Name, bool] | None = None


@dataclass(frozen=True, eq=False)
class Block:
    steps: tuple[Step, ...]
    outputs: tuple[Name, ...]  # None for one that only the other branch has

    @cached_property
    def last_reads(self) -> dict[Name, int]:
        """For each value, the position of its last reader. Outputs are read after every step."""
        reads = [*(step.reads for step in self.steps), self.outputs]
        return {name: i for i, names in enumerate(reads) for name in names if name is not None}

    @cached_property
    def inputs(self) -> tuple[Name, ...]:
        written = {name for step in self.steps for name in step.writes}
        return tuple(name for name in self.last_reads if name not in written)

    @cached_property
    def depth(self) -> int:
        """How deep its branches and loops nest."""
        nested = [block for step in self.steps for block in blocks_of(step)]
        return max((block.depth + 1 for block in nested), default=0)

    def carried_to(self, position: int) -> tuple[Name, ...]:
        """The values that the steps from `position` on take from the steps before it."""
        names, (written, last_read) = self._lifetimes
        is_live = (written < position) & (position <= last_read)
        return tuple(names[i] for i in np.flatnonzero(is_live))

    @cached_property
    def _lifetimes(self) -> tuple[list[Name], np.ndarray]:
        """As an array, since a long block is asked at each of its cuts."""
        written = {name: i for i, step in enumerate(self.steps) for name in step.writes}
        names = [name for name in self.last_reads if name in written]
        return names, np.array([[at[name] for name in names] for at in (written, self.last_reads)])


@dataclass(frozen=True, eq=False)
class Cond(Step):
    predicate: Name
    branches: tuple[Block, Block]  # if false, and if true


class Carry(NamedTuple):
    """A loop variable. The body gives the next value of each, in order."""

    initial: Name
    current: Name
    is_fixed: bool  # the body hands it on unchanged


@dataclass(frozen=True, eq=False)
class Loop(Step):
    carries: tuple[Carry, ...]
    test: Block
    body: Block
    exits: tuple[int, ...]  # for each of `writes`, a position among the carries


def blocks_of(step: Step) -> tuple[Block, ...]:
    if isinstance(step, Loop):
        return step.test, step.body
    return step.branches if isinstance(step, Cond) else ()


def has_role(step: Step | None, role: str) -> bool:
    return isinstance(step, Route) and step.role == role


def producers(steps: Iterable[Step]) -> dict[Name, Step]:
    return {name: step for step in steps for name in step.writes}


def needed_by(names: Iterable[Name], steps: Sequence[Step]) -> list[Step]:
    """Those of `steps` that `names` come from or wait for."""
    producer, stack, needed = producers(steps), list(names), set()
    while stack:
        step = producer.get(stack.pop())
        if step is not None and step not in needed:
            needed.add(step)
            stack += step.needs
    return [step for step in steps if step in needed]


def origin(name: Name, producer: dict[Name, Step]) -> Name:
    """The value that `name` is an alias of."""
    while has_role(producer.get(name), "alias"):
        name = producer[name].reads[0]
    return name


class Frontier:
    """Hands out steps in dependency order, keeping to the given order where it can.

    `labels` says under which labels a step can be asked for. Every step also has the label None.
    """

    def __init__(
        self, steps: Sequence[Step], labels: Callable[[Step], Iterable[Hashable]] = lambda step: ()
    ) -> None:
        self._steps, self._labels = steps, labels
        position = {name: i for i, step in enumerate(steps) for name in step.writes}
        self._sorter = TopologicalSorter(
            {i: [position[n] for n in step.needs if n in position] for i, step in enumerate(steps)}
        )
        try:
            self._sorter.prepare()
        except CycleError as error:
            raise malformed("it depends on itself", steps[error.args[1][0]].location) from None
        self._ready: dict[Hashable, list[int]] = defaultdict(list)  # a heap for each label
        self._taken: set[int] = set()

    def first(self) -> Step | None:
        """The first step that is ready."""
        self._admit()
        return self._steps[self._ready[None][0]] if self._has_ready(None) else None

    def take(self, label: Hashable = None, cascades: bool = True) -> list[Step]:
        """The ready steps with this label, and if it `cascades` those that they make ready."""
        taken = []
        self._admit()
        while self._has_ready(label):
            position = heapq.heappop(self._ready[label])
            taken.append(self._steps[position])
            self._taken.add(position)
            self._sorter.done(position)
            if cascades:
                self._admit()
        return taken

    def _admit(self) -> None:
        for position in self._sorter.get_ready():
            for label in (None, *self._labels(self._steps[position])):
                heapq.heappush(self._ready[label], position)

    def _has_ready(self, label: Hashable) -> bool:
        heap = self._ready[label]
        while heap and heap[0] in self._taken:
            heapq.heappop(heap)
        return bool(heap)
