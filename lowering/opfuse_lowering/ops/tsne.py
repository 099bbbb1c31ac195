"""The steps of Barnes-Hut t-SNE and of a k-d tree search. Graphs are in compressed rows."""

import jax.numpy as jnp

from opfuse_lowering import (
    FLOATS,
    INTS,
    NUMERIC,
    Array,
    check,
    declare,
    measured,
    numerics,
    ordering,
    require,
    require_rank,
    require_shape,
)
from opfuse_lowering.accumulation import add_rows
from opfuse_lowering.ops.reduced_norms import root
from opfuse_lowering.requirements import shaped_like

_GRAPH = {"row_starts": INTS, "columns": INTS}


def _edges(
    row_starts: Array, columns: Array, values: Array, count: int, nodes: int
) -> tuple[Array, Array, Array]:
    """The source, target and value of each edge. Those outside the first `count` rows lead from
    node `nodes`, which does not exist, to node 0."""
    cause = f"expected from 0 to {min(row_starts.size - 1, nodes)} rows, got {count}"
    require(0 <= count < row_starts.size and count <= nodes, "count", cause)
    size = min(columns.size, values.size)
    starts, targets = row_starts.ravel()[: count + 1].astype(int), columns.ravel()[:size]
    in_order = jnp.diff(starts, prepend=0, append=size) >= 0
    check(in_order, "row_starts", f"expected rising positions among the {size} edges")
    sources = jnp.searchsorted(starts, jnp.arange(size), side="right").astype(int) - 1
    is_used = (sources >= 0) & (sources < count)
    targets = jnp.where(is_used, targets.astype(int), 0)
    check(~is_used | ((targets >= 0) & (targets < nodes)), "columns", f"expected below {nodes}")
    return jnp.where(is_used, sources, nodes), targets, values.ravel()[:size]


@declare(
    "barnes_edge_forces",
    iargs="count |",
    dtypes={**_GRAPH, "values": FLOATS, "points": FLOATS},
    widen=True,
)
def barnes_edge_forces(
    row_starts: Array, columns: Array, values: Array, points: Array, count: int | None = None
) -> Array:
    """For the first `count` points, the sum over their edges of value * d / (1 + |d|²).

    d is the point less its neighbour.
    """
    require_rank(points, "points", 2)
    count = row_starts.size - 1 if count is None else count
    sources, targets, values = _edges(row_starts, columns, values, count, len(points))
    if not points.size:
        return points
    is_used = (sources < len(points))[:, None]
    offsets = jnp.where(is_used, points.at[sources].get(mode="clip") - points[targets], 0)
    forces = offsets * (values / (1 + (offsets**2).sum(axis=1)))[:, None]
    return add_rows(jnp.zeros_like(points), sources, forces)


@declare("barnes_symmetrized", iargs="count |", dtypes={**_GRAPH, "values": NUMERIC}, widen=True)
def barnes_symmetrized(
    row_starts: Array, columns: Array, values: Array, count: int | None = None
) -> tuple[Array, Array, Array]:
    """The row starts, columns and values of (P + P.T) / 2, each as one row."""
    count = row_starts.size - 1 if count is None else count
    sources, targets, values = _edges(row_starts, columns, values, count, count)
    require(sources.size, "columns", "the graph has no edges")
    codes, mirrored = sources * count + targets, targets * count + sources
    order = ordering.argsort(codes)
    mirrors = order.at[jnp.searchsorted(codes[order], mirrored)].get(mode="clip")
    is_mutual = codes[mirrors] == mirrored
    totals = values + jnp.where(is_mutual, values[mirrors], 0)
    # An edge writes both its directions, so of a mutual pair only the earlier writes.
    writes = (sources < count) & (~is_mutual | (sources <= targets))
    is_written = jnp.stack([writes, writes & (sources != targets)], axis=1).ravel()
    ends = jnp.stack([sources, targets], axis=1)
    rows = jnp.where(is_written, ends.ravel(), count)
    size = measured(is_written.sum())
    require(size, "row_starts", "the graph has no edges")
    entries = ordering.argsort(rows)[:size]
    return (
        jnp.searchsorted(rows[entries], jnp.arange(count + 1)).astype(row_starts.dtype)[None],
        ends[:, ::-1].ravel()[entries].astype(row_starts.dtype)[None],
        (totals[entries // 2] / 2).astype(values.dtype)[None],
    )


@declare("barnes_gains", dtypes=FLOATS, widen=True, in_place=True)
def barnes_gains(gains: Array, gradient: Array, step: Array) -> Array:
    """Gains up by 0.2 where gradient and step differ in sign, else down a fifth; 0.01 at least."""
    require_shape(gradient, "gradient", gains.shape)
    require_shape(step, "step", gains.shape)
    changed = jnp.where(jnp.sign(gradient) != jnp.sign(step), gains + 0.2, gains * 0.8)
    return numerics.maximum(changed, 0.01)


@declare("cell_contains", iargs="dimensions |", dtypes=NUMERIC)
def cell_contains(
    centre: Array, width: Array, point: Array, dimensions: int | None = None
) -> Array:
    """Whether `point` is within `width` of `centre` in each of the first `dimensions`."""
    dimensions = point.size if dimensions is None else dimensions
    low, high = centre - width, centre + width
    most = min(low.size, point.size)
    require(0 <= dimensions <= most, "dimensions", f"expected 0 to {most}, got {dimensions}")
    low, high, point = (x.ravel()[:dimensions] for x in (low, high, point))
    return ((low <= point) & (point <= high)).all()


@declare("knn_mindistance", dtypes=FLOATS, widen=True)
def knn_mindistance(point: Array, lowest: Array, highest: Array) -> Array:
    """The distance from `point` to the box between the corners `lowest` and `highest`."""
    below = shaped_like(lowest, "lowest", point.shape) - point
    above = point - shaped_like(highest, "highest", point.shape)
    return root((numerics.maximum(numerics.maximum(below, above), 0) ** 2).sum())
