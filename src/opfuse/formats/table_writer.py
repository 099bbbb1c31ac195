"""Writing FlatBuffers tables by their schema."""

from typing import Any

import flatbuffers
import numpy as np
from flatbuffers.builder import BuilderSizeError

from opfuse.formats.errors import FormatError
from opfuse.formats.schema import Schema
from opfuse.formats.tables import Fields

MAX_BYTES = 2**31 - 1  # offsets have 32 bits and a sign

_OFFSET_BYTES = 4
_SLACK_BYTES = 16  # for a field's length, offset and padding
_DATA_ALIGNMENT = 8


def write_root(fields: Fields, schema: Schema) -> memoryview:
    """A buffer whose root is this table. A field that is None or missing is left out."""
    size = _size(fields, schema)
    cause = f"it needs {size:,} bytes, and a SameDiff file holds at most {MAX_BYTES:,}"
    if size > MAX_BYTES:
        raise FormatError(cause)
    builder = flatbuffers.Builder(size)
    try:
        builder.Finish(_write(builder, fields, schema))
    except BuilderSizeError:
        raise FormatError(cause) from None
    return memoryview(builder.Bytes)[builder.Head() :]


def _size(value: Any, type: Any) -> int:
    """A little more than `value` takes, so that the buffer never has to grow by copying."""
    if value is None or type is None:
        return 0
    if isinstance(type, dict):
        return sum(_size(value.get(name), field) + _SLACK_BYTES for name, field in type.items())
    if type is str:
        return 4 * len(value)
    if isinstance(type, np.dtype):
        return 0
    if isinstance(type[0], np.dtype):
        return len(value) * type[0].itemsize
    return sum(_size(element, type[0]) + _SLACK_BYTES for element in value)


def _write(builder: flatbuffers.Builder, value: Any, type: Any) -> int:
    if isinstance(type, dict):
        return _table(builder, value, type)
    if type is str:
        try:
            return builder.CreateSharedString(value)
        except UnicodeEncodeError:
            raise FormatError(f"{value!r} cannot be written as UTF-8") from None
    if isinstance(type[0], np.dtype):
        return _numbers(builder, value, type[0])
    offsets = [_write(builder, element, type[0]) for element in value]
    builder.StartVector(_OFFSET_BYTES, len(offsets), _OFFSET_BYTES)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _numbers(builder: flatbuffers.Builder, values: Any, dtype: np.dtype) -> int:
    try:
        array = np.ascontiguousarray(values, dtype)
    except OverflowError:
        raise FormatError(f"{values} does not fit the file's {dtype.name}") from None
    builder.Prep(_DATA_ALIGNMENT, array.nbytes)
    return builder.CreateNumpyVector(array)


def _table(builder: flatbuffers.Builder, fields: Fields, schema: Schema) -> int:
    present = [
        (slot, fields[name], type)
        for slot, (name, type) in enumerate(schema.items())
        if fields.get(name) is not None and not _is_void(name, fields[name], type)
    ]
    offsets = {
        slot: _write(builder, value, type)
        for slot, value, type in present
        if not isinstance(type, np.dtype)
    }
    builder.StartObject(len(schema))
    for slot, value, type in present:
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            getattr(builder, f"Prepend{type.name.title()}Slot")(slot, int(value), 0)
    return builder.EndObject()


def _is_void(name: str, value: Any, type: Any) -> bool:
    """Readers take an absent vector for an empty one, but an absent shape for an unknown one."""
    return isinstance(type, list) and len(value) == 0 and name not in ("shape", "nodes")
