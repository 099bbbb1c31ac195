"""Running a block: segment by segment, with the host doing what XLA cannot hold."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opfuse.graph.cache import BoundedCache
from opfuse.graph.host_lists import run_list_op
from opfuse.graph.internal_ops import runaway
from opfuse.graph.lists import has_outgrown, takes_list
from opfuse.graph.model import Kind, Model
from opfuse.graph.segments import Segment, stage_segment
from opfuse.graph.stager import Stager, is_array, located
from opfuse.graph.steps import Block, Cond, Loop, Name, Operation, Step
from opfuse.runtime.launch import launch
from opfuse.runtime.modes import current
from opfuse_lowering import OpError, OpStatus
from opfuse_lowering.predicates import truth

MAX_HOST_PASSES = 1_000_000
_MAX_SEGMENTS = 256  # for each place where one starts
_STORED = Kind.VARIABLE, Kind.CONSTANT  # their types never change

Values = dict[Name, Any]


class _Start:
    """The segments that start at one step."""

    def __init__(self, block: Block, position: int, fed: Sequence[Name]) -> None:
        carried = block.carried_to(position)
        self.carried = frozenset(carried)
        self.varying = [*(name for name in fed if block.last_reads[name] >= position), *carried]
        self.guards: tuple[Name, ...] = ()  # of all its segments together
        self.segments: BoundedCache[tuple, Segment] = BoundedCache(_MAX_SEGMENTS)
        self.lock = threading.Lock()

    def key(self, values: Values, sizes: tuple[int, ...]) -> tuple:
        arrays = [values[name] for name in self.varying]
        types = [(x.shape, x.dtype) if is_array(x) else None for x in arrays]
        guarded = [(name, np.asarray(values[name]).tobytes()) for name in self.guards]
        return sizes, *types, *guarded


class Runner:
    """Runs the blocks of one schedule, and keeps their segments. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._starts: dict[tuple[Block, int], _Start] = {}
        self._fed: dict[Block, list[Name]] = {}  # its inputs whose types may change
        self._lists_grow = False

    def run(self, block: Block, inputs: Mapping[Name, Any]) -> list[Any]:
        """The block's outputs. One that is in a branch not taken is None."""
        try:
            return self._run(block, inputs)
        except OpError as error:
            if not has_outgrown(error):
                raise
        # Files do not say which lists may grow. One has, so the host keeps them from now on.
        self._lists_grow, self._starts = True, {}
        return self._run(block, inputs)

    def _run(self, block: Block, inputs: Mapping[Name, Any], cut: str | None = None) -> list[Any]:
        """`cut` says why the host runs the branch or the loop that the block is part of."""
        values = {name: inputs[name] for name in block.inputs}
        position = 0
        sizes: tuple[int, ...] = ()
        held: frozenset[Name] = frozenset()
        while position < len(block.steps):
            segment = self.segment(block, values, position, sizes)
            if segment.stop == position and segment.sizes is None:
                step = block.steps[position]
                with located(step.location):
                    results = self._on_host(step, values, segment.cut)
                made = dict(zip(step.writes, results, strict=True))
                position += 1
            else:
                outputs = launch_segment(segment, segment.arrays(values), segment.cut or cut)
                made = segment.named(values, outputs)
                position = segment.stop
            sizes = () if segment.sizes is None else (*segment.sizes, int(outputs[-1]))
            values |= made
            carried = self._start(block, position).carried
            for name in held.union(made) - carried:
                del values[name]
            held = carried
        return [values.get(name) for name in block.outputs]

    def segment(
        self, block: Block, values: Values, position: int = 0, sizes: tuple[int, ...] = ()
    ) -> Segment:
        start = self._start(block, position)
        segment = start.segments.get(start.key(values, sizes))
        if segment is None:
            stager = Stager(self._model, values, is_whole=False, lists_grow=self._lists_grow)
            segment = stage_segment(stager, block, position, sizes)
            with start.lock:
                start.guards = tuple(dict.fromkeys((*start.guards, *segment.guards)))
                start.segments.keep(start.key(values, sizes), segment)
        return segment

    def _start(self, block: Block, position: int) -> _Start:
        key = block, position
        if start := self._starts.get(key):
            return start
        if block not in self._fed:
            self._fed[block] = [x for x in block.inputs if self._model.kind_of(x) not in _STORED]
        return self._starts.setdefault(key, _Start(block, position, self._fed[block]))

    def _on_host(self, step: Step, values: Values, cut: str | None) -> list[Any]:
        if isinstance(step, Cond):
            return self._run(step.branches[_truth(values[step.predicate])], values, cut)
        if isinstance(step, Loop):
            return self._loop(step, values, cut)
        assert isinstance(step, Operation)
        if takes_list(step) and all(is_array(values[name]) for name in step.reads[1:]):
            return [run_list_op(step, [values[name] for name in step.reads])] * len(step.writes)
        name = next(name for name in step.reads if not is_array(values[name]))
        raise not_numbers(name, values[name], step.op.name)

    def _loop(self, loop: Loop, outer: Values, cut: str | None) -> list[Any]:
        values = {name: outer[name] for name in loop.reads}
        variables = [outer[carry.initial] for carry in loop.carries]
        for _ in range(MAX_HOST_PASSES + 1):
            values.update(zip((carry.current for carry in loop.carries), variables, strict=True))
            if not _truth(*self._run(loop.test, values, cut)):
                return [variables[position] for position in loop.exits]
            variables = self._run(loop.body, values, cut)
        raise OpError(runaway(MAX_HOST_PASSES), None, OpStatus.KERNEL_FAILURE, "while_loop")


def launch_segment(segment: Segment, arrays: list[Any], cut: str | None = None) -> list[Any]:
    if not segment.program.calls:
        return []
    if cut and (hooks := current.modes.hooks):
        hooks.note_flush(cut)
    return launch(segment.program, arrays, segment.scalars, current.modes).checked()


def not_numbers(name: Name, value: Any, op: str | None = None) -> OpError:
    cause = "it has no value" if value is None else "expected an array of numbers"
    return OpError(cause, repr(name), OpStatus.BAD_INPUT, op)


def _truth(predicate: Any) -> bool:
    if not is_array(predicate):
        raise not_numbers("predicate", predicate)
    return bool(truth(np.asarray(predicate)))
