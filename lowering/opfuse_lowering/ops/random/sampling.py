"""The draws that several random ops share."""

import jax
import jax.numpy as jnp
from jax import lax

from opfuse_lowering import FLOATS, Array, DType, Ints, Key, OpStatus, require
from opfuse_lowering.dtypes import accumulator, available
from opfuse_lowering.requirements import require_sizes

# JAX's samplers reject by a difference of large logarithms, which float32 loses beyond these.
_MAX_SAMPLED_RATE, _MAX_SINGLE_PRECISION_TRIALS = 1e4, 1e5


def seeded(key: Key, seed: int) -> Key:
    """The key that depends on `seed` alone, or `key` if that is 0."""
    own = jax.random.key_data(jax.random.key(seed, impl="threefry2x32"))
    chosen = jnp.where(seed == 0, jax.random.key_data(key), own)
    return jax.random.wrap_key_data(chosen, impl="threefry2x32")


def working_dtype(shape: Ints, dtype: DType) -> DType:
    """The dtype in which to draw floats of this shape and dtype, once those are checked."""
    require_sizes(shape)
    require(
        dtype in FLOATS, "dtype", f"expected a floating one, got {dtype}", OpStatus.BAD_ARGUMENTS
    )
    return accumulator(dtype)


def chance(key: Key, probability: Array | float, shape: Ints) -> Array:
    """True with `probability`. Single precision takes half the random bits of double."""
    return jax.random.uniform(key, shape, "float32") < probability


def uniform(key: Key, shape: Ints, dtype: DType, low: Array | float, high: Array | float) -> Array:
    """Floats in [low, high), even after rounding to `dtype`."""
    unit = jax.random.uniform(key, shape, working_dtype(shape, dtype))
    start, end = (jnp.asarray(bound).astype(unit.dtype) for bound in (low, high))
    values = (start + (end - start) * unit).astype(dtype)
    return jnp.where(values == end.astype(dtype), start.astype(dtype), values)


def poisson(key: Key, rate: Array | float, shape: Ints) -> Array:
    """Poisson counts, as the widest float. At a high rate they are normal but for their skew."""
    rate = lax.stop_gradient(jnp.asarray(rate, available(float)))
    is_high = rate > _MAX_SAMPLED_RATE
    sampled = jax.random.poisson(key, jnp.where(is_high, 0, rate), shape)
    z = jax.random.normal(key, shape, "float32").astype(rate.dtype)
    return jnp.where(is_high, jnp.rint(rate * (1 + z * lax.rsqrt(rate)) + (z * z - 1) / 6), sampled)


def binomial(key: Key, trials: float, odds: Array, shape: Ints, dtype: DType) -> Array:
    """How many of `trials` succeed, each with probability `odds`."""

    def drawn_in(working: DType) -> Array:
        count = jnp.floor(trials).astype(working)
        return jax.random.binomial(key, count, odds.astype(working), shape, working).astype(dtype)

    if dtype == available(float):
        return drawn_in(dtype)
    is_many = trials > _MAX_SINGLE_PRECISION_TRIALS
    return lax.cond(is_many, lambda: drawn_in(available(float)), lambda: drawn_in(dtype))


def pick(weights: Array, thresholds: Array) -> Array:
    """For each threshold, the first index at which the running sum of `weights` exceeds it."""
    # A parallel sum rounds unevenly, which could leave a gap at an index of weight 0.
    running = lax.cummax(jnp.where(weights > 0, jnp.cumsum(weights), 0))
    last = jnp.argmax(running)
    return jnp.minimum(jnp.searchsorted(running, thresholds, side="right"), last)
