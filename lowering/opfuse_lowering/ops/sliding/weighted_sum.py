"""A weighted sum over each window, as shifted slices, with a gradient of the same form."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import Array, fast_paths
from opfuse_lowering.bilinear import bilinear
from opfuse_lowering.ops.sliding.window import MAX_UNROLLED, Window, transposed

_MIN_GROUPED_SIZE = 1 << 15
_GROUPS = range(8, 1, -1)


def weighted_sum(x: Array, weights: Array, window: Window) -> Array:
    """The sum of each window, whose tap at `index` is multiplied by `weights[index]`."""

    def value(x: Array, weights: Array) -> Array:
        return _sum_padded(window.pad(x), weights, window)

    def in_x(x: Array, weights: Array) -> Array:
        return transposed(lambda y: _spread(y, weights, window), window.result_shape, x)

    def in_weights(x: Array, weights: Array) -> Array:
        # Without the checkpoint, the forward pass would store each slice of x.
        is_large = fast_paths.is_large(x, _MIN_GROUPED_SIZE)
        groups = next((n for n in _GROUPS if len(x) % n == 0), 1) if is_large else 1
        summed = partial(_sum_padded, window=window, groups=groups)
        return jax.checkpoint(summed)(window.pad(x), weights)

    is_unrolled = window.taps <= MAX_UNROLLED
    return (bilinear(value, in_x, in_weights) if is_unrolled else value)(x, weights)


def _sum_padded(padded: Array, weights: Array, window: Window, groups: int = 1) -> Array:
    """In the transpose by the weights, `groups` of images are added up in the loop that multiplies.

    A plain reduction goes to a library, for which each tap's slice is stored first.
    """
    padded = lax.optimization_barrier(padded)  # or each tap tests the edges anew

    def step(total: Array, tap: Callable[[Array], Array], index: Any) -> Array:
        weight = weights[index]
        if groups > 1:
            weight = jnp.broadcast_to(weight, (len(total) // groups, *total.shape[1:]))
            weight = jnp.concatenate([lax.optimization_barrier(weight)] * groups)
        return total + tap(padded) * weight

    return window.fold(step, jnp.zeros(window.result_shape, padded.dtype))


def _spread(y: Array, weights: Array, window: Window) -> Array:
    """The transpose of `weighted_sum` by x. JAX's own would pad once for each tap."""
    widths = [(s.reach - s.padding[0], s.reach - s.padding[1], s.stride - 1) for s in window.slides]
    padded = lax.pad(y, np.zeros((), y.dtype), window.spread(widths, (0, 0, 0)))
    back = Window(window.shape, tuple(s._replace(stride=1, windows=s.size) for s in window.slides))
    flipped = jnp.flip(weights, tuple(range(len(window.slides))))
    # Without the barrier, each reader of the gradient would compute it again.
    return lax.optimization_barrier(_sum_padded(padded, flipped, back))
