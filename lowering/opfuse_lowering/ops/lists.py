"""Tensor arrays. A list is an array with its elements along axis 0, and an op gives a new list.

The first write decides the elements' shape and dtype; until then the list is blank. An element
that was never written is zeros.
"""

from typing import Any

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    INTS,
    Arguments,
    Array,
    Ints,
    OpStatus,
    check,
    declare,
    normalize_axis,
    require,
    require_rank,
)
from opfuse_lowering.encoding import as_input
from opfuse_lowering.list_layout import OUTGROWN, is_blank, require_pieces
from opfuse_lowering.positions import as_indices, checked_indices, is_last, take
from opfuse_lowering.requirements import only_element, require_countable, require_min_rank


def _names(name: str) -> str:
    return f"TensorArray{name}V3 tensorarray{name.lower()}v3"


def _require_written(items: Array) -> None:
    require_min_rank(items, "items")
    require(not is_blank(items), "items", "nothing has been written to this list")


def _writable(items: Array, shape: Ints, dtype: Any, length: int) -> Array:
    """The list, at least `length` long, and ready for elements of this shape and dtype."""
    require_min_rank(items, "items")
    if is_blank(items):
        return jnp.zeros((max(len(items), length), *shape), dtype)
    cause = f"expected elements of {items.dtype}{list(items.shape[1:])}, got {dtype}{list(shape)}"
    require((items.shape[1:], items.dtype) == (shape, dtype), "value", cause, OpStatus.BAD_SHAPE)
    return jnp.pad(items, [(0, max(length - len(items), 0)), *[(0, 0)] * len(shape)])


def _places(indices: Array, length: int) -> Array:
    indices = as_indices(indices, length)
    check(indices >= 0, "index", "an index is negative")
    check(indices < length, "index", OUTGROWN, OpStatus.BAD_LENGTH)
    return indices


@declare(
    "create_list",
    synonyms=f"{_names('')} {_names('Create')}",
    inputs="| size",
    iargs="| size",
    encode=lambda named: {"inputs": [as_input(named["size"])], "iargs": ()},
)
def create_list(size: int) -> tuple[Array, Array]:
    """A blank list of `size` elements, twice: as its handle, and as its first flow value."""
    require(size >= 0, "size", f"expected 0 or more, got {size}")
    return jnp.zeros((size, 0), bool), jnp.zeros((size, 0), bool)


@declare("clone_list", synonyms=_names("Identity"))
def clone_list(items: Array) -> Array:
    """A list with the same elements."""
    require_min_rank(items, "items")
    return items


@declare("size_list", synonyms=_names("Size"), shape_only=True, accepts_nonfinite=True)
def size_list(items: Array) -> Array:
    """The list's length, as int32."""
    require_min_rank(items, "items")
    require_countable(len(items), "items", "elements")
    return jnp.asarray(len(items), "int32")


@declare(
    "read_list",
    synonyms=_names("Read"),
    inputs="items | index",
    iargs="| index",
    dtypes={"index": INTS},
)
def read_list(items: Array, index: Array) -> Array:
    """The element at `index`."""
    _require_written(items)
    return take(items, checked_indices(only_element(index, "index"), len(items), "index"))


@declare("write_list", synonyms=_names("Write"), dtypes={"index": INTS}, updates=True)
def write_list(items: Array, index: Array, value: Array, length: int = 0) -> Array:
    """The list with `value` at `index`. It first grows to `length`, if it is shorter."""
    items = _writable(items, value.shape, value.dtype, length)
    require(len(items), "index", OUTGROWN, OpStatus.BAD_LENGTH)
    return lax.dynamic_update_index_in_dim(
        items, value, _places(only_element(index, "index"), len(items)), 0
    )


@declare("gather_list", synonyms=_names("Gather"), dtypes={"indices": INTS})
def gather_list(items: Array, indices: Array) -> Array:
    """The elements at `indices`, stacked."""
    _require_written(items)
    return take(items, checked_indices(indices.ravel(), len(items)))


@declare("pick_list", inputs="items | indices", iargs="| *indices")
def pick_list(items: Array, indices: Ints) -> Array:
    """The elements at `indices`, stacked. The indices are compiled in."""
    _require_written(items)
    cause = f"an index is out of range [0, {len(items)})"
    require(all(0 <= index < len(items) for index in indices), "indices", cause)
    return take(items, jnp.asarray(indices, "int32"))


@declare("scatter_list", synonyms=_names("Scatter"), dtypes={"indices": INTS}, updates=True)
def scatter_list(items: Array, indices: Array, value: Array, length: int = 0) -> Array:
    """The list with row i of `value` at `indices[i]`. It first grows to `length`."""
    require_rank(indices, "indices", 1)
    cause = f"expected {len(indices)} rows, one for each index, got shape {value.shape}"
    require(value.shape[:1] == indices.shape, "value", cause)
    items = _writable(items, value.shape[1:], value.dtype, length)
    if not len(indices):
        return items
    require(len(items), "index", OUTGROWN, OpStatus.BAD_LENGTH)
    places = _places(indices, len(items))
    places = jnp.where(is_last(places, len(items)), places, len(items))
    return items.at[places].set(value, mode="drop")


@declare("split_list", synonyms=_names("Split"), inputs="items value sizes")
def split_list(items: Array, value: Array, sizes: Ints) -> Array:
    """The list with pieces of `value` at its start, each of `sizes` rows. All must be as long."""
    require_pieces(value.shape, sizes)
    require(len(set(sizes)) == 1, "sizes", f"only in a graph can the sizes differ, got {sizes}")
    pieces = value[: sum(sizes)].reshape(len(sizes), sizes[0], *value.shape[1:])
    return _writable(items, pieces.shape[1:], value.dtype, len(sizes)).at[: len(sizes)].set(pieces)


@declare("stack_list", synonyms=_names("Concat"))
def stack_list(items: Array) -> Array:
    """The elements joined along their first axis, as SameDiff's `TensorArray.concat` does."""
    _require_written(items)
    return items if items.ndim == 1 else lax.collapse(items, 0, 2)


def _last_input(call: Arguments) -> dict[str, Any]:
    return {"value": call.inputs[:2][-1]}  # a list may come first, and is replaced


@declare("unstack_list", iargs="axis", decode=_last_input)
def unstack_list(value: Array, axis: int = 0) -> Array:
    """The list of the slices of `value` along `axis`."""
    return jnp.moveaxis(value, normalize_axis(axis, value.ndim), 0)


@declare("delete_list", inputs="items index", iargs="index")
def delete_list(items: Array, index: int = -1) -> Array:
    """The list without the element at `index`, which counts from the end if negative."""
    require_min_rank(items, "items")
    require(-len(items) <= index < len(items), "index", f"{index} is out of range for {len(items)}")
    index %= len(items)
    return jnp.concatenate([items[:index], items[index + 1 :]])
