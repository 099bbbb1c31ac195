"""Boolean ops: each answers a question with one scalar bool."""

import operator
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from opfuse_lowering import FLOATS, NUMERIC, Array, OpStatus, declare, require
from opfuse_lowering.dtypes import available

Comparison = Callable[[Any, Any], Array]


def compare_exactly(compare: Comparison, x: Array, y: Array) -> Array:
    """Compare the numbers that x and y stand for, whatever their dtypes."""
    if x.dtype == y.dtype:
        return compare(x, y)
    # Rounding keeps order, so unequal roundings decide; equal ones leave it to the remainders.
    (x, x_remainder), (y, y_remainder) = _split(x), _split(y)
    return jnp.where(x == y, compare(x_remainder, y_remainder), compare(x, y))


def _split(x: Array) -> tuple[Array, Array]:
    """`x` as the nearest value of the widest float, and the exact remainder."""
    widest = available(float)
    rounded = x.astype(widest)
    if x.dtype in FLOATS or x.dtype.itemsize < widest.itemsize:
        return rounded, jnp.zeros_like(rounded)
    low = x & 0xFFFF
    return rounded, ((x - low).astype(widest) - rounded) + low.astype(widest)


def _declare_comparison(name: str, compare: Comparison, symbol: str, synonyms: str = "") -> None:
    def compare_scalars(x: Array, y: Array) -> Array:
        for argument, array in (("x", x), ("y", y)):
            cause = f"expected one element, got shape {array.shape}"
            require(array.size == 1, argument, cause, OpStatus.BAD_LENGTH)
        return compare_exactly(compare, x.reshape(()), y.reshape(()))

    doc = f"Whether x {symbol} y, exactly, for two arrays of one element."
    declare(name, synonyms=synonyms, doc=doc, accepts_nonfinite=True)(compare_scalars)


_declare_comparison("eq_scalar", operator.eq, "==", "Equals")
_declare_comparison("neq_scalar", operator.ne, "!=", "NotEquals notequals")
_declare_comparison("lt_scalar", operator.lt, "<")
_declare_comparison("gt_scalar", operator.gt, ">")
_declare_comparison("lte_scalar", operator.le, "<=", "LessOrEquals lessorequals")
_declare_comparison("gte_scalar", operator.ge, ">=", "GreaterOrEquals greaterOrEquals")


@declare("is_non_decreasing")
def is_non_decreasing(x: Array) -> Array:
    """Whether each element, in C order, is at least the one before. A pair with NaN is not."""
    return jnp.all(x.ravel()[:-1] <= x.ravel()[1:])


@declare("is_strictly_increasing")
def is_strictly_increasing(x: Array) -> Array:
    """Whether each element, in C order, exceeds the one before. A pair with NaN does not."""
    return jnp.all(x.ravel()[:-1] < x.ravel()[1:])


@declare("is_numeric_tensor", shape_only=True, accepts_nonfinite=True)
def is_numeric_tensor(x: Array) -> Array:
    """Whether x has an integer or floating dtype."""
    return jnp.asarray(x.dtype in NUMERIC)
