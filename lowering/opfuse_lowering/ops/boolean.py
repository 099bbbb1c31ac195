"""Boolean ops: each answers a question with one scalar bool."""

import operator

import jax.numpy as jnp

from opfuse_lowering import NUMERIC, Array, OpStatus, declare, numerics
from opfuse_lowering.comparison import Comparison, compare_exactly
from opfuse_lowering.requirements import only_element


def _declare_comparison(name: str, compare: Comparison, symbol: str, synonyms: str = "") -> None:
    def compare_scalars(x: Array, y: Array) -> Array:
        x, y = only_element(x, "x", OpStatus.BAD_LENGTH), only_element(y, "y", OpStatus.BAD_LENGTH)
        return compare_exactly(compare, x, y)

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
    return numerics.reduce_all(x.ravel()[:-1] <= x.ravel()[1:])


@declare("is_strictly_increasing")
def is_strictly_increasing(x: Array) -> Array:
    """Whether each element, in C order, exceeds the one before. A pair with NaN does not."""
    return numerics.reduce_all(x.ravel()[:-1] < x.ravel()[1:])


@declare("is_numeric_tensor", shape_only=True, accepts_nonfinite=True)
def is_numeric_tensor(x: Array) -> Array:
    """Whether x has an integer or floating dtype."""
    return jnp.asarray(x.dtype in NUMERIC)
