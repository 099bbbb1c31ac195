import jax
import numpy as np
import pytest

import opfuse as of
from tests.graph.building.flows import FLOWS, Python, W, X, built
from tests.support.counting import counting


@pytest.mark.parametrize("flow", FLOWS, ids=lambda flow: flow.__name__)
def test_results_and_gradients_are_those_of_plain_python(flow, tmp_path):
    built(flow).save(tmp_path / "model.fb")
    graph = of.load(tmp_path / "model.fb")
    for n in np.int32([1, 3]):
        feeds = {"x": X, "n": n}
        with counting() as counts:
            out = graph.run(feeds, "out")["out"]
        assert counts.launches == 1
        np.testing.assert_allclose(out, flow(Python(), X, W, n), 1e-5)
        wanted = jax.grad(lambda w, n=n: flow(Python(), X, w, n).sum())(W)
        np.testing.assert_allclose(graph.gradients(feeds, loss="out")["w"], wanted, 1e-5)


def test_a_loop_may_change_a_shape():
    graph = of.Graph()
    x = graph.placeholder("x", (2, 2))
    grown = graph.while_loop(lambda y: of.ops.size(y) < 12, lambda y: of.ops.concat(y, x), x)
    assert grown.shape == (None, 2)
    np.testing.assert_array_equal(graph.run({"x": X}, grown)[grown.name], np.tile(X, (3, 1)))


def test_the_branch_that_is_not_taken_cannot_fail():
    graph = of.Graph()
    x, i = graph.placeholder("x", (2, 2)), graph.placeholder("i", (), "int32")
    graph.cond(i < 2, lambda: x[i], lambda: x[0] * 0).named("row")
    assert np.asarray(graph.run({"x": X, "i": 7})["row"]).tolist() == [0, 0]


def test_each_pass_draws_anew():
    graph = of.Graph()

    def body(i, previous, current):
        return i + 1, current, graph.op("random_normal", (8,))

    _, *draws = graph.while_loop(lambda i, *_: i < 2, body, (0, [0.0] * 8, [0.0] * 8))
    first, second = graph.run({}, draws).values()
    assert np.all(np.asarray(first) != np.asarray(second))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda g, x: g.cond(x, lambda: x, lambda: x), "predicate of one element"),
        (lambda g, x: g.cond(True, lambda: x, lambda: (x, x)), "1 results and the other 2"),
        (lambda g, x: g.cond(True, lambda: x, lambda: x > 0), "branches give .*float32.*bool"),
        (lambda g, x: g.cond(True, lambda: None, lambda: x), "return"),
        (lambda g, x: g.while_loop(lambda y: True, lambda y: y > 0, x), "the body turns"),
        (lambda g, x: g.while_loop(lambda y: True, lambda y: (y, y), x), "2 values for 1"),
        (
            lambda g, x: g.while_loop(lambda y: True, lambda y: y @ np.ones((3, 3), "f4"), x),
            "matmul",
        ),
    ],
)
def test_a_refused_branch_or_loop_adds_nothing(action, message):
    graph = of.Graph()
    with pytest.raises(of.OpError, match=message):
        action(graph, graph.placeholder("x", (2, 2)))
    assert (graph.model.nodes, list(graph.model.variables)) == ([], ["x"])


def test_a_value_cannot_leak_from_its_branch():
    graph, leaked = of.Graph(), []
    x = graph.placeholder("x", (2, 2))
    graph.cond(x.sum() > 0, lambda: leaked.append(x * 2) or x, lambda: x)
    with pytest.raises(of.OpError, match="only inside its branch or loop"):
        leaked[0] + 1
