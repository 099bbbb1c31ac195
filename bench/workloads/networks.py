"""SameDiff files to run and to train: upstream's three, and some built here."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import opfuse as of
from bench.workloads import architectures
from opfuse import ops

SHARED_MODELS = Path(__file__).resolve().parents[3] / "shared" / "models"
LEARNING_RATE = 0.05  # of plain SGD on the log loss, for every training workload

_scratch = tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class Network:
    """A SameDiff file with placeholders "in" and "label" and output "out", and the same by hand."""

    name: str
    path: Path
    forward: Callable
    input_shape: tuple[int, ...]
    classes: int = 10
    panic: bool = False

    def weights(self):
        return {name: np.array(x) for name, x in of.load(self.path).variables.items()}

    def feeds(self):
        return {"in": np.random.default_rng(0).uniform(0, 1, self.input_shape).astype(np.float32)}


class Training(Network):
    def feeds(self):
        labels = np.random.default_rng(0).integers(self.classes, size=self.input_shape[0])
        return super().feeds() | {"label": np.eye(self.classes, dtype=np.float32)[labels]}

    def update(self, trained):
        """What a step did to all the weights, as one vector for peers to agree on."""
        before = sorted(self.weights().items())
        return np.concatenate([(np.asarray(trained[name]) - x).ravel() for name, x in before])


class GraphLayers:
    """The layers as nodes of a graph."""

    def __init__(self, graph):
        self.graph = graph

    def __getattr__(self, name):
        return getattr(ops, {"mean": "reduce_mean"}.get(name, name))

    def dense(self, x, weights, bias):
        return x @ weights + bias

    def conv(self, x, kernel, bias, stride, padding):
        return ops.conv2d(x, kernel, bias, (stride, stride), (padding, padding))

    def depthwise(self, x, kernel, bias, stride):
        return ops.depthwise_conv2d(x, kernel, bias, (stride, stride), (1, 1))

    def attention(self, q, k, v, scale):
        q, k, v = (x.transpose(0, 2, 1, 3) for x in (q, k, v))
        scores = ops.softmax(ops.matmul(q, k, transpose_y=True) * scale)
        return (scores @ v).transpose(0, 2, 1, 3)

    def repeat(self, count, body, x):
        start = self.graph.constant(0)
        return self.graph.while_loop(
            lambda i, y: i < count, lambda i, y: (i + 1, body(y)), (start, x)
        )[1]


def _built(forward, shape):
    graph, rng = of.Graph(), np.random.default_rng(0)

    def weight(name, *sizes):
        inputs = 9 if "depthwise" in name else math.prod(sizes[:-1])
        values = rng.normal("gain" in name, inputs**-0.5 if len(sizes) > 1 else 0.1, sizes)
        return graph.variable(name, values, "float32")

    out = forward(GraphLayers(graph), weight, graph.placeholder("in", (None, *shape))).named("out")
    if forward is not architectures.loop:
        label = graph.placeholder("label", (None, 10))
        graph.loss_variables = ops.log_loss(out, graph.constant(1.0), label, epsilon=0.0)
    return graph


def _saved(graph, name):
    path = Path(_scratch.name) / f"{name}.fb"
    updater = of.training.Sgd(LEARNING_RATE)
    if graph.loss_variables:
        graph.training_config = of.TrainingConfig(updater, features=["in"], labels=["label"])
    graph.save(path)
    return path


def models(scale):
    if not SHARED_MODELS.is_dir():
        print("skipped: upstream's models, since ../shared is absent")
        return
    for label, folder, forward, shape, classes in (
        ("MLP", "MLPMoonSD", architectures.mlp, (2,), 2),
        ("LeNet", "LenetMnistSD", architectures.lenet, (784,), 10),
        ("LSTM", "RnnCsvSequenceClassification1", architectures.peephole_lstm, (1, 60), 6),
    ):
        path = next((SHARED_MODELS / folder).glob("*.zip"))
        # ND4J runs the LSTM only at the batch size of its stored states.
        for batch in (1, 10, 64) if label == "LSTM" else (1, 64):
            size = scale(batch) if batch > 10 else batch
            yield Network(f"{label}, batch {batch}", path, forward, (size, *shape), classes)


def networks(scale):
    for label, forward, shape in (
        ("ResNet", architectures.resnet, (3, 32, 32)),
        ("MobileNet", architectures.mobilenet, (3, 64, 64)),
        ("transformer", architectures.transformer, (64, 128)),
        ("1,000-pass loop", architectures.loop, (32,)),
    ):
        path = _saved(_built(forward, shape), forward.__name__)
        for batch in (1, 16):
            yield Network(f"{label}, batch {batch}", path, forward, (scale(batch), *shape))


def training(scale):
    for work in (*models(scale), *networks(scale)):
        if work.input_shape[0] > 1 and work.forward not in (
            architectures.loop,
            architectures.peephole_lstm,
        ):
            path = _saved(of.load(work.path), f"training-{work.forward.__name__}")
            yield Training(
                f"training {work.name}", path, work.forward, work.input_shape, work.classes
            )


def under_panic(workloads):
    return (replace(work, name=f"panic, {work.name}", panic=True) for work in workloads)
