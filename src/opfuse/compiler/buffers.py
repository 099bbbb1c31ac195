"""Buffers: copies of the user's arrays, and a bounded pool of dead device buffers."""

from collections import deque
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Sharding

from opfuse.compiler.placement import default_device, host_device, place_of, require_fit
from opfuse.compiler.types import ArrayType

MAX_POOL_BYTES = 1 << 30
MAX_POOL_BUFFERS = 8

_ALIGNMENT = 64  # XLA reads host memory in place if it is aligned so, and else copies it
_MIN_ALIGNED_BYTES = 1 << 13

# Finalizers add to it at any moment, so it relies on a deque's atomic steps and not on a lock.
_pool: deque[tuple[ArrayType, Any]] = deque(maxlen=MAX_POOL_BUFFERS)


def private_copy(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A C-ordered copy that nothing writes to again, so that launches can read it in place."""
    nbytes = array.size * dtype.itemsize
    if nbytes < _MIN_ALIGNED_BYTES:
        return np.array(array, dtype, order="C")
    memory = np.empty(nbytes + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    copy = memory[start : start + nbytes].view(dtype).reshape(array.shape)
    copy[...] = array
    return copy


def aligned(buffer: Any) -> Any:
    """`buffer`, or the plain copy that XLA would make. NumPy's huge pages fill twice as quickly."""
    if not isinstance(buffer, np.ndarray) or default_device() is not host_device():
        return buffer
    is_misaligned = buffer.flags.c_contiguous and buffer.ctypes.data % _ALIGNMENT
    return private_copy(buffer, buffer.dtype) if is_misaligned else buffer


def captured(array: np.ndarray, dtype: np.dtype) -> Any:
    """A private copy. Unless the default device reads it in place, it is sent there now, once."""
    copy = private_copy(array, dtype)
    return copy if default_device() is host_device() else on_device(copy)


def is_in_host_memory(buffer: Any) -> bool:
    """Whether NumPy can read it without a transfer."""
    if isinstance(buffer, np.ndarray):
        return True
    first, *others = buffer.devices()
    return first.platform == "cpu" and not others


def on_device(buffer: Any) -> jax.Array:
    """`buffer` as a concrete JAX array of the same dtype, whatever the caller's trace or flags."""
    if isinstance(buffer, jax.Array):
        return buffer
    with jax.core.eval_context(), jax.enable_x64(True):
        return jax.device_put(buffer)


def duplicate(buffer: Any) -> Any:
    """A copy that can be donated in the place of `buffer`."""
    if isinstance(buffer, np.ndarray):
        return private_copy(buffer, buffer.dtype)
    with jax.enable_x64(True):
        return buffer.copy()


def abstract(buffer: Any) -> jax.ShapeDtypeStruct:
    """What compiling needs to know of an argument."""
    if not isinstance(buffer, jax.Array):
        return jax.ShapeDtypeStruct(buffer.shape, buffer.dtype)
    sharding = buffer.sharding if buffer.committed else None
    is_weak = jax.typeof(buffer).weak_type
    return jax.ShapeDtypeStruct(buffer.shape, buffer.dtype, sharding=sharding, weak_type=is_weak)


def is_donated(buffer: Any) -> bool:
    return isinstance(buffer, jax.Array) and buffer.is_deleted()


def recycle(type: ArrayType, buffer: Any) -> None:
    """Keep a buffer that nothing can read any more."""
    if isinstance(buffer, np.ndarray) or buffer.is_deleted() or place_of(buffer) != type.place:
        return
    _pool.append((type, buffer))
    while sum(kept.nbytes for kept, _ in tuple(_pool)) > MAX_POOL_BYTES and _pop():
        pass


def spare(type: ArrayType) -> jax.Array:
    """A buffer to donate, with arbitrary contents: a dead one if the pool has it."""
    sharding = type.place.sharding if type.place else None
    for _ in range(len(_pool)):
        entry = _pop()
        if entry and entry[0] == type and (sharding or entry[1].device is default_device()):
            if not entry[1].is_ready() or not failure_of(entry[1]):
                return entry[1]
        elif entry:
            _pool.append(entry)
    return filled(type.shape, np.zeros((), type.dtype), sharding)


def failure_of(arrays: Any) -> RuntimeError | None:
    """Wait, and say why one has no contents. Each launch that takes such a buffer fails too."""
    try:
        jax.block_until_ready(arrays)
    except RuntimeError as error:
        return error
    return None


def filled(shape: tuple[int, ...], value: np.ndarray, sharding: Sharding | None) -> jax.Array:
    """A new buffer with a 0-d value throughout. No device holds more than its own shard."""
    if sharding:
        require_fit(sharding, shape)
    with jax.core.eval_context(), jax.enable_x64(True):
        return jnp.full(shape, value, value.dtype, device=sharding)


def _pop() -> tuple[ArrayType, Any] | None:
    try:
        return _pool.popleft()
    except IndexError:
        return None
