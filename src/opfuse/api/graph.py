"""The public graph."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from opfuse.api.building import GraphBuilding
from opfuse.api.export import export_graph
from opfuse.api.variables import Variables
from opfuse.compiler.export import PLATFORMS
from opfuse.compiler.placement import Target, default_device, sharding_for
from opfuse.diagnostics.explain.capture import explain_graph
from opfuse.diagnostics.explain.report import Explanation
from opfuse.formats.errors import FormatError
from opfuse.formats.samediff_reader import read_model
from opfuse.formats.samediff_writer import write_model
from opfuse.graph.building.values import GraphValue
from opfuse.graph.function import GraphFunction
from opfuse.graph.layout import Layout, Shardings, layout_for, require_mesh
from opfuse.graph.listening import attended, audience_of, differentiating, is_listened_to, run_heard
from opfuse.graph.model import Kind, Model, Variable
from opfuse.graph.outputs import likely_outputs
from opfuse.graph.session import Session
from opfuse.graph.sources import note_source, noting_sources
from opfuse.graph.steps import TooDeep
from opfuse.graph.training.batches import Batches
from opfuse.graph.training.config import ConfigLike, TrainingConfig
from opfuse.graph.training.fitting import fit
from opfuse.graph.training.objective import loss_names, trainable_names
from opfuse.graph.training.progress import LossCurve
from opfuse.graph.training.trainer import Trainer
from opfuse.graph.validation import may_nest_too_deep, unsupported_ops
from opfuse.runtime.listener import Listener, Operation
from opfuse.runtime.ndarray import NDArray, wrap
from opfuse.runtime.value import holding
from opfuse_lowering import OpError

Names = str | GraphValue | Iterable[str | GraphValue] | None


class Graph(GraphBuilding):
    """A SameDiff graph. Threads may share one."""

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model()
        self._session = Session(self.model)
        self._trainer = Trainer(self._session)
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
        mesh: Mesh | None = None,
        shardings: Shardings | None = None,
    ) -> dict[str, Any]:
        """Compute `outputs`, which may be any variables. Only what they need is run or need be fed.

        Each is an `NDArray`, or a NumPy array if it holds strings. `mesh` and `shardings` are as
        for `to`, but hold for this run only.
        """
        names, session = self._names(outputs), self._session
        if mesh is not None or shardings:
            session = session.laid_out(self._layout(mesh, shardings))
        feeds = {} if feeds is None else feeds
        try:
            if is_listened_to(listeners):
                audience = audience_of(self, self.model, Operation.INFERENCE, listeners)
                with attended(audience):
                    results = run_heard(session, audience, feeds, names)
            else:
                results = session.run(feeds, names)
        except Exception as error:  # not `noting_sources`, which would slow a small graph
            note_source(error, self.model)
            raise
        return {
            name: result if result.__class__ is np.ndarray else wrap(holding(result, False))
            for name, result in zip(names, results, strict=True)
        }

    def to(self, device: Target, shardings: Shardings | None = None) -> "Graph":
        """Move this graph to a device or a mesh, where it then runs and trains. Returns it.

        A mesh holds a copy of each array on each device, and splits the rows of each feed over its
        first axis. `shardings` says otherwise for the variables and placeholders that it names.
        """
        self._session.move(layout_for(self.model, device, shardings, self._session.layout))
        return self

    def _layout(self, mesh: Mesh | None, shardings: Shardings | None) -> Layout:
        require_mesh(mesh)
        return layout_for(self.model, mesh, shardings, self._session.layout)

    def function(self, outputs: Names = None) -> GraphFunction:
        """A pure JAX function: `(variables, feeds, key=None) -> dict`."""
        return GraphFunction(self._session, self._names(outputs))

    @property
    def loss_variables(self) -> list[str]:
        """The results whose elements add up to the loss."""
        return list(self.model.loss_variables)

    @loss_variables.setter
    def loss_variables(self, losses: Names) -> None:
        names = self._names(() if losses is None else losses)
        self._session.query(names)  # refuses a name that the graph lacks
        self.model.loss_variables = list(dict.fromkeys(names))

    @property
    def training_config(self) -> TrainingConfig | None:
        """What `fit` uses if given none, with the counts of iterations and epochs done."""
        return self._trainer.config

    @training_config.setter
    def training_config(self, config: ConfigLike | None) -> None:
        self._trainer.configure(config)

    def gradients(
        self,
        feeds: Mapping[str, Any] | None = None,
        wrt: Names = None,
        loss: Names = None,
        listeners: Sequence[Listener] = (),
    ) -> dict[str, NDArray]:
        """The gradient of the loss by each trainable variable, or by those named in `wrt`.

        `wrt` may name placeholders too, and `loss` other results than `loss_variables`.
        """
        varied = trainable_names(self.model) if wrt is None else self._names(wrt)
        losses = self._names(() if loss is None else loss) or loss_names(self.model)
        feeds = {} if feeds is None else feeds
        with noting_sources(self.model):
            if is_listened_to(listeners):
                audience = audience_of(self, self.model, Operation.TRAINING, listeners)
                with attended(audience), differentiating(self._session, audience, feeds, losses):
                    gradients = self._trainer.gradients(feeds, varied, losses)
            else:
                gradients = self._trainer.gradients(feeds, varied, losses)
        return {name: wrap(holding(gradient, False)) for name, gradient in gradients.items()}

    def fit(
        self,
        batches: Batches,
        epochs: int = 1,
        config: ConfigLike | None = None,
        validation: Batches | None = None,
        listeners: Sequence[Listener] = (),
        mesh: Mesh | None = None,
        shardings: Shardings | None = None,
        *,
        batch_size: int | None = None,
    ) -> LossCurve:
        """Train on `batches`, which are feed dicts. Returns the mean loss of each epoch.

        A `config`, or just an updater, becomes the graph's `training_config`. The loss on
        `validation` is taken after each epoch. `mesh` and `shardings` move the graph, as `to` does.
        With `batch_size`, `batches` is one feed dict of all the rows.
        """
        if mesh is not None or shardings:
            self._session.move(self._layout(mesh, shardings))
        audience_for = partial(audience_of, self, self.model, listeners=listeners)
        with noting_sources(self.model):
            return fit(self._trainer, batches, epochs, config, validation, batch_size, audience_for)

    def explain(
        self,
        feeds: Mapping[str, Any] | None = None,
        outputs: Names = None,
        listeners: Sequence[Listener] = (),
        mesh: Mesh | None = None,
        shardings: Shardings | None = None,
    ) -> Explanation:
        """The kernels that `run` launches for these arguments, each with its nodes."""
        names = self._names(outputs)
        return explain_graph(
            self.model, names, partial(self.run, feeds, names, listeners, mesh, shardings)
        )

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        feeds: Mapping[str, Any] | None = None,
        outputs: Names = None,
        *,
        batch: Mapping[str, int] | None = None,
        platforms: str | Sequence[str] = PLATFORMS,
    ) -> jax.export.Exported:
        """The graph and its present weights as StableHLO: `call(feeds) -> (outputs, status)`.

        A graph with random nodes also takes a key's data, after the feeds.

        Args:
            path: Where to write the file that `jax.export.deserialize` reads.
            feeds: Examples, whose shapes replace those that the placeholders declare.
            batch: By placeholder, the axis whose length is left open. By default it is the first
                that each declares without a size.
        """
        feeds = {} if feeds is None else feeds
        session = self._session
        if session.layout:  # the module is for one device
            session = session.laid_out(layout_for(self.model, default_device(), None, None))
        return export_graph(session, path, feeds, self._names(outputs), batch, platforms)

    def save(self, path: str | os.PathLike[str], updater_state: bool = True) -> None:
        """Write a SameDiff file, with the training config and, if asked, the updater's state.

        The file is replaced whole or not at all. A graph that it cannot hold raises `FormatError`.
        """
        model = self._trainer.snapshot()
        if not updater_state:
            model.updater_state = {}
        write_model(model, path)

    def _names(self, outputs: Names) -> tuple[str, ...]:
        if outputs is not None:
            listed = (outputs,) if isinstance(outputs, str | GraphValue) else outputs
            return tuple([self._name(x) if isinstance(x, GraphValue) else x for x in listed])
        state = (
            len(self.model.variables),
            next(reversed(self.model.variables), None),
            *self.model.loss_variables,
        )
        if self._defaults[0] != state:
            self._defaults = state, tuple(likely_outputs(self.model))
        return self._defaults[1]

    def __repr__(self) -> str:
        placeholders = ", ".join(self.placeholders) or "none"
        return f"<Graph of {len(self.model.nodes)} nodes; placeholders: {placeholders}>"


def load(path: str | os.PathLike[str], device: Target | None = None) -> Graph:
    """The graph in a SameDiff file. Any fault in it, an unknown op too, raises `FormatError`."""
    sharding = None if device is None else sharding_for(device)
    model = read_model(path)
    require_supported(model, os.fspath(path))
    graph = Graph(model)
    if may_nest_too_deep(model):
        try:
            graph.needs()
        except TooDeep as error:
            raise FormatError(f"{os.fspath(path)} is past a limit: {error.cause}") from None
        except OpError:
            pass  # any other fault may spare the outputs that will be asked for
    return graph if sharding is None else graph.to(sharding)


def require_supported(model: Model, source: str) -> None:
    if unsupported := unsupported_ops(model):
        listed = "; ".join(f"{op}, at {nodes[0]!r}" for op, nodes in sorted(unsupported.items()))
        raise FormatError(f"{source} uses ops that opfuse does not have: {listed}")
