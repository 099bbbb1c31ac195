"""ND4J's arrays: a shape-info, and elements in some byte order."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from opfuse.compiler.buffers import private_copy
from opfuse.formats.errors import FormatError
from opfuse.formats.schema import BIG_ENDIAN, STRING_CODE
from opfuse.formats.tables import Fields, decode_text
from opfuse.graph.model import STRING
from opfuse_lowering.dtypes import BY_CODE, CODES

MAX_RANK = 32

_EMPTY_BIT = 8
_UNSIGNED_BIT = 1 << 23
_TYPE_NAMES = "bfloat16 float16 float32 float64 int8 int16 int32 int64 bool str"
_TYPE_BITS = {name: 1 << bit for bit, name in enumerate(_TYPE_NAMES.split(), 11)}
_MAX_SIZE = 2**40  # bounds the other sizes of an empty array, which no data backs
_MAX_STRING_GROWTH = 64  # NumPy pads each string to the longest


class Layout(NamedTuple):
    shape: tuple[int, ...]
    order: Literal["C", "F"]


def dtype_of(code: int) -> np.dtype | None:
    """The dtype with this ND4J code, if opfuse has it."""
    return STRING if code == STRING_CODE else BY_CODE.get(code)


def code_of(dtype: np.dtype | None) -> int:
    """ND4J's code for `dtype`, which is 0 for one that is not known."""
    return 0 if dtype is None else STRING_CODE if dtype.kind == "U" else CODES[dtype]


def check_rank(rank: int, what: str = "an array") -> None:
    if not 0 <= rank <= MAX_RANK:
        raise FormatError(f"{what} has rank {rank}; the limit is {MAX_RANK}")


def read_layout(shape_info: Sequence[int]) -> Layout:
    """ND4J's empty array of rank 0, which is no scalar, has shape (0,)."""
    rank = shape_info[0] if len(shape_info) else -1
    check_rank(rank)
    if len(shape_info) < 2 * rank + 4:
        raise FormatError(f"an array of rank {rank} has only {len(shape_info)} shape entries")
    shape = tuple(shape_info[1 : 1 + rank])
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > _MAX_SIZE:
        raise FormatError(f"an array has the impossible shape {shape}")
    if shape_info[2 * rank + 1] & _EMPTY_BIT and 0 not in shape:
        shape = (0,)
    return Layout(shape, "F" if shape_info[2 * rank + 3] == ord("f") else "C")


def shape_info(shape: Sequence[int], dtype: np.dtype) -> list[int]:
    """The shape-info of a C-ordered array."""
    check_rank(len(shape))
    options = _TYPE_BITS[dtype.name.removeprefix("u")] | _UNSIGNED_BIT * (dtype.kind == "u")
    if 0 in shape:
        return [len(shape), *shape, *[0] * len(shape), options | _EMPTY_BIT, 0, ord("c")]
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return [len(shape), *shape, *strides, options, 1, ord("c")]


def read_elements(data: np.ndarray, layout: Layout, dtype: np.dtype, swapped: bool) -> np.ndarray:
    """A native, C-ordered copy of the elements in the bytes `data`, big-endian if `swapped`."""
    size = math.prod(layout.shape) * dtype.itemsize
    if data.size < size:
        raise FormatError(f"an array of {dtype}{list(layout.shape)} has only {data.size} bytes")
    # Raw bits, since bfloat16 has no byte order of its own.
    bits = np.dtype(f"u{dtype.itemsize}")
    stored = data[:size].view(bits.newbyteorder(">" if swapped else "<"))
    elements = private_copy(stored.reshape(layout.shape, order=layout.order), bits)
    return np.asarray(elements != 0) if dtype.kind == "b" else elements.view(dtype)


def read_flat_array(fields: Fields, declared: np.dtype | None = None) -> np.ndarray:
    """The array in a FlatArray table. For an empty one, `declared` is the surer dtype."""
    layout = read_layout([] if fields["shape_info"] is None else fields["shape_info"].tolist())
    dtype = dtype_of(fields["dtype"])
    if 0 in layout.shape:
        known = [each for each in (declared, dtype, np.dtype("float32")) if each is not None]
        return np.zeros(layout.shape, known[0])
    if dtype is None:
        raise FormatError(f"an array has dtype code {fields['dtype']}, which opfuse does not have")
    data = np.zeros(0, np.int8) if fields["buffer"] is None else fields["buffer"]
    if dtype == STRING:
        return _read_strings(data.tobytes(), layout)
    return read_elements(data, layout, dtype, fields["byte_order"] == BIG_ENDIAN)


def flat_array(array: np.ndarray) -> Fields:
    """A FlatArray table. It is little-endian: ND4J misreads some big-endian dtypes."""
    dtype = STRING if array.dtype.kind == "U" else array.dtype
    if dtype == STRING:
        texts = [text.encode(errors="replace") for text in array.ravel().tolist()]
        offsets = np.cumsum([0, *map(len, texts)], dtype="<i8")
        data = np.frombuffer(b"".join([offsets.tobytes(), *texts]), np.int8)
    else:
        bits = np.dtype(f"u{dtype.itemsize}")
        data = array.ravel().view(bits).astype(bits.newbyteorder("<"), copy=False).view(np.int8)
    return {
        "shape_info": shape_info(array.shape, dtype),
        "buffer": data if array.size else None,
        "dtype": code_of(dtype),
    }


def _read_strings(data: bytes, layout: Layout) -> np.ndarray:
    count = math.prod(layout.shape)
    # The oldest files lead with the count, and have big-endian offsets.
    start, order = (8, ">") if int.from_bytes(data[:8]) == count else (0, "<")
    end = start + 8 * (count + 1)
    if end > len(data):
        raise FormatError(f"an array of {count} strings has only {len(data)} bytes")
    offsets = np.frombuffer(data, f"{order}i8", count + 1, start).tolist()
    if offsets != sorted(offsets) or offsets[0] < 0 or end + offsets[-1] > len(data):
        raise FormatError("an array of strings has offsets outside its text")
    strings = [decode_text(data[end + first : end + last]) for first, last in pairwise(offsets)]
    if count * max(map(len, strings)) > _MAX_STRING_GROWTH * max(len(data), 1 << 16):
        raise FormatError("an array of strings is too uneven to hold")
    return np.array(strings, STRING).reshape(layout.shape, order=layout.order)
