"""From switches and merges to nested conditionals.

Each step is live under some guards: predicates, each with the value that it must have. A switch
adds a guard, a merge removes one, and any other step has those of all that it needs.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from opfuse.graph.internal_ops import REQUIRE_BRANCH, internal_step
from opfuse.graph.steps import (
    MAX_NESTING,
    Block,
    Cond,
    Frontier,
    Name,
    Route,
    Step,
    has_role,
    malformed,
    origin,
    producers,
    too_deep,
)

Guard = tuple[Name, bool]
Guards = tuple[Guard, ...]  # outermost first
_Label = tuple[Name, bool | None]
_PLAIN: _Label = None, None  # of a step that no open branch holds, and that merges none


def nest_branches(
    steps: Sequence[Step], outputs: Sequence[Name], are_required: bool = False
) -> Block:
    """`steps` in order, each inside its branches. A required output must prove to be live."""
    steps = Frontier(steps).take()
    nesting = _Nesting(steps)
    if are_required:
        steps += [step for name in outputs for step in nesting.liveness_checks(name)]
    return nesting.block(steps, outputs, ())


class _Nesting:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._producer = producers(steps)
        self._guards: dict[Step, Guards] = {}
        self._pivots: dict[Step, Guard] = {}  # of each merge: when it takes its first input
        for step in steps:
            guards = _union(map(self._guards_of, step.needs))
            if has_role(step, "merge"):
                guards = self._merge(step, guards)
            else:
                guards = _union([guards, self._gate(step)])
            if len(guards) > MAX_NESTING:
                raise too_deep("branches nest", step.location)
            self._guards[step] = guards

    def _guards_of(self, name: Name) -> Guards:
        return self._guards[self._producer[name]] if name in self._producer else ()

    def _gate(self, step: Step) -> list[Guard]:
        if isinstance(step, Route) and step.gate:
            return [(origin(step.gate[0], self._producer), step.gate[1])]
        return []

    def _merge(self, merge: Step, guards: Guards) -> Guards:
        first, second = map(self._guards_of, merge.reads)
        only_first = [guard for guard in first if guard not in second]
        only_second = [_opposite(guard) for guard in second if guard not in first]
        # A side made of constants may have no guard, and is then the other side's opposite.
        pivots = [guard for guard in only_first if guard in only_second]
        pivots = pivots or max(only_first, only_second, key=len) or self._gate(merge)
        if not pivots:
            raise malformed("no switch decides between this merge's inputs", merge.location)
        pivot = self._pivots[merge] = pivots[-1]
        shared = set(first) & set(second)
        return tuple(guard for guard in guards if guard[0] != pivot[0] or guard in shared)

    def liveness_checks(self, name: Name) -> Iterator[Step]:
        guards = self._guards_of(name)
        for depth, (predicate, side) in enumerate(guards):
            step = internal_step(REQUIRE_BRANCH, str(name), predicate, (name, depth), int(side))
            self._guards[step] = guards[:depth]
            yield step

    def block(self, steps: Sequence[Step], outputs: Sequence[Name], known: Guards) -> Block:
        """The block of `steps`, all of which have the guards `known`."""

        def labels(step: Step) -> list[_Label]:
            """Its open guards; or else the predicate whose branches it merges, if any."""
            opened: list[_Label] = [guard for guard in self._guards[step] if guard not in known]
            return opened or [(self._pivots[step][0], None) if step in self._pivots else _PLAIN]

        frontier = Frontier(steps, labels)
        readers = Counter([*outputs, *self._reads(steps)])
        ordered = frontier.take(_PLAIN)
        while first := frontier.first():
            predicate, _ = labels(first)[0]
            sides = [frontier.take((predicate, side)) for side in (False, True)]
            merges = frontier.take((predicate, None), cascades=False)
            ordered.append(self._cond(predicate, sides, merges, readers, known))
            ordered += frontier.take(_PLAIN)
        return Block(tuple(ordered), tuple(outputs))

    def _reads(self, steps: Iterable[Step]) -> Iterator[Name]:
        """What the steps read, and the predicates that decide whether they do."""
        for step in steps:
            yield from step.reads
            yield from (predicate for predicate, _ in self._guards[step])
            yield from self._pivots.get(step, ())[:1]

    def _cond(
        self,
        predicate: Name,
        sides: Sequence[Sequence[Step]],
        merges: Sequence[Step],
        readers: Counter[Name],
        known: Guards,
    ) -> Cond:
        inside = Counter(self._reads([*sides[0], *sides[1], *merges]))
        written = [producers(steps) for steps in sides]
        # A value can outlive its branch: as an output, or for a later branch on this predicate.
        escaping = [name for names in written for name in names if readers[name] > inside[name]]

        def branch(side: bool) -> Block:
            outputs = [merge.reads[self._pivots[merge][1] != side] for merge in merges]
            outputs += [name if name in written[side] else None for name in escaping]
            return self.block(sides[side], outputs, (*known, (predicate, side)))

        branches = branch(False), branch(True)
        reads = _union([(predicate,), *(block.inputs for block in branches)])
        writes = (*(merge.writes[0] for merge in merges), *escaping)
        location = [*merges, *sides[1], *sides[0]][0].location
        return Cond(location, reads, writes, (), predicate, branches)


def _opposite(guard: Guard) -> Guard:
    return guard[0], not guard[1]


def _union(groups: Iterable[Collection]) -> tuple:
    return tuple(dict.fromkeys(member for group in groups for member in group))
