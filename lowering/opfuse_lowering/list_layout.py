"""How an array holds a list: elements along axis 0, and bool[length, 0] until the first write."""

from typing import Any

from opfuse_lowering.checks import require

OUTGROWN = "an index is past the end of the list"


def is_blank(items: Any) -> bool:
    """Whether `items`, or a list of that type, has not been written to."""
    return items.dtype == bool and items.shape[1:] == (0,)


def require_pieces(shape: tuple[int, ...], sizes: tuple[int, ...]) -> None:
    fits = shape and min(sizes, default=0) >= 0 and sum(sizes) <= shape[0]
    require(fits, "sizes", f"cannot cut pieces of {sizes} rows from shape {shape}")
