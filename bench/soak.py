"""Whether memory stays flat while every way to run ops meets shapes that never repeat. For Linux.

The large caches take about 1,600 shapes to fill, and the first two thirds must get that far.
"""

import argparse
import itertools
import statistics
import sys
import time
import warnings
from typing import NamedTuple

import jax
import numpy as np

import opfuse as of
from bench.memory import megabytes
from opfuse.compiler.residue import map_count

SAMPLES = 30
FLAT = 0.02  # the growth over the last third that counts as none, as a part of the whole
WIDTH, MAX_LENGTH = 4, 256  # shapes enough for over an hour


class Sample(NamedTuple):
    seconds: float
    shapes: int
    compiles: int
    megabytes: float
    maps: int  # compiled code takes them, and Linux gives a process only so many


def shapes():
    """In no order, since XLA makes more kernels for longer axes."""
    for index in np.random.default_rng(0).permutation(MAX_LENGTH**2).tolist():
        yield index // MAX_LENGTH + 1, index % MAX_LENGTH + 1, WIDTH


def doors():
    """Functions of an array, one for each way to run ops."""
    graph = of.Graph()
    x = graph.placeholder("x", (None, None, WIDTH))
    out = of.ops.tanh(x * graph.variable("w", np.ones(WIDTH, "float32"))).named("out")
    graph.loss_variables = out.mean()
    graph.training_config = of.training.Adam(1e-3)
    jitted = of.jit(lambda x: (x * x - 1.0).max(axis=0))

    def queued(data):
        for _ in range(2):  # op by op, and then fused
            x = of.array(data)
            x += 1.0
            np.asarray(x.sum(axis=1))

    return [
        queued,
        lambda data: of.ops.sigmoid(jax.device_put(data)),
        lambda data: np.asarray(of.execute("reduce_mean", [of.array(data)], iargs=[1])[0]),
        lambda data: jitted(of.array(data)),
        lambda data: graph.run({"x": data}, "out"),
        lambda data: graph.fit({"x": data}),
    ]


def soak(seconds):
    """Samples at even intervals."""
    started, work = time.monotonic(), zip(itertools.count(1), shapes(), itertools.cycle(doors()))
    for interval in range(1, SAMPLES + 1):
        for count, shape, door in work:
            door(np.ones(shape, "float32"))
            if (elapsed := time.monotonic() - started) >= seconds * interval / SAMPLES:
                yield Sample(elapsed, count, of.stats().compiles, megabytes("VmRSS"), map_count())
                break


def growth(samples, field):
    """How much the trend of a field rises over the last third, as a part of its mean."""
    last = samples[-len(samples) // 3 - 1 :]
    values = [getattr(sample, field) for sample in last]
    slope, _ = statistics.linear_regression([sample.seconds for sample in last], values)
    return slope * (last[-1].seconds - last[0].seconds) / statistics.mean(values)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    warnings.simplefilter("ignore", of.RecompileWarning)
    samples = []
    print(*(f"{field:>10}" for field in Sample._fields))
    for sample in soak(parser.parse_args().minutes * 60):
        print(*(f"{value:10.0f}" for value in sample), flush=True)
        samples.append(sample)
    memory, maps = growth(samples, "megabytes"), growth(samples, "maps")
    print(f"Over the last third, memory changed by {memory:+.1%} and maps by {maps:+.1%}.")
    return int(max(memory, maps) > FLAT)


if __name__ == "__main__":
    sys.exit(main())
