"""Fake quantisation: floats rounded to the levels that a few bits can hold."""

from typing import Any

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import FLOATS, Array, declare, numerics, require, require_shape
from opfuse_lowering.ops.unary import cast_like

_QUANTIZER: dict[str, Any] = {
    "dtypes": FLOATS,
    "widen": True,
    "in_place": True,
    "iargs": "num_bits",
    "bargs": "narrow_range",
}


def _quantized(x: Array, low: Array, high: Array, num_bits: int, narrow_range: bool) -> Array:
    """The range is first nudged so that 0 is one of its levels."""
    require(2 <= num_bits <= 16, "num_bits", f"expected 2 to 16, got {num_bits}")
    first, last = int(narrow_range), 2**num_bits - 1
    scale = numerics.true_divide(high - low, last - first)
    zero = lax.round(jnp.clip(first - numerics.true_divide(low, scale), first, last))
    low, high = _rounded((first - zero) * scale), (last - zero) * scale
    clipped = numerics.minimum(numerics.maximum(x, low), high)
    return _rounded(jnp.floor(numerics.true_divide(clipped - low, scale) + 0.5) * scale) + low


def _rounded(product: Array) -> Array:
    """Stops a product from contracting with a sum, which would move ties and the level at 0."""
    return jnp.where(product != product, jnp.nan, product)


@declare(
    "fake_quant_with_min_max_vars",
    synonyms="fake_quant_with_min_max_args",
    inputs="x | low high",
    targs="| low high",
    elementwise=True,
    **_QUANTIZER,
)
def fake_quant_with_min_max_vars(
    x: Array, low: float, high: float, num_bits: int = 8, narrow_range: bool = False
) -> Array:
    """x rounded to 2 ** num_bits levels across [low, high], or one fewer with `narrow_range`."""
    return _quantized(x, cast_like(x, low), cast_like(x, high), num_bits, narrow_range)


@declare(
    "fake_quant_with_min_max_vars_per_channel",
    synonyms="fake_quant_with_min_max_args_per_channel",
    **_QUANTIZER,
)
def fake_quant_with_min_max_vars_per_channel(
    x: Array, low: Array, high: Array, num_bits: int = 8, narrow_range: bool = False
) -> Array:
    """As `fake_quant_with_min_max_vars`, with a range for each position along the last axis."""
    require_shape(low, "low", x.shape[-1:])
    require_shape(high, "high", x.shape[-1:])
    return _quantized(x, low, high, num_bits, narrow_range)
