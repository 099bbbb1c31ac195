"""Norms, and the other reductions of absolute values."""

from typing import Literal

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import Array, Ints, declare_backprop, elementary, legacy, numerics, require
from opfuse_lowering.ops.reductions import absolute_value, reduced_count, reduction


def root(total: Array) -> Array:
    """The square root of a sum of squares. Its slope at 0 is 0, so that no gradient is NaN."""
    vanishes = total == 0
    return jnp.where(vanishes, 0, numerics.sqrt(jnp.where(vanishes, 1, total)))


@reduction("asum", declarable=False, legacy=legacy("ASum", reduce_same=(4, "asum")))
def absolute_sum(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The sum of |x| over `axis`, or over everything, in x's dtype."""
    return numerics.reduce_sum(absolute_value(x), axis, keepdims)


@reduction("amax", declarable=False, legacy=legacy("AMax", reduce_same=(5, "amax")))
def absolute_max(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The largest |x| over `axis`, or over everything, in x's dtype. 0 over no elements."""
    largest = numerics.reduce_max(absolute_value(x), axis, keepdims)
    return largest if x.size else jnp.zeros_like(largest)


@reduction("amin", declarable=False, legacy=legacy("AMin", reduce_same=(6, "amin")))
def absolute_min(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The smallest |x| over `axis`, or over everything, in x's dtype."""
    return numerics.reduce_min(absolute_value(x), axis, keepdims)


@reduction(
    "amean", floating=True, declarable=False, legacy=legacy("AMean", reduce_float=(1, "amean"))
)
def absolute_mean(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The mean of |x| over `axis`, or over everything. 0 over no elements."""
    return numerics.true_divide(absolute_sum(x, axis, keepdims), reduced_count(x, axis) or 1)


reduction(
    "reduce_norm1",
    floating=True,
    legacy=legacy("Norm1", reduce_float=(2, "reduce_norm1")),
    doc="The 1-norm over `axis`, or over everything.",
)(absolute_sum)

reduction(
    "reduce_norm_max",
    floating=True,
    legacy=legacy("NormMax", reduce_float=(4, "reduce_normmax")),
    doc="The maximum norm over `axis`, or over everything.",
)(absolute_max)


def squaring_factor(x: Array, axis: Ints) -> Array:
    """A power of two for each sub-array, after which its squares neither overflow nor vanish.

    It is 1 for all but extreme values.
    """
    largest, reach = absolute_max(lax.stop_gradient(x), axis, True), jnp.finfo(x.dtype).maxexp
    limit, step = 2.0 ** (reach // 4), 2.0 ** (reach * 5 // 8)
    is_tiny = (largest < 1 / limit) & (largest > 0)
    return jnp.where(largest > limit, 1 / step, jnp.where(is_tiny, step, jnp.ones_like(largest)))


@reduction(
    "reduce_sqnorm", floating=True, legacy=legacy("SquaredNorm", reduce_float=(7, "reduce_sqnorm"))
)
def reduce_sqnorm(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The sum of squares over `axis`, or over everything."""
    return numerics.reduce_sum(x * x, axis, keepdims)


@reduction(
    "reduce_norm2",
    floating=True,
    legacy=[
        *legacy("Norm2", reduce_float=(3, "reduce_norm2")),
        *legacy("NormFrobenius", reduce_float=5),
    ],
)
def reduce_norm2(x: Array, axis: Ints = (), keepdims: bool = False) -> Array:
    """The Euclidean norm over `axis`, or over everything."""
    factor = squaring_factor(x, axis)
    norm = root(reduce_sqnorm(x * factor, axis, keepdims=True)) / factor
    return norm if keepdims else norm.squeeze(axis)


@reduction(
    "reduce_norm_p",
    floating=True,
    declarable=False,
    targs="p",
    legacy=legacy("NormP", extra="p |", reduce_float=6),
)
def reduce_norm_p(x: Array, axis: Ints = (), keepdims: bool = False, p: float = 2.0) -> Array:
    """sum(|x| ** p) ** (1 / p) over `axis`, or over everything."""
    # High powers overflow and underflow early, so take them of ratios to the largest element.
    largest = absolute_max(x, axis, keepdims=True)
    scale = jnp.where((largest > 0) & jnp.isfinite(largest), largest, 1)
    total = numerics.reduce_sum(elementary.power(absolute_value(x) / scale, p), axis, keepdims=True)
    vanishes = total == 0
    result = jnp.where(vanishes, 0, scale * jnp.power(jnp.where(vanishes, 1, total), 1 / p))
    return result if keepdims else result.squeeze(axis)


@reduction("norm", floating=True, targs="kind | p", bargs="")
def norm(
    x: Array,
    axis: Ints = (),
    kind: Literal["frobenius", "euclidean", "l1", "l2", "max", "p"] = "euclidean",
    p: float | None = None,
) -> Array:
    """A norm over `axis`, or over everything. Only the kind "p" reads `p`."""
    cause = f"the Frobenius norm is taken over two axes, got {len(axis)}"
    require(kind != "frobenius" or len(axis) == 2, "axis", cause)
    if kind == "p":
        require(p is not None, "p", "the p-norm needs its exponent")
        assert p is not None
        return reduce_norm_p(x, axis, p=p)
    return {"l1": absolute_sum, "max": absolute_max}.get(kind, reduce_norm2)(x, axis)


for _forward in ("reduce_norm1", "reduce_norm2", "reduce_norm_max", "reduce_sqnorm"):
    declare_backprop(f"{_forward}_bp", _forward)
