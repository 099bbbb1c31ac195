"""The pass that gives each large output a buffer to reuse, since a fresh one costs page faults."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from opfuse.compiler.program import Call, Program
from opfuse.compiler.types import ArrayType

MIN_DONATED_BYTES = 1 << 15
MIN_SPARE_BYTES = 1 << 21  # below this, malloc recycles memory by itself


class Donation(NamedTuple):
    """A Program that donates, and how its inputs and outputs relate to the original's."""

    program: Program
    # For each of its arrays, a position among the original's, or the type of a spare buffer.
    arrays: tuple[int | ArrayType, ...]
    outputs: tuple[int, ...]  # for each of its outputs, the position among the original's


def donate(program: Program, dead: Collection[int], spares: bool = True) -> Donation:
    """Reuse the arrays at the positions `dead` where the work can be done in place.

    Another large output gets a spare buffer, so that XLA need not copy around a hazard.
    """
    producers = {value: call for call in program.calls for value in call.outputs}
    free = {program.arrays[position]: position for position in dead}
    types, donors = list(program.types), []
    sources: list[int | ArrayType] = []
    heirs: list[int] = []
    for position, output in enumerate(program.outputs):
        type = types[output]
        if type.nbytes < MIN_DONATED_BYTES:
            continue
        donor = _overwritten(output, producers, free, program.types)
        if donor is not None:
            sources.append(free.pop(donor))
        elif spares and type.nbytes >= MIN_SPARE_BYTES and (not type.place or type.place.sharding):
            donor = len(types)
            types.append(type)
            sources.append(type)
        else:
            continue
        donors.append(donor)
        heirs.append(position)
    others = [i for i, value in enumerate(program.arrays) if value not in donors]
    order = heirs + sorted(set(range(len(program.outputs))).difference(heirs))
    donating = replace(
        program,
        types=tuple(types),
        arrays=(*donors, *(program.arrays[i] for i in others)),
        outputs=tuple(program.outputs[i] for i in order),
        donated=len(donors),
    )
    return Donation(donating, (*sources, *others), tuple(order))


def _overwritten(
    output: int, producers: dict[int, Call], free: Collection[int], types: tuple[ArrayType, ...]
) -> int | None:
    """A free input that `output` comes from by elementwise ops and updates alone."""
    stack, seen = [output], set()
    while stack:
        value = stack.pop()
        if value in free and types[value] == types[output]:
            return value
        if value in seen or value not in producers:
            continue
        seen.add(value)
        call = producers[value]
        op = call.op.binding.op
        sources = call.reads if op.elementwise else call.reads[:1] if op.updates else ()
        unread = call.inputs[len(call.reads) :]
        stack += [v for v in reversed((*unread, *sources)) if types[v].shape == types[output].shape]
    return None
