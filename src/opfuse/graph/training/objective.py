"""A graph's loss and its gradients, as one Program for each kind of batch."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from opfuse.compiler.differentiation import differentiate, reopened
from opfuse.compiler.executable import FixedScalars
from opfuse.compiler.program import Program
from opfuse.compiler.types import type_of
from opfuse.graph.cache import BoundedCache
from opfuse.graph.feeds import explain_shapes, unknown_name
from opfuse.graph.model import Kind, Model, Node
from opfuse.graph.outputs import likely_outputs
from opfuse.graph.runner import Runner
from opfuse.graph.segments import stage_segment
from opfuse.graph.session import Session
from opfuse.graph.stager import NeedsHost, Stager, is_array
from opfuse.graph.steps import KEY, Block, Name, Operation
from opfuse.graph.symbols import Symbol
from opfuse.runtime.random_keys import next_key
from opfuse_lowering import FLOATS, Array, OpError, OpStatus
from opfuse_lowering.declaration import define
from opfuse_lowering.dtypes import accumulator

_MAX_PROGRAMS = 256
_MAX_SPECIALISED_SIZE = 8  # a larger feed is data, whose values would hardly come again
_LOSS: Name = ("loss",)


def _total(*losses: Array) -> Array:
    return jnp.asarray(sum(jnp.sum(loss, dtype=accumulator(loss.dtype)) for loss in losses))


_TOTAL = define("total_loss", _total, dtypes=FLOATS)


def loss_names(model: Model) -> tuple[str, ...]:
    """The model's losses. If it names none, its one final result serves, as in ND4J."""
    names = model.loss_variables or (model.training_config or {}).get("lossVariables") or []
    if not names and len(names := likely_outputs(model)) != 1:
        cause = "the graph names no loss; set `loss_variables`"
        raise OpError(cause, status=OpStatus.BAD_GRAPH)
    return tuple(names)


def trainable_names(model: Model) -> tuple[str, ...]:
    """The floating variables. Imports also have integer ones, which hold shapes."""
    names = model.names(Kind.VARIABLE)
    return tuple(name for name in names if model.variables[name].dtype in FLOATS)


@dataclass(frozen=True, eq=False)
class Differentiated:
    """A Program that gives the loss, then a gradient for each of its leading arrays."""

    program: Program
    sources: tuple[Name, ...]  # its arrays after those
    constants: tuple[Any, ...]  # and its last ones
    scalars: FixedScalars

    def other_arrays(self, values: Mapping[Name, Any]) -> list[Any]:
        return [*map(values.__getitem__, self.sources), *self.constants]


class _GradientStager(Stager):
    """Never specialises on what is being varied, nor on data."""

    varied: Sequence[str] = ()

    def _require_specialisable(self, leaf: Symbol, is_direct: bool) -> None:
        super()._require_specialisable(leaf, is_direct)
        if leaf.source in self.varied:
            raise NeedsHost(f"a shape or an axis in it depends on the values of {leaf.source!r}")
        if not is_direct and leaf.type.size > _MAX_SPECIALISED_SIZE:
            raise NeedsHost("a shape or an axis in it is computed from data")


class Objective:
    """The sum of `losses`, differentiated by those of `wrt` that it is computed from.

    If part of the graph needs the host, all that does not depend on `wrt` is run beforehand.
    """

    def __init__(self, session: Session, losses: tuple[str, ...], wrt: Sequence[str]) -> None:
        self._session, self._model = session, session.model
        self._query = query = session.query(losses)
        for name in wrt:
            _require_differentiable(self._model, name)
        total = Operation(losses[0], losses, (_LOSS,), (), Node(losses[0], _TOTAL.name), _TOTAL)
        self._block = Block((*query.block.steps, total), (_LOSS,))
        self.varied = tuple(name for name in wrt if name in self._block.inputs)
        self._prelude, self._rest = _split(self._block, self.varied)
        self._runner = Runner(self._model)
        self._is_split = False
        kinds = {name: self._model.kind_of(name) for name in query.stored}
        self._frozen: list[Name] = [
            n for n in kinds if kinds[n] is Kind.VARIABLE and n not in self.varied
        ]
        self._guards: tuple[Name, ...] = ()
        self._programs: BoundedCache[tuple, Differentiated] = BoundedCache(_MAX_PROGRAMS)
        self._lock = threading.Lock()

    def fed(self, feeds: Mapping[str, Any]) -> dict[Name, Any]:
        """The placeholders' values, and a key if one is needed."""
        query = self._query
        fed: dict[Name, Any] = {}
        fed.update(zip(query.placeholders, self._session.fed(query, feeds), strict=True))
        return fed | {KEY: next_key()} if query.is_random else fed

    def prepare(
        self, stored: Mapping[str, Any], fed: Mapping[Name, Any]
    ) -> tuple[Differentiated, dict[Name, Any]]:
        """The Program for this batch, and the values of its sources.

        Only the types matter of the varied arrays in `stored`.
        """
        try:
            return self._prepare(stored, fed, self._is_split)
        except OpError as error:
            explain_shapes(error, self._model, {n: fed[n] for n in self._query.placeholders})
            raise

    def _prepare(
        self, stored: Mapping[Any, Any], fed: Mapping[Name, Any], is_split: bool
    ) -> tuple[Differentiated, dict[Name, Any]]:
        values: dict[Name, Any] = {**fed, **{name: stored[name] for name in self._frozen}}
        if is_split:
            results = self._runner.run(self._prelude, {**stored, **fed})
            values.update(zip(self._prelude.outputs, results, strict=True))
        if found := self._programs.get(self._key(values)):
            return found, values
        try:
            found = self._stage(self._rest if is_split else self._block, stored, values)
        except OpError:
            if is_split or not self._prelude.steps:
                raise
        else:
            self._is_split = is_split
            return found, values
        return self._prepare(stored, fed, is_split=True)

    def _key(self, values: Mapping[Name, Any]) -> tuple:
        types = [(x.shape, x.dtype) if is_array(x) else None for x in values.values()]
        guarded = [(n, np.asarray(values[n]).tobytes()) for n in self._guards if n in values]
        return *types, *guarded

    def _stage(
        self, block: Block, stored: Mapping[Any, Any], values: Mapping[Name, Any]
    ) -> Differentiated:
        inputs = {**stored, **values}
        stager = _GradientStager(self._model, inputs, is_whole=True)
        stager.varied = self.varied
        segment = stage_segment(stager, block)
        builder = reopened(segment.program)
        numbers = dict(zip(segment.sources, builder.arrays, strict=False))
        literals = builder.arrays[len(numbers) :]
        varied = [
            numbers.pop(name) if name in numbers else builder.input(type_of(inputs[name]))
            for name in self.varied
        ]
        sources = [name for name in numbers if name in values]
        constants = [name for name in numbers if name not in values]
        arrays = (*varied, *map(numbers.__getitem__, (*sources, *constants)), *literals)
        forward = replace(builder.finish(segment.program.outputs), arrays=arrays)
        differentiated = Differentiated(
            differentiate(forward, varied),
            tuple(sources),
            (*map(inputs.__getitem__, constants), *segment.literals),
            segment.scalars,
        )
        with self._lock:
            self._guards = tuple(dict.fromkeys((*self._guards, *segment.guards)))
            return self._programs.keep(self._key(values), differentiated)


def _require_differentiable(model: Model, name: str) -> None:
    if model.kind_of(name) not in (Kind.VARIABLE, Kind.PLACEHOLDER):
        known = [*model.names(Kind.VARIABLE), *model.names(Kind.PLACEHOLDER)]
        raise unknown_name(name, "trainable variable or placeholder", known)
    if (dtype := model.variables[name].dtype) not in FLOATS:
        cause = f"only a floating array has a gradient, and this is {dtype}"
        raise OpError(cause, repr(name), OpStatus.BAD_GRADIENTS)


def _split(block: Block, varied: Sequence[str]) -> tuple[Block, Block]:
    """The steps that do not depend on `varied`, and those that do."""
    dependent: set[Name] = set(varied)
    before, after = [], []
    for step in block.steps:
        if _LOSS in step.writes or not dependent.isdisjoint(step.reads):
            dependent.update(step.writes)
            after.append(step)
        else:
            before.append(step)
    rest = Block(tuple(after), block.outputs)
    written = {name for step in before for name in step.writes}
    return Block(tuple(before), tuple(name for name in rest.inputs if name in written)), rest
