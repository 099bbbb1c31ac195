"""When an op takes a form that is made for large arrays on a CPU."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array, lax


def is_spread(x: Array) -> bool:
    """Whether `x` may be sharded over several devices."""
    return jax.typeof(x).sharding.mesh.size > 1


def reaches(size: int, threshold: int) -> bool:
    """Every threshold is tested here, so that tests can send small arrays down every path."""
    return size >= threshold


def is_large(x: Array, threshold: int) -> bool:
    """Whether `x` is on one device, and is known to have `threshold` elements."""
    return (
        isinstance(x.size, int) and x.size > 0 and not is_spread(x) and reaches(x.size, threshold)
    )


def on_cpu(fast: Callable[..., Any], portable: Callable[..., Any], *operands: Array) -> Any:
    return lax.platform_dependent(*operands, cpu=fast, default=portable)
