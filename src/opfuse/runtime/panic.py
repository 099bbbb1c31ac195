"""NaN and Inf panic: launching with the fused check, and finding the op at fault when it fails."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opfuse.compiler.panic import Panic, screened
from opfuse.compiler.program import Call, Program
from opfuse.runtime import sites
from opfuse.runtime.outcome import Locate, Results
from opfuse.runtime.pieces import Piece, Run, Values, run_control_flow, run_plain, walk
from opfuse_lowering.dtypes import FLOATS


class PanicError(FloatingPointError):
    """An array holds NaN or infinity.

    Attributes:
        kind: "NaN" or "Inf".
        count: How many such values that array holds.
        index: Where the first one is.
        location: The source line, as `file:line`, or the name of the graph's node.
        op: The first op at fault; None for an array that was checked by itself.
        role, position: Which array it is: "input" or "output", and its number.
    """

    def __init__(
        self,
        kind: str,
        count: int,
        index: tuple[int, ...],
        location: str | None,
        op: str | None = None,
        role: str | None = None,
        position: int | None = None,
    ) -> None:
        super().__init__(kind, count, index, location, op, role, position)
        self.kind, self.count, self.index, self.location = kind, count, index, location
        self.op, self.role, self.position = op, role, position

    def __str__(self) -> str:
        array = f"{self.role} {self.position} of {self.op}, " if self.op else ""
        place = f", at {self.location}" if self.location else ""
        return (
            f"P.A.N.I.C.! Op.Z() contains {self.count} {self.kind} value(s): "
            f"{array}first at index {list(self.index)}{place}"
        )


def check_for_nan(x: Any) -> None:
    """Raise `PanicError` if the array holds NaN."""
    _inspect(x, Panic(nan=True, inf=False), sites.here())


def check_for_inf(x: Any) -> None:
    """Raise `PanicError` if the array holds an infinity of either sign."""
    _inspect(x, Panic(nan=False, inf=True), sites.here())


def check_for_any(x: Any) -> None:
    """Raise `PanicError` if the array holds NaN, or else if it holds an infinity."""
    _inspect(x, Panic(nan=True, inf=True), sites.here())


def _inspect(data: Any, panic: Panic, *details: Any) -> None:
    array = np.asarray(data)
    if array.dtype not in FLOATS and array.dtype.kind not in "fc":
        return
    for kind, is_on, test in (("NaN", panic.nan, np.isnan), ("Inf", panic.inf, np.isinf)):
        if is_on and (found := test(array)).any():
            index = tuple(map(int, np.unravel_index(found.argmax(), found.shape)))
            raise PanicError(kind, int(np.count_nonzero(found)), index, *details)


def run_screened(
    program: Program,
    arrays: Sequence[Any],
    scalars: Sequence[float],
    panic: Panic,
    run: Run = run_plain,
    locate: Locate | None = None,
) -> Results:
    """Give `run` the Program with panic's check."""
    outputs, passed = run(screened(program, panic), arrays, scalars)
    if all(passed):
        return outputs, passed
    return _replay(locate(program) if locate else program, arrays, scalars, panic)


def _replay(
    program: Program, arrays: Sequence[Any], scalars: Sequence[float], panic: Panic
) -> Results:
    """Run op by op, and look at every array. It returns if the fused check had some other cause."""

    def run_body(body: Program, arrays: Sequence[Any], scalars: Sequence[float]) -> Results:
        return run_screened(body, arrays, scalars, panic)

    def inspected(piece: Piece, values: Values) -> Results:
        (call,) = piece.calls
        if call.bodies and not call.answers_to(panic.exempt):
            return run_control_flow(piece, values, lambda _: run_body)
        return _run_inspected(call, values, panic, lambda: piece.run(run_plain, values))

    return walk(program, arrays, scalars, (True,) * len(program.calls), inspected, run_plain)


def _run_inspected(call: Call, values: Values, panic: Panic, run: Callable[[], Results]) -> Results:
    inputs, outputs = panic.checked(call)
    op, culprit = call.op.binding.op, (call.location, call.op.name)
    for position in inputs:
        _inspect(values[call.inputs[position]], panic, *culprit, "input", position)
    results, passed = run()
    for position in outputs if all(passed) else ():
        result = np.asarray(results[position])
        if op.partial and (op.updates or op.elementwise):
            result = _changes(result, np.asarray(values[call.inputs[0]]))
        _inspect(result, panic, *culprit, "output", position)
    return results, passed


def _changes(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """`new`, with zeros where it still holds what `old` does: a write answers only for its own."""
    return np.where((new == old) | ((new != new) & (old != old)), np.zeros_like(new), new)
