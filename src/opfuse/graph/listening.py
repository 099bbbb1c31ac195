"""Listeners of a graph: which variables its calls give, and computing those that they require."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from opfuse.compiler.program import Call
from opfuse.graph.cache import BoundedCache
from opfuse.graph.internal_ops import CONVERT, REQUIRE_BRANCH
from opfuse.graph.model import Model
from opfuse.graph.resolution import find_op, logic_role
from opfuse.graph.schedule import schedule
from opfuse.graph.session import Session
from opfuse.graph.steps import Operation as OpStep
from opfuse.graph.training.step import APPLY_UPDATE
from opfuse.runtime.audience import Audience, Naming
from opfuse.runtime.listener import Listener, Operation
from opfuse.runtime.modes import current
from opfuse.runtime.scopes import announced, current_hooks, hooks_scope, with_enclosing
from opfuse_lowering import OpError, OpStatus

_MAX_SELECTIONS = 16

# By session and required variables, those of them that every run gives a value.
_unconditional: WeakKeyDictionary[Session, BoundedCache[tuple[str, ...], tuple[str, ...]]] = (
    WeakKeyDictionary()
)


def is_listened_to(listeners: Sequence[Listener]) -> bool:
    hooks = current.modes.hooks
    return bool(listeners or (hooks and hooks.listeners))


def audience_of(
    graph: Any, model: Model, operation: Operation, listeners: Sequence[Listener]
) -> Audience:
    """These listeners and those of the enclosing blocks. `graph` is what they are given."""
    audience = Audience(with_enclosing(listeners), operation, graph, _naming(model), _is_update)
    for listener, _, variables in audience.interests:
        for name in sorted(variables - model.variables.keys()):
            cause = (
                f"Listener {type(listener).__name__} requested variable {name} "
                "that is not defined in this SameDiff graph"
            )
            raise OpError(cause, status=OpStatus.BAD_INPUT)
    return audience


@contextmanager
def attended(audience: Audience) -> Iterator[None]:
    """One whole operation, all of whose launches the audience hears."""
    with announced(audience), heard_by(audience):
        yield


def heard_by(audience: Audience) -> AbstractContextManager[None]:
    """A scope in which ops are told to this audience, and to no enclosing one."""
    is_needed = audience.listeners or current_hooks().audience
    return hooks_scope(audience=audience) if is_needed else nullcontext()


def run_heard(
    session: Session, audience: Audience, feeds: Mapping[str, Any], outputs: tuple[str, ...]
) -> list[Any]:
    """`Session.run`, which also computes what the audience requires."""
    extra = _required_outputs(session, audience)
    audience.start_batch(feeds)
    names = tuple(dict.fromkeys((*outputs, *extra)))
    results = dict(zip(names, session.run(feeds, names), strict=True))
    audience.tell_remaining({name: results[name] for name in extra})
    return [results[name] for name in outputs]


@contextmanager
def differentiating(
    session: Session, audience: Audience, feeds: Mapping[str, Any], losses: tuple[str, ...]
) -> Iterator[None]:
    """Around one batch's backward pass: supply the required variables that it does not compute."""
    audience.start_batch(feeds)
    arrays = {}
    if required := _required_outputs(session, audience):
        steps = session.query(losses).block.steps
        computed = {name for step in steps if isinstance(step, OpStep) for name in step.writes}
        if names := tuple(name for name in required if name not in computed):
            with hooks_scope(audience=None):
                arrays = dict(zip(names, session.run(feeds, names), strict=True))
    yield
    audience.tell_remaining(arrays)


def _required_outputs(session: Session, audience: Audience) -> tuple[str, ...]:
    """The required variables, but for those in a branch or a loop, which are heard as they run."""
    names = tuple(sorted({name for interest in audience.interests for name in interest.variables}))
    if not names:
        return ()
    known = _unconditional.setdefault(session, BoundedCache(_MAX_SELECTIONS))
    found = known.get(names)
    return known.keep(names, _always_valued(session.model, names)) if found is None else found


def _always_valued(model: Model, names: tuple[str, ...]) -> tuple[str, ...]:
    """One schedule tells for all, unless some are in a loop: halving then finds those."""
    try:
        steps = schedule(model, names).steps
    except OpError as error:
        if error.status is not OpStatus.BAD_GRAPH:
            raise
        half = len(names) // 2
        parts = (names[:half], names[half:]) if half else ()
        return tuple(name for part in parts for name in _always_valued(model, part))
    branched = {step.location for step in steps if getattr(step, "op", None) is REQUIRE_BRANCH}
    return tuple(name for name in names if name not in branched)


def _is_update(call: Call) -> bool:
    return call.op.binding.op is APPLY_UPDATE


def _naming(model: Model) -> Naming:
    nodes = cache(lambda: {node.name: node for node in model.nodes if not logic_role(node)})
    op_of = cache(find_op)

    def variables_of(call: Call) -> list[str | None]:
        """A node may also make calls that derive its key, or cast its result."""
        node, op = nodes().get(call.location or ""), call.meaning.op
        if node is None or not (op is op_of(node) or (op is CONVERT and len(node.outputs) == 1)):
            return []
        declared = [model.variables[name].dtype for name in node.outputs]
        return [
            name if dtype is None or dtype == result.dtype else None
            for name, dtype, result in zip(node.outputs, declared, call.op.results, strict=False)
        ]

    return variables_of
