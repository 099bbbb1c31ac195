"""Elementwise combinations of any number of arrays of one shape."""

import functools
import operator
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Array,
    DType,
    OpStatus,
    declare,
    declare_backprop,
    numerics,
    require,
)
from opfuse_lowering.requirements import require_some

_INT32 = np.dtype("int32")


def _alike(arrays: Sequence[Array]) -> list[Array]:
    """`arrays`, which must have one shape, in the first one's dtype."""
    require_some(arrays)
    for x in arrays:
        cause = f"expected one shape, got {arrays[0].shape} and {x.shape}"
        require(x.shape == arrays[0].shape, "arrays", cause, OpStatus.BAD_DIMENSIONS)
    return [x.astype(arrays[0].dtype) for x in arrays]


def _first_largest(arrays: Sequence[Array]) -> tuple[Array, Array]:
    """The largest value at each position and the first array that has it. NaN is largest."""
    largest, *others = _alike(arrays)
    index = jnp.zeros(largest.shape, _INT32)
    for position, x in enumerate(others, start=1):
        stays = (largest >= x) | (largest != largest)
        largest, index = jnp.where(stays, largest, x), jnp.where(stays, index, position)
    return largest, index


@declare(
    "mergeadd",
    synonyms="mergesum add_n addn accumulaten accumulate_n",
    widen=True,
    elementwise=True,
)
def mergeadd(*arrays: Array) -> Array:
    """The sum of `arrays`."""
    return functools.reduce(operator.add, _alike(arrays))


@declare("mergeavg", dtypes=FLOATS, widen=True, elementwise=True)
def mergeavg(*arrays: Array) -> Array:
    """The mean of `arrays`."""
    return numerics.true_divide(mergeadd(*arrays), len(arrays))


@declare("mergemax", synonyms="MergeMax", elementwise=True)
def mergemax(*arrays: Array) -> Array:
    """The largest of `arrays` at each position. The first tie takes the gradient."""
    return _first_largest(arrays)[0]


@declare("mergemaxindex", synonyms="MergeMaxIndex", dtypes=NUMERIC, iargs="dtype", elementwise=True)
def mergemaxindex(*arrays: Array, dtype: DType = _INT32) -> Array:
    """Which of `arrays` is the first to have the largest value, at each position."""
    cause = f"expected int32 or int64, got {dtype}"
    require(dtype in (np.int32, np.int64), "dtype", cause, OpStatus.BAD_ARGUMENTS)
    return _first_largest(arrays)[1].astype(dtype)


for _forward in ("mergeadd", "mergeavg", "mergemax"):
    declare_backprop(f"{_forward}_bp", _forward, elementwise=True)
