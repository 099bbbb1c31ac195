"""The listeners of one operation, and running a Program so that they hear of its ops."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from opfuse.compiler.program import Call, Program
from opfuse.runtime import overlaps, queue
from opfuse.runtime.batch import Batch
from opfuse.runtime.listener import (
    At,
    Launch,
    Listener,
    OpCall,
    OpContext,
    Operation,
    on_host,
    overrides,
)
from opfuse.runtime.modes import Modes, current
from opfuse.runtime.ndarray import wrap
from opfuse.runtime.outcome import Results
from opfuse.runtime.pieces import Piece, Run, Values, run_control_flow, walk
from opfuse.runtime.value import holding
from opfuse_lowering.status import OpError

Timer = Callable[[Launch], None]
# For each result of a call, the graph's variable that it is, if any.
Naming = Callable[[Call], Sequence[str | None]]

_OP_CALLBACKS = "pre_op_execution", "op_execution", "activation_available"


class _Interest(NamedTuple):
    """Which ops a listener hears of."""

    listener: Listener
    ops: frozenset[str] | None
    variables: frozenset[str]

    @property
    def is_total(self) -> bool:
        return self.ops is None and not self.variables

    def covers_op(self, call: Call) -> bool:
        return self.is_total or call.answers_to(self.ops or frozenset())


class Audience:
    """Those of `listeners` that are active. Whoever runs the operation keeps `at` up to date.

    `is_update` picks the calls that apply their second input to the variable of their location.
    """

    def __init__(
        self,
        listeners: Sequence[Listener],
        operation: Operation,
        graph: Any = None,
        variables_of: Naming = lambda call: (),
        is_update: Callable[[Call], bool] = lambda call: False,
    ) -> None:
        self.listeners = [listener for listener in listeners if listener.is_active(operation)]
        self.graph, self.at, self._variables_of = graph, At(operation), variables_of
        self.batch: Any = None
        self.interests = [_interest(listener, graph) for listener in self.listeners]
        self._hearing = [i for i in self.interests if overrides(i.listener, *_OP_CALLBACKS)]
        edits = any(overrides(listener, "pre_update") for listener in self.listeners)
        self._is_update = is_update if edits else lambda call: False
        self.hears_ops = bool(self._hearing) or (edits and operation is Operation.TRAINING)
        self._is_telling = False
        self._told: set[str] = set()

    def start_batch(self, batch: Any) -> None:
        self.batch, self._told = batch, set()

    def tell_remaining(self, arrays: Mapping[str, Any]) -> None:
        """Hand over those required variables that no op of this batch has given."""
        if not arrays:
            return
        with self._aside():
            for listener, _, variables in self.interests:
                for name in sorted(variables.intersection(arrays) - self._told):
                    array = on_host(arrays[name])
                    listener.activation_available(
                        self.graph, self.at, self.batch, None, name, array
                    )

    def tell(self, callback: str, *arguments: Any) -> list[Any]:
        """Call every listener, with the graph and these arguments. Returns their answers."""
        if not self.listeners:
            return []
        with self._aside():
            return [getattr(each, callback)(self.graph, *arguments) for each in self.listeners]

    @contextmanager
    def _aside(self) -> Iterator[None]:
        """A listener's own ops go to a queue of their own, and nothing watches them."""
        outer = current.modes, queue.thread.batch, self._is_telling
        current.modes, self._is_telling = Modes(), True
        queue.thread.batch = Batch(current.modes, queue.thread.errors)
        try:
            yield
            queue.flush()
        finally:
            current.modes, queue.thread.batch, self._is_telling = outer

    def run(
        self,
        program: Program,
        arrays: Sequence[Any],
        scalars: Sequence[float],
        timed_by: Callable[..., Run],
        frames: tuple[tuple[str | None, int], ...] = (),
    ) -> Results:
        """Run a located Program. `timed_by` gives what launches a piece, and calls its timers."""
        if self._is_telling and self.graph is None:
            raise OpError("a listener cannot read an array that its ops are still computing")

        def run_in_pass(call: Call, number: int | None) -> Run:
            inner = frames if number is None else (*frames, (call.location, number))
            return partial(self.run, timed_by=timed_by, frames=inner)

        def execute(piece: Piece, values: Values, context: OpContext) -> Results:
            (call,) = piece.calls
            if call.bodies:
                context.started = time.perf_counter()
                results = run_control_flow(piece, values, partial(run_in_pass, call))
                context.seconds = time.perf_counter() - context.started
                return results
            launches: list[Launch] = []
            results = piece.run(timed_by(launches.append), values)
            context.started, context.seconds = launches[0].started, launches[0].seconds
            return results

        def narrated(piece: Piece, values: Values) -> Results:
            (call,) = piece.calls
            if self._is_update(call):
                values = {value: values[value] for value in call.inputs}
                values[call.inputs[1]] = self._edited(call, values[call.inputs[1]])
            at, op, hearers = self.at._replace(frames=frames), self._op(call), self._hearers(call)
            context = OpContext([values[value] for value in call.own_inputs])
            with self._aside():
                for interest in hearers:
                    interest.listener.pre_op_execution(self.graph, at, op, context)
            results, passed = execute(piece, values, context)
            if all(passed) and hearers:
                changed = overlaps.inputs_after(program, call, values, results)
                for position, array in changed.items():
                    context.buffers[position] = array
                    op = op._replace(in_place=op.in_place - {position})
                self._tell_results(hearers, call, at, op, context, results[: len(op.output_names)])
            return results, passed

        stops = tuple(map(self.stops_at, program.calls))
        return walk(program, arrays, scalars, stops, narrated, timed_by())

    def _edited(self, call: Call, buffer: Any) -> Any:
        update = wrap(holding(buffer, owned=False))
        self.tell("pre_update", self.at, call.location, update)
        return update.jax()

    def _tell_results(
        self,
        hearers: Sequence[_Interest],
        call: Call,
        at: At,
        op: OpCall,
        context: OpContext,
        results: Sequence[Any],
    ) -> None:
        outputs, leading = list(map(on_host, results)), (self.graph, at, self.batch, op)
        self._told.update(op.output_names)
        with self._aside():
            for interest in hearers:
                interest.listener.op_execution(*leading, context, outputs)
                for name, array in zip(op.output_names, outputs, strict=True):
                    if name in interest.variables or interest.covers_op(call):
                        interest.listener.activation_available(*leading, name, array)

    def stops_at(self, call: Call) -> bool:
        """Whether the call has to run by itself, to be heard of."""
        nested = (inner for body in call.bodies for inner in body.calls)
        return bool(self._hearers(call)) or self._is_update(call) or any(map(self.stops_at, nested))

    def _hearers(self, call: Call) -> list[_Interest]:
        if not is_execution(call):
            return []
        return [
            interest
            for interest in self._hearing
            if interest.covers_op(call) or interest.variables.intersection(self._variables_of(call))
        ]

    def _op(self, call: Call) -> OpCall:
        binding, variables = call.meaning, dict(enumerate(self._variables_of(call)))
        names = [variables.get(i) or f"{call.op.name}:{i}" for i in range(len(call.own_outputs))]
        written = {call.inputs[position] for position in binding.destinations}
        in_place = frozenset(i for i, value in enumerate(call.reads) if value in written)
        return OpCall(call.op.name, call.location, tuple(names), in_place, binding)


def is_execution(call: Call) -> bool:
    """Whether the call is an op to report, and not the runtime's own bookkeeping."""
    return not (call.op.needs_size or overlaps.is_reread(call))


def _interest(listener: Listener, graph: Any) -> _Interest:
    ops = listener.required_ops(graph)
    variables = as_names(listener.required_variables(graph))
    return _Interest(listener, None if ops is None else as_names(ops), variables)


def as_names(names: Any) -> frozenset[str]:
    """One name, or any number of them."""
    return frozenset([names] if isinstance(names, str) else names)
