"""The type of a value in a Program."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from opfuse.compiler.placement import Place, place_of


class ArrayType(NamedTuple):
    """A shape and a dtype. A Python scalar is 0-d, 64 bits wide, and marked as `scalar`.

    `place` is set for an array that is committed to devices, and for what is computed from one.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    scalar: bool = False
    place: Place | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def abstract(self) -> jax.ShapeDtypeStruct:
        weak = self.scalar and self.dtype != bool
        return jax.ShapeDtypeStruct(self.shape, self.dtype, weak_type=weak)

    def __str__(self) -> str:
        return f"{self.dtype} scalar" if self.scalar else f"{self.dtype}{list(self.shape)}"


SCALAR_TYPES: dict[type, ArrayType] = {
    bool: ArrayType((), np.dtype("bool"), True),
    int: ArrayType((), np.dtype("int64"), True),
    float: ArrayType((), np.dtype("float64"), True),
}


def type_of(operand: Any) -> ArrayType:
    """The type of an array or of a Python scalar."""
    return SCALAR_TYPES.get(operand.__class__) or ArrayType(operand.shape, operand.dtype)


def placed_type_of(operand: Any) -> ArrayType:
    """The same, with the array's place."""
    return SCALAR_TYPES.get(operand.__class__) or ArrayType(
        operand.shape, operand.dtype, False, place_of(operand)
    )
