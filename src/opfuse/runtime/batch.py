"""A batch: the ops that one thread has queued since its last flush."""

import threading
from collections.abc import Sequence
from typing import Any
from weakref import ref

from opfuse.compiler.buffers import is_donated
from opfuse.compiler.program import Program
from opfuse.compiler.types import placed_type_of
from opfuse.runtime import random_keys, reasons, sites, trie
from opfuse.runtime.modes import Modes, current, jax_settings
from opfuse.runtime.plan import Plan
from opfuse.runtime.trie import Node
from opfuse.runtime.value import Cell, Recyclable, Value, holding

# Guards every batch, since a thread may flush another's. The GIL leaves little to gain from more.
lock = threading.RLock()

# What defines a slot: its node, a weak reference to its value, an input's buffer or a call's
# scalars, and the caller's code and offset. One append adds it, so Ctrl-C cannot leave half of one.
Entry = tuple[Node, Any, Any, Any, int]


def nothing() -> None:
    """Stands for a weak reference to no value."""


_CLOSED = Node(None, None)
_CLOSED.full = True  # sends the next op down the slow path, which opens another batch


class Batch:
    def __init__(self, modes: Modes, errors: list[Exception]) -> None:
        self.entries: list[Entry] = [(trie.ROOT, nothing, None, None, 0)]
        self.modes = modes
        self.errors = errors  # where its thread looks for failures, whoever flushed
        self.is_open = True
        self.is_lazy = not modes.eager  # open, and for ops to wait in
        self.is_recording = False
        self.awaits_cut = False
        self._borrowed: dict[Value, int] = {}

    def admit(self, cell: Cell, value: Value) -> int:
        """Add a value that has its buffer as an input, and return its slot."""
        if value in self._borrowed:
            return self._borrowed[value]
        borrowed = value.batch is not None and value.batch.is_open
        node = self.entries[-1][0].input(value.type, value.owned and not borrowed)
        entry = node, ref(value), value.buffer, None, 0
        # Ctrl-C comes only at a call, and none stands between noting the slot and adding it.
        if borrowed:
            # Another thread's batch reads it too. Holding it keeps that one from donating it.
            self._borrowed[value] = node.slot
        else:
            value.slot, value.batch = node.slot, self
        self.entries.append(entry)
        return node.slot

    def share(self, cell: Cell) -> Value:
        """The cell's value, for another cell to hold too."""
        return cell._value

    def adopt(self, cell: Cell) -> None:
        """Note that the cell was just made from data on the host."""

    def draw_key(self) -> Cell:
        """A fresh key for a random op."""
        cell = Cell()
        cell._value = holding(random_keys.next_key(), owned=False)
        return cell

    def flush(self, reason: str = reasons.READ) -> None:
        """Run the batch. Values that could not be computed hold the error."""
        with lock:
            if not self.is_open:
                return
            entries = self.entries
            values = [entry[1]() for entry in entries]
            try:
                if entries[-1][0].calls:
                    self._run(entries, values, reason)
                else:
                    entries[-1][0].prune()
                self._close()
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) and _can_rerun(entries, values):
                    raise
                for value in values:
                    if value is not None and value.buffer is None:
                        value.error = error
                self._close()
                raise

    def _close(self) -> None:
        self.is_lazy = self.is_open = False
        self.entries, self._borrowed = _CLOSED_ENTRIES, {}

    def _run(self, entries: list[Entry], values: list[Any], reason: str) -> None:
        end, live = entries[-1][0], tuple([value is not None for value in values])
        hooks = self.modes.hooks
        inspected = hooks.inspects if hooks else False
        key = (live,) if inspected else live
        plan = end.plans.get(key)
        if plan is None:
            plan = Plan([entry[0] for entry in entries], live, inspected=inspected)
            end.keep_plan(key, plan)
        if not plan.program.calls:
            return
        if hooks:
            hooks.note_flush(reason)
        payloads = [entry[2] for entry in entries]
        scalars = [scalar for slot in plan.scalar_slots for scalar in payloads[slot]]

        def locate(program: Program) -> Program:
            return program.located(locations(entries, plan))

        if self.modes is current.modes:
            outputs, errors, spoiled = plan.run(payloads, scalars, self.modes, locate)
        else:  # another thread's ops run as they were called
            with jax_settings(self.modes, current.modes):
                outputs, errors, spoiled = plan.run(payloads, scalars, self.modes, locate)
        if errors:
            self.errors += errors
            for position, error in (spoiled or {}).items():
                values[plan.output_slots[position]].error, outputs[position] = error, None
        for slot, buffer in zip(plan.output_slots, outputs, strict=True):
            value = values[slot]
            value.owned = buffer is not None
            value.buffer = buffer
        if plan.placed_slots:
            for value in (values[slot] for slot in plan.placed_slots):
                if value.buffer is not None:  # XLA has now chosen its sharding
                    value.type = placed_type_of(value.buffer)
        for slot in plan.large_slots:
            values[slot].__class__ = Recyclable
        if plan.recycled:
            self._close()
            plan.recycle(payloads)


_CLOSED_ENTRIES: list[Entry] = [(_CLOSED, nothing, None, None, 0)]


def locations(entries: Sequence[Entry], plan: Plan) -> list[str]:
    """The source line of each call of the plan's Program."""
    return [sites.describe(*entries[slot][3:]) for slot in plan.call_slots]


def _can_rerun(entries: Sequence[Entry], values: Sequence[Value | None]) -> bool:
    """Whether an interrupted flush has neither consumed an input nor delivered a result."""
    for (node, _, payload, *_), value in zip(entries, values, strict=True):
        if is_donated(payload):
            return False
        if node.owned is None and value is not None and value.buffer is not None:
            return False
    return True
