"""Running a Program in pieces, so that the host can stop at some calls while others stay fused."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from opfuse.compiler.executable import executable
from opfuse.compiler.program import Call, Program, ProgramBuilder
from opfuse.runtime.outcome import Results, failed

Run = Callable[[Program, Sequence[Any], Sequence[float]], Results]
Values = Mapping[int, Any]


def run_plain(program: Program, arrays: Sequence[Any], scalars: Sequence[float]) -> Results:
    return executable(program)(arrays, scalars)


class Piece(NamedTuple):
    """Some calls as a Program of their own. The other fields number values as the whole does."""

    program: Program
    calls: tuple[Call, ...]
    arrays: tuple[int, ...]
    scalars: tuple[int, ...]
    outputs: tuple[int, ...]

    def run(self, run: Run, values: Values) -> Results:
        return run(
            self.program, [values[v] for v in self.arrays], [values[v] for v in self.scalars]
        )


def piece_of(whole: Program, calls: Sequence[Call], outputs: Sequence[int]) -> Piece:
    builder, numbers, inputs = ProgramBuilder(), {}, []
    for call in calls:
        for value in call.inputs:
            if value not in numbers:
                numbers[value] = builder.input(whole.types[value])
                inputs.append(value)
        added = builder.add(call.op, [numbers[value] for value in call.inputs], call.location)
        numbers.update(zip(call.outputs, added.outputs, strict=True))
    return Piece(
        builder.finish([numbers[value] for value in outputs], prune=False),
        tuple(calls),
        tuple(value for value in inputs if not whole.types[value].scalar),
        tuple(value for value in inputs if whole.types[value].scalar),
        tuple(outputs),
    )


def walk(
    program: Program,
    arrays: Sequence[Any],
    scalars: Sequence[float],
    stops: tuple[bool, ...],
    run_stop: Callable[[Piece, Values], Results],
    run_between: Run,
) -> Results:
    """Run each call that `stops` marks by itself, and the calls between two of them together.

    Nothing is donated. What follows a failed check is run unobserved, since its inputs are junk.
    """
    values = dict(zip((*program.arrays, *program.scalars), (*arrays, *scalars), strict=True))
    passed: list[bool] = []
    has_failed = False
    for piece, is_stop, dying in _split(program, stops, program.locations):
        if is_stop and not has_failed:
            results, flags = run_stop(piece, values)
        else:
            results, flags = piece.run(run_plain if has_failed else run_between, values)
        values.update(zip(piece.outputs, results, strict=True))
        has_failed |= not all(flags)
        passed += [True for c in piece.calls for _ in c.op.checks] if all(flags) else flags
        for value in dying:
            values.pop(value, None)
    return [values[value] for value in program.outputs], passed


@lru_cache(maxsize=256)
def _split(
    program: Program, stops: tuple[bool, ...], locations: tuple[str | None, ...]
) -> list[tuple[Piece, bool, set[int]]]:
    """Each piece, whether it is a stop, and the values that nothing needs after it."""
    needed, pieces = set(program.outputs), []
    for calls, is_stop in reversed(list(_groups(program.calls, stops))):
        outputs = [v for call in calls for v in call.outputs if is_stop or v in needed]
        piece = piece_of(program, calls, outputs)
        pieces.append((piece, is_stop, {*piece.arrays, *outputs} - needed))
        needed.update(piece.arrays)
    return pieces[::-1]


def _groups(calls: Sequence[Call], stops: Sequence[bool]) -> Iterator[tuple[list[Call], bool]]:
    for is_stop, pairs in groupby(zip(calls, stops, strict=True), key=lambda pair: pair[1]):
        group = [call for call, _ in pairs]
        yield from [([call], True) for call in group] if is_stop else [(group, False)]


def run_control_flow(
    piece: Piece, values: Values, run_in_pass: Callable[[int | None], Run]
) -> Results:
    """Run a branch or a loop from the host. `run_in_pass` gives what runs its Programs."""

    def run(body: Program, operands: Sequence[Any], pass_number: int | None = None) -> list[Any]:
        count = len(body.arrays)
        scalars = [operand.item() for operand in operands[count:]]
        outputs, passed = run_in_pass(pass_number)(body, operands[:count], scalars)
        return outputs if all(passed) else failed(body, outputs, passed, None).checked()

    (call,) = piece.calls
    binding = call.meaning
    assert binding.op.on_host
    operands = [values[value] for value in call.reads]
    results = list(binding.op.on_host(run, *operands, **dict(binding.static)))
    # Only the compiled form has the residuals that a gradient needs.
    return (results, []) if binding is call.op.binding else piece.run(run_plain, values)
