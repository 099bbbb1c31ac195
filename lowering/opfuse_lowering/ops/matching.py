"""Ops that match, count, find and replace elements by a condition."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import (
    FLOATS,
    Array,
    Ints,
    Number,
    OpStatus,
    declare,
    legacy,
    normalize_axes,
    numerics,
    require,
)
from opfuse_lowering.axes import spanning_shape
from opfuse_lowering.broadcasting import broadcastable, require_broadcast
from opfuse_lowering.conditions import EPS, Mode, matches
from opfuse_lowering.dtypes import available, counter
from opfuse_lowering.ops.masking import true_positions

# The layouts of the extra arguments.
_TEST = "value eps mode"
_PAIRED_TEST = "_ eps mode"
_SET = "value replacement eps mode"
_REPLACE = "value _ eps mode"

_LEGACY: dict[str, Any] = {"declarable": False, "accepts_nonfinite": True}
_ELEMENTWISE = {"elementwise": True, "in_place": True, **_LEGACY}
_REDUCTION = {"inputs": "x axis", "iargs": "*axis", "targs": _TEST, "bargs": "keepdims", **_LEGACY}


@declare(
    "match_condition_transform",
    targs=_TEST,
    legacy=legacy(
        "MatchConditionBool", extra=_TEST, transform_bool=(5, "match_condition_transform")
    ),
    **_ELEMENTWISE,
)
def match_condition_transform(
    x: Array, mode: Mode = "eps_equals", value: Number = 0.0, eps: float = EPS
) -> Array:
    """Where x meets the condition, as bools."""
    return matches(x, mode, value, eps)


@declare(
    "match_condition_pairwise",
    targs=_PAIRED_TEST,
    legacy=legacy(
        "MatchCondition", extra=_PAIRED_TEST, scalar_bool=5, pairwise_bool=5, broadcast_bool=5
    ),
    **_ELEMENTWISE,
)
def match_condition_pairwise(
    x: Array, value: Array, mode: Mode = "eps_equals", eps: float = EPS
) -> Array:
    """Where x meets the condition, with a value for each element."""
    require_broadcast(x, value, "value")
    x, value = jnp.broadcast_arrays(x, value)
    return matches(x, mode, value, eps)


@declare(
    "match_condition",
    legacy=legacy("MatchCondition", extra=_TEST, reduce_long=(2, "match_condition")),
    **_REDUCTION,
)
def match_condition(
    x: Array,
    mode: Mode = "eps_equals",
    value: Number = 0.0,
    eps: float = EPS,
    axis: Ints = (),
    keepdims: bool = False,
) -> Array:
    """How many elements meet the condition, over `axis` or over everything."""
    mask, axes = matches(x, mode, value, eps), normalize_axes(axis, x.ndim)
    return jnp.sum(mask, axes, counter(x.size), keepdims=keepdims).astype(available(np.int64))


def _declare_search(name: str, legacy_name: str, number: int, is_last: bool) -> None:
    def search(
        x: Array,
        mode: Mode = "eps_equals",
        value: Number = 0.0,
        eps: float = EPS,
        axis: Ints = (),
        keepdims: bool = False,
    ) -> Array:
        axes = normalize_axes(axis, x.ndim)
        shape = spanning_shape(x.shape, axes)
        count = math.prod(shape)
        require(count, "x", f"cannot search along an axis of length 0, got shape {x.shape}")
        position = jnp.arange(count, dtype=counter(count)).reshape(shape)
        candidates = jnp.where(matches(x, mode, value, eps), position, -1 if is_last else count)
        found = (numerics.reduce_max if is_last else numerics.reduce_min)(
            candidates, axes, keepdims
        )
        return jnp.where(found == count, -1, found).astype(available(np.int64))

    which = "last" if is_last else "first"
    doc = f"The position, flat over `axis`, of the {which} element that meets the condition, or -1."
    forms = legacy(legacy_name, extra=_TEST, index_reduce=(number, name))
    declare(name, doc=doc, legacy=forms, **_REDUCTION)(search)


_declare_search("first_index", "FirstIndex", 4, is_last=False)
_declare_search("last_index", "LastIndex", 5, is_last=True)


@declare(
    "cas",
    targs=_SET,
    legacy=[
        *legacy("CompareAndSetTransform", extra=_SET, transform_same=(13, "cas")),
        *legacy("CompareAndSet", extra=_SET, scalar=33, pairwise_transform=(12, "cas")),
    ],
    **_ELEMENTWISE,
)
def compare_and_set(
    x: Array,
    y: Array | None = None,
    mode: Mode = "eps_equals",
    value: Number = 0.0,
    replacement: Number = 0.0,
    eps: float = EPS,
) -> Array:
    """x, with `replacement` where x meets the condition; or, given y, with y where y meets it."""
    if y is None:
        tested, source = x, numerics.cast(jnp.asarray(replacement), x.dtype)
    else:
        require_broadcast(x, y)
        tested = source = numerics.cast(y, x.dtype)
    return jnp.where(matches(tested, mode, value, eps), source, x)


@broadcastable(
    "car",
    targs=_REPLACE,
    legacy=legacy("CompareAndReplace", extra=_REPLACE, pairwise_transform=(13, "car")),
    **_LEGACY,
)
def compare_and_replace(
    x: Array, y: Array, mode: Mode = "eps_equals", value: Number = 0.0, eps: float = EPS
) -> Array:
    """x, with y where x meets the condition."""
    return jnp.where(matches(x, mode, value, eps), y, x)


@declare("choose", iargs="mode |", targs="| value", dtypes=FLOATS, accepts_nonfinite=True)
def choose(
    x: Array, y: Array | None = None, mode: Mode = "eps_equals", value: float | None = None
) -> tuple[Array, Array]:
    """The elements of x that meet the condition, as a vector, and their number.

    The condition's value is y, element by element, or else `value`. If x has one element, it is the
    value, and y's elements are chosen.
    """
    require(
        y is not None or value is not None, "value", "expected y or a value", OpStatus.BAD_PARAMS
    )
    tested: Array = x.ravel()
    against: Any = value
    if y is not None:
        cause = f"expected one element or as many as {x.shape}, got shape {y.shape}"
        require(1 in (x.size, y.size) or x.size == y.size, "y", cause, OpStatus.BAD_LENGTH)
        tested, against = (y.ravel(), tested) if x.size == 1 else (tested, y.ravel())
    (positions,) = true_positions(matches(tested, mode, against))
    return tested[positions].astype(x.dtype), jnp.asarray(positions.size, positions.dtype)
