"""Folding shape arithmetic on sizes that are left open, as an exported batch size is.

A value that depends on one is an array of objects: ints, and JAX's symbolic dimensions.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.export import is_symbolic_dim

from opfuse.compiler.types import ArrayType
from opfuse.graph.internal_ops import ZEROS
from opfuse.graph.symbols import Application, Symbol
from opfuse_lowering.parameters import Role

# These only move the elements of their data, so they can run on a mark in place of each open size.
_MOVING = {
    *("cast", "concat", "expand_dims", "gather", "identity", "reshape", "slice", "squeeze"),
    *("stack", "strided_slice", "unstack"),
}
_FIRST_MARK = 2**31 - 1024  # it fits int32, and no fixed size is that large
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floordiv": operator.floordiv,
}
_OF_SHAPE: dict[str, Callable[..., Any]] = {
    "shape_of": lambda shape, static: shape,
    "size": lambda shape, static: math.prod(shape),
    "size_at": lambda shape, static: shape[static["axis"]],
    "rank": lambda shape, static: len(shape),
}

Run = Callable[[Application, Sequence[Any]], Sequence[Any]]


def is_open(type: ArrayType) -> bool:
    return any(map(is_symbolic_dim, type.shape))


def fold_open(
    leaves: Sequence[Symbol], calls: Sequence[Application], symbol: Symbol, run: Run
) -> np.ndarray | None:
    """The symbol's value, or None if no rule here gives it. `run` runs one call on numbers."""
    values: dict[Symbol, Any] = {leaf: leaf.value for leaf in leaves}
    for call in calls:
        if any(map(is_open, call.op.results)):
            if call.op.binding.op is ZEROS:  # it only stands in for an array's shape
                continue
            return None
        results = _results(call, [values.get(each) for each in call.inputs], run)
        if results is None:
            return None
        values.update(zip(call.outputs, map(_settled, results, call.op.results), strict=True))
    return values.get(symbol)


def _results(call: Application, inputs: list[Any], run: Run) -> Sequence[Any] | None:
    binding = call.op.binding
    name, static = binding.op.name, dict(binding.static)
    if any(map(is_open, call.op.operands)):
        rule = _OF_SHAPE.get(name)
        return rule and [rule(call.op.operands[0].shape, static)]
    symbolic = [np.asarray(x).dtype == object for x in inputs]
    if not any(symbolic):
        return run(call, inputs)
    if any(type.dtype.kind != "i" or type.dtype.itemsize < 4 for type in call.op.results):
        return None
    if name in _ARITHMETIC:
        return [_ARITHMETIC[name](*(np.asarray(x).astype(object) for x in inputs))]
    if name == "reduce_prod" and call.op.results[0].size == 1:
        return [math.prod(inputs[0].flat)]
    is_data = [
        p.role is Role.ARRAY and p.name == binding.operands[0].name for p in binding.operands
    ]
    if name in _MOVING and all(map(operator.ge, is_data, symbolic)):
        return _moved(call, inputs, run)
    return None


def _moved(call: Application, inputs: Sequence[Any], run: Run) -> list[np.ndarray]:
    sizes: dict[int, Any] = {}

    def marked(size: Any) -> int:
        if not is_symbolic_dim(size):
            return size
        sizes[mark := _FIRST_MARK + len(sizes)] = size
        return mark

    numbers = [
        _each(marked, x).astype(type.dtype) if np.asarray(x).dtype == object else x
        for x, type in zip(inputs, call.op.operands, strict=True)
    ]
    return [_each(lambda n: sizes.get(int(n), int(n)), x) for x in run(call, numbers)]


def _each(function: Callable[[Any], Any], array: Any) -> np.ndarray:
    array = np.asarray(array)
    return np.fromiter(map(function, array.flat), object).reshape(array.shape)


def _settled(result: Any, type: ArrayType) -> np.ndarray:
    """An ordinary array of the result's type, unless it holds an open size."""
    array = np.asarray(result)
    is_symbolic = array.dtype == object and any(map(is_symbolic_dim, array.flat))
    return array.astype(object if is_symbolic else type.dtype).reshape(type.shape)
