"""Reading an array at run-time indices. Every index is checked, whatever ND4J's flag asks."""

from typing import Any

import numpy as np

from opfuse_lowering import INTS, NUMERIC, Arguments, Array, declare, normalize_axis
from opfuse_lowering.positions import checked_indices, locate, take


def _decode_gather(arguments: Arguments) -> dict[str, Any]:
    """Without an input for them, the indices follow the axis; a single one is a scalar."""
    listed = arguments.iargs[1:]
    if len(arguments.inputs) > 1 or not len(listed):
        return {}
    return {"indices": np.array(listed, np.int64) if len(listed) > 1 else int(listed[0])}


@declare(
    "gather",
    inputs="x | indices axis",
    iargs="axis",
    decode=_decode_gather,
    dtypes={"indices": NUMERIC},
)
def gather(x: Array, indices: Array, axis: int = 0) -> Array:
    """The slices of x at `indices` along `axis`, whose place the axes of `indices` take."""
    axis = normalize_axis(axis, x.ndim)
    return take(x, checked_indices(indices, x.shape[axis]), axis)


@declare("gather_nd", dtypes={"indices": INTS})
def gather_nd(x: Array, indices: Array) -> Array:
    """The slices of x at the coordinates that lie along the last axis of `indices`."""
    rows, merged = locate(indices, x.shape)
    return take(x.reshape(merged), rows)
