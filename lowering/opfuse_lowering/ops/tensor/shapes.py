"""Ops that read a shape, compute with shapes, or give an array another."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import jax.numpy as jnp

from opfuse_lowering import (
    INTS,
    Arguments,
    Array,
    DType,
    Ints,
    check,
    declare,
    normalize_axes,
    normalize_axis,
    require,
    require_rank,
)
from opfuse_lowering.dtypes import available
from opfuse_lowering.encoding import as_input, is_opaque
from opfuse_lowering.ops.tensor.arguments import (
    INT32,
    INT64,
    as_iargs,
    iargs_first,
    require_one_dtype,
)
from opfuse_lowering.requirements import require_sizes, require_some

READS_SHAPE: dict[str, Any] = {"shape_only": True, "accepts_nonfinite": True}


@declare("shape_of", synonyms="shape", iargs="dtype", **READS_SHAPE)
def shape_of(x: Array, dtype: DType = INT64) -> Array:
    """The shape of x, as a vector."""
    require(dtype in INTS, "dtype", f"expected an integer dtype, got {dtype}")
    return jnp.array(x.shape, dtype)


@declare("shapes_of", synonyms="shape_n", **READS_SHAPE)
def shapes_of(*arrays: Array) -> tuple[Array, ...]:
    """The shape of each array, as an int64 vector."""
    require_some(arrays)
    return tuple(shape_of(x, available(INT64)) for x in arrays)


@declare("size", inputs="x", outputs="| like", **READS_SHAPE)
def size(x: Array, *, like: Array | None = None) -> Array:
    """The number of elements, as a scalar: int64, or of the dtype of the output `like`."""
    return jnp.array(x.size, available(INT64)).astype(
        available(INT64) if like is None else like.dtype
    )


@declare("size_at", iargs="axis", **READS_SHAPE)
def size_at(x: Array, axis: int) -> Array:
    """The length of one axis, as an int64 scalar."""
    return jnp.array(x.shape[normalize_axis(axis, x.ndim)], available(INT64))


@declare("rank", **READS_SHAPE)
def rank(x: Array) -> Array:
    """The number of axes, as an int32 scalar."""
    return jnp.array(x.ndim, INT32)


@declare("broadcast_dynamic_shape", dtypes=INTS)
def broadcast_dynamic_shape(x: Array, y: Array) -> Array:
    """The shape that arrays of the shapes x and y broadcast to."""
    require_rank(x, "x", 1)
    require_rank(y, "y", 1)
    require_one_dtype((x, y), "y")
    length = max(x.size, y.size)
    x, y = (jnp.pad(shape, (length - shape.size, 0), constant_values=1) for shape in (x, y))
    check((x == y) | (x == 1) | (y == 1), "y", "the shapes do not broadcast")
    return jnp.where(x == 1, y, x)


@declare("evaluate_reduction_shape", dtypes=INTS, inputs="shape axis", bargs="keepdims old_format")
def evaluate_reduction_shape(
    shape: Array, axis: Ints, keepdims: bool = False, old_format: bool = False
) -> Array:
    """The shape left by reducing `shape` over `axis`. The old format has rank 2 or more."""
    axes, sizes = normalize_axes(axis, shape.size), list(shape.ravel().astype(available(INT64)))
    kept = [1 if i in axes else n for i, n in enumerate(sizes) if keepdims or i not in axes]
    ones = [1] * (2 - len(kept)) * old_format
    return jnp.array(ones + kept if 0 in axes else kept + ones, available(INT64))


def _decode_reshape(arguments: Arguments) -> dict[str, Any]:
    """A leading iarg may name the result's memory order, which changes no element's place."""
    if len(arguments.inputs) > 1:
        return {}
    has_order = len(arguments.iargs) > 0 and -arguments.iargs[0] in (ord("c"), ord("f"))
    return {"shape": tuple(arguments.iargs[has_order:])}


def _encode_reshape(named: Mapping[str, Any]) -> dict[str, Any]:
    if is_opaque(named["shape"]) or not named["shape"]:
        return {"inputs": (named["x"], as_input(named["shape"])), "iargs": [-ord("c")]}
    return {"iargs": (-ord("c"), *named["shape"])}


@declare("set_shape", inputs="x shape", in_place=True)
@declare("reshape", inputs="x | shape", decode=_decode_reshape, encode=_encode_reshape)
def reshape(x: Array, shape: Ints) -> Array:
    """The elements of x, in C order, in another shape. One size may be -1, to be inferred."""
    cause = f"expected sizes of 0 or more and at most one -1, got {shape}"
    require(all(n >= -1 for n in shape) and shape.count(-1) <= 1, "shape", cause)
    # Where both shapes are empty, the open size is solved from the others that are not zero.
    total = math.prod(n for n in x.shape if n or 0 not in shape)
    inferred = total // math.prod(n for n in shape if n > 0)
    sizes = [inferred if n == -1 else n for n in shape]
    require(math.prod(sizes) == x.size, "shape", f"cannot reshape {x.shape} to {shape}")
    return x.reshape(sizes)


@declare("reshapeas", synonyms="reshape_as")
def reshapeas(x: Array, like: Array) -> Array:
    """The elements of x in the shape of `like`."""
    require(x.size == like.size, "like", f"cannot reshape {x.shape} to {like.shape}")
    return x.reshape(like.shape)


@declare("flatten_2d", iargs="axis |")
def flatten_2d(x: Array, axis: int = 1) -> Array:
    """x as a matrix: the axes before `axis` make its rows, and the rest its columns."""
    require(abs(axis) <= x.ndim, "axis", f"{axis} is out of range for rank {x.ndim}")
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@declare(
    "expand_dims", inputs="x | axis", decode=iargs_first("axis", 0), encode=as_iargs("axis", "x")
)
def expand_dims(x: Array, axis: int) -> Array:
    """x with a new axis of length 1 at `axis`."""
    return jnp.expand_dims(x, normalize_axis(axis, x.ndim + 1) if x.ndim else 0)


@declare(
    "squeeze",
    inputs="x axis",
    decode=iargs_first("axis", slice(None)),
    encode=as_iargs("axis", "x"),
)
def squeeze(x: Array, axis: Ints = ()) -> Array:
    """x without those of `axis`, or of all its axes, that have length 1."""
    axes = normalize_axes(() if x.shape in ((), (1,)) else axis, x.ndim)
    return jnp.squeeze(x, [i for i in axes if x.shape[i] == 1])


@declare("transpose", inputs="x axes", iargs="*axes")
@declare("permute", inputs="x axes", iargs="*axes", in_place=True)
def permute(x: Array, axes: Ints = ()) -> Array:
    """x with its axes in the order `axes`, or reversed."""
    if not axes or (x.ndim == 0 and axes == (0,)):
        return x.T
    order = [normalize_axis(axis, x.ndim, "axes") for axis in axes]
    cause = f"{axes} is not a permutation of the axes of shape {x.shape}"
    require(sorted(order) == list(range(x.ndim)), "axes", cause)
    return jnp.transpose(x, order)


@declare("broadcast_to", inputs="x shape")
def broadcast_to(x: Array, shape: Ints) -> Array:
    """x repeated along its axes of length 1, and along new leading ones, to fill `shape`."""
    require_sizes(shape)
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    fits = x.ndim <= len(shape) and all(have in (1, want) for have, want in pairs)
    require(fits, "shape", f"cannot broadcast {x.shape} to {shape}")
    return jnp.broadcast_to(x, shape)


@declare("order", iargs="layout |")
def order(x: Array, layout: Literal["c", "f"] = "c") -> Array:
    """A copy of x. In ND4J it has the memory order `layout`; here XLA chooses that."""
    return x
