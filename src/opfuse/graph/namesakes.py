"""Conditionals whose branches are made of constants, which only names tie to a predicate."""

from collections import defaultdict

from opfuse.graph.model import Model, Node
from opfuse.graph.resolution import logic_role


def gates_by_name(model: Model) -> dict[Node, tuple[str, bool]]:
    """For such merges, the predicate and the value for which they take their first input."""
    nodes = model.nodes
    by_name = {node.name: node for node in nodes}
    read = {name for node in nodes for name in node.inputs}
    unread_tests = defaultdict(list)
    for name in (name for node in nodes for name in node.outputs if not logic_role(node)):
        if name not in read and model.variables[name].dtype == bool:
            unread_tests[name.rpartition("/cond/")[0]].append(name)
    gates = {}
    for merge in (node for node in nodes if logic_role(node) == "merge" and node.inputs):
        # Java's `ifCond` makes no switch for such branches, so nothing reads its predicate.
        scope = merge.inputs[0].rpartition("/trueBody/")[0]
        if scope and len(unread_tests[scope]) == 1:
            gates[merge] = unread_tests[scope][0], True
        # Imports from before October 2019 lost the control dependencies of TensorFlow's `cond`.
        scope = merge.name.rpartition("/")[0]
        switch = by_name.get(f"{scope}/Switch")
        if switch and len(switch.inputs) == 2 and f"{scope}/switch_t" in by_name:
            gates[merge] = switch.inputs[1], False
    return gates
