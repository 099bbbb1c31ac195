"""Dealing an array's slices out to several arrays, and weaving them back."""

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    INTS,
    NUMERIC,
    Array,
    OpStatus,
    check,
    declare,
    measured,
    ordering,
    require,
    require_shape,
)
from opfuse_lowering.dtypes import counter
from opfuse_lowering.positions import as_indices, checked_indices, set_rows, take


def _as_rows(x: Array, indices: Array, argument: str) -> Array:
    """x with a row for each of `indices`, whose shape its own must start with."""
    cause = f"shape {x.shape} does not start with that of its indices, {indices.shape}"
    require(x.shape[: indices.ndim] == indices.shape, argument, cause)
    return x.reshape(indices.size, *x.shape[indices.ndim :])


@declare("dynamic_partition", iargs="num_partitions", dtypes={"partitions": NUMERIC})
def dynamic_partition(x: Array, partitions: Array, num_partitions: int) -> tuple[Array, ...]:
    """For each number below `num_partitions`, the slices of x that `partitions` marks with it."""
    require(num_partitions > 0, "num_partitions", f"expected 1 or more, got {num_partitions}")
    rows, marks = _as_rows(x, partitions, "x"), as_indices(partitions.ravel())
    # Each size costs a launch, which traces all that comes before it. So they come first.
    sizes = [measured(jnp.count_nonzero(marks == i)) for i in range(num_partitions)]
    keys = jnp.where(marks < 0, num_partitions, jnp.minimum(marks, num_partitions))
    order = ordering.argsort(keys.astype(counter(num_partitions)))
    return tuple(lax.split(take(rows, order[: sum(sizes)]), sizes))


@declare("dynamic_partition_bp", iargs="num_partitions", dtypes={"partitions": NUMERIC})
def dynamic_partition_bp(
    x: Array, partitions: Array, *gradients: Array, num_partitions: int | None = None
) -> tuple[Array, Array]:
    """The gradient of `dynamic_partition` with respect to x, and `partitions` itself."""
    cause = f"expected {num_partitions}, one for each partition, got {len(gradients)}"
    require((num_partitions or 0) <= len(gradients), "gradients", cause, OpStatus.BAD_INPUT)
    # The gradients' own lengths give the partitions' sizes, so no shape depends on data.
    result, marks = jnp.zeros_like(_as_rows(x, partitions, "x")), as_indices(partitions.ravel())
    for number, gradient in enumerate(gradients[:num_partitions]):
        require_shape(gradient, "gradients", (*(gradient.shape[:1] or (1,)), *result.shape[1:]))
        marked = marks == number
        cause = f"partition {number} does not have {len(gradient)} slices"
        check(jnp.count_nonzero(marked) == len(gradient), "gradients", cause)
        rows = jnp.flatnonzero(marked, size=len(gradient))
        result = result.at[rows].set(gradient.astype(x.dtype), mode="drop", unique_indices=True)
    return result.reshape(x.shape), partitions


@declare("dynamic_stitch")
def dynamic_stitch(*arrays: Array) -> Array:
    """From n index arrays and then n data arrays, one array with each slice at its index. Where
    an index repeats the last wins, and a row that none names is zero."""
    count, spare = divmod(len(arrays), 2)
    cause = f"expected index arrays and as many data arrays, got {len(arrays)} in all"
    require(count and not spare, "arrays", cause, OpStatus.BAD_INPUT)
    parts = []
    for indices, data in zip(arrays[:count], arrays[count:], strict=True):
        cause = f"expected integer indices, got {indices.dtype}"
        require(indices.dtype in INTS, "arrays", cause, OpStatus.BAD_ARGUMENTS)
        parts.append(_as_rows(data, indices, "arrays").astype(arrays[count].dtype))
        cause = f"slices of shapes {parts[0].shape[1:]} and {parts[-1].shape[1:]} differ"
        require(parts[-1].shape[1:] == parts[0].shape[1:], "arrays", cause)
    rows = jnp.concatenate([as_indices(indices.ravel()) for indices in arrays[:count]])
    length, updates = measured(jnp.max(rows, initial=-1)) + 1, jnp.concatenate(parts)
    blank = jnp.zeros((length, *updates.shape[1:]), updates.dtype)
    return set_rows(blank, checked_indices(rows, length, "arrays"), updates)
