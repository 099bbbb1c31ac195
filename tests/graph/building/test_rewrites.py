"""Calls that ND4J would get wrong: rewritten with the same results, or refused when saved."""

import numpy as np
import pytest

import opfuse as of
from opfuse import ops
from tests.graph.building.rewritten import CALLS, FEEDS, built


@pytest.mark.parametrize("name", CALLS)
def test_a_rewritten_call_gives_what_the_op_gives(name, tmp_path):
    built(CALLS[name]).save(tmp_path / "model.fb")
    graph = of.load(tmp_path / "model.fb")
    assert graph.outputs == ["out"]
    wanted = CALLS[name](*FEEDS.values())
    np.testing.assert_allclose(graph.run(FEEDS)["out"], wanted, 1e-5, 1e-6, strict=True)


def test_a_rewritten_assertion_still_fails():
    with pytest.raises(of.OpError, match="the assertion failed"):
        built(lambda x, n: ops.Assert(n)).run(FEEDS)


@pytest.mark.parametrize(
    ("call", "shape", "message"),
    [
        (lambda x: ops.roll(x, 1, 0), (None, 3, 4), "roll misplaces elements"),
        (lambda x: x.sum((0, -1)), None, "declare the operand's rank"),
        (lambda x: ops.max_pool_with_argmax(x[None], (2, 2))[0], (2, 3, 4), "wrong positions"),
        (lambda x: ops.lstsq(x[0], x[1]), (2, 3, 4), "NaN for a wide matrix"),
        (lambda x: ops.histogram(x.astype("int32"), 3), (2, 3, 4), "cast them to floats"),
    ],
)
def test_a_call_with_no_rewrite_runs_but_is_not_saved(call, shape, message, tmp_path):
    graph = of.Graph()
    call(graph.placeholder("x", shape)).named("out")
    got = graph.run({"x": FEEDS["x"]}, "out")["out"]
    np.testing.assert_allclose(got, call(FEEDS["x"]), 1e-4, 1e-5)
    with pytest.raises(of.FormatError, match=message):
        graph.save(tmp_path / "model.fb")
    assert not list(tmp_path.iterdir())
