"""The arrays that `Nd4j.write` writes: a shape-info record, then a record of elements."""

import math
import struct
from typing import BinaryIO

import numpy as np

from opfuse.formats.arrays import read_elements, read_layout, shape_info
from opfuse.formats.errors import FormatError
from opfuse.formats.identify import ARRAY_MODES
from opfuse_lowering.dtypes import BY_CODE

_TYPE_NAMES = {
    1: "BOOL",
    3: "HALF",
    5: "FLOAT",
    6: "DOUBLE",
    17: "BFLOAT16",
    7: "BYTE",
    8: "SHORT",
    9: "INT",
    10: "LONG",
    11: "UBYTE",
    12: "UINT16",
    13: "UINT32",
    14: "UINT64",
}
_DTYPES = {name: BY_CODE[code] for code, name in _TYPE_NAMES.items()}
_LONG_COUNT_MODES = ARRAY_MODES[:2]


def parse_array(data: bytes) -> np.ndarray:
    try:
        info, info_dtype, end = _read_record(data, 0)
        if info_dtype.kind != "i":
            raise FormatError(f"its shape has dtype {info_dtype}")
        layout = read_layout(info.view(info_dtype.newbyteorder(">")).tolist())
        elements, dtype, _ = _read_record(data, end)
    except struct.error:
        raise FormatError("it ends within a header") from None
    return read_elements(elements, layout, dtype, swapped=True)


def _read_record(data: bytes, position: int) -> tuple[np.ndarray, np.dtype, int]:
    """The bytes of the record's elements, their dtype, and where the record ends."""
    mode, position = _read_text(data, position)
    if mode not in ARRAY_MODES:
        raise FormatError("a record does not start with an allocation mode")
    counter = struct.Struct(">q" if mode in _LONG_COUNT_MODES else ">i")
    (count,) = counter.unpack_from(data, position)
    name, position = _read_text(data, position + counter.size)
    if name not in _DTYPES:
        raise FormatError(f"it holds {name[:20]!r} elements, which opfuse cannot read")
    size = count * _DTYPES[name].itemsize
    if not 0 <= size <= len(data) - position:
        raise FormatError(f"it claims {count} elements, which the file does not hold")
    return np.frombuffer(data, np.uint8, size, position), _DTYPES[name], position + size


def _read_text(data: bytes, position: int) -> tuple[str, int]:
    end = position + 2 + struct.unpack_from(">H", data, position)[0]
    return data[position + 2 : end].decode(errors="replace"), end


def dump_array(file: BinaryIO, array: np.ndarray) -> None:
    names = {dtype: name for name, dtype in _DTYPES.items()}
    dtype = array.dtype.newbyteorder("=")
    if dtype not in names:
        raise FormatError(f"ND4J's array files cannot hold dtype {array.dtype}")
    for record in (np.array(shape_info(array.shape, dtype), np.int64), array.astype(dtype)):
        count = struct.pack(">q", math.prod(record.shape))
        file.write(_text(ARRAY_MODES[0]) + count + _text(names[record.dtype]))
        file.write(record.view(f"u{record.itemsize}").astype(f">u{record.itemsize}").tobytes())


def _text(text: str) -> bytes:
    return struct.pack(">H", len(text)) + text.encode()
