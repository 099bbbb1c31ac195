"""Constructors, with NumPy's signatures and dtypes."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from opfuse.compiler.buffers import filled
from opfuse.compiler.placement import Target, place_of, sharding_for
from opfuse.runtime import queue
from opfuse.runtime.ndarray import NDArray, array, wrap
from opfuse.runtime.numpy_dialect import calls, views
from opfuse.runtime.numpy_dialect.errors import OpValueError, refusal
from opfuse.runtime.numpy_dialect.windows import Shape, assignable
from opfuse.runtime.value import storable_dtype
from opfuse_lowering.binding import SCALARS

_FILL = calls.dialect_op(
    "fill", lambda value, shape, dtype: assignable(value, shape, dtype), accepts_nonfinite=True
)
# As an update of its first operand, its result has that operand's place.
_BESIDE = calls.dialect_op("fill", lambda _, value: value, updates=True, accepts_nonfinite=True)
_MIN_QUEUED_SIZE = 4096  # a smaller constant is cheaper to pass than to compile for


def asarray(
    data: Any,
    dtype: Any = None,
    order: str | None = None,
    *,
    copy: bool | None = None,
    device: Target | None = None,
) -> NDArray:
    """`data` itself if it is an NDArray of this dtype, order and place, else a copy as one."""
    return array(data, dtype, copy=copy, order=order, device=device)


def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    device: Target | None = None,
) -> NDArray:
    """An array filled with `fill_value`. A large one is not stored unless it is read."""
    return views.in_order(_full(views.as_shape(shape), fill_value, dtype, device), order)


def _full(sizes: Shape, fill_value: Any, dtype: Any, device: Target | None) -> NDArray:
    if min(sizes, default=0) < 0:
        raise refusal(OpValueError, "fill", f"shape {sizes} has a negative size")
    if device is not None:
        seed, sharding = asarray(fill_value, dtype), sharding_for(device)
        if seed.ndim:
            return full(sizes, seed).to(sharding)
        return array(filled(sizes, np.asarray(seed), sharding))
    is_known = isinstance(fill_value, np.ndarray | np.generic) or type(fill_value) in SCALARS
    if is_known and np.prod(sizes) < _MIN_QUEUED_SIZE:
        return array(np.full(sizes, fill_value, dtype))
    value = fill_value if fill_value.__class__ is float else asarray(fill_value, dtype)
    dtype = storable_dtype(getattr(value, "dtype", float) if dtype is None else dtype)
    result = wrap(calls.run(_FILL, [value], shape=sizes, dtype=dtype)._value)
    queue.settle()
    return result


def zeros(
    shape: Any, dtype: Any = None, order: str = "C", *, device: Target | None = None
) -> NDArray:
    return full(shape, 0.0, dtype, order, device=device)


def ones(
    shape: Any, dtype: Any = None, order: str = "C", *, device: Target | None = None
) -> NDArray:
    return full(shape, 1.0, dtype, order, device=device)


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    *,
    shape: Any = None,
    device: Target | None = None,
) -> NDArray:
    """As `full`, with whatever is left out taken from `a`, its devices too."""
    a = a if hasattr(a, "dtype") else np.asarray(a)
    dtype = a.dtype if dtype is None else dtype
    result = full(a.shape if shape is None else shape, fill_value, dtype, device=device)
    if device is None and (a._place if isinstance(a, NDArray) else place_of(a)):
        result = wrap(calls.run(_BESIDE, [a, result])._value)
        queue.settle()
    return views.in_order(result, order)


def zeros_like(
    a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None, device: Target | None = None
) -> NDArray:
    return full_like(a, 0.0, dtype, order, shape=shape, device=device)


def ones_like(
    a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None, device: Target | None = None
) -> NDArray:
    return full_like(a, 1.0, dtype, order, shape=shape, device=device)


empty, empty_like = zeros, zeros_like  # XLA has no uninitialised arrays


def _from_numpy(function: Any) -> Callable[..., NDArray]:
    @functools.wraps(function, assigned=("__name__",), updated=())
    def create(*args: Any, device: Target | None = None, **kwargs: Any) -> Any:
        made = function(*args, **kwargs)
        if isinstance(made, tuple):  # linspace's samples and step
            return array(made[0], device=device), made[1]
        return array(made, order=kwargs.get("order"), device=device)

    create.__doc__ = f"As `numpy.{function.__name__}`, giving an NDArray."
    return create


arange, linspace, eye, identity = map(_from_numpy, (np.arange, np.linspace, np.eye, np.identity))
from_dlpack = _from_numpy(np.from_dlpack)

HANDLERS: dict[Any, Callable[..., Any]] = {
    np.full_like: full_like,
    np.zeros_like: zeros_like,
    np.ones_like: ones_like,
    np.empty_like: empty_like,
}
