"""The base class of listeners, and what its callbacks are given."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, Protocol

import numpy as np

from opfuse.compiler.buffers import is_donated
from opfuse.compiler.program import Call, Program
from opfuse_lowering.binding import SCALARS, Binding


class Operation(Enum):
    """What is being listened to. `ARRAYS` is the whole of an `of.listen` block."""

    TRAINING = "training"
    TRAINING_VALIDATION = "training validation"
    INFERENCE = "inference"
    ARRAYS = "arrays"


class ListenerResponse(Enum):
    CONTINUE = "continue"
    STOP = "stop"


class At(NamedTuple):
    """How far the operation has come. Counts start at 0."""

    operation: Operation
    epoch: int = 0
    iteration: int = 0
    frames: tuple[tuple[str | None, int], ...] = ()  # the enclosing loops, each with its pass


class OpCall(NamedTuple):
    """An op at one place in the code or in a graph."""

    name: str
    location: str | None  # `file:line`, or the name of the graph's node
    output_names: tuple[str, ...]  # a graph's variables, or else the op's name and a number
    in_place: frozenset[int]  # the positions of the inputs that are also its outputs
    binding: Binding

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters that are compiled in."""
        return {name: value for name, value in self.binding.static if value is not None}

    @property
    def input_names(self) -> tuple[str, ...]:
        """The parameter that each input goes to."""
        return tuple(each.name for each in self.binding.operands[: self.binding.op.own_operands])


@dataclass(eq=False)
class OpContext:
    """One execution of an op. The times are set once it has run, and leave out compiling."""

    buffers: list[Any]
    started: float = 0.0  # by `time.perf_counter`
    seconds: float = 0.0

    def input(self, position: int) -> Any:
        """What an input holds now: a read-only NumPy array, or a Python number."""
        return on_host(self.buffers[position])

    def is_lost(self, position: int) -> bool:
        """Whether an input's buffer has been donated, and cannot be read."""
        return is_donated(self.buffers[position])

    @property
    def inputs(self) -> list[Any]:
        return list(map(on_host, self.buffers))


def on_host(buffer: Any) -> Any:
    """While such a view lives, XLA does not reuse the buffer, so a listener may keep it."""
    if isinstance(buffer, SCALARS):
        return buffer
    array = np.asarray(buffer).view()
    array.flags.writeable = False
    return array


class Launch(NamedTuple):
    """One run of one executable."""

    calls: Sequence[Call]
    started: float
    seconds: float
    compile_seconds: float | None  # None if it was compiled already
    located: Program
    program: Program  # as it was compiled: with any check of panic's, and perhaps no locations
    arguments: Sequence[Any]  # the type and the placement of each array


class Profiler(Protocol):
    """Unlike a listener, it changes nothing in how ops are fused and launched."""

    def launched(self, launch: Launch) -> None: ...

    def flushed(self, reason: str) -> None: ...


class Listener:
    """Override the callbacks that you need. They come in the order in which they are listed here.

    `graph` is None for ops on arrays, and `batch` is a graph's feeds. Only the ops that some
    listener hears of are run one by one; the rest stay fused.
    """

    def is_active(self, operation: Operation) -> bool:
        """Whether to be called at all during an operation of this kind."""
        return True

    def required_ops(self, graph: Any) -> Collection[str] | None:
        """The names of the ops, or nodes, to hear of. None is all, unless variables are named."""
        return None

    def required_variables(self, graph: Any) -> Collection[str]:
        """A graph's variables to hear of. They are computed even if no output needs them."""
        return ()

    def operation_start(self, graph: Any, operation: Operation) -> None:
        """A `run`, a `gradients`, a `fit` or an `of.listen` block begins."""

    def epoch_start(self, graph: Any, at: At) -> None:
        """An epoch of `fit` begins."""

    def iteration_start(self, graph: Any, at: At, batch: Any, etl_ms: float) -> None:
        """A step of `fit` begins, whose batch took `etl_ms` to fetch."""

    def pre_op_execution(self, graph: Any, at: At, op: OpCall, context: OpContext) -> None:
        """An op is about to run."""

    def op_execution(
        self, graph: Any, at: At, batch: Any, op: OpCall, context: OpContext, outputs: list[Any]
    ) -> None:
        """An op has run. Its `outputs` are read-only NumPy arrays."""

    def activation_available(
        self, graph: Any, at: At, batch: Any, op: Any, name: str, array: np.ndarray
    ) -> None:
        """Follows `op_execution`, once for each output.

        A required variable that no op gives, such as a loop's result, comes last, with no `op`.
        """

    def pre_update(self, graph: Any, at: At, variable: str, update: Any) -> None:
        """`update` is about to be applied to a variable. It is an NDArray, and may be changed."""

    def iteration_done(self, graph: Any, at: At, batch: Any, loss: Any) -> None:
        """A step of `fit` has ended."""

    def epoch_end(self, graph: Any, at: At, loss_curve: Any, ms: float) -> ListenerResponse | None:
        """An epoch has ended. `ListenerResponse.STOP` ends the training."""
        return ListenerResponse.CONTINUE

    def validation_done(self, graph: Any, at: At, ms: float) -> ListenerResponse | None:
        """The validation after an epoch has ended. `ListenerResponse.STOP` ends the training."""
        return ListenerResponse.CONTINUE

    def operation_end(self, graph: Any, operation: Operation) -> None:
        """The operation has ended, if only by an error."""


def overrides(listener: Listener, *callbacks: str) -> bool:
    """Whether the listener does anything in one of these callbacks."""
    return any(
        getattr(getattr(listener, name), "__func__", None) is not getattr(Listener, name)
        for name in callbacks
    )
