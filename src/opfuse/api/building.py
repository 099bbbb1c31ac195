"""The methods by which a graph is built."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from opfuse.graph.building import control_flow
from opfuse.graph.building.builder import Builder
from opfuse.graph.building.values import GraphValue
from opfuse.graph.model import Kind
from opfuse.graph.session import Session


class GraphBuilding:
    """Each method adds to the graph, or raises and adds nothing. One thread builds at a time."""

    _session: Session

    @cached_property
    def _builder(self) -> Builder:
        return Builder(self._session)

    def placeholder(
        self, name: str, shape: Sequence[int | None] | None = None, dtype: Any = "float32"
    ) -> GraphValue:
        """An input. A size of None or -1 is left open, and with no `shape` so is the rank."""
        return self._builder.placeholder(name, shape, dtype)

    def variable(self, name: str, value: Any, dtype: Any = None) -> GraphValue:
        """A trainable array. Python floats give float32, as in ND4J."""
        return self._builder.stored(Kind.VARIABLE, name, value, dtype)

    def constant(self, value: Any, dtype: Any = None, name: str | None = None) -> GraphValue:
        """A fixed array. Python floats give float32, and Python integers int32."""
        return self._builder.stored(Kind.CONSTANT, name, value, dtype)

    def op(self, name: str, /, *positional: Any, **keywords: Any) -> Any:
        """Add a call of the op `name`. Unlike `of.ops`, this needs no operand from the graph."""
        return self._builder.apply(name, *positional, **keywords)

    def cond(
        self,
        predicate: Any,
        if_true: Callable[..., Any],
        if_false: Callable[..., Any],
        *operands: Any,
    ) -> Any:
        """The result of `if_true(*operands)` or of `if_false(*operands)`, of which only one runs.

        Each gives a value or a tuple of them, and may read any value of the graph.
        """
        return control_flow.cond(self._builder, predicate, if_true, if_false, operands)

    def while_loop(self, test: Callable[..., Any], body: Callable[..., Any], values: Any) -> Any:
        """`while test(*values): values = body(*values)`, for one value or a tuple of them.

        If `body` changes a shape, both functions are called again with that size left open.
        """
        return control_flow.while_loop(self._builder, test, body, values)

    def value(self, name: str) -> GraphValue:
        """The value with this name, to build on."""
        return self._builder.find(name)

    def _name(self, value: GraphValue) -> str:
        self._builder.require_usable(value)
        return value.name
