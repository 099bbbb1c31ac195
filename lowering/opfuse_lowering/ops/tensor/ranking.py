"""Picking elements by rank along the last axis. NaN ranks above every number."""

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import (
    FLOATS,
    INTS,
    NUMERIC,
    Array,
    Dynamic,
    declare,
    ordering,
    require,
    require_rank,
    require_shape,
)
from opfuse_lowering.dtypes import available
from opfuse_lowering.ops.tensor.arguments import as_scalar
from opfuse_lowering.positions import as_indices, checked_indices
from opfuse_lowering.requirements import require_countable


def _width(x: Array) -> int:
    require(x.ndim, "x", "expected rank 1 or more, got a scalar")
    return x.shape[-1]


@declare("top_k", inputs="x k", iargs="k |", bargs="sorted", dtypes=NUMERIC)
def top_k(x: Array, k: int = 1, sorted: bool = True) -> tuple[Array, Array]:
    """The k largest along the last axis, and their int64 indices: the largest first, or if not
    `sorted` in their order in x. Of equal elements, the first is taken."""
    require(0 < k <= _width(x), "k", f"expected 1 to {x.shape[-1]}, got {k}")
    require_countable(x.shape[-1], "x", "elements in a row")
    indices = ordering.largest(x, k)
    indices = indices if sorted else ordering.sort(indices)
    return jnp.take_along_axis(x, indices, -1, mode="clip"), indices.astype(available(np.int64))


@declare(
    "in_top_k",
    inputs="predictions targets | k",
    iargs="k",
    dtypes={"predictions": FLOATS, "targets": INTS},
    in_place=True,
)
def in_top_k(predictions: Array, targets: Array, k: Dynamic[int]) -> Array:
    """For each row, whether `top_k` would pick its target. One out of range is never picked."""
    require_rank(predictions, "predictions", 2)
    require_shape(targets, "targets", predictions.shape[:1])
    classes, targets = predictions.shape[1], as_indices(targets)[:, None]
    if not predictions.size:
        return jnp.zeros(len(targets), bool)
    score = jnp.take_along_axis(predictions, targets, 1, mode="clip")
    is_nan, score_is_nan = predictions != predictions, score != score
    above = (predictions > score) | (is_nan & ~score_is_nan)
    level = (predictions == score) | (is_nan & score_is_nan)
    ahead = jnp.sum(above | (level & (jnp.arange(classes) < targets)), 1)
    return (ahead < k) & ((targets >= 0) & (targets < classes))[:, 0]


@declare("nth_element", iargs="reverse", dtypes=NUMERIC)
def nth_element(x: Array, n: Array, reverse: bool = False) -> Array:
    """The element that sorting the last axis, downward if `reverse`, would put at position n."""
    position = checked_indices(as_scalar(n, n.dtype, "n"), _width(x), "n")
    return ordering.nth(x, x.shape[-1] - 1 - position if reverse else position)
