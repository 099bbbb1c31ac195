"""Reading FlatBuffers tables by their schema, trusting none of the offsets or lengths."""

import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from flatbuffers.number_types import SOffsetTFlags, VOffsetTFlags
from flatbuffers.table import Table

from opfuse.formats.errors import FormatError
from opfuse.formats.schema import Schema

Fields = dict[str, Any]

_OFFSET_BYTES = 4
_VTABLE_HEADER_BYTES = 4


def read_root(data: Any, schema: Schema, streamed: Collection[str] = ()) -> Fields:
    """The root table. An absent number is 0, and any other absent field None.

    A vector of numbers is a NumPy view of `data`. The vectors of tables named in `streamed` are
    iterators, since all their tables at once would take thirty times the file's size.
    """
    with _refusing_offsets():
        return _Reader(data).table(Table(data, 0).Indirect(0), schema, streamed)


@contextmanager
def _refusing_offsets() -> Iterator[None]:
    try:
        yield
    except (struct.error, TypeError) as error:  # how the library refuses an offset
        raise FormatError("an offset points outside the file") from error


class _Reader:
    def __init__(self, data: Any) -> None:
        self._data = data
        self._root = Table(data, 0)
        # Offsets can share their targets, so a small file could otherwise unfold without end.
        self._budget = 2 * len(data)

    def table(self, position: int, schema: Schema, streamed: Collection[str] = ()) -> Fields:
        vtable = position - self._root.Get(SOffsetTFlags, position)
        slots = (self._root.Get(VOffsetTFlags, vtable) - _VTABLE_HEADER_BYTES) // 2
        count = min(max(slots, 0), len(schema))
        offsets = self._numbers(vtable + _VTABLE_HEADER_BYTES, count, np.dtype("<u2")).tolist()
        offsets += [0] * (len(schema) - count)
        self._spend(_OFFSET_BYTES)
        return {
            name: self._field(position + offset, type, name in streamed)
            if offset
            else _default(type)
            for (name, type), offset in zip(schema.items(), offsets, strict=True)
        }

    def _field(self, position: int, type: Any, is_streamed: bool = False) -> Any:
        if type is None:
            return None
        if isinstance(type, np.dtype):
            return self._numbers(position, 1, type).item()
        target = self._root.Indirect(position)
        if isinstance(type, dict):
            return self.table(target, type)
        element = np.dtype("u1") if type is str else type[0]
        is_numeric = isinstance(element, np.dtype)
        length = self._root.Indirect(target) - target
        start = target + _OFFSET_BYTES
        vector = self._numbers(start, length, element if is_numeric else np.dtype("<u4"))
        self._spend(vector.nbytes)
        if type is str:
            return decode_text(vector.tobytes())
        if is_numeric:
            return vector
        elements = self._elements(start, length, element)
        return elements if is_streamed else list(elements)

    def _elements(self, start: int, length: int, type: Any) -> Iterator[Any]:
        with _refusing_offsets():
            for index in range(length):
                yield self._field(start + _OFFSET_BYTES * index, type)

    def _numbers(self, position: int, count: int, dtype: np.dtype) -> np.ndarray:
        if position + count * dtype.itemsize > len(self._data):
            raise FormatError("a field runs past the end of the file")
        return np.frombuffer(self._data, dtype, count, position)

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise FormatError("its tables claim more data than the file holds")


def decode_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise FormatError("a string is not valid UTF-8") from None


def _default(type: Any) -> int | None:
    return 0 if isinstance(type, np.dtype) else None
