"""Arrays of a given shape drawn from a distribution, random rearrangements, and the seed.

A `seed` other than 0 makes an op's draw the same at every call.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    FLOATS,
    INTS,
    NUMERIC,
    Arguments,
    Array,
    DType,
    Dynamic,
    Ints,
    Key,
    OpStatus,
    declare,
    dtypes,
    exponentials,
    normalize_axis,
    ordering,
    require,
    require_rank,
)
from opfuse_lowering.encoding import as_input, is_opaque
from opfuse_lowering.ops.random import sampling
from opfuse_lowering.ops.random.sampling import seeded, working_dtype
from opfuse_lowering.positions import take
from opfuse_lowering.requirements import only_element, require_sizes

_FLOAT32, _INT64 = np.dtype("float32"), np.dtype("int64")
_SHAPED: dict[str, Any] = {"inputs": "shape", "dargs": "dtype", "in_place": True}


def _uniform_bounds(call: Arguments) -> dict[str, Any]:
    """Bounds given as arrays have the result's dtype, and with no upper one there is no limit."""
    dtype = dtypes.BY_CODE.get(call.iargs[0], _FLOAT32) if call.iargs else _FLOAT32
    if len(call.inputs) > 1:
        given = getattr(call.inputs[1], "dtype", dtype)
        require(given == dtype, "low", f"expected the result's dtype {dtype}, got {given}")
    elif len(call.targs) > 1:
        return {"low": call.targs[0], "high": call.targs[1]}
    if len(call.inputs) > 2:
        return {}
    is_integer = dtype in INTS
    return {"high": min(np.iinfo(dtype).max, 2**63 - 1) if is_integer else _largest(dtype)}


def _bounds_as_targs(named: Mapping[str, Any]) -> dict[str, Any]:
    bounds = {"low": 0.0, "high": 1.0} | {
        k: named[k] for k in ("low", "high") if named[k] is not None
    }
    if any(map(is_opaque, bounds.values())):
        return {k: x if is_opaque(x) else np.asarray(x, named["dtype"]) for k, x in bounds.items()}
    bounds = {name: np.asarray(bound).item() for name, bound in bounds.items()}
    return {**bounds, "inputs": [as_input(named["shape"])], "targs": bounds.values()}


def _largest(dtype: DType) -> float:
    return float(jnp.finfo(dtype if dtype in FLOATS else _FLOAT32).max)


@declare(
    "randomuniform",
    inputs="shape low high",
    iargs="dtype seed",
    decode=_uniform_bounds,
    encode=_bounds_as_targs,
    dtypes=NUMERIC,
    in_place=True,
)
def randomuniform(
    shape: Ints,
    low: Array | None = None,
    high: Array | None = None,
    dtype: DType = _FLOAT32,
    seed: Dynamic[int] = 0,
    *,
    key: Key,
) -> Array:
    """Floats or integers drawn evenly from [low, high), which is [0, 1) by default."""
    start, end = _bound(low, "low", 0), _bound(high, "high", 1)
    if dtype not in INTS:
        return sampling.uniform(seeded(key, seed), shape, dtype, start, end)
    require_sizes(shape)
    start, end = (x if x.dtype in INTS else x.astype(int) for x in (start, end))
    return jax.random.randint(seeded(key, seed), shape, start, end, dtype)


def _bound(given: Array | None, argument: str, default: int) -> Array:
    return only_element(jnp.asarray(default if given is None else given), argument)


@declare("random_normal", synonyms="randomnormal", targs="mean stddev |", **_SHAPED)
def random_normal(
    shape: Ints, mean: float = 0.0, stddev: float = 1.0, dtype: DType = _FLOAT32, *, key: Key
) -> Array:
    """Draws from the normal distribution."""
    return (mean + stddev * jax.random.normal(key, shape, working_dtype(shape, dtype))).astype(
        dtype
    )


@declare("random_bernoulli", targs="probability |", **_SHAPED)
def random_bernoulli(
    shape: Ints, probability: float = 0.5, dtype: DType = _FLOAT32, *, key: Key
) -> Array:
    """Ones with `probability`, and otherwise zeros."""
    require_sizes(shape)
    return sampling.chance(key, probability, shape).astype(dtype)


@declare("random_exponential", targs="rate |", **_SHAPED)
def random_exponential(
    shape: Ints, rate: float = 1.0, dtype: DType = _FLOAT32, *, key: Key
) -> Array:
    """Draws from the exponential distribution, whose mean is 1 / rate."""
    return (jax.random.exponential(key, shape, working_dtype(shape, dtype)) / rate).astype(dtype)


@declare("random_gamma", inputs="shape alpha beta", iargs="seed", dargs="dtype", dtypes=FLOATS)
def random_gamma(
    shape: Ints,
    alpha: Array,
    beta: Array | None = None,
    seed: Dynamic[int] = 0,
    dtype: DType | None = None,
    *,
    key: Key,
) -> Array:
    """`shape` draws from each gamma distribution of concentration `alpha` and rate `beta`."""
    rate = jnp.ones(()) if beta is None else beta
    pairs = zip(alpha.shape[::-1], rate.shape[::-1], strict=False)
    cause = f"expected to broadcast with alpha {alpha.shape}, got shape {rate.shape}"
    require(all(a == b or 1 in (a, b) for a, b in pairs), "beta", cause)
    dtype = alpha.dtype if dtype is None else dtype
    wide, shape = working_dtype(shape, dtype), shape + jnp.broadcast_shapes(alpha.shape, rate.shape)
    draws = jax.random.gamma(seeded(key, seed), alpha.astype(wide), shape, wide)
    return (draws / rate.astype(wide)).astype(dtype)


@declare("random_poisson", inputs="shape rate", iargs="seed", dargs="dtype", dtypes=FLOATS)
def random_poisson(
    shape: Ints, rate: Array, seed: Dynamic[int] = 0, dtype: DType | None = None, *, key: Key
) -> Array:
    """`shape` draws from the Poisson distribution of each `rate`; NaN for a negative one."""
    require_sizes(shape)
    counts = sampling.poisson(seeded(key, seed), rate, shape + rate.shape)
    dtype = rate.dtype if dtype is None else dtype
    return (jnp.where(rate >= 0, counts, jnp.nan) if dtype in FLOATS else counts).astype(dtype)


def _default_index_dtype(call: Arguments) -> dict[str, Any]:
    return {"dtype": _INT64} if len(call.iargs) > 1 and call.iargs[1] < 0 else {}


@declare(
    "random_multinomial",
    inputs="logits count",
    iargs="batch_axis dtype",
    decode=_default_index_dtype,
    dtypes=NUMERIC,
    accepts_nonfinite=True,
)
def random_multinomial(
    logits: Array, count: int, batch_axis: int = -1, dtype: DType = _INT64, *, key: Key
) -> Array:
    """`count` classes from each distribution in a matrix of logits, by default each column."""
    require_rank(logits, "logits", 2)
    require(logits.size, "logits", f"expected some elements, got shape {logits.shape}")
    require(count > 0, "count", f"expected 1 or more, got {count}")
    require(dtype in INTS, "dtype", f"expected an integer one, got {dtype}", OpStatus.BAD_ARGUMENTS)
    axis = normalize_axis(batch_axis, 2, "batch_axis")
    wide = dtypes.accumulator(dtypes.float_result(logits.dtype))
    weights = exponentials.softmax(logits.astype(wide), [1 - axis])
    thresholds = jax.random.uniform(key, (logits.shape[axis], count), wide)
    return jax.vmap(sampling.pick, (axis, 0), axis)(weights, thresholds).astype(dtype)


@declare("random_shuffle", iargs="seed", in_place=True)
def random_shuffle(x: Array, seed: Dynamic[int] = 0, *, key: Key) -> Array:
    """x in a random order along its first axis."""
    if not (x.ndim and x.size):
        return x
    # Ties keep their order, so one sort by 32 random bits would leave a long array biased.
    first, second = jax.random.bits(seeded(key, seed), (2, len(x)), np.uint32)
    return take(x, take(ordering.argsort(first), ordering.argsort(second)))


@declare("random_crop", inputs="x shape", iargs="seed")
def random_crop(x: Array, shape: Ints, seed: Dynamic[int] = 0, *, key: Key) -> Array:
    """A block of x of the given shape, from a random place."""
    spare = [whole - part for whole, part in zip(x.shape, shape, strict=False)]
    fits = len(shape) == x.ndim and min([0, *spare, *shape]) == 0
    require(fits, "shape", f"expected to fit within {x.shape}, got {shape}")
    places = np.array(spare, dtypes.counter(sum(spare) + 1)) + 1
    starts = jax.random.randint(seeded(key, seed), places.shape, 0, places, places.dtype)
    return lax.dynamic_slice(x, list(starts), shape)


@declare("set_seed", inputs="| seed", iargs="| seed")
def set_seed(seed: int, *, key: Key) -> Array:
    """Restart the stream of keys, as `opfuse.seed` does. The result is a zero."""
    return jnp.zeros((), _FLOAT32)


@declare("get_seed")
def get_seed(*, key: Key) -> Array:
    """The seed that the stream of keys last started from, which the runtime gives as the key."""
    high, low = jax.random.key_data(key).astype(dtypes.available(_INT64))
    return high << 32 | low
