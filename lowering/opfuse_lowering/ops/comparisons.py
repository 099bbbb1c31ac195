"""Elementwise comparisons and logic, which give bools."""

import operator
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import BOOL, FLOATS, Arguments, Array, Number, declare, legacy
from opfuse_lowering.broadcasting import require_broadcast
from opfuse_lowering.comparison import Comparison, compare_exactly
from opfuse_lowering.conditions import matches
from opfuse_lowering.declaration import LegacyForms

_TRAITS: dict[str, Any] = {"elementwise": True, "in_place": True}


def _keep_fractions(call: Arguments) -> Mapping[str, Any]:
    """`execute` casts a Python scalar to the array's dtype, which would make 2 < 2.5 false."""
    named = dict(zip("xy", call.inputs, strict=False))
    if any(getattr(operand, "dtype", None) in FLOATS for operand in named.values()):
        return {}
    return {name: np.asarray(x) for name, x in named.items() if isinstance(x, int | float)}


def _forms(
    name: str, number: int, scalar: str, pairwise: str = "", broadcast: str = "", extra: str = ""
) -> LegacyForms:
    """An op has one number in all three bool families, and in each its own Java name or none."""
    return legacy(
        name,
        extra=extra,
        scalar_bool=(number, scalar),
        pairwise_bool=(number, pairwise),
        broadcast_bool=(number, broadcast),
    )


def _declare_comparison(
    name: str, compare: Comparison, symbol: str, forms: LegacyForms, synonyms: str = ""
) -> None:
    def comparison(x: Array, y: Array) -> Array:
        require_broadcast(x, y)
        return compare_exactly(compare, x, y)

    doc = f"Where x {symbol} y. Arrays of different dtypes are compared exactly."
    declare(name, doc=doc, synonyms=synonyms, decode=_keep_fractions, legacy=forms, **_TRAITS)(
        comparison
    )


_declare_comparison(
    "equals",
    operator.eq,
    "==",
    _forms("EqualTo", 0, "equals_scalar", broadcast="broadcast_equalto"),
    synonyms="equal",
)
_declare_comparison(
    "not_equals",
    operator.ne,
    "!=",
    [
        *_forms("NotEqualTo", 6, "notequals_scalar", broadcast="broadcast_notequal"),
        *_forms("Not", 10, "not_scalar", "not"),
    ],
)
_declare_comparison(
    "greater",
    operator.gt,
    ">",
    _forms("GreaterThan", 1, "greaterthan_scalar", broadcast="broadcast_greaterthan"),
)
_declare_comparison(
    "less",
    operator.lt,
    "<",
    _forms("LessThan", 2, "lessthan_scalar", broadcast="broadcast_lessthan"),
)
_declare_comparison(
    "greater_equal",
    operator.ge,
    ">=",
    _forms(
        "GreaterThanOrEqual",
        4,
        "greaterthanorequal_scalar",
        broadcast="broadcast_greaterthanorequal",
    ),
)
_declare_comparison(
    "less_equal",
    operator.le,
    "<=",
    _forms("LessThanOrEqual", 11, "lessthanorequal_scalar", broadcast="broadcast_lessthanorequal"),
)


@declare("eps", declarable=False, legacy=_forms("Epsilon", 3, "eps_scalar", "eps"), **_TRAITS)
def nearly_equal(x: Array, y: Array) -> Array:
    """Where x and y differ by 1e-12 at most."""
    require_broadcast(x, y)
    return matches(x, "eps_equals", y, 1e-12)


def _declare_connective(word: str, number: int, combine: Comparison, meaning: str) -> None:
    def connective(x: Array, y: Array, false_value: Number = 0.0) -> Array:
        require_broadcast(x, y)
        return combine(*(matches(operand, "not_equals", false_value) for operand in (x, y)))

    declare(
        f"bool_{word}",
        doc=f"Where {meaning} of x and y differ from `false_value`, as bools.",
        declarable=False,
        targs="false_value",
        legacy=_forms(word.title(), number, f"{word}_scalar", word, extra="false_value"),
        **_TRAITS,
    )(connective)


_declare_connective("and", 7, operator.and_, "both")
_declare_connective("or", 8, operator.or_, "one or both")
_declare_connective("xor", 9, operator.xor, "one but not both")


@declare("boolean_not", dtypes=BOOL, **_TRAITS)
def boolean_not(x: Array) -> Array:
    """The opposite of each bool."""
    return jnp.logical_not(x)
