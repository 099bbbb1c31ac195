"""From a model's nodes to the block that computes some of its variables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from opfuse.graph.branches import nest_branches
from opfuse.graph.lists import thread_lists
from opfuse.graph.loops import nest_loops
from opfuse.graph.model import Kind, Model, Node
from opfuse.graph.namesakes import gates_by_name
from opfuse.graph.resolution import find_op, logic_role
from opfuse.graph.steps import (
    KEY,
    MAX_NESTING,
    Block,
    Name,
    Operation,
    Route,
    Step,
    malformed,
    needed_by,
    too_deep,
)
from opfuse_lowering.parameters import Role


def schedule(model: Model, outputs: Sequence[str]) -> Block:
    """The steps that `outputs` need. The block's inputs are placeholders, stored arrays and KEY."""
    wiring = _Wiring(model)
    steps = [step for index, node in enumerate(model.nodes) for step in wiring.steps(node, index)]
    steps = nest_loops(needed_by(outputs, thread_lists([*wiring.gated_arrays(), *steps])))
    block = nest_branches(steps, outputs, are_required=True)
    if block.depth > MAX_NESTING:
        raise too_deep("branches and loops nest")
    for name in block.inputs:
        if name != KEY and name not in model.arrays and model.kind_of(name) is not Kind.PLACEHOLDER:
            raise malformed(f"{name!r} has no value outside its loop, or none at all")
    return block


class _Wiring:
    """Turns nodes into steps, and control dependencies into values to wait for."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._nodes = {node.name: node for node in model.nodes}
        self._gates = gates_by_name(model)
        # A control dependency ties a constant to its branch or loop.
        self._gated: dict[Name, Name] = {
            name: (name, "gated")
            for name, variable in model.variables.items()
            if variable.control_deps and variable.kind is not Kind.ARRAY
        }

    def gated_arrays(self) -> Iterator[Step]:
        for name, variable in self._model.variables.items():
            if name in self._gated:
                yield Route(name, (name,), (self._gated[name],), self._after(variable.control_deps))

    def steps(self, node: Node, index: int) -> Iterator[Step]:
        reads = tuple(self._gated.get(name, name) for name in node.inputs)
        awaited = [*node.control_deps, *node.variable_control_deps]
        for name in node.outputs:
            awaited += self._model.variables[name].control_deps
        after, writes = self._after(awaited), _writes(node)
        if role := logic_role(node):
            yield from self._routes(node, Route(node.name, reads, writes[:1], after, role))
            return
        op = find_op(node)
        if op.name in ("identity", "identity_n") and len(reads) >= len(writes):
            for read, write in zip(reads, writes, strict=False):
                yield Route(node.name, (read,), (write,), after)
            return
        if op.name == "Assert":
            reads = reads[:1]  # the rest are for its message, and may be strings
        if any(parameter.role is Role.KEY for parameter in op.parameters.values()):
            reads = (*reads, KEY)
        yield Operation(node.name, reads, writes, after, node, op, index)

    def _routes(self, node: Node, route: Route) -> Iterator[Route]:
        expected = 2 if route.role in ("switch", "merge") else 1
        if len(route.reads) != expected:
            cause = f"expected {expected} inputs for {route.role}, got {len(route.reads)}"
            raise malformed(cause, node.name)
        if route.role == "switch":
            value, predicate = route.reads
            for side, name in zip((False, True), node.outputs, strict=False):
                after = (predicate, *route.after)
                yield Route(node.name, (value,), (name,), after, "switch", gate=(predicate, side))
        elif route.role == "enter":
            frame = (*node.sargs, *node.values_of("frameName"), *node.iargs, None)[0]
            yield replace(route, frame=frame)
        elif gate := self._gates.get(node):
            yield replace(route, after=(*route.after, gate[0]), gate=gate)
        else:
            yield replace(route, role="alias") if route.role == "loop_cond" else route

    def _after(self, awaited: Sequence[str]) -> tuple[Name, ...]:
        """Files name nodes and variables alike here, and some that an import has dropped."""
        after: list[Name] = []
        for name in awaited:
            node = self._nodes.get(name)
            if node:
                after += node.inputs if logic_role(node) == "switch" else _writes(node)[:1]
            elif name in self._model.variables:
                after.append(name)
        return tuple(self._gated.get(name, name) for name in after)


def _writes(node: Node) -> tuple[Name, ...]:
    return node.outputs or ((node.name, "done"),)
