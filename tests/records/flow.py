import numpy as np

from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, Sample, record

difference(
    "`Switch`, `Merge`, `Enter`, `Exit`, `LoopCond`, `NextIteration`, `expose`, `noop`",
    nd4j="Runs them only as nodes of a graph.",
    ours="Also runs each alone. The untaken output of `Switch` is then zeros.",
    ops="Switch Merge Enter Exit LoopCond NextIteration expose noop",
)
difference(
    "`Assert`",
    nd4j="Tests element 0, and leaves its output unwritten.",
    ours="Tests every element, and returns the condition.",
    ops="Assert",
)


def one(draw):
    return [Sample([draw(draw.n, 2)]), Sample([draw()])]


def two(draw):
    return [Sample([draw(draw.n, 2), draw(3)])]


def none(draw):
    return [Sample([], error="inputs: expected at least 1")]


for name in ("Enter", "Exit", "LoopCond", "NextIteration"):
    record(name, lambda x: x, one, bad=none, dtypes=ALL_DTYPES)

record(
    "stop_gradient",
    lambda x: x,
    one,
    bad=none,
    dtypes=ALL_DTYPES,
    gaps={"gradient": "its gradient is zero by design"},
)
record("expose", lambda *arrays: arrays, two, bad=none, dtypes=ALL_DTYPES)
record("Merge", lambda first, *others: first, two, bad=none, dtypes=ALL_DTYPES)
record("noop", lambda *arrays: False, lambda draw: [*two(draw), Sample([])], dtypes=ALL_DTYPES)
record(
    "Switch",
    lambda x, predicate: (np.zeros_like(x), x) if predicate else (x, np.zeros_like(x)),
    lambda draw: [Sample([draw(draw.n, 2), np.array(side)]) for side in (True, False, [3])],
    bad=lambda draw: [Sample([draw(2), draw.bools(2)], error="predicate: expected one element")],
    dtypes=ALL_DTYPES,
)
record(
    "Assert",
    lambda condition: condition,
    lambda draw: [Sample([np.ones(draw.n, draw.dtype)]), Sample([np.array(True), draw(2)])],
    bad=lambda draw: [Sample([np.array([True, False])], error="the assertion failed")],
    dtypes=("bool", "int32", "float32"),
)
