"""Dot-product attention. ND4J puts features before time: (batch, features, steps)."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    FLOATS,
    Array,
    declare,
    declare_backprop,
    exponentials,
    require_rank,
    require_shape,
)
from opfuse_lowering.declaration import Function

_MASKED_SCORE = -1e9  # finite, so that a query whose keys are all masked still has weights


def _declare_attention(name: str, operands: str) -> Callable[[Function], Function]:
    """Declare an op and its gradient by `operands`, whose mask follows the incoming gradient."""

    def decorate(function: Function) -> Function:
        dtypes = dict.fromkeys(operands.split(), FLOATS)
        declare(name, iargs="scaled with_weights |", dtypes=dtypes, widen=True)(function)
        inputs = f"{operands} gradient mask"
        declare_backprop(f"{name}_bp", name, wrt=operands, inputs=inputs, iargs="scaled |")
        return function

    return decorate


def _attend(
    queries: Array, keys: Array, values: Array, mask: Array | None, scaled: bool
) -> tuple[Array, Array]:
    """The attended values, and the weights by key and query."""
    require_rank(keys, "keys", queries.ndim)
    require_rank(values, "values", queries.ndim)
    steps = keys.shape[-1]
    require_shape(keys, "keys", (*queries.shape[:-1], steps))
    require_shape(values, "values", (*queries.shape[:-2], values.shape[-2], steps))
    # Keys go last, where XLA's CPU reductions are quickest.
    scores = jnp.einsum("...fq,...fk->...qk", queries, keys)
    if scaled:
        scores /= math.sqrt(keys.shape[-2] or 1)
    if mask is not None:
        if mask.shape != (1, steps):
            require_shape(mask, "mask", (len(keys), steps))
        penalty = (1 - mask.astype(scores.dtype)) * _MASKED_SCORE
        scores += jnp.expand_dims(penalty, range(1, scores.ndim - 1))
    # Fused into the product, the softmax can be computed again for each block of the values.
    weights = lax.optimization_barrier(exponentials.softmax(scores))
    return jnp.einsum("...fk,...qk->...fq", values, weights), weights.mT


@_declare_attention("dot_product_attention", "queries keys values")
def dot_product_attention(
    queries: Array,
    keys: Array,
    values: Array,
    mask: Array | None = None,
    scaled: bool = True,
    with_weights: bool = False,
) -> Array | tuple[Array, Array]:
    """Attention over arrays of shape (batch, [heads,] features, steps), and its weights if asked.
    `mask`, of shape (batch, key steps), is 0 for the keys to leave out."""
    require_rank(queries, "queries", 3, 4)
    attended, weights = _attend(queries, keys, values, mask, scaled)
    return (attended, weights) if with_weights else attended


@_declare_attention(
    "multi_head_dot_product_attention", "queries keys values w_query w_key w_value w_out"
)
def multi_head_dot_product_attention(
    queries: Array,
    keys: Array,
    values: Array,
    w_query: Array,
    w_key: Array,
    w_value: Array,
    w_out: Array,
    mask: Array | None = None,
    scaled: bool = True,
    with_weights: bool = False,
) -> Array | tuple[Array, Array]:
    """`dot_product_attention` of projections by (heads, head size, features) weights.
    `w_out`, of shape (heads * head size, outputs), joins the heads."""

    def project(x: Array, name: str, weights: Array, weights_name: str) -> Array:
        require_rank(x, name, 3)
        require_rank(weights, weights_name, 3)
        require_shape(weights, weights_name, (len(w_query), weights.shape[1], x.shape[1]))
        return jnp.einsum("hpf,bft->bhpt", weights, x)

    attended, weights = _attend(
        project(queries, "queries", w_query, "w_query"),
        project(keys, "keys", w_key, "w_key"),
        project(values, "values", w_value, "w_value"),
        mask,
        scaled,
    )
    heads, size = w_value.shape[:2]
    require_rank(w_out, "w_out", 2)
    require_shape(w_out, "w_out", (heads * size, w_out.shape[1]))
    joined = jnp.einsum("bhpt,hpo->bot", attended, w_out.reshape(heads, size, w_out.shape[1]))
    return (joined, weights) if with_weights else joined
