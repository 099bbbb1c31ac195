"""The precision scope, and the errors for a device that is not there."""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from jax import Array

import opfuse as of
from opfuse_lowering.declaration import define
from opfuse_lowering.precision import LEVELS
from tests.support.counting import counting
from tests.support.models import FIXTURE_CASES


def _level(x: Array) -> Array:
    """The position of the precision that it was traced with."""
    return x + LEVELS.index(jax.config.jax_default_matmul_precision)


def level_of(x):
    return of.runtime.dispatch.call(_LEVEL, {"x": x})


_LEVEL = define("level", _level)


@pytest.mark.parametrize("door", [level_of, of.jit(level_of), jax.jit(level_of)])
@pytest.mark.parametrize("make", [of.zeros, jax.numpy.zeros])
def test_an_op_has_the_precision_of_its_call(door, make):
    x = make((), "float32")
    before = door(x)
    with of.precision("default"):
        inside = door(x)
        with of.precision("high"):
            innermost = door(x)
    assert [float(y) for y in (before, inside, innermost, door(x))] == [0, 2, 1, 0]


def test_precision_is_private_to_the_thread():
    x = of.zeros((), "float32")
    with ThreadPoolExecutor(1) as other, of.precision("default"):
        assert other.submit(float, level_of(x)).result() == 2
        assert float(other.submit(level_of, x).result()) == 0


def test_a_graph_compiles_once_for_each_precision():
    case = FIXTURE_CASES["convolutional"]
    graph, feeds = case.load(), case.arrays("inputs")
    lower = jax.jit(graph.function("out")).lower
    graph.run(feeds, "out")
    assert "HIGHEST" in lower(graph.variables, feeds).as_text()
    with of.precision("default"), counting() as counts:
        assert "HIGHEST" not in lower(graph.variables, feeds).as_text()
        graph.run(feeds, "out")
        graph.run(feeds, "out")
    assert counts.compiles == 1


def test_a_scope_that_would_do_nothing_is_refused():
    with pytest.raises(of.OpError, match="expected one of 'highest'"):
        of.precision("fast")

    @of.jit
    def scoped(x):
        with of.precision("default"):
            return x @ x

    with pytest.raises(of.OpError, match="enter the block around the call"):
        scoped(of.eye(2))


@pytest.mark.parametrize("name", ["cuda:99", "cpu:99", "abacus", "cpu:-1", 3])
def test_an_absent_device_is_named(name):
    for ask in (
        lambda: of.zeros(3, device=name),
        lambda: of.array(np.ones(3)).to(name),
        lambda: of.default_device(name),
        lambda: of.load(FIXTURE_CASES["dense"].path, device=name),
    ):
        with pytest.raises(of.OpError, match=f"device: .*{name}"):
            ask()
