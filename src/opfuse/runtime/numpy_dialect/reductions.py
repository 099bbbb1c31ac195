"""NumPy's reductions and scans, with its dtypes: integer sums widen, and means are float64."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.lib.array_utils import normalize_axis_tuple

from opfuse.runtime.ndarray import NDArray
from opfuse.runtime.numpy_dialect import calls
from opfuse.runtime.numpy_dialect.selection import Selection, spread
from opfuse_lowering import numerics
from opfuse_lowering.dtypes import FLOATS, accumulator
from opfuse_lowering.op import Op

Axes = tuple[int, ...]


def _quotient(total: Array, count: Any) -> Array:
    return numerics.true_divide(total, count) if total.dtype in FLOATS else total / count


def _mean(x: Array, axes: Axes, keepdims: bool) -> Array:
    return _quotient(numerics.reduce_sum(x, axes, keepdims), math.prod(x.shape[a] for a in axes))


def _var(x: Array, axes: Axes, keepdims: bool, ddof: float = 0) -> Array:
    squares = jnp.abs(x - _mean(x, axes, True)) ** 2
    count = max(math.prod(x.shape[axis] for axis in axes) - ddof, 0)
    return _quotient(numerics.reduce_sum(squares, axes, keepdims), count)


def _extremum(reduce: Callable[..., Array], x: Array, axes: Axes, keepdims: bool) -> Array:
    if not all(x.shape[axis] for axis in axes):
        raise ValueError(f"an array of shape {x.shape} has no elements along {axes} to choose from")
    return reduce(x, axes, keepdims)


def _position(largest: bool, x: Array, axes: Axes, keepdims: bool) -> Array:
    position = numerics.first_extremum(x, largest, axes)
    return jnp.expand_dims(position, axes) if keepdims else position


_REDUCTIONS: dict[Any, tuple[str, Callable[..., Array]]] = {
    np.sum: ("reduce_sum", numerics.reduce_sum),
    np.prod: (
        "reduce_prod",
        lambda x, axes, keepdims: jnp.prod(x, axes, x.dtype, keepdims=keepdims),
    ),
    np.mean: ("reduce_mean", _mean),
    np.var: ("reduce_variance", _var),
    np.std: ("reduce_stdev", lambda *args, **ddof: numerics.sqrt(_var(*args, **ddof))),
    np.max: ("reduce_max", partial(_extremum, numerics.reduce_max)),
    np.min: ("reduce_min", partial(_extremum, numerics.reduce_min)),
    np.argmax: ("argmax", partial(_position, True)),
    np.argmin: ("argmin", partial(_position, False)),
    np.any: ("any", lambda x, axes, keepdims: numerics.reduce_any(x != 0, axes, keepdims)),
    np.all: ("all", lambda x, axes, keepdims: numerics.reduce_all(x != 0, axes, keepdims)),
    np.count_nonzero: (
        "countNonZero",
        lambda x, axes, keepdims: jnp.sum(x != 0, axes, keepdims=keepdims),
    ),
}
_ARITHMETIC = (np.sum, np.prod, np.mean, np.var, np.std, np.cumsum, np.cumprod)


def _prepared(function: Any, x: Array, dtype: np.dtype | None) -> tuple[Array, np.dtype]:
    """`x` in the dtype to compute in, and the dtype of NumPy's result."""
    options = {} if dtype is None else {"dtype": dtype}
    result = np.asarray(function(np.ones(1, x.dtype), **options)).dtype
    if function in _ARITHMETIC and not (x.dtype.kind == "c" and function in (np.var, np.std)):
        x = calls.convert(calls.convert(x, result), accumulator(result))
    return x, result


def _reduction_op(function: Any) -> Op:
    name, reduce = _REDUCTIONS[function]

    def body(x: Array, axis: Any, dtype: np.dtype | None, keepdims: bool, **ddof: float) -> Array:
        axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
        x, result = _prepared(function, x, dtype)
        return calls.convert(reduce(x, axes, keepdims, **ddof), result)

    return calls.dialect_op(name, body)


def _selected(x: Array, mask: Array, function: Any, whole: bool) -> Array:
    """The sum or mean of `x[mask]`, over everything or over its first axis."""
    x, result = _prepared(function, x, None)
    axes = tuple(range(x.ndim if whole else mask.ndim))
    total = numerics.reduce_sum(jnp.where(spread(mask, x.ndim), x, 0), axes)
    count = jnp.sum(mask) * math.prod(x.shape[mask.ndim : len(axes)])
    return calls.convert(total if function is np.sum else _quotient(total, count), result)


_OPS = {function: _reduction_op(function) for function in _REDUCTIONS}
_SELECTED = {
    f: calls.dialect_op(_OPS[f].name, partial(_selected, function=f), partial=True)
    for f in (np.sum, np.mean)
}


def _reduce(
    function: Any, a: Any, axis: Any, dtype: Any, out: NDArray | None, keepdims: bool, **ddof: float
) -> Any:
    plain = axis in (None, 0) and dtype is None and not keepdims
    if a.__class__ is Selection and function in _SELECTED and plain:
        return calls.run(_SELECTED[function], a._source, out, whole=axis is None)
    if a.dtype.kind == "c" and function in (np.max, np.min, np.argmax, np.argmin):
        return NotImplemented
    axis = tuple(axis) if isinstance(axis, list) else axis
    dtype = None if dtype is None else np.dtype(dtype)
    return calls.run(_OPS[function], [a], out, axis=axis, dtype=dtype, keepdims=keepdims, **ddof)


def _accumulating(function: Any) -> Callable[..., Any]:
    return lambda a, axis=None, dtype=None, out=None, keepdims=False: _reduce(
        function, a, axis, dtype, out, keepdims
    )


def _spreading(function: Any) -> Callable[..., Any]:
    return lambda a, axis=None, dtype=None, out=None, ddof=0, keepdims=False: _reduce(
        function, a, axis, dtype, out, keepdims, ddof=ddof
    )


def _choosing(function: Any) -> Callable[..., Any]:
    return lambda a, axis=None, out=None, keepdims=False: _reduce(
        function, a, axis, None, out, keepdims
    )


def _scanning(function: Any) -> Callable[..., Any]:
    def body(x: Array, axis: int | None, dtype: np.dtype | None) -> Array:
        x, result = _prepared(function, x, dtype)
        return calls.convert(getattr(jnp, function.__name__)(jnp.atleast_1d(x), axis), result)

    op = calls.dialect_op(function.__name__, body)
    return lambda a, axis=None, dtype=None, out=None: calls.run(
        op, [a], out, axis=axis, dtype=dtype
    )


HANDLERS: dict[Any, Callable[..., Any]] = {
    **{function: _choosing(function) for function in _REDUCTIONS},
    **{function: _accumulating(function) for function in (np.sum, np.prod, np.mean)},
    **{function: _spreading(function) for function in (np.var, np.std)},
    **{function: _scanning(function) for function in (np.cumsum, np.cumprod)},
    np.amax: _choosing(np.max),
    np.amin: _choosing(np.min),
}
