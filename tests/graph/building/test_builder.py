import operator

import numpy as np
import pytest

import opfuse as of
from opfuse_lowering import Array, registry
from tests.support.counting import counting

X = np.arange(1, 25, dtype=np.float32).reshape(2, 3, 4) / 4
OPERATORS = "add sub mul truediv floordiv mod pow lt le gt ge eq ne"


def evaluate(function, x=X, shape=None):
    graph = of.Graph()
    result = function(graph.placeholder("x", shape or x.shape, x.dtype))
    return result, np.asarray(graph.run({"x": x}, result)[result.name])


def test_a_network_builds_without_launching_and_runs_at_any_batch_size():
    weights = np.linspace(-1, 1, 12, dtype=np.float32).reshape(4, 3)
    with counting() as counts:
        graph = of.Graph()
        x = graph.placeholder("x", (None, 4))
        out = of.ops.relu(x @ graph.variable("w", weights) + 1).named("out")
    assert (counts.launches, out.shape, out.dtype, graph.outputs) == (
        0,
        (None, 3),
        "float32",
        ["out"],
    )
    for batch in (X[0], X[0, :1]):
        np.testing.assert_allclose(
            graph.run({"x": batch})["out"], np.maximum(batch @ weights + 1, 0), 1e-6
        )


@pytest.mark.parametrize("other", [2, 1.5, np.float32([1, 2, 3, 4]), [1.0, 2.0, 3.0, 4.0]], ids=str)
@pytest.mark.parametrize("name", OPERATORS.split())
def test_operators_on_either_side(name, other):
    function = getattr(operator, name)
    _, plain = evaluate(lambda x: function(x, other))
    _, reflected = evaluate(lambda x: function(other, x))
    np.testing.assert_allclose(plain, function(X, np.float32(other)), 1e-5, strict=True)
    np.testing.assert_allclose(reflected, function(np.float32(other), X), 1e-5, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: abs(-x) - (+x),
        lambda x: ((x > 1) & (x < 5) | ~(x > 0.3)) ^ (x == 2),
        lambda x: ~(x.astype("int32") << 2 >> 1 & 6 | 1 ^ x.astype("int32")),
        lambda x: x.reshape(6, -1).T,
        lambda x: x.transpose(2, 0, 1).reshape((-1,)),
        lambda x: x.sum(axis=1) + x.mean((0, 1)) + x.max() * x.min(-1, keepdims=True)[:, 0],
        lambda x: x @ X[0].T,
        lambda x: x[1],
        lambda x: x[-1, -1, -1],
        lambda x: x[:, 1:, ::2],
        lambda x: x[..., None, ::-1],
        lambda x: x[None, 0, ..., -3:-1],
        lambda x: x[:, 5:],
        lambda x: x[9::-1, 1::-1, -1:0:-2],
        lambda x: x[[1, 0, 1]],
        lambda x: sum(row for row in x),
    ],
)
def test_methods_and_indexing_agree_with_numpy(function):
    value, got = evaluate(function)
    np.testing.assert_allclose(got, function(X), 1e-6, strict=True)
    assert value.shape == got.shape


def test_an_ndarray_may_stand_on_the_left():
    np.testing.assert_array_equal(evaluate(lambda x: of.array(X) * x)[1], X * X)


@pytest.mark.parametrize(
    ("shape", "function", "expected"),
    [
        ((None, 3, 4), lambda x: x.reshape(-1, 12), (None, 12)),
        ((None, 3, 4), lambda x: x.reshape(-1, 3, 8), (None, 3, 8)),
        ((None, 3, 4), lambda x: x.mean(axis=0), (3, 4)),
        ((None, 3, 4), lambda x: x + X, (2, 3, 4)),
        ((None, None, None), lambda x: x @ X[0].T, (None, None, 3)),
        ((None, 3, 4), lambda x: of.ops.unique(x.reshape(-1))[0], (None,)),
        ((None, 3, 4), lambda x: x.reshape(of.ops.shape_of(x)[0], -1), (None, None)),
    ],
)
def test_unknown_sizes(shape, function, expected):
    value, got = evaluate(function, shape=shape)
    assert value.shape == expected
    assert all(size in (None, actual) for size, actual in zip(expected, got.shape, strict=True))


def test_a_placeholder_of_unknown_rank():
    graph = of.Graph()
    y = (graph.placeholder("x") * X[0] * 2)[..., 0].named("y")
    assert y.shape is None
    for x in (X, X[0]):
        np.testing.assert_allclose(graph.run({"x": x})["y"], (x * X[0] * 2)[..., 0], 1e-6)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x @ np.ones((5, 2), "f4"), "matmul.*unknown size of <'x'"),
        (lambda x: x + np.ones(3, "f4"), "add"),
        (lambda x: x.sum(axis=2), "reduce_sum: axis"),
        (lambda x: x.astype("int32") + 0.5, "cannot be held"),
        (lambda x: x[:, 4], "out of range"),
        (lambda x: of.ops.softmax(x, axes=1), "no such parameter"),
        (lambda x: of.ops.unstack(x), "number of its results"),
        (lambda x: x + of.Graph().placeholder("x", (4,)), "not part of this graph"),
        (lambda x: of.ops.Switch(x, True), "Graph.cond"),
    ],
)
def test_a_bad_call_is_refused_at_its_line_and_adds_nothing(function, message):
    graph = of.Graph()
    x = graph.placeholder("x", (None, 4))
    with pytest.raises(of.OpError, match=message) as caught:
        function(x)
    assert caught.value.location == f"{__file__}:{function.__code__.co_firstlineno}"
    assert [node.op_name for node in graph.model.nodes] in ([], ["cast"])
    assert not graph.model.arrays


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda g, x: g.placeholder("x"), of.OpError, "already has 'x'"),
        (lambda g, x: (x + 1).named("x"), of.OpError, "already has 'x'"),
        (lambda g, x: g.placeholder("y", (2.5,)), of.OpError, "expected sizes"),
        (lambda g, x: g.placeholder("y", (2,), "complex64"), of.OpError, "not supported"),
        (lambda g, x: g.constant([1.5], "int32"), of.OpError, "cannot hold"),
        (lambda g, x: g.variable("w", [[1], [2, 3]]), of.OpError, "not an array"),
        (lambda g, x: g.variable("w", x), of.OpError, "no value until"),
        (lambda g, x: of.ops.tanh(x, out=of.zeros(4)), of.OpError, "cannot be written"),
        (lambda g, x: x[x > 0], of.OpError, "mask"),
        (lambda g, x: x[0, 0], of.OpError, "2 indices"),
        (lambda g, x: x[0.5], of.OpError, "expected integers"),
        (lambda g, x: bool(x > 0), TypeError, "Graph.cond"),
    ],
)
def test_misuse(action, error, message):
    graph = of.Graph()
    with pytest.raises(error, match=message):
        action(graph, graph.placeholder("x", (4,)))


def test_a_name_goes_to_the_newest_result_and_any_other_gets_an_alias():
    graph = of.Graph()
    x = graph.placeholder("x", (2, 3, 4))
    doubled = x * 2
    (doubled + 1).named("newest")
    doubled.named("older")
    assert [node.name for node in graph.model.nodes] == ["mul_scalar", "newest", "older"]
    halved = x / 2
    graph.run({"x": X}, halved)
    halved.named("asked_for")
    results = graph.run({"x": X}, ["newest", "older", "asked_for", halved])
    for got, wanted in zip(results.values(), (X * 2 + 1, X * 2, X / 2, X / 2), strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_stored_arrays_are_copies_in_nd4js_default_dtypes():
    graph, data = of.Graph(), np.zeros(4096)
    values = (
        graph.variable("w", data),
        graph.constant(1.5),
        graph.constant([1]),
        graph.constant(2**40),
    )
    data += 1
    assert [value.dtype.name for value in values] == ["float64", "float32", "int32", "int64"]
    assert not np.asarray(graph.variables["w"]).any()


def test_a_loaded_graph_can_be_built_on(tmp_path):
    graph = of.Graph()
    of.ops.tanh(graph.placeholder("x", (None, 3, 4))).named("features")
    graph.save(tmp_path / "base.fb")
    graph = of.load(tmp_path / "base.fb")
    assert graph.value("features").shape == (None, 3, 4)
    head = of.ops.tanh(graph.value("features") @ graph.variable("head", X[0].T))
    np.testing.assert_allclose(graph.run({"x": X})[head.name], np.tanh(np.tanh(X) @ X[0].T), 1e-5)


@pytest.fixture
def declared(monkeypatch):
    registry.load_catalog()
    monkeypatch.setattr(registry, "_named", dict(registry._named))

    def leak(x: Array, slope: float = 1.0, power: int = 1) -> Array:
        return slope * x**power

    of.declare("laid_out_leak", targs="slope", iargs="power")(leak)
    of.declare("bare_leak")(leak)


def test_a_users_op_is_saved_if_its_layouts_can_hold_the_call(declared, tmp_path):
    graph, path = of.Graph(), tmp_path / "model.fb"
    x = graph.placeholder("x", (None, 3, 4))
    graph.op("laid_out_leak", x, slope=0.5, power=2).named("held")
    graph.save(path)
    np.testing.assert_allclose(of.load(path).run({"x": X})["held"], X**2 / 2)
    graph.op("bare_leak", x, slope=3).named("unheld")
    np.testing.assert_allclose(graph.run({"x": X})["unheld"], 3 * X)
    saved = path.read_bytes()
    with pytest.raises(of.FormatError, match=r"'unheld'.*cannot express this call of bare_leak"):
        graph.save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (saved, [path])
