"""Sorting. XLA's CPU sort is some forty times slower than NumPy's, so large arrays go to NumPy."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from opfuse.runtime.numpy_dialect import calls
from opfuse_lowering.numerics import is_spread

MIN_LIBRARY_SIZE = 2048


def _sorted(x: Array, axis: int | None, indices: bool) -> Array:
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    portable = partial(jnp.argsort if indices else jnp.sort, axis=axis, stable=True)
    if x.size < MIN_LIBRARY_SIZE or x.dtype.kind not in "fiu" or is_spread(x):
        return portable(x)
    result = jax.eval_shape(portable, x)

    # A callback's thread has 64-bit types off, so both ways the data travels as bytes.
    def on_host(raw: Any) -> np.ndarray:
        array = np.asarray(raw).reshape(-1).view(x.dtype).reshape(x.shape)
        ordered = np.argsort(array, axis, stable=True) if indices else np.sort(array, axis)
        return np.ascontiguousarray(ordered, result.dtype).view(np.uint8).reshape(raw_result.shape)

    def through_numpy(array: Array) -> Array:
        raw = jax.pure_callback(on_host, raw_result, lax.bitcast_convert_type(array, np.uint8))
        return lax.bitcast_convert_type(raw, result.dtype)

    raw_result = jax.eval_shape(partial(lax.bitcast_convert_type, new_dtype=np.uint8), result)
    return lax.platform_dependent(x, cpu=through_numpy, default=portable)


_SORT = calls.dialect_op("sort", partial(_sorted, indices=False))
_ARGSORT = calls.dialect_op("argsort", partial(_sorted, indices=True))

HANDLERS = {
    np.sort: lambda a, axis=-1, kind=None, *, stable=None: calls.run(_SORT, [a], axis=axis),
    np.argsort: lambda a, axis=-1, kind=None, *, stable=None: calls.run(_ARGSORT, [a], axis=axis),
}
