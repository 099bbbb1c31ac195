"""What folds, what specialises and what splits a graph's Program."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of
from opfuse.graph import segments, session
from opfuse.graph.model import OpType, Property
from tests.graph.sketch import Sketch, cost, run

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_only_what_the_outputs_need_is_run_or_fed(s):
    x, label = s.placeholder("x"), s.placeholder("label")
    out = s.op("add", x, 1.0)
    s.op("Assert", s.op("less", out, label))
    assert_array_equal(run(s.graph(), out, x=X), X + 1)


def test_shape_arithmetic_folds(s):
    x = s.placeholder("x")
    rows = s.op("gather", s.op("shape_of", s.op("tanh", x)), 0, iargs=(0,))
    out = s.op("reshape", x, s.op("stack", s.op("multiply", rows, 2), s.constant(-1), iargs=(0,)))
    graph = s.graph()
    assert_array_equal(run(graph, out, x=X), X.reshape(6, 2))
    assert cost(lambda: run(graph, out, x=X + 1)) == (1, 0)
    assert run(graph, out, x=X[:2]).shape == (4, 2)


def test_a_fed_shape_specialises(s):
    out = s.op("reshape", s.placeholder("x"), s.op("multiply", s.placeholder("half", "int32"), 2))
    graph = s.graph()
    for half, shape in [([1, 3], (2, 6)), ([3, 1], (6, 2))] * 2:
        assert_array_equal(run(graph, out, x=X, half=half), X.reshape(shape))
    assert cost(lambda: run(graph, out, x=X, half=[1, 3])) == (1, 0)


def test_a_variable_that_decides_a_shape_is_read_again_once_assigned(s):
    out = s.op("reshape", s.placeholder("x"), s.variable("shape", [2, 6], "int32"))
    graph = s.graph()
    assert [run(graph, out, x=X).shape for _ in range(2)] == [(2, 6)] * 2
    graph.variables["shape"] = [4, 3]
    assert run(graph, out, x=X).shape == (4, 3)


def test_a_shape_that_depends_on_data_splits_the_program(s):
    x = s.placeholder("x")
    out = s.op("multiply", s.op("Where", s.op("greater", x, 4.5)), 10)
    graph = s.graph()
    for data in (X, X - 3, X * 0, X[::-1]):
        assert_array_equal(run(graph, out, x=data), np.argwhere(data > 4.5) * 10)
    assert cost(lambda: run(graph, out, x=X[:, ::-1])) == (2, 0)


def test_a_static_parameter_computed_from_data_splits_the_program(s):
    x = s.placeholder("x")
    count = s.op("cast", s.op("reduce_max", x), iargs=(9,))
    out = s.op("add", s.op("range", 0, count, 1), 1)
    graph = s.graph()
    for data in (X, X / 2):
        assert_array_equal(run(graph, out, x=data), np.arange(int(data.max())) + 1)
    assert cost(lambda: run(graph, out, x=X[::-1])) == (2, 0)


def test_weights_and_scalars_are_arguments():
    def scaled(factor):
        s = Sketch()
        details = {"op_type": OpType.SCALAR, "op_number": 2, "scalar": np.float32(factor)}
        s.op("mul_scalar", s.op("add", s.placeholder("x"), s.variable("w", X)), name="y", **details)
        return s.graph()

    run(scaled(2), "y", x=X)
    graph = scaled(3)
    graph.variables["w"] = -2 * X
    assert cost(lambda: assert_array_equal(run(graph, "y", x=X), -3 * X)) == (1, 0)


def test_a_result_has_its_declared_dtype(s):
    out = s.op("argmax", s.placeholder("x"), iargs=(1,), dtype="int32")
    assert_array_equal(run(s.graph(), out, x=X), np.array([3, 3, 3], np.int32), strict=True)


def test_an_old_softmax_has_its_axis_in_a_property(s):
    out = s.op("softmax", s.placeholder("x"), properties={"dimension": Property("ints", (0,))})
    np.testing.assert_allclose(run(s.graph(), out, x=X).sum(0), 1, rtol=1e-6)


def test_a_legacy_op_with_an_outdated_number_goes_by_its_name(s):
    out = s.op("tanh", s.placeholder("x"), op_type=OpType.TRANSFORM_STRICT, op_number=23)
    np.testing.assert_allclose(run(s.graph(), out, x=X), np.tanh(X), rtol=1e-6)


def test_an_error_names_its_node(s):
    out = s.op("gather", s.placeholder("x"), s.placeholder("i", "int32"), iargs=(0,), name="lookup")
    graph = s.graph()
    run(graph, out, x=X, i=[2])
    with pytest.raises(of.OpError, match=r"gather: indices: .* at lookup"):
        run(graph, out, x=X, i=[3])


def test_random_nodes_draw_afresh_and_apart(s):
    draws = [s.op("randomuniform", [50], targs=(0.0, 1.0)) for _ in range(2)]
    graph = s.graph()
    of.seed(3)
    samples = [np.asarray(x) for _ in range(3) for x in graph.run({}, draws).values()]
    assert len({x.tobytes() for x in samples}) == 6
    of.seed(3)
    assert_array_equal(graph.run({}, draws)[draws[0]], samples[0])


def test_a_legacy_random_node_fills_the_shape_in_its_properties(s):
    details = {"op_type": OpType.RANDOM, "properties": {"shape": Property("longs", (40, 2), (2,))}}
    out = s.op("distribution_uniform", targs=(2.0, 3.0), dtype="float64", **details)
    drawn = run(s.graph(), out)
    assert (drawn.shape, drawn.dtype) == ((40, 2), np.float64)
    assert 2 <= drawn.min() < 2.3 < 2.7 < drawn.max() <= 3


def chain(s, length):
    value, step = s.placeholder("x"), s.constant(1.0, "float32")
    early = value = s.op("multiply", value, 2.0)
    for _ in range(length):
        value = s.op("add", value, step)
    s.model.nodes.reverse()
    return s.op("subtract", value, early)


def test_a_long_program_is_cut(s, monkeypatch):
    monkeypatch.setattr(segments, "MAX_CALLS", 10)
    out, graph = chain(s, 25), s.graph()
    assert_array_equal(run(graph, out, x=X), np.full_like(X, 25))
    assert cost(lambda: run(graph, out, x=X)) == (3, 0)


def test_each_cut_stages_only_the_weights_that_it_reads(s, monkeypatch):
    monkeypatch.setattr(segments, "MAX_CALLS", 5)
    out, staged, stage = s.placeholder("x"), [], segments.Stager.input
    for number in range(50):
        out = s.op("add", out, s.variable(f"w{number}", np.ones_like(X)))
    monkeypatch.setattr(segments.Stager, "input", lambda *each: staged.append(0) or stage(*each))
    assert_array_equal(run(s.graph(), out, x=X), X + 50)
    assert len(staged) == 50 + 10


@pytest.mark.sweep
def test_ten_thousand_nodes(s):
    out = chain(s, 10_000)
    assert_array_equal(run(s.graph(), out, x=X), np.full_like(X, 10_000))


def test_prepared_launches_are_bounded(s, monkeypatch):
    monkeypatch.setattr(session, "_MAX_PREPARED", 2)
    out, graph = s.op("neg", s.placeholder("x")), s.graph()
    for size in (1, 2, 3, 1):
        assert_array_equal(run(graph, out, x=X[:size]), -X[:size])
    assert len(graph._session._prepared) == 2
