"""Reductions along axes."""

import functools
from collections.abc import Callable
from typing import Any

from opfuse_lowering import Array, Ints, declare, declare_backprop, legacy, normalize_axes, numerics
from opfuse_lowering.declaration import Function
from opfuse_lowering.dtypes import float_result


def reduction(name: str, **options: Any) -> Callable[[Function], Function]:
    """Declare a function of x and `axis`, which it receives checked, sorted and non-negative."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def normalized(x: Array, axis: Ints, *parameters: Any) -> Array:
            return function(x, normalize_axes(axis, x.ndim), *parameters)

        layouts = {"inputs": "x axis", "iargs": "*axis", "bargs": "keepdims", "targs": "keepdims"}
        declare(name, **layouts | options)(normalized)
        return function

    return decorate


@reduction("reduce_sum", legacy=legacy("Sum", reduce_same=(0, "reduce_sum")))
def reduce_sum(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The sum over `axis`, or over everything, in x's dtype."""
    return numerics.reduce_sum(x, axis, keepdims)


@reduction("reduce_max", legacy=legacy("Max", reduce_same=(1, "reduce_max")))
def reduce_max(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The maximum over `axis`, or over everything. NaN wins."""
    return numerics.reduce_max(x, axis, keepdims)


@reduction("reduce_mean", legacy=legacy("Mean", reduce_float=(0, "reduce_mean")))
def reduce_mean(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The mean over `axis`, or over everything."""
    return numerics.reduce_mean(x.astype(float_result(x.dtype)), axis, keepdims)


for _forward in ("reduce_sum", "reduce_max", "reduce_mean"):
    declare_backprop(f"{_forward}_bp", _forward)
