"""Loops, in XLA and from the host."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opfuse as of
from opfuse.graph import runner
from opfuse.graph.model import OpType
from tests.graph.sketch import cost, run

X = np.array([1, 2, 3], np.float32)


@pytest.fixture
def x(s):
    return s.placeholder("x")


@pytest.fixture
def n(s):
    return s.placeholder("n", "int32")


def power(s, count, x):
    return s.repeat(count, lambda i, v, base: [s.op("multiply", v, base)], [x], [x])[0]


def test_any_trip_count_runs_from_one_executable(s, x, n):
    out, graph = power(s, n, x), s.graph()
    assert_array_equal(run(graph, out, x=X, n=0), X)
    assert cost(lambda: assert_array_equal(run(graph, out, x=X, n=4), X**5)) == (1, 0)


def test_scalars_keep_their_precision_in_a_loop(s, x, n):
    details = {"op_type": OpType.SCALAR, "scalar": np.float64(0.1)}
    wide = s.placeholder("wide", "float64")
    _, out = s.repeat(n, lambda i, v, w: [v, s.op("add_scalar", w, **details)], [x, wide])
    assert run(s.graph(), out, x=X, n=2, wide=1.0) == 1.0 + 0.1 + 0.1


def test_loops_and_branches_nest(s, x, n):
    def body(i, v, base):
        is_odd = s.op("equals", s.op("floormod", i, 2), 1)
        taken = s.cond(is_odd, lambda b, j: power(s, j, b), lambda b, j: s.op("neg", b), base, i)
        return [s.op("add", v, taken)]

    (out,), graph = s.repeat(n, body, [x], [x]), s.graph()
    assert_array_equal(run(graph, out, x=X, n=4), X - X + X**2 - X + X**4)
    assert cost(lambda: run(graph, out, x=X, n=3)) == (1, 0)


def test_a_loop_variable_may_become_a_constant(s, x, n):
    (out,), graph = s.repeat(n, lambda i, v: [s.constant(-X)], [x]), s.graph()
    assert_array_equal([run(graph, out, x=X, n=count) for count in (0, 2)], [X, -X])


def test_a_variable_that_is_handed_on_may_decide_a_shape(s, x, n):
    def body(i, v, shape):
        return [s.op("add", v, s.op("reshape", v, shape)), shape]

    (out, _), graph = s.repeat(n, body, [x, s.constant([3])]), s.graph()
    assert_array_equal(run(graph, out, x=X, n=3), 8 * X)
    assert cost(lambda: run(graph, out, x=X, n=3)) == (1, 0)


def test_a_failed_check_stops_the_loop_and_names_its_node(s, x, n):
    def body(i, total, table):
        return [s.op("add", total, s.op("gather", table, i, iargs=(0,), name="lookup"))]

    (out,), graph = s.repeat(n, body, [0.0], [x]), s.graph()
    assert run(graph, out, x=X, n=3) == 6
    with pytest.raises(of.OpError, match=r"gather: .* at lookup"):
        run(graph, out, x=X, n=2**31 - 1)


def test_a_loop_whose_shapes_change_runs_from_the_host(s, x, n):
    (out,) = s.repeat(n, lambda i, v: [s.op("concat", v, s.op("neg", v), iargs=(0,))], [x])
    graph = s.graph()
    assert_array_equal(run(graph, out, x=X, n=2), np.concatenate([X, -X, -X, X]))
    assert cost(lambda: run(graph, out, x=X + 1, n=2))[1] == 0


def test_a_shape_may_follow_the_counter(s, n):
    def body(i, total):
        return [s.op("add", total, s.op("reduce_sum", s.op("range", 0, s.op("add", i, 1), 1)))]

    (out,) = s.repeat(n, body, [0])
    assert run(s.graph(), out, n=4) == 0 + 1 + 3 + 6


def test_each_pass_draws_afresh(s, n):
    def body(i, last, before):
        return [s.op("randomuniform", [3], targs=(0.0, 1.0), control_deps=(i,)), last]

    outputs = s.repeat(n, body, [s.constant(X), s.constant(X)])
    last, before = map(np.asarray, s.graph().run({"n": 3}, outputs).values())
    assert (last != before).all()
    assert (before < 1).all()


def test_a_runaway_loop_ends_at_the_limit(s, x):
    (out,) = s.loop(lambda v: s.op("greater", v, 0.0), lambda v: [s.op("add", v, 1.0)], [x])
    with pytest.raises(of.OpError, match="within 10,000,000 passes") as raised:
        run(s.graph(), out, x=1.0)
    assert raised.value.status == of.OpStatus.KERNEL_FAILURE


def test_a_runaway_host_loop_ends_at_the_limit(s, x, n, monkeypatch):
    monkeypatch.setattr(runner, "MAX_HOST_PASSES", 20)
    (out,), graph = s.repeat(n, lambda i, v: [s.op("transpose", v)], [x]), s.graph()
    assert run(graph, out, x=X[None], n=20).shape == (1, 3)
    with pytest.raises(of.OpError, match="within 20 passes"):
        run(graph, out, x=X[None], n=21)


def test_a_value_inside_a_loop_is_no_output(s, x, n):
    s.repeat(n, lambda i, v: [s.op("neg", v, name="inside")], [x])
    with pytest.raises(of.OpError, match="only be had through the loop's exits"):
        run(s.graph(), "inside", x=X, n=1)


def test_a_known_trip_count_is_differentiable(s, x, n):
    fixed, by_shape, fed = (
        power(s, 2, x),
        power(s, s.op("size", x, dtype="int32"), x),
        power(s, n, x),
    )
    graph = s.graph()

    def gradient(output, **feeds):
        function = graph.function([output])
        return jax.jit(jax.grad(lambda v: function({}, {"x": v, **feeds})[output].sum()))(X)

    assert_allclose(gradient(fixed), 3 * X**2)
    assert_allclose(gradient(by_shape), 4 * X**3)
    assert_allclose(gradient(fed, n=1), 2 * X)


def test_any_other_loop_traces_but_refuses_a_gradient(s, x):
    (out,) = s.loop(lambda v: s.op("less", v, 100.0), lambda v: [s.op("multiply", v, 3.0)], [x])
    function = s.graph().function([out])

    def call(v):
        return function({}, {"x": v})[out]

    assert_array_equal(jax.jit(jax.vmap(call))(X), [243, 162, 243])
    with pytest.raises(of.OpError, match="trip count is not known"):
        jax.grad(call)(1.0)


def test_a_host_loop_cannot_be_traced(s, x):
    (out,) = s.repeat(2, lambda i, v: [s.op("concat", v, v, iargs=(0,))], [x])
    with pytest.raises(of.OpError, match=r"cannot be traced.* changes from float32\[3\]"):
        jax.jit(s.graph().function([out]))({}, {"x": X})
