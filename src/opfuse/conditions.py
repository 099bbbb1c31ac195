"""Conditions on an element, and functions that match, count, find and replace by them.

Conditions combine with `&`, `|` and `~`:

    count(x, greater_than(0) & ~is_infinite(), axis=1)
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import jax

from opfuse import ops
from opfuse.runtime.ndarray import NDArray, array
from opfuse_lowering import OpError, OpStatus
from opfuse_lowering.conditions import EPS, Mode

Axis = int | Sequence[int] | None


class Condition(ABC):
    """A test of one element. The functions of this module make them."""

    def __and__(self, other: "Condition") -> "Condition":
        return _Combined("&", (self, other)) if isinstance(other, Condition) else NotImplemented

    def __or__(self, other: "Condition") -> "Condition":
        return _Combined("|", (self, other)) if isinstance(other, Condition) else NotImplemented

    def __invert__(self) -> "Condition":
        return _Combined("~", (self,))

    def __bool__(self) -> NoReturn:
        raise TypeError("a condition has no truth value; use &, | and ~ for and, or and not")

    @abstractmethod
    def _mask(self, x: Any) -> Any:
        """Where x meets the condition."""

    def _arguments(self, x: Any) -> dict[str, Any]:
        """The array, mode and values by which an op that takes one condition tests for this one."""
        return {"x": self._mask(x), "mode": "not_equals"}


@dataclass(frozen=True, eq=False, repr=False)
class _Single(Condition):
    mode: Mode
    values: tuple[float, ...] = ()  # the value and the epsilon, as far as the mode uses them

    def _mask(self, x: Any) -> Any:
        return ops.match_condition_transform(**self._arguments(x))

    def _arguments(self, x: Any) -> dict[str, Any]:
        return {"x": x, "mode": self.mode, **dict(zip(("value", "eps"), self.values, strict=False))}

    def __repr__(self) -> str:
        return f"{self.mode}({', '.join(map(repr, self.values))})"


@dataclass(frozen=True, eq=False, repr=False)
class _Combined(Condition):
    symbol: str
    parts: tuple[Condition, ...]

    def _mask(self, x: Any) -> Any:
        combine: Any = {"&": ops.boolean_and, "|": ops.boolean_or, "~": ops.boolean_not}
        return combine[self.symbol](*(part._mask(x) for part in self.parts))

    def __repr__(self) -> str:
        joined = f" {self.symbol} ".join(map(repr, self.parts))
        return f"~{joined}" if self.symbol == "~" else f"({joined})"


def eps_equals(value: float, eps: float = EPS) -> Condition:
    """|x - value| <= eps."""
    return _Single("eps_equals", (value, eps))


def eps_not_equals(value: float, eps: float = EPS) -> Condition:
    """|x - value| > eps."""
    return _Single("eps_not_equals", (value, eps))


def less_than(value: float) -> Condition:
    """x < value."""
    return _Single("less_than", (value,))


def greater_than(value: float) -> Condition:
    """x > value."""
    return _Single("greater_than", (value,))


def less_than_or_equal(value: float) -> Condition:
    """x <= value."""
    return _Single("less_than_or_equal", (value,))


def greater_than_or_equal(value: float) -> Condition:
    """x >= value."""
    return _Single("greater_than_or_equal", (value,))


def abs_less_than(value: float) -> Condition:
    """|x| < value."""
    return _Single("abs_less_than", (value,))


def abs_greater_than(value: float) -> Condition:
    """|x| > value."""
    return _Single("abs_greater_than", (value,))


def is_infinite() -> Condition:
    """x is infinite."""
    return _Single("is_infinite")


def is_nan() -> Condition:
    """x is NaN."""
    return _Single("is_nan")


def equals(value: float) -> Condition:
    """x == value."""
    return _Single("equals", (value,))


def not_equals(value: float) -> Condition:
    """x != value."""
    return _Single("not_equals", (value,))


def abs_greater_than_or_equal(value: float) -> Condition:
    """|x| >= value."""
    return _Single("abs_greater_than_or_equal", (value,))


def abs_less_than_or_equal(value: float) -> Condition:
    """|x| <= value."""
    return _Single("abs_less_than_or_equal", (value,))


def is_finite() -> Condition:
    """x is neither infinite nor NaN."""
    return _Single("is_finite")


def not_finite() -> Condition:
    """x is infinite or NaN."""
    return _Single("not_finite")


def match(x: Any, condition: Condition) -> Any:
    """Where x meets the condition, as bools."""
    return _checked(condition, "match")._mask(_operand(x))


def count(x: Any, condition: Condition, axis: Axis = None, keepdims: bool = False) -> Any:
    """How many elements meet the condition, over `axis` or over everything."""
    arguments = _checked(condition, "count")._arguments(_operand(x))
    return ops.match_condition(**arguments, axis=axis, keepdims=keepdims)


def first_index(x: Any, condition: Condition, axis: Axis = None, keepdims: bool = False) -> Any:
    """The position, flat over `axis`, of the first element that meets the condition, or -1."""
    arguments = _checked(condition, "first_index")._arguments(_operand(x))
    return ops.first_index(**arguments, axis=axis, keepdims=keepdims)


def last_index(x: Any, condition: Condition, axis: Axis = None, keepdims: bool = False) -> Any:
    """The position, flat over `axis`, of the last element that meets the condition, or -1."""
    arguments = _checked(condition, "last_index")._arguments(_operand(x))
    return ops.last_index(**arguments, axis=axis, keepdims=keepdims)


def replace_where(
    x: Any, condition: Condition, replacement: Any, out: NDArray | None = None
) -> Any:
    """x, with `replacement` where it meets the condition. Pass `out=x` to change x itself.

    Args:
        replacement: A scalar, or an array that broadcasts to x's shape. It takes x's dtype.
    """
    x = _operand(x)
    return ops.put_where(x, replacement, _checked(condition, "replace_where")._mask(x), out=out)


def _checked(condition: object, function: str) -> Condition:
    if not isinstance(condition, Condition):
        cause = f"expected a Condition, such as less_than(2), got {type(condition).__name__}"
        raise OpError(cause, "condition", OpStatus.BAD_PARAMS, function)
    return condition


def _operand(x: Any) -> Any:
    """Host data is copied in once, however many tests read it."""
    return x if isinstance(x, NDArray | jax.Array) else array(x)
