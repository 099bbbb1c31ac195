"""Ops that make an array from a shape and a rule."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    FLOATS,
    INTS,
    NUMERIC,
    Arguments,
    Array,
    DType,
    Ints,
    declare,
    measured,
    normalize_axis,
    numerics,
    require,
)
from opfuse_lowering.dtypes import accumulator, available, counter
from opfuse_lowering.encoding import is_opaque
from opfuse_lowering.ops.tensor.arguments import (
    FLOAT32,
    INT32,
    INT64,
    Order,
    as_scalar,
    iargs_first,
)
from opfuse_lowering.ops.tensor.shapes import READS_SHAPE
from opfuse_lowering.positions import as_indices
from opfuse_lowering.requirements import require_sizes, require_some

_BOOL = np.dtype(bool)


def _decode_fill(arguments: Arguments) -> dict[str, Any]:
    if len(arguments.inputs) > 1:
        return {}
    for values, dtype in ((arguments.targs, FLOAT32), (arguments.iargs, INT32)):
        if len(values):
            return {"value": values[0], "dtype": dtype}
    return {}


def _encode_fill(named: Mapping[str, Any]) -> dict[str, Any]:
    """ND4J's result has the value's dtype."""
    if named["dtype"] is None or is_opaque(named["value"]):
        return {}
    return {"value": np.asarray(named["value"]).astype(named["dtype"]), "dtype": None}


@declare(
    "fill", inputs="shape | value", decode=_decode_fill, encode=_encode_fill, accepts_nonfinite=True
)
def fill(shape: Ints, value: Array, dtype: DType | None = None) -> Array:
    """An array of `shape` that holds `value` everywhere, in `dtype` or else the value's."""
    require_sizes(shape)
    return jnp.broadcast_to(as_scalar(value, dtype or value.dtype), shape)


def _decode_fill_as(arguments: Arguments) -> dict[str, Any]:
    return {"value": [*arguments.inputs[1:], *arguments.targs, *arguments.iargs, 0][0]}


@declare(
    "fill_as",
    synonyms="fill_like filllike",
    inputs="x",
    decode=_decode_fill_as,
    encode=lambda named: {"inputs": (named["x"], named["value"])},
    in_place=True,
    accepts_nonfinite=True,
)
def fill_as(x: Array, value: Array) -> Array:
    """An array of x's shape and dtype that holds `value` everywhere."""
    return fill(x.shape, value, x.dtype)


@declare("zeros_as", synonyms="zeros_like zeroslike", dargs="dtype", **READS_SHAPE)
def zeros_as(x: Array, dtype: DType | None = None) -> Array:
    """Zeros of x's shape, in `dtype` or else x's."""
    return jnp.zeros(x.shape, dtype or x.dtype)


@declare("ones_as", dargs="dtype", **READS_SHAPE)
def ones_as(x: Array, dtype: DType | None = None) -> Array:
    """Ones of x's shape, in `dtype` or else x's."""
    return jnp.ones(x.shape, dtype or x.dtype)


@declare("create", inputs="shape", iargs="order | dtype", dargs="dtype")
def create(shape: Ints, dtype: DType = FLOAT32, order: Order = "c") -> Array:
    """Zeros of `shape`. The memory order is left to XLA."""
    require_sizes(shape)
    return jnp.zeros(shape, dtype)


class TypedNumber(NamedTuple):
    """A compiled-in number that keeps its dtype, since 1 and 1.0 ask for different results."""

    value: int | float
    dtype: np.dtype


def _read_number(given: Any) -> TypedNumber:
    """A Python number has ND4J's default dtype. Of an array, the first element counts."""
    if isinstance(given, TypedNumber):
        return given
    array = np.asarray(given)
    if not array.size or array.dtype not in NUMERIC or not np.isfinite(array.flat[0]):
        raise ValueError(f"expected a finite number, got {given!r}")
    value = array.ravel()[:1].tolist()[0]
    if hasattr(given, "dtype"):
        return TypedNumber(value, array.dtype)
    if isinstance(value, float):
        return TypedNumber(value, FLOAT32)
    return TypedNumber(value, INT32 if -(2**31) <= value < 2**31 else INT64)


Bound = Annotated[Any, _read_number]


def _decode_range(arguments: Arguments) -> dict[str, Any]:
    lists = (arguments.inputs, [*map(int, arguments.iargs)], [*map(float, arguments.targs)])
    bounds = next((entries for entries in lists if len(entries)), ())
    return dict(zip(("start", "limit", "delta"), bounds, strict=False))


def _encode_range(named: Mapping[str, Any]) -> dict[str, Any]:
    bounds = [x for name in ("start", "limit", "delta") if (x := named[name]) is not None]
    if named["limit"] is None:
        bounds.insert(0, TypedNumber(0, bounds[0].dtype))
    inputs = [np.array(*bound) if isinstance(bound, TypedNumber) else bound for bound in bounds]
    return {"inputs": inputs, "start": bounds[0], "limit": bounds[1]}


@declare(
    "range", inputs="| start limit delta", dargs="dtype", decode=_decode_range, encode=_encode_range
)
def range_(
    start: Bound, limit: Bound | None = None, delta: Bound = 1, dtype: DType | None = None
) -> Array:
    """start, start + delta, ... up to but without `limit`. One bound alone is the limit."""
    bounds = (start, limit or start, delta)
    if dtype is None:
        wide = [bound.dtype for bound in bounds if bound.dtype in FLOATS]
        wide += [bound.dtype for bound in bounds if not -(2**31) <= bound.value < 2**31]
        dtype = available(wide[0] if wide else start.dtype)
    first, last = (start.value, limit.value) if limit else (0, start.value)
    count = _steps(first, last, delta.value)
    if dtype in FLOATS:
        return (first + lax.iota(accumulator(dtype), count) * delta.value).astype(dtype)
    require(dtype in INTS, "dtype", f"expected an integer or floating dtype, got {dtype}")
    origin, step = (np.array(int(number)).astype(dtype) for number in (first, delta.value))
    return origin + lax.iota(dtype, count) * step


def _steps(start: float, limit: float, delta: float) -> int:
    if start == limit:
        return 0
    cause = f"steps of {delta} do not lead from {start} to {limit}"
    require(delta * (limit - start) > 0, "delta", cause)
    span = limit - start
    whole = int(span // delta if isinstance(span + delta, int) else span / delta)
    return whole + (delta * (limit - (start + whole * delta)) > 0)


def _decode_lin_space(arguments: Arguments) -> dict[str, Any]:
    dtype = getattr(arguments.inputs[0], "dtype", None) if len(arguments.inputs) else None
    return {} if dtype is None else {"dtype": dtype}


@declare(
    "lin_space",
    inputs="| start stop num",
    targs="| start stop",
    iargs="| num",
    dargs="dtype",
    decode=_decode_lin_space,
)
def lin_space(start: float, stop: float, num: int, dtype: DType = FLOAT32) -> Array:
    """`num` evenly spaced numbers from `start` to `stop`, both included."""
    require(num >= 0, "num", f"expected 0 or more, got {num}")
    first, last = (jnp.asarray(end, available(float)) for end in (start, stop))
    place = lax.iota(first.dtype, num)
    values = first + place * numerics.true_divide(last - first, max(num - 1, 1))
    return jnp.where(place == 0, first, jnp.where(place == num - 1, last, values)).astype(dtype)


def _encode_onehot(named: Mapping[str, Any]) -> dict[str, Any]:
    """Java's class reads both iargs, or none."""
    if any(is_opaque(named[name]) for name in ("depth", "axis", "on", "off")):
        return {}
    return {"iargs": (named["axis"], named["depth"])}


@declare(
    "onehot",
    inputs="indices | depth on off",
    iargs="axis",
    targs="on off",
    dargs="dtype",
    decode=iargs_first("depth", 1),
    encode=_encode_onehot,
    dtypes=NUMERIC,
)
def onehot(
    indices: Array,
    depth: int,
    axis: int = -1,
    on: float = 1.0,
    off: float = 0.0,
    dtype: DType = FLOAT32,
) -> Array:
    """A new axis of `depth` that is `on` at each index. An index out of range turns nothing on."""
    require(depth > 0, "depth", f"expected 1 or more, got {depth}")
    axis = normalize_axis(axis, indices.ndim + 1)
    # NaN would be cast to index 0.
    indices = jnp.where(indices == indices, as_indices(indices, depth), -1)
    shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
    hits = jnp.expand_dims(indices, axis) == lax.broadcasted_iota(indices.dtype, shape, axis)
    return jnp.where(hits, jnp.asarray(on).astype(dtype), jnp.asarray(off).astype(dtype))


def _decode_sequence_mask(arguments: Arguments) -> dict[str, Any]:
    names = ("dtype",) if len(arguments.inputs) > 1 else ("min_width", "dtype")
    return dict(zip(names, arguments.iargs, strict=False))


def _encode_sequence_mask(named: Mapping[str, Any]) -> dict[str, Any]:
    return {"iargs": [named["min_width"]]} if named["min_width"] else {}


@declare(
    "sequence_mask",
    inputs="lengths width",
    dargs="dtype",
    decode=_decode_sequence_mask,
    encode=_encode_sequence_mask,
    dtypes=INTS,
)
def sequence_mask(
    lengths: Array, width: int | None = None, dtype: DType = _BOOL, min_width: int = 0
) -> Array:
    """For each length, a row that is true before that position. Without a positive `width` the
    rows are as long as the longest length or `min_width`, so their shape depends on data."""
    lengths = as_indices(lengths)
    if width is None or width <= 0:
        width = max(measured(jnp.max(lengths, initial=0)), min_width)
    return (jnp.arange(width, dtype=counter(width)) < lengths[..., None]).astype(dtype)


@declare("meshgrid", iargs="cartesian")
def meshgrid(*arrays: Array, cartesian: bool = True) -> tuple[Array, ...]:
    """Coordinate grids, one for each flattened array. `cartesian` swaps the first two axes."""
    require_some(arrays)
    vectors = [x.ravel().astype(arrays[0].dtype) for x in arrays]
    return tuple(jnp.meshgrid(*vectors, indexing="xy" if cartesian else "ij"))
