"""Small built networks, each with a batch to train on."""

import numpy as np

import opfuse as of
from opfuse import ops


class Network:
    def __init__(self, shape, classes=3):
        self.graph, self.rng, self.classes = of.Graph(), np.random.default_rng(0), classes
        self.x = self.graph.placeholder("x", (None, *shape))
        self.labels = self.graph.placeholder("labels", (None, classes))

    def weight(self, *shape):
        values = self.rng.normal(0, 0.3, shape).astype(np.float32)
        return self.graph.variable(f"w{len(self.graph.variables)}", values)

    def classify(self, features, loss=ops.softmax_cross_entropy_loss):
        logits = features @ self.weight(features.shape[1], self.classes) + self.weight(self.classes)
        ops.softmax(logits).named("out")
        self.graph.loss_variables = loss(logits, 1.0, self.labels).named("loss")
        return self

    def batch(self, size=4):
        x = self.rng.normal(size=(size, *self.x.shape[1:])).astype(np.float32)
        labels = np.eye(self.classes, dtype=np.float32)[self.rng.integers(self.classes, size=size)]
        return {"x": x, "labels": labels}


def perceptron(loss=ops.softmax_cross_entropy_loss):
    net = Network((4,))
    return net.classify(ops.tanh(net.x @ net.weight(4, 5) + net.weight(5)), loss)


def residual(data_format="NCHW", normalized=False):
    net = Network((3, 8, 8) if data_format == "NCHW" else (8, 8, 3))
    layout = {"data_format": data_format, "padding_mode": "same"}
    x = ops.conv2d(net.x, net.weight(3, 3, 3, 4), net.weight(4), **layout)
    if normalized:
        mean, variance = np.float32([0.1, 0, -0.2, 0.3]), np.float32([1, 2, 0.5, 1.5])
        x = ops.batchnorm(
            x, mean, variance, net.weight(4), net.weight(4), axis=data_format.index("C")
        )
    x = ops.maxpool2d(ops.relu(x), 2, data_format=data_format)
    x = x + ops.conv2d(x, net.weight(3, 3, 4, 4), **layout)
    x = ops.conv2d(x, net.weight(1, 1, 4, 6), strides=2, **layout)
    return net.classify(x.mean(axis=[data_format.index(axis) for axis in "HW"]))


def separable(data_format="NCHW"):
    net = Network((4, 8, 8) if data_format == "NCHW" else (8, 8, 4))
    layout = {"data_format": data_format, "padding_mode": "same"}
    x = ops.relu6(ops.depthwise_conv2d(net.x, net.weight(3, 3, 4, 1), net.weight(4), **layout))
    x = ops.depthwise_conv2d(x, net.weight(3, 3, 4, 2), strides=2, **layout)
    x = ops.avgpool2d(ops.conv2d(x, net.weight(1, 1, 8, 3), **layout), 2, data_format=data_format)
    return net.classify(x.reshape(-1, 12))


def encoder(length=5, width=8, heads=2):
    net = Network((length, width))
    tokens = net.x.reshape(-1, width)

    def split_heads(x):
        return x.reshape(-1, length, heads, width // heads).transpose(0, 2, 1, 3)

    def normalized(x):
        return ops.layer_norm(x, net.weight(width), net.weight(width), axis=1)

    query, key, value = (split_heads(tokens @ net.weight(width, width)) for _ in range(3))
    attention = ops.softmax(ops.matmul(query, key, transpose_y=True) / 2, axis=-1)
    mixed = (attention @ value).transpose(0, 2, 1, 3).reshape(-1, width)
    x = normalized(tokens + mixed @ net.weight(width, width))
    x = normalized(x + ops.gelu(x @ net.weight(width, 16)) @ net.weight(16, width))
    x = x.reshape(-1, length, width)
    return net.classify(ops.concat(x[:, 0], x.max(axis=1), (x**2).sum(axis=1) / 9, axis=1))


def recurrent():
    net = Network((5, 4))
    weights = net.weight(4, 12), net.weight(3, 12), net.weight(12)
    sequence = ops.lstmLayer(net.x, *weights, data_format="NTS")
    return net.classify(sequence.mean(axis=1))


def weights_of(graph):
    return {name: np.array(value) for name, value in graph.variables.items()}


def assert_same(got, wanted, rtol=0.0, atol=0.0):
    assert got.keys() == wanted.keys()
    for name in wanted:
        np.testing.assert_allclose(got[name], wanted[name], rtol, atol, err_msg=name, strict=True)
