"""Feeds, variables and results, as a caller meets them."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of
from opfuse.compiler.buffers import private_copy
from tests.graph.sketch import Sketch, cost, run
from tests.support.models import FIXTURE_CASES

X = np.arange(6, dtype=np.float32).reshape(3, 2)
W = np.array([[1, 2], [3, 4]], np.float32)


@pytest.fixture
def graph():
    s = Sketch()
    x = s.placeholder("features", shape=(-1, 2))
    s.op("matmul", x, s.variable("w", W), name="y")
    s.op("neg", s.placeholder("ids", "int32"), name="negated")
    s.op("reshape", x, [-1, 2], name="same")
    return s.graph()


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.astype(np.float64),
        lambda x: x.astype(">f4"),
        lambda x: x.astype(np.int64),
        lambda x: x.astype(object),
        np.ma.asarray,
        np.asfortranarray,
        lambda x: np.repeat(x, 2, 1)[:, ::2],
        np.ndarray.tolist,
        jnp.asarray,
        lambda x: jnp.asarray(x, jnp.float16),
        lambda x: of.array(x - 1) + 1,
    ],
)
def test_every_form_of_a_feed_gives_the_clean_result(graph, form):
    run(graph, "y", features=X)
    assert_array_equal(run(graph, "y", features=form(X)), X @ W, strict=True)


def test_a_large_feed_at_any_address_gives_the_clean_result(graph):
    rows = np.tile(X, (2**24 // X.nbytes + 1, 1))
    for offset in (0, 1):
        shifted = np.append(rows.flat[:offset], rows)[offset:].reshape(rows.shape)
        assert_array_equal(run(graph, "y", features=shifted), rows @ W, strict=True)


def test_a_weakly_typed_feed_keeps_its_dtype():
    s = Sketch()
    s.op("tanh", s.placeholder("x"), name="y")
    assert run(s.graph(), "y", x=jnp.asarray(1.0)).dtype == np.float32


def test_a_traced_feed_is_sent_to_function(graph):
    with pytest.raises(of.OpError, match=r"use `Graph\.function`"):
        jax.jit(lambda x: graph.run({"features": x}, "y"))(X)


def test_integers_may_come_as_floats_that_hold_them(graph):
    assert_array_equal(run(graph, "negated", ids=[2.0]), np.array([-2], np.int32), strict=True)


@pytest.mark.parametrize(
    ("feeds", "output", "message"),
    [
        ({"ids": [1.5]}, "negated", "'ids': expected int32, which cannot hold the value 1.5"),
        ({"ids": [2**40]}, "negated", "cannot hold the value 1099511627776"),
        ({"ids": [np.nan]}, "negated", "cannot hold the value nan"),
        ({"features": [[1e300, 0]]}, "y", "expected float32, which cannot hold"),
        ({"features": [[1], [2, 3]]}, "y", "'features': not an array"),
        ({"features": ["a"]}, "y", r"expected float32\[\?, 2\], got an array of"),
        ({"features": np.ma.masked_equal(X, 1)}, "y", "it has masked elements"),
        ({"features": None}, "y", "got an array of object"),
        ({"ids": [1]}, "y", r"need a feed for 'features' \(float32\[\?, 2\]\)"),
        ({"featurs": X}, "y", "no placeholder 'featurs'; did you mean 'features'"),
        ({"features": X, "w": W}, "y", "no placeholder 'w'; it has 'features', 'ids'"),
        ({"features": X}, "negate", "no variable 'negate'; did you mean 'negated'"),
        ({"features": X.T}, "y", r"fed shape \(2, 3\), but is declared float32\[\?, 2\].* at y"),
        ([X], "y", "expected a mapping"),
    ],
)
def test_a_bad_call_says_what_was_expected(graph, feeds, output, message):
    with pytest.raises(of.OpError, match=message):
        graph.run(feeds, [output])


def test_a_declared_shape_is_only_a_hint(graph):
    assert run(graph, "same", features=np.ones(8)).shape == (4, 2)


@pytest.mark.parametrize("output", ["y", "same", "features"])
@pytest.mark.parametrize("rows", [4, 400_000])
def test_results_ignore_later_writes_to_a_feed(graph, output, rows):
    for _ in range(3):
        feed = private_copy(np.ones((rows, 2)), np.dtype("float32"))  # aligned, as XLA likes it
        result = graph.run({"features": feed}, [output])[output]
        feed[:] = np.nan
        assert not np.isnan(np.asarray(result)).any()


def test_writing_to_a_result_changes_nothing_else(graph):
    results = graph.run({"features": X}, ["w", "features"])
    for result in results.values():
        result += 1
    assert_array_equal(results["w"], W + 1)
    assert_array_equal(run(graph, "y", features=X), X @ W)


def test_assigning_a_variable_copies_it_and_compiles_nothing(graph):
    before, new = graph.variables["w"], -W.astype(np.float64)
    run(graph, "y", features=X)
    graph.variables["w"] = new
    new[:] = 0
    assert cost(lambda: assert_array_equal(run(graph, "y", features=X), -X @ W)) == (1, 0)
    assert_array_equal(before, W)


def test_a_refused_update_assigns_nothing(graph):
    with pytest.raises(of.OpError, match=r"'w': expected shape \(2, 2\), got \(3, 2\)"):
        graph.variables["w"] = X
    with pytest.raises(of.OpError, match="no trainable variable 'features'"):
        graph.variables.update({"w": -W, "features": X})
    assert_array_equal(graph.variables["w"], W)
    assert list(graph.variables) == ["w"]


def test_eight_threads_share_a_graph_while_it_is_assigned(graph):
    def work(thread):
        for step in range(40):
            x = np.full((1 + (thread + step) % 3, 2), thread, np.float32)
            if thread == 0:
                graph.variables["w"] = W * (-1) ** step
            assert_array_equal(np.abs(run(graph, "y", features=x)), x @ W)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert_array_equal(run(graph, "y", features=X), -X @ W)


@pytest.mark.parametrize(("name", "outputs"), [("dense", ["out"]), ("while_with_if", ["out"])])
def test_default_outputs_leave_out_losses_and_dead_counters(name, outputs):
    graph = FIXTURE_CASES[name].load()
    assert set(outputs) <= set(graph.outputs)
    assert not {"loss", "while/add_scalar"} & set(graph.outputs)
    assert list(graph.run(FIXTURE_CASES[name].arrays("inputs"))) == graph.outputs
