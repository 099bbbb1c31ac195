"""Tensor arrays, in Programs and on the host."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opfuse as of
from opfuse.graph.host_lists import HostList
from tests.graph.sketch import cost, run

X = np.arange(8, dtype=np.float32).reshape(4, 2)


@pytest.fixture
def x(s):
    return s.placeholder("x")


def running_sums(s, x, count, size):
    """A loop that reads one list and writes another, as TensorFlow's dynamic RNN does."""
    source, flow = s.op("create_list", count=2)
    filled = s.op("scatter_list", source, [-1], x, flow)
    target, flow = s.op("create_list", size, count=2)

    def body(i, total, flow, source, filled, target):
        total = s.op("add", total, s.op("read_list", source, i, filled))
        return [total, s.op("tensorarraywritev3", target, i, total, flow)]

    _, flow = s.repeat(count, body, [s.constant([0, 0], "float32"), flow], [source, filled, target])
    everything = s.op("range", 0, s.op("size_list", target, flow), 1)
    return s.op("gather_list", target, everything, flow, dtype="float32")


def test_a_list_of_known_size_stays_in_the_program(s, x):
    out, graph = running_sums(s, x, 4, 4), s.graph()
    assert_array_equal(run(graph, out, x=X), X.cumsum(0))
    assert cost(lambda: run(graph, out, x=X)) == (1, 0)
    gradient = jax.grad(lambda v: graph.function([out])({}, {"x": v})[out].sum())(X)
    assert_allclose(gradient, [[4, 4], [3, 3], [2, 2], [1, 1]])


@pytest.mark.parametrize("size", [0, 2])
def test_a_list_grows_past_its_size(s, x, size):
    out, graph = running_sums(s, x, s.placeholder("n", "int32"), size), s.graph()
    for count in (2, 2, 4, 3):
        assert_array_equal(run(graph, out, x=X, n=count), X.cumsum(0)[:count])


def test_a_loop_of_no_passes_leaves_an_empty_list(s, x):
    assert run(s.graph(), running_sums(s, x, s.placeholder("n", "int32"), 0), x=X, n=0).size == 0


def test_elements_may_differ_in_shape(s, x):
    handle, flow = s.op("create_list", 2, count=2)
    flow = s.op("split_list", handle, x, [3, 1], flow)
    flow = s.op("write_list", handle, -1, s.op("neg", x), flow)
    shorter = s.op("delete_list", flow, 0)
    outputs = [
        s.op("read_list", handle, 1, flow),
        s.op("stack_list", handle, shorter),
        s.op("size_list", handle, flow),
    ]
    stacked, graph = s.op("gather_list", handle, [-1], flow), s.graph()
    element, joined, size = graph.run({"x": X}, outputs).values()
    assert_array_equal(element, X[3:])
    assert_array_equal(joined, np.concatenate([X[3:], -X]))
    assert np.asarray(size) == 3
    with pytest.raises(of.OpError, match=r"gather_list: .*float32\[3, 2\], float32\[1, 2\]"):
        run(graph, stacked, x=X)


def test_javas_flow_values_may_be_any_variable_or_none(s, x):
    handle, _ = s.op("create_list", count=2)
    s.op("write_list", handle, 0, x, x)
    second = s.op("write_list", handle, 1, s.op("neg", x), handle)
    read = s.op("read_list", handle, 1, variable_control_deps=(second,))
    joined, graph = s.op("stack_list", handle), s.graph()
    assert_array_equal(run(graph, read, x=X), -X)
    assert_array_equal(run(graph, joined, x=X), np.concatenate([X, -X]))


def test_a_branch_may_make_the_first_write(s, x):
    handle, flow = s.op("create_list", 1, count=2)
    p = s.placeholder("p", bool)
    flow = s.cond(p, lambda h, f: s.op("write_list", h, 0, x, f), lambda h, f: f, handle, flow)
    out, graph = s.op("read_list", handle, 0, flow), s.graph()
    assert_array_equal(run(graph, out, x=X, p=True), X)
    assert cost(lambda: assert_array_equal(run(graph, out, x=X, p=False), 0 * X)) == (1, 0)


def test_a_read_out_of_range_fails(s, x):
    out = running_sums(s, x, 5, 5)
    with pytest.raises(of.OpError, match="read_list: index: an index is out of range"):
        run(s.graph(), out, x=X)


def test_host_lists_that_share_a_store_do_not_see_each_other():
    base = HostList([], 0).written([0], [X[0]])
    left, right = base.written([1], [X[1]]), base.written([1], [X[2]])
    assert base.length == 1
    assert_array_equal([left.read(1), right.read(1)], X[1:3])
