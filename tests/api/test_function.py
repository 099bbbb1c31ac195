"""A graph as a pure JAX function."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opfuse as of
from tests.graph.sketch import Sketch
from tests.support.models import FIXTURE_CASES, SHARED_CASES

X = np.arange(6, dtype=np.float32).reshape(3, 2)
CASES = FIXTURE_CASES | SHARED_CASES


@pytest.fixture
def s():
    return Sketch()


@pytest.mark.parametrize("name", sorted(CASES.keys() & {"dense", "attention", "MLPMoonSD"}))
def test_grad_gives_the_recorded_gradients(name):
    case = CASES[name]
    graph, feeds = case.load(), case.arrays("gradient_inputs")
    function = graph.function(["loss"])
    gradients = jax.jit(jax.grad(lambda v: function(v, feeds)["loss"].sum()))(graph.variables)
    case.assert_matches(gradients, "gradients")


def test_it_is_pure_and_maps_over_feeds(s):
    s.op("multiply", s.placeholder("x"), s.variable("w", [2, 3]), name="y")
    graph = s.graph()
    function = graph.function("y")
    graph.variables["w"] = [0, 0]
    assert isinstance(function({}, {"x": X})["y"], jax.Array)
    assert_array_equal(function({}, {"x": X})["y"], X * [2, 3])
    mapped = jax.vmap(function, (None, 0))({"w": [1, -1]}, {"x": X})
    assert_array_equal(mapped["y"], X * [1, -1])
    with pytest.raises(of.OpError, match="no trainable variable 'v'"):
        function({"v": X}, {"x": X})


def test_a_key_decides_the_random_nodes(s):
    s.op("randomuniform", [4], targs=(0.0, 1.0), name="y")
    function = s.graph().function("y")
    first, again, other = (jax.jit(function)({}, {}, jax.random.key(n))["y"] for n in (0, 0, 1))
    assert_array_equal(first, again)
    assert_allclose(function({}, {}, jax.random.PRNGKey(0))["y"], first)
    assert (first != other).all()
    with pytest.raises(of.OpError, match="needs a key"):
        jax.jit(function)({}, {})


def test_a_failed_check_raises_under_jit(s):
    s.op("gather", s.placeholder("x"), s.placeholder("i", "int32"), iargs=(0,), name="lookup")
    function = jax.jit(s.graph().function("lookup"))
    assert_array_equal(function({}, {"x": X, "i": 2})["lookup"], X[2])
    with pytest.raises(Exception, match=r"gather: indices.* at lookup"):
        function({}, {"x": X, "i": 3})["lookup"].block_until_ready()


def test_an_assertion_raises_under_jit_though_the_output_is_only_handed_on(s):
    s.op("Assert", s.op("less", s.placeholder("x"), 9.0), name="limit")
    s.op("identity", "x", name="y", control_deps=("limit",))
    with pytest.raises(Exception, match="assertion failed"):
        jax.jit(s.graph().function("y"))({}, {"x": X * 9})["y"].block_until_ready()


def test_shapes_must_not_be_traced(s):
    s.op("reshape", s.placeholder("x"), s.placeholder("shape", "int32"), name="y")
    s.op("Where", "x", name="places")
    graph = s.graph()
    function = graph.function("y")
    assert jax.jit(lambda x: function({}, {"x": x, "shape": [2, 3]}))(X)["y"].shape == (2, 3)
    with pytest.raises(of.OpError, match=r"comes from 'shape', which is traced.* at y"):
        jax.jit(function)({}, {"x": X, "shape": np.array([2, 3], np.int32)})
    assert graph.function("places")({}, {"x": X})["places"].shape == (5, 2)
    with pytest.raises(of.OpError, match=r"depends on its data.* at places"):
        jax.jit(graph.function("places"))({}, {"x": X})


def test_a_graph_that_needs_64_bits_is_refused_with_the_cure(s):
    s.op("neg", s.placeholder("wide", "int64"), name="fed")
    s.op("cast", s.placeholder("x"), iargs=(6,), name="computed")
    s.op("add", s.constant(2**40), s.placeholder("i", "int32"), name="stored")
    s.constant(0.1, "float64", name="handed_on")
    graph = s.graph()
    feeds = {"wide": np.array(1), "x": X, "i": 1}
    for output in ("fed", "computed", "stored", "handed_on"):
        with jax.enable_x64(False), pytest.raises(of.OpError, match="enable_x64"):
            jax.jit(graph.function(output))({}, feeds)
    with jax.enable_x64(True):
        assert jax.jit(graph.function("stored"))({}, feeds)["stored"] == 2**40 + 1
