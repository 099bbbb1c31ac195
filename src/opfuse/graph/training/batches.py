"""What `fit` is given to train on, as feed dicts that can be read once for each epoch."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from opfuse_lowering import OpError, OpStatus

Feeds = Mapping[str, Any]
Batches = Iterable[Feeds] | Feeds


def repeatable(batches: Batches, argument: str, epochs: int, size: int | None) -> Iterable[Feeds]:
    """One feed dict is one batch, or is cut into batches of `size` rows."""
    if isinstance(batches, Mapping):
        return [batches] if size is None else _cut(batches, argument, size)
    if size is not None:
        cause = f"it cuts up one feed dict, but `{argument}` is a {type(batches).__name__}"
        raise refusal("batch_size", cause)
    if not isinstance(batches, Iterable) and not hasattr(batches, "__getitem__"):
        raise refusal(argument, f"expected feed dicts, got {type(batches).__name__}")
    if isinstance(batches, Iterator) and epochs > 1:
        cause = f"an iterator can be read only once, not for {epochs} epochs; pass a list"
        raise refusal(argument, f"{cause}, or an object whose `__iter__` starts afresh")
    return batches


def _cut(feeds: Feeds, argument: str, size: int) -> list[Feeds]:
    """The batches are views, in order. Each has the scalar feeds too."""
    if not isinstance(size, numbers.Integral) or size < 1:
        raise refusal("batch_size", f"expected 1 or more, got {size!r}")
    whole = dict(feeds)  # an .npz file would be read again at each lookup
    arrays = {name: np.asanyarray(data) for name, data in whole.items() if np.ndim(data)}
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) != 1:
        cause = f"to be cut into batches, the feeds need one number of rows, got {lengths}"
        raise refusal(argument, cause)
    return [
        whole | {name: array[start : start + size] for name, array in arrays.items()}
        for start in range(0, max(lengths.values()), size)
    ]


def refusal(argument: str, cause: str) -> OpError:
    return OpError(cause, argument, OpStatus.BAD_PARAMS, "fit")
