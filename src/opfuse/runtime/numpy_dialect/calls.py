"""Calls of the dialect's ops. They are ordinary ops, but private, and promote as NumPy does."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from opfuse.runtime import destinations, queue
from opfuse.runtime.inlining import inline_op
from opfuse.runtime.ndarray import NDArray, Scalar, wrap
from opfuse.runtime.numpy_dialect.errors import OpTypeError, OpValueError, refusal, translated
from opfuse.runtime.value import Cell, Value, capture
from opfuse_lowering.binding import SCALARS, Binding, is_scalar
from opfuse_lowering.declaration import assemble
from opfuse_lowering.memo import interning
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Array
from opfuse_lowering.status import OpError

_SIGNATURE = inspect.Signature(
    [inspect.Parameter("operand", inspect.Parameter.VAR_POSITIONAL, annotation=Array)]
)


def dialect_op(name: str, function: Callable[..., Any], **traits: Any) -> Op:
    """An op that calls `function` with its operands, and its static parameters by name."""

    def body(named: Any) -> Any:
        static = {key: value for key, value in named.items() if key != "operand"}
        try:
            return function(*named["operand"], **static)
        except OpError:
            raise
        except (TypeError, ValueError, IndexError) as error:
            raise translated(error, name) from None

    return assemble(name, body, _SIGNATURE, declarable=False, own_promotion=True, **traits)


@interning
def binding_for(op: Op, count: int, **static: Any) -> Binding:
    return Binding(op, tuple(static.items()), (op.parameters["operand"],) * count)


def as_operand(data: Any) -> Any:
    """`data` as the queue or a caller's trace takes it."""
    if isinstance(data, Cell | jax.core.Tracer) or data.__class__ in SCALARS:
        return data
    return wrap(capture(data))


def as_array(data: Any) -> NDArray:
    return data if isinstance(data, NDArray) else wrap(capture(data))


def result_of(value: Value) -> NDArray:
    return wrap(value, NDArray if value.type.shape else Scalar)


def run(op: Op, operands: Sequence[Any], out: NDArray | None = None, **static: Any) -> Any:
    """Queue `op`. Its result is a new array, or goes to `out` by NumPy's rules for casting."""
    binding, operands = binding_for(op, len(operands), **static), list(map(as_operand, operands))
    if any(isinstance(operand, jax.core.Tracer) for operand in operands):
        if out is not None:
            raise refusal(
                OpTypeError, op.name, "an NDArray cannot hold a traced value; use `of.jit`"
            )
        return inline_op(binding, operands)
    if out is None:
        return result_of(queue.record(binding, operands))
    destinations.write(binding, operands, (out,), same_kind)
    return out


def same_kind(result: jax.Array, destination: jax.Array) -> jax.Array:
    if not np.can_cast(_comparable(result.dtype), _comparable(destination.dtype), "same_kind"):
        cause = f"cannot cast the result from {result.dtype} to the output's {destination.dtype}"
        raise OpTypeError(cause, "out", OpTypeError.status)
    sizes = zip(reversed(result.shape), reversed(destination.shape), strict=False)
    if result.ndim > destination.ndim or any(size not in (1, room) for size, room in sizes):
        cause = f"the result has shape {result.shape}, but the output has {destination.shape}"
        raise OpValueError(cause, "out", OpValueError.status)
    return jnp.broadcast_to(result.astype(destination.dtype), destination.shape)


def _comparable(dtype: np.dtype) -> np.dtype:
    """NumPy does not know bfloat16's kind."""
    return np.dtype("float16") if dtype == jnp.bfloat16 else dtype


def promotion_key(operand: jax.Array) -> Any:
    """What NumPy's promotion goes by: a dtype, or the class of a Python number."""
    if not is_scalar(operand):
        return operand.dtype
    return float if operand.dtype.kind == "f" else int


def promoted(*operands: jax.Array) -> list[jax.Array]:
    """The operands in their common dtype."""
    keys = map(promotion_key, operands)
    dtype = np.result_type(*(key() if isinstance(key, type) else key for key in keys))
    return [convert(operand, dtype) for operand in operands]


def convert(operand: jax.Array, dtype: np.dtype) -> jax.Array:
    """A cast, to the 32-bit form of `dtype` under a caller's trace that has no other."""
    return operand.astype(jax.dtypes.canonicalize_dtype(dtype))
