import numpy as np
import scipy.special

from tests.support.differences import difference
from tests.support.records import Sample, record, record_backprop

difference(
    "Losses of mixed dtypes",
    nd4j="Most refuse them. `softmax_cross_entropy_loss` casts labels to the weights' dtype.",
    ours="Weights and labels take the predictions' floating dtype.",
)
difference(
    "`cosine_distance_loss` averaged over nonzero weights",
    nd4j="It counts the nonzero weighted losses, leaving out perfect predictions, though its "
    "gradient counts the weights.",
    ours="Both count the weights.",
)
difference(
    "`mean_pairwssqerr_loss` of rows with one element",
    nd4j="NaN, although a vector gives 0.",
    ours="0.",
)


def reduced(losses, weights, reduction):
    weights = np.broadcast_to(weights.reshape(()) if weights.size == 1 else weights, losses.shape)
    if reduction == "none":
        return losses * weights
    divisor = {"sum": 1, "mean_by_weight": weights.sum()}.get(reduction, np.count_nonzero(weights))
    return np.sum(losses * weights) / divisor if divisor else np.float64(0)


def probabilities(draw, *shape):
    return draw(*shape, low=0.1, high=0.9)


def weighted(
    name,
    losses,
    *,
    predict=lambda draw, *shape: draw(*shape),
    spans=(4,),
    iargs=(),
    targs=(),
    more=lambda draw: [],
):
    """Record a loss and its gradient. Predictions of shape (n, 4) give losses of (n, *spans)."""

    def call(draw, n, weights, reduction, **details):
        inputs = [predict(draw, n, 4), draw.positive(*weights), probabilities(draw, n, 4)]
        return Sample(inputs, [reduction, *iargs], targs, **details)

    def samples(draw):
        ones = [1] * len(spans)
        return [
            call(draw, draw.n, (draw.n, *ones), 2),
            call(draw, 3, (), 0),
            call(draw, 3, (3, *spans), 1),
            call(draw, 3, (3, *spans), 3),
            *more(draw),
        ]

    def bad(draw):
        return [
            call(draw, 3, (2, *spans), 1, error="weights: expected one weight, or shape"),
            call(draw, 3, (), 4, error="reduction: expected one of"),
            Sample(
                [draw(3, 4), draw(), draw(3, 1)], [1, *iargs], targs, error="labels: expected shape"
            ),
            Sample([draw(3, 4), draw(), draw(3, 4)], [], targs, error="iargs: expected at least"),
        ]

    def reference(predictions, weights, labels, reduction, **parameters):
        loss = reduced(losses(predictions, labels, **parameters), weights, reduction)
        return loss[:, None] if loss.ndim == 1 else loss

    record(name, reference, samples, bad=bad)
    record_backprop(f"{name}_grad")


def pairwise(predictions, labels):
    errors = np.where(np.isinf(predictions), np.nan, predictions - labels)  # as in ND4J
    first, second = np.triu_indices(errors.shape[1], 1)
    return 2 * np.mean((errors[:, first] - errors[:, second]) ** 2, 1, keepdims=True)


def log_poisson(log_rate, counts, full):
    stirling = counts * np.log(counts) - counts + np.log(2 * np.pi * counts) / 2
    return np.exp(log_rate) - counts * log_rate + (stirling if full else 0)


def binary(logits, labels, positive_weight=1):
    missed, raised = np.logaddexp(0, -logits), np.logaddexp(0, logits)
    return positive_weight * labels * missed + (1 - labels) * raised


def surprise(logits, axis=-1):
    shifted = logits - logits.max(axis, keepdims=True)
    return np.logaddexp.reduce(shifted, axis, keepdims=True) - shifted


def categorical(logits, labels, label_smoothing):
    smoothed = labels + label_smoothing * (1 / labels.shape[1] - labels)
    return np.sum(smoothed * surprise(logits), -1)


weighted("absolute_difference_loss", lambda p, y: np.abs(p - y))
weighted("mean_sqerr_loss", lambda p, y: (p - y) ** 2)
weighted("huber_loss", lambda p, y, delta: scipy.special.huber(delta, p - y), targs=[0.8])
weighted("hinge_loss", lambda p, y: np.maximum(0, 1 - (2 * y - 1) * p))
weighted(
    "cosine_distance_loss",
    lambda p, y, axis: 1 - np.sum(p * y, axis, keepdims=True),
    spans=(1,),
    iargs=[-1],
)
weighted("mean_pairwssqerr_loss", pairwise, spans=(1,))
weighted(
    "log_poisson_loss",
    log_poisson,
    more=lambda draw: [Sample([draw(3), draw.positive(3), draw.positive(3)], [1, 1])],
)
weighted(
    "log_loss",
    lambda p, y, epsilon: -y * np.log(p + epsilon) - (1 - y) * np.log(1 - p + epsilon),
    predict=probabilities,
    targs=[1e-3],
)
weighted(
    "sigm_cross_entropy_loss",
    lambda p, y, label_smoothing: binary(p, y + label_smoothing * (0.5 - y)),
    targs=[0.25],
)
weighted(
    "softmax_cross_entropy_loss",
    categorical,
    spans=(),
    targs=[0.25],
    more=lambda draw: [
        Sample([draw(2, 3, 4), draw.positive(1, 3), probabilities(draw, 2, 3, 4)], [0], [0.25])
    ],
)

record(
    "l2_loss",
    lambda x: np.sum(x**2) / 2,
    lambda draw: [Sample([draw(draw.n, 2)]), Sample([draw()])],
)

record(
    "weighted_cross_entropy_with_logits",
    lambda targets, logits, weight: binary(logits, targets, weight),
    lambda draw: [
        Sample([probabilities(draw, draw.n, 4), draw(draw.n, 4), draw.positive(4)]),
        Sample([probabilities(draw, 2, 3), draw(2, 3), draw.positive()]),
    ],
    bad=lambda draw: [
        Sample([draw(2, 3), draw(3, 2), draw()], error="logits: expected shape"),
        Sample([draw(2, 3), draw(2, 3), draw(2)], error="positive_weight: expected one weight"),
    ],
)

record(
    "softmax_cross_entropy_loss_with_logits",
    lambda logits, labels, axis: np.sum(labels * surprise(logits, axis), axis),
    lambda draw: [
        Sample([draw(draw.n, 4), probabilities(draw, draw.n, 4)]),
        Sample([draw(2, 3, 4), probabilities(draw, 2, 3, 4)], [1]),
    ],
    bad=lambda draw: [
        Sample([draw(2, 3), draw(3)], error="labels: expected shape"),
        Sample([draw(2, 3), draw(2, 3)], [2], error="axis: 2 is out of range"),
    ],
)
record_backprop("softmax_cross_entropy_loss_with_logits_grad")

record(
    "sparse_softmax_cross_entropy_loss_with_logits",
    lambda labels, logits: np.take_along_axis(surprise(logits), labels[..., None], -1)[..., 0],
    lambda draw: [
        Sample([draw.ints(draw.n, high=4), draw(draw.n, 4)]),
        Sample([draw.ints(2, 3, high=4, dtype="int64"), draw(2, 3, 4)]),
    ],
    bad=lambda draw: [
        Sample([draw.ints(3, high=2), draw(2, 3)], error="labels: expected shape"),
        Sample(
            [np.array([0, 3]), draw(2, 3)],
            error=r"labels: an index is out of range \[0, 3\)",
        ),
    ],
)
record_backprop("sparse_softmax_cross_entropy_loss_with_logits_grad")
