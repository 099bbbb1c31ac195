"""Lending a function its arguments, so that it can write to them and leave no trace."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType, FunctionType, ModuleType
from typing import Any

import jax
import numpy as np

from opfuse.compiler.buffers import duplicate
from opfuse.runtime import queue
from opfuse.runtime.ndarray import NDArray
from opfuse.runtime.numpy_dialect.views import source_of
from opfuse.runtime.value import holding

_NOT_DATA = ModuleType, type, FunctionType, FrameType, jax.Array  # most lead to the whole program


@contextmanager
def lent(arguments: Any) -> Iterator[Any]:
    """The arguments, with buffers that may be donated just as their own would be.

    JAX arrays are copied. A mutable array keeps its identity, and so its views, and gets its
    contents back when the block ends.
    """
    arrays = list(_mutable_arrays(arguments))
    sources = (source_of(x).base for x in arrays if isinstance(x, NDArray))
    bases = {id(base): base for base in sources}
    saved = [(x, x.copy()) for x in arrays if isinstance(x, np.ndarray) and x.flags.writeable]
    originals = [(base, base._value) for base in bases.values()]
    queue.flush("explain began")
    try:
        for base, value in originals:
            base._value = holding(duplicate(queue.buffer_of(value)), owned=True)
        yield _copied(arguments)
    finally:
        for base, value in originals:
            base._value = value
        for array, contents in saved:
            if array.tobytes() != contents.tobytes():  # it may be mapped to a file
                array[...] = contents


def _copied(arguments: Any) -> Any:
    copies: dict[int, Any] = {}

    def copied(x: Any) -> Any:
        if type(x) in (tuple, list):
            return type(x)(map(copied, x))
        if type(x) is dict:  # JAX's own walk would sort its keys
            return {key: copied(value) for key, value in x.items()}
        if isinstance(x, jax.Array):
            if id(x) not in copies:
                copies[id(x)] = duplicate(x)
            return copies[id(x)]
        if isinstance(x, NDArray) or jax.tree_util.all_leaves([x]):
            return x
        return jax.tree.map(copied, x, is_leaf=lambda child: child is not x)

    return copied(arguments)


def _mutable_arrays(root: Any) -> Iterator[NDArray | np.ndarray]:
    """Those in containers and among objects' attributes, at any depth."""
    stack, seen = [root], {}
    while stack:
        x = stack.pop()
        if id(x) in seen or isinstance(x, _NOT_DATA):
            continue
        seen[id(x)] = x
        if isinstance(x, NDArray | np.ndarray):
            yield x
        else:
            stack += gc.get_referents(x)
