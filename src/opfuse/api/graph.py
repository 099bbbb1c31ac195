"""The public graph."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from opfuse.api.variables import Variables
from opfuse.formats.errors import FormatError
from opfuse.formats.samediff_reader import read_model
from opfuse.graph.function import GraphFunction
from opfuse.graph.listening import attended, audience_of, is_listened_to, run_heard
from opfuse.graph.model import Kind, Model, Variable
from opfuse.graph.outputs import likely_outputs
from opfuse.graph.session import Session
from opfuse.graph.validation import unsupported_ops
from opfuse.runtime.listener import Listener, Operation
from opfuse.runtime.ndarray import wrap
from opfuse.runtime.value import holding

Names = str | Iterable[str] | None


class Graph:
    """A SameDiff graph. Threads may share one."""

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model()
        self._session = Session(self.model)
        self._defaults: tuple[object, tuple[str, ...]] = None, ()

    @property
    def variables(self) -> Variables:
        """The trainable variables by name, to read and to assign."""
        return Variables(self._session)

    @variables.setter
    def variables(self, values: Mapping[str, Any]) -> None:
        self.variables.update(values)

    @property
    def placeholders(self) -> dict[str, Variable]:
        """What can be fed, each with its `dtype` and the `shape` that the file declares."""
        return {name: self.model.variables[name] for name in self.model.names(Kind.PLACEHOLDER)}

    @property
    def outputs(self) -> list[str]:
        """The default outputs: what only losses read, if anything does. Files name none."""
        return list(self._names(None))

    def needs(self, outputs: Names = None) -> list[str]:
        """The placeholders that `outputs` are computed from."""
        return list(self._session.query(self._names(outputs)).placeholders)

    def run(
        self,
        feeds: Mapping[str, Any] | None = None,
        outputs: Names = None,
        listeners: Sequence[Listener] = (),
    ) -> dict[str, Any]:
        """Compute `outputs`, which may be any variables. Only what they need is run or need be fed.

        Each is an `NDArray`, or a NumPy array if it holds strings.
        """
        names = self._names(outputs)
        feeds = {} if feeds is None else feeds
        if is_listened_to(listeners):
            audience = audience_of(self, self.model, Operation.INFERENCE, listeners)
            with attended(audience):
                results = run_heard(self._session, audience, feeds, names)
        else:
            results = self._session.run(feeds, names)
        return {
            name: result if result.__class__ is np.ndarray else wrap(holding(result, False))
            for name, result in zip(names, results, strict=True)
        }

    def function(self, outputs: Names = None) -> GraphFunction:
        """A pure JAX function: `(variables, feeds, key=None) -> dict`."""
        return GraphFunction(self._session, self._names(outputs))

    def _names(self, outputs: Names) -> tuple[str, ...]:
        if isinstance(outputs, str):
            return (outputs,)
        if outputs is not None:
            return tuple(outputs)
        state = len(self.model.variables), *self.model.loss_variables
        if self._defaults[0] != state:
            self._defaults = state, tuple(likely_outputs(self.model))
        return self._defaults[1]

    def __repr__(self) -> str:
        placeholders = ", ".join(self.placeholders) or "none"
        return f"<Graph of {len(self.model.nodes)} nodes; placeholders: {placeholders}>"


def load(path: str | os.PathLike[str]) -> Graph:
    """The graph in a SameDiff file. Any fault in it, an unknown op too, raises `FormatError`."""
    model = read_model(path)
    require_supported(model, os.fspath(path))
    return Graph(model)


def require_supported(model: Model, source: str) -> None:
    if unsupported := unsupported_ops(model):
        listed = "; ".join(f"{op}, at {nodes[0]!r}" for op, nodes in sorted(unsupported.items()))
        raise FormatError(f"{source} uses ops that opfuse does not have: {listed}")
