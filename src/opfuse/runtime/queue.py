"""The grid executioner: it queues any run of ops, and runs them as one Program when one is read."""

import copy
import threading
from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple
from weakref import ref

import jax
import numpy as np

from opfuse.compiler import buffers
from opfuse.compiler.donation import MIN_SPARE_BYTES
from opfuse.compiler.executable import counters, finished, wait_for_launches
from opfuse.runtime import reasons, recompiles, sites
from opfuse.runtime.batch import Batch, Entry, lock, nothing
from opfuse.runtime.modes import Modes, current
from opfuse.runtime.trie import Node
from opfuse.runtime.value import Cell, Value, promise
from opfuse_lowering.binding import Binding
from opfuse_lowering.status import OpError, OpStatus

_MAX_CUT_SITES = 1024
_MAX_COMPARED_CALLS = 32


class _Thread(threading.local):
    def __init__(self) -> None:
        self.errors: list[Exception] = []
        self.batch = Batch(current.modes, self.errors)
        self.cut_sites: set[tuple[Any, ...]] = set()


thread = _Thread()


def record(binding: Binding, operands: Sequence[Any], frame: FrameType | None = None) -> Any:
    """Queue an op on cells and Python scalars. Returns a value, or a tuple if the op does."""
    frame = frame or sites.caller()
    code, offset = frame.f_code, frame.f_lasti
    # Reading a view queues an op of its own, so all are read before any slot is looked up.
    values = [operand._value if isinstance(operand, Cell) else operand for operand in operands]
    with lock:
        batch = thread.batch
        if batch.entries[-1][0].full:
            batch = _make_room(batch, (code, offset, binding))
        key: list[Any] = [binding]
        scalars = []
        for operand, value in zip(operands, values, strict=True):
            if operand is value:
                key.append(value.__class__)
                scalars.append(value)
            elif value.batch is batch:
                key.append(value.slot)
            else:
                _resolve(value)
                key.append(batch.admit(operand, value))
        entries, edge = batch.entries, tuple(key)
        node = entries[-1][0].children.get(edge) or _extend(entries, edge, frame)
        if node.plain:
            result = promise(node.type, batch, node.slot)
            entries.append((node, ref(result), scalars, code, offset))
            return result
        assert node.op
        results = _promise_all(batch, node, (scalars, code, offset))
        if not node.op.needs_size:
            return results
    return record(binding.measuring(int(read(results[0], reasons.SHAPE))), operands, frame)


def lazy_batch() -> Batch:
    """This thread's batch, or a new one if that has been flushed."""
    if not thread.batch.is_open:
        thread.batch = Batch(current.modes, thread.errors)
    return thread.batch


def slot_of(cell: Cell, batch: Batch) -> int | None:
    """Admit a plain cell's value to `batch`, unless that takes more than a lookup."""
    value = cell._value
    if value.buffer is None or not batch.is_lazy or batch.entries[-1][0].full:
        return None
    return batch.admit(cell, value)


def _extend(entries: Sequence[Entry], edge: tuple[Any, ...], frame: FrameType) -> Node:
    """The trie's node for an op that has not followed these before."""
    try:
        node = entries[-1][0].call(edge, entries)
    except OpError as error:
        error.location = sites.describe(frame.f_code, frame.f_lasti)
        raise
    assert node.op
    if not thread.batch.is_recording:  # a recording is one compile, however many ops it has
        recompiles.note(node.op, frame)
    return node


def _promise_all(batch: Batch, node: Node, details: tuple[Any, Any, int]) -> tuple[Value, ...]:
    assert node.op
    nodes = [node]
    for type in node.op.results[1:]:
        nodes.append(nodes[-1].further_result(type))
    values = tuple(promise(each.type, batch, each.slot) for each in nodes if each.type is not None)
    references: list[Any] = [ref(value) for value in values] or [nothing]
    batch.entries += [(n, r, *details) for n, r in zip(nodes, references, strict=True)]
    return values


def _make_room(batch: Batch, site: tuple[Any, ...]) -> Batch:
    """The batch for the op called at `site`, when the current one is closed or full.

    A long loop should fall into the same few Programs again and again. So a full batch waits for a
    site where one was cut before, or for the start of the loop's body.
    """
    if batch.is_recording:
        return batch
    if batch.is_open:
        entries, known = batch.entries, thread.cut_sites
        if not batch.awaits_cut:
            batch.awaits_cut = True
            known.add(_loop_start(entries))
        if site not in known and not entries[-1][0].overfull:
            return batch
        if len(known) > _MAX_CUT_SITES:
            known.clear()
        known.add(site)
        _throttle(batch)
        _raise_failures()
    return lazy_batch()


def _loop_start(entries: Sequence[Entry]) -> tuple[Any, ...]:
    """The earliest site that comes round again, or else the first."""
    calls = [(code, offset, node.op.binding) for node, _, _, code, offset in entries if node.op]
    recent = set(calls[len(calls) // 2 :])
    return next((site for site in calls[: len(calls) // 2] if site in recent), (*calls, ())[0])


def _throttle(batch: Batch) -> None:
    """Flush, and wait for large results, so that launches in flight cannot pile up memory."""
    is_large = batch.entries[-1][0].largest_input >= MIN_SPARE_BYTES
    batch.flush(reasons.FULL)
    if is_large:
        wait_for_launches()


def _resolve(value: Value, reason: str = reasons.READ) -> None:
    """See that `value` has its buffer, or raise what kept it from one."""
    if value.buffer is not None:
        return
    if value.batch:
        value.batch.flush(reason)
    _raise_failures()
    if value.buffer is None:
        error = getattr(value, "error", None)
        if isinstance(error, OpError):
            spoiled = copy.copy(error)
            spoiled.add_note("This array was computed from that op's result, so it has no value.")
            raise spoiled
        cause = f"this array has no value: its launch ended with {error or 'an error'!r}"
        raise OpError(cause, status=OpStatus.KERNEL_FAILURE) from error


def _raise_failures() -> None:
    if thread.errors:
        first, *others = thread.errors
        thread.errors.clear()
        for other in others:
            first.add_note(f"Also failed: {other}")
        raise first


def buffer_of(value: Value, reason: str = reasons.READ) -> Any:
    """The value's buffer, to read while the value is held. It must not outlive the value."""
    if value.buffer is None:
        _resolve(value, reason)
        _raise_failures()
    return value.buffer


def launched(value: Value, reason: str = reasons.READ) -> Any:
    """The same, for a caller who looks at the buffer now."""
    if thread.batch.is_recording:
        thread.batch.flush()  # refuses, since later calls would not look again
    return buffer_of(value, reason)


def read(value: Value, reason: str = reasons.READ) -> np.ndarray:
    """The value on the host, read-only. XLA copies a donated buffer that such a view shows."""
    buffer = launched(value, reason)
    array = np.asarray(buffer if buffer.__class__ is np.ndarray else finished(buffer)).view()
    array.flags.writeable = False
    return array


def hand_out(value: Value) -> jax.Array:
    """The value as a JAX array, whose buffer is then never donated."""
    launched(value, reasons.HANDED_OUT)
    with lock:
        if value.owned and value.batch:
            value.batch.flush(reasons.HANDED_OUT)  # it noted the buffer as one that it may donate
        value.owned = False
        value.buffer = buffers.on_device(value.buffer)
    _raise_failures()
    return value.buffer


def flush(reason: str = "an op's status was needed") -> None:
    """Launch what this thread has queued, and raise if a check failed."""
    if not thread.batch.is_recording:
        thread.batch.flush(reason)
        _raise_failures()


def same_contents(first: Value, second: Value) -> bool:
    """Whether two values are known to be equal, by being the same queued computation."""
    with lock:
        batch = thread.batch
        if first is second or not (first.batch is second.batch is batch):
            return first is second
        pairs = [(first.slot, second.slot)]
        for _ in range(_MAX_COMPARED_CALLS):
            slots = pairs.pop()
            (node, _, scalars, *_), (twin, _, twin_scalars, *_) = (batch.entries[s] for s in slots)
            if node.op is None or node.op is not twin.op or repr(scalars) != repr(twin_scalars):
                return False
            pairs += [
                pair
                for pair in zip(node.operands, twin.operands, strict=True)
                if len(set(pair)) > 1
            ]
            if not pairs:
                return True
        return False


def checks_queued() -> tuple[Batch, int] | int:
    """0 if no queued op can fail; else a mark that changes with each such op."""
    checks = thread.batch.entries[-1][0].checks
    return checks and (thread.batch, checks)


def settle() -> None:
    """End a user's call. Its temporaries must be gone, so that an eager write can donate."""
    if thread.batch.modes.eager:
        flush("eager mode")


def sync() -> None:
    """Run everything that this thread has queued, and wait until it is done."""
    flush("sync")
    wait_for_launches()


def change_modes(modes: Modes, even_on_failure: bool = False) -> None:
    """Flush, and go on under `modes`."""
    try:
        flush(reasons.MODES)
        even_on_failure = True
    finally:
        if even_on_failure:
            current.modes = modes
            if not thread.batch.is_open:
                thread.batch = Batch(modes, thread.errors)


class Stats(NamedTuple):
    launches: int  # by all threads, since the import
    compiles: int
    queued: int  # ops that this thread has not yet launched


def stats() -> Stats:
    """A snapshot of the counters."""
    return Stats(counters.launches, counters.compiles, thread.batch.entries[-1][0].calls)
