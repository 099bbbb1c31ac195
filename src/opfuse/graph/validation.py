"""The faults that make a whole model unusable, whichever outputs are asked for."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from opfuse.graph.model import Model, Node
from opfuse.graph.resolution import find_op, logic_role
from opfuse.graph.steps import MAX_NESTING
from opfuse_lowering import OpError
from opfuse_lowering.left_out import LEFT_OUT


def unsupported_ops(model: Model) -> dict[str, list[str]]:
    """The names of the nodes that cannot run, by a description of their op."""
    kinds: dict[tuple, list[Node]] = {}
    for node in model.nodes:
        if not logic_role(node):
            kind = (node.op_name, node.op_type, node.op_number, len(node.inputs))
            kinds.setdefault(kind, []).append(node)
    unsupported: dict[str, list[str]] = {}
    for nodes in kinds.values():
        try:
            find_op(nodes[0])
        except OpError:
            unsupported.setdefault(_describe(nodes[0]), []).extend(node.name for node in nodes)
    return unsupported


def _describe(node: Node) -> str:
    name = node.op_name or f"{node.op_type.name} {node.op_number}"
    return f"{name} ({LEFT_OUT[name]})" if name in LEFT_OUT else name


def may_nest_too_deep(model: Model) -> bool:
    """Each level of branches or loops takes a switch, so most models cannot."""
    return sum(logic_role(node) == "switch" for node in model.nodes) > MAX_NESTING


def find_cycle(model: Model) -> list[str] | None:
    """Variables that are computed from one another, other than through a loop's back edge."""
    back_edges = {
        name
        for node in model.nodes
        if logic_role(node) == "next_iteration"
        for name in node.outputs
    }

    def sources(node: Node) -> Iterator[str]:
        for name in node.inputs:
            # Java's loops have a counter whose merge reads its own output.
            if logic_role(node) != "merge" or not (name in back_edges or name in node.outputs):
                yield name

    graph = {name: list(sources(node)) for node in model.nodes for name in node.outputs}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None
