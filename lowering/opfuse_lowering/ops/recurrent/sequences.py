"""Stepping through a batch of sequences, which inside this package are [time, batch, size]."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from opfuse_lowering import Array, check, require_rank, require_shape

Step = Callable[[Any, Any], tuple[Any, Any]]  # (state, input) -> (state, output)


def to_time_major(x: Array, layout: str) -> Array:
    """`x`, whose axes are in the order of `layout`: T for time, N for batch and S for size."""
    require_rank(x, "x", 3)
    return x.transpose([layout.index(axis) for axis in "TNS"])


def from_time_major(x: Array, layout: str) -> Array:
    return x.transpose(["TNS".index(axis) for axis in layout])


def active_steps(lengths: Array | None, x: Array, may_exceed: bool = False) -> Array | None:
    """A [time, batch, 1] mask of the steps within each sequence's length, if there are lengths."""
    if lengths is None:
        return None
    time, batch, _ = x.shape
    require_shape(lengths, "lengths", (batch,))
    lengths = lengths.astype(int)
    check(lengths >= 0, "lengths", "a length is negative")
    if not may_exceed:
        check(lengths <= time, "lengths", f"a length is more than the {time} steps of x")
    return (jnp.arange(time)[:, None] < lengths)[..., None]


def project(x: Array, weights: Array, bias: Array | None, active: Array | None = None) -> Array:
    """x @ weights + bias. Padding is cleared first, or a NaN there would reach the gradients."""
    product = (x if active is None else jnp.where(active, x, 0)) @ weights
    return product if bias is None else product + bias


def unroll(
    step: Step, state: Any, inputs: Any, active: Array | None = None, reverse: bool = False
) -> tuple[Any, Any]:
    """The last state and every output. An inactive step keeps the state and gives zeros."""
    if active is None:
        return lax.scan(step, state, inputs, reverse=reverse)

    def masked(state: Any, item: tuple[Any, Array]) -> tuple[Any, Any]:
        x, is_active = item
        stepped, output = step(state, x)
        return (
            jax.tree.map(lambda new, old: jnp.where(is_active, new, old), stepped, state),
            jax.tree.map(lambda y: jnp.where(is_active, y, 0), output),
        )

    return lax.scan(masked, state, (inputs, active), reverse=reverse)


def initial_state(given: Array | None, argument: str, shape: tuple[int, ...], dtype: Any) -> Array:
    """The state that a loop starts from, zeros by default."""
    if given is None:
        return jnp.zeros(shape, dtype)
    require_shape(given, argument, shape)
    return given.astype(dtype)
