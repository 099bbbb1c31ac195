"""Adding variables and nodes to a model."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from opfuse.compiler.buffers import on_device, private_copy
from opfuse.graph.building.inference import infer_call, leaves, loaded_shape
from opfuse.graph.building.java import with_shape
from opfuse.graph.building.nodes import draft_node
from opfuse.graph.building.operands import plain_array, settled_arguments
from opfuse.graph.building.rewrites import REWRITES
from opfuse.graph.building.values import GraphValue, Shape
from opfuse.graph.feeds import as_array, unknown_name
from opfuse.graph.model import STRING, Kind, Node, Variable
from opfuse.graph.resolution import logic_role
from opfuse.graph.session import Session
from opfuse.graph.symbols import Operand
from opfuse.runtime import sites
from opfuse.runtime.functions import name_arguments
from opfuse_lowering import OpError, OpStatus, registry
from opfuse_lowering.dtypes import as_dtype
from opfuse_lowering.encoding import completed
from opfuse_lowering.name_hash import name_hash
from opfuse_lowering.op import Op

Result = tuple[Any, Shape]  # a dtype and a shape


class Scope(Protocol):
    """A branch or a loop that is being built."""

    parent: "Scope | None"

    def admit(self, value: GraphValue) -> GraphValue:
        """A value of the parent scope, as nodes in this one may read it."""

    def anchored(self, inputs: Sequence[GraphValue]) -> Sequence[GraphValue]:
        """A node's inputs, in a form that makes it run whenever this scope does."""

    def pivot(self) -> GraphValue:
        """A value that is there just when this scope runs."""


class Builder:
    def __init__(self, session: Session) -> None:
        self._session, self.model = session, session.model
        self.scope: Scope | None = None
        self._numbers: dict[str, Iterator[int]] = defaultdict(itertools.count)
        self._node_names = {node.name for node in self.model.nodes}
        self._values: dict[str, GraphValue] = {}
        self._unnamed: Node | None = None  # the last node, while it may still be renamed

    def placeholder(self, name: str, shape: Sequence[int | None] | None, dtype: Any) -> GraphValue:
        self._require_free(name)
        try:
            dtype = STRING if np.dtype(dtype).kind == "U" else as_dtype(np.dtype(dtype))
            sizes = None if shape is None else tuple(map(_declared_size, shape))
        except (TypeError, ValueError) as error:
            raise OpError(str(error), repr(name), OpStatus.BAD_PARAMS, "placeholder") from None
        variable = Variable(name, Kind.PLACEHOLDER, dtype, sizes)
        return self._declare(variable, _open_shape(sizes))

    def stored(self, kind: Kind, name: str | None, data: Any, dtype: Any = None) -> GraphValue:
        """A variable or a constant that holds a copy of `data`."""
        name = self.fresh(kind.name.lower()) if name is None else self._require_free(name)
        array = plain_array(data, name) if dtype is None else data
        dtype = np.dtype(array.dtype if dtype is None else dtype).newbyteorder("=")
        variable = Variable(name, kind, STRING if dtype.kind == "U" else dtype)
        array = as_array(variable, array)
        if dtype.kind == "U":
            array = array.copy()
        elif isinstance(array, np.ndarray):
            array = on_device(private_copy(array, array.dtype))
        layout = self._session.layout
        self._session.assign({name: layout.stored(name, array) if layout else array})
        return self._declare(variable, array.shape)

    def find(self, name: str) -> GraphValue:
        if name not in self.model.variables:
            raise unknown_name(name, "variable", self.model.variables)
        if name not in self._values:
            variable = self.model.variables[name]
            if variable.kind is Kind.ARRAY:
                self._declare(variable, loaded_shape(self.model, name))
            elif variable.kind in (Kind.VARIABLE, Kind.CONSTANT):
                self._declare(variable, self.model.arrays[name].shape)
            else:
                self._declare(variable, _open_shape(variable.shape))
        return self._values[name]

    def apply(self, op_name: str, /, *positional: Any, **keywords: Any) -> Any:
        """`call`, for an op's name and the arguments of its function."""
        op = registry.find(op_name)
        return self.call(op, name_arguments(op, positional, keywords))

    def call(self, op: Op, named: Mapping[str, Any], as_given: bool = False) -> Any:
        """Add a node for the op, or unless `as_given` its rewrite. Returns a result or a tuple."""
        with self.undoing_errors(op.name):
            if logic_role(Node("", op.name)):
                raise OpError("build control flow with `Graph.cond` and `Graph.while_loop`")
            named = settled_arguments(self, op, named)
            for value in leaves(named):
                if isinstance(value, GraphValue):
                    self.require_usable(value)
            trial, shapes = infer_call(op, named)
            rewrite = None if as_given else REWRITES.get(op.name)
            if rewrite and (rewritten := rewrite(self, **completed(op, named))) is not None:
                return rewritten
            node, operands = draft_node(op, trial)
            inputs = [
                trial.values[x] if isinstance(x, Operand) else self.stored(Kind.CONSTANT, None, x)
                for x in operands
            ]
            types = [(type.dtype, shape) for type, shape in zip(trial.results, shapes, strict=True)]
            node = with_shape(node, shapes[0]) if shapes else node
            results = self.add(node, [self.admitted(value) for value in inputs], types)
            return tuple(results) if trial.returns_tuple else results[0]

    def add(
        self, node: Node, inputs: Sequence[GraphValue], types: Sequence[Result]
    ) -> list[GraphValue]:
        """Add `node` to the current scope, with names for itself and its results."""
        awaited = (self.scope.pivot().name,) if self.scope and not inputs else ()
        inputs = self.scope.anchored(inputs) if self.scope and inputs else inputs
        name = self.fresh(node.op_name)
        outputs = tuple(f"{name}:{index}" if index else name for index in range(len(types)))
        reads = tuple(value.name for value in inputs)
        node = replace(
            node,
            name=name,
            inputs=reads,
            outputs=outputs,
            variable_control_deps=awaited,
            source=sites.here(),
        )
        self.model.nodes.append(node)
        self._node_names.add(name)
        self._unnamed = node
        return [
            self._declare(Variable(output, Kind.ARRAY, dtype), shape, self.scope)
            for output, (dtype, shape) in zip(outputs, types, strict=True)
        ]

    def rename(self, value: GraphValue, name: str) -> GraphValue:
        """Rename the newest result. Any other value has been referred to, and gets an alias."""
        self.require_usable(value)
        if name == value.name:
            return value
        self._require_free(name)
        if not self._is_unreferenced(value):
            value = self.copy(value)
        node, old = self.model.nodes[-1], value.name
        outputs = tuple(name if output == old else output for output in node.outputs)
        renamed = replace(node, name=name if node.name == old else node.name, outputs=outputs)
        self.model.nodes[-1], self._unnamed = renamed, None
        self._node_names.add(renamed.name)
        del self.model.variables[old], self._values[old]
        value._variable = self.model.variables[name] = replace(value._variable, name=name)
        self._values[name] = value
        return value

    def seal(self) -> None:
        """Keep the newest result's name, since something besides a node refers to it."""
        self._unnamed = None

    def copy(self, value: GraphValue) -> GraphValue:
        """An identity node's result."""
        node = Node("", "identity", op_number=name_hash("identity"))
        (result,) = self.add(node, [self.admitted(value)], [(value.dtype, value.shape)])
        result._known = value._known
        return result

    def admitted(self, value: GraphValue) -> GraphValue:
        """`value` as the current scope reads it, through each branch and loop on the way."""
        self.require_usable(value)
        if value._scope is self.scope:
            return value
        scope = self.scope
        assert scope
        with self.within(scope.parent):
            outer = self.admitted(value)
        return scope.admit(outer)

    def holds(self, value: GraphValue | None) -> bool:
        """Whether the model has `value`: not if it is another's, or came of a call that failed."""
        return value is not None and self.model.variables.get(value.name) is value._variable

    def require_usable(self, value: GraphValue) -> None:
        if not self.holds(value):
            raise OpError(f"{value!r} is not part of this graph", status=OpStatus.BAD_INPUT)
        scope = self.scope
        while scope is not value._scope:
            if scope is None:
                cause = f"{value!r} exists only inside its branch or loop; return it from there"
                raise OpError(cause, status=OpStatus.BAD_GRAPH)
            scope = scope.parent

    @contextmanager
    def within(self, scope: Scope | None) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    @contextmanager
    def undoing_errors(self, what: str) -> Iterator[None]:
        """A block that fails adds nothing to the model."""
        mark = self.mark()
        try:
            yield
        except BaseException as error:
            self.roll_back(mark)
            if isinstance(error, OpError):
                error.op, error.location = error.op or what, error.location or sites.here()
            raise

    def mark(self) -> tuple[int, int]:
        return len(self.model.nodes), len(self.model.variables)

    def roll_back(self, mark: tuple[int, int]) -> None:
        while len(self.model.nodes) > mark[0]:
            self._node_names.discard(self.model.nodes.pop().name)
        while len(self.model.variables) > mark[1]:
            name, _ = self.model.variables.popitem()
            self.model.arrays.pop(name, None)
            self._values.pop(name, None)

    def fresh(self, stem: str) -> str:
        """A name that no node or variable has."""
        names = (f"{stem}_{number}" if number else stem for number in self._numbers[stem])
        return next(name for name in names if self._is_free(name) and self._is_free(f"{name}:1"))

    def _is_free(self, name: str) -> bool:
        return name not in self.model.variables and name not in self._node_names

    def _require_free(self, name: Any) -> str:
        if not isinstance(name, str) or not name:
            raise OpError(f"expected some text, got {name!r}", "name", OpStatus.BAD_PARAMS)
        if not self._is_free(name):
            raise OpError(f"the graph already has {name!r}", "name", OpStatus.BAD_PARAMS)
        return name

    def _is_unreferenced(self, value: GraphValue) -> bool:
        node, nodes = self._unnamed, self.model.nodes
        is_newest = node is not None and nodes[-1:] == [node] and node.outputs == (value.name,)
        is_in_order = next(reversed(self.model.variables)) == value.name  # for `roll_back`
        return is_newest and is_in_order and len(nodes) > self._session.nodes_seen

    def _declare(self, variable: Variable, shape: Shape, scope: Scope | None = None) -> GraphValue:
        self.model.variables[variable.name] = variable
        value = self._values[variable.name] = GraphValue(self, variable, shape, scope)
        if variable.kind is Kind.CONSTANT:
            value._known = self.model.arrays[variable.name]
        return value


def _declared_size(size: int | None) -> int:
    if size is not None and (int(size) != size or size < -1):
        raise ValueError(f"expected sizes of 0 or more, or None for an unknown one, got {size!r}")
    return -1 if size is None else int(size)


def _open_shape(declared: tuple[int, ...] | None) -> Shape:
    return None if declared is None else tuple(None if size < 0 else size for size in declared)
