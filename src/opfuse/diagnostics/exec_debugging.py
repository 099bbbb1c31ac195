"""The listener that prints each op before it runs, so that the last line names one that crashes."""

from enum import Enum
from typing import Any, TextIO

from opfuse.compiler.types import type_of
from opfuse.diagnostics.reproduction import code_for
from opfuse.runtime.listener import At, Listener, OpCall, OpContext, Operation


class PrintMode(Enum):
    OPS_ONLY = "ops_only"
    SHAPES_ONLY = "shapes_only"  # also the op's parameters, and its inputs' shapes
    REPRODUCE = "reproduce"  # also Python code, with the values, that runs the op again


class ExecDebuggingListener(Listener):
    """Prints `op=K - name`, where K restarts with each iteration. A `run` is one iteration.

    Args:
        max_iterations: How many iterations to print; all, if it is not positive.
        log_iteration: Print `(iter=I,epoch=E,op=K) name` instead.
        file: Where to print; standard output by default.
    """

    def __init__(
        self,
        mode: PrintMode | str = PrintMode.OPS_ONLY,
        max_iterations: int = 0,
        log_iteration: bool = False,
        file: TextIO | None = None,
    ) -> None:
        self._mode = PrintMode(mode.lower() if isinstance(mode, str) else mode)
        self._max_iterations, self._log_iteration, self._file = max_iterations, log_iteration, file
        self._iterations = self._ops = 0

    def operation_start(self, graph: Any, operation: Operation) -> None:
        self._ops = 0

    def iteration_start(self, graph: Any, at: At, batch: Any, etl_ms: float) -> None:
        self._ops = 0

    def pre_op_execution(self, graph: Any, at: At, op: OpCall, context: OpContext) -> None:
        number, self._ops = self._ops, self._ops + 1
        self._iterations += number == 0
        if 0 < self._max_iterations < self._iterations:
            return
        lines = [
            f"(iter={at.iteration},epoch={at.epoch},op={number}) {op.name}"
            if self._log_iteration
            else f"op={number} - {op.name}"
        ]
        if self._mode is PrintMode.SHAPES_ONLY:
            lines += [f"    {name} = {value!r}" for name, value in op.parameters.items()]
            lines += [
                f"    {name}: {type_of(x)}" if hasattr(x, "shape") else f"    {name} = {x!r}"
                for name, x in zip(op.input_names, context.inputs, strict=True)
            ]
        elif self._mode is PrintMode.REPRODUCE:
            lines = [f"# {lines[0]}", code_for(op.binding, context.inputs)]
        print(*lines, sep="\n", file=self._file, flush=True)
