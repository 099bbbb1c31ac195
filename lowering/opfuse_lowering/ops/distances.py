"""Distances and similarities between the sub-arrays of two arrays: ND4J's reduce3 family."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    Array,
    Ints,
    OpStatus,
    declare,
    declare_backprop,
    legacy,
    normalize_axes,
    numerics,
    require,
)
from opfuse_lowering.axes import spanning_shape
from opfuse_lowering.declaration import Function
from opfuse_lowering.dtypes import float_result
from opfuse_lowering.numerics import as_rows
from opfuse_lowering.ops.reduced_norms import absolute_sum, reduce_norm2, squaring_factor
from opfuse_lowering.ops.reductions import reduced_count, to_floating
from opfuse_lowering.requirements import require_dtype

# Takes x and y, which broadcast, and the axes to reduce, counted from the back.
Measure = Callable[[Array, Array, Ints], Array]

_BLOCK = 2**24  # the most pairs of elements that all-distances holds at once


def _compare(
    measure: Measure, x: Array, y: Array, axis: Ints, keepdims: bool, all_distances: bool
) -> Array:
    require_dtype(y, "y", x)
    axes = normalize_axes(axis, x.ndim)
    if all_distances:
        result = _each_with_each(measure, _table(x, axis), _table(y, axis))
    else:
        result = measure(x, _aligned(y, x, axes), tuple(axis - x.ndim for axis in axes))
        result = jnp.expand_dims(result, axes) if keepdims else result
    return (result if x.size else jnp.zeros_like(result)).astype(float_result(x.dtype))


def _table(x: Array, axis: Ints) -> Array:
    """A matrix with a row for each sub-array along `axis`."""
    rows = as_rows(x, normalize_axes(axis, x.ndim))
    return rows.reshape(math.prod(rows.shape[:-1]), rows.shape[-1])


def _aligned(y: Array, x: Array, axes: Ints) -> Array:
    """y in a shape that meets each sub-array of x with its own, or all of them with one."""
    if y.shape == x.shape:
        return y
    if y.size == reduced_count(x, axes):
        return y.reshape(spanning_shape(x.shape, axes))
    cause = f"expected the sub-arrays of {x.shape} along {axes}, or just one, got shape {y.shape}"
    pairs = (
        y.size == x.size and y.ndim > axes[-1] and reduced_count(y, axes) == reduced_count(x, axes)
    )
    require(pairs, "y", cause, OpStatus.BAD_LENGTH)
    order = sorted(range(x.ndim), key=lambda axis: axis in axes)
    rearranged = as_rows(y, axes).reshape([x.shape[axis] for axis in order])
    return jnp.moveaxis(rearranged, range(x.ndim), order)


def _each_with_each(measure: Measure, xs: Array, ys: Array) -> Array:
    cause = f"expected sub-arrays of x's length {xs.shape[1]}, got {ys.shape[1]}"
    require(xs.shape[1] == ys.shape[1], "y", cause, OpStatus.BAD_LENGTH)

    def against_all(row: Array) -> Array:
        return measure(row, ys, (-1,))

    block = max(_BLOCK // (ys.size or 1), 1)
    if len(xs) <= block:
        return jax.vmap(against_all)(xs)
    # Without the checkpoint, a gradient would keep every block.
    return lax.map(jax.checkpoint(against_all, prevent_cse=False), xs, batch_size=block)


def _distance(
    name: str, kernel: str, number: int, java_name: str = ""
) -> Callable[[Measure], Measure]:
    """Declare a measure, which receives its operands as `to_floating` gives them."""

    def decorate(measure: Measure) -> Measure:
        def floating(x: Array, y: Array, axes: Ints) -> Array:
            return measure(to_floating(x), to_floating(y), axes)

        def distance(
            x: Array, y: Array, axis: Ints = (), keepdims: bool = False, all_distances: bool = False
        ) -> Array:
            return _compare(floating, x, y, axis, keepdims, all_distances)

        forms = legacy(kernel, reduce3=(number, java_name or name))
        _declare(name, legacy=forms, doc=f"{inspect.getdoc(measure)}\n{_PAIRING}")(distance)
        return measure

    return decorate


_PAIRING = (
    "y has as many sub-arrays along `axis` as x, or one; `all_distances` meets each with each."
)


def _declare(name: str, **options: Any) -> Callable[[Function], Function]:
    return declare(
        name, declarable=False, inputs="x y axis", iargs="*axis", bargs="keepdims", **options
    )


@_distance("manhattan", "ManhattanDistance", 0)
def _manhattan(x: Array, y: Array, axes: Ints) -> Array:
    """sum(|x - y|)."""
    return absolute_sum(x - y, axes)


@_distance("euclidean", "EuclideanDistance", 1)
def _euclidean(x: Array, y: Array, axes: Ints) -> Array:
    """The Euclidean norm of x - y."""
    return reduce_norm2(x - y, axes)


@_distance("reduce_dot", "Dot", 3, "dot")
def _dot(x: Array, y: Array, axes: Ints) -> Array:
    """sum(x * y)."""
    # One row against a table, mapped over the rows, becomes a matrix product.
    return y @ x if x.ndim < y.ndim else numerics.reduce_sum(x * y, axes)


@_distance("cosinesimilarity", "CosineSimilarity", 2)
def _cosine_similarity(x: Array, y: Array, axes: Ints) -> Array:
    """The cosine of the angle between x and y. NaN if either is all zeros."""
    x, y = x * squaring_factor(x, axes), y * squaring_factor(y, axes)
    return _dot(x, y, axes) / (reduce_norm2(x, axes) * reduce_norm2(y, axes))


@_distance("cosinedistance", "CosineDistance", 5)
def _cosine_distance(x: Array, y: Array, axes: Ints) -> Array:
    """1 - the cosine of the angle between x and y."""
    return 1 - _cosine_similarity(x, y, axes)


@_distance("jaccarddistance", "JaccardDistance", 6)
def _jaccard(x: Array, y: Array, axes: Ints) -> Array:
    """1 - sum(min(x, y)) / sum(max(x, y))."""
    shared = numerics.reduce_sum(numerics.minimum(x, y), axes)
    return 1 - shared / numerics.reduce_sum(numerics.maximum(x, y), axes)


@_declare("hammingdistance", legacy=legacy("SimpleHammingDistance", reduce3=(7, "hammingdistance")))
def hamming_distance(
    x: Array, y: Array, axis: Ints = (), keepdims: bool = False, all_distances: bool = False
) -> Array:
    """The share of the pairs of elements that differ. Sub-arrays pair up as for `euclidean`."""
    dtype = to_floating(x).dtype

    def share(x: Array, y: Array, axes: Ints) -> Array:
        return numerics.reduce_mean((x != y).astype(dtype), axes)

    return _compare(share, x, y, axis, keepdims, all_distances)


@_declare(
    "equals_with_eps",
    targs="epsilon",
    accepts_nonfinite=True,
    legacy=legacy("EqualsWithEps", extra="_ _ epsilon", reduce3=(4, "equals_with_eps")),
)
def equals_with_eps(
    x: Array,
    y: Array,
    axis: Ints = (),
    keepdims: bool = False,
    all_distances: bool = False,
    epsilon: float = 1e-5,
) -> Array:
    """How many pairs of elements differ by over `epsilon`, both absolutely and relatively.
    Sub-arrays pair up as for `euclidean`."""

    def count(x: Array, y: Array, axes: Ints) -> Array:
        a, b = to_floating(x), to_floating(y)
        allowed = abs(epsilon) * jnp.maximum(jnp.maximum(jnp.abs(a), jnp.abs(b)), 1)
        near = (jnp.abs(a - b) <= allowed) & jnp.isfinite(allowed) & (epsilon != 0)
        return jnp.sum((x != y) & ~near, axes)

    return _compare(count, x, y, axis, keepdims, all_distances)


declare_backprop("reduce_dot_bp", "reduce_dot", targs="keepdims")
