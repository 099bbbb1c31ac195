"""Axes as ND4J gives them."""

from collections.abc import Sequence

from opfuse_lowering.checks import require

WHOLE_ARRAY = 2**31 - 1  # ND4J's stand-in for "every axis"


def normalize_axis(axis: int, rank: int, argument: str = "axis") -> int:
    """`axis` counted from the front."""
    require(-rank <= axis < rank, argument, f"{axis} is out of range for rank {rank}")
    return axis % rank


def normalize_axes(
    axes: Sequence[int] | None, rank: int, argument: str = "axis"
) -> tuple[int, ...]:
    """`axes` counted from the front, sorted and without repeats. None at all means every axis."""
    if not axes or tuple(axes) == (WHOLE_ARRAY,):
        return tuple(range(rank))
    return tuple(sorted({normalize_axis(axis, rank, argument) for axis in axes}))


def spanning_shape(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    """`shape` with 1 for every axis but `axes`: that of one sub-array, ready to broadcast."""
    return [size if axis in axes else 1 for axis, size in enumerate(shape)]
