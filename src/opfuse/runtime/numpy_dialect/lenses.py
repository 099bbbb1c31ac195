"""The views that no slicing gives.

A lens stands among a view's windows, and always has a window after it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.lib.stride_tricks import as_strided

from opfuse_lowering.dtypes import counter
from opfuse_lowering.positions import take


class Lens(ABC):
    """It has the methods of a window and its form. Without offsets, it is its own form."""

    def form(self) -> "Lens":
        return self

    def offsets(self) -> list[Any]:
        return []

    def starts(self, offsets: Iterator[Array]) -> list[Any]:
        return []

    def dtype_of(self, source: np.dtype) -> np.dtype:
        return source

    @abstractmethod
    def on_host(self, array: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def look(self, x: Array, starts: Sequence[Any]) -> Array: ...

    @abstractmethod
    def put(self, x: Array, starts: Sequence[Any], new: Array) -> Array: ...


@dataclass(frozen=True)
class Function(Lens):
    """NumPy's function `name`, whose result is read-only."""

    name: str
    arguments: tuple[Any, ...]

    def on_host(self, array: np.ndarray) -> np.ndarray:
        return getattr(np, self.name)(array, *self.arguments)

    def look(self, x: Array, starts: Sequence[Any]) -> Array:
        return getattr(jnp, self.name)(x, *self.arguments)

    def put(self, x: Array, starts: Sequence[Any], new: Array) -> Array:
        raise ValueError(f"the result of {self.name} is read-only; write to a copy of it")


@dataclass(frozen=True)
class Part(Lens):
    """One part of a complex array."""

    part: Literal["real", "imag"]

    def dtype_of(self, source: np.dtype) -> np.dtype:
        return np.finfo(source).dtype

    def on_host(self, array: np.ndarray) -> np.ndarray:
        return getattr(array, self.part)

    def look(self, x: Array, starts: Sequence[Any]) -> Array:
        return getattr(x, self.part)

    def put(self, x: Array, starts: Sequence[Any], new: Array) -> Array:
        return lax.complex(new, x.imag) if self.part == "real" else lax.complex(x.real, new)


@dataclass(frozen=True)
class Retyped(Lens):
    """The same bytes as another dtype."""

    dtype: np.dtype

    def dtype_of(self, source: np.dtype) -> np.dtype:
        return self.dtype

    def on_host(self, array: np.ndarray) -> np.ndarray:
        return array.view(self.dtype)

    def look(self, x: Array, starts: Sequence[Any]) -> Array:
        return x.view(self.dtype)

    def put(self, x: Array, starts: Sequence[Any], new: Array) -> Array:
        return new.view(x.dtype)


@dataclass(frozen=True)
class Strided(Lens):
    """Any view of a vector that NumPy can make, counted in elements."""

    first: int
    shape: tuple[int, ...]
    steps: tuple[int, ...]

    @property
    def repeats(self) -> bool:
        """False if each step clears all that the shorter steps span."""
        span = 0
        for step, length in sorted(zip(map(abs, self.steps), self.shape, strict=True)):
            if length > 1 and step <= span:
                return True
            span += step * (length - 1)
        return False

    def on_host(self, array: np.ndarray) -> np.ndarray:
        strides = [step * array.strides[0] for step in self.steps]
        return as_strided(array[self.first :], self.shape, strides, writeable=not self.repeats)

    def look(self, x: Array, starts: Sequence[Any]) -> Array:
        return take(x, self._positions(x))

    def put(self, x: Array, starts: Sequence[Any], new: Array) -> Array:
        if self.repeats:
            raise ValueError("a view that repeats elements is read-only; write to a copy of it")
        return x.at[self._positions(x)].set(new, unique_indices=True)

    def _positions(self, x: Array) -> Array:
        positions = jnp.full(self.shape, self.first, counter(x.size))
        for axis, step in enumerate(self.steps):
            positions += lax.broadcasted_iota(positions.dtype, self.shape, axis) * step
        return positions


class Row(Lens):
    """The row at an index that has no value yet, because `of.jit` is recording."""

    def __init__(self, index: Any) -> None:
        self._index = index

    def form(self) -> Lens:
        return _ANY_ROW

    def offsets(self) -> list[Any]:
        return [self._index]

    def starts(self, offsets: Iterator[Array]) -> list[Any]:
        return [next(offsets)]

    def on_host(self, array: np.ndarray) -> np.ndarray:
        """Only for its layout: nothing is read while recording, and the view ends with that."""
        return array[0]

    def look(self, x: Array, starts: Sequence[Any]) -> Array:
        return lax.dynamic_index_in_dim(x, *starts, keepdims=False)

    def put(self, x: Array, starts: Sequence[Any], new: Array) -> Array:
        return lax.dynamic_update_index_in_dim(x, new, *starts, 0)


_ANY_ROW = Row(None)
