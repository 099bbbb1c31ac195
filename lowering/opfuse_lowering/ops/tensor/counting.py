"""Ops that count or compare values as sets. Most have shapes that depend on data."""

import functools
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    INTS,
    NUMERIC,
    Arguments,
    Array,
    DType,
    check,
    declare,
    fast_paths,
    measured,
    ordering,
    require,
    require_rank,
    require_shape,
)
from opfuse_lowering.accumulation import add_rows
from opfuse_lowering.dtypes import accumulator, available
from opfuse_lowering.encoding import as_input, is_opaque, present
from opfuse_lowering.ops.masking import true_positions
from opfuse_lowering.ops.tensor.arguments import INT32, INT64, is_vector, require_one_dtype
from opfuse_lowering.positions import as_indices, checked_indices, take

_MIN_SEARCHED = 33  # fewer values are quicker to compare one by one


@declare("unique_with_counts", dtypes=NUMERIC)
def unique_with_counts(x: Array) -> tuple[Array, Array, Array]:
    """As `unique`, and how often each value occurs."""
    values, indices = unique(x)
    return values, indices, jnp.zeros(values.shape, indices.dtype).at[indices].add(1)


@declare("unique", dtypes=NUMERIC)
def unique(x: Array) -> tuple[Array, Array]:
    """The distinct values in order of first appearance, and each element's int64 index among
    them. No NaN equals another."""
    x, index_dtype = x.ravel(), available(INT64)
    if not x.size:
        return x, jnp.zeros(0, index_dtype)
    place = jnp.arange(x.size, dtype=index_dtype)
    order = ordering.argsort(x).astype(index_dtype)
    ascending = take(lax.stop_gradient(x), order)
    starts_run = jnp.append(True, ascending[1:] != ascending[:-1])
    # The sort is stable, so each run of equal values starts with their first appearance.
    first_of_run = take(order, lax.cummax(jnp.where(starts_run, place, 0)))
    first = jnp.zeros_like(place).at[order].set(first_of_run, unique_indices=True)
    is_first = first == place
    number = jnp.cumsum(is_first, dtype=index_dtype) - 1
    return take(x, true_positions(is_first)[0]), take(number, first)


@declare("listdiff", inputs="x y", outputs="| _ like", dtypes=NUMERIC)
def listdiff(x: Array, y: Array, *, like: Array | None = None) -> tuple[Array, Array]:
    """The elements of the vector x that are not in y, and their positions.

    Those are int64, or of the dtype of the output `like`.
    """
    require_rank(x, "x", 1)
    require_rank(y, "y", 1)
    require_one_dtype((x, y), "y")
    if fast_paths.reaches(y.size, _MIN_SEARCHED):
        ascending = ordering.sort(y)
        absent = take(ascending, jnp.searchsorted(ascending, x)) != x
    else:
        absent = functools.reduce(
            jnp.logical_and, (x != each for each in y), jnp.ones(x.shape, bool)
        )
    (positions,) = true_positions(absent)
    return take(x, positions), positions if like is None else positions.astype(like.dtype)


def _tally(count: int, bins: Array, weights: Array | None, dtype: np.dtype) -> Array:
    require(dtype in NUMERIC, "dtype", f"expected an integer or floating dtype, got {dtype}")
    totals = jnp.zeros(count, accumulator(dtype))
    amounts = jnp.ones_like(bins) if weights is None else weights
    return add_rows(totals, bins.ravel(), amounts.ravel().astype(totals.dtype)).astype(dtype)


def _decode_bincount(arguments: Arguments) -> dict[str, Any]:
    """Three inputs have no weights, but the second input always gives the dtype."""
    others = arguments.inputs[1:]
    if len(others) == 2 and getattr(others[1], "size", 1) != 1:
        length, weights = others  # as imported from TensorFlow, where no weights are empty ones
        return {"weights": weights, "min_length": length, "max_length": length}
    names = ("weights", "min_length", "max_length")[len(others) == 2 :]
    named = dict(zip(names, others, strict=False))
    return named | ({"dtype": getattr(others[0], "dtype", INT32)} if others else {})


def _encode_bincount(named: Mapping[str, Any]) -> dict[str, Any]:
    lengths = [named["min_length"], named["max_length"]]
    fed = map(as_input, lengths) if any(map(is_opaque, lengths)) else ()
    inputs = [*present(named, "values", "weights"), *fed]
    return (
        {"inputs": inputs, "dtype": inputs[1].dtype}
        if len(inputs) > 1 and named["dtype"] is None
        else {"inputs": inputs}
    )


@declare(
    "bincount",
    inputs="values",
    iargs="min_length max_length dtype",
    decode=_decode_bincount,
    encode=_encode_bincount,
    dtypes={"values": INTS},
)
def bincount(
    values: Array,
    weights: Array | None = None,
    min_length: int = 0,
    max_length: int | None = None,
    dtype: DType | None = None,
) -> Array:
    """How often each of 0, 1, ... occurs, or the sum of its weights. The length depends on data
    unless `min_length` equals `max_length`; values from `max_length` on are left out."""
    dtype = dtype or (INT32 if weights is None else weights.dtype)
    weights = weights if weights is not None and weights.size else None
    if weights is not None:
        require_shape(weights, "weights", values.shape)
    require((max_length or 0) >= 0, "max_length", f"expected 0 or more, got {max_length}")
    values = as_indices(values)
    check(values >= 0, "values", "a value is negative")
    if max_length is not None and min_length >= max_length:
        return _tally(max_length, values, weights, dtype)
    length = max(measured(jnp.max(values, initial=-1)) + 1, min_length)
    return _tally(length if max_length is None else min(length, max_length), values, weights, dtype)


@declare("confusion_matrix", iargs="num_classes", dargs="dtype", dtypes=NUMERIC)
def confusion_matrix(
    labels: Array,
    predictions: Array,
    weights: Array | None = None,
    num_classes: int | None = None,
    dtype: DType = INT64,
) -> Array:
    """The count, or summed weight, of each pair: a row for each label, a column for each
    prediction. Without `num_classes` the shape depends on data."""
    require(is_vector(labels), "labels", f"expected a vector, got shape {labels.shape}")
    require_shape(predictions, "predictions", labels.shape)
    if weights is not None:
        require_shape(weights, "weights", labels.shape)
    if num_classes is None:
        largest = jnp.maximum(as_indices(labels), as_indices(predictions))
        num_classes = measured(jnp.max(largest, initial=-1)) + 1
    require(num_classes >= 0, "num_classes", f"expected 0 or more, got {num_classes}")
    rows = as_indices(checked_indices(labels, num_classes, "labels"), num_classes**2)
    cells = rows * num_classes + checked_indices(predictions, num_classes, "predictions")
    return _tally(num_classes**2, cells, weights, dtype).reshape(num_classes, num_classes)
