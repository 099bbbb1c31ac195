"""Which variables a graph is for, which its file does not say."""

from opfuse.graph.model import Model, Node
from opfuse.graph.namesakes import gates_by_name
from opfuse.graph.resolution import logic_role

_NO_RESULT = ("noop", "Assert")


def likely_outputs(model: Model) -> list[str]:
    """The results of the nodes that nothing reads, once the labels and the losses are left out."""
    config = model.training_config or {}
    labels = [
        name
        for key in ("dataSetLabelMapping", "dataSetLabelMaskMapping")
        if isinstance(config.get(key), list)
        for name in config[key]
        if isinstance(name, str)
    ]
    # Java's loops have a counter that nothing reads, whose merge reads its own output.
    counters = [name for node in model.nodes for name in node.outputs if name in node.inputs]
    predicates = [predicate for predicate, _ in gates_by_name(model).values()]
    for excluded in ([*labels, *model.loss_variables], []):
        training = _computed_from([*excluded, *counters], model.nodes)
        nodes = [node for node in model.nodes if training.isdisjoint(node.outputs)]
        read = {*predicates, *(name for node in nodes for name in node.inputs)}
        last = [node for node in nodes if read.isdisjoint(node.outputs) and _has_result(node)]
        if last:
            return [name for node in last for name in node.outputs]
    return list(model.arrays)


def _has_result(node: Node) -> bool:
    return logic_role(node) in (None, "merge", "exit") and node.op_name not in _NO_RESULT


def _computed_from(names: list[str], nodes: list[Node]) -> set[str]:
    """`names`, and all that depends on them."""
    readers: dict[str, list[str]] = {}
    for node in nodes:
        for name in node.inputs:
            readers.setdefault(name, []).extend(node.outputs)
    found: set[str] = set()
    while names:
        name = names.pop()
        if name not in found:
            found.add(name)
            names += readers.get(name, ())
    return found
