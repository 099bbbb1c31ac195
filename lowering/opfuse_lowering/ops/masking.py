"""Ops that pick elements, or their positions, by a mask."""

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import (
    BOOL,
    Array,
    OpStatus,
    check,
    declare,
    legacy,
    measured,
    numerics,
    require,
    require_shape,
)
from opfuse_lowering.broadcasting import broadcastable, require_broadcast
from opfuse_lowering.dtypes import available


def true_positions(mask: Array) -> tuple[Array, ...]:
    """For each axis, the indices of the nonzero elements, in C order."""
    count = measured(jnp.count_nonzero(mask))
    return tuple(index.astype(available(np.int64)) for index in jnp.nonzero(mask, size=count))


def _require_both_or_neither(x: Array | None, y: Array | None) -> None:
    cause = "expected both x and y, or neither"
    require((x is None) == (y is None), "x" if x is None else "y", cause, OpStatus.BAD_INPUT)


@declare("select", dtypes={"condition": BOOL})
def select(condition: Array, x: Array, y: Array) -> Array:
    """x where `condition` holds, else y. The condition has their shape, or one element for each
    index of their first axis, or one for all."""
    require_shape(y, "y", x.shape)
    if condition.shape != x.shape:
        fits = condition.size == 1 or x.shape[:1] == (condition.size,)
        cause = f"expected shape {x.shape}, or one element for each row, got {condition.shape}"
        require(fits, "condition", cause, OpStatus.BAD_SHAPE)
        condition = condition.reshape((condition.size, *[1] * (x.ndim - 1)) if x.ndim else ())
    return jnp.where(condition, x, numerics.cast(y, x.dtype))


@declare("Where")
def where(condition: Array, x: Array | None = None, y: Array | None = None) -> Array:
    """The coordinates of the nonzero elements, a row for each. With x and y, as `select`."""
    _require_both_or_neither(x, y)
    if x is not None and y is not None:
        return select(condition != 0, x, y)
    return jnp.stack(true_positions(jnp.atleast_1d(condition)), axis=1)[:, : condition.ndim]


@declare("where_np", dtypes={"condition": BOOL})
def where_np(
    condition: Array, x: Array | None = None, y: Array | None = None
) -> Array | tuple[Array, ...]:
    """For each axis, the indices of the true elements. With x and y, x with y's elements put in
    turn, or its only one, where `condition` holds; but as `select` if that is not shaped like x."""
    _require_both_or_neither(x, y)
    if x is None or y is None:
        require(condition.ndim, "condition", "expected rank 1 or more", OpStatus.BAD_RANK)
        return true_positions(condition)
    if condition.shape != x.shape:
        return select(condition, x, y)
    supply = numerics.cast(y, x.dtype).ravel()
    if y.size == 1:
        return jnp.where(condition, supply[0], x)
    cause = f"its {y.size} elements are fewer than the true ones of the condition"
    check(jnp.count_nonzero(condition) <= y.size, "y", cause)
    if not (x.size and y.size):
        return x
    turn = jnp.cumsum(condition.ravel()).reshape(x.shape) - 1
    return jnp.where(condition, supply.at[turn].get(mode="clip"), x)


@declare(
    "put_where",
    declarable=False,
    dtypes={"mask": BOOL},
    elementwise=True,
    in_place=True,
    accepts_nonfinite=True,
)
def put_where(x: Array, y: Array, mask: Array) -> Array:
    """y, cast to x's dtype, where `mask` holds, else x. Both broadcast to x's shape."""
    for argument, array in (("y", y), ("mask", mask)):
        require_broadcast(x, array, argument)
        cause = f"shape {array.shape} does not broadcast to {x.shape}"
        fits = jnp.broadcast_shapes(x.shape, array.shape) == x.shape
        require(fits, argument, cause, OpStatus.BAD_SHAPE)
    return jnp.where(mask, numerics.cast(y, x.dtype), x)


@broadcastable(
    "replace_nans",
    declarable=False,
    accepts_nonfinite=True,
    legacy=legacy("ReplaceNans", scalar=(37, "replace_nans"), pairwise_transform=37),
)
def replace_nans(x: Array, y: Array) -> Array:
    """x, with y wherever x is NaN."""
    return jnp.where(x != x, y, x)
