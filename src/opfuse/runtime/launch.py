"""Running a Program, whichever door it came through."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from opfuse.compiler.donation import MIN_DONATED_BYTES, Donation, donate
from opfuse.compiler.executable import executable
from opfuse.compiler.parts import parts
from opfuse.compiler.program import Program, ProgramBuilder
from opfuse.compiler.typed_op import TypedOp
from opfuse.runtime.modes import Modes
from opfuse.runtime.outcome import Locate, Outcome, Results, failed
from opfuse_lowering.memo import MEMO_SIZE


def launch(
    program: Program,
    arrays: Sequence[Any],
    scalars: Sequence[float],
    modes: Modes,
    locate: Locate | None = None,
) -> Outcome:
    """Run `program` as one executable.

    If the hooks inspect it, it must donate only spare buffers, and what they raise passes through.
    """
    if modes.hooks:
        outputs, passed = modes.hooks.run(program, arrays, scalars, locate)
    else:
        outputs, passed = executable(program)(arrays, scalars)
    return Outcome(outputs) if all(passed) else failed(program, outputs, passed, locate)


def launch_in_parts(
    program: Program,
    arrays: Sequence[Any],
    scalars: Sequence[float],
    modes: Modes,
    locate: Locate | None = None,
) -> Outcome:
    """Run `program` as one executable for each set of devices that it has work on."""
    if modes.hooks and locate:
        program, locate = locate(program), None
    values = dict(zip(program.arrays, arrays, strict=True))
    verdicts = [[True] * len(call.op.checks) for call in program.calls]
    numbers = tuple(scalars)  # fixed ones would be kept on the devices of one part
    for part, positions in parts(program):
        results, flags = _run(part, [values[value] for value in part.arrays], numbers, modes)
        values.update(zip(part.outputs, results, strict=True))
        remaining = iter(flags)
        for position in () if all(flags) else positions:
            verdicts[position] = [next(remaining) for _ in verdicts[position]]
    outputs = [values[value] for value in program.outputs]
    passed = [flag for verdict in verdicts for flag in verdict]
    return Outcome(outputs) if all(passed) else failed(program, outputs, passed, locate)


def _run(
    program: Program, arrays: Sequence[Any], scalars: Sequence[float], modes: Modes
) -> Results:
    if modes.hooks:
        return modes.hooks.run(program, arrays, scalars, None)
    return executable(program)(arrays, scalars)


def launch_stepwise(
    program: Program,
    arrays: Sequence[Any],
    scalars: Sequence[float],
    modes: Modes,
    locate: Locate | None = None,
    dead: Collection[int] = (),
) -> Outcome:
    """Run `program` on executables of one op each, donating the arrays at the positions `dead`.

    Of the hooks, only those that inspect nothing may be on.
    """
    if modes.hooks and locate:
        program, locate = locate(program), None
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
        operands = [values[distinct[i]] for i in step.arrays if isinstance(i, int)]
        numbers = [values[value] for value in call.inputs if program.types[value].scalar]
        single = step.program
        if modes.hooks:
            single = single.located([call.location] * len(single.calls))
        results, flags = _run(single, operands, numbers, modes)
        values.update(zip((call.outputs[i] for i in step.outputs), results, strict=True))
        passed += flags
        for value in dying:
            del values[value]
    outputs = [values[value] for value in program.outputs]
    return Outcome(outputs) if all(passed) else failed(program, outputs, passed, locate)


def single_call(op: TypedOp) -> Program:
    """The Program of one op, each of whose operands is an input of its own."""
    return _single_call(op, tuple(range(sum(not t.scalar for t in op.operands))), ()).program


@lru_cache(maxsize=MEMO_SIZE)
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
