"""The listener that times each op by itself."""

import statistics
from collections import defaultdict
from enum import Enum
from typing import Any, NamedTuple, TextIO

from opfuse.diagnostics.text import printable
from opfuse.runtime.listener import At, Listener, OpCall, OpContext, Operation


class BenchmarkMode(Enum):
    SINGLE_ITER_PRINT = "single_iter_print"  # print each op's time, during the first operation
    AGGREGATE = "aggregate"  # keep every time, for `summary`


class Timing(NamedTuple):
    """Milliseconds, over the runs of one op at one place."""

    runs: int
    mean: float
    std: float
    min: float
    max: float


class OpBenchmarkListener(Listener):
    """Times ops, unfused and without their compiles.

    Args:
        operation: The kind of operation to time; all by default.
        min_runtime: Print only the ops that take this many milliseconds.
    """

    def __init__(
        self,
        operation: Operation | None = None,
        mode: BenchmarkMode | str = BenchmarkMode.AGGREGATE,
        min_runtime: float = 0,
        file: TextIO | None = None,
    ) -> None:
        self._operation, self._min_runtime, self._file = operation, min_runtime, file
        self._mode = BenchmarkMode(mode.lower() if isinstance(mode, str) else mode)
        self._times: dict[tuple[str | None, str], list[float]] = defaultdict(list)
        self._has_printed = False

    def is_active(self, operation: Operation) -> bool:
        return self._operation in (None, operation) and not self._has_printed

    def op_execution(
        self, graph: Any, at: At, batch: Any, op: OpCall, context: OpContext, outputs: list[Any]
    ) -> None:
        milliseconds = context.seconds * 1e3
        if self._mode is BenchmarkMode.AGGREGATE:
            self._times[op.location, op.name].append(milliseconds)
        elif milliseconds >= self._min_runtime:
            print(printable(f"{op.name} at {op.location}: {milliseconds:.3f} ms"), file=self._file)

    def operation_end(self, graph: Any, operation: Operation) -> None:
        self._has_printed = self._mode is BenchmarkMode.SINGLE_ITER_PRINT

    def summary(self) -> dict[tuple[str | None, str], Timing]:
        """The times, by the node's name or the source line, and the op's name."""
        return {
            key: Timing(
                len(times),
                statistics.fmean(times),
                statistics.pstdev(times),
                min(times),
                max(times),
            )
            for key, times in self._times.items()
        }
