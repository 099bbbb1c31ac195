"""Ops that pass their input on."""

import sys

import jax.numpy as jnp

from opfuse_lowering import (
    FLOATS,
    Array,
    check,
    declare,
    declare_backprop,
    legacy,
    numerics,
)
from opfuse_lowering.ops.unary import transform
from opfuse_lowering.requirements import require_some

EVERY_INPUT = sys.maxsize  # as `in_place`, for an op that takes any number of arrays


@transform(
    "identity",
    synonyms="linear",
    legacy=[*legacy("Identity", transform_same=15), *legacy("Copy", transform_same=21)],
)
def identity(x: Array) -> Array:
    """x itself."""
    return x


declare_backprop("identity_bp", "identity", synonyms="LinearGrad", in_place=True, elementwise=True)


@declare("identity_n", in_place=EVERY_INPUT)
def identity_n(*arrays: Array) -> tuple[Array, ...]:
    """Each of `arrays` itself."""
    require_some(arrays)
    return arrays


@transform("old_assign", declarable=False, legacy=legacy("Assign", transform_any=0))
def old_assign(x: Array, like: Array | None = None) -> Array:
    """x in the dtype of `like`. In the legacy convention that is the output, z."""
    return x if like is None else numerics.cast(x, like.dtype)


@transform("check_numerics", dtypes=FLOATS, inputs="x message", sargs="message")
def check_numerics(x: Array, message: str = "") -> Array:
    """x itself, or a failure that quotes `message` if x holds NaN or infinity."""
    check(jnp.isfinite(x), "x", "found NaN or infinity" + (message and f": {message}"))
    return x
