"""The plain values among a call's arguments, as a graph holds them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from opfuse.graph.building.values import GraphValue
from opfuse.runtime.ndarray import NDArray
from opfuse_lowering import FLOATS, OpError, OpStatus, registry
from opfuse_lowering.binding import SCALARS, scalar_dtype
from opfuse_lowering.dtypes import ANY
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Role

if TYPE_CHECKING:
    from opfuse.graph.building.builder import Builder

_FLOAT32, _INT32 = np.dtype("float32"), np.dtype("int32")


def plain_array(data: Any, argument: str, floating: np.dtype = _FLOAT32) -> Any:
    """`data` as an array. Python numbers get ND4J's default dtypes, where those hold them."""
    if isinstance(data, jax.Array | np.ndarray):
        return data
    try:
        array = np.array(data)
    except (TypeError, ValueError) as error:
        raise OpError(f"not an array: {error}", argument, OpStatus.BAD_INPUT) from None
    if hasattr(data, "dtype"):
        return array
    if array.dtype == np.float64:
        with np.errstate(over="ignore"):
            return array.astype(floating)
    fits = array.dtype == np.int64 and np.array_equal(array, array.astype(_INT32))
    return array.astype(_INT32) if fits else array


def settled_arguments(builder: "Builder", op: Op, named: Mapping[str, Any]) -> dict[str, Any]:
    """`named`, with each array a graph value, a NumPy array of its own, or a Python number."""
    given = jax.tree.leaves(dict(named), is_leaf=lambda x: isinstance(x, NDArray))
    dtypes = [x.dtype for x in given if isinstance(x, GraphValue)]
    floating = next((dtype for dtype in dtypes if dtype in FLOATS), _FLOAT32)

    def settled(name: str, value: Any) -> Any:
        role = op.parameters[name].role
        if isinstance(value, GraphValue) and value.dtype not in ANY:
            cause = f"expected an array of numbers, got {value!r}"
            raise OpError(cause, name, OpStatus.BAD_ARGUMENTS)
        if value is None or isinstance(value, GraphValue) or type(value) in SCALARS:
            return value
        if role is Role.KEY:
            cause = "a graph draws its own keys; give one to `Graph.function`, or call `of.seed`"
            raise OpError(cause, name, OpStatus.BAD_RNG)
        if isinstance(value, list | tuple) and any(isinstance(x, GraphValue) for x in value):
            return _stacked(builder, value)
        if isinstance(value, jax.Array | NDArray | np.ndarray):
            return np.array(value)
        if role is Role.ARRAY and not isinstance(value, str):
            return plain_array(value, name, floating)
        return tuple(value) if isinstance(value, list) else value

    return {
        name: value
        if name not in op.parameters
        else tuple(settled(name, each) for each in value or ())
        if op.parameters[name].variadic
        else settled(name, value)
        for name, value in named.items()
    }


def _stacked(builder: "Builder", entries: Sequence[Any]) -> GraphValue:
    """A list such as `(batch_size, -1)`, as one value."""
    dtype = next(x.dtype for x in entries if isinstance(x, GraphValue))
    parts = [x if isinstance(x, GraphValue) else np.asarray(x, dtype) for x in entries]
    return builder.call(registry.find("stack"), {"arrays": parts})


def with_typed_numbers(op: Op, named: Mapping[str, Any]) -> dict[str, Any]:
    """`named`, with each Python number that stands for an array made one, of the op's choosing."""
    operands = {
        name: value if op.parameters[name].variadic else (value,)
        for name, value in named.items()
        if op.parameters[name].role is Role.ARRAY
    }
    dtypes = [x.dtype for each in operands.values() for x in each if hasattr(x, "dtype")]

    def typed(name: str, value: Any) -> Any:
        if type(value) not in SCALARS:
            return value
        with np.errstate(over="ignore"):
            return np.asarray(value).astype(scalar_dtype(op, name, np.asarray(value).dtype, dtypes))

    arrays = {name: tuple(typed(name, x) for x in each) for name, each in operands.items()}
    return {**named, **{k: x if op.parameters[k].variadic else x[0] for k, x in arrays.items()}}
