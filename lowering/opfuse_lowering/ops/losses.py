"""Losses with weights: their shared weighting and reduction, and those that measure a distance."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    FLOATS,
    Array,
    declare,
    declare_backprop,
    normalize_axis,
    numerics,
    require,
    require_shape,
)
from opfuse_lowering.declaration import Function
from opfuse_lowering.dtypes import float_result
from opfuse_lowering.ops.pairwise_measures import log_poisson, log_poisson_full
from opfuse_lowering.ops.reduced_norms import reduce_sqnorm
from opfuse_lowering.ops.reductions import absolute_value, reduced_count
from opfuse_lowering.requirements import require_min_rank

Reduction = Literal["none", "sum", "mean_by_weight", "mean_by_nonzero_weight_count"]
MEAN: Reduction = "mean_by_nonzero_weight_count"


def weighted_loss(
    name: str, *, in_place: bool = False, **options: Any
) -> Callable[[Function], Function]:
    """Declare a loss of predictions, weights and labels, and its gradient by all three.

    The function receives them in one floating dtype, with labels shaped like the predictions.
    """

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def aligned(predictions: Array, weights: Array, labels: Array, *parameters: Any) -> Array:
            require_shape(labels, "labels", predictions.shape)
            dtype = float_result(predictions.dtype)
            return function(*(x.astype(dtype) for x in (predictions, weights, labels)), *parameters)

        declare(name, widen=True, in_place=in_place, **{"iargs": "reduction |", **options})(aligned)
        declare_backprop(f"{name}_grad", name, gradients="")
        return function

    return decorate


def weigh(losses: Array, weights: Array, reduction: Reduction) -> Array:
    """`losses` times `weights`, reduced. A mean is 0 if the weights leave nothing to divide by."""
    if weights.size == 1:
        weights = weights.reshape(())
    sizes = zip(weights.shape, losses.shape, strict=False)
    fits = weights.ndim in (0, losses.ndim) and all(m in (1, n) for m, n in sizes)
    cause = f"expected one weight, or shape {losses.shape} with any axes of 1, got {weights.shape}"
    require(fits, "weights", cause)
    if reduction == "mean_by_weight" and weights.ndim == 0:
        weights = lax.stop_gradient(weights)  # it cancels, but its gradient would keep the rounding
    weighted = losses * weights
    if reduction == "none":
        return weighted
    if reduction == "sum":
        return weighted.sum()
    each = weights if reduction == "mean_by_weight" else weights != 0
    repeats = jnp.asarray(losses.size // (weights.size or 1), losses.dtype)
    divisor = each.sum().astype(losses.dtype) * repeats
    return jnp.where(divisor == 0, 0, weighted.sum() / jnp.where(divisor == 0, 1, divisor))


def with_rank(weights: Array, rank: int) -> Array:
    """`weights` with leading axes of 1, for the losses that let them broadcast as NumPy does."""
    return jnp.expand_dims(weights, range(max(rank - weights.ndim, 0)))


@weighted_loss("absolute_difference_loss")
def absolute_difference_loss(
    predictions: Array, weights: Array, labels: Array, reduction: Reduction = MEAN
) -> Array:
    """|predictions - labels|, weighted and reduced."""
    return weigh(absolute_value(predictions - labels), weights, reduction)


@weighted_loss("mean_sqerr_loss")
def mean_sqerr_loss(
    predictions: Array, weights: Array, labels: Array, reduction: Reduction = MEAN
) -> Array:
    """(predictions - labels)², weighted and reduced."""
    return weigh(jnp.square(predictions - labels), weights, reduction)


@weighted_loss("huber_loss", targs="delta |")
def huber_loss(
    predictions: Array,
    weights: Array,
    labels: Array,
    reduction: Reduction = MEAN,
    delta: float = 1.0,
) -> Array:
    """Half the squared error up to `delta`, and linear beyond it, weighted and reduced."""
    error = absolute_value(predictions - labels)
    losses = jnp.where(error <= delta, error * error / 2, delta * (error - delta / 2))
    return weigh(losses, weights, reduction)


@weighted_loss("hinge_loss")
def hinge_loss(logits: Array, weights: Array, labels: Array, reduction: Reduction = MEAN) -> Array:
    """max(0, 1 - s * logits), where s is -1 for label 0 and 1 for label 1, weighted and reduced."""
    shortfall = 1 - (2 * labels - 1) * logits
    return weigh(jnp.where(shortfall <= 0, 0, shortfall), weights, reduction)


@weighted_loss("cosine_distance_loss", iargs="reduction axis |")
def cosine_distance_loss(
    predictions: Array, weights: Array, labels: Array, reduction: Reduction = MEAN, axis: int = -1
) -> Array:
    """1 - the dot product of unit vectors along `axis`, which is kept, weighted and reduced."""
    axis = normalize_axis(axis, labels.ndim)
    losses = 1 - jnp.sum(predictions * labels, axis, keepdims=True)
    return weigh(
        losses, weights if reduction == "none" else with_rank(weights, losses.ndim), reduction
    )


@weighted_loss("mean_pairwssqerr_loss")
def mean_pairwssqerr_loss(
    predictions: Array, weights: Array, labels: Array, reduction: Reduction = MEAN
) -> Array:
    """Twice the mean squared error in the differences between pairs of each row's elements,
    weighted and reduced. Rows of one element have no pairs, and no loss."""
    require_min_rank(labels, "labels")
    if labels.ndim == 1:
        return jnp.zeros((1, 1) if reduction == "none" else (), labels.dtype)
    errors, axes = predictions - labels, tuple(range(1, labels.ndim))
    n, count = labels.shape[1], reduced_count(labels, axes)
    # n Σe² - (Σe)², taken about the mean so that nothing cancels. Above rank 2, n is not the count.
    mean = numerics.reduce_mean(errors, axes, keepdims=True)
    spread = n * reduce_sqnorm(errors - mean, axes, keepdims=True)
    if count not in (0, n):
        spread += float((n - count) * count) * mean * mean
    return weigh(spread * (4 / (n * (n - 1)) if n > 1 else 0), weights, reduction)


@weighted_loss("log_poisson_loss", iargs="reduction | full", in_place=True)
def log_poisson_loss(
    log_predictions: Array,
    weights: Array,
    labels: Array,
    reduction: Reduction = MEAN,
    full: bool = False,
) -> Array:
    """The negative log-likelihood of Poisson counts, weighted and reduced.
    `full` adds Stirling's approximation of log(labels!), for positive labels."""
    losses = (log_poisson_full if full else log_poisson)(labels, log_predictions)
    return weigh(losses, weights, reduction)


@declare("l2_loss", dtypes=FLOATS, widen=True)
def l2_loss(x: Array) -> Array:
    """Half the sum of squares."""
    return jnp.sum(x * x) / 2
