"""The quick way for an operator or a ufunc: repeat what it did last time at this place in the trie.

On small arrays this is all that an op costs, so it is one flat function.
"""

import sys
from collections.abc import Callable
from typing import Any
from weakref import ref

from opfuse.runtime import queue
from opfuse.runtime.batch import lock
from opfuse.runtime.queue import thread
from opfuse.runtime.value import Value

_ABSENT: Any = object()


def remembering(
    call: Callable[..., Any], plain: set[type], in_place: bool = False, depth: int = 1
) -> Callable[..., Any]:
    """`call`, a function of an array and at most one more operand, made quick when it repeats.

    `plain` has the classes of array that hold their own value. The user is `depth` frames up.
    """
    token, get_frame = object(), sys._getframe

    def quick(array: Any, other: Any = _ABSENT) -> Any:
        kind = type(other)
        if type(array) not in plain:
            return call(array) if other is _ABSENT else call(array, other)
        with lock:
            batch, value = thread.batch, array._value
            if not batch.is_lazy:
                batch = queue.lazy_batch()
            slot = value.slot if value.batch is batch else queue.slot_of(array, batch)
            if kind is float:
                edge: Any = (token, slot, float)
                scalars: Any = (other,)
            elif kind in plain:
                value = other._value
                edge = (
                    token,
                    slot,
                    value.slot if value.batch is batch else queue.slot_of(other, batch),
                )
                scalars = ()
            elif kind is int and value.type.dtype.kind == "f":
                edge, scalars = (token, slot, float), (float(other),)
            else:
                edge, scalars = (token, slot, -1 if other is _ABSENT else None), ()
            entries = batch.entries
            last = entries[-1][0]
            known = last.shortcuts.get(edge)
            if known is not None and batch.is_lazy:
                node, cls = known
                value = Value()
                value.type = node.type
                value.batch = batch
                value.slot = node.slot
                value.buffer = None
                frame = get_frame(depth)
                entries.append((node, ref(value), scalars, frame.f_code, frame.f_lasti))
                result = array if in_place else cls()
                result._value = value
                return result
        del value  # so that an eager write can donate it
        result = call(array) if other is _ABSENT else call(array, other)
        node, _, recorded, *_ = entries[-1]
        is_one_call = node.op and node.slot == last.slot + 1 and tuple(recorded) == scalars
        if is_one_call and None not in edge and not last.full:
            last.shortcuts[edge] = node, type(result)
        return result

    return quick
