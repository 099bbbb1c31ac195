"""Calls of operators and ufuncs."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from opfuse.runtime import queue
from opfuse.runtime.ndarray import NDArray
from opfuse.runtime.numpy_dialect import selection
from opfuse.runtime.numpy_dialect.calls import as_operand
from opfuse.runtime.numpy_dialect.elementwise import CAST, COMPARISONS, ufunc_op
from opfuse.runtime.numpy_dialect.errors import OpOverflowError, refusal
from opfuse_lowering.binding import SCALARS
from opfuse_lowering.dtypes import FLOATS, INTS
from opfuse_lowering.elementary import is_cheap_exponent

_OPERANDS = (NDArray, np.ndarray, np.generic, jax.Array, int, float, complex, list, tuple, range)


def operate(ufunc: np.ufunc, inputs: Sequence[Any], out: NDArray | None = None) -> Any:
    """An operator, which leaves an operand of another kind to that operand's own method."""
    if not (isinstance(inputs[0], _OPERANDS) and isinstance(inputs[1], _OPERANDS)):
        return NotImplemented
    return call(ufunc, inputs, out)


def call(ufunc: np.ufunc, inputs: Sequence[Any], out: NDArray | None = None) -> Any:
    op, static = ufunc_op(ufunc), {}
    assert op
    if ufunc is np.power and type(inputs[1]) in (int, float) and is_cheap_exponent(inputs[1]):
        inputs, static = inputs[:1], {"exponent": inputs[1]}
    result = selection.run(op, with_numbers_fitted(inputs, op.name, ufunc), out, **static)
    queue.settle()
    return result


def cast(array: NDArray, dtype: np.dtype) -> NDArray:
    result = selection.run(CAST, [array], None, dtype=dtype)
    queue.settle()
    return result


def with_numbers_fitted(inputs: Sequence[Any], op: str, ufunc: np.ufunc | None = None) -> list[Any]:
    """The operands, with each Python number in a form that loses nothing on its way to the op."""
    operands: list[Any] = [x if x.__class__ is complex else as_operand(x) for x in inputs]
    for position, number in enumerate(operands):
        if number.__class__ is not int and number.__class__ is not complex:
            continue
        dtypes = [x.dtype for x in operands if x.__class__ not in (*SCALARS, complex)]
        if number.__class__ is complex:
            operands[position] = np.array(number, np.result_type(*dtypes, number))
        elif len(dtypes) == 1 and ufunc is not np.ldexp:
            exact = ufunc in COMPARISONS or ufunc is np.divide
            operands[position] = fit_integer(operands[position], dtypes[0], op, exact)
    return operands


def fit_integer(number: int, dtype: np.dtype, op: str, may_exceed: bool = False) -> Any:
    """A Python int that is to meet an array of `dtype`."""
    if dtype in FLOATS or dtype.kind == "c":
        return float(number)  # so that 2 and 2.5 share an executable
    limits = np.iinfo(dtype if dtype in INTS else np.int64)
    if limits.min <= number <= limits.max:
        return number if number < 2**63 else np.array(number, dtype)
    if not may_exceed:
        raise refusal(OpOverflowError, op, f"the integer {number} is out of bounds for {dtype}")
    return np.array(number, np.int64 if abs(number) < 2**63 else np.float64)
