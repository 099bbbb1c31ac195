"""What a launch gave, with its failed checks mapped to errors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from opfuse.compiler.program import Program
from opfuse_lowering.status import OpError

# Gives the Program with its calls' locations, which is too slow to do for every launch.
Locate = Callable[[Program], Program]

# A Program's outputs, and whether each check passed. If all did, the list may have any length.
Results = tuple[list[Any], list[bool]]


class Outcome(NamedTuple):
    outputs: list[Any]
    errors: Sequence[Exception] = ()  # in the order of the calls
    spoiled: dict[int, OpError] | None = None  # by position, outputs computed from a failed result

    def checked(self) -> list[Any]:
        """The outputs, unless a check failed."""
        if self.errors:
            raise self.errors[0]
        return self.outputs


def failed(
    program: Program, outputs: list[Any], passed: list[bool], locate: Locate | None
) -> Outcome:
    """Name each failed call, and follow its results to the outputs that they spoil."""
    flags, errors = iter(passed), []
    spoiled: dict[int, OpError] = {}
    for call in (locate(program) if locate else program).calls:
        failed = [check for check in call.op.checks if not next(flags)]
        inherited = next((spoiled[value] for value in call.reads if value in spoiled), None)
        if inherited:
            spoiled.update(dict.fromkeys(call.outputs, inherited))
        elif failed:
            error = failed[0].error()
            error.location = error.location or call.location
            errors.append(error)
            destinations = [call.inputs[position] for position in call.op.binding.destinations]
            intact = sum(not call.op.needs_size and v not in spoiled for v in destinations)
            written = call.outputs[intact:] if intact == len(destinations) else call.outputs
            spoiled.update(dict.fromkeys(written, error))
    positions = {i: spoiled[value] for i, value in enumerate(program.outputs) if value in spoiled}
    return Outcome(outputs, errors, positions)
