"""Ops that repeat, reverse or rotate an array's elements."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    INTS,
    Arguments,
    Array,
    Ints,
    check,
    declare,
    declare_backprop,
    normalize_axes,
    normalize_axis,
    require,
    require_shape,
)
from opfuse_lowering.positions import as_indices, offsets
from opfuse_lowering.requirements import require_sizes


def _decode_tile(arguments: Arguments) -> dict[str, Any]:
    """The iargs win over an input if there is one for each axis. Imports leave a stray 0."""
    counts = tuple(arguments.iargs)
    wins = counts and all(counts) and len(counts) == len(getattr(arguments.inputs[0], "shape", ()))
    return {"repeats": counts} if wins else {}


@declare("tile", inputs="x repeats", iargs="*repeats", decode=_decode_tile)
def tile(x: Array, repeats: Ints = ()) -> Array:
    """Copies of x side by side, `repeats[i]` of them along axis i."""
    cause = f"expected one for each axis of shape {x.shape}, got {repeats}"
    require(len(repeats) == x.ndim, "repeats", cause)
    require_sizes(repeats, "repeats")
    return jnp.tile(x, repeats)


@declare("tile_to_shape", iargs="*shape")
def tile_to_shape(x: Array, shape: Ints) -> Array:
    """Copies of x side by side, as many as fill `shape`."""
    padded = (1,) * (len(shape) - x.ndim) + x.shape
    repeats = tuple(want // max(have, 1) for have, want in zip(padded, shape, strict=False))
    fits = len(padded) == len(shape) and tuple(np.multiply(padded, repeats)) == shape
    require(fits, "shape", f"copies of {x.shape} do not fill {shape}")
    return tile(x.reshape(padded), repeats)


declare_backprop("tile_bp", "tile", inputs="x repeats gradient", widen=True)
declare_backprop("tile_to_shape_bp", "tile_to_shape", in_place=True, widen=True)


@declare("repeat", iargs="*repeats axis |", in_place=True)
def repeat(x: Array, repeats: Ints, axis: int = 0) -> Array:
    """Each slice along `axis` repeated: all by one count, or each by its own."""
    axis = normalize_axis(axis, x.ndim)
    cause = f"expected 1 or {x.shape[axis]} counts, got {len(repeats)}"
    require(len(repeats) in (1, x.shape[axis]), "repeats", cause)
    require_sizes(repeats, "repeats")
    return jnp.repeat(x, repeats[0] if len(repeats) == 1 else np.array(repeats, np.int32), axis)


@declare("reverse", synonyms="reverse_v2", inputs="x axis", iargs="*axis", in_place=True)
def reverse(x: Array, axis: Ints = ()) -> Array:
    """x reversed along `axis`. With no axis it is copied."""
    return lax.rev(x, normalize_axes(axis, x.ndim)) if axis and x.size else x


declare_backprop("reverse_bp", "reverse", inputs="x axis gradient")


@declare("reverse_sequence", iargs="seq_axis batch_axis |", dtypes={"lengths": INTS})
def reverse_sequence(x: Array, lengths: Array, seq_axis: int = 1, batch_axis: int = 0) -> Array:
    """x with the first `lengths[i]` steps of sequence i reversed."""
    seq_axis = normalize_axis(seq_axis, x.ndim, "seq_axis")
    batch_axis = normalize_axis(batch_axis, x.ndim, "batch_axis")
    require(seq_axis != batch_axis, "batch_axis", f"it is the sequence axis, {seq_axis}")
    require_shape(lengths, "lengths", [x.shape[batch_axis]])
    steps = x.shape[seq_axis]
    lengths = as_indices(lengths, steps)
    check((lengths >= 0) & (lengths <= steps), "lengths", f"a length is out of range [0, {steps}]")
    if not x.size:
        return x
    ends = jnp.expand_dims(lengths, [i for i in range(x.ndim) if i != batch_axis])
    step = jnp.arange(steps, dtype=lengths.dtype)
    step = jnp.expand_dims(step, [i for i in range(x.ndim) if i != seq_axis])
    source = jnp.where(step < ends, ends - 1 - step, step)
    return jnp.take_along_axis(x, source, seq_axis, mode="clip")


@declare(
    "roll",
    inputs="x | shift axis",
    iargs="| shift *axis",
    in_place=True,
    run_time={"shift": lambda named: True},
)
def roll(x: Array, shift: Ints, axis: Ints = ()) -> Array:
    """x rotated forward by `shift` along `axis`, or else as if it were flat."""
    shifts, axes = offsets(shift), [normalize_axis(i, x.ndim) for i in axis]
    cause = f"expected one shift, or one for each of {len(axes)} axes, got {len(shifts)}"
    require(len(shifts) in (1, len(axes) or 1), "shift", cause)
    if not axes:
        return _rolled(x.ravel(), shifts[0], 0).reshape(x.shape)
    for number, i in enumerate(axes):
        x = _rolled(x, shifts[number % len(shifts)], i)
    return x


def _rolled(x: Array, shift: Array | int, axis: int) -> Array:
    """`jnp.roll` would cut a run-time shift, and the length, to 32 bits."""
    if isinstance(shift, int) or x.size == 0:
        return jnp.roll(x, shift if isinstance(shift, int) else 0, axis)
    length = x.shape[axis]
    twice = jnp.concatenate([x, x], axis)
    return lax.dynamic_slice_in_dim(twice, length - shift % length, length, axis)
