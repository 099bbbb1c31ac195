"""A float argument of a function that `of.jit` records, so that a new value needs no new record."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


class Tape:
    """The arithmetic done on the float arguments, which each later call repeats in Python."""

    def __init__(self, arguments: Sequence[float]) -> None:
        self.arguments = [TracedFloat(self, i, x, frozenset([i])) for i, x in enumerate(arguments)]
        self.steps: list[tuple[Callable[..., float], tuple[Any, ...]]] = []
        self.pinned: dict[int, float] = {}  # arguments whose very value the function has used

    def replay(self, arguments: Sequence[float]) -> list[float]:
        """The value of each traced float, by its index."""
        values = list(arguments)
        for function, operands in self.steps:
            values.append(function(*[resolve(operand, values) for operand in operands]))
        return values

    def fits(self, arguments: Sequence[float]) -> bool:
        """By spelling, which tells -0.0 from 0.0 and lets NaN match itself."""
        return all(arguments[index].hex() == value.hex() for index, value in self.pinned.items())


def resolve(number: Any, values: Sequence[float]) -> Any:
    return values[number.index] if type(number) is TracedFloat else number


def _taped(function: Any, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "TracedFloat", *others: Any) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        if any(
            type(x) not in (int, float) and getattr(x, "tape", None) is not self.tape
            for x in others
        ):
            takes_traced = hasattr(others[0], "_value")  # an NDArray's own operator does
            return NotImplemented if takes_traced else _pinned(function, reflected)(self, *others)
        tape, traced = self.tape, [x for x in operands if type(x) is TracedFloat]
        value = function(*[x.value if type(x) is TracedFloat else x for x in operands])
        tape.steps.append((function, operands))
        index = len(tape.arguments) + len(tape.steps) - 1
        return TracedFloat(tape, index, value, frozenset().union(*(x.sources for x in traced)))

    return method


def _pinned(function: Any, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "TracedFloat", *others: Any) -> Any:
        if others and hasattr(others[0], "_value"):
            return NotImplemented
        return function(*others, self.pin()) if reflected else function(self.pin(), *others)

    return method


class TracedFloat:
    """Arithmetic and array ops keep it traced. Any other use pins the record to its value.

    It is no subclass of float, since C code would then read its value unnoticed.
    """

    __slots__ = ("index", "sources", "tape", "value")

    def __init__(self, tape: Tape, index: int, value: float, sources: frozenset[int]) -> None:
        self.tape, self.index, self.value, self.sources = tape, index, value, sources

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # type: ignore[override]
        return float

    def pin(self) -> float:
        self.tape.pinned.update({index: self.tape.arguments[index].value for index in self.sources})
        return self.value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pin(), dtype)

    __add__, __radd__ = _taped(operator.add), _taped(operator.add, True)
    __sub__, __rsub__ = _taped(operator.sub), _taped(operator.sub, True)
    __mul__, __rmul__ = _taped(operator.mul), _taped(operator.mul, True)
    __truediv__, __rtruediv__ = _taped(operator.truediv), _taped(operator.truediv, True)
    __floordiv__, __rfloordiv__ = _taped(operator.floordiv), _taped(operator.floordiv, True)
    __mod__, __rmod__ = _taped(operator.mod), _taped(operator.mod, True)
    __pow__, __rpow__ = _taped(operator.pow), _taped(operator.pow, True)
    __neg__, __pos__, __abs__ = map(_taped, (operator.neg, operator.pos, operator.abs))
    __eq__, __ne__, __lt__ = map(_pinned, (operator.eq, operator.ne, operator.lt))
    __le__, __gt__, __ge__ = map(_pinned, (operator.le, operator.gt, operator.ge))
    __float__, __int__, __bool__, __hash__ = map(_pinned, (float, int, bool, hash))
    __round__, __repr__, __format__ = map(_pinned, (round, repr, format))
    __divmod__, __rdivmod__ = _pinned(divmod), _pinned(divmod, True)
    __trunc__, conjugate, hex = map(_pinned, (math.trunc, float.conjugate, float.hex))
    is_integer, as_integer_ratio = map(_pinned, (float.is_integer, float.as_integer_ratio))
    real, imag = property(__pos__), 0.0
