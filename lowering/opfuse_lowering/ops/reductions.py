"""Reductions along axes: sums, products, extremes, counts and tests."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Array,
    Ints,
    declare,
    declare_backprop,
    elementary,
    exponentials,
    legacy,
    normalize_axes,
    numerics,
)
from opfuse_lowering.declaration import Function
from opfuse_lowering.dtypes import accumulator, available, float_result


def reduction(
    name: str, *, floating: bool = False, **options: Any
) -> Callable[[Function], Function]:
    """Declare a function of x and `axis`, which it receives checked, sorted and non-negative.

    A `floating` one receives x as `to_floating` gives it. Its results have x's dtype, or float32.
    """

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def normalized(x: Array, axis: Ints, *parameters: Any) -> Any:
            axes = normalize_axes(axis, x.ndim)
            if not floating:
                return function(x, axes, *parameters)
            results = function(to_floating(x), axes, *parameters)
            return jax.tree.map(lambda result: result.astype(float_result(x.dtype)), results)

        layouts = {"inputs": "x axis", "iargs": "*axis", "bargs": "keepdims", "targs": "keepdims"}
        settings: dict[str, Any] = layouts | options
        declare(name, **settings)(normalized)
        return function

    return decorate


def to_floating(x: Array) -> Array:
    """x in a floating dtype that is wide enough to hold its values and to add them up."""
    if x.dtype in FLOATS:
        return x.astype(accumulator(x.dtype))
    return x.astype(available(np.float64 if x.dtype.itemsize >= 4 else np.float32))


def reduced_count(x: Array, axes: Ints) -> int:
    """How many elements go into each result."""
    return math.prod(x.shape[axis] for axis in axes)


def absolute_value(x: Array) -> Array:
    """|x|, with the slope at 0 that ND4J gives it: none."""
    return _float_absolute(x) if x.dtype in FLOATS else jnp.abs(x)


_float_absolute = jax.custom_jvp(jax.lax.abs)
_float_absolute.defjvps(lambda tangent, _, x: tangent * jnp.sign(x))


@reduction("reduce_sum", legacy=legacy("Sum", reduce_same=(0, "reduce_sum")))
def reduce_sum(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The sum over `axis`, or over everything, in x's dtype."""
    return numerics.reduce_sum(x, axis, keepdims)


@reduction("reduce_max", legacy=legacy("Max", reduce_same=(1, "reduce_max")))
def reduce_max(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The maximum over `axis`, or over everything. NaN wins."""
    largest = numerics.reduce_max(x, axis, keepdims)
    # ND4J starts a signed integer's maximum at minus the largest value, which is not the smallest.
    return largest + 1 if x.dtype.kind == "i" and not reduced_count(x, axis) else largest


@reduction("reduce_min", legacy=legacy("Min", reduce_same=(2, "reduce_min")))
def reduce_min(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The minimum over `axis`, or over everything. NaN wins."""
    return numerics.reduce_min(x, axis, keepdims)


@reduction("reduce_prod", legacy=legacy("Prod", reduce_same=(3, "reduce_prod")))
def reduce_prod(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The product over `axis`, or over everything, in x's dtype."""
    return jnp.prod(x, axis, accumulator(x.dtype), keepdims=keepdims).astype(x.dtype)


@reduction("reduce_mean", floating=True, legacy=legacy("Mean", reduce_float=(0, "reduce_mean")))
def reduce_mean(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The mean over `axis`, or over everything."""
    return numerics.reduce_mean(x, axis, keepdims)


@reduction("reduce_logsumexp", floating=True, dtypes=NUMERIC)
def reduce_logsumexp(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """log(sum(exp(x))) over `axis`, or over everything, without overflow."""
    return exponentials.log_sum(x, axis, keepdims)


for _forward in ("reduce_sum", "reduce_max", "reduce_min", "reduce_prod", "reduce_mean"):
    declare_backprop(f"{_forward}_bp", _forward)


@reduction(
    "countNonZero", declarable=False, legacy=legacy("CountNonZero", reduce_long=(0, "countNonZero"))
)
def count_nonzero(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """How many elements are not zero, over `axis` or over everything."""
    return jnp.sum(x != 0, axis, available(np.int64), keepdims=keepdims)


@reduction("countZero", declarable=False, legacy=legacy("CountZero", reduce_long=(1, "countZero")))
def count_zero(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """How many elements are zero, over `axis` or over everything."""
    return reduced_count(x, axis) - count_nonzero(x, axis, keepdims)


@declare("zero_fraction")
def zero_fraction(x: Array) -> Array:
    """The share of the elements that are zero, in float64. NaN if there are none."""
    zeros = count_zero(x, tuple(range(x.ndim)))
    return numerics.true_divide(zeros.astype(available(np.float64)), x.size)


def _declare_test(
    name: str,
    kernel: str,
    number: int | tuple[int, str],
    holds: Callable[[Array], Array],
    doc: str,
    combine: Callable[..., Array] = numerics.reduce_any,
    **options: Any,
) -> None:
    """Declare the legacy op that asks whether a property `holds` for any element, or for all."""

    def test(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
        return combine(holds(x), axis, keepdims=keepdims)

    forms, doc = legacy(kernel, reduce_bool=number), f"Whether {doc}, over `axis` or everything."
    reduction(name, declarable=False, legacy=forms, doc=doc, **options)(test)


_declare_finiteness_test = functools.partial(_declare_test, accepts_nonfinite=True)

_declare_test("any", "Any", (0, "any"), lambda x: x != 0, "any element is not zero")
_declare_test("all", "All", (1, "all"), lambda x: x != 0, "no element is zero", numerics.reduce_all)
_declare_finiteness_test(
    "all_finite", "IsFinite", 2, jnp.isfinite, "all are finite", numerics.reduce_all
)
_declare_finiteness_test(
    "has_nonfinite", "IsInfOrNan", 3, lambda x: ~jnp.isfinite(x), "any element is infinite or NaN"
)
_declare_finiteness_test("hasnan", "IsNan", (4, "hasnan"), jnp.isnan, "any element is NaN")
_declare_finiteness_test("hasinf", "IsInf", (5, "hasinf"), jnp.isinf, "any element is infinite")
_declare_test("has_positive", "IsPositive", 6, lambda x: x > 0, "any element is above zero")
_declare_test("has_negative", "IsNegative", 7, lambda x: x < 0, "any element is below zero")


def _benchmark_terms(x: Array) -> Array:
    """The costly function with which libnd4j times its reduction loops."""
    wave = jnp.log(x) * elementary.sin(x) / jnp.tanh(math.e * math.pi * x) * jnp.sqrt(math.pi / x)
    return x**3 + wave - elementary.arctan(math.e / x)


@reduction(
    "reduce_benchmark_sum", declarable=False, legacy=legacy("ReduceSameBenchmarkOp", reduce_same=7)
)
def reduce_benchmark_sum(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The sum of x³ + ln x sin x √(π/x) / tanh(eπx) - atan(e/x): a load for timing reductions."""
    return reduce_sum(_benchmark_terms(to_floating(x)).astype(x.dtype), axis, keepdims)


@reduction(
    "reduce_benchmark_mean",
    floating=True,
    declarable=False,
    legacy=legacy("ReduceFloatBenchmarkOp", reduce_float=12),
)
def reduce_benchmark_mean(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The mean of the terms that `reduce_benchmark_sum` adds up."""
    return reduce_mean(_benchmark_terms(x), axis, keepdims)
