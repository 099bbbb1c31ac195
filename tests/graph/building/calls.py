"""Each record's samples, built as graphs of one call."""

import numpy as np

import opfuse as of
from opfuse_lowering.parameters import Role


def build(record, sample, feed_all=False, trained=False):
    """The graph, its feeds and its results. Arrays are placeholders, or variables if `trained`.

    With `feed_all`, so are the shapes and axes that the sample gives as inputs.
    """
    graph, feeds, op = of.Graph(), {}, record.op

    def operand(name, value):
        if isinstance(value, tuple) and op.parameters[name].variadic:
            return tuple(operand(name, each) for each in value)
        is_array = isinstance(value, np.ndarray) and value.dtype.kind != "U"
        if not (is_array and (feed_all or op.parameters[name].role is Role.ARRAY)):
            return value
        key = f"in{len(graph.model.variables)}"
        if trained and value.dtype.kind == "f":
            return graph.variable(key, value)
        feeds[key] = value
        return graph.placeholder(key, value.shape, value.dtype)

    named = {name: operand(name, value) for name, value in op.decode(sample.arguments).items()}
    results = graph.op(record.name, **named)
    return graph, feeds, list(results) if isinstance(results, tuple) else [results]
