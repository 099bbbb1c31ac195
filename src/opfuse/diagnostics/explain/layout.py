"""Placing boxes and arrows, with Graphviz's `dot`. It is given only numbers, never a name."""

import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_POINTS_PER_INCH = 72
# Each level that an arrow crosses costs as much as a box, so longer ones are left out.
_MAX_SPAN = 12
_MAX_CURVED_EDGES = 600

_lock = threading.Lock()  # Graphviz keeps global state

Size = tuple[float, float]


class Layout(NamedTuple):
    width: float
    height: float
    corners: list[tuple[float, float]]  # the top left of each box
    arrows: list[tuple[int, int, str]]  # two boxes, and the SVG path between them


def lay_out(sizes: Sequence[Size], edges: Iterable[tuple[int, int]], gap: float) -> Layout:
    """Boxes of these sizes in levels from the top down, `gap` apart."""
    import pygraphviz  # its libraries are large, and only a page needs them

    if not sizes:
        return Layout(0, 0, [], [])
    drawn = _short_edges(len(sizes), edges)
    with _lock:
        graph = pygraphviz.AGraph(
            directed=True,
            nodesep=gap / _POINTS_PER_INCH,
            ranksep=gap / _POINTS_PER_INCH,
            splines="spline" if len(drawn) <= _MAX_CURVED_EDGES else "line",
            nslimit=4,
            pack=int(gap),
            packmode="array_it4",
        )
        graph.node_attr.update(shape="box", fixedsize=True, label="")
        graph.edge_attr.update(arrowhead="none")
        for number, size in enumerate(sizes):
            inches = [length / _POINTS_PER_INCH for length in size]
            graph.add_node(number, width=inches[0], height=inches[1])
        for (source, target), span in drawn.items():  # the main line runs straight
            graph.add_edge(source, target, weight=8 if span == 1 else 0)
        graph.layout("dot")
        left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

        def point(text: str) -> tuple[float, float]:
            x, y = map(float, text.split(","))
            return round(x - left, 1), round(top - y, 1)

        corners = []
        for number, (width, height) in enumerate(sizes):
            x, y = point(graph.get_node(number).attr["pos"])
            corners.append((x - width / 2, y - height / 2))
        arrows = []
        for edge in drawn:
            if route := graph.get_edge(*edge).attr["pos"]:
                start, *curve = (f"{x},{y}" for x, y in map(point, route.split()))
                arrows.append((*edge, f"M{start}C{' '.join(curve)}"))
        graph.close()
    return Layout(right - left, top - bottom, corners, arrows)


def _short_edges(count: int, edges: Iterable[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """The edges to draw, each with the number of levels that it spans."""
    levels, ordered = [0] * count, sorted(edges)
    for source, target in ordered:
        if source < target:
            levels[target] = max(levels[target], levels[source] + 1)
    spans = {(a, b): abs(levels[b] - levels[a]) for a, b in ordered}
    return {edge: span for edge, span in spans.items() if span <= _MAX_SPAN}
