"""Bias, fully connected and embedding layers."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp

from opfuse_lowering import (
    FLOATS,
    INTS,
    Arguments,
    Array,
    declare,
    declare_backprop,
    require,
    require_rank,
    require_shape,
)
from opfuse_lowering.ops.activations import relu
from opfuse_lowering.ops.blas import wide_product
from opfuse_lowering.positions import checked_indices, take
from opfuse_lowering.requirements import require_min_rank


def per_channel(values: Array, argument: str, x: Array, channels_first: bool) -> Array:
    """A vector with one value for each channel of x, shaped to broadcast against x."""
    require(x.ndim > channels_first, "x", f"shape {x.shape} has no axis of channels")
    axis = 1 if channels_first else x.ndim - 1
    require_shape(values, argument, (x.shape[axis],))
    return jnp.expand_dims(values, range(1, x.ndim - axis))


@declare(
    "biasadd",
    synonyms="bias_add",
    bargs="channels_first",
    dtypes={"bias": FLOATS},
    in_place=True,
    channel_axis=("channels_first", True, False),
)
def biasadd(x: Array, bias: Array, channels_first: bool = False) -> Array:
    """x plus a bias along its last axis, or its second. The result has the bias's dtype."""
    return x.astype(bias.dtype) + per_channel(bias, "bias", x, channels_first)


declare_backprop("biasadd_bp", "biasadd", synonyms="BiasAddGrad", widen=True)


@declare("xw_plus_b", iargs="transpose_weights", dtypes={"x": FLOATS})
def xw_plus_b(x: Array, weights: Array, bias: Array, transpose_weights: bool = False) -> Array:
    """x @ weights + bias, for two matrices and a vector."""
    require_rank(x, "x", 2)
    require_rank(weights, "weights", 2)
    matrix = weights.T if transpose_weights else weights
    cause = f"shapes {x.shape} and {matrix.shape} cannot be multiplied"
    require(x.shape[1] == matrix.shape[0], "weights", cause)
    product = wide_product(x, matrix.astype(x.dtype))
    return biasadd(product, bias.astype(product.dtype)).astype(x.dtype)


declare_backprop("xw_plus_b_bp", "xw_plus_b")


@declare("relu_layer", targs="cutoff", dtypes={"x": FLOATS})
def relu_layer(x: Array, weights: Array, bias: Array, cutoff: float = 0.0) -> Array:
    """max(x @ weights + bias, cutoff)."""
    return relu(xw_plus_b(x, weights, bias), cutoff)


def _ids_come_last(call: Arguments) -> dict[str, Any]:
    return {"ids": call.inputs[-1], "more_tables": tuple(call.inputs[1:-1])}


def _ids_last(named: Mapping[str, Any]) -> dict[str, Any]:
    return {"inputs": (named["table"], *named["more_tables"], named["ids"])}


@declare(
    "embedding_lookup",
    inputs="table ids",
    iargs="_ |",  # a partition mode, which ND4J demands and ignores
    decode=_ids_come_last,
    encode=_ids_last,
    dtypes={"ids": INTS},
)
def embedding_lookup(table: Array, ids: Array, *more_tables: Array) -> Array:
    """The rows of `table` at `ids`. With `more_tables`, each id picks a whole table instead."""
    if more_tables:
        for other in more_tables:
            require_shape(other, "more_tables", table.shape)
        table, ids = jnp.stack([table, *more_tables], dtype=table.dtype), ids.ravel()
    require_min_rank(table, "table")
    require_min_rank(ids, "ids")
    return take(table, checked_indices(ids, len(table), "ids"))
