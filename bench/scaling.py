"""Time and memory at ten times the elements, nodes or queued ops, compiling included. For Linux."""

import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np

import opfuse as of
from bench.memory import megabytes
from bench.timing import duration

_STEPS = (lambda x: x * 0.75, of.ops.tanh, lambda x: x + 0.25, of.ops.abs, of.ops.softsign)


def _irregular(x, count):
    """Ops in an order that never repeats, so that no part of the compiling is shared."""
    for choice in np.random.default_rng(0).integers(len(_STEPS), size=count):
        x = _STEPS[choice](x)
    return x


def elements(count):
    x = of.ones(count, "float32")
    float((np.tanh(x * 2 + 1) * x).sum())


def sorted_elements(count):
    np.asarray(np.sort(np.sin(of.arange(count, dtype="float32"))))


def nodes(count):
    """A graph that is built, saved, loaded and run."""
    graph = of.Graph()
    _irregular(graph.placeholder("x", (None,)), count).named("out")
    with tempfile.TemporaryDirectory() as folder:
        graph.save(path := Path(folder) / "model.fb")
        np.asarray(of.load(path).run({"x": np.ones(100, np.float32)}, ["out"])["out"])


def queued_ops(count):
    np.asarray(_irregular(of.ones(100, "float32"), count))


def measure(work, argument):
    float(of.ones(()) + 1)  # starts XLA
    before, start = megabytes("VmRSS"), time.perf_counter()
    work(argument)
    return time.perf_counter() - start, megabytes("VmHWM") - before


WORK = {elements: 10**7, sorted_elements: 10**6, nodes: 10**3, queued_ops: 10**4}

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for work, count in WORK.items():
            small, large = (pool.apply(measure, (work, n)) for n in (count, 10 * count))
            for n, (seconds, peak) in ((count, small), (10 * count, large)):
                print(f"{work.__name__:16}{n:>12,}{duration(seconds):>12}{peak:8.0f} MB")
