"""Panic in graphs: nodes, branches and loop bodies."""

import numpy as np
import pytest

import opfuse as of
from tests.support.counting import counting
from tests.support.models import FIXTURE_CASES


def panic_of(function, *arguments, **options):
    with pytest.raises(of.PanicError) as raised, of.panic(**options):
        function(*arguments)
    return raised.value.op, raised.value.location, raised.value.count


def test_node_is_named_and_can_be_exempt_at_any_run(s):
    s.op("tanh", s.op("exp", s.placeholder("x"), name="grown"), name="out")
    graph, feeds = s.graph(), {"x": [1, 100, 200]}
    for _ in range(2):
        assert graph.run(feeds)["out"][1] == 1
        assert panic_of(graph.run, feeds) == ("exp", "grown", 2)
    assert panic_of(graph.run, feeds, exempt="grown") == ("tanh", "out", 2)
    with of.panic(exempt=["grown", "tanh"]):
        assert graph.run(feeds)["out"][1] == 1


def test_equal_graphs_keep_their_own_node_names(s):
    for name in ("first", "second"):
        s.repeat(2, lambda i, v, name=name: [s.op("log", v, name=name)], [s.placeholder("x")])
        out = s.model.nodes[-1].name
        assert panic_of(s.graph().run, {"x": [1.0]}, [out]) == ("log", name, 1)


def test_value_hidden_within_a_late_pass_of_a_loop(s):
    def body(i, v):
        s.op("exp", s.op("multiply", v, 10.0, name="scaled"), name="grown")
        return [s.op("add", v, s.op("tanh", "grown"))]

    (out,) = s.repeat(s.placeholder("n", "int32"), body, [s.placeholder("x")])
    graph = s.graph()
    with counting() as counts, of.panic():
        result = graph.run({"x": [1.0, 2.0], "n": 7}, [out])[out]
    assert (result.tolist(), counts.launches) == ([8, 9], 1)
    assert panic_of(graph.run, {"x": [1.0, 2.0], "n": 10**6}, [out]) == ("exp", "grown", 1)


def test_only_the_branch_taken_counts(s):
    logarithm = lambda v: s.op("sign", s.op("log", v, name="logarithm"))  # noqa: E731
    out = s.cond(s.placeholder("p", "bool"), logarithm, lambda v: v, s.placeholder("x"))
    graph = s.graph()
    with of.panic():
        assert graph.run({"p": False, "x": [0.0]}, [out])[out].tolist() == [0]
    assert panic_of(graph.run, {"p": True, "x": [0.0]}, [out]) == ("log", "logarithm", 1)


@pytest.mark.parametrize("name", ["attention", "convolutional", "lstm", "while_with_if"])
def test_saved_graphs_run_under_panic_and_a_bad_feed_is_found(name):
    case = FIXTURE_CASES[name]
    graph, feeds, outputs = case.load(), case.arrays("inputs"), case.details["outputs"]
    with of.panic():
        case.assert_matches(graph.run(feeds, outputs))
    next(x for x in feeds.values() if x.dtype.kind == "f").flat[0] = np.nan
    assert panic_of(graph.run, feeds, outputs)[2] == 1
