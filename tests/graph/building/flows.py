"""Graphs with branches and loops, each written once for a graph and for plain Python."""

import numpy as np

import opfuse as of

X = np.float32([[0.5, -1.0], [2.0, 0.25]])
W = np.float32([[0.5, 0.25], [-0.75, 1.0]])


class Python:
    """The methods of a graph, run at once on NumPy or JAX arrays."""

    def cond(self, predicate, if_true, if_false, *operands):
        return (if_true if predicate else if_false)(*operands)

    def while_loop(self, test, body, values):
        while test(*values):
            values = body(*values)
        return values


def branch(g, x, w, n):
    return g.cond(n > 2, lambda a: a @ w, lambda a: a - 1, x)


def branch_of_constants(g, x, w, n):
    scale, kept = g.cond(n > 2, lambda: (2.0, x), lambda: (x.sum(), w))
    return kept * scale * w


def nested_branches(g, x, w, n):
    return g.cond(
        n > 0,
        lambda: g.cond(x.sum() > n.astype("float32"), lambda: x * w, lambda: w),
        lambda: x + w,
    )


def loop(g, x, w, n):
    return g.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y @ w + x), (0, x))[1]


def loop_in_branch(g, x, w, n):
    return g.cond(n > 2, lambda: loop(g, x, w, n), lambda: x * w)


def branch_in_loop(g, x, w, n):
    def body(i, y):
        return i + 1, g.cond(i % 2 == 0, lambda: y * w, lambda: y + x)

    return g.while_loop(lambda i, y: i < n, body, (0, x))[1] * w


def nested_loops(g, x, w, n):
    def body(i, y):
        return i + 1, g.while_loop(lambda j, z: j < n, lambda j, z: (j + 1, z * w + x), (0, y))[1]

    return g.while_loop(lambda i, y: i < n, body, (0, w))[1]


def loop_that_indexes(g, x, w, n):
    return g.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * x[i]), (0, w))[1]


def loop_of_invariants(g, x, w, n):
    def body(i, y, z):
        return i + 1, y * (w * 2) + z + g.cond(n > 2, lambda: x, lambda: w), w

    return g.while_loop(lambda i, y, z: i < n * 2 - 1, body, (0, x, x))[1]


FLOWS = [
    branch, branch_of_constants, nested_branches, loop, loop_in_branch, branch_in_loop,
    nested_loops, loop_that_indexes, loop_of_invariants,
]  # fmt: skip


def built(flow):
    graph = of.Graph()
    x, n = graph.placeholder("x", (2, 2)), graph.placeholder("n", (), "int32")
    flow(graph, x, graph.variable("w", W), n).named("out")
    return graph
