"""The pass that splits a Program with calls on different devices into one launch for each."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from opfuse.compiler.placement import Device
from opfuse.compiler.program import Call, Program


class Part(NamedTuple):
    program: Program  # it numbers values as the whole does, and takes all its scalars
    positions: tuple[int, ...]  # of its calls among the whole's


def needs_parts(program: Program) -> bool:
    """A result with no place must not be drawn onto the devices of unrelated work either."""
    sites = {_devices(call) for call in program.calls} - {()}
    has_unplaced = any(program.types[value].place is None for value in program.outputs)
    return len(sites) + has_unplaced > 1


def parts(program: Program) -> list[Part]:
    """In an order to run them in. Only the calls that have no place can feed another part."""
    return _parts(program, program.locations)


@lru_cache(maxsize=256)
def _parts(program: Program, locations: tuple[str | None, ...]) -> list[Part]:
    groups: dict[tuple[Device, ...], list[int]] = {(): []}
    for position, call in enumerate(program.calls):
        groups.setdefault(_devices(call), []).append(position)
    return [_part(program, tuple(positions)) for positions in groups.values() if positions]


def _part(whole: Program, positions: tuple[int, ...]) -> Part:
    calls = tuple(whole.calls[position] for position in positions)
    own = set(positions)
    others = (call for position, call in enumerate(whole.calls) if position not in own)
    wanted = {*whole.outputs, *(value for call in others for value in call.inputs)}
    made = dict.fromkeys(value for call in calls for value in call.outputs)
    read = [value for call in calls for value in call.inputs if not whole.types[value].scalar]
    pairs = zip(whole.arrays[: whole.donated], whole.outputs, strict=False)
    heirs = {donor: heir for donor, heir in pairs if heir in made and donor not in wanted}
    arrays = dict.fromkeys((*heirs, *(value for value in read if value not in made)))
    outputs = dict.fromkeys((*heirs.values(), *(value for value in made if value in wanted)))
    program = replace(
        whole, arrays=tuple(arrays), calls=calls, outputs=tuple(outputs), donated=len(heirs)
    )
    return Part(program, positions)


def _devices(call: Call) -> tuple[Device, ...]:
    return next((type.place.devices for type in call.op.operands if type.place), ())
