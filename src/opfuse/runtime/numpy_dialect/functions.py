"""NumPy's functions called on NDArrays: queued where there is an op for them, else run by NumPy."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np

from opfuse.compiler.placement import replicated
from opfuse.runtime import queue
from opfuse.runtime.ndarray import NDArray, array
from opfuse.runtime.numpy_dialect import (
    calls,
    creation,
    indexing,
    reductions,
    routines,
    sorting,
    ufuncs,
    views,
)
from opfuse.runtime.numpy_dialect.elementwise import ufunc_op
from opfuse.runtime.value import STORABLE

_HANDLERS: dict[Any, Callable[..., Any]] = {
    **creation.HANDLERS,
    **reductions.HANDLERS,
    **routines.HANDLERS,
    **sorting.HANDLERS,
}
_REDUCTIONS = {np.add: np.sum, np.multiply: np.prod, np.maximum: np.max, np.minimum: np.min}
_SCATTERS: dict[Any, str] = {np.add: "add", np.subtract: "subtract", np.multiply: "multiply"}
_WRITE_FIRST_ARGUMENT = {
    np.copyto,
    np.fill_diagonal,
    np.place,
    np.put,
    np.put_along_axis,
    np.putmask,
}


def call(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if len(args) > 2:
        args, kwargs = _with_out_named(function, args, kwargs)
    handler = _HANDLERS.get(function)
    queueable = handler and _accepts(handler, len(args), tuple(kwargs))
    if handler and queueable and isinstance(kwargs.get("out"), NDArray | None):
        result = handler(*args, **kwargs)
        if result is not NotImplemented:
            queue.settle()
            return result
    if "overwrite_input" in kwargs:  # it allows an operand as scratch, but those are read-only
        kwargs = {**kwargs, "overwrite_input": False}
    cleans_in_place = function is np.nan_to_num and not kwargs.get("copy", (*args, True)[1])
    return _on_host(function, args, kwargs, cleans_in_place or function in _WRITE_FIRST_ARGUMENT)


def _with_out_named(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Sequence[Any], Mapping[str, Any]]:
    names = _parameters(function)
    if "out" not in names[: len(args)] or len(args) > len(names):
        return args, kwargs
    first = names.index("out")
    return args[:first], dict(zip(names[first:], args[first:], strict=False), **kwargs)


@cache
def _parameters(function: Any) -> tuple[str, ...]:
    """Those that can be given by position."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # before NumPy 2.4, for a function in C
        return ()
    return tuple(each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD)


@cache
def _accepts(handler: Callable[..., Any], count: int, keywords: tuple[str, ...]) -> bool:
    try:
        inspect.signature(handler).bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    out, *_ = kwargs.get("out", (None,))
    if ufunc_op(ufunc) and kwargs.keys() <= {"out"} and isinstance(out, NDArray | None):
        if method == "__call__":
            return ufuncs.call(ufunc, inputs, out)
        if method == "outer":
            x, y = map(calls.as_array, inputs)
            return ufuncs.call(ufunc, (x[(..., *[None] * y.ndim)], y), out)
        queues = method == "at" and ufunc in _SCATTERS and isinstance(inputs[0], NDArray)
        if queues and indexing.accumulate_at(inputs[0], inputs[1], inputs[2], _SCATTERS[ufunc]):
            return None
    if method == "reduce" and ufunc in _REDUCTIONS and out is None:
        return call(_REDUCTIONS[ufunc], inputs, {"axis": 0, **kwargs})
    return _on_host(getattr(ufunc, method), inputs, kwargs, method == "at")


def _on_host(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], writes_first: bool
) -> Any:
    """Run NumPy's own function. What it writes to goes in as a copy, and is assigned back."""

    def is_array(leaf: Any) -> bool:
        return isinstance(leaf, NDArray)

    targets = jax.tree.leaves((args[:writes_first], kwargs.get("out")), is_array)
    copies = {id(target): np.array(target) for target in targets if is_array(target)}
    originals = {id(copies.get(id(target), target)): target for target in targets}

    # Results go back to the devices that the operands came from.
    operands = filter(is_array, jax.tree.leaves((args, kwargs), is_array))
    model = next((operand for operand in operands if operand._place), None)

    read: list[tuple[NDArray, np.ndarray]] = []

    def to_host(leaf: Any) -> Any:
        if not is_array(leaf) or id(leaf) in copies:
            return copies.get(id(leaf), leaf)
        read.append((leaf, leaf._read()))
        return read[-1][1]

    def from_host(leaf: Any) -> Any:
        if id(leaf) in originals:
            return originals[id(leaf)]
        if type(leaf) is not np.ndarray or leaf.dtype not in STORABLE:
            return leaf
        if (view := _as_view(leaf, read)) is not None:
            return view
        if model is None:
            return array(leaf)
        sharding = model.sharding
        return array(leaf, device=sharding if leaf.shape == model.shape else replicated(sharding))

    host_args = jax.tree.map(to_host, args, is_leaf=is_array)
    # Keywords keep their order, which is that of the arrays in `np.savez`.
    host_kwargs = {
        key: jax.tree.map(to_host, value, is_leaf=is_array) for key, value in kwargs.items()
    }
    results = function(*host_args, **host_kwargs)
    for target in filter(is_array, targets):
        target[...] = copies[id(target)]
    return jax.tree.map(from_host, results)


def _as_view(result: np.ndarray, read: Sequence[tuple[NDArray, np.ndarray]]) -> NDArray | None:
    """The same view of an operand as NumPy has made of its contents, if it has made one."""
    for operand, memory in read:
        if np.may_share_memory(result, memory):
            if not memory.flags.c_contiguous:
                operand = views.source_of(operand).base
                memory = operand._read()
            if memory.flags.c_contiguous and np.may_share_memory(result, memory):
                return views.strided(operand, memory, result)
    return None
