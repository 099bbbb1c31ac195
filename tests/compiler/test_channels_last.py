"""A network in NCHW runs channels-last, with the answers and gradients of its ops one by one."""

from functools import partial

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse import ops

SIDE = 8  # of every axis, so that a mistaken one would pass every check of shapes
RNG = np.random.default_rng(0)
ARRAYS = {
    name: RNG.uniform(0.1, 1, shape).astype(np.float32) - (len(shape) > 1) / 2
    for name, shape in {
        "x": (SIDE,) * 4,
        "w": (3, 3, SIDE, SIDE),
        "each": (3, 3, SIDE, 1),
        "channel": (SIDE,),
        "plane": (1, SIDE, 1, SIDE),
    }.items()
}
BETWEEN = {
    "residual": lambda y, a: ops.relu(y) + a["x"],
    "broadcast": lambda y, a: y * a["plane"],
    "lower rank": lambda y, a: y * a["channel"],
    "batchnorm": lambda y, a: ops.batchnorm(y, *[a["channel"]] * 4, axis=1),
    "batchnorm, last axis": lambda y, a: ops.batchnorm(y, *[a["channel"]] * 4, axis=3),
    "fused batchnorm": lambda y, a: ops.fused_batch_norm(
        y, *[a["channel"]] * 2, data_format="NCHW"
    )[0],
    "bias": lambda y, a: ops.biasadd(y, a["channel"], channels_first=True),
    "depthwise": lambda y, a: ops.depthwise_conv2d(y, a["each"], strides=(2, 1)),
    "pools": lambda y, a: ops.avgpool2d(ops.maxpool2d(y, (2, 3), (1, 1)), (2, 1)),
    "softmax": lambda y, a: ops.softmax(y, axis=1),
}


def network(between, arrays):
    y = between(ops.conv2d(arrays["x"], arrays["w"], padding=(1, 1)), arrays)
    return ops.tanh(ops.conv2d(y, arrays["w"], arrays["channel"]) * 0.1)


@pytest.mark.parametrize("between", BETWEEN.values(), ids=BETWEEN)
def test_results_and_gradients(between):
    graph = of.Graph()
    out = network(between, {name: graph.variable(name, x) for name, x in ARRAYS.items()})
    graph.loss_variables = ops.reduce_sum(out.named("out"))
    expected, pull_back = jax.vjp(jax.jit(lambda arrays: network(between, arrays)), ARRAYS)
    np.testing.assert_allclose(graph.run({}, ["out"])["out"], expected, atol=1e-5)
    (gradients,) = pull_back(np.ones_like(expected))
    for name, gradient in graph.gradients({}).items():
        scale = np.abs(gradients[name]).max()
        np.testing.assert_allclose(gradient, gradients[name], atol=1e-4 * scale, err_msg=name)


def test_a_legacy_op_keeps_its_own_axes():
    def between(y, arrays):
        return of.execute_legacy("broadcast", "Add", y, arrays["channel"], dimensions=[2])

    arrays = {name: of.array(x) for name, x in ARRAYS.items()}
    with of.eager():
        expected = network(between, arrays)
    np.testing.assert_allclose(of.jit(lambda: network(between, arrays))(), expected, atol=1e-5)


@pytest.mark.needs("kernel counts")
def test_only_the_ends_of_a_network_are_transposed():
    def blocks(count, x, w):
        for _ in range(count):
            x = ops.relu(ops.conv2d(x, w, padding=(1, 1)) + x)
        return x

    x, w = of.ones((2, 32, 6, 7), "float32"), of.ones((3, 3, 32, 32), "float32")
    short, long = (of.explain(partial(blocks, count), x, w).hlo for count in (2, 5))
    assert short.count(" transpose(") == long.count(" transpose(")
