"""Legacy ops that measure, element by element, how far a prediction is from its target."""

import math

import jax.numpy as jnp

from opfuse_lowering import Array, legacy, numerics
from opfuse_lowering.broadcasting import broadcastable
from opfuse_lowering.ops.division import divide_no_nan

_TRAITS = {"declarable": False, "floating": True, "widen": True}

# Java's three relative-error classes carry the numbers 26 to 28, which are other ops in libnd4j.
# Here a number means what libnd4j runs, and a Java name what its class describes.


@broadcastable(
    "relative_error",
    legacy=legacy("RelativeError", pairwise_transform=(24, "RelativeError")),
    **_TRAITS,
)
def relative_error(x: Array, y: Array) -> Array:
    """|x - y| / (|x| + |y|), and 0 where both are 0."""
    return divide_no_nan(jnp.abs(x - y), jnp.abs(x) + jnp.abs(y))


@broadcastable(
    "binary_relative_error",
    targs="threshold",
    legacy=legacy(
        "BinaryRelativeError", extra="threshold", pairwise_transform=(25, "BinaryRelativeError")
    ),
    **_TRAITS,
)
def binary_relative_error(x: Array, y: Array, threshold: float = 0.0) -> Array:
    """1 where the relative error of x and y exceeds `threshold`, else 0."""
    return (relative_error(x, y) > threshold).astype(x.dtype)


@broadcastable(
    "binary_minimal_relative_error",
    targs="threshold min_absolute",
    legacy=legacy(
        "BinaryMinimumAbsoluteRelativeError",
        extra="threshold min_absolute",
        pairwise_transform=(26, "BinaryMinimalRelativeError"),
    ),
    **_TRAITS,
)
def binary_minimal_relative_error(
    x: Array, y: Array, threshold: float = 0.0, min_absolute: float = 0.0
) -> Array:
    """1 where the relative error exceeds `threshold` and |x - y| is `min_absolute` or more."""
    return jnp.where(jnp.abs(x - y) < min_absolute, 0, binary_relative_error(x, y, threshold))


@broadcastable(
    "log_poisson_pairwise", legacy=legacy("LogPoissonLoss", pairwise_transform=32), **_TRAITS
)
def log_poisson(x: Array, y: Array) -> Array:
    """The Poisson loss of the counts x under the log rates y: exp(y) - x * y."""
    return numerics.exp(y) - x * y


@broadcastable(
    "log_poisson_full_pairwise",
    legacy=legacy("LogPoissonLossFull", pairwise_transform=33),
    **_TRAITS,
)
def log_poisson_full(x: Array, y: Array) -> Array:
    """`log_poisson_pairwise` plus Stirling's approximation of log(x!), for positive x."""
    return log_poisson(x, y) + (x * numerics.log(x) - x + 0.5 * numerics.log(math.tau * x))


@broadcastable("smooth_labels", legacy=legacy("SXELogitsSmoother", scalar=34), **_TRAITS)
def smooth_labels(x: Array, y: Array) -> Array:
    """The binary labels x, moved the fraction y of the way to one half."""
    return x * (1 - y) + 0.5 * y
