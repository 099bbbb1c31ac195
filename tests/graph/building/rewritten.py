"""Calls that ND4J would compute otherwise as single nodes. Each takes floats x and integers n."""

import numpy as np

import opfuse as of
from opfuse import ops

FEEDS = {
    "x": np.random.default_rng(0).normal(size=(2, 3, 4)).astype("float32"),
    "n": np.arange(-12, 12, dtype="int32").reshape(2, 3, 4),
}
DIVISORS = np.int32([2, -2, 5, -7])

CALLS = {
    "biased variance": lambda x, n: ops.reduce_variance(x, (0, -1)),
    "biased var": lambda x, n: ops.var(x, 1, True, bias_corrected=False),
    "var of integers": lambda x, n: ops.var(n, 1),
    "biased deviation of integers": lambda x, n: ops.reduce_stdev(n, 1),
    "negative axes of a sum": lambda x, n: ops.reduce_sum(x, (-1, -3)),
    "negative axes of a permutation": lambda x, n: ops.permute(x, (-1, 0, 1)),
    "floordiv by a number": lambda x, n: ops.floordiv(n, 5),
    "floordiv by a negative number": lambda x, n: ops.floordiv(n, -5),
    "floordiv by an array": lambda x, n: ops.floordiv(n, DIVISORS),
    "floordiv of a number": lambda x, n: ops.floordiv(-30, ops.add(ops.multiply(n, 2), 1)),
    "tanderivative": lambda x, n: ops.tanderivative(x),
    "elu_derivative": lambda x, n: ops.elu_derivative(x, 0.5),
    "scaled_add": lambda x, n: ops.scaled_add(x, 2.0, 0.5),
    "scaled_add of integers": lambda x, n: ops.scaled_add(n, DIVISORS, 3),
    "bool_and with a number": lambda x, n: ops.bool_and(ops.relu(x), 2.0),
    "bool_and of bools": lambda x, n: ops.bool_and(ops.greater(x, 0), True),
    "argamin": lambda x, n: ops.argamin(n, 2),
    "roll": lambda x, n: ops.roll(x, (-4, 1), (1, -1)),
    "backward slice": lambda x, n: ops.strided_slice(x, (0, 3), (0, 0), (1, -2), ellipsis_mask=1),
    "Assert": lambda x, n: ops.Assert(ops.less(x, 9.0)),
    "Assert of integers": lambda x, n: ops.Assert(ops.add(n, 20)),
}


def built(call):
    """A graph whose "out" is the call's result, for any number of rows."""
    graph = of.Graph()
    values = [graph.placeholder(name, (None, 3, 4), x.dtype) for name, x in FEEDS.items()]
    call(*values).named("out")
    return graph
