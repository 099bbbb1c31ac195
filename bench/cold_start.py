"""Whole processes: importing, and running LeNet once from the command line and in a JVM."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench import peers
from bench.timing import duration
from bench.workloads.networks import models
from tests.nd4j.oracle import Nd4j

ROUNDS = 7


def python(*arguments, **environment):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | environment
    return lambda: subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)


def in_a_jvm(work, expected):
    def run():
        with Nd4j() as nd4j:
            result = nd4j.run_graph(work.path, work.feeds(), ["out"])["out"]
        np.testing.assert_allclose(result, np.load(expected), atol=1e-5)

    return run


def processes(folder):
    ways = {
        "import jax": python("-c", "import jax"),
        "import opfuse": python("-c", "import opfuse"),
    }
    for work in (work for work in models(int) if work.name == "LeNet, batch 64"):
        feed, out = folder / "in.npz", folder / "out.npy"
        np.savez(feed, **work.feeds())
        run = "-m", "opfuse", "run", work.path, "--feed", feed, "--output", "out", "--save", out
        ways["opfuse run, compiling"] = python(*run, JAX_ENABLE_COMPILATION_CACHE="false")
        ways["opfuse run, again"] = python(*run, XDG_CACHE_HOME=str(folder))
        if peers.available(["nd4j"])[1:]:
            ways["a JVM with ND4J"] = in_a_jvm(work, out)
    return ways


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # Every contender gets bytecode, as it would from pip.
        os.environ |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        ways = processes(Path(folder))
        # The first round fills the caches of the system, of Python and of the JVM's native code.
        _, *rounds = ([seconds(run) for run in ways.values()] for _ in range(ROUNDS + 1))
    for name, times in zip(ways, zip(*rounds, strict=True), strict=True):
        print(f"{name:24}{duration(statistics.median(times)):>10}")
