"""From frames of enter, merge, switch, next_iteration and exit nodes to loops."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from opfuse.graph.branches import nest_branches
from opfuse.graph.internal_ops import DERIVE_KEY, internal_step
from opfuse.graph.steps import (
    KEY,
    MAX_NESTING,
    Carry,
    Loop,
    Name,
    Route,
    Step,
    has_role,
    malformed,
    needed_by,
    origin,
    producers,
    too_deep,
)


def nest_loops(steps: Sequence[Step]) -> list[Step]:
    """`steps`, with those of each frame replaced by one loop, from the innermost outward."""
    steps = list(steps)
    positions = {step: position for position, step in enumerate(steps)}
    for _ in range(MAX_NESTING + 1):
        frames: dict[Hashable, list[Step]] = defaultdict(list)
        readers: dict[Name, list[Step]] = defaultdict(list)
        for step in steps:
            if isinstance(step, Route) and step.role == "enter":
                frames[step.frame].append(step)
            for name in step.needs:
                readers[name].append(step)
        if not frames:
            return steps
        entered = {step.writes[0]: frame for frame, enters in frames.items() for step in enters}
        remaining = set(steps)
        for frame, enters in frames.items():
            members = _members(frame, enters, readers, entered)
            if members and members <= remaining:
                ordered = sorted(members, key=positions.__getitem__)
                loop = _loop(str(frame), ordered, salt=-1 - positions[ordered[0]])
                positions[loop] = positions[ordered[0]]
                remaining.difference_update(members)
                remaining.add(loop)
        steps = sorted(remaining, key=positions.__getitem__)
    raise too_deep("loops overlap, or nest", str(next(iter(frames))))


def _members(
    frame: Hashable,
    enters: Sequence[Step],
    readers: dict[Name, list[Step]],
    entered: dict[Name, Hashable],
) -> set[Step] | None:
    """The steps from the frame's enters to its exits, or None if another frame is among them."""
    members, stack = set(), list(enters)
    while stack:
        step = stack.pop()
        if step in members:
            continue
        members.add(step)
        edges = step.reads if has_role(step, "merge") else step.writes
        if any(entered.get(name, frame) != frame for name in edges):
            return None
        if not has_role(step, "exit"):
            stack += [reader for name in step.writes for reader in readers[name]]
    return members


def _loop(frame: str, members: Sequence[Step], salt: int) -> Loop:
    producer = producers(members)
    exits = [step for step in members if has_role(step, "exit")]
    variables = {
        step.writes[0]: ends
        for step in members
        if has_role(step, "merge") and (ends := _ends(step, producer))
    }
    switches = [producer.get(step.reads[0]) for step in exits]
    gates = {switch.gate if isinstance(switch, Route) else None for switch in switches}
    gate = gates.pop() if len(gates) == 1 else None
    if gate is None or gate[1]:
        cause = "a value in this loop can only be had through the loop's exits, which need one test"
        raise malformed(cause, frame)
    predicate = gate[0]

    inner: list[Step] = []
    for step in members:
        if isinstance(step, Route) and step.gate in (gate, (predicate, True)):
            inner.append(Route(step.location, step.reads, step.writes, ()))
        elif has_role(step, "enter") or has_role(step, "next_iteration"):
            inner.append(Route(step.location, step.reads, step.writes, step.after))
        elif not has_role(step, "exit") and step.writes[0] not in variables:
            inner.append(step)
    if any(KEY in step.reads for step in inner):
        variables[KEY] = KEY, (frame, KEY)
        inner.append(internal_step(DERIVE_KEY, frame, KEY, (frame, KEY), salt))

    following = [name for _, name in variables.values()]
    test = nest_branches(needed_by([predicate], inner), [predicate])
    body = nest_branches(needed_by(following, inner), following)
    producer = producers(inner)
    carries = tuple(
        Carry(initial, current, origin(name, producer) == current)
        for current, (initial, name) in variables.items()
    )
    left = [origin(step.reads[0], producer) for step in exits]
    if not variables.keys() >= set(left):
        raise malformed("an exit of this loop does not give a loop variable", frame)
    invariants = [name for name in (*test.inputs, *body.inputs) if name not in variables]
    reads = tuple(dict.fromkeys([*(carry.initial for carry in carries), *invariants]))
    own = producers(members)
    after = tuple(name for step in members for name in step.after if name not in own)
    writes = tuple(step.writes[0] for step in exits)
    return Loop(
        frame, reads, writes, after, carries, test, body, tuple(map(list(variables).index, left))
    )


def _ends(merge: Step, producer: dict[Name, Step]) -> tuple[Name, Name] | None:
    """The first and the next value of a loop variable; None for the merge of a conditional."""
    first, second = merge.reads
    for entering, returning in ((first, second), (second, first)):
        enter = producer.get(entering)
        # A next value that is a constant depends on nothing in the loop, so it is no member.
        returns = returning not in producer or has_role(producer[returning], "next_iteration")
        if enter and has_role(enter, "enter") and returns:
            return enter.reads[0], returning
    return None
