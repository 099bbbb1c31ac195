"""Slices. An offset that decides no shape is passed at run time, so it may be a loop's counter."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    Arguments,
    Array,
    Ints,
    OpStatus,
    check,
    declare,
    declare_backprop,
    require,
)
from opfuse_lowering.encoding import is_opaque
from opfuse_lowering.positions import offsets


def _decode_slice(arguments: Arguments) -> dict[str, Any]:
    if len(arguments.inputs) > 2:
        return {}
    rank, iargs = len(getattr(arguments.inputs[0], "shape", ())), tuple(arguments.iargs)
    cause = f"expected {2 * rank} (a begin and a size for each axis), got {len(iargs)}"
    require(len(iargs) >= 2 * rank, "iargs", cause, OpStatus.BAD_PARAMS)
    return {"begin": iargs[:rank], "size": iargs[rank : 2 * rank]}


def _sizes_are_closed(named: Mapping[str, Any]) -> bool:
    return -1 not in np.asarray(named.get("size", ()))


def _encode_slice(named: Mapping[str, Any]) -> dict[str, Any]:
    bounds = named["begin"], named["size"]
    return {} if any(map(is_opaque, bounds)) else {"iargs": (*bounds[0], *bounds[1])}


@declare(
    "slice",
    inputs="x begin size",
    decode=_decode_slice,
    encode=_encode_slice,
    run_time={"begin": _sizes_are_closed},
)
def slice_(x: Array, begin: Ints = (), size: Ints = ()) -> Array:
    """The block of x that starts at `begin`. A size of -1 reaches the end of its axis."""
    starts = offsets(begin)
    for argument, entries in (("begin", starts), ("size", size)):
        cause = f"expected one for each axis of shape {x.shape}, got {len(entries)}"
        require(len(entries) == x.ndim, argument, cause)
    sizes = []
    for start, wanted, length in zip(starts, size, x.shape, strict=True):
        cause = f"{wanted} does not fit an axis of length {length}"
        require(-1 <= wanted <= length, "size", cause)
        cause = f"a block of size {size} would lie outside shape {x.shape}"
        check((start >= 0) & (start <= length - max(wanted, 0)), "begin", cause)
        sizes.append(length - start if wanted == -1 else wanted)
    return lax.dynamic_slice(x, starts, sizes, allow_negative_indices=False)


declare_backprop("slice_bp", "slice", inputs="x begin size gradient")


def _select(x: Array, index: Sequence[Any], argument: str) -> Array:
    """x[index], for slices, new axes, an ellipsis, and points that may be traced."""
    used = sum(entry is not None and entry is not ... for entry in index)
    require(used <= x.ndim, argument, f"{used} axes are indexed, but the shape is {x.shape}")
    axis, remaining, skipped = 0, [], x.ndim - used
    for entry in index:
        if entry is None or entry is ... or isinstance(entry, slice):
            remaining.append(entry)
            axis += skipped if entry is ... else entry is not None
            continue
        length = x.shape[axis]
        cause = f"an index is out of range for an axis of length {length}"
        require(length, argument, cause)
        check((entry >= -length) & (entry < length), argument, cause)
        x = lax.dynamic_index_in_dim(x, entry, axis, keepdims=False)
    return x[tuple(remaining)]


def _decode_strided_slice(arguments: Arguments) -> dict[str, Any]:
    """After the five masks, iargs may hold the begins, ends and strides, and then they win."""
    bounds = tuple(arguments.iargs[5:])
    count, spare = divmod(len(bounds), 3)
    cause = f"expected as many begins, ends and strides after the masks, got {len(bounds)} in all"
    require(not spare, "iargs", cause, OpStatus.BAD_PARAMS)
    parts = {"begin": bounds[:count], "end": bounds[count:-count], "strides": bounds[-count:]}
    return parts if count else {}


def _has_no_range(named: Mapping[str, Any]) -> bool:
    """Whether each entry is a point, a whole axis, a new axis or the ellipsis."""
    whole = named.get("begin_mask", 0) & named.get("end_mask", 0)
    for mask in ("shrink_axis_mask", "new_axis_mask", "ellipsis_mask"):
        whole |= named.get(mask, 0)
    begin = named.get("begin", ())
    count = len(begin) if isinstance(begin, list | tuple) else math.prod(np.shape(begin))
    return all(whole >> entry & 1 for entry in range(count))


def _encode_strided_slice(named: Mapping[str, Any]) -> dict[str, Any]:
    begin, end, strides = named["begin"], named["end"], named["strides"]
    if not is_opaque(strides):
        strides = strides or (1,) * (begin.size if is_opaque(begin) else len(begin))
    if any(map(is_opaque, (begin, end, strides))):
        return {"strides": strides}
    masks = [
        named[f"{kind}_mask"] for kind in ("begin", "ellipsis", "end", "new_axis", "shrink_axis")
    ]
    return {"strides": strides, "iargs": (*masks, *begin, *end, *strides)}


@declare(
    "strided_slice",
    synonyms="stridedslice",
    inputs="x | begin end strides",
    iargs="begin_mask ellipsis_mask end_mask new_axis_mask shrink_axis_mask |",
    decode=_decode_strided_slice,
    encode=_encode_strided_slice,
    run_time={"begin": _has_no_range, "end": _has_no_range},
)
def strided_slice(
    x: Array,
    begin: Ints,
    end: Ints,
    strides: Ints = (),
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    """x[begin:end:strides]. Bit i of a mask drops entry i's begin or end, or makes that entry an
    ellipsis, a new axis, or the single index `begin[i]`."""
    starts, stops = offsets(begin), offsets(end)
    steps = strides or (1,) * len(starts)
    for argument, entries in (("end", stops), ("strides", steps)):
        cause = f"expected {len(starts)} entries, as begin has, got {len(entries)}"
        require(len(entries) == len(starts), argument, cause)
    require(ellipsis_mask.bit_count() <= 1, "ellipsis_mask", "there can be only one ellipsis")
    index: list[Any] = []
    for entry, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        bit = 1 << entry
        if (ellipsis_mask | new_axis_mask) & bit:
            index.append(... if ellipsis_mask & bit else None)
            continue
        require(step, "strides", f"entry {entry} is 0")
        span = slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step)
        index.append(start if shrink_axis_mask & bit else span)
    if x.ndim == 0 and any(isinstance(entry, slice) for entry in index):
        return jnp.zeros(0, x.dtype)  # ND4J's answer for a range of a scalar
    return _select(x, index, "begin")


declare_backprop("strided_slice_bp", "strided_slice")

_POINT, _INTERVAL, _ALL, _NEW_AXIS = range(4)


def _read_view_indices(indices: Any) -> tuple[Ints, ...]:
    return tuple(tuple(map(int, np.asarray(index).ravel())) for index in indices)


def _vectors_as_inputs(named: Mapping[str, Any]) -> dict[str, Any]:
    vectors = () if is_opaque(named["indices"]) else named["indices"]
    return {"inputs": (named["x"], *(np.array(vector, np.int64) for vector in vectors))}


@declare("create_view", inputs="x | *indices", encode=_vectors_as_inputs, in_place=True)
def create_view(x: Array, indices: Annotated[tuple[Ints, ...], _read_view_indices] = ()) -> Array:
    """A copy of the part of x that SameDiff's index vectors select: (0, 1, 1, point, 1),
    (1, 2, 1, begin, end, stride, inclusive), (2, ...) for a whole axis, (3, ...) for a new one."""
    return _select(x, [_view_entry(index) for index in indices], "indices")


def _view_entry(index: Ints) -> Any:
    kind, values = index[:1], index[3:]
    if kind == (_POINT,) and values:
        return values[0]
    if kind == (_INTERVAL,) and len(values) == 4 and values[2] > 0:
        begin, end, stride, inclusive = values
        return slice(begin, (end + 1 or None) if inclusive > 0 else end, stride)
    cause = f"{index} is not a point, an interval, a whole axis or a new axis"
    require(kind in ((_ALL,), (_NEW_AXIS,)), "indices", cause)
    return slice(None) if kind == (_ALL,) else None
