"""Immutable values, and the mutable cells that hold them."""

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from opfuse.compiler import buffers
from opfuse.compiler.donation import MIN_SPARE_BYTES
from opfuse.compiler.placement import put_like
from opfuse.compiler.types import ArrayType, placed_type_of
from opfuse_lowering.dtypes import ANY
from opfuse_lowering.status import OpError, OpStatus

if TYPE_CHECKING:
    from opfuse.runtime.batch import Batch

# ND4J's ops take no complex numbers, but NumPy code does.
STORABLE = ANY | {np.dtype("complex64"), np.dtype("complex128")}


def storable_dtype(dtype: Any) -> np.dtype:
    """`dtype` as NumPy reads it, in native byte order, if an array can hold it."""
    native = np.dtype(dtype).newbyteorder("=")
    if native not in STORABLE:
        raise OpError(f"dtype {native} is not supported", status=OpStatus.BAD_ARGUMENTS)
    return native


class Value:
    """An array's contents at one moment: a buffer, the promise of one, or an error.

    Only cells hold values strongly. So a value that is gone at the flush was a temporary, or was
    overwritten, and its buffer is free for reuse.
    """

    __slots__ = ("__weakref__", "batch", "buffer", "error", "owned", "slot", "type")

    type: ArrayType
    buffer: Any  # a JAX array, a private NumPy array, or None
    owned: bool  # no one else has the buffer, so it may be donated; set with the buffer
    error: BaseException  # set only if the value could not be computed
    batch: "Batch | None"  # the batch that last computed or read it, where it sits at `slot`
    slot: int


class Recyclable(Value):
    """A value large enough for its buffer to be worth keeping when it dies."""

    __slots__ = ()

    def __del__(self) -> None:
        # An open batch still reads the buffer, and will recycle it itself.
        if self.owned and not (self.batch and self.batch.is_open):
            buffers.recycle(self.type, self.buffer)


class Cell:
    """A place that holds a value. A write puts another value there."""

    __slots__ = ("__weakref__", "_value")

    _value: Value

    def _is_spoiled(self) -> bool:
        return hasattr(self._value, "error")


def promise(type: ArrayType, batch: "Batch | None", slot: int) -> Value:
    """A value that `batch` is to compute."""
    value = Value()
    value.type, value.batch, value.slot, value.buffer = type, batch, slot, None
    return value


def holding(buffer: Any, owned: bool, type: ArrayType | None = None) -> Value:
    """A value that has its buffer already."""
    value = Value()
    value.type = type if type and not type.place else placed_type_of(buffer)
    value.buffer, value.owned, value.batch = buffer, owned, None
    if owned and buffer.nbytes >= MIN_SPARE_BYTES:
        value.__class__ = Recyclable
    return value


def capture(data: Any, dtype: np.dtype | None = None, owned: bool = False) -> Value:
    """The contents that a JAX array, a NumPy array or a nested list has now."""
    if (
        isinstance(data, jax.Array)
        and (dtype is None or dtype == data.dtype)
        and data.dtype in STORABLE
    ):
        return holding(data, False)
    try:
        array = np.asarray(data, None if isinstance(data, np.ndarray) else dtype)
    except ValueError as error:
        raise OpError(f"not an array: {error}", status=OpStatus.BAD_INPUT) from None
    dtype = storable_dtype(array.dtype) if dtype is None else dtype
    return holding(put_like(buffers.captured(array, dtype), data), owned)
