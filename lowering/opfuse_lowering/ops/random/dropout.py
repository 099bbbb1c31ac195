"""Dropout. A gradient op has its forward op's mask if given the same key, or non-zero seed."""

from typing import Any

import jax.numpy as jnp

from opfuse_lowering import (
    FLOATS,
    Array,
    Dynamic,
    Ints,
    Key,
    declare,
    declare_backprop,
    legacy,
    require,
)
from opfuse_lowering.ops.random.sampling import chance, seeded
from opfuse_lowering.requirements import shaped_like


def _is_out_of_range(probability: float) -> bool:
    return not 0 < probability <= 1


_MASKING: dict[str, Any] = {"dtypes": FLOATS, "widen": True}
# Only a bad probability is compiled in, so that it is refused with no check at run time.
_CHECKED: dict[str, Any] = {"constant_scalars": {"keep_probability": _is_out_of_range}}
_LEGACY: dict[str, Any] = {"declarable": False, "in_place": True, **_MASKING}


def _kept(x: Array, probability: float, noise_shape: Ints | None, key: Key) -> Array:
    if isinstance(probability, int | float):
        cause = f"expected above 0 and at most 1, got {probability}"
        require(not _is_out_of_range(probability), "keep_probability", cause)
    shape = x.shape if noise_shape is None else noise_shape
    pairs = zip(shape[::-1], x.shape[::-1], strict=False)
    fits = len(shape) <= x.ndim and all(size in (1, whole) for size, whole in pairs)
    require(fits, "noise_shape", f"expected to broadcast to {x.shape}, got {shape}")
    return chance(key, probability, shape)


@declare(
    "dropout",
    inputs="x noise_shape",
    targs="keep_probability",
    iargs="seed |",
    legacy=legacy("DropOutInverted", extra="keep_probability", random=(2, "dropout_inverted")),
    in_place=True,
    **_MASKING,
    **_CHECKED,
)
def dropout(
    x: Array,
    keep_probability: float,
    noise_shape: Ints | None = None,
    seed: Dynamic[int] = 0,
    *,
    key: Key,
) -> Array:
    """Each element divided by `keep_probability` with that probability, and otherwise 0.

    The mask has `noise_shape`, which is broadcast to x's.
    """
    kept = _kept(x, keep_probability, noise_shape, seeded(key, seed))
    return jnp.where(kept, x / keep_probability, 0)


declare_backprop(
    "dropout_bp",
    "dropout",
    doc="The gradient of `dropout`, given the same `key` or the same non-zero `seed`.",
    **_CHECKED,
)


@declare(
    "dropout_unscaled",
    targs="keep_probability",
    legacy=legacy("DropOut", extra="keep_probability", random=(1, "dropout")),
    **_LEGACY,
)
def dropout_unscaled(x: Array, keep_probability: float, *, key: Key) -> Array:
    """Each element as it is with `keep_probability`, and otherwise 0."""
    return jnp.where(_kept(x, keep_probability, None, key), x, 0)


_ALPHA = "keep_probability scale shift dropped_value"


@declare(
    "alpha_dropout",
    targs=_ALPHA,
    legacy=legacy("AlphaDropOut", extra=_ALPHA, random=(12, "alpha_dropout")),
    **_LEGACY,
)
def alpha_dropout(
    x: Array,
    keep_probability: float,
    scale: float,
    shift: float,
    dropped_value: float,
    noise_shape: Ints | None = None,
    seed: Dynamic[int] = 0,
    *,
    key: Key,
) -> Array:
    """scale * x + shift, where x is kept with `keep_probability` and otherwise `dropped_value`."""
    kept = _kept(x, keep_probability, noise_shape, seeded(key, seed))
    return scale * jnp.where(kept, x, dropped_value) + shift


declare_backprop(
    "alpha_dropout_bp",
    "alpha_dropout",
    inputs="x gradient noise_shape",
    iargs="seed |",
    doc="The gradient of `alpha_dropout`, given the same `key` or the same non-zero `seed`.",
    **_CHECKED,
)


@declare(
    "probablistic_merge",
    targs="probability",
    legacy=legacy("ProbablisticMerge", extra="probability", random=(3, "probablistic_merge")),
    **_LEGACY,
)
def probablistic_merge(x: Array, y: Array, probability: float, *, key: Key) -> Array:
    """Each element from y with `probability`, and otherwise from x."""
    return jnp.where(chance(key, probability, x.shape), shaped_like(y, "y", x.shape), x)
