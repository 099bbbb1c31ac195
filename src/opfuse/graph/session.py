"""A model that is ready to run: its schedules by outputs, and its prepared launches."""

import copy
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from opfuse.compiler.buffers import aligned, on_device, private_copy
from opfuse.compiler.executable import FixedScalars, finished
from opfuse.compiler.placement import common_place, place_of, put, put_like, replicated
from opfuse.graph.cache import BoundedCache
from opfuse.graph.feeds import as_array, check_names, explain_shapes, unknown_name
from opfuse.graph.layout import Layout
from opfuse.graph.lists import has_outgrown
from opfuse.graph.model import Kind, Model
from opfuse.graph.runner import Runner, launch_segment, not_numbers
from opfuse.graph.schedule import schedule
from opfuse.graph.segments import Segment
from opfuse.graph.stager import is_array
from opfuse.graph.steps import KEY, Name
from opfuse.runtime.random_keys import next_key
from opfuse_lowering import OpError, OpStatus

_MAX_QUERIES = 64
_MAX_PREPARED = 256
_MIN_MAPPED_BYTES = 1 << 24  # from about here, XLA's own copy of a feed is slowed by page faults


class Query:
    """The part of a model that some outputs need."""

    def __init__(self, model: Model, outputs: tuple[str, ...]) -> None:
        for name in outputs:
            if name not in model.variables:
                raise unknown_name(name, "variable", model.variables)
        self.block = schedule(model, outputs)
        self.runner = Runner(model)
        inputs = [model.variables[name] for name in self.block.inputs if isinstance(name, str)]
        self.placeholders = {v.name: v for v in inputs if v.kind is Kind.PLACEHOLDER}
        self.stored = [v.name for v in inputs if v.kind is not Kind.PLACEHOLDER]
        self.is_random = KEY in self.block.inputs

    def inputs(self, arrays: Mapping[str, Any], fed: Sequence[Any]) -> dict[Name, Any]:
        """The block's inputs. `fed` has the placeholders' values, then the key if it needs one."""
        stored: dict[Name, Any] = {name: arrays[name] for name in self.stored}
        return stored | dict(zip((*self.placeholders, KEY), fed, strict=False))


class _Prepared(NamedTuple):
    """A run that is one launch, with every argument in place but the feeds."""

    segment: Segment
    arguments: list[Any]
    slots: list[tuple[int, int]]  # positions among the arguments and among the feeds
    results: list[int]


class Session:
    """Runs a model. Threads may share it, and each run sees the variables of one moment."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._queries: BoundedCache[tuple[str, ...], Query] = BoundedCache(_MAX_QUERIES)
        self._prepared: BoundedCache[tuple, _Prepared] = BoundedCache(_MAX_PREPARED)
        self.lock = threading.RLock()  # held by whatever changes the variables
        self.layout: Layout | None = None
        self._twin: tuple[Mapping[str, Any], Session] | None = None
        self.nodes_seen = 0  # the model's leading nodes, which a schedule may refer to

    def query(self, outputs: tuple[str, ...]) -> Query:
        self.nodes_seen = len(self.model.nodes)
        return self._queries.get(outputs) or self._queries.keep(outputs, Query(self.model, outputs))

    def assign(self, arrays: Mapping[str, Any]) -> None:
        """Give variables new values, all at once: JAX arrays of the types that they have."""
        with self.lock:
            self.model.arrays = {**self.model.arrays, **arrays}
            self._prepared = BoundedCache(_MAX_PREPARED)

    def move(self, layout: Layout) -> None:
        """Put the model's arrays, and all later feeds, where `layout` says."""
        self.assign({name: layout.stored(name, x) for name, x in self.model.arrays.items()})
        self.model.updater_state = {
            name: {key: self._beside_weight(name, x) for key, x in state.items()}
            for name, state in self.model.updater_state.items()
        }
        self.layout = layout

    def _beside_weight(self, name: str, state: Any) -> Any:
        """An updater's array. One on the host is sent when training takes it."""
        return put(state, self.model.arrays[name].sharding) if place_of(state) else state

    def laid_out(self, layout: Layout) -> "Session":
        """A session on a moved copy of the present arrays, which is kept for the next run."""
        arrays, kept = self.model.arrays, self._twin
        if kept and kept[0] is arrays and kept[1].layout == layout:
            return kept[1]
        twin = Session(copy.copy(self.model))
        twin._queries, twin.model.updater_state = self._queries, {}
        twin.move(layout)
        self._twin = arrays, twin
        return twin

    def forget_arguments(self) -> None:
        """Make the next run of each kind read the model's arrays again."""
        self._prepared = BoundedCache(_MAX_PREPARED)

    def conformed(self, name: str, data: Any) -> Any:
        """`data` as a new value for a variable, out of reach of the caller's later writes."""
        if self.model.kind_of(name) is not Kind.VARIABLE:
            raise unknown_name(name, "trainable variable", self.model.names(Kind.VARIABLE))
        array = as_array(self.model.variables[name], data)
        require_same_shape(name, array, self.model.arrays[name])
        return put_like(_detached(array), self.model.arrays[name])

    def fed(self, query: Query, feeds: Mapping[str, Any]) -> list[Any]:
        """The values of the query's placeholders. NumPy arrays among them may be the caller's."""
        if feeds.__class__ is not dict or feeds.keys() != query.placeholders.keys():
            check_names(self.model, feeds, query.placeholders)
        fed = []
        for name, variable in query.placeholders.items():
            value = feeds[name] if name in feeds else self.model.arrays[name]
            if value.__class__ is not np.ndarray or value.dtype is not variable.dtype:
                value = as_array(variable, value)
            fed.append(self.layout.fed(name, value) if self.layout else value)
        return fed

    def run(self, feeds: Mapping[str, Any], outputs: tuple[str, ...]) -> list[Any]:
        """The outputs, as JAX arrays or NumPy arrays of strings."""
        query = self._queries.get(outputs) or self.query(outputs)
        fed = self.fed(query, feeds)
        key, borrowed_bytes = [query], 0
        for value in fed:
            key += value.shape, value.dtype
            if value.__class__ is np.ndarray:
                borrowed_bytes += value.nbytes
            elif value.committed:
                key.append(value.sharding)
        if borrowed_bytes >= _MIN_MAPPED_BYTES:
            fed = list(map(aligned, fed))
        if query.is_random:
            fed.append(next_key())
        prepared = self._prepared.get(tuple(key))
        if prepared is None:
            return self._prepare_and_run(query, fed, tuple(key))
        arguments = prepared.arguments.copy()
        for position, index in prepared.slots:
            arguments[position] = fed[index]
        try:
            results = launch_segment(prepared.segment, arguments)
        except OpError as error:
            if not has_outgrown(error):
                raise
            self._prepared = BoundedCache(_MAX_PREPARED)
            return self._prepare_and_run(query, fed, tuple(key))
        if borrowed_bytes:
            # XLA reads the caller's memory in place. Waiting costs less than a copy would.
            finished(results[0])
        return [results[position] for position in prepared.results]

    def _prepare_and_run(self, query: Query, fed: list[Any], key: tuple) -> list[Any]:
        cache = self._prepared  # before the arrays, so that stale ones never enter a fresh cache
        inputs, block = query.inputs(self.model.arrays, fed), query.block
        results = self.evaluate(query, inputs)
        segment = query.runner.segment(block, inputs)
        is_one_launch = segment.stop == len(block.steps) and segment.results.keys() >= {
            *block.outputs
        }
        if is_one_launch and results and query.placeholders.keys().isdisjoint(segment.guards):
            indices = {name: index for index, name in enumerate((*query.placeholders, KEY))}
            slots = [
                (i, indices[name]) for i, name in enumerate(segment.sources) if name in indices
            ]
            arguments = segment.arrays(inputs | dict.fromkeys(indices))
            positions = [segment.results[name] for name in block.outputs]
            prepared = _Prepared(segment, arguments, slots, positions)
            cache.keep(key, _beside(prepared, results[0]))
        return results

    def evaluate(self, query: Query, inputs: Mapping[Name, Any]) -> list[Any]:
        """The query's outputs for these inputs, which have been read by the time it returns."""
        common_place((repr(name), place_of(value)) for name, value in inputs.items())
        try:
            results = query.runner.run(query.block, inputs)
        except OpError as error:
            explain_shapes(error, self.model, {name: inputs[name] for name in query.placeholders})
            raise
        for name, result in zip(query.block.outputs, results, strict=True):
            if not hasattr(result, "shape"):
                raise not_numbers(name, result)
        return [
            _detached(result).block_until_ready() if is_array(result) else result.copy()
            for result in results
        ]


def _beside(prepared: _Prepared, result: Any) -> _Prepared:
    """The same run, with what has no place sent once to the devices that gave `result`."""
    if not place_of(result):
        return prepared
    scalars = FixedScalars(prepared.segment.scalars)
    scalars.sharding = sharding = replicated(result.sharding)
    arguments = [x if x is None or place_of(x) else put(x, sharding) for x in prepared.arguments]
    segment = replace(prepared.segment, scalars=scalars)
    return prepared._replace(segment=segment, arguments=arguments)


def require_same_shape(name: str, new: Any, old: Any) -> None:
    if new.shape != old.shape:
        cause = f"expected shape {old.shape}, got {new.shape}"
        raise OpError(cause, repr(name), OpStatus.BAD_SHAPE)


def _detached(array: Any) -> Any:
    """A JAX array that shares no memory with a NumPy array of the caller's."""
    return on_device(private_copy(array, array.dtype) if isinstance(array, np.ndarray) else array)
