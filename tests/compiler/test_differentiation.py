import re

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse import ops
from opfuse.compiler.executable import executable
from opfuse.graph.training.objective import Objective
from tests.support import networks
from tests.support.counting import counting

W = np.float32([0.0, 1.5, 4.0])


def differentiated(graph, feeds):
    """The Program of the graph's gradients, and its arrays."""
    objective = Objective(graph._session, tuple(graph.loss_variables), tuple(graph.variables))
    found, values = objective.prepare(graph.model.arrays, objective.fed(feeds))
    return found, [*map(graph.variables.get, objective.varied), *found.other_arrays(values)]


def costly_kernels(lowered):
    text = lowered.compile().as_text()
    return {kind: len(re.findall(rf" {kind}\(", text)) for kind in ("convolution", "dot", "while")}


def test_each_op_on_the_way_gets_a_backward_call_at_its_node():
    net = networks.perceptron()
    calls = differentiated(net.graph, net.batch())[0].program.calls
    forward = [
        (call.op.name, call.location) for call in calls if call.op.name in ("matmul", "tanh")
    ]
    backward = [
        (call.op.name, call.location) for call in calls if call.op.name in ("matmul_bp", "tanh_bp")
    ]
    assert backward == [(f"{name}_bp", node) for name, node in reversed(forward)]
    assert len(backward) == 3


@pytest.mark.parametrize("name", ["residual", "separable", "encoder", "recurrent"])
def test_values_and_costly_work_are_those_of_jax_grad(name):
    net = getattr(networks, name)()
    graph, batch = net.graph, net.batch()
    function = graph.function("loss")
    plain = jax.jit(jax.value_and_grad(lambda weights, feeds: function(weights, feeds)["loss"]))
    wanted = plain(graph.variables, batch)[1]
    networks.assert_same(graph.gradients(batch), wanted, 1e-4, 1e-6)
    found, arrays = differentiated(graph, batch)
    ours = executable(found.program)
    with jax.enable_x64(True):
        kernels = costly_kernels(ours.function.lower(*arrays, *ours.pack(found.scalars)))
    limits = costly_kernels(plain.lower(graph.variables, batch))
    assert any(kernels.values())
    assert all(kernels[kind] <= limits[kind] for kind in kernels), (kernels, limits)


def gradient_of(function, **feeds):
    graph = of.Graph()
    fed = {name: graph.placeholder(name, (None,) * x.ndim, x.dtype) for name, x in feeds.items()}
    graph.loss_variables = function(graph, graph.variable("w", W), **fed)
    return np.asarray(graph.gradients(feeds)["w"])


def doubling(graph, w):
    return graph.while_loop(lambda y: y.sum() < 100, lambda y: y * 2, w)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda g, w: w, [1, 1, 1]),
        (lambda g, w: w * w + w, 2 * W + 1),
        (lambda g, w: (w * 2, w.sum()), [3, 3, 3]),
        (lambda g, w: g.constant(1.0) * 2, [0, 0, 0]),
        (lambda g, w: w * ops.argmax(w).astype("float32"), [2, 2, 2]),
        (lambda g, w: w + ops.stop_gradient(ops.sqrt(w)), [1, 1, 1]),
        (lambda g, w: w * ops.stop_gradient(doubling(g, w)), 32 * W),
        (lambda g, w: ops.split(w, 3)[1] * 5, [0, 5, 0]),
    ],
)
def test_gradients_follow_the_paths_that_have_one(function, expected):
    np.testing.assert_array_equal(gradient_of(function), expected)


def test_a_loop_whose_count_depends_on_the_variables_is_refused():
    with pytest.raises(of.OpError, match=r"while_loop: .*trip count is not known.* at while"):
        gradient_of(doubling)


def test_a_shape_that_depends_on_the_variables_is_refused():
    with pytest.raises(of.OpError, match=r"differentiated, since the shape.*data.* at unique"):
        gradient_of(lambda g, w: ops.unique(w)[0])


def test_a_shape_that_depends_on_the_feeds_alone_is_computed_beforehand():
    graph = of.Graph()
    ids = graph.placeholder("ids", (None,), "int32")
    graph.loss_variables = graph.variable("w", W)[ops.unique(ids)[0]] ** 2
    for chosen in ([1], [2, 1], [1, 2]):
        feeds = {"ids": np.int32(chosen * 20)}
        with counting() as counts:
            gradient = graph.gradients(feeds)["w"]
        np.testing.assert_array_equal(gradient, 2 * W * np.isin(range(3), chosen))
    assert counts.compiles == 0
    graph.fit(feeds, 2, of.training.Sgd(0.25))
    np.testing.assert_array_equal(graph.variables["w"], W / 4)


def test_dropout_uses_one_mask_forward_and_backward():
    graph = of.Graph()
    graph.loss_variables = ops.dropout(graph.variable("w", np.ones(500, "f4")), 0.5)
    (loss,) = graph.fit({}, config=of.training.Sgd(1.0))
    assert 0 < loss == 500 - np.asarray(graph.variables["w"]).sum()


def test_gradients_by_placeholders_and_of_other_results():
    graph = of.Graph()
    x, w = graph.placeholder("x", (3,), "float64"), graph.variable("w", W, "float64")
    graph.variable("sizes", [3])
    product = x * w
    gradients = graph.gradients({"x": [1, 2, 3]}, wrt=[x, "w"], loss=product)
    networks.assert_same(gradients, {"x": W.astype(float), "w": np.array([1.0, 2, 3])})
    assert list(graph.gradients({"x": W})) == ["w"]
    with pytest.raises(of.OpError, match="only a floating array"):
        graph.gradients({"x": W}, wrt="sizes")
    x + 1
    with pytest.raises(of.OpError, match="names no loss"):
        graph.gradients({"x": W})
