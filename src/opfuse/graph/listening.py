"""Listeners of a graph: which variables its calls give, and computing those that they require."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from opfuse.compiler.program import Call
from opfuse.graph.internal_ops import CONVERT, REQUIRE_BRANCH
from opfuse.graph.model import Model
from opfuse.graph.resolution import find_op, logic_role
from opfuse.graph.session import Session
from opfuse.runtime.audience import Audience, Naming
from opfuse.runtime.listener import Listener, Operation
from opfuse.runtime.modes import current
from opfuse.runtime.scopes import announced, hooks_scope, with_enclosing
from opfuse_lowering import OpError, OpStatus


def is_listened_to(listeners: Sequence[Listener]) -> bool:
    hooks = current.modes.hooks
    return bool(listeners or (hooks and hooks.listeners))


def audience_of(
    graph: Any, model: Model, operation: Operation, listeners: Sequence[Listener]
) -> Audience:
    """These listeners and those of the enclosing blocks. `graph` is what they are given."""
    audience = Audience(with_enclosing(listeners), operation, graph, _naming(model))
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
    with announced(audience), hooks_scope(audience=audience):
        yield


def run_heard(
    session: Session, audience: Audience, feeds: Mapping[str, Any], outputs: tuple[str, ...]
) -> list[Any]:
    """`Session.run`, which also computes what the audience requires."""
    extra = required_outputs(session, audience)
    audience.start_batch(feeds)
    names = tuple(dict.fromkeys((*outputs, *extra)))
    results = dict(zip(names, session.run(feeds, names), strict=True))
    audience.tell_remaining({name: results[name] for name in extra})
    return [results[name] for name in outputs]


def required_outputs(session: Session, audience: Audience) -> tuple[str, ...]:
    """The required variables, but for those in a branch or a loop, which are heard as they run."""
    names = sorted({name for interest in audience.interests for name in interest.variables})
    return tuple(name for name in names if _always_has_value(session, name))


def _always_has_value(session: Session, name: str) -> bool:
    try:
        steps = session.query((name,)).block.steps
    except OpError as error:
        if error.status is not OpStatus.BAD_GRAPH:
            raise
        return False
    return not any(getattr(step, "op", None) is REQUIRE_BRANCH for step in steps)


def _naming(model: Model) -> Naming:
    nodes = {node.name: node for node in model.nodes if not logic_role(node)}
    op_of = cache(find_op)

    def variables_of(call: Call) -> list[str | None]:
        """A node may also make calls that derive its key, or cast its result."""
        node, op = nodes.get(call.location or ""), call.op.binding.op
        if node is None or not (op is op_of(node) or (op is CONVERT and len(node.outputs) == 1)):
            return []
        declared = [model.variables[name].dtype for name in node.outputs]
        return [
            name if dtype is None or dtype == result.dtype else None
            for name, dtype, result in zip(node.outputs, declared, call.op.results, strict=False)
        ]

    return variables_of
