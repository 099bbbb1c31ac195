"""Ops that describe an array's contents: histograms, its hash, and where its values lie."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Arguments,
    Array,
    DType,
    Ints,
    check,
    declare,
    normalize_axes,
    numerics,
    require,
)
from opfuse_lowering.axes import spanning_shape
from opfuse_lowering.dtypes import accumulator, available, counter
from opfuse_lowering.numerics import first_extremum

_HASH_BLOCK = 32


def _counts(position: Array, values: Array, bins: int) -> Array:
    """How many positions fall in each unit bin. The end bins take outliers; NaN is left out."""
    # Clipped as integers, since float32 cannot hold the number of every bin.
    index = jnp.clip(position.astype(counter(bins)), 0, bins - 1)
    index = jnp.where(values != values, bins, jnp.where(position != position, 0, index))
    return jnp.zeros(bins, available(np.int64)).at[index.ravel()].add(1, mode="drop")


def _measurable(x: Array) -> Array:
    """x as the floats in which ND4J sizes its bins, which settles a value on an edge."""
    return x.astype(accumulator(x.dtype) if x.dtype in FLOATS else available(float))


@declare("histogram", dtypes=NUMERIC, iargs="bins")
def histogram(x: Array, bins: int) -> Array:
    """The counts in `bins` equal bins, from x's least finite value to its greatest."""
    require(bins >= 1, "bins", f"expected at least 1, got {bins}")
    x = _measurable(x)
    wide, finite = x.astype(available(float)), jnp.isfinite(x)
    low = jnp.min(wide, initial=jnp.inf, where=finite)
    high = jnp.max(wide, initial=-jnp.inf, where=finite)
    width = numerics.opaque(numerics.true_divide(high - low, bins).astype(x.dtype))
    return _counts(numerics.true_divide(wide - low, width), x, bins)


@declare("histogram_fixed_width", dtypes=NUMERIC, inputs="x value_range bins", iargs="bins")
def histogram_fixed_width(x: Array, value_range: Array, bins: int = 100) -> Array:
    """The counts in `bins` equal bins across `value_range`. The end bins take what is outside."""
    require(bins >= 1, "bins", f"expected at least 1, got {bins}")
    cause = f"expected two elements, got shape {value_range.shape}"
    require(value_range.size >= 2, "value_range", cause)
    x = _measurable(x)
    low, high = value_range.ravel()[:2].astype(x.dtype)
    check(low < high, "value_range", "expected its first element to be below its second")
    width = numerics.true_divide(high - low, bins)
    position = numerics.true_divide(x - low, width)
    return _counts(
        jnp.where(x < low + width, 0, jnp.where(x >= high - width, bins, position)), x, bins
    )


@declare("hashcode", dtypes=NUMERIC, accepts_nonfinite=True)
def hashcode(x: Array) -> Array:
    """An int64 hash: Java's list hash of each 32 elements, then of those hashes, and so on."""
    if x.dtype in FLOATS:
        x = x.astype(accumulator(x.dtype))
        x = lax.bitcast_convert_type(x, np.dtype(f"i{x.dtype.itemsize}"))
    words = x.astype(available(np.int64)).ravel()
    while words.size > _HASH_BLOCK:
        whole = words.size - words.size % _HASH_BLOCK
        blocks = [words[:whole].reshape(-1, _HASH_BLOCK), words[None, whole:]]
        words = jnp.concatenate([_list_hash(rows) for rows in blocks if rows.size])
    return _list_hash(words)


def _list_hash(words: Array) -> Array:
    """1, then the words along the last axis, as the digits of a number in base 31 that wraps."""
    powers = np.uint64(31) ** np.arange(words.shape[-1], -1, -1, dtype=np.uint64)
    weights = powers.astype(words.dtype)
    return weights[0] + jnp.sum(words * weights[1:], -1, words.dtype)


def _dtype_of_output(call: Arguments) -> dict[str, Any]:
    return {"dtype": call.outputs[0].dtype} if call.outputs else {}


@declare("ismax", synonyms="IsMax", iargs="*axis", decode=_dtype_of_output, in_place=True)
def ismax(x: Array, axis: Ints = (), dtype: DType | None = None) -> Array:
    """1 at the first maximum of x, or of each sub-array that spans `axis`, and 0 elsewhere."""
    values = jnp.atleast_1d(x)
    axes = normalize_axes(axis, values.ndim)
    spanned = spanning_shape(values.shape, axes)
    kept = [1 if index in axes else size for index, size in enumerate(values.shape)]
    position = jnp.arange(math.prod(spanned)).reshape(spanned)
    first = first_extremum(values, True, axes).reshape(kept) if x.size else jnp.zeros(kept, int)
    return (position == first).reshape(x.shape).astype(x.dtype if dtype is None else dtype)


@declare("invert_permutation", synonyms="InvertPermutation", dtypes=NUMERIC)
def invert_permutation(x: Array) -> Array:
    """The permutation that undoes x, a vector that holds each of 0 to n - 1 once."""
    is_vector = x.ndim > 0 and x.size in x.shape
    require(is_vector, "x", f"expected a vector, got shape {x.shape}")
    index = x.ravel().astype(available(np.int64))
    in_range = (index >= 0) & (index < x.size) & (index == x.ravel())
    check(in_range, "x", f"expected whole numbers from 0 to {x.size - 1}")
    inverse = jnp.full_like(index, -1).at[index].set(jnp.arange(x.size), mode="drop")
    check(inverse >= 0, "x", "expected no value to repeat")
    return inverse.reshape(x.shape).astype(x.dtype)
