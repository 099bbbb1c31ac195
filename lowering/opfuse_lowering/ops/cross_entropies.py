"""Cross-entropy losses, of probabilities and of logits."""

import jax.numpy as jnp

from opfuse_lowering import (
    FLOATS,
    INTS,
    Array,
    check,
    declare,
    declare_backprop,
    exponentials,
    normalize_axis,
    numerics,
    require,
    require_shape,
)
from opfuse_lowering.dtypes import float_result
from opfuse_lowering.ops.losses import MEAN, Reduction, weigh, weighted_loss, with_rank
from opfuse_lowering.ops.pairwise_measures import smooth_labels
from opfuse_lowering.positions import checked_indices
from opfuse_lowering.requirements import require_min_rank


@weighted_loss("log_loss", targs="epsilon |")
def log_loss(
    predictions: Array,
    weights: Array,
    labels: Array,
    reduction: Reduction = MEAN,
    epsilon: float = 1e-7,
) -> Array:
    """The binary cross-entropy of probabilities, weighted and reduced.
    `epsilon` is added inside both logarithms."""
    hit, miss = numerics.log(predictions + epsilon), numerics.log((1 - predictions) + epsilon)
    return weigh(-labels * hit - (1 - labels) * miss, weights, reduction)


def _binary(logits: Array, positive: Array, negative: Array) -> Array:
    """-positive * log(sigmoid(logits)) - negative * log(sigmoid(-logits)), with one logarithm."""
    above = logits >= 0
    size = jnp.where(above, logits, -logits)
    tail = jnp.log1p(jnp.exp(-size))
    return jnp.where(above, negative, positive) * size + (positive + negative) * tail


@weighted_loss("sigm_cross_entropy_loss", targs="label_smoothing |")
def sigm_cross_entropy_loss(
    logits: Array,
    weights: Array,
    labels: Array,
    reduction: Reduction = MEAN,
    label_smoothing: float = 0.0,
) -> Array:
    """The binary cross-entropy of logits, weighted and reduced. Smoothing moves labels toward ½."""
    labels = smooth_labels(labels, jnp.asarray(label_smoothing))
    return weigh(_binary(logits, labels, 1 - labels), weights, reduction)


@declare(
    "weighted_cross_entropy_with_logits", dtypes={"targets": FLOATS}, widen=True, in_place=True
)
def weighted_cross_entropy_with_logits(
    targets: Array, logits: Array, positive_weight: Array
) -> Array:
    """The binary cross-entropy of logits, with its positive term weighted.
    There is one weight, or one for each position along the last axis."""
    require_shape(logits, "logits", targets.shape)
    cause = f"expected one weight or the last axis of {targets.shape}, got {positive_weight.shape}"
    require(positive_weight.size in (1, *targets.shape[-1:]), "positive_weight", cause)
    weight = positive_weight.reshape(() if positive_weight.size == 1 else (positive_weight.size,))
    return _binary(logits.astype(targets.dtype), targets * weight, 1 - targets)


@declare("softmax_cross_entropy_loss_with_logits", iargs="axis", widen=True)
def softmax_cross_entropy_loss_with_logits(logits: Array, labels: Array, axis: int = -1) -> Array:
    """-sum(labels * log_softmax(logits)) along `axis`, the axis of the classes."""
    require_shape(labels, "labels", logits.shape)
    axis = normalize_axis(axis, logits.ndim)
    surprise = -exponentials.log_softmax(logits.astype(float_result(logits.dtype)), [axis])
    return jnp.sum(labels.astype(surprise.dtype) * surprise, axis)


@weighted_loss("softmax_cross_entropy_loss", targs="label_smoothing |", dtypes={"logits": FLOATS})
def softmax_cross_entropy_loss(
    logits: Array,
    weights: Array,
    labels: Array,
    reduction: Reduction = MEAN,
    label_smoothing: float = 0.0,
) -> Array:
    """The cross-entropy of logits along the last axis, weighted and reduced.
    As in ND4J, smoothing divides by the length of axis 1, and a vector of losses is a column."""
    if labels.ndim > 1:
        labels = labels * (1 - label_smoothing) + label_smoothing / (labels.shape[1] or 1)
    else:
        check(label_smoothing == 0, "label_smoothing", "it needs labels of rank 2 at least")
    losses = softmax_cross_entropy_loss_with_logits(logits, labels)
    if losses.ndim == 1 and weights.size in weights.shape:
        weights = weights.ravel()
    loss = weigh(losses, with_rank(weights, losses.ndim), reduction)
    return loss.reshape(loss.size, 1) if reduction == "none" and loss.ndim < 2 else loss


@declare(
    "sparse_softmax_cross_entropy_loss_with_logits",
    dtypes={"labels": INTS, "logits": FLOATS},
    widen=True,
)
def sparse_softmax_cross_entropy_loss_with_logits(labels: Array, logits: Array) -> Array:
    """-log_softmax(logits) at each label, which numbers a class along the last axis."""
    require_min_rank(logits, "logits")
    require_shape(labels, "labels", logits.shape[:-1])
    classes = logits.shape[-1]
    # A mask fuses where a gather would not, and its gradient needs no scatter.
    chosen = checked_indices(labels, classes, "labels")[..., None] == jnp.arange(classes)
    return jnp.sum(jnp.where(chosen, -exponentials.log_softmax(logits), 0), -1)


declare_backprop(
    "softmax_cross_entropy_loss_with_logits_grad",
    "softmax_cross_entropy_loss_with_logits",
    gradients="",
)
declare_backprop(
    "sparse_softmax_cross_entropy_loss_with_logits_grad",
    "sparse_softmax_cross_entropy_loss_with_logits",
    wrt="logits",
    gradients="",
)
