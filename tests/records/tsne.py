import numpy as np

from tests.support.differences import difference
from tests.support.records import NUMERIC_DTYPES, Sample, record


def graph(draw, count):
    """Node i leads to itself or its successor, and to its predecessor or another node."""
    nodes = np.arange(count)
    targets = np.stack([nodes + nodes % 2, nodes - 1 - 2 * (nodes % 3 == 0)], axis=1) % count
    starts = np.arange(count + 1, dtype="int32") * 2
    return [starts, targets.ravel().astype("int32"), draw.positive(2 * count)]


def edges(starts, columns, values, count):
    for row in range(count):
        for edge in range(starts[row], starts[row + 1]):
            yield row, columns[edge], values[edge]


def edge_forces(starts, columns, values, points, count):
    forces = np.zeros(points.shape)
    for row, column, value in edges(starts, columns, values, count):
        offset = points[row] - points[column]
        forces[row] += value * offset / (1 + offset @ offset)
    return forces


def symmetrized(starts, columns, values, count):
    rows = [{} for _ in range(count)]
    for row, column, value in edges(starts, columns, values, count):
        rows[row][column] = rows[row].get(column, 0) + value / 2
        rows[column][row] = rows[column].get(row, 0) + value / 2
    return (
        np.cumsum([0, *map(len, rows)])[None],
        np.array([[column for row in rows for column in row]]),
        np.array([[value for row in rows for value in row.values()]]),
    )


UNCHECKED = difference(
    "`barnes_edge_forces` and `barnes_symmetrized` with an edge to no node",
    nd4j="Reads outside the array.",
    ours="Raises `OpError`.",
)


def stray_edge(draw, *points):
    starts, columns, values = graph(draw, 5)
    inputs = [starts, columns + 1, values, *points]
    return [Sample(inputs, [5], error="columns: expected below 5", nd4j_differs=UNCHECKED)]


record(
    "barnes_edge_forces",
    edge_forces,
    lambda draw: [
        Sample([*graph(draw, draw.n), draw(draw.n, 2)], [draw.n]),
        Sample([*graph(draw, 5), draw(5, 3)], [2]),
    ],
    bad=lambda draw: stray_edge(draw, draw(5, 2)),
)
record(
    "barnes_symmetrized",
    symmetrized,
    lambda draw: [Sample(graph(draw, draw.n + 5), [draw.n + 5])],
    bad=stray_edge,
)


def gains(gains, gradient, step):
    return np.maximum(np.where(np.sign(gradient) == np.sign(step), gains * 0.8, gains + 0.2), 0.01)


record("barnes_gains", gains, lambda draw: [Sample([draw(draw.n, 4) for _ in range(3)])])
record(
    "cell_contains",
    lambda centre, width, point, dimensions: (abs(point - centre) <= width)[:dimensions].all(),
    lambda draw: [
        Sample([draw(draw.n), draw(draw.n, low=4.5, high=5), draw(draw.n)], [draw.n]),
        *(
            Sample([np.array(x, draw.dtype) for x in ([1, 1], [1, 1], [2, 3])], [count])
            for count in (1, 2)
        ),
    ],
    dtypes=NUMERIC_DTYPES[:6],
)

difference(
    "`knn_mindistance`",
    nd4j="Ignores a coordinate above the box, and measures one below it from 1.",
    ours="The distance to the box.",
    ops="knn_mindistance",
)
record(
    "knn_mindistance",
    lambda point, low, high: np.linalg.norm(point - np.clip(point, low, high)),
    lambda draw: [Sample([draw(draw.n) * 2, draw(draw.n, high=-1) / 2, draw.positive(draw.n) / 2])],
    bad=lambda draw: [Sample([draw(3), draw(2), draw(3)], error="lowest: expected as many")],
)
