"""The result of `x[mask]`, kept as the whole array and the mask for as long as that will do.

Its length depends on data, and each new length would compile anew. But elementwise work on it can
be done on the whole array, and `x[mask] = result` is then a select: no length is ever needed.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from opfuse.compiler.placement import replicated
from opfuse.runtime import queue, reasons
from opfuse.runtime.ndarray import NDArray, wrap
from opfuse.runtime.numpy_dialect import calls
from opfuse.runtime.value import Cell, Value, capture
from opfuse_lowering.op import Op


def spread(mask: Array, rank: int) -> Array:
    """A mask over the leading axes of an array of `rank`, shaped to broadcast against it."""
    return mask.reshape(mask.shape + (1,) * (rank - mask.ndim))


def _kept(x: Array, mask: Array) -> Array:
    return jnp.where(spread(mask, x.ndim), x, jnp.ones_like(x))


_KEEP = calls.dialect_op("where", _kept, elementwise=True, accepts_nonfinite=True)


@cache
def _masked(op: Op) -> Op:
    """`op` with a mask as its last operand, outside which its result holds ones."""

    def body(*operands: Array, **static: Any) -> Array:
        return _kept(op.body({"operand": operands[:-1], **static}), operands[-1])

    return calls.dialect_op(op.name, body, elementwise=True, accepts_nonfinite=op.accepts_nonfinite)


class Selection(NDArray):
    """Its `_source` is the whole array and the mask, both private. Any use of its value ends it."""

    __slots__ = ()

    @property  # type: ignore[override]
    def _value(self) -> Value:
        whole, mask = (queue.read(each._value, reasons.SHAPE) for each in self._source)
        value, source = capture(whole[mask], owned=True), self._source[0]
        if source._place:
            value = wrap(value).to(replicated(source.sharding))._value
        self._value = value
        return value

    @_value.setter
    def _value(self, value: Value) -> None:
        Cell._value.__set__(self, value)  # type: ignore[attr-defined, misc]
        self.__class__, self._source = NDArray, None  # type: ignore[assignment]

    @property
    def dtype(self) -> np.dtype:
        return self._source[0].dtype

    @property
    def ndim(self) -> int:
        return self._source[0].ndim - self._source[1].ndim + 1

    def copy(self, order: str = "C") -> NDArray:
        return super().copy(order) if order == "F" else select(*self._source)


def select(whole: NDArray, mask: NDArray) -> NDArray:
    result = Selection()
    result._source = whole.copy(), mask.copy()
    return result


def same_mask(first: NDArray, second: NDArray) -> bool:
    """`x[x > 0] = f(x[x > 0])` computes its mask twice, so equal masks need not be one array."""
    if queue.same_contents(first._value, second._value):
        return True
    return first.shape == second.shape and np.array_equal(first._read(), second._read())


def wholes(operands: Sequence[Any], mask: NDArray, rank: int) -> list[Any] | None:
    """Operands that do for the whole array what `operands` do for its selection of `rank`."""
    results = []
    for operand in operands:
        if isinstance(operand, Selection):
            if operand.ndim != rank or not same_mask(operand._source[1], mask):
                return None
            operand = operand._source[0]
        elif isinstance(operand, jax.core.Tracer) or getattr(operand, "ndim", 0) >= rank:
            return None
        results.append(operand)
    return results


def run(op: Op, operands: Sequence[Any], out: NDArray | None, **static: Any) -> Any:
    """`calls.run`, but an elementwise op on selections gives a selection."""
    first = next((x for x in operands if x.__class__ is Selection), None)
    if first is None or not op.elementwise or (out is not None and out is not first):
        return calls.run(op, operands, out, **static)
    mask = first._source[1]
    arrays = wholes(operands, mask, first.ndim)
    if arrays is None:
        return calls.run(op, operands, out, **static)
    # What was not selected must not fail a check, as a zero divisor or a NaN under panic would.
    arrays = [
        whole if whole is operand else calls.run(_KEEP, [whole, mask])
        for whole, operand in zip(arrays, operands, strict=True)
    ]
    op, arrays = _masked(op), [*arrays, mask]
    if out is None:
        return select(calls.run(op, arrays, **static), mask)
    out._source = calls.run(op, arrays, wrap(out._source[0]._value), **static), mask
    return out
