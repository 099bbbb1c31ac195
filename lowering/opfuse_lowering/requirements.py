"""What ops commonly require of their arrays' shapes and dtypes, each with one wording."""

import math
from collections.abc import Sequence

from jax import Array

from opfuse_lowering.checks import require
from opfuse_lowering.status import OpStatus


def require_rank(array: Array, argument: str, *ranks: int) -> None:
    """Refuse the call unless `array` has one of `ranks`."""
    wanted = " or ".join(map(str, ranks))
    require(array.ndim in ranks, argument, f"expected rank {wanted}, got shape {array.shape}")


def require_min_rank(array: Array, argument: str, rank: int = 1) -> None:
    given = f"shape {array.shape}" if array.ndim else "a scalar"
    require(array.ndim >= rank, argument, f"expected rank {rank} or more, got {given}")


def require_shape(array: Array, argument: str, shape: Sequence[int]) -> None:
    """Refuse the call unless `array` has exactly `shape`."""
    cause = f"expected shape {tuple(shape)}, got {array.shape}"
    require(array.shape == tuple(shape), argument, cause)


def require_dtype(array: Array, argument: str, like: Array) -> None:
    """Refuse the call unless `array` has the dtype of the op's first operand, `like`."""
    cause = f"expected the first operand's dtype {like.dtype}, got {array.dtype}"
    require(array.dtype == like.dtype, argument, cause, OpStatus.BAD_ARGUMENTS)


def require_sizes(sizes: Sequence[int], argument: str = "shape") -> None:
    require(all(n >= 0 for n in sizes), argument, f"expected no negative entry, got {sizes}")


def require_countable(count: int, argument: str, what: str) -> None:
    """For an op whose positions are int32. An export may leave `count` open."""
    cause = f"{count} {what} are past this op's limit of 2**31 - 2"
    require(not isinstance(count, int) or count < 2**31 - 1, argument, cause)


def require_some(arrays: Sequence[Array], status: OpStatus = OpStatus.VALIDATION) -> None:
    require(arrays, "arrays", "expected at least one array", status)


def only_element(array: Array, argument: str, status: OpStatus = OpStatus.VALIDATION) -> Array:
    """`array` as a scalar. The call is refused unless it has one element."""
    require(array.size == 1, argument, f"expected one element, got shape {array.shape}", status)
    return array.reshape(())


def shaped_like(
    array: Array, argument: str, shape: Sequence[int], status: OpStatus = OpStatus.VALIDATION
) -> Array:
    """`array` in `shape`. The call is refused unless that has as many elements."""
    cause = f"expected as many elements as {tuple(shape)}, got shape {array.shape}"
    require(array.size == math.prod(shape), argument, cause, status)
    return array.reshape(shape)
