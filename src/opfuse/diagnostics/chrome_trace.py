"""The listener that writes a timeline of ops, for Perfetto or chrome://tracing."""

import errno
import json
import os
import threading
from collections.abc import Collection
from pathlib import Path
from typing import Any

from opfuse.runtime.listener import At, Listener, OpCall, OpContext, Operation

_END = b"\n]\n"
_MAX_PENDING = 10_000


class ProfilingListener(Listener):
    """Writes one event for each op to a new file, which is valid JSON after each operation.

    An iteration is a step of `fit`, or any other operation in which an op runs.

    Args:
        warmup: How many iterations to leave out first.
        max_iterations, max_milliseconds: When to stop recording.
        operations: The kinds of operation to record; all by default.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        warmup: int = 0,
        max_iterations: int | None = None,
        max_milliseconds: float | None = None,
        operations: Collection[Operation] = tuple(Operation),
    ) -> None:
        self._path, self._operations, self._warmup = Path(path), operations, warmup
        self._last_iteration = warmup + (float("inf") if max_iterations is None else max_iterations)
        self._max_seconds = float("inf") if max_milliseconds is None else max_milliseconds / 1e3
        self._iterations, self._is_between = 0, True
        self._origin: float | None = None
        self._pending: list[str] = []
        self._separator = "\n"
        self._lock = threading.RLock()
        try:
            with self._path.open("xb") as file:
                file.write(b"[" + _END)
        except FileExistsError:
            raise FileExistsError(errno.EEXIST, "Output file already exists", str(path)) from None

    def is_active(self, operation: Operation) -> bool:
        return operation in self._operations

    def operation_start(self, graph: Any, operation: Operation) -> None:
        self._is_between = True

    def iteration_start(self, graph: Any, at: At, batch: Any, etl_ms: float) -> None:
        self._is_between = True

    def op_execution(
        self, graph: Any, at: At, batch: Any, op: OpCall, context: OpContext, outputs: list[Any]
    ) -> None:
        with self._lock:
            self._iterations, self._is_between = self._iterations + self._is_between, False
            if not self._warmup < self._iterations <= self._last_iteration:
                return
            self._origin = self._origin or context.started
            if context.started - self._origin <= self._max_seconds:
                self._pending.append(_event(op, context))
            if len(self._pending) >= _MAX_PENDING:
                self._write()

    def operation_end(self, graph: Any, operation: Operation) -> None:
        with self._lock:
            if self._pending:
                self._write()

    def _write(self) -> None:
        with self._path.open("r+b") as file:
            file.seek(-len(_END), os.SEEK_END)
            file.write((self._separator + ",\n".join(self._pending)).encode() + _END)
        self._pending, self._separator = [], ",\n"


def _event(op: OpCall, context: OpContext) -> str:
    times = {"ts": round(context.started * 1e6, 3), "dur": round(context.seconds * 1e6, 3)}
    track = {"pid": os.getpid(), "tid": threading.get_native_id()}
    details = {"args": {"name": op.location}}
    return json.dumps({"name": op.name, "cat": "Op", "ph": "X", **times, **track, **details})
