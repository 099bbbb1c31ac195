"""Models put together node by node, with control flow laid out as ND4J lays it out."""

import itertools

import numpy as np

import opfuse as of
from opfuse.compiler.buffers import on_device
from opfuse.graph.model import Kind, Model, Node, OpType, Variable


class Sketch:
    """Each method adds nodes or variables, and returns the names of its results."""

    def __init__(self):
        self.model, self._numbers = Model(), itertools.count()

    def graph(self):
        return of.Graph(self.model)

    def _variable(self, name, kind, dtype=None, shape=None, **details):
        name = name or f"v{next(self._numbers)}"
        self.model.variables[name] = Variable(name, kind, dtype, shape, **details)
        return name

    def placeholder(self, name, dtype="float32", shape=None):
        return self._variable(name, Kind.PLACEHOLDER, np.dtype(dtype), shape)

    def constant(self, value, dtype=None, name=None, kind=Kind.CONSTANT, **details):
        array = np.array(value, dtype)
        name = self._variable(name, kind, array.dtype, **details)
        self.model.arrays[name] = array if array.dtype.kind == "U" else on_device(array)
        return name

    def variable(self, name, value, dtype="float32"):
        return self.constant(value, dtype, name, Kind.VARIABLE)

    def op(self, op_name, *inputs, name=None, count=None, dtype=None, **details):
        """A Python int among `inputs` is an int32 constant, and a float a float32 one."""
        name = name or f"{op_name}_{next(self._numbers)}"
        inputs = [
            x if isinstance(x, str) else self.constant(x, "f4" if isinstance(x, float) else "i4")
            for x in inputs
        ]
        outputs = [name, *(f"{name}:{index}" for index in range(1, count or 1))]
        for output in outputs:
            self._variable(output, Kind.ARRAY, dtype and np.dtype(dtype))
        self.model.nodes.append(Node(name, op_name, tuple(inputs), tuple(outputs), **details))
        return outputs if count else name

    def logic(self, role, *inputs, **details):
        return self.op(role, *inputs, op_type=OpType.LOGIC, **details)

    def switch(self, value, predicate):
        return self.logic("switch", value, predicate, count=2)

    def cond(self, predicate, if_true, if_false, *values, name=None):
        sides = [self.switch(value, predicate) for value in values]
        results = if_true(*(side[1] for side in sides)), if_false(*(side[0] for side in sides))
        return self.logic("merge", *results, name=name)

    def loop(self, test, body, values, invariants=()):
        """`test` and `body` take the loop variables, then the invariants."""
        frame = f"frame_{next(self._numbers)}"
        entered = [self.logic("enter", value, sargs=(frame,)) for value in (*values, *invariants)]
        returns = [f"{frame}/next_{index}" for index in range(len(values))]
        merges = [self.logic("merge", *pair) for pair in zip(entered, returns, strict=False)]
        fixed = entered[len(values) :]
        predicate = test(*merges, *fixed)
        sides = [self.switch(merge, predicate) for merge in merges]
        for name, result in zip(returns, body(*(side[1] for side in sides), *fixed), strict=True):
            self.logic("next_iteration", result, name=name)
        return [self.logic("exit", side[0]) for side in sides]

    def repeat(self, count, body, values, invariants=()):
        """A loop of `count` passes, whose `body` takes the pass's number first."""
        width = len(values)
        return self.loop(
            lambda i, *rest: self.op("less", i, rest[width]),
            lambda i, *rest: [self.op("add", i, 1), *body(i, *rest[:width], *rest[width + 1 :])],
            [0, *values],
            [count, *invariants],
        )[1:]


def run(graph, output, **feeds):
    return np.asarray(graph.run(feeds, [output])[output])


def cost(function):
    """The launches and the compiles that a call makes."""
    before = of.stats()
    function()
    return of.stats().launches - before.launches, of.stats().compiles - before.compiles
