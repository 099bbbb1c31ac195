"""The mutable array. Its methods, operators and indexing follow NumPy."""

import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import numpy as np

from opfuse.compiler.placement import (
    Device,
    Place,
    Target,
    host_device,
    place_for,
    put,
    sharding_for,
)
from opfuse.compiler.types import ArrayType
from opfuse.runtime import queue
from opfuse.runtime.shortcuts import remembering
from opfuse.runtime.value import Cell, Value, capture, holding, storable_dtype

Method = Callable[..., Any]

_PLAIN: set[type] = set()  # the classes that hold their own value


def _unary(ufunc: np.ufunc) -> Method:
    return remembering(lambda self: ufuncs.call(ufunc, (self,)), _PLAIN)


def _binary(ufunc: np.ufunc) -> tuple[Method, Method, Method]:
    """An operator's plain, reflected and in-place methods."""

    def plain(self: "NDArray", other: Any) -> Any:
        return ufuncs.operate(ufunc, (self, other))

    def reflected(self: "NDArray", other: Any) -> Any:
        return ufuncs.operate(ufunc, (other, self))

    def in_place(self: "NDArray", other: Any) -> Any:
        return ufuncs.operate(ufunc, (self, other), self)

    if ufunc is np.power:  # the exponent's value chooses the op
        return plain, remembering(reflected, _PLAIN), in_place
    return (
        remembering(plain, _PLAIN),
        remembering(reflected, _PLAIN),
        remembering(in_place, _PLAIN, True),
    )


@cache
def _quick_ufunc(ufunc: np.ufunc) -> tuple[Method, Method] | None:
    """The ufunc on an array and what follows it: for a new result, and with that array as `out`."""
    if ufunc is np.power or not ufuncs.ufunc_op(ufunc):
        return None
    return (
        remembering(lambda *inputs: ufuncs.call(ufunc, inputs), _PLAIN, depth=2),
        remembering(lambda *inputs: ufuncs.call(ufunc, inputs, inputs[0]), _PLAIN, True, depth=2),
    )


def _method(function: Any) -> Method:
    """The method that NumPy also has as `function`."""

    def method(self: "NDArray", *args: Any, **kwargs: Any) -> Any:
        return functions.call(function, (self, *args), kwargs)

    method.__name__, method.__doc__ = function.__name__, f"As `numpy.{function.__name__}`."
    return method


def _on_host(name: str) -> Method:
    """A method that reads the array."""
    return lambda self, *args, **kwargs: getattr(np.asarray(self), name)(*args, **kwargs)


@dataclass(frozen=True)
class Flags:
    """Those of NumPy's flags that have a meaning here. They cannot be set."""

    c_contiguous: bool
    f_contiguous: bool
    owndata: bool
    writeable: bool

    def __getitem__(self, name: str) -> bool:
        return vars(self)[name.lower()]


class NDArray(Cell):
    """A mutable array whose ops are queued, and fused when a value is needed.

    Make one with `of.array`, `of.zeros` and the like. `np.asarray(x)` reads it.
    """

    __slots__ = ("_source",)  # for the subclasses that compute their value from other arrays

    _source: Any

    @property
    def _type(self) -> ArrayType:
        return self._value.type

    @property
    def shape(self) -> tuple[int, ...]:
        return self._type.shape

    @property
    def dtype(self) -> np.dtype:
        return self._type.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def base(self) -> "NDArray | None":
        """The array that this one is a view of."""
        return None

    @property
    def strides(self) -> tuple[int, ...]:
        """What NumPy's would be. XLA chooses how the memory is really laid out."""
        return views.layout(self).strides

    @property
    def flags(self) -> Flags:
        """What NumPy's would be."""
        flags = views.layout(self).flags
        return Flags(flags.c_contiguous, flags.f_contiguous, self.base is None, flags.writeable)

    @property
    def T(self) -> "NDArray":
        return views.transpose(self)

    @property
    def flat(self) -> "NDArray":
        """A view of the elements in C order."""
        return views.flat(self)

    @flat.setter
    def flat(self, value: Any) -> None:
        views.flat(self)[...] = value

    @property
    def mT(self) -> "NDArray":
        return views.swapaxes(self, -1, -2)

    @property
    def real(self) -> "NDArray":
        return views.real(self)

    @real.setter
    def real(self, value: Any) -> None:
        views.real(self)[...] = value

    @property
    def imag(self) -> "NDArray":
        return views.imag(self)

    @imag.setter
    def imag(self, value: Any) -> None:
        views.imag(self)[...] = value

    @property
    def _place(self) -> Place | None:
        return self._type.place

    @property
    def sharding(self) -> "jax.sharding.Sharding":
        """How it is laid out on its devices. This runs what is queued, since XLA may choose."""
        value = self._value
        return getattr(queue.launched(value), "sharding", None) or sharding_for(host_device())

    @property
    def device(self) -> "Device | jax.sharding.Sharding":
        """Its device; or, as in JAX, its sharding if it is on several."""
        sharding = self.sharding
        first, *others = sharding.device_set
        return sharding if others else first

    def to(self, device: Target) -> "NDArray":
        """A copy on `device`: a name such as "cuda:1", a `jax.Device`, a sharding or a mesh.

        Ops on it run there, and so do those on their results.
        """
        sharding, value = sharding_for(device), self._value
        return wrap(holding(put(queue.launched(value), sharding, may_alias=False), False))

    def jax(self) -> jax.Array:
        """The current contents as a JAX array, which later writes leave alone."""
        return queue.hand_out(self._value)

    def copy(self, order: str = "C") -> "NDArray":
        """A new array with these contents. It costs nothing until one of the two is written to."""
        return views.in_order(wrap(queue.thread.batch.share(self)), order)

    def astype(
        self, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
    ) -> "NDArray":
        dtype = storable_dtype(dtype)
        if not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(f"astype: cannot cast {self.dtype} to {dtype} by the rule {casting!r}")
        if dtype == self.dtype:
            return self.copy(order) if copy else array(self, copy=None, order=order)
        return views.in_order(ufuncs.cast(self, dtype), order)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> "NDArray":
        """A view where NumPy's would be one, else a copy."""
        return views.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    def transpose(self, *axes: Any) -> "NDArray":
        return views.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: str = "C") -> "NDArray":
        return views.ravel(self, order).copy()

    def view(self, dtype: Any = None) -> "NDArray":
        """The same bytes, read and written as `dtype`."""
        return self[...] if dtype is None else views.reinterpreted(self, storable_dtype(dtype))

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, *args, **kwargs)

    def partition(self, *args: Any, **kwargs: Any) -> None:
        self[...] = np.partition(self, *args, **kwargs)

    def compress(self, condition: Any, *args: Any, **kwargs: Any) -> Any:
        return np.compress(condition, self, *args, **kwargs)

    def __getitem__(self, key: Any) -> "NDArray":
        result = indexing.get(self, key)
        queue.settle()
        return result

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.assign(self, key, shuffling.value_to_assign(self, key, value, sys._getframe(1)))
        queue.settle()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a 0-d array")
        shuffling.note_length(self, sys._getframe(1))
        return self.shape[0]

    def __iter__(self) -> Iterator["NDArray"]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = self._read()
        return array if dtype is None and not copy else np.array(array, dtype, copy=copy)

    def _read(self) -> np.ndarray:
        return queue.read(self._value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__" and inputs[0] is self and (quick := _quick_ufunc(ufunc)):
            if not kwargs:
                return quick[0](*inputs)
            if len(kwargs) == 1 and kwargs.get("out", (None,))[0] is self:
                return quick[1](*inputs)
        return functions.call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return functions.call(function, args, kwargs)

    def __jax_array__(self) -> Any:
        return self.jax()

    def __dlpack__(self, **options: Any) -> Any:
        # DLPack has no read-only flag that every consumer honours, so each gets a copy of its own.
        return (
            np.array(self).__dlpack__(**options)
            if self._on_cpu()
            else self.jax().__dlpack__(**options)
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.__jax_array__().__dlpack_device__()

    def _on_cpu(self) -> bool:
        return self.__dlpack_device__()[0] == 1 and self.dtype.kind != "V"

    def __reduce__(self) -> tuple[Any, ...]:
        return array, (np.asarray(self),)

    def __copy__(self) -> "NDArray":
        return self.copy()

    def __deepcopy__(self, memo: Any) -> "NDArray":
        return self.copy()

    def __index__(self) -> int:
        return operator.index(np.asarray(self))  # type: ignore[arg-type]

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __repr__(self) -> str:
        if queue.thread.batch.is_recording:
            return f"NDArray({self._type}, being recorded)"
        return "NDArray" + repr(np.asarray(self)).removeprefix("array").replace("\n ", "\n   ")

    item, tolist, tobytes, tofile = map(_on_host, ("item", "tolist", "tobytes", "tofile"))
    __bool__, __int__, __float__ = map(_on_host, ("__bool__", "__int__", "__float__"))
    __complex__, __str__, __format__ = map(_on_host, ("__complex__", "__str__", "__format__"))
    __contains__ = _on_host("__contains__")

    sum, prod, mean, var, std = map(_method, (np.sum, np.prod, np.mean, np.var, np.std))
    max, min, argmax, argmin = map(_method, (np.max, np.min, np.argmax, np.argmin))
    any, all, cumsum, cumprod = map(_method, (np.any, np.all, np.cumsum, np.cumprod))
    ravel, squeeze, swapaxes = map(_method, (np.ravel, np.squeeze, np.swapaxes))
    clip, round, dot, trace = map(_method, (np.clip, np.round, np.dot, np.trace))
    take, repeat, diagonal = map(_method, (np.take, np.repeat, np.diagonal))
    argsort, nonzero, searchsorted = map(_method, (np.argsort, np.nonzero, np.searchsorted))
    argpartition, choose, put = map(_method, (np.argpartition, np.choose, np.put))
    conj = conjugate = _unary(np.conjugate)

    __neg__, __pos__, __abs__, __invert__ = map(
        _unary, (np.negative, np.positive, np.abs, np.invert)
    )
    __add__, __radd__, __iadd__ = _binary(np.add)
    __sub__, __rsub__, __isub__ = _binary(np.subtract)
    __mul__, __rmul__, __imul__ = _binary(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _binary(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(np.floor_divide)
    __mod__, __rmod__, __imod__ = _binary(np.remainder)
    __pow__, __rpow__, __ipow__ = _binary(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _binary(np.matmul)
    __and__, __rand__, __iand__ = _binary(np.bitwise_and)
    __or__, __ror__, __ior__ = _binary(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _binary(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _binary(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _binary(np.right_shift)
    __eq__, __ne__ = _binary(np.equal)[0], _binary(np.not_equal)[0]
    __lt__, __le__ = _binary(np.less)[0], _binary(np.less_equal)[0]
    __gt__, __ge__ = _binary(np.greater)[0], _binary(np.greater_equal)[0]
    __hash__ = None  # type: ignore[assignment]

    def __divmod__(self, other: Any) -> tuple["NDArray", "NDArray"]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple["NDArray", "NDArray"]:
        return other // self, other % self

    def __init_subclass__(cls) -> None:
        _register_with_jax(cls)


def _register_with_jax(cls: type[NDArray]) -> None:
    """To a JAX transformation an NDArray is its current contents."""
    jax.tree_util.register_pytree_node(cls, lambda x: ((x.jax(),), None), lambda _, x: x[0])


_register_with_jax(NDArray)


class Scalar(NDArray):
    """A 0-d result, where NumPy gives a scalar: `s += 1` makes a new one, and it can be a key."""

    __slots__ = ()

    __iadd__, __isub__, __imul__ = NDArray.__add__, NDArray.__sub__, NDArray.__mul__
    __itruediv__, __ifloordiv__ = NDArray.__truediv__, NDArray.__floordiv__
    __imod__, __ipow__, __iand__ = NDArray.__mod__, NDArray.__pow__, NDArray.__and__
    __ior__, __ixor__ = NDArray.__or__, NDArray.__xor__
    __ilshift__, __irshift__ = NDArray.__lshift__, NDArray.__rshift__

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self.item())


_PLAIN.update((NDArray, Scalar))


def wrap(value: Value, cls: type[NDArray] = NDArray) -> NDArray:
    result = cls()
    result._value = value
    return result


def array(
    data: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    ndmin: int = 0,
    device: Target | None = None,
) -> NDArray:
    """A new array that owns a copy of `data`: an array of any kind, a nested list or a number.

    With `copy=None`, an NDArray that is already as asked is not copied. `copy=False` demands that.
    """
    if not copy and _is_as_asked(data, dtype, order, device):
        result = data
    elif copy is False:
        cause = "copy=False needs an NDArray that has the dtype, order and device already"
        raise errors.refusal(errors.OpValueError, "array", cause)
    else:
        result = _copy_of(data, dtype)
        result = views.in_order(result if device is None else result.to(device), order)
    return result[(None,) * (ndmin - result.ndim)] if ndmin and ndmin > result.ndim else result


def _is_as_asked(data: Any, dtype: Any, order: str | None, device: Target | None) -> bool:
    return (
        isinstance(data, NDArray)
        and (dtype is None or storable_dtype(dtype) == data.dtype)
        and (order not in ("C", "F") or data.flags[f"{order}_contiguous"])
        and (device is None or place_for(sharding_for(device)) == data._place)
    )


def _copy_of(data: Any, dtype: Any) -> NDArray:
    if queue.thread.batch.is_recording and isinstance(data, list | tuple) and _holds_arrays(data):
        data = np.stack([_copy_of(item, dtype) for item in data])  # their values cannot be read
    if isinstance(data, NDArray):
        return data.copy() if dtype is None else data.astype(dtype)
    result = wrap(capture(data, None if dtype is None else storable_dtype(dtype), owned=True))
    queue.thread.batch.adopt(result)
    return result


def _holds_arrays(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return any(map(_holds_arrays, data))
    return isinstance(data, NDArray)


# These build on the classes above, and are used only when a method is called.
from opfuse.runtime.numpy_dialect import errors, functions, indexing, shuffling, ufuncs, views  # noqa: E402
