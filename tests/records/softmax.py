from dataclasses import replace

import numpy as np

from tests.support.differences import difference
from tests.support.records import Sample, record, record_backprop

difference(
    "`log_softmax_bp`",
    nd4j="Until 2021 it applied the transpose of the right matrix; 1.0.0-M2.1 gives the gradient.",
    ours="Gives the older answer, which libnd4j's test cases fix. `jax.grad` gives the gradient.",
    ops="log_softmax_bp",
)


def along_an_axis(draw):
    n = draw.n
    return [
        Sample([draw(n, 5)]),
        Sample([draw(2, n, 4)], iargs=[1]),
        Sample([draw(n, 1)], iargs=[0]),
    ]


def bad_axis(draw):
    return [Sample([draw(2, 3)], iargs=[2], error="axis: 2 is out of range for rank 2")]


def with_gradient(calls):
    return lambda draw: [
        replace(call, inputs=[*call.inputs, draw(*call.inputs[0].shape)]) for call in calls(draw)
    ]


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis, keepdims=True)


record("softmax", softmax, along_an_axis, bad=bad_axis)
record("log_softmax", lambda x, axis: np.log(softmax(x, axis)), along_an_axis, bad=bad_axis)
record_backprop("softmax_bp")
record(
    "log_softmax_bp",
    lambda x, gradient, axis: gradient - np.sum(softmax(x, axis) * gradient, axis, keepdims=True),
    with_gradient(along_an_axis),
    bad=with_gradient(bad_axis),
)
