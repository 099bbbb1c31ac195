"""The views that no slicing gives: a part of a complex array, a diagonal and a broadcast.

A lens stands among a view's windows, and always has a window after it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


class Lens(NamedTuple):
    """NumPy's function `name` with `arguments`. It is compiled in whole, so is its own form."""

    name: Literal["real", "imag", "diagonal", "broadcast_to"]
    arguments: tuple[Any, ...] = ()

    @property
    def is_part(self) -> bool:
        return self.name in ("real", "imag")

    def form(self) -> "Lens":
        return self

    def offsets(self) -> list[int]:
        return []

    def starts(self, offsets: Iterator[Array]) -> list[Any]:
        return []

    def on_host(self, array: np.ndarray) -> np.ndarray:
        return getattr(np, self.name)(array, *self.arguments)

    def look(self, x: Array, starts: Sequence[Any]) -> Array:
        return getattr(jnp, self.name)(x, *self.arguments)

    def put(self, x: Array, starts: Sequence[Any], new: Array) -> Array:
        if not self.is_part:
            raise ValueError(f"the result of {self.name} is read-only; write to a copy of it")
        return lax.complex(new, x.imag) if self.name == "real" else lax.complex(x.real, new)
