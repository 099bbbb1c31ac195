"""The views that no slicing gives: a complex array's part, a diagonal, a broadcast, other dtypes.

A lens stands among a view's windows, and always has a window after it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


class Lens(NamedTuple):
    """NumPy's function `name` with `arguments`. It is compiled in whole, so is its own form."""

    name: Literal["real", "imag", "diagonal", "broadcast_to", "view"]
    arguments: tuple[Any, ...] = ()

    def dtype_of(self, source: np.dtype) -> np.dtype:
        if self.name == "view":
            return self.arguments[0]
        is_part = self.name in ("real", "imag") and source.kind == "c"
        return np.finfo(source).dtype if is_part else source

    def form(self) -> "Lens":
        return self

    def offsets(self) -> list[int]:
        return []

    def starts(self, offsets: Iterator[Array]) -> list[Any]:
        return []

    def on_host(self, array: np.ndarray) -> np.ndarray:
        return getattr(np.ndarray if self.name == "view" else np, self.name)(array, *self.arguments)

    def look(self, x: Array, starts: Sequence[Any]) -> Array:
        if self.name == "view":
            return x.view(*self.arguments)
        return getattr(jnp, self.name)(x, *self.arguments)

    def put(self, x: Array, starts: Sequence[Any], new: Array) -> Array:
        if self.name == "view":
            return new.view(x.dtype)
        if self.name not in ("real", "imag"):
            raise ValueError(f"the result of {self.name} is read-only; write to a copy of it")
        return lax.complex(new, x.imag) if self.name == "real" else lax.complex(x.real, new)
