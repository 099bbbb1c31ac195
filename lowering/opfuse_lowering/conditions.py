"""ND4J's 16 conditions on an element."""

import operator
from typing import Any, Literal

import jax.numpy as jnp
from jax import Array

from opfuse_lowering import numerics
from opfuse_lowering.comparison import compare_exactly, distance, magnitude
from opfuse_lowering.dtypes import FLOATS, accumulator

EPS = 1e-5

# In the order of ND4J's mode numbers, so that a parameter of this type takes those too.
Mode = Literal[
    "eps_equals",
    "eps_not_equals",
    "less_than",
    "greater_than",
    "less_than_or_equal",
    "greater_than_or_equal",
    "abs_less_than",
    "abs_greater_than",
    "is_infinite",
    "is_nan",
    "equals",
    "not_equals",
    "abs_greater_than_or_equal",
    "abs_less_than_or_equal",
    "is_finite",
    "not_finite",
]

_CLASSES = {
    "is_infinite": jnp.isinf,
    "is_nan": jnp.isnan,
    "is_finite": jnp.isfinite,
    "not_finite": lambda x: ~jnp.isfinite(x),
}
_TOLERANCES = {"eps_equals": operator.le, "eps_not_equals": operator.gt}
_RELATIONS = {
    "less_than": operator.lt,
    "greater_than": operator.gt,
    "less_than_or_equal": operator.le,
    "greater_than_or_equal": operator.ge,
    "equals": operator.eq,
    "not_equals": operator.ne,
}


def matches(x: Array, mode: Mode, value: Any, eps: Any = EPS) -> Array:
    """Which elements of x meet the condition. `value` is a scalar, or broadcasts to x's shape.

    Integers meet `value` exactly. Floats meet it rounded to their dtype, so that float32 0.1
    equals 0.1.
    """
    if mode in _CLASSES:
        return _CLASSES[mode](x)
    value = jnp.asarray(value)
    if x.dtype in FLOATS:
        wide, rounded = accumulator(x.dtype), numerics.cast(value, x.dtype)
        # A value beyond the range of half precision must not pass for infinity.
        x, value = x.astype(wide), jnp.where(jnp.isinf(rounded), value.astype(wide), rounded)
    if mode in _TOLERANCES:
        return _TOLERANCES[mode](
            jnp.abs(x - value) if x.dtype in FLOATS else distance(x, value), eps
        )
    tested = magnitude(x) if mode.startswith("abs_") else x
    return compare_exactly(_RELATIONS[mode.removeprefix("abs_")], tested, value)
