"""Real ND4J opens the files that opfuse saves, and agrees."""

from functools import partial

import numpy as np
import pytest

import opfuse as of
from opfuse import ops, training
from tests.graph.building.flows import FLOWS, X, built
from tests.support import networks
from tests.support.models import FIXTURE_CASES, SHARED_CASES
from tests.support.networks import assert_same, weights_of

pytestmark = pytest.mark.nd4j

CASES = FIXTURE_CASES | SHARED_CASES
LOSSES = "mean_sqerr_loss absolute_difference_loss huber_loss hinge_loss sigm_cross_entropy_loss"
NETWORKS = {
    "perceptron": networks.perceptron,
    "residual": networks.residual,
    "residual_nhwc": partial(networks.residual, "NHWC"),
    "separable": networks.separable,
    "separable_nhwc": partial(networks.separable, "NHWC"),
    "encoder": networks.encoder,
    "recurrent": networks.recurrent,
    **{name: partial(networks.perceptron, getattr(ops, name)) for name in LOSSES.split()},
}
# What ND4J gets wrong in the original file too.
FAULTS = {
    "legacy_statistics": "it forgets that a variance is biased",
    "dtype_uint32": "it cannot read this dtype",
    "dtype_uint64": "it cannot read this dtype",
    "scatter_nd_update": "it cannot run this import of 2018",
}
close = partial(assert_same, rtol=1e-3, atol=1e-5)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fb"


def has_lstm_layer(graph):
    """ND4J cannot load that op from any file, unless its loader is repaired."""
    return any(node.op_name == "lstmLayer" for node in graph.model.nodes)


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_graph(name, nd4j, path, request):
    if name in FAULTS:
        request.applymarker(pytest.mark.xfail(reason=FAULTS[name]))
    case = CASES[name]
    graph = case.load()
    graph.save(path)
    outputs, repair = list(case.arrays("expected")), has_lstm_layer(graph)
    case.assert_matches(nd4j.run_graph(path, case.arrays("inputs"), outputs, repair))
    if (case.folder / "trained.npz").exists():
        case.assert_matches(nd4j.train_graph(path, case.batches(), repair=repair), "trained")


@pytest.mark.parametrize("name", NETWORKS)
def test_a_built_network_runs_and_resumes_training(name, nd4j, path):
    net = NETWORKS[name]()
    graph, batches = net.graph, [net.batch() for _ in range(3)]
    graph.fit(batches[:1], config=of.TrainingConfig(training.Nesterovs(0.05), training.L2(0.01)))
    graph.save(path)
    repair = has_lstm_layer(graph)
    outputs = nd4j.run_graph(path, batches[1], ["out", "loss"], repair)
    close(outputs, graph.run(batches[1], ["out", "loss"]))
    close(nd4j.gradients(path, batches[1], repair), graph.gradients(batches[1]))
    graph.fit(batches[1:])
    close(nd4j.train_graph(path, batches[1:], repair=repair), weights_of(graph))


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_batchnorm_runs(data_format, nd4j, path):
    """ND4J loses this op's axis when it copies a graph to differentiate it."""
    net = networks.residual(data_format, normalized=True)
    net.graph.save(path)
    batch = net.batch()
    close(nd4j.run_graph(path, batch, ["out"]), net.graph.run(batch, ["out"]))


@pytest.mark.parametrize(
    "config",
    [
        training.Adam(training.Cycle(0.01, 0.1, 6, 1)),
        training.AMSGrad(training.Piecewise({0: 0.1, 3: 0.01})),
        training.AdaBelief(0.01),
        training.AdaMax(training.Step(0.1, 0.5, 1, by="epoch")),
        training.Nadam(training.Sigmoid(0.005, 0.5, 2)),
        training.RmsProp(training.Poly(0.01, -2, 5)),
        training.Nesterovs(0.1, training.Exponential(0.9, 0.8)),
        of.TrainingConfig(training.AdaGrad(training.Inverse(0.1, 0.5, 2)), training.L1(0.01)),
        of.TrainingConfig(training.AdaDelta(), training.WeightDecay(0.01), minimize=False),
    ],
    ids=repr,
)
def test_training_goes_back_and_forth(config, nd4j, path):
    straight, net = networks.perceptron().graph, networks.perceptron()
    batches = [net.batch(), net.batch()]
    straight.fit(batches, 3, config)
    net.graph.fit(batches, config=config)
    net.graph.save(path)
    nd4j.train_graph(path, batches, save_to=path)
    resumed = of.load(path)
    resumed.fit(batches)
    close(weights_of(resumed), weights_of(straight))


@pytest.mark.parametrize("flow", FLOWS, ids=lambda flow: flow.__name__)
def test_built_control_flow(flow, nd4j, path):
    graph = built(flow)
    graph.save(path)
    for n in np.int32([0, 1, 3]):
        feeds = {"x": X, "n": np.asarray(n)}
        close(nd4j.run_graph(path, feeds, ["out"]), graph.run(feeds, ["out"]))


def test_built_operators_and_indexing(nd4j, path):
    graph = of.Graph()
    x = graph.placeholder("x", (None, 3, 4))
    results = [
        *(1 - x, 2 / x, 2**x, x**3, x // 0.75, -x, abs(x), (x > 1) & ~(x >= 3), x.astype("int32")),
        *(
            x[1],
            x[:, -1],
            x[..., ::2],
            x[:, None, 1:],
            x[::-1],
            x[[1, 0]],
            x.T,
            x.sum(),
            x.min(0, True),
        ),
        *(
            ops.log_softmax(x),
            ops.argmax(x, 2),
            ops.onehot(ops.argmax(x, 1), 3),
            ops.lrelu(x - 2, 0.2),
        ),
        *(x.reshape(ops.shape_of(x)[0], -1), *ops.split(x, 2, axis=2), ops.expand_dims(x, 1)),
    ]
    graph.save(path)
    feeds = {"x": np.arange(1, 25, dtype=np.float32).reshape(2, 3, 4) / 4}
    close(nd4j.run_graph(path, feeds, [each.name for each in results]), graph.run(feeds, results))
