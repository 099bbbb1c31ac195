"""NumPy's `shuffle` on an NDArray.

It has no hook for other arrays. It takes the length, and then runs `x[i], x[j] = x[j], x[i]`, which
on views would lose row i. So that row is set aside, but only for compiled code that has just taken
the length: written in Python, the statement does what it does in NumPy.
"""

import threading
from types import FrameType
from typing import Any

from opfuse.runtime.ndarray import NDArray
from opfuse.runtime.numpy_dialect.views import View


class _Swap(threading.local):
    site: Any = None  # the array whose length was last taken, and the instruction that took it
    awaited: Any = None  # the windows of the second assignment's target and value
    row: NDArray | None = None


_swap = _Swap()


def note_length(x: NDArray, caller: FrameType) -> None:
    _swap.site, _swap.awaited = (id(x), caller.f_code, caller.f_lasti), None


def value_to_assign(x: NDArray, key: Any, value: Any, caller: FrameType) -> Any:
    """For `x[key] = value`: the value, or what it held before the first half of a swap."""
    is_row = key.__class__ is int and value.__class__ is View
    if not is_row or _swap.site != (id(x), caller.f_code, caller.f_lasti):
        return value
    target = x[key]
    if target.base is not value.base or target._source.windows == value._source.windows:
        return value
    if _swap.awaited == (target._source.windows, value._source.windows):
        value, _swap.awaited, _swap.row = _swap.row, None, None
    else:
        _swap.awaited, _swap.row = (value._source.windows, target._source.windows), target.copy()
    return value
