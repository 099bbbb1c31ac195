"""Switches and merges."""

import cProfile
import pstats

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of
from tests.graph.sketch import cost, run

X = np.array([1, 2, 3], np.float32)


@pytest.fixture
def x(s):
    return s.placeholder("x")


@pytest.fixture
def p(s):
    return s.placeholder("p", bool)


def test_either_branch_runs_from_one_executable(s, x, p):
    out = s.cond(p, lambda v: s.op("add", v, 1.0), lambda v: s.op("neg", v), x)
    graph = s.graph()
    assert_array_equal(run(graph, out, x=X, p=True), X + 1)
    assert cost(lambda: assert_array_equal(run(graph, out, x=X, p=False), -X)) == (1, 0)


def test_a_check_fails_only_in_the_branch_taken(s, x, p):
    index = s.placeholder("i", "int32")
    out = s.cond(
        p,
        lambda v, i: s.op("gather", v, i, iargs=(0,), name="lookup"),
        lambda v, i: s.op("reduce_sum", v),
        x,
        index,
    )
    graph = s.graph()
    assert run(graph, out, x=X, p=False, i=7) == 6
    assert run(graph, out, x=X, p=True, i=1) == 2
    with pytest.raises(of.OpError, match=r"gather: .* at lookup"):
        run(graph, out, x=X, p=True, i=7)


def test_an_op_that_refuses_its_shapes_matters_only_if_taken(s, x, p):
    out = s.cond(p, lambda v: s.op("reshape", v, [2, 2], name="fold"), lambda v: v, x)
    graph = s.graph()
    assert_array_equal(run(graph, out, x=X, p=False), X)
    with pytest.raises(of.OpError, match=r"reshape: .* at fold"):
        run(graph, out, x=X, p=True)


def test_branches_may_differ_in_shape(s, x, p):
    out = s.op("neg", s.cond(p, lambda v: s.op("reduce_sum", v), lambda v: v, x))
    graph = s.graph()
    assert_array_equal(run(graph, out, x=X, p=True), np.float32(-6), strict=True)
    assert_array_equal(run(graph, out, x=X, p=False), -X, strict=True)


def test_one_predicate_serves_conditionals_in_a_row_and_nested(s, x, p):
    def inner(v):
        return s.cond(p, lambda w: s.op("multiply", w, 10.0), lambda w: s.op("neg", w), v)

    first = s.cond(p, inner, lambda v: s.op("add", v, 5.0), x)
    out = s.cond(p, lambda v: s.op("add", v, 1.0), inner, first)
    graph = s.graph()
    assert_array_equal(run(graph, out, x=X, p=True), X * 10 + 1)
    assert_array_equal(run(graph, out, x=X, p=False), -(X + 5))


def test_a_value_may_outlive_its_branch(s, x, p):
    off, on = s.switch(x, p)
    doubled = s.op("add", on, on)
    merged = s.logic("merge", off, doubled)
    later_off, later_on = s.switch(merged, p)
    out = s.logic("merge", s.op("multiply", later_on, doubled), later_off)
    graph = s.graph()
    assert_array_equal(run(graph, out, x=X, p=True), 4 * X * X)
    assert_array_equal(run(graph, out, x=X, p=False), X)
    assert_array_equal(run(graph, doubled, x=X, p=True), 2 * X)
    with pytest.raises(of.OpError, match=f"branch that was not taken.* at {doubled}"):
        run(graph, doubled, x=X, p=False)


def test_control_dependencies_tie_constants_to_their_branches(s, p):
    off, on = (s.op("identity", side) for side in s.switch(p, p))
    out = s.logic("merge", s.constant(1, control_deps=(on,)), s.constant(2, control_deps=(off,)))
    assert [run(s.graph(), out, p=side) for side in (True, False)] == [1, 2]


def test_a_free_constant_is_the_other_side(s, x, p):
    out = s.logic("merge", s.constant(-X), s.switch(x, p)[1])
    assert_array_equal([run(s.graph(), out, x=X, p=side) for side in (True, False)], [X, -X])


def test_an_old_import_ties_constants_by_name(s, p):
    _, on = s.logic("switch", p, p, name="cond/Switch", count=2)
    s.op("identity", on, name="cond/switch_t")
    out = s.logic("merge", s.constant(1), s.constant(2), name="cond/Merge")
    assert [run(s.graph(), out, p=side) for side in (False, True)] == [1, 2]


def test_javas_branches_of_constants_are_tied_by_name(s, x):
    s.op(
        "greater", s.op("reduce_sum", x, name="if/cond/sum"), 0.0, name="if/cond/test", dtype="bool"
    )
    sides = s.constant(1, name="if/trueBody/c"), s.constant(2, name="if/falseBody/c")
    out, graph = s.logic("merge", *sides), s.graph()
    assert [run(graph, out, x=data) for data in (X, -X)] == [1, 2]
    assert graph.outputs == [out]


def test_a_merge_that_nothing_decides_is_refused(s):
    out = s.logic("merge", s.constant(1), s.constant(2))
    with pytest.raises(of.OpError, match="no switch decides"):
        run(s.graph(), out)


def test_a_predicate_has_one_element(s, x, p):
    out = s.cond(p, lambda v: v, lambda v: s.op("neg", v), x)
    with pytest.raises(of.OpError, match="predicate: expected one element"):
        run(s.graph(), out, x=X, p=[True, False])


def test_an_assertion_runs_through_a_control_dependency(s, x):
    s.op("Assert", s.op("less", x, 5.0), s.constant("too large"), name="limit")
    s.op("noop", name="checks", control_deps=("limit",))
    out, graph = s.op("identity", x, control_deps=("checks",)), s.graph()
    assert_array_equal(run(graph, out, x=X), X)
    with pytest.raises(of.OpError, match=r"assertion failed.* at limit"):
        run(graph, out, x=X * 2)


def nested(s, depth, x):
    def level(remaining, v):
        if not remaining:
            return v
        test = s.op("greater", v, 0.0)
        return s.cond(test, lambda w: level(remaining - 1, s.op("add", w, -1.0)), lambda w: w, v)

    return level(depth, x)


def test_nesting_is_traced_up_to_its_limit(s, x):
    deep, too_deep = nested(s, 12, x), nested(s, 13, x)
    graph = s.graph()
    assert jax.grad(lambda v: graph.function(deep)({}, {"x": v})[deep])(20.0) == 1
    with pytest.raises(of.OpError, match="more than 12 deep"):
        jax.jit(graph.function(too_deep))({}, {"x": 20.0})


def test_deep_nesting_runs_up_to_its_limit(s, x):
    deep, too_deep = nested(s, 100, x), nested(s, 101, x)
    graph = s.graph()
    assert [run(graph, deep, x=value) for value in (2.5, 103)] == [-0.5, 3]
    with pytest.raises(of.OpError, match="more than 100 deep"):
        run(graph, too_deep, x=1)


def test_scheduling_independent_branches_is_linear_work():
    def python_calls(count):
        graph = of.Graph()
        x = graph.placeholder("x", shape=(), dtype="float32")
        outputs = [graph.cond(x > i, lambda: -x, lambda: x).name for i in range(count)]
        with cProfile.Profile() as profile:
            graph.needs(outputs)
        return pstats.Stats(profile).total_calls

    assert python_calls(200) < 5 * python_calls(50)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_later_branch_on_one_predicate_still_folds_shapes_and_trip_counts(sign):
    graph = of.Graph()
    x = graph.placeholder("x", shape=(-1,), dtype="float32")
    is_positive = x.sum() > 0
    y = graph.cond(is_positive, lambda: x * 2, lambda: x)

    def later():
        flat = of.ops.reshape(y, of.ops.shape_of(x))
        return graph.while_loop(lambda i, z: i < 2, lambda i, z: (i + 1, z * 3), (0, flat))[1]

    graph.cond(is_positive, later, lambda: y).named("out")
    function = graph.function(["out"])
    slopes = jax.jit(jax.grad(lambda x: function({}, {"x": x})["out"].sum()))
    assert slopes(np.float32([sign, sign])).tolist() == [18 if sign > 0 else 1] * 2
