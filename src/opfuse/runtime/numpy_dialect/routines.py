"""NumPy's other common functions, as queued ops or as views."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.lib.array_utils import normalize_axis_index

from opfuse.runtime.ndarray import NDArray
from opfuse.runtime.numpy_dialect import calls, selection, views
from opfuse.runtime.numpy_dialect.ufuncs import with_numbers_fitted
from opfuse_lowering.op import Op


def _promoting(name: str, function: Callable[..., Array], **traits: Any) -> Op:
    """An op that gives `function` its operands in their common dtype, and gives that dtype."""

    def body(*operands: Array, **static: Any) -> Array:
        arrays = calls.promoted(*operands)
        return function(*arrays, **static).astype(arrays[0].dtype)

    return calls.dialect_op(name, body, **traits)


def _frozen(value: Any) -> Any:
    if isinstance(value, NDArray | np.ndarray):
        value = value.tolist()
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _like_jax(function: Any, count: int) -> Callable[..., Any]:
    """A function of `count` arrays, whose other arguments are compiled in."""
    name = function.__name__
    op = _promoting(name, lambda *xs, args, kwargs: getattr(jnp, name)(*xs, *args, **dict(kwargs)))

    def handle(*args: Any, **kwargs: Any) -> Any:
        if len(args) < count or "out" in kwargs:
            return NotImplemented
        arrays = [calls.as_array(x) if type(x) in (int, float) else x for x in args[:count]]
        return calls.run(
            op, arrays, args=_frozen(args[count:]), kwargs=_frozen(list(kwargs.items()))
        )

    return handle


def _joining(function: Any) -> Callable[..., Any]:
    name = function.__name__
    op = _promoting(name, lambda *arrays, **axis: getattr(jnp, name)(arrays, **axis))

    def handle(arrays: Sequence[Any], axis: Any = ...) -> Any:
        return calls.run(
            op, list(map(calls.as_array, arrays)), **{} if axis is ... else {"axis": axis}
        )

    return handle


def _splitting(function: Any) -> Callable[..., Any]:
    def handle(ary: NDArray, indices_or_sections: Any, axis: int = 0) -> list[NDArray]:
        lead = _leading(ary, axis)
        parts = function(np.arange(ary.shape[axis]), _frozen(indices_or_sections))
        return [ary[(*lead, slice(p[0], p[-1] + 1) if p.size else slice(0))] for p in parts]

    return handle


def _leading(a: NDArray, axis: int) -> tuple[slice, ...]:
    """The start of a key whose next entry is for `axis`."""
    return (slice(None),) * normalize_axis_index(axis, a.ndim)


def _at_least(function: Any) -> Callable[..., Any]:
    reshape = views.reshaping(function)

    def handle(*arrays: Any) -> Any:
        results = tuple(reshape(calls.as_array(each)) for each in arrays)
        return results[0] if len(results) == 1 else results

    return handle


_split, _diag, _repeat_all = _splitting(np.split), _like_jax(np.diag, 1), _like_jax(np.repeat, 1)
_WHERE = calls.dialect_op(
    "where", lambda chosen, x, y: jnp.where(chosen, *calls.promoted(x, y)), elementwise=True
)
_EINSUM = _promoting("einsum", lambda *arrays, subscripts: jnp.einsum(subscripts, *arrays))


def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None or y is None:
        return NotImplemented
    return selection.run(
        _WHERE, [calls.as_operand(condition), *with_numbers_fitted([x, y], "where")], None
    )


def _clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    result: Any = calls.as_array(a)
    for ufunc, bound in (
        (np.maximum, min if a_min is None else a_min),
        (np.minimum, max if a_max is None else a_max),
    ):
        if type(bound) is int and result.dtype.kind in "iu":
            limits = np.iinfo(result.dtype)
            bound = sorted((limits.min, bound, limits.max))[1]
        result = result if bound is None else ufunc(result, bound)
    return result.copy() if out is None else np.positive(result, out=out)


def _round(a: NDArray, decimals: int = 0) -> Any:
    if a.dtype.kind not in "fc":
        return a.copy() if decimals >= 0 else NotImplemented
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale


def _einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        return NotImplemented
    if len(operands) == 1 and (view := views.by_einsum(subscripts, *operands)) is not None:
        return view
    return calls.run(_EINSUM, operands, subscripts=subscripts)


def _take(a: Any, indices: Any, axis: int | None = None) -> NDArray:
    a = calls.as_array(a)
    if not isinstance(indices, int | np.integer):
        indices = calls.as_array(indices)
        if indices.dtype == bool or not indices.size:  # here bools are 0 and 1, and no mask
            indices = indices.astype(int)
    taken = a.ravel()[indices] if axis is None else a[(*_leading(a, axis), indices)]
    return taken.copy() if taken.base is not None else taken


def _repeat(a: NDArray, repeats: Any, axis: int | None = None) -> Any:
    """With a count for each element, the size depends on data."""
    return NotImplemented if np.ndim(repeats) else _repeat_all(a, repeats, axis)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    is_vector = isinstance(axis, int) or (axis is None and x.ndim == 1)
    if ord is not None and not (ord == 2 and is_vector):
        return NotImplemented
    x = np.abs(x) if x.dtype.kind == "c" else x if x.dtype.kind == "f" else x.astype(float)
    return np.sqrt((x * x).sum(axis, keepdims=keepdims))


def _difference(a: NDArray, *, axis: int = -1) -> NDArray:
    along = views.swapaxes(a, axis, 0)
    subtract: Any = np.not_equal if a.dtype == bool else np.subtract
    return views.swapaxes(subtract(along[1:], along[:-1]), axis, 0)


def _copyto(dst: Any, src: Any) -> Any:
    if not isinstance(dst, NDArray):
        return NotImplemented
    calls.run(_COPY, with_numbers_fitted([src, dst], "copyto"), dst)
    return None


_COPY = calls.dialect_op(
    "assign", lambda source, like: calls.promoted(source, like)[0], partial=True
)
_OF_ONE_ARRAY = (np.tile, np.roll, np.triu, np.tril)
_OF_TWO_ARRAYS = (np.dot, np.vdot, np.inner, np.outer, np.tensordot, np.kron, np.cross)

HANDLERS: dict[Any, Callable[..., Any]] = {
    **{f: _like_jax(f, 1) for f in _OF_ONE_ARRAY},
    **{f: _like_jax(f, 2) for f in _OF_TWO_ARRAYS},
    **{f: _joining(f) for f in (np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack)},
    **{f: _at_least(f) for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d)},
    **{f: views.reordering(f) for f in (np.moveaxis, np.rollaxis, np.matrix_transpose)},
    **{f: views.reshaping(f) for f in (np.squeeze, np.expand_dims)},
    **{f: views.sharing(f) for f in (np.shares_memory, np.may_share_memory)},
    np.array_split: _splitting(np.array_split),
    np.split: _split,
    np.hsplit: lambda ary, indices_or_sections: _split(ary, indices_or_sections, int(ary.ndim > 1)),
    np.vsplit: lambda ary, indices_or_sections: (
        _split(ary, indices_or_sections) if ary.ndim > 1 else NotImplemented
    ),
    np.dsplit: lambda ary, indices_or_sections: _split(ary, indices_or_sections, 2),
    np.unstack: lambda x, axis=0: tuple(np.moveaxis(x, axis, 0)),
    np.where: _where,
    np.clip: _clip,
    np.round: _round,
    np.around: _round,
    np.einsum: _einsum,
    np.take: _take,
    np.repeat: _repeat,
    np.linalg.norm: _norm,
    np.copyto: _copyto,
    np.diff: _difference,
    np.trace: lambda a, offset=0: np.diagonal(a, offset).sum(-1),
    np.diag: lambda v, k=0: views.diagonal(v, k) if v.ndim == 2 else _diag(v, k),
    np.diagonal: views.diagonal,
    np.broadcast_to: views.broadcast_to,
    np.real: views.real,
    np.imag: views.imag,
    np.copy: lambda a, order="K": a.copy(order),
    np.astype: NDArray.astype,
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.reshape: views.reshape,
    np.ravel: views.ravel,
    np.transpose: views.transpose,
    np.swapaxes: views.swapaxes,
    np.rot90: views.rot90,
    np.flip: views.flip,
    np.flipud: lambda m: views.flip(m, 0),
    np.fliplr: lambda m: views.flip(m, 1),
}
