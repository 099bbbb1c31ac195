"""Indexing a graph's value, as calls of `strided_slice`, `reverse` and `gather`."""

import numbers
from typing import Any

import numpy as np

from opfuse.runtime import sites
from opfuse_lowering import OpError, OpStatus


def index_calls(key: Any, shape: tuple[int | None, ...] | None) -> list[tuple[str, dict[str, Any]]]:
    """The ops that give `x[key]` in turn, each with its parameters besides x."""
    if isinstance(key, list) or (hasattr(key, "dtype") and not isinstance(key, np.generic)):
        if (np.asarray(key) if isinstance(key, list) else key).dtype == bool:
            raise _refusal("a mask cannot index a graph's value; use `Where` and `gather_nd`")
        return [("gather", {"indices": key})]
    rank = None if shape is None else len(shape)
    entries = _without_ellipsis(key if isinstance(key, tuple) else (key,), rank)
    if not entries:
        return []
    # A negative stride corrupts ND4J's memory, so such axes are reversed first.
    axes = tuple(axis for axis, entry in _by_axis(entries) if _runs_backwards(entry))
    bounds = []
    masks = dict.fromkeys(("begin", "end", "ellipsis", "new_axis", "shrink_axis"), 0)
    for position, entry in enumerate(entries):
        flags, bound = _read(_mirrored(entry) if _runs_backwards(entry) else entry)
        bounds.append(bound)
        masks |= {flag: masks[flag] | 1 << position for flag in flags}
    for size, entry in zip(shape or (), [x for x in entries if x is not None], strict=False):
        if size is not None and not isinstance(entry, slice) and not -size <= entry < size:
            raise _refusal(f"{entry} is out of range for an axis of length {size}")
    lists = dict(zip(("begin", "end", "strides"), zip(*bounds, strict=True), strict=True))
    sliced = "strided_slice", lists | {f"{flag}_mask": mask for flag, mask in masks.items()}
    return [("reverse", {"axis": axes}), sliced] if axes else [sliced]


def _by_axis(entries: tuple[Any, ...]) -> list[tuple[int, Any]]:
    """The entries that take an axis of x, each with that axis. After `...` they count back."""
    taking = [entry for entry in entries if entry is not None]
    place = next((i for i, entry in enumerate(taking) if entry is ...), len(taking))
    return [(i if i < place else i - len(taking), x) for i, x in enumerate(taking) if i != place]


def _runs_backwards(entry: Any) -> bool:
    return isinstance(entry, slice) and entry.step is not None and _integer(entry.step) < 0


def _mirrored(entry: slice) -> slice:
    """The same elements, of the reversed axis."""
    start, stop = (None if end is None else -1 - _integer(end) for end in (entry.start, entry.stop))
    return slice(start, stop, -entry.step)


def _without_ellipsis(entries: tuple[Any, ...], rank: int | None) -> tuple[Any, ...]:
    """An entry for every axis, if the rank is known."""
    places = [position for position, entry in enumerate(entries) if entry is ...]
    if len(places) > 1:
        raise _refusal("an index can have only one `...`")
    if rank is None:
        return entries
    used = sum(entry is not None and entry is not ... for entry in entries)
    if used > rank:
        raise _refusal(f"{used} indices for an array of rank {rank}")
    place = places[0] if places else len(entries)
    return *entries[:place], *[slice(None)] * (rank - used), *entries[place + 1 :]


def _read(entry: Any) -> tuple[list[str], tuple[int, int, int]]:
    """The masks that one entry sets, and its begin, end and stride."""
    if entry is None or entry is ...:
        return ["new_axis" if entry is None else "ellipsis"], (0, 0, 1)
    if not isinstance(entry, slice):
        return ["shrink_axis"], (_integer(entry), _integer(entry) + 1, 1)
    ends = {"begin": entry.start, "end": entry.stop}
    begin, end = (0 if bound is None else _integer(bound) for bound in ends.values())
    stride = 1 if entry.step is None else _integer(entry.step)
    return [flag for flag, bound in ends.items() if bound is None], (begin, end, stride)


def _integer(entry: Any) -> int:
    if isinstance(entry, bool) or not isinstance(entry, numbers.Integral):
        cause = f"expected integers, slices of them, `...` or `None`, got {entry!r}"
        raise _refusal(f"{cause}; `gather` and `slice` take positions that the graph computes")
    return int(entry)


def _refusal(cause: str) -> OpError:
    return OpError(cause, "index", OpStatus.BAD_PARAMS, location=sites.here())
