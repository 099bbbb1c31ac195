"""Real ND4J, timed inside its JVM, in each build that this CPU runs."""

import atexit
import os
from functools import cache

import numpy as np

from bench.timing import Contender
from bench.workloads.chains import Y
from tests.nd4j.oracle import Nd4j, Nd4jCrash, Nd4jRefusal, legacy_step

# ND4J's legacy ops are its fastest: by family and number, for a scalar and for an array operand.
_BINARY = {
    "add": (0, 0),
    "subtract": (1, 6),
    "multiply": (2, 3),
    "divide": (3, 2),
    "maximum": (6, 7),
}
_OTHER = {
    "abs": ("transform_same", 0),
    "sqrt": ("transform_float", 1),
    "tanh": ("transform_strict", 29),
    "sum": ("reduce_same", 0),
    "max": ("reduce_same", 1),
}


@cache
def builds():
    threads = len(os.sched_getaffinity(0))
    oracles = {"ND4J": Nd4j(threads, timeout=600), "ND4J, oneDNN": Nd4j.with_onednn(threads)}
    for oracle in oracles.values():
        atexit.register(oracle.close)
    return oracles


def for_single_ops():
    """It is cut off after a few seconds, since some of its ops would take minutes."""
    oracle = Nd4j(len(os.sched_getaffinity(0)), timeout=3)
    atexit.register(oracle.close)
    return oracle


_timers = []


def timed(name, start, read=lambda result: result):
    """The contender for a timer, unless ND4J cannot run the workload."""
    try:
        _timers.append(start())
    except (Nd4jRefusal, Nd4jCrash) as error:
        print(f"  {name} cannot run this: {str(error).splitlines()[0][:100]}")
        return
    yield Contender(name, _timers[-1].sample, read(_timers[-1].result))


def release():
    while _timers:
        _timers.pop().close()


def chain(work):
    x, y = work.inputs()
    steps = []
    for op, operand in work.steps:
        if operand is None:
            steps.append(legacy_step(*_OTHER[op]))
        elif operand == Y:
            steps.append(legacy_step("pairwise_transform", _BINARY[op][1], y))
        else:
            steps.append(legacy_step("scalar", _BINARY[op][0], np.array(operand, x.dtype)))
    if work.reduction:
        steps.append(legacy_step(*_OTHER[work.reduction[0]], dimensions=[work.reduction[1]]))
    oracle = builds()["ND4J"]
    yield from timed(
        "ND4J" + ", panic" * work.panic,
        lambda: oracle.time_chain(x, steps, work.in_place, panic=work.panic, warm_up=1.0),
    )


def network(work):
    for name, oracle in builds().items():
        yield from timed(
            name + ", panic" * work.panic,
            lambda oracle=oracle: oracle.time_inference(
                work.path, work.feeds(), ["out"], panic=work.panic
            ),
            lambda outputs: outputs["out"],
        )


def training(work):
    for name, oracle in builds().items():
        yield from timed(
            name + ", panic" * work.panic,
            lambda oracle=oracle: oracle.time_training(work.path, work.feeds(), panic=work.panic),
            work.update,
        )
