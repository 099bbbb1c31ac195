"""Ops that join arrays into one, or cut one into several."""

import math
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    Arguments,
    Array,
    Ints,
    declare,
    declare_backprop,
    normalize_axes,
    normalize_axis,
    require,
)
from opfuse_lowering.encoding import is_opaque, present
from opfuse_lowering.ops.tensor.arguments import Order, as_iargs, iargs_first, require_one_dtype
from opfuse_lowering.requirements import require_sizes, require_some


def _decode_concat(arguments: Arguments) -> dict[str, Any]:
    """If the first barg is set, the last input is the axis."""
    if len(arguments.bargs) and arguments.bargs[0]:
        return {"arrays": tuple(arguments.inputs[:-1]), "axis": arguments.inputs[-1]}
    return {}


def _decode_concat_bp(arguments: Arguments) -> dict[str, Any]:
    named = _decode_concat(arguments)
    if named:
        named.update(arrays=named["arrays"][:-1], gradient=named["arrays"][-1])
    return named


def _encode_concat(named: Mapping[str, Any]) -> dict[str, Any]:
    if not is_opaque(named["axis"]):
        return {}
    return {"inputs": [*named["arrays"], *present(named, "gradient", "axis")], "bargs": [True]}


@declare(
    "concat",
    synonyms="ParallelConcat concat_v2 concatv2",
    iargs="axis",
    decode=_decode_concat,
    encode=_encode_concat,
)
def concat(*arrays: Array, axis: int = 0) -> Array:
    """The arrays joined along an existing axis. A scalar counts as a vector of one element."""
    require_some(arrays)
    parts = [jnp.atleast_1d(x) for x in arrays]
    typed = [x for x in parts if x.size] or parts[:1]
    require_one_dtype(typed)
    first = parts[0].shape
    axis = normalize_axis(axis, len(first))
    for x in parts:
        fits = x.ndim == len(first) and all(
            i == axis or n == first[i] for i, n in enumerate(x.shape)
        )
        require(fits, "arrays", f"shapes {first} and {x.shape} cannot be joined along axis {axis}")
    return jnp.concatenate([x.astype(typed[0].dtype) for x in parts], axis)


declare_backprop("concat_bp", "concat", decode=_decode_concat_bp)


@declare("stack", synonyms="Pack pack", iargs="axis")
def stack(*arrays: Array, axis: int = 0) -> Array:
    """Arrays of one shape joined along a new axis, in the first one's dtype."""
    require_some(arrays)
    first = arrays[0]
    for x in arrays:
        require(x.shape == first.shape, "arrays", f"shapes {first.shape} and {x.shape} differ")
    return jnp.stack([x.astype(first.dtype) for x in arrays], normalize_axis(axis, first.ndim + 1))


@declare("parallel_stack")
def parallel_stack(*arrays: Array) -> Array:
    """Arrays of one shape joined along a new first axis."""
    return stack(*arrays)


@declare("flatten", iargs="order |")
def flatten(*arrays: Array, order: Order = "c") -> Array:
    """All the elements of the arrays in one vector, each array read in `order`."""
    require_one_dtype(arrays)
    return concat(*(x.ravel(order.upper()) for x in arrays))


@declare("unstack", synonyms="unpack", iargs="axis |")
def unstack(x: Array, axis: int = 0) -> tuple[Array, ...]:
    """The slices of x at each position along `axis`, without that axis."""
    axis = normalize_axis(axis, x.ndim)
    return jnp.unstack(x, axis=axis) if x.shape[axis] else ()


@declare("tear", iargs="*axis")
def tear(x: Array, axis: Ints) -> tuple[Array, ...]:
    """Each sub-array that spans `axis`, in C order of the other axes."""
    return unstack(as_sub_arrays(x, normalize_axes(axis, x.ndim)))


def as_sub_arrays(x: Array, spanned: Ints) -> Array:
    """x with its other axes merged into a first one, which numbers the sub-arrays."""
    others = [axis for axis in range(x.ndim) if axis not in spanned]
    count = math.prod(x.shape[axis] for axis in others)
    return jnp.transpose(x, [*others, *spanned]).reshape(count, *(x.shape[i] for i in spanned))


def _decode_split(arguments: Arguments) -> dict[str, Any]:
    """Either of two inputs may be the axis: the first, as in TensorFlow, if it has one element."""
    named = {}
    if len(arguments.inputs) > 1:
        first, second = arguments.inputs[:2]
        axis_leads = math.prod(getattr(first, "shape", ())) == 1
        named = {"x": second, "axis": first} if axis_leads else {"axis": second}
    return named | dict(iargs_first("axis", 1)(arguments))


def _encode_split(named: Mapping[str, Any]) -> dict[str, Any]:
    if is_opaque(named["axis"]):
        return {"inputs": present(named, "axis", "x")}
    return {"iargs": (named["num_splits"], named["axis"])}


@declare("split", iargs="num_splits", decode=_decode_split, encode=_encode_split)
def split(x: Array, num_splits: int, axis: int = 0) -> tuple[Array, ...]:
    """x cut along `axis` into `num_splits` equal parts."""
    length = x.shape[normalize_axis(axis, x.ndim)]
    cause = f"an axis of length {length} does not make {num_splits} equal parts"
    require(num_splits > 0 and (length % num_splits == 0 or not x.size), "num_splits", cause)
    return split_v(x, (length // num_splits,) * num_splits, axis)


@declare(
    "split_v",
    inputs="x sizes axis",
    decode=iargs_first("axis", 0),
    encode=as_iargs("axis", "x", "sizes"),
)
def split_v(x: Array, sizes: Ints, axis: int = 0) -> tuple[Array, ...]:
    """Consecutive parts of x along `axis`, of the given sizes. One may be -1, to take the rest."""
    axis = normalize_axis(axis, x.ndim)
    rest = x.shape[axis] - sum(size for size in sizes if size != -1)
    cause = f"{sizes} do not fit an axis of length {x.shape[axis]}"
    require(rest >= 0 and sizes.count(-1) <= 1, "sizes", cause)
    parts = tuple(rest if size == -1 else size for size in sizes)
    require_sizes(parts, "sizes")
    return tuple(lax.split(lax.slice_in_dim(x, 0, sum(parts), axis=axis), parts, axis))
