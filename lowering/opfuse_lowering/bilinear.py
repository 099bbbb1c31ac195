"""Choosing the form of a product's gradients, without giving up forward-mode derivatives."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from jax.custom_derivatives import SymbolicZero

Product = Callable[[Array, Array], Array]


def bilinear(value: Product, in_first: Product, in_second: Product) -> Product:
    """`value`, whose gradient by each operand is the transpose of another form of it."""
    product = jax.custom_jvp(value)

    def rule(primals: tuple[Array, Array], tangents: tuple[Any, Any]) -> tuple[Array, Array]:
        (x, y), (dx, dy) = primals, tangents
        terms = [] if isinstance(dx, SymbolicZero) else [in_first(dx, y)]
        terms += [] if isinstance(dy, SymbolicZero) else [in_second(x, dy)]
        return product(x, y), sum(terms[1:], terms[0])

    product.defjvp(rule, symbolic_zeros=True)
    return product
