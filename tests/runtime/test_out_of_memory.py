"""After a launch that finds no memory, each array is right or says so, and later work goes on."""

import os
import subprocess
import sys

import numpy as np
import pytest

import opfuse as of
from opfuse.compiler.donation import MIN_DONATED_BYTES, MIN_SPARE_BYTES
from opfuse.compiler.executable import Executable

ROWS = MIN_SPARE_BYTES // 4  # large enough for the pool; its square takes a terabyte


def column(value):
    return of.array(np.full((ROWS, 1), value, "f4"))


def needing_scratch(x):
    """XLA allocates results at the call, but temporaries only when the launch begins."""
    return of.ops.cumsum(x * x.T, axis=1).max(axis=1, keepdims=True)


def out_of_memory():
    return pytest.raises((RuntimeError, of.OpError), match="Out of memory")


def failing_at_the_call():
    x = column(1)
    huge = x * x.T
    for _ in range(2):
        with out_of_memory():
            np.asarray(huge)
    assert np.asarray(x + 1).max() == 2


def failing_after_the_call():
    x = column(1)
    lost = of.jit(needing_scratch)(x)
    with out_of_memory():
        of.sync()
    of.sync()
    with out_of_memory():
        np.asarray(lost)
    del lost  # its buffer goes to the pool
    for _ in range(3):
        assert np.asarray(x * 3).max() == 3


def failing_in_fit():
    graph = of.Graph()
    y = graph.placeholder("x", (None, 1)) * graph.variable("w", np.ones((1, 1), "f4"))
    graph.loss_variables = of.ops.cumsum(y * y.T, axis=1).max()
    small, huge = {"x": np.ones((1, 1))}, {"x": np.ones((ROWS, 1))}
    graph.fit([small], config=of.training.Sgd(0.25))
    with out_of_memory() as caught:
        graph.fit([small, huge, small])
    assert "as it was after 2 iterations" in caught.value.__notes__[-1]
    assert graph.variables["w"].item() == 0.25
    graph.fit([small])
    assert (graph.variables["w"].item(), graph.training_config.iteration) == (0.125, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_real_failures_to_allocate():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "JAX_PLATFORMS": "cpu"}
    child = subprocess.run(
        [sys.executable, __file__], env=environment, capture_output=True, text=True, timeout=300
    )
    assert child.returncode == 0, child.stderr


@pytest.mark.parametrize("has_donated", [False, True])
def test_a_jitted_call_that_fails_keeps_its_argument_or_names_the_cause(has_donated, monkeypatch):
    def failing(self, arrays, scalars):
        if has_donated:
            arrays[0].delete()
        raise MemoryError("no room")

    increment, x = of.jit(lambda x: np.add(x, 1, out=x)), of.zeros(MIN_DONATED_BYTES, "f4")
    increment(x)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Executable, "__call__", failing)
        increment(x)
    if has_donated:
        with pytest.raises(of.OpError, match=r"no value.*no room"):
            np.asarray(x)
    else:
        assert np.asarray(increment(x)).max() == 2


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (1 << 38, 1 << 38))
    failing_at_the_call()
    failing_after_the_call()
    failing_in_fit()
