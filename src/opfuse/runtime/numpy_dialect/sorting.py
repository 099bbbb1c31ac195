"""`np.sort` and `np.argsort`."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from opfuse.runtime.numpy_dialect import calls
from opfuse_lowering import ordering


def _along(function: Callable[[Array], Array], x: Array, axis: int | None) -> Array:
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    return jnp.moveaxis(function(jnp.moveaxis(x, axis, -1)), -1, axis)


_SORT = calls.dialect_op("sort", partial(_along, ordering.sort))
_ARGSORT = calls.dialect_op("argsort", partial(_along, ordering.argsort))

HANDLERS = {
    np.sort: lambda a, axis=-1, kind=None, *, stable=None: calls.run(_SORT, [a], axis=axis),
    np.argsort: lambda a, axis=-1, kind=None, *, stable=None: calls.run(_ARGSORT, [a], axis=axis),
}
