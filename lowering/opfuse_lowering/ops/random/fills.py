"""The legacy random ops that fill z. Of `like`, they read only the shape and the dtype."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import gammainc, gammaincc

from opfuse_lowering import (
    FLOATS,
    Arguments,
    Array,
    Key,
    OpStatus,
    check,
    declare,
    legacy,
    numerics,
    require,
)
from opfuse_lowering.declaration import Function
from opfuse_lowering.encoding import present
from opfuse_lowering.ops.random import sampling
from opfuse_lowering.requirements import shaped_like


def _decode(x: str, y: str, call: Arguments) -> dict[str, Any]:
    """`like` is z, or else x. `x` and `y` name the parameters that those operands go to, if any."""
    operands = list(call.inputs)
    named = {"like": next(iter([*call.outputs, *operands]), None)}
    if x:
        if operands and not call.outputs:  # a blank, so that x is not an operand twice
            named["like"] = np.zeros(np.shape(operands[0]), getattr(operands[0], "dtype", float))
        return named | dict(zip([x, y] if y else [x], operands, strict=False))
    # Java passes z for each operand that it does not use.
    if y and operands and operands[-1] is not named["like"]:
        named[y] = operands[-1]
    return named


def _encode(x: str, y: str, named: Mapping[str, Any]) -> dict[str, Any]:
    """With no z, an op that has an operand x takes its result's type from that."""
    if x and named[x] is not None:
        return (
            {"inputs": present(named, x, y), "like": np.zeros(named[x].shape, named[x].dtype)}
            if _alike(named[x], named["like"])
            else {}
        )
    return {"inputs": present(named, "like", y)}


def _alike(first: Any, second: Any) -> bool:
    return (first.shape, first.dtype) == (second.shape, second.dtype)


def _fill(
    name: str,
    native: str,
    number: int,
    extra: str,
    *,
    x: str = "",
    y: str = "",
    java: bool = True,
    widen: bool = True,
) -> Callable[[Function], Function]:
    return declare(
        name,
        legacy=legacy(native, random=(number, name if java else "")),
        declarable=False,
        inputs="",
        targs=extra,
        decode=partial(_decode, x, y),
        encode=partial(_encode, x, y),
        dtypes=FLOATS,
        widen=widen,
        accepts_nonfinite=True,  # z may hold anything beforehand
    )


def _each(values: Array | None, like: Array, argument: str, otherwise: Any = None) -> Any:
    """One of `values` for each element of the result."""
    if values is None:
        return otherwise
    return shaped_like(values, argument, like.shape, OpStatus.BAD_LENGTH)


# Not widened, since it must see the rounding to keep below `high`.
@_fill("distribution_uniform", "UniformDistribution", 0, "low high", widen=False)
def distribution_uniform(like: Array, low: float = 0.0, high: float = 1.0, *, key: Key) -> Array:
    """Draws from [low, high)."""
    return sampling.uniform(key, like.shape, like.dtype, low, high)


@_fill("linspace_random", "Linspace", 4, "start stop step")
def linspace_random(like: Array, start: float, stop: float, step: float = 0.0) -> Array:
    """Evenly spaced values in C order: by `step` from `start`, or up to `stop` if that is 0."""
    index = jnp.arange(like.size).astype(like.dtype).reshape(like.shape)
    part = numerics.true_divide(index, max(like.size - 1, 1))
    return jnp.where(step == 0, start * (1 - part) + stop * part, start + index * step)


@_fill("choice", "Choice", 5, "", x="source", y="probabilities")
def choice(like: Array, source: Array, probabilities: Array, *, key: Key) -> Array:
    """Elements of `source`, drawn with `probabilities`. What those lack of 1 goes to the last."""
    require(source.size, "source", f"expected some elements, got shape {source.shape}")
    weights = _each(probabilities, source, "probabilities").ravel()
    thresholds = jax.random.uniform(key, like.shape, like.dtype)
    weights = weights.at[-1].add(jnp.where(weights.sum() < 1 - 1e-5, 1, 0))
    return source.ravel()[sampling.pick(weights, thresholds)]


@_fill("distribution_gaussian", "GaussianDistribution", 6, "mean stddev", y="means")
def distribution_gaussian(
    like: Array, mean: float = 0.0, stddev: float = 1.0, means: Array | None = None, *, key: Key
) -> Array:
    """Normal draws about `mean`, or about each element's own in `means`."""
    return _each(means, like, "means", mean) + stddev * jax.random.normal(
        key, like.shape, like.dtype
    )


@_fill("distribution_lognormal", "LogNormalDistribution", 10, "mean stddev", y="means")
def distribution_lognormal(
    like: Array, mean: float = 0.0, stddev: float = 1.0, means: Array | None = None, *, key: Key
) -> Array:
    """The exponential of `distribution_gaussian`."""
    return numerics.exp(distribution_gaussian(like, mean, stddev, means, key=key))


@_fill("distribution_truncated", "TruncatedNormalDistribution", 11, "mean stddev", y="means")
def distribution_truncated(
    like: Array, mean: float = 0.0, stddev: float = 1.0, means: Array | None = None, *, key: Key
) -> Array:
    """`distribution_gaussian`, within two standard deviations of the mean."""
    draws = jax.random.truncated_normal(key, -2, 2, like.shape, like.dtype)
    return _each(means, like, "means", mean) + stddev * draws


@_fill("distribution_bernoulli", "BernoulliDistribution", 7, "probability", x="probabilities")
def distribution_bernoulli(
    like: Array, probability: float = 0.5, probabilities: Array | None = None, *, key: Key
) -> Array:
    """Ones with `probability`, or with each element's own in `probabilities`; otherwise zeros."""
    odds = _each(probabilities, like, "probabilities", probability)
    return sampling.chance(key, odds, like.shape).astype(like.dtype)


_TRIALS = "trials probability"


@_fill("distribution_binomial_ex", "BinomialDistributionEx", 9, _TRIALS, y="probabilities")
def distribution_binomial_ex(
    like: Array,
    trials: float,
    probability: float = 0.5,
    probabilities: Array | None = None,
    *,
    key: Key,
) -> Array:
    """Successes in `trials` of `probability`, or of each element's own in `probabilities`."""
    odds = jnp.clip(_each(probabilities, like, "probabilities", probability), 0, 1)
    return sampling.binomial(key, trials, odds, like.shape, like.dtype)


@_fill("distribution_binomial", "BinomialDistribution", 8, _TRIALS, y="probabilities")
def distribution_binomial(
    like: Array,
    trials: float,
    probability: float = 0.5,
    probabilities: Array | None = None,
    *,
    key: Key,
) -> Array:
    """Successes in `trials` of `probability`, or of each trial's own in `probabilities`."""
    if probabilities is None:
        return distribution_binomial_ex(like, trials, probability, key=key)
    count = probabilities.size
    check(jnp.floor(trials) <= count, "trials", f"there are probabilities for only {count}")
    odds = jnp.where(jnp.arange(count) + 1 <= trials, probabilities.ravel(), 0)

    def attempt(successes: Array, trial: tuple[Array, Array]) -> tuple[Array, None]:
        return successes + sampling.chance(*trial, like.shape), None

    return lax.scan(attempt, jnp.zeros_like(like), (jax.random.split(key, count), odds))[0]


@_fill("distribution_exponential", "ExponentialDistribution", 13, "rate", x="x", java=False)
def distribution_exponential(
    like: Array, rate: float = 1.0, x: Array | None = None, *, key: Key
) -> Array:
    """Exponential draws of mean 1 / rate. Given x, its positive part stands for draws of mean 1."""
    if x is None:
        return jax.random.exponential(key, like.shape, like.dtype) / rate
    return numerics.maximum(_each(x, like, "x"), 0) / rate


@_fill("distribution_exponential_inv", "ExponentialDistributionInv", 14, "rate", x="x", java=False)
def distribution_exponential_inv(
    like: Array, rate: float = 1.0, x: Array | None = None, *, key: Key
) -> Array:
    """Exponential draws of mean 1 / rate. Given x, that distribution's quantiles at x."""
    if x is None:
        return distribution_exponential(like, rate, key=key)
    return -jnp.log1p(-_each(x, like, "x")) / rate


@_fill("distribution_poisson", "PoissonDistribution", 15, "rate", x="x", java=False)
def distribution_poisson(like: Array, rate: float, x: Array | None = None, *, key: Key) -> Array:
    """Poisson draws. Given x, the probability of a draw below floor(x)."""
    if x is None:
        return sampling.poisson(key, rate, like.shape).astype(like.dtype)
    whole = lax.stop_gradient(jnp.floor(_each(x, like, "x")))
    return jnp.where(whole <= 0, 0, gammaincc(whole, rate))


@_fill("distribution_gamma", "GammaDistribution", 16, "alpha beta", x="x", java=False)
def distribution_gamma(
    like: Array, alpha: float, beta: float = 1.0, x: Array | None = None, *, key: Key
) -> Array:
    """Gamma draws of concentration `alpha` and rate `beta`. Given x, the chance of one below x."""
    if x is None:
        return jax.random.gamma(key, alpha, like.shape, like.dtype) / beta
    x = _each(x, like, "x")
    return jnp.where(x <= 0, 0, gammainc(alpha, beta * jnp.where(x <= 0, 1, x)))
