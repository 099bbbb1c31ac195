"""Exporting a graph or a function, for any batch size, to a file that needs only JAX."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import find_top_trace

from opfuse.compiler.export import PLATFORMS, exported
from opfuse.formats.atomic import replacing
from opfuse.graph.feeds import as_array, check_names, unknown_name
from opfuse.graph.function import GraphFunction
from opfuse.graph.model import Variable
from opfuse.graph.session import Session
from opfuse.runtime.scopes import mode_scope
from opfuse_lowering import OpError, OpStatus

Path = str | os.PathLike[str]

(_BATCH,) = jax.export.symbolic_shape("batch")


def export(
    function: Callable[..., Any],
    *examples: Any,
    path: Path | None = None,
    batch: int | Sequence[int | None] | None = 0,
    platforms: str | Sequence[str] = PLATFORMS,
) -> jax.export.Exported:
    """A function of ops on JAX arrays, or a meta-op, as StableHLO that gives `(results, status)`.

    Args:
        examples: Its arguments: arrays, or containers of them. Only shapes and dtypes matter.
        path: Where to write the file that `jax.export.deserialize` reads.
        batch: The axis whose length is left open, or one for each argument. None fixes the shape.
    """
    axes = batch if isinstance(batch, Sequence) else [batch] * len(examples)
    if len(axes) != len(examples):
        raise _refusal("batch", f"expected an axis or None for each of {len(examples)} arguments")
    types = [
        _types_of(example, axis, f"argument {position}")
        for position, (example, axis) in enumerate(zip(examples, axes, strict=True))
    ]
    if isinstance(function, jax.stages.Wrapped):  # its checks could not leave a trace of its own
        function = getattr(function, "__wrapped__", function)
    return _export(function, types, path, platforms)


def export_graph(
    session: Session,
    path: Path | None,
    feeds: Mapping[str, Any],
    outputs: tuple[str, ...],
    batch: Mapping[str, int] | None,
    platforms: str | Sequence[str],
) -> jax.export.Exported:
    """See `Graph.export`."""
    model, needed = session.model, session.query(outputs).placeholders
    check_names(model, feeds, ())
    for name in batch or ():
        if name not in needed:
            raise unknown_name(name, "needed placeholder", needed)
    types = {}
    for name, variable in needed.items():
        if name in feeds or name not in model.arrays:  # one with a default is left at that
            axis = _open_axis(variable) if batch is None else batch.get(name)
            example = (
                as_array(variable, feeds[name]) if name in feeds else _declared(variable, axis)
            )
            types[name] = _typed(example, axis, repr(name))
    function = GraphFunction(session, outputs)

    def graph(feeds: Mapping[str, Any], *key: Any) -> dict[str, jax.Array]:
        return function({}, feeds, *key)

    keys = [jax.ShapeDtypeStruct((2,), np.uint32)] if session.query(outputs).is_random else []
    with jax.enable_x64(True):
        return _export(graph, [types, *keys], path, platforms)


def _export(
    function: Callable[..., Any],
    types: Sequence[Any],
    path: Path | None,
    platforms: str | Sequence[str],
) -> jax.export.Exported:
    def checked(*arguments: Any) -> Any:
        with mode_scope(exporting=find_top_trace(())):
            return function(*arguments)

    module = exported(checked, types, platforms)
    if path is not None:
        with replacing(path) as file:
            file.write(module.serialize())
    return module


def _open_axis(variable: Variable) -> int | None:
    return next((axis for axis, size in enumerate(variable.shape or ()) if size < 0), None)


def _declared(variable: Variable, axis: int | None) -> jax.ShapeDtypeStruct:
    shape = list(variable.shape or ())
    if axis is not None and -len(shape) <= axis < len(shape):
        shape[axis] = 1
    if variable.shape is None or variable.dtype is None or min(shape, default=0) < 0:
        cause = f"the graph says only that it is {variable.describe()}; feed an example"
        raise _refusal(repr(variable.name), cause)
    return jax.ShapeDtypeStruct(shape, variable.dtype)


def _types_of(example: Any, axis: int | None, argument: str) -> Any:
    def leaf_type(leaf: Any) -> jax.ShapeDtypeStruct:
        type = leaf if isinstance(leaf, jax.ShapeDtypeStruct) else jax.typeof(leaf)
        return _typed(type, axis if type.shape else None, argument)

    return jax.tree.map(leaf_type, example)


def _typed(example: Any, axis: int | None, argument: str) -> jax.ShapeDtypeStruct:
    shape = list(example.shape)
    if example.dtype.kind == "U":
        raise _refusal(argument, "StableHLO cannot hold strings")
    if axis is not None:
        if not -len(shape) <= axis < len(shape):
            raise _refusal(argument, f"its shape, {tuple(shape)}, has no batch axis {axis}")
        shape[axis] = _BATCH
    return jax.ShapeDtypeStruct(shape, example.dtype)


def _refusal(argument: str, cause: str) -> OpError:
    return OpError(cause, argument, OpStatus.BAD_ARGUMENTS, "export")
