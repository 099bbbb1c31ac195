"""Running a Program, whichever door it came through, and mapping its checks to errors."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax

from opfuse.compiler.donation import MIN_DONATED_BYTES, Donation, donate
from opfuse.compiler.executable import executable
from opfuse.compiler.program import Program, ProgramBuilder
from opfuse.compiler.typed_op import TypedOp
from opfuse.runtime.modes import Modes
from opfuse_lowering.status import OpError

# Gives the Program with its calls' locations, which is too slow to do for every launch.
Locate = Callable[[Program], Program]


class Outcome(NamedTuple):
    outputs: list[Any]
    errors: Sequence[OpError] = ()  # in the order of the calls
    spoiled: dict[int, OpError] | None = None  # by position, outputs computed from a failed result

    def checked(self) -> list[jax.Array]:
        """The outputs, unless a check failed."""
        if self.errors:
            raise self.errors[0]
        return self.outputs


def launch(
    program: Program,
    arrays: Sequence[Any],
    scalars: Sequence[float],
    modes: Modes,
    locate: Locate | None = None,
) -> Outcome:
    """Run `program` as one executable."""
    outputs, passed = executable(program)(arrays, scalars)
    return Outcome(outputs) if all(passed) else _failed(program, outputs, passed, locate)


def launch_stepwise(
    program: Program,
    arrays: Sequence[Any],
    scalars: Sequence[float],
    modes: Modes,
    locate: Locate | None = None,
    dead: Collection[int] = (),
) -> Outcome:
    """Run `program` on executables of one op each, donating the arrays at the positions `dead`."""
    values = dict(zip((*program.arrays, *program.scalars), (*arrays, *scalars), strict=True))
    last_use = {value: call for call in program.calls for value in (*call.outputs, *call.inputs)}
    kept = {*program.outputs, *(v for i, v in enumerate(program.arrays) if i not in dead)}
    passed: list[bool] = []
    for call in program.calls:
        inputs = [value for value in call.inputs if not program.types[value].scalar]
        distinct = list(dict.fromkeys(inputs))
        dying = [v for v in (*distinct, *call.outputs) if last_use[v] is call and v not in kept]
        step = _single_call(
            call.op,
            tuple(map(distinct.index, inputs)),
            tuple(
                i
                for i, value in enumerate(distinct)
                if value in dying and program.types[value].nbytes >= MIN_DONATED_BYTES
            ),
        )
        results, flags = executable(step.program)(
            [values[distinct[i]] for i in step.arrays if isinstance(i, int)],
            [values[value] for value in call.inputs if program.types[value].scalar],
        )
        values.update(zip((call.outputs[i] for i in step.outputs), results, strict=True))
        passed += flags
        for value in dying:
            del values[value]
    outputs = [values[value] for value in program.outputs]
    return Outcome(outputs) if all(passed) else _failed(program, outputs, passed, locate)


def single_call(op: TypedOp) -> Program:
    """The Program of one op, each of whose operands is an input of its own."""
    return _single_call(op, tuple(range(sum(not t.scalar for t in op.operands))), ()).program


@lru_cache(maxsize=4096)
def _single_call(op: TypedOp, sources: tuple[int, ...], dead: tuple[int, ...]) -> Donation:
    """`sources` numbers the array operands, so that one that is passed twice is one input."""
    builder = ProgramBuilder()
    numbers, inputs = iter(sources), []
    for type in op.operands:
        source = len(builder.arrays) if type.scalar else next(numbers)
        inputs.append(
            builder.input(type) if source == len(builder.arrays) else builder.arrays[source]
        )
    return donate(builder.finish(builder.add(op, inputs).outputs), dead, spares=False)


def _failed(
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
