"""The lists that no one array can hold: those that grow, or whose elements differ in shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opfuse.graph.lists import WHOLE_LIST, list_arguments, write_position
from opfuse.graph.steps import Operation
from opfuse_lowering import OpError, OpStatus, require
from opfuse_lowering.list_layout import is_blank, require_pieces

_MAX_LENGTH = 1 << 24  # so that a stray index cannot exhaust memory


@dataclass(frozen=True)
class HostList:
    """The first `length` of `store`, with None for an element that was never written.

    A list shares its store with those appended from it, so that a loop's appends copy nothing.
    """

    store: list[np.ndarray | None]
    length: int

    @classmethod
    def of(cls, items: Any) -> "HostList":
        if isinstance(items, cls):
            return items
        require(getattr(items, "shape", ()), "items", "expected a list")
        return cls([None] * len(items) if is_blank(items) else list(np.asarray(items)), len(items))

    def written(self, places: Sequence[int], values: Sequence[np.ndarray]) -> "HostList":
        cause = f"expected indices in [0, {_MAX_LENGTH}), one for each of {len(values)} values"
        fits = len(places) == len(values) and all(0 <= place < _MAX_LENGTH for place in places)
        require(fits, "index", cause)
        appends = min(places, default=0) >= self.length == len(self.store)
        store = self.store if appends else self.store[: self.length]
        store += [None] * (max(places, default=-1) + 1 - len(store))
        for place, value in zip(places, values, strict=True):
            store[place] = value
        return HostList(store, len(store))

    def read(self, place: int) -> np.ndarray:
        require(0 <= place < self.length, "index", f"an index is out of range [0, {self.length})")
        if (element := self.store[place]) is not None:
            return np.asarray(element)
        example = next((each for each in self.store[: self.length] if each is not None), None)
        require(example is not None, "items", "nothing has been written to this list")
        return np.zeros_like(example)

    def joined(self, join: Callable[[list[np.ndarray]], np.ndarray], places: Any) -> np.ndarray:
        elements = [self.read(place) for place in places]
        types = dict.fromkeys(f"{each.dtype}{list(each.shape)}" for each in elements)
        cause = f"cannot join elements of {', '.join(types) or 'an empty list'}"
        require(len({each.dtype for each in elements}) == 1, "items", cause, OpStatus.BAD_SHAPE)
        try:
            return join(elements)
        except ValueError:
            raise OpError(cause, "items", OpStatus.BAD_SHAPE) from None


def run_list_op(step: Operation, inputs: Sequence[Any]) -> Any:
    """The op's result: an array, or a HostList."""
    named = list_arguments(step, inputs)
    try:
        return _run(step.op.name, HostList.of(named["items"]), named)
    except OpError as error:
        error.op = step.op.name
        raise


def _run(name: str, items: HostList, named: dict[str, Any]) -> Any:
    given = next((named[key] for key in ("index", "indices", "sizes") if key in named), -1)
    numbers = np.asarray(given, np.int64).ravel().tolist()
    require("index" not in named or len(numbers) == 1, "index", "expected one element")
    value, everything = np.asarray(named.get("value")), range(items.length)
    match name:
        case "size_list":
            return np.array(items.length, np.int32)
        case "read_list":
            return items.read(numbers[0])
        case "gather_list" | "pick_list":
            return items.joined(np.stack, everything if numbers == WHOLE_LIST else numbers)
        case "stack_list":
            return items.joined(
                lambda each: np.concatenate([*map(np.atleast_1d, each)]), everything
            )
        case "write_list":
            return items.written([write_position(numbers[0], items.length)], [value])
        case "scatter_list":
            rows = list(np.atleast_1d(value))
            return items.written(range(len(rows)) if numbers == WHOLE_LIST else numbers, rows)
        case "split_list":
            require_pieces(value.shape, tuple(numbers))
            return items.written(range(len(numbers)), np.split(value, np.cumsum(numbers))[:-1])
        case "delete_list":
            require(-items.length <= numbers[0] < items.length, "index", "it is out of range")
            kept = items.store[: items.length]
            del kept[numbers[0]]
            return HostList(kept, len(kept))
    return items  # a clone, since no list ever changes
