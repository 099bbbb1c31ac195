"""Sums, products and extremes of two operands that broadcast. The result has x's dtype."""

import operator
from functools import partial

import jax
import jax.numpy as jnp

from opfuse_lowering import FLOATS, Array, Number, declare_backprop, legacy, numerics
from opfuse_lowering.broadcasting import broadcastable
from opfuse_lowering.comparison import Comparison, magnitude


@broadcastable(
    "add",
    legacy=legacy(
        "Add", scalar=(0, "add_scalar"), pairwise_transform=0, broadcast=(0, "broadcastadd")
    ),
)
def add(x: Array, y: Array) -> Array:
    """x + y."""
    return x + y


@broadcastable(
    "subtract",
    synonyms="Sub sub",
    legacy=legacy(
        "Subtract", scalar=(1, "sub_scalar"), pairwise_transform=6, broadcast=(1, "broadcastsub")
    ),
)
def subtract(x: Array, y: Array) -> Array:
    """x - y."""
    return x - y


@broadcastable(
    "reversesubtract",
    synonyms="RSub",
    legacy=legacy(
        "ReverseSubtract",
        scalar=(5, "rsub_scalar"),
        pairwise_transform=5,
        broadcast=(5, "broadcastrsub"),
    ),
)
def reverse_subtract(x: Array, y: Array) -> Array:
    """y - x."""
    return y - x


@broadcastable(
    "squaredsubtract",
    synonyms="squareddifference",
    legacy=[
        *legacy("SquaredSubtract", scalar=22, pairwise_transform=20, broadcast=17),
        *legacy("SquaredReverseSubtract", scalar=44),
    ],
)
def squared_subtract(x: Array, y: Array) -> Array:
    """(x - y) ** 2."""
    return jnp.square(x - y)


@broadcastable(
    "multiply",
    synonyms="Mul",
    legacy=legacy(
        "Multiply", scalar=(2, "mul_scalar"), pairwise_transform=3, broadcast=(2, "broadcastmul")
    ),
)
def multiply(x: Array, y: Array) -> Array:
    """x * y."""
    return x * y


@broadcastable(
    "scaled_add",
    declarable=False,
    targs="alpha",
    legacy=legacy("Axpy", extra="alpha", pairwise_transform=(10, "axpy")),
)
def scaled_add(x: Array, y: Array, alpha: Number = 1.0) -> Array:
    """alpha * x + y, with alpha cast to x's dtype."""
    return numerics.cast(jnp.asarray(alpha), x.dtype) * x + y


@broadcastable(
    "assign",
    synonyms="copy set",
    legacy=[
        *legacy(
            "CopyPws",
            scalar=(14, "set_scalar setvalorless_scalar"),
            pairwise_transform=(1, "copy set"),
            broadcast=(6, "broadcastcopy"),
        ),
        *legacy("Copy2", pairwise_transform=9),
    ],
)
def assign(x: Array, y: Array) -> Array:
    """y, broadcast against x and in x's dtype."""
    return jnp.broadcast_to(y, jnp.broadcast_shapes(x.shape, y.shape))


@broadcastable(
    "maximum",
    legacy=legacy(
        "MaxPairwise",
        scalar=(6, "max_scalar"),
        pairwise_transform=(7, "max_pairwise"),
        broadcast=(14, "broadcast_max"),
    ),
)
def maximum(x: Array, y: Array) -> Array:
    """The larger of x and y. NaN wins. At a tie each gets the whole gradient."""
    return _float_extreme(x, y, True) if x.dtype in FLOATS else jnp.maximum(x, y)


@broadcastable(
    "minimum",
    legacy=legacy(
        "MinPairwise",
        scalar=(13, "scalar_min"),
        pairwise_transform=(8, "min_pairwise"),
        broadcast=(13, "broadcast_min"),
    ),
)
def minimum(x: Array, y: Array) -> Array:
    """The smaller of x and y. NaN wins. At a tie each gets the whole gradient."""
    return _float_extreme(x, y, False) if x.dtype in FLOATS else jnp.minimum(x, y)


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def _float_extreme(x: Array, y: Array, largest: bool) -> Array:
    return numerics.maximum(x, y) if largest else numerics.minimum(x, y)


@_float_extreme.defjvp
def _float_extreme_jvp(
    largest: bool, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    (x, y), (dx, dy) = primals, tangents
    result = _float_extreme(x, y, largest)
    return result, jnp.where(x == result, dx, 0) + jnp.where(y == result, dy, 0)


@broadcastable(
    "amax_pairwise",
    declarable=False,
    legacy=legacy(
        "AMaxPairwise",
        scalar=24,
        pairwise_transform=(34, "amax_pairwise"),
        broadcast=(16, "broadcast_amax"),
    ),
)
def amax_pairwise(x: Array, y: Array) -> Array:
    """Whichever of x and y is farther from zero, with its sign. NaN wins, and y wins a tie."""
    return _by_magnitude(operator.gt, x, y)


@broadcastable(
    "amin_pairwise",
    declarable=False,
    legacy=legacy(
        "AMinPairwise",
        scalar=25,
        pairwise_transform=(35, "amin_pairwise"),
        broadcast=(15, "broadcast_amin"),
    ),
)
def amin_pairwise(x: Array, y: Array) -> Array:
    """Whichever of x and y is nearer to zero, with its sign. NaN wins, and y wins a tie."""
    return _by_magnitude(operator.lt, x, y)


def _by_magnitude(beats: Comparison, x: Array, y: Array) -> Array:
    return jnp.where(beats(magnitude(x), magnitude(y)) | (x != x), x, y)


@broadcastable("lstm_clip", declarable=False, legacy=legacy("LstmClip", scalar=42))
def lstm_clip(x: Array, y: Array) -> Array:
    """x limited to [-y, y]."""
    lowest = jnp.zeros_like(y) if x.dtype.kind == "u" else -y
    return jnp.where((x > y) | (y != y), y, jnp.where(x < lowest, lowest, x))


for _forward in [
    "add",
    "subtract",
    "reversesubtract",
    "squaredsubtract",
    "multiply",
    "assign",
    "maximum",
    "minimum",
]:
    declare_backprop(f"{_forward}_bp", _forward)
