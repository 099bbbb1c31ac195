from dataclasses import replace

import numpy as np

from tests.support.differences import difference
from tests.support.records import Sample, record, record_backprop


def spanning(x, axis, *arrays):
    axes = [a % x.ndim for a in axis]
    shape = [size if a in axes else 1 for a, size in enumerate(x.shape)]
    return [np.reshape(array, shape) if np.ndim(array) else array for array in arrays]


def batchnorm(x, mean, variance, gamma, beta, epsilon, axis):
    gamma, beta = 1 if gamma is None else gamma, 0 if beta is None else beta
    mean, variance, gamma, beta = spanning(x, axis, mean, variance, gamma, beta)
    return gamma * (x - mean) / np.sqrt(variance + epsilon) + beta


def batchnorm_bp(x, mean, variance, gradient, gamma, beta, epsilon, axis):
    """The chain rule through the batch's mean and variance, as Ioffe and Szegedy write it."""
    batch = tuple(set(range(x.ndim)) - {a % x.ndim for a in axis})
    count, zeros = x.size // mean.size, np.zeros(mean.shape)
    mean, variance, scale = spanning(x, axis, mean, variance, 1 if gamma is None else gamma)

    def total(terms):
        return terms.sum(batch, keepdims=True)

    deviation, by_normalized = np.sqrt(variance + epsilon), gradient * scale
    by_variance = total(by_normalized * (x - mean)) * -0.5 / deviation**3
    by_mean = -total(by_normalized) / deviation
    by_x = by_normalized / deviation + (2 * by_variance * (x - total(x) / count) + by_mean) / count
    learned = [(total(gradient * (x - mean)) / deviation, gamma), (total(gradient), beta)]
    return [by_x, zeros, zeros, *(by.reshape(zeros.shape) for by, p in learned if p is not None)]


def batches(draw):
    def call(shape, span, iargs):
        learned = [draw(*span) for _ in range(sum(iargs[:2]))]
        return Sample([draw(*shape), draw(*span), draw.positive(*span), *learned], iargs, [1e-3])

    return [
        call((draw.n, 4), (4,), [1, 1]),
        call((2, 3, 2, 2), (3,), [0, 1, 1]),
        call((2, 3, 4), (3,), [1, 0, 1]),
        call((2, 3, 4), (2, 1, 4), [0, 0, 0, 2]),
    ]


def with_gradient(draw, sample):
    return replace(sample, inputs=[*sample.inputs, draw(*sample.inputs[0].shape)])


record(
    "batchnorm",
    batchnorm,
    batches,
    bad=lambda draw: [
        Sample(
            [draw(2, 3), draw(2), draw(3)], [0, 0], [1e-3], error=r"mean: expected shape \(3,\)"
        ),
        Sample([draw(2, 3), draw(3), draw(3)], [1, 0], [1e-3], error="inputs: expected 4"),
        Sample(
            [draw(2, 3), draw(3), np.ones(3)], [0, 0], [1e-3], error="variance: expected the first"
        ),
    ],
)
record("batchnorm_bp", batchnorm_bp, lambda draw: [with_gradient(draw, s) for s in batches(draw)])


def fused_batch_norm(x, scale, offset, mean, variance, data_format, training, epsilon):
    axis = 1 if data_format == "NCHW" else 3
    statistics = [np.zeros(len(scale))] * 2
    if training:
        rows = np.moveaxis(x, axis, -1).reshape(-1, len(scale))
        mean = rows.sum(0) / len(rows)
        squares = np.square(rows - mean).sum(0)
        variance, statistics = squares / len(rows), [mean, squares / max(len(rows) - 1, 1)]
    return batchnorm(x, mean, variance, scale, offset, max(epsilon, 1.001e-5), [axis]), *statistics


record(
    "fused_batch_norm",
    fused_batch_norm,
    lambda draw: [
        Sample([draw(draw.n, 2, 2, 3), draw(3), draw(3)], [0, 1]),
        Sample([draw(2, 3, 2, 4), draw(3), draw(3), draw(0), draw(0)], [1, 1], [0.0]),
        Sample([draw(2, 2, 2, 3), draw(3), draw(3), draw(3), draw.positive(3)], [0, 0], [0.1]),
        Sample([draw(2, 3, 2, 4), draw(3), draw(3), draw(3), draw.positive(3)], [1, 0], [0.1]),
    ],
    bad=lambda draw: [
        Sample([draw(2, 2, 3), draw(3), draw(3)], [0, 1], error="x: expected rank 4"),
        Sample([draw(2, 2, 2, 3), draw(2), draw(3)], [0, 1], error=r"scale: expected shape \(3,\)"),
        Sample([draw(2, 2, 2, 3), draw(3), draw(3)], [0, 0], error="mean: it is required"),
    ],
)


def standardize(x, axis):
    scores = (x - x.mean(axis, keepdims=True)) / x.std(axis, keepdims=True)
    return np.where(np.isnan(scores), 0, scores)


record(
    "standardize",
    standardize,
    lambda draw: [
        Sample([draw(draw.n, 5)], [1]),
        Sample([draw(2, 3, 4), np.array([0, 2], np.int32)]),
    ],
    bad=lambda draw: [Sample([draw(2, 3)], error="axis: expected at least one axis")],
)
record_backprop(
    "standardize_bp",
    samples=lambda draw: [
        Sample([draw(draw.n, 5), draw(draw.n, 5)], [1]),
        Sample([draw(2, 3, 4), np.array([0, 2], np.int32), draw(2, 3, 4)]),
    ],
)


def layer_norm(x, gain, bias, axis, channels_first):
    gain, bias = spanning(x, [1 if channels_first else -1], gain, 0 if bias is None else bias)
    return standardize(x, axis) * gain + bias


record(
    "layer_norm",
    layer_norm,
    lambda draw: [
        Sample([draw(draw.n, 5), draw(5), draw(5)], [1]),
        Sample([draw(2, 3, 4), draw(3)], [1, 2]),
        Sample([draw(2, 3, 4), draw(4), draw(4)], [2], bargs=[False]),
    ],
    bad=lambda draw: [
        Sample([draw(2, 3), draw(2)], [1], error=r"gain: expected shape \(3,\)"),
        Sample([draw(2, 3), draw(3)], error="iargs: expected at least 1"),
    ],
)
record_backprop("layer_norm_bp")


def lrn(x, depth, bias, alpha, beta):
    windows = [x[..., max(c - depth, 0) : c + depth + 1] for c in range(x.shape[-1])]
    return x / (bias + alpha * np.stack([np.square(w).sum(-1) for w in windows], -1)) ** beta


record(
    "lrn",
    lrn,
    lambda draw: [
        Sample([draw(draw.n, 1, 2, 6)], [2], [1.0, 0.5, 0.75]),
        Sample([draw(1, 1, 2, 3)], [5], [2.0, 1.0, 0.5]),
        Sample([draw(1, 1, 1, 24)], [10], [1.0, 0.1, 0.5]),
    ],
    bad=lambda draw: [
        Sample([draw(2, 3)], [2], [1.0, 1.0, 0.5], error="x: expected rank 4"),
        Sample([draw(1, 1, 2, 3)], [2], [1.0], error="targs: expected at least 3"),
    ],
)
difference(
    "`lrn_bp`",
    nd4j="It multiplies the gradient of the outputs' sum by the incoming gradient, which is right "
    "only where that is the same in every channel.",
    ours="The gradient.",
    ops="lrn_bp",
)
record_backprop("lrn_bp")
