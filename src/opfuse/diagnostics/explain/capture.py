"""Running code once, and reporting each Program that it launched."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax

from opfuse.compiler.executable import executable, under_trace
from opfuse.compiler.inspection import Compilation
from opfuse.compiler.op_scopes import Scope
from opfuse.compiler.program import Program
from opfuse.diagnostics.explain.arguments import lent
from opfuse.diagnostics.explain.kernels import find_kernels
from opfuse.diagnostics.explain.records import Op, ProgramReport, Stop
from opfuse.diagnostics.explain.report import Explanation
from opfuse.graph.model import Model
from opfuse.graph.resolution import find_op, logic_role
from opfuse.runtime import queue, reasons, sites
from opfuse.runtime.listener import Launch
from opfuse.runtime.scopes import current_hooks, hooks_scope
from opfuse_lowering import OpError, OpStatus

_LISTENER = "listener", "it hears of an op, which therefore runs by itself"
_SEPARATE = "separate call", "a graph, a meta-op, of.jit and an op on JAX arrays launch at once"
_CAUSES = {
    reasons.READ: "read on the host",
    reasons.SHAPE: "data-dependent shape",
    reasons.FULL: "size cap",
    reasons.TOO_LONG: "size cap",
}


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Report the kernels that `function(*args, **kwargs)` runs once it is warm, and why no fewer.

    The function is called once, and the arrays among its arguments are left as they were. One made
    by `jax.jit` is only compiled.
    """
    if not callable(function):
        cause = f"expected something to call, got {type(function).__name__}"
        raise OpError(cause, "function", OpStatus.BAD_ARGUMENTS, "explain")
    if under_trace() or queue.thread.batch.is_recording:
        cause = "it cannot run inside a function that is being traced; explain that function"
        raise OpError(cause, op="explain", location=sites.here())
    title = getattr(function, "__name__", type(function).__name__)
    if isinstance(function, jax.stages.Wrapped):
        compilation = Compilation(function.trace(*args, **kwargs))
        program = _report(str(compilation.jaxpr), compilation, {})
        program.launches = 1
        return Explanation(title, [program])
    with lent((args, kwargs)) as (args, kwargs):
        return Explanation(title, _launches(lambda: function(*args, **kwargs)))


def explain_graph(model: Model, outputs: Sequence[str], run: Callable[[], Any]) -> Explanation:
    """`run` computes `outputs`. The nodes that they need, but no Program has, are folded away."""
    return Explanation(", ".join(outputs), _launches(run), _needed_nodes(model, outputs))


def _needed_nodes(model: Model, outputs: Sequence[str]) -> list[Op]:
    producers = {output: node for node in model.nodes for output in node.outputs}
    needed, stack = set(), list(outputs)
    while stack:
        node = producers.get(stack.pop())
        if node and node not in needed:
            needed.add(node)
            stack += node.inputs
    nodes = [node for node in model.nodes if node in needed and not logic_role(node)]
    return [Op(find_op(node).name, node.name) for node in nodes]


class _Event(NamedTuple):
    launch: Launch
    stop: Stop | None  # why the queue was flushed or the graph was cut, if it was
    is_heard: bool


class _Log:
    """The profiler that notes each launch."""

    def __init__(self) -> None:
        self.events: list[_Event] = []
        self._stop: Stop | None = None

    def flushed(self, reason: str) -> None:
        kind, _, detail = reason.partition(": ")
        self._stop = Stop(_CAUSES.get(kind, kind), detail, sites.here())

    def launched(self, launch: Launch) -> None:
        audience = current_hooks().audience
        is_heard = bool(audience and any(map(audience.stops_at, launch.calls)))
        self.events.append(_Event(launch, self._stop, is_heard))
        self._stop = None


def _launches(run: Callable[[], Any]) -> list[ProgramReport]:
    log = _Log()
    with hooks_scope(profilers=(*current_hooks().profilers, log), is_warm=True):
        results = run()  # held until the flush, which computes only what is still wanted
    del results
    reports: dict[Any, ProgramReport] = {}
    launches = []
    for event, stop in zip(log.events, _stops(log.events), strict=True):
        launch = event.launch
        key = launch.program, launch.located.locations
        if key not in reports:
            reports[key] = _program_report(launch)
        report = reports[key]
        report.launches += 1
        if stop and stop not in report.stops:
            report.stops.append(stop)
        launches.append(report)
    return launches


def _stops(events: Sequence[_Event]) -> Iterator[Stop | None]:
    """For each launch, why the next one was apart from it."""
    waiting = None  # a listener cuts one flush into several launches, and only the last ends by it
    for event, following in zip(events, [*events[1:], None], strict=False):
        stop, waiting = event.stop or waiting, None
        if following is None:
            yield None
        elif heard := next((each for each in (event, following) if each.is_heard), None):
            waiting = stop
            yield Stop(*_LISTENER, heard.launch.calls[0].location)
        else:
            yield stop or Stop(*_SEPARATE)


def _program_report(launch: Launch) -> ProgramReport:
    program = launch.program.located(_locations(launch.program, launch.located))
    compilation = executable(launch.program).inspect(launch.arguments)
    calls = {Scope(c.op.name, n): Op(c.op.name, c.location) for n, c in enumerate(program.calls)}
    return _report(str(program), compilation, calls)


def _locations(program: Program, located: Program) -> Iterable[str | None]:
    """`program` has the calls of `located`, and between them any that panic has added."""
    position = 0
    for call in program.calls:
        original = located.calls[position] if position < len(located.calls) else None
        is_same = original is not None and original.op.name == call.op.name
        position += is_same
        yield original.location if original and is_same else None


def _report(text: str, compilation: Compilation, calls: Mapping[Scope, Op]) -> ProgramReport:
    """`calls` has the ops whose scopes hold no location."""
    scopes = dict.fromkeys([*calls, *compilation.primitives])
    ops = {scope: calls.get(scope) or Op(scope.op, scope.location) for scope in scopes}
    return ProgramReport(text, compilation, list(ops.values()), find_kernels(compilation, ops))
