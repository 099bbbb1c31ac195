"""Views: arrays that read from their base and write through to it."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided

from opfuse.compiler.buffers import is_in_host_memory
from opfuse.compiler.placement import Place
from opfuse.compiler.types import ArrayType
from opfuse.runtime import queue
from opfuse.runtime.ndarray import NDArray, Scalar, wrap
from opfuse.runtime.numpy_dialect.calls import binding_for
from opfuse.runtime.numpy_dialect.errors import OpIndexError, OpValueError, refusal, translated
from opfuse.runtime.numpy_dialect.lenses import Function, Lens, Part, Retyped, Row, Strided
from opfuse.runtime.numpy_dialect.windows import READ, WRITE, Shape, Window
from opfuse.runtime.value import Value


class Source(NamedTuple):
    base: NDArray
    windows: tuple[Any, ...]  # each a Window or a Lens, and the last a Window


class View(NDArray):
    """It has no value of its own: reading queues a read of the base, and writing a write to it."""

    __slots__ = ()

    _source: Source

    @property  # type: ignore[override]
    def _value(self) -> Value:
        return self._record(READ, [])

    @_value.setter
    def _value(self, value: Value) -> None:
        self.assign(wrap(value))

    def assign(self, operand: Any) -> None:
        self._source.base._value = self._record(WRITE, [operand])

    def _record(self, op: Any, operands: list[Any]) -> Value:
        base, windows = self._source
        operands = [base, *operands, *[offset for each in windows for offset in each.offsets()]]
        forms = tuple([each.form() for each in windows])
        return queue.record(binding_for(op, len(operands), forms=forms), operands)

    @property
    def _type(self) -> ArrayType:
        base, windows = self._source
        dtype = base.dtype
        for each in windows[:-1]:
            dtype = each.dtype_of(dtype) if isinstance(each, Lens) else dtype
        return ArrayType(windows[-1].shape, dtype)

    @property
    def _place(self) -> Place | None:
        return self._source.base._place

    @property
    def base(self) -> NDArray:
        return self._source.base

    def _is_spoiled(self) -> bool:
        return False  # a write needs the rest of the base, and fails if that has no value

    def _read(self) -> np.ndarray:
        if not is_in_host_memory(queue.launched(self._source.base._value)):
            return super()._read()  # only the window travels
        array = self._source.base._read()
        for window in self._source.windows:
            array = window.on_host(array)
        # A view of a large buffer would keep XLA from updating that in place.
        array = array.copy() if array.size < self._source.base.size else array
        array.flags.writeable = False
        return array


def source_of(array: NDArray) -> Source:
    if isinstance(array, View):
        return array._source
    return Source(array, (Window.whole(array.shape),))


def view(base: NDArray, windows: tuple[Any, ...]) -> View:
    result = View()
    result._source = Source(base, windows)
    return result


def index(array: NDArray, key: Sequence[Any]) -> View:
    """The view for a key of ints, slices and None that has an entry for every axis."""
    base, (*outer, window) = source_of(array)
    if None in window.axes:
        outer, window = [*outer, window], Window.whole(window.shape)
    ranges, remaining = list(window.ranges), enumerate(window.axes)
    axes: list[int | None] = []
    for entry in key:
        position, axis = (0, None) if entry is None else next(remaining)
        if axis is None:
            axes.append(None)
        elif entry.__class__ is slice:
            ranges[axis] = ranges[axis][entry]
            axes.append(axis)
        elif -len(ranges[axis]) <= entry < len(ranges[axis]):
            ranges[axis] = ranges[axis][entry : entry + 1 or None]
        else:
            cause = (
                f"index {entry} is out of bounds for axis {position} with size {len(ranges[axis])}"
            )
            raise refusal(OpIndexError, "index", cause)
    return view(base, (*outer, Window(window.source, tuple(ranges), tuple(axes))))


def transpose(a: NDArray, axes: Any = None) -> NDArray:
    base, (*outer, window) = source_of(a)
    rank = len(window.axes)
    order = range(rank)[::-1] if axes is None else _axes(axes, rank, "transpose")
    if len(order) != rank:
        raise refusal(OpValueError, "transpose", f"axes {axes} do not match shape {a.shape}")
    return view(base, (*outer, window._replace(axes=tuple([window.axes[i] for i in order]))))


def swapaxes(a: NDArray, axis1: int, axis2: int) -> NDArray:
    order = list(range(a.ndim))
    first, second = (normalize_axis_index(axis, a.ndim) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return transpose(a, order)


def reordering(function: Callable[..., np.ndarray]) -> Callable[..., NDArray]:
    """A function of NumPy's that only moves axes, as one that gives a view."""

    def reorder(a: NDArray, *args: Any, **kwargs: Any) -> NDArray:
        # An array whose axis i has length i shows where NumPy puts each.
        return transpose(a, function(np.empty(range(a.ndim)), *args, **kwargs).shape)

    return reorder


def reshaping(function: Callable[..., np.ndarray]) -> Callable[..., NDArray]:
    """The same for one that only adds or drops axes of length 1."""
    return lambda a, *args, **kwargs: _reshaped(a, function(layout(a), *args, **kwargs).shape)


def flip(m: NDArray, axis: Any = None) -> NDArray:
    axes = range(m.ndim) if axis is None else _axes(axis, m.ndim, "flip")
    return index(m, [slice(None, None, -1 if i in axes else 1) for i in range(m.ndim)])


def rot90(m: NDArray, k: int = 1, axes: Sequence[int] = (0, 1)) -> NDArray:
    first, second = _axes(axes, m.ndim, "rot90")
    turned = flip(m, [(), second, (first, second), first][k % 4])
    return swapaxes(turned, first, second) if k % 2 else turned


def real(val: NDArray) -> NDArray:
    return _part(val, "real") if val.dtype.kind == "c" else val


def imag(val: NDArray) -> NDArray:
    if val.dtype.kind == "c":
        return _part(val, "imag")
    return broadcast_to(np.zeros_like(val, shape=()), val.shape)  # type: ignore[arg-type]


def _part(z: NDArray, name: Literal["real", "imag"]) -> NDArray:
    part = _through(z, Part(name), name)
    return part[()] if isinstance(z, Scalar) else part


def diagonal(a: NDArray, offset: int = 0, axis1: int = 0, axis2: int = 1) -> NDArray:
    arguments = tuple(map(operator.index, (offset, axis1, axis2)))
    return _through(a, Function("diagonal", arguments), "diagonal")


def broadcast_to(array: NDArray, shape: Any) -> NDArray:
    return _through(array, Function("broadcast_to", (as_shape(shape),)), "broadcast_to")


def reinterpreted(array: NDArray, dtype: np.dtype) -> NDArray:
    return _through(array, Retyped(dtype), "view")


def row_at(array: NDArray, position: NDArray) -> NDArray:
    """`array[position]`, for a scalar that is in range and cannot be read."""
    return _through(array, Row(position), "index")


def is_computed(array: NDArray) -> bool:
    """Whether it comes of `row_at`."""
    return isinstance(array, View) and any(isinstance(each, Row) for each in array._source.windows)


def strided(array: NDArray, memory: np.ndarray, seen: np.ndarray) -> NDArray:
    """The view of `array` that `seen` is of `memory`, which has its shape and is in C order."""
    first = (seen.ctypes.data - memory.ctypes.data) // seen.itemsize
    steps = tuple(stride // seen.itemsize for stride in seen.strides)
    vector = flat(array) if seen.dtype == memory.dtype else reinterpreted(flat(array), seen.dtype)
    return _through(vector, Strided(first, seen.shape, steps), "view")


def by_einsum(subscripts: str, array: NDArray) -> NDArray | None:
    """The view that NumPy gives if it has nothing to sum, as for "ii->i"."""
    probe = np.zeros((1,) * array.ndim)
    try:
        if not (array.size and np.may_share_memory(np.einsum(subscripts, probe), probe)):
            return None
        memory = _contiguous(array.shape, array.dtype)
        seen = np.einsum(subscripts, memory)
    except ValueError as error:
        raise translated(error, "einsum") from None
    if seen.ndim == array.ndim:
        return reordering(partial(np.einsum, subscripts))(array)
    return strided(array, memory, seen)


def _through(array: NDArray, lens: Lens, op: str) -> NDArray:
    try:
        shape = lens.on_host(layout(array)).shape
    except ValueError as error:
        raise translated(error, op) from None
    base, windows = source_of(array)
    return view(base, (*windows, lens, Window.whole(shape)))


def as_shape(shape: Any) -> Shape:
    return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))


def reshape(a: NDArray, shape: Any, order: str = "C", *, copy: bool | None = None) -> NDArray:
    sizes = as_shape(shape)
    if _is_fortran(a, order):
        return reshape(a.T, sizes[::-1], copy=copy).T
    try:
        sizes = np.broadcast_to(False, a.shape).reshape(sizes).shape
    except ValueError as error:
        raise translated(error, "reshape") from None
    if copy or (isinstance(a, View) and not _can_view(layout(a), sizes)):
        if copy is False:
            raise refusal(OpValueError, "reshape", f"shape {sizes} cannot be had without a copy")
        a = a.copy()
    return _reshaped(a, sizes)


def ravel(a: NDArray, order: str = "C") -> NDArray:
    if _is_fortran(a, order):
        return ravel(a.T)
    if order == "K":
        a = transpose(a, np.argsort([-abs(stride) for stride in layout(a).strides], stable=True))
    return _reshaped(a if layout(a).flags.c_contiguous else a.copy(), (a.size,))


def flat(a: NDArray) -> NDArray:
    return _reshaped(a, (a.size,))


def in_order(a: NDArray, order: str | None) -> NDArray:
    """The new array `a`, or for Fortran order the transposed view of its transpose."""
    if order not in ("C", "F", "A", "K", None):
        raise refusal(OpValueError, "copy", f"order is C, F, A or K, got {order!r}")
    return a.T.copy().T if order == "F" and a.ndim > 1 else a


def _is_fortran(a: NDArray, order: str) -> bool:
    return order == "F" or (order == "A" and layout(a).flags.fnc)


def _reshaped(array: NDArray, shape: tuple[int, ...]) -> NDArray:
    base, windows = source_of(array)
    if windows[-1] == Window.whole(windows[-1].source):
        windows = windows[:-1]
    return view(base, (*windows, Window.whole(shape)))


def sharing(test: Callable[..., bool]) -> Callable[..., Any]:
    """`np.shares_memory` or its like. Only views of one base count, whatever buffers are shared."""

    def shares(a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
        if not (isinstance(a, NDArray) and isinstance(b, NDArray)):
            # NumPy asks this of `np.asarray(x)`, which is read-only, to learn if it must copy that.
            is_read = any(isinstance(x, np.ndarray) and not x.flags.writeable for x in (a, b))
            return True if is_read and test is np.may_share_memory else NotImplemented
        if (base := source_of(a).base) is not source_of(b).base:
            return False
        whole = layout(base)
        return test(layout(a, whole), layout(b, whole), *args, **kwargs)

    return shares


def layout(array: NDArray, of_base: np.ndarray | None = None) -> np.ndarray:
    """A NumPy array with this one's would-be strides. It has no memory, and must never be read."""
    base, windows = source_of(array)
    result = _contiguous(base.shape, base.dtype) if of_base is None else of_base
    for window in windows:
        # `flat` can be a view that no strides express, for which NumPy would read to make a copy.
        if isinstance(window, Window) and not _can_view(result, window.source):
            result = _contiguous(window.source, result.dtype)
        result = window.on_host(result)
    return result


def _contiguous(shape: Shape, dtype: np.dtype) -> np.ndarray:
    strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
    return as_strided(np.empty(1, f"V{dtype.itemsize}"), shape, strides).view(dtype)


def _can_view(array: np.ndarray, shape: Shape) -> bool:
    try:
        np.reshape(array, shape, copy=False)
    except ValueError:
        return False
    return True


def _axes(axes: Any, rank: int, op: str) -> tuple[int, ...]:
    try:
        return normalize_axis_tuple(axes, rank)
    except ValueError as error:
        raise translated(error, op) from None
