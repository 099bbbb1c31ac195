"""The mutable array."""

from typing import Any

import jax
import numpy as np

from opfuse.runtime import queue
from opfuse.runtime.value import Cell, Value, capture
from opfuse_lowering.dtypes import as_dtype


class NDArray(Cell):
    """A mutable array whose ops are queued, and fused when a value is needed."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._value.type.shape

    @property
    def dtype(self) -> np.dtype:
        return self._value.type.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._value.type.size

    def jax(self) -> jax.Array:
        """The current contents as a JAX array, which later writes leave alone."""
        return queue.hand_out(self._value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(queue.read(self._value), dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __repr__(self) -> str:
        return f"of.{np.asarray(self)!r}"


def wrap(value: Value) -> NDArray:
    array = NDArray()
    array._value = value
    return array


def array(data: Any, dtype: Any = None) -> NDArray:
    """A new array that owns a copy of `data`."""
    return wrap(capture(data, None if dtype is None else as_dtype(dtype), owned=True))
