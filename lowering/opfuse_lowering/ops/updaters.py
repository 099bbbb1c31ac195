"""Optimiser steps. Each gives the update to subtract from the parameters, then its new state.

Hyperparameters and the iteration (from 0) are run-time scalars, so a schedule compiles nothing.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from opfuse_lowering import (
    FLOATS,
    Arguments,
    Array,
    Dynamic,
    declare,
    numerics,
    require,
    require_shape,
)
from opfuse_lowering.declaration import Function


def updater(name: str, outputs: int, synonyms: str = "") -> Callable[[Function], Function]:
    """Declare a function of arrays of one shape, whose floats come as inputs or as targs."""

    def decorate(function: Function) -> Function:
        parameters = inspect.signature(function).parameters
        arrays = [key for key, p in parameters.items() if p.annotation is Array]
        floats = [key for key, p in parameters.items() if p.annotation is float]

        @functools.wraps(function)
        def checked(first: Array, *others: Any) -> Any:
            for key, array in zip(arrays[1:], others, strict=False):
                require_shape(array, key, first.shape)
            return function(first, *others)

        def all_or_none(call: Arguments) -> dict[str, Any]:
            given = len(call.inputs) - len(arrays) or len(call.targs)
            cause = f"expected {', '.join(floats)} as inputs or as targs, got {given} values"
            require(given >= len(floats), "targs", cause)
            return {}

        declare(
            name,
            inputs=" ".join([*arrays, "|", *floats]),
            targs=" ".join(["|", *floats]),
            iargs="iteration" if "iteration" in parameters else "",
            decode=all_or_none,
            synonyms=synonyms,
            dtypes=FLOATS,
            widen=True,
            elementwise=True,
            in_place=outputs,
        )(checked)
        return function

    return decorate


def _average(old: Array, new: Array, decay: float) -> Array:
    return decay * old + (1 - decay) * new


def _over_root(step: Array, square: Array, epsilon: float) -> Array:
    return step / (jnp.sqrt(square) + epsilon)


def _warmth(decay: float, iteration: int) -> Array:
    """The weight that an average started at zero has gathered."""
    return 1 - jnp.power(decay, iteration + 1.0)


def _usable(rate: Array, epsilon: float) -> Array:
    """ND4J puts epsilon in the place of a corrected rate that is zero or not finite."""
    return jnp.where(jnp.isfinite(rate) & (rate != 0), rate, epsilon)


def _adam_rate(rate: float, beta1: float, beta2: float, epsilon: float, iteration: int) -> Array:
    corrected = rate * jnp.sqrt(_warmth(beta2, iteration)) / _warmth(beta1, iteration)
    return _usable(corrected, epsilon)


@updater("sgd_updater", 1)
def sgd_updater(gradient: Array, learning_rate: float = 1e-3) -> Array:
    """Plain gradient descent: learning_rate * gradient."""
    return learning_rate * gradient


@updater("apply_sgd", 1, synonyms="ApplyGradientDescent")
def apply_sgd(parameters: Array, gradient: Array, learning_rate: float = 1e-3) -> Array:
    """The parameters after a step of plain gradient descent."""
    return parameters - sgd_updater(gradient, learning_rate)


@updater("nesterovs_updater", 2)
def nesterovs_updater(
    gradient: Array, velocity: Array, learning_rate: float = 0.1, momentum: float = 0.9
) -> tuple[Array, Array]:
    """Nesterov momentum: the update and the new velocity."""
    step = learning_rate * gradient
    velocity = momentum * velocity - step
    return step - momentum * velocity, velocity


@updater("ada_grad_updater", 2)
def ada_grad_updater(
    gradient: Array, sum_square: Array, learning_rate: float = 0.1, epsilon: float = 1e-6
) -> tuple[Array, Array]:
    """AdaGrad: the update and the new sum of squared gradients."""
    sum_square = sum_square + gradient**2
    return _over_root(learning_rate * gradient, sum_square, epsilon), sum_square


@updater("rms_prop_updater", 2)
def rms_prop_updater(
    gradient: Array,
    mean_square: Array,
    learning_rate: float = 0.1,
    decay: float = 0.95,
    epsilon: float = 1e-8,
) -> tuple[Array, Array]:
    """RMSProp: the update and the new mean of squared gradients."""
    mean_square = _average(mean_square, gradient**2, decay)
    return _over_root(learning_rate * gradient, mean_square, epsilon), mean_square


@updater("ada_delta_updater", 3)
def ada_delta_updater(
    gradient: Array,
    mean_square: Array,
    mean_square_update: Array,
    rho: float = 0.95,
    epsilon: float = 1e-6,
) -> tuple[Array, Array, Array]:
    """AdaDelta: the update, and the new means of squared gradients and of squared updates."""
    mean_square = _average(mean_square, gradient**2, rho)
    update = gradient * jnp.sqrt((mean_square_update + epsilon) / (mean_square + epsilon))
    return update, mean_square, _average(mean_square_update, update**2, rho)


@updater("adam_updater", 3)
def adam_updater(
    gradient: Array,
    mean_square: Array,
    mean: Array,
    learning_rate: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    iteration: Dynamic[int] = 0,
) -> tuple[Array, Array, Array]:
    """Adam: the update, and the new means of squared gradients and of gradients."""
    mean, mean_square = _average(mean, gradient, beta1), _average(mean_square, gradient**2, beta2)
    rate = _adam_rate(learning_rate, beta1, beta2, epsilon, iteration)
    return _over_root(rate * mean, mean_square, epsilon), mean_square, mean


@updater("adabelief_updater", 3)
def adabelief_updater(
    gradient: Array,
    variance: Array,
    mean: Array,
    learning_rate: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-14,
    iteration: Dynamic[int] = 0,
) -> tuple[Array, Array, Array]:
    """AdaBelief: the update, and the new variance and mean of the gradients."""
    mean = _average(mean, gradient, beta1)
    variance = _average(variance, (gradient - mean) ** 2, beta2) + epsilon
    rate = _adam_rate(learning_rate, beta1, beta2, epsilon, iteration)
    return _over_root(rate * mean, variance, epsilon), variance, mean


@updater("ams_grad_updater", 4)
def ams_grad_updater(
    gradient: Array,
    mean_square: Array,
    mean: Array,
    peak_square: Array,
    learning_rate: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    iteration: Dynamic[int] = 0,
) -> tuple[Array, Array, Array, Array]:
    """AMSGrad: the update, Adam's two means, and the largest `mean_square` so far."""
    _, mean_square, mean = adam_updater(gradient, mean_square, mean, beta1=beta1, beta2=beta2)
    peak_square = numerics.maximum(peak_square, mean_square)
    rate = _adam_rate(learning_rate, beta1, beta2, epsilon, iteration)
    return _over_root(rate * mean, peak_square, epsilon), mean_square, mean, peak_square


@updater("nadam_updater", 3)
def nadam_updater(
    gradient: Array,
    mean_square: Array,
    mean: Array,
    learning_rate: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    iteration: Dynamic[int] = 0,
) -> tuple[Array, Array, Array]:
    """Nadam: the update and Adam's two means. As in ND4J, only `mean` is corrected for bias."""
    _, mean_square, mean = adam_updater(gradient, mean_square, mean, beta1=beta1, beta2=beta2)
    step = learning_rate / _warmth(beta1, iteration) * _average(mean, gradient, beta1)
    return _over_root(step, mean_square, epsilon), mean_square, mean


@updater("ada_max_updater", 3)
def ada_max_updater(
    gradient: Array,
    peak: Array,
    mean: Array,
    learning_rate: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    iteration: Dynamic[int] = 0,
) -> tuple[Array, Array, Array]:
    """AdaMax: the update, the decayed peak of the gradients' magnitude, and their mean."""
    mean = _average(mean, gradient, beta1)
    peak = numerics.maximum(beta2 * peak, jnp.abs(gradient)) + 1e-32
    rate = _usable(learning_rate / _warmth(beta1, iteration), epsilon)
    return rate * mean / peak, peak, mean
