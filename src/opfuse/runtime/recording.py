"""A function's ops, recorded once as one Program, and replayed on other arrays."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import ref

from opfuse.compiler.buffers import is_donated
from opfuse.compiler.donation import MIN_DONATED_BYTES
from opfuse.compiler.executable import FixedScalars
from opfuse.compiler.program import Program
from opfuse.compiler.types import ArrayType
from opfuse.runtime import dispatch, queue, random_keys, reasons, sites
from opfuse.runtime.batch import Batch, locations, lock, nothing
from opfuse.runtime.modes import current
from opfuse.runtime.ndarray import NDArray, wrap
from opfuse.runtime.plan import Plan
from opfuse.runtime.traced_float import Tape, TracedFloat, resolve
from opfuse.runtime.value import Cell, Value, holding, promise
from opfuse_lowering.status import OpError


class Recorder(Batch):
    """A batch that is never flushed, and whose inputs are filled in at each replay."""

    def __init__(self) -> None:
        super().__init__(current.modes._replace(eager=False), [])
        self.is_recording, self.is_lazy = True, False
        self.closure: dict[int, tuple[Cell, Value, Value]] = {}  # each with its value and stand-in
        self.constants: dict[int, Any] = {}
        self.key_slots: list[int] = []

    def placeholder(self, type: ArrayType) -> Value:
        node = self.entries[-1][0].input(type, True)
        self.entries.append((node, nothing, None, None, 0))
        return promise(type, self, node.slot)

    def admit(self, cell: Cell, value: Value) -> int:
        return self._stand_in(cell, value).slot

    def share(self, cell: Cell) -> Value:
        value = cell._value
        return value if value.batch is self else self._stand_in(cell, value)

    def _stand_in(self, cell: Cell, value: Value) -> Value:
        if id(cell) not in self.closure:
            self.closure[id(cell)] = cell, value, self.placeholder(value.type)
        return self.closure[id(cell)][2]

    def adopt(self, cell: Cell) -> None:
        buffer, cell._value = cell._value.buffer, self.placeholder(cell._value.type)
        self.constants[cell._value.slot] = buffer

    def draw_key(self) -> Cell:
        cell = wrap(self.placeholder(random_keys.KEY_TYPE))
        self.key_slots.append(cell._value.slot)
        return cell

    def hand_back(self, outer: Batch) -> None:
        """End the recording, and undo its writes to the arrays that the function closes over."""
        queue.thread.batch, self.is_open = outer, False
        for cell, value, _ in self.closure.values():
            cell._value = value
        self.entries[-1][0].prune()  # a recording keeps its own plans

    def flush(self, reason: str = "") -> None:
        cause = (
            "an array's value, or a size that depends on one, cannot be read while `of.jit` records"
            if self.is_open
            else "this array was made inside a function under `of.jit` and not returned from it"
        )
        raise OpError(cause, op="jit", location=sites.here())


class Recording:
    """What a function did to its arguments, to the arrays that it closes over, and its results.

    `body` gets a stand-in for each argument and returns the new arrays that its caller will see.
    """

    def __init__(
        self,
        body: Callable[[list[NDArray]], Sequence[Cell]],
        types: Sequence[ArrayType],
        tape: Tape,
        by_call_site: bool = False,
    ) -> None:
        recorder, outer = Recorder(), queue.thread.batch
        arguments = [wrap(recorder.placeholder(type)) for type in types]
        initial = [argument._value for argument in arguments]
        queue.thread.batch = recorder
        try:
            results = body(arguments)
            result_slots = [recorder.share(result).slot for result in results]
            finals = [recorder.share(cell) for cell, _, _ in recorder.closure.values()]
            recorder.hand_back(outer)
        except BaseException:  # not `finally`, which Ctrl-C could cut short
            recorder.hand_back(outer)
            raise
        self.closure = [cell for cell, _, _ in recorder.closure.values()]
        initial += [stand_in for _, _, stand_in in recorder.closure.values()]
        finals = [argument._value for argument in arguments] + finals
        # For each result that is an argument or a closed-over array itself, its place among those.
        places = {id(cell): index for index, cell in enumerate((*arguments, *self.closure))}
        self.result_places = [places.get(id(result)) for result in results]
        self.writes = [(i, new.slot) for i, new in enumerate(finals) if new is not initial[i]]

        self.tape, self._by_call_site, self._entries = tape, by_call_site, recorder.entries
        self._input_slots = [value.slot for value in initial]
        self._result_slots, self._key_slots = result_slots, recorder.key_slots
        self._payloads = [recorder.constants.get(slot) for slot in range(len(self._entries))]
        self._kept = {*result_slots, *(slot for _, slot in self.writes)}
        self._constant_slots = self._kept & recorder.constants.keys()
        self._donors = [
            index
            for index, _ in self.writes
            if initial[index].type.nbytes >= MIN_DONATED_BYTES
            and initial[index].slot not in self._kept
        ]
        self._plans: dict[tuple[tuple[int, ...], bool], Plan] = {}
        calls = [entry for entry in self._entries if entry[0].op]
        self._scalars: Sequence[Any] = FixedScalars(x for entry in calls for x in entry[2])
        self._is_traced = any(type(scalar) is TracedFloat for scalar in self._scalars)

    def replay(self, cells: list[Cell], floats: Sequence[float]) -> list[Value]:
        """Launch on `cells`: the arguments, then the closure. Returns the results' values."""
        payloads, values = self._payloads.copy(), {}
        for slot, cell in zip(self._input_slots, cells, strict=True):
            values[slot] = value = cell._value
            payloads[slot] = queue.buffer_of(value, reasons.ARGUMENT)
        value = None  # type: ignore[assignment]
        for slot in self._key_slots:
            payloads[slot] = random_keys.next_key()
        for slot in self._constant_slots:
            values[slot] = holding(payloads[slot], owned=False)
        scalars = self._scalars
        if self._is_traced:
            scalars = [resolve(scalar, floats) for scalar in scalars]
        try:
            released = self._release(cells, values) if self._donors else ()
            modes = current.modes
            key = released, bool(modes.hooks and modes.hooks.inspects)
            plan = self._plans.get(key) or self._plans.setdefault(key, self._plan(*key))
            outcome = plan.run(payloads, scalars, modes, lambda p: self._locate(p, plan))
            for slot, buffer in zip(plan.output_slots, outcome.outputs, strict=True):
                values[slot] = holding(buffer, True, self._entries[slot][0].type)
            for position, spoiler in (outcome.spoiled or {}).items():
                slot = plan.output_slots[position]
                values[slot] = promise(values[slot].type, None, 0)
                values[slot].error = spoiler
            for index, slot in self.writes:
                cells[index]._value = values[slot]
        except BaseException as error:
            self._restore(cells, payloads, error)
            raise
        if plan.recycled:
            plan.recycle(payloads)
        outcome.checked()
        return [values[slot] for slot in self._result_slots]

    def _release(self, cells: list[Cell], values: dict[int, Value]) -> tuple[int, ...]:
        """Let go of the values that will be overwritten. Those that then die can be donated."""
        released = []
        with lock:
            for index in self._donors:
                value: Value | None = values.pop(self._input_slots[index])
                assert value
                if not value.owned or (value.batch and value.batch.is_open):
                    continue
                reference, value.owned = ref(value), False  # so that it is not also recycled
                cells[index]._value, value = promise(value.type, None, 0), None
                if value := reference():
                    value.owned, cells[index]._value = True, value
                else:
                    released.append(index)
        return tuple(released)

    def _restore(self, cells: list[Cell], payloads: list[Any], error: BaseException) -> None:
        """Give each cell that is still empty its buffer again, or the reason why that is gone."""
        for index in self._donors:
            cell, buffer = cells[index], payloads[self._input_slots[index]]
            if cell._value.buffer is None and not cell._is_spoiled():
                if is_donated(buffer):
                    cell._value.error = error
                else:  # the value that it was taken from may live on in a copy
                    cell._value = holding(buffer, owned=False)

    def _plan(self, released: tuple[int, ...], inspected: bool) -> Plan:
        nodes = [entry[0] for entry in self._entries]
        dead = {self._input_slots[index] for index in released}
        live = [n.slot in self._kept if n.owned is None else n.slot not in dead for n in nodes]
        return Plan(nodes, live, reused=True, inspected=inspected)

    def _locate(self, program: Program, plan: Plan) -> Program:
        if self._by_call_site:
            return dispatch.at_caller(program)
        return program.located(locations(self._entries, plan))
