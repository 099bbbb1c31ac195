"""Declaring ops of two operands that broadcast."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from opfuse_lowering import numerics
from opfuse_lowering.checks import require
from opfuse_lowering.declaration import Function, declare
from opfuse_lowering.dtypes import FLOATS, available
from opfuse_lowering.parameters import Array
from opfuse_lowering.status import OpStatus


def require_broadcast(x: Array, y: Array, argument: str = "y") -> None:
    """Refuse the call unless the two shapes broadcast."""
    sizes = zip(reversed(x.shape), reversed(y.shape), strict=False)
    cause = f"shapes {x.shape} and {y.shape} do not broadcast"
    require(all(m == n or 1 in (m, n) for m, n in sizes), argument, cause, OpStatus.BAD_SHAPE)


def broadcastable(
    name: str, *, floating: bool = False, **options: Any
) -> Callable[[Function], Function]:
    """Declare a function of x and y whose result has x's dtype.

    It receives both in one dtype, with shapes that broadcast. Bools arrive as integers, as in C.

    Args:
        floating: The function needs floats. Integers are converted, and the result truncated.
        options: As for `declare`.
    """

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def aligned(x: Array, y: Array, *parameters: Any) -> Array:
            working = np.dtype("int8") if x.dtype == bool else x.dtype
            if floating and working not in FLOATS:
                working = available(float)
            if not isinstance(y, int | float):
                require_broadcast(x, y)
                y = numerics.cast(y, x.dtype).astype(working)
            return numerics.cast(function(x.astype(working), y, *parameters), x.dtype)

        declare(name, elementwise=True, in_place=True, **options)(aligned)
        return function

    return decorate
