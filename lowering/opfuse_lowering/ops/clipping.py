"""Limits on values and on norms."""

import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Arguments,
    Array,
    Ints,
    OpStatus,
    declare,
    declare_backprop,
    legacy,
    normalize_axes,
    numerics,
    require,
)
from opfuse_lowering.ops.identities import EVERY_INPUT
from opfuse_lowering.ops.reduced_norms import root
from opfuse_lowering.ops.reductions import reduced_count
from opfuse_lowering.ops.unary import cast_like, strict, transform
from opfuse_lowering.parameters import Number
from opfuse_lowering.requirements import require_some


def _ordered_targs(call: Arguments) -> dict[str, Any]:
    """ND4J checks the bounds only when they come as targs."""
    if len(call.inputs) < 3:
        cause = f"expected low and high as inputs or as targs, got {len(call.targs)} targs"
        require(len(call.targs) >= 2, "targs", cause, OpStatus.BAD_PARAMS)
        low, high = call.targs[:2]
        require(low < high, "low", f"expected less than high, got {low} and {high}")
    return {}


@transform(
    "clipbyvalue",
    synonyms="ClipByValue",
    dtypes=NUMERIC,
    inputs="x | low high",
    targs="| low high",
    decode=_ordered_targs,
    legacy=legacy("ClipByValue", extra="low high", transform_same=19),
)
def clipbyvalue(x: Array, low: Number, high: Number) -> Array:
    """x clipped to [low, high]. An element on a bound gets no gradient."""
    lowest, highest = cast_like(x, low), cast_like(x, high)
    return jnp.where(x >= highest, highest, jnp.where(x <= lowest, lowest, x))


@strict("setrange", "SetRange", 25, "low high", widen=True)
def setrange(x: Array, low: float = 0.0, high: float = 1.0) -> Array:
    """x where it is in [low, high], and floor(x * (high - low)) + low elsewhere.

    For the range [0, 1], sigmoid(x) stands for x in that formula.
    """
    outlier = jnp.where((low == 0) & (high == 1), lax.logistic(x), x)
    return jnp.where((x >= low) & (x <= high), x, jnp.floor(outlier * (high - low)) + low)


@strict("stabilize", "Stabilize", 19, "k", widen=True)
def stabilize(x: Array, k: float) -> Array:
    """x clipped so that |k * x| is at most 3.793."""
    limit = 3.79297773665 / abs(k)
    return clipbyvalue(x, -limit, limit)


@strict("stabilize_fp16", "StabilizeFP16", 20)
def stabilize_fp16(x: Array) -> Array:
    """x where it is positive, and the smallest normal float16 elsewhere."""
    return jnp.where(x <= 0, 2.0**-14, x)


def _joint_norm(arrays: Sequence[Array], axes: Ints | None = None) -> Array:
    """The Euclidean norm of `arrays` together: a scalar, or over `axes`, which are kept.

    Exploding gradients are what gets clipped, so the squares are scaled not to overflow.
    """
    over: dict[str, Any] = {"axis": axes, "keepdims": axes is not None}
    peaks = (jnp.max(jnp.abs(lax.stop_gradient(x)), initial=0, **over) for x in arrays)
    peak = functools.reduce(jnp.maximum, peaks)
    scale = jnp.where(jnp.isfinite(peak) & (peak > 0), peak, 1)
    total = sum(jnp.sum(numerics.true_divide(x, scale) ** 2, **over) for x in arrays)
    return scale * root(jnp.asarray(total))


def _shrunk(x: Array, norm: Array, limit: float, exceeds: Array) -> Array:
    # Dividing first, since limit / norm can be too small to hold.
    return numerics.true_divide(x, jnp.where(exceeds, norm, 1)) * jnp.where(exceeds, limit, 1)


_BY_NORM: dict[str, Any] = {"dtypes": FLOATS, "widen": True, "targs": "clip_norm"}


@declare("clipbynorm", iargs="*axis", in_place=True, **_BY_NORM)
def clipbynorm(x: Array, clip_norm: float, axis: Ints = ()) -> Array:
    """x, or each sub-array that spans `axis`, scaled down to a norm of at most `clip_norm`."""
    norm = _joint_norm([x], normalize_axes(axis, x.ndim))
    return _shrunk(x, norm, clip_norm, norm > clip_norm)


@declare("clipbyavgnorm", iargs="*axis", in_place=True, **_BY_NORM)
def clipbyavgnorm(x: Array, clip_norm: float, axis: Ints = ()) -> Array:
    """As `clipbynorm`, but it limits the norm divided by the number of elements."""
    return clipbynorm(x, clip_norm * reduced_count(x, normalize_axes(axis, x.ndim)), axis)


@declare("clip_by_global_norm", in_place=EVERY_INPUT, **_BY_NORM)
def clip_by_global_norm(*arrays: Array, clip_norm: float) -> tuple[Array, ...]:
    """`arrays` scaled down alike to a joint norm of at most `clip_norm`, then their former norm."""
    require_some(arrays)
    norm = _joint_norm(arrays)
    return *(_shrunk(x, norm, clip_norm, ~(norm <= clip_norm)) for x in arrays), norm


declare_backprop("clipbynorm_bp", "clipbynorm")
declare_backprop("clipbyavgnorm_bp", "clipbyavgnorm")
