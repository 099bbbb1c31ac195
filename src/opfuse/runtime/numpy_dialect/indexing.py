"""`x[key]` and `x[key] = value`, by NumPy's rules."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from opfuse.runtime import queue
from opfuse.runtime.ndarray import NDArray, Scalar, array, wrap
from opfuse.runtime.numpy_dialect import calls, selection, views
from opfuse.runtime.numpy_dialect.errors import OpIndexError, refusal, translated
from opfuse.runtime.numpy_dialect.ufuncs import fit_integer
from opfuse.runtime.numpy_dialect.windows import assignable
from opfuse_lowering import check
from opfuse_lowering.fast_paths import on_cpu
from opfuse_lowering.positions import is_last

_ALL = slice(None)


def get(x: NDArray, key: Any) -> NDArray:
    entries, kind = _parse(x, key)
    if kind == "view":
        return views.index(x, entries)
    if kind == "element":
        return wrap(views.index(x, entries)._value, Scalar)
    if kind == "mask":
        return selection.select(x, entries[0])
    if kind == "host":
        return array(x._read()[_on_host(key)])
    if _gives_a_view(entries):
        return _view_at_scalars(x, [entry for entry in entries if entry is not ...])
    part, indices, layout = _split(x, entries)
    return calls.run(_GATHER, [part, *indices], layout=layout)


def _gives_a_view(entries: Sequence[Any]) -> bool:
    """In NumPy `x[y.argmax()]` is a view, since a scalar index is an int."""
    only_scalars = all(isinstance(e, Scalar) for e in entries if isinstance(e, NDArray))
    keeps_axes = any(e is None or e.__class__ is slice for e in entries)
    return only_scalars and keeps_axes


def _view_at_scalars(x: NDArray, entries: Sequence[Any]) -> NDArray:
    if not queue.thread.batch.is_recording:
        return views.index(x, [int(e) if isinstance(e, Scalar) else e for e in entries])
    part: NDArray = views.index(x, [_ALL if isinstance(e, Scalar) else e for e in entries])
    shown = [entry for entry in entries if entry.__class__ is not int]
    for axis, entry in reversed(list(enumerate(shown))):
        if isinstance(entry, Scalar):
            position = calls.run(_POSITION, [entry], length=part.shape[axis])
            part = views.row_at(np.moveaxis(part, axis, 0), position)  # type: ignore[type-var]
    return part


def assign(x: NDArray, key: Any, value: Any) -> None:
    entries, kind = _parse(x, key)
    value = _as_value(value, x.dtype)
    if kind in ("view", "element"):
        target = views.index(x, entries)
        # `x[key] += y` ends by assigning the view to itself.
        if not (isinstance(value, views.View) and _same_view(value, target)):
            target.assign(value)
    elif kind == "gather":
        scatter(x, entries, value, "set")
    elif kind == "mask" and (
        whole := selection.wholes([value], entries[0], x.ndim - entries[0].ndim + 1)
    ):
        calls.run(_SELECT, [x, entries[0], *whole], x)
    else:
        # How many elements are written depends on data, and each count would compile anew.
        contents = x._read().copy()
        try:
            contents[_on_host(key)] = value
        except (ValueError, IndexError) as error:
            raise translated(error, "assign") from None
        x._value = array(contents)._value


def accumulate_at(x: NDArray, key: Any, value: Any, method: str) -> bool:
    """`ufunc.at`, if the key is one of integer arrays and the value needs no wider dtype."""
    entries, kind = _parse(x, key)
    value = value if type(value) in (int, float) else calls.as_array(value)
    if kind != "gather" or np.result_type(x.dtype, getattr(value, "dtype", value)) != x.dtype:
        return False
    scatter(x, entries, _as_value(value, x.dtype), method)
    queue.settle()
    return True


def scatter(x: NDArray, entries: Sequence[Any], value: Any, method: str) -> None:
    part, indices, layout = _split(x, entries)
    calls.run(_SCATTER, [part, value, *indices], part, layout=layout, method=method)


def _as_value(value: Any, dtype: np.dtype) -> Any:
    if value.__class__ is int:
        value = fit_integer(value, dtype, "assign")
    elif isinstance(value, list | tuple) or (type(value) is float and dtype.kind in "iu"):
        value = np.array(value, dtype)
    operand = calls.as_operand(value)
    return operand if isinstance(operand, NDArray | int | float) else np.asarray(operand)


def _same_view(first: NDArray, second: NDArray) -> bool:
    return first.base is second.base and first._source.windows == second._source.windows


def _parse(x: NDArray, key: Any) -> tuple[list[Any], str]:
    """The key with an entry for every axis, and which kind of indexing it asks for."""
    entries = [_entry(entry) for entry in (key if isinstance(key, tuple) else (key,))]
    arrays = [entry for entry in entries if isinstance(entry, NDArray)]
    if any(entry.dtype == bool for entry in arrays):
        mask, *rest = entries
        if (
            mask is not arrays[0]
            or not mask.ndim
            or any(entry is not ... and entry is not _ALL for entry in rest)
        ):
            return entries, "host"
        if mask.shape != x.shape[: mask.ndim] or mask.ndim + sum(e is _ALL for e in rest) > x.ndim:
            raise refusal(
                OpIndexError, "index", f"a mask of shape {mask.shape} does not fit {x.shape}"
            )
        return entries, "mask"
    gaps = [position for position, entry in enumerate(entries) if entry is ...]
    missing = x.ndim - sum(entry is not None and entry is not ... for entry in entries)
    if missing < 0 or len(gaps) > 1:
        raise refusal(OpIndexError, "index", f"too many indices for an array of shape {x.shape}")
    is_element = not missing and all(entry.__class__ is int for entry in entries)
    gap = gaps[0] if gaps else len(entries)
    # Even an ellipsis that stands for no axis keeps two index arrays apart.
    entries[gap : gap + 1] = [...] if gaps and arrays and not missing else [_ALL] * missing
    return entries, "element" if is_element else "gather" if arrays else "view"


def _entry(entry: Any) -> Any:
    if entry.__class__ is int or entry is None or entry is ...:
        return entry
    if entry.__class__ is slice:
        return _ALL if entry.start is entry.stop is entry.step is None else entry
    if isinstance(entry, np.integer):
        return operator.index(entry)
    is_empty_list = isinstance(entry, list | tuple) and not np.size(entry)
    indices = calls.as_array(np.array(entry, int) if is_empty_list else entry)
    if indices.dtype.kind not in "biu":
        cause = f"an index is an integer, a slice or a mask, got {indices.dtype}"
        raise refusal(OpIndexError, "index", cause)
    return indices


def _on_host(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_on_host, key))
    return key._read() if isinstance(key, NDArray) else key


def _split(x: NDArray, entries: Sequence[Any]) -> tuple[NDArray, list[Any], tuple[str, ...]]:
    """The view that the key's slices give, the indices into that, and where they go."""
    basic = [e if e is None or e.__class__ is slice else _ALL for e in entries if e is not ...]
    part = x if all(entry is _ALL for entry in basic) else views.index(x, basic)
    indices = [entry for entry in entries if isinstance(entry, NDArray | int)]
    layout = ("i" if isinstance(e, NDArray | int) else "..." if e is ... else ":" for e in entries)
    return part, indices, tuple(layout)


def _checked_key(shape: Sequence[int], indices: Sequence[Array], layout: Sequence[str]) -> tuple:
    """The key for JAX, which would clamp or drop an index that is out of range."""
    try:
        remaining = iter(jnp.broadcast_arrays(*(index.astype(int) for index in indices)))
    except ValueError:
        shapes = ", ".join(str(index.shape) for index in indices)
        raise IndexError(f"index arrays of {shapes} do not broadcast") from None
    key: list[Any] = []
    for kind in layout:
        axis = sum(entry is not ... for entry in key)
        key.append(next(remaining) if kind == "i" else ... if kind == "..." else _ALL)
        if kind == "i":
            cause = f"an index is out of bounds for axis {axis} with size {shape[axis]}"
            if key[-1].size and not shape[axis]:
                raise IndexError(cause)
            check((key[-1] >= -shape[axis]) & (key[-1] < shape[axis]), "index", cause)
    return tuple(key)


def _position(index: Array, length: int) -> Array:
    return _checked_key((length,), [index], ["i"])[0] % length


def _gather(x: Array, *indices: Array, layout: Sequence[str]) -> Array:
    return x[_checked_key(x.shape, indices, layout)]


def _scatter(x: Array, value: Array, *indices: Array, layout: Sequence[str], method: str) -> Array:
    key = _checked_key(x.shape, indices, layout)
    value = assignable(value, x[key].shape, x.dtype)
    if method != "set" or not value.size:
        return getattr(x.at[key], method)(value)
    # Only on a CPU does XLA write in order.
    return on_cpu(lambda x: x.at[key].set(value), lambda x: _set_last(x, key, value), x)


def _set_last(x: Array, key: tuple, value: Array) -> Array:
    """Where the key names an element again, the earlier writes are sent out of range."""
    entries = [entry for entry in key if entry is not ...]
    axes = [axis for axis, entry in enumerate(entries) if entry is not _ALL]
    lengths = [x.shape[axis] for axis in axes]
    rows = jnp.ravel_multi_index([entries[axis] for axis in axes], lengths, mode="wrap")
    wins = is_last(rows.ravel(), math.prod(lengths)).reshape(rows.shape)
    key = tuple(e if e is ... or e is _ALL else jnp.where(wins, e, max(lengths)) for e in key)
    return x.at[key].set(value, mode="drop")


def _select(x: Array, mask: Array, value: Array) -> Array:
    return jnp.where(selection.spread(mask, x.ndim), assignable(value, x.shape, x.dtype), x)


_POSITION = calls.dialect_op("gather", _position)
_GATHER = calls.dialect_op("gather", _gather, partial=True)
_SCATTER = calls.dialect_op("scatter", _scatter, updates=True, partial=True)
_SELECT = calls.dialect_op("where", _select, elementwise=True, partial=True)
