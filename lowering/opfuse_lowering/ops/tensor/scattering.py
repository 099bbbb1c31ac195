"""Writing to an array at run-time indices. Where an index repeats, updates apply in order."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    FLOATS,
    INTS,
    NUMERIC,
    Arguments,
    Array,
    Ints,
    OpStatus,
    check,
    declare,
    normalize_axes,
    require,
    require_shape,
)
from opfuse_lowering.accumulation import add_rows
from opfuse_lowering.encoding import is_opaque
from opfuse_lowering.ops.division import quotient
from opfuse_lowering.ops.tensor.arguments import as_scalar, is_vector
from opfuse_lowering.ops.tensor.joining import as_sub_arrays
from opfuse_lowering.positions import (
    apply_to_rows,
    checked_indices,
    locate,
    multiply_rows,
    set_rows,
    take,
)
from opfuse_lowering.requirements import require_min_rank, require_sizes

# From an array, a vector of rows and an update for each, to the updated array.
Write = Callable[[Array, Array, Array], Array]


def _divide_rows(x: Array, rows: Array, divisors: Array) -> Array:
    if x.dtype not in FLOATS:
        check(divisors != 0, "updates", "integer division by zero")
    return apply_to_rows(quotient, x, rows, divisors)


def _divide_by_rows(x: Array, rows: Array, dividends: Array) -> Array:
    if x.dtype not in FLOATS:
        # A repeated row can become zero on the way. So each element carries a mark.
        def step(state: Array, update: Array) -> Array:
            value, failed = state[..., 0], state[..., 1]
            return jnp.stack([lax.div(update, value), failed | (value == 0)], -1)

        state = jnp.stack([x, jnp.zeros_like(x)], -1)
        state = apply_to_rows(step, state, rows, dividends)
        check(take(state[..., 1], rows) == 0, "x", "integer division by zero")
        return state[..., 0]
    return apply_to_rows(lambda row, update: quotient(update, row), x, rows, dividends)


WRITES: dict[str, Write] = {
    "add": add_rows,
    "subtract": lambda x, rows, updates: add_rows(x, rows, -updates),
    "multiply": multiply_rows,
    "divide": _divide_rows,
    "reverse_subtract": lambda *operands: apply_to_rows(lambda x, y: y - x, *operands),
    "reverse_divide": _divide_by_rows,
    "assign": set_rows,
    "max": lambda x, rows, updates: x.at[rows].max(updates, mode="drop"),
    "min": lambda x, rows, updates: x.at[rows].min(updates, mode="drop"),
}


def _write(operation: str, x: Array, rows: Array, updates: Array) -> Array:
    require_shape(updates, "updates", (*rows.shape, *x.shape[1:]))
    if not (x.size and updates.size):
        return x
    return WRITES[operation](x, rows.ravel(), updates.reshape(-1, *x.shape[1:]).astype(x.dtype))


def _write_rows(operation: str, x: Array, indices: Array, updates: Array) -> Array:
    require_min_rank(x, "x")
    if is_vector(indices) and updates.ndim == x.ndim:
        indices = indices.ravel()
    return _write(operation, x, checked_indices(indices, x.shape[0]), updates)


def _write_at(operation: str, x: Array, indices: Array, updates: Array) -> Array:
    rows, merged = locate(indices, x.shape)
    return _write(operation, x.reshape(merged), rows, updates).reshape(x.shape)


def _declare_scatter(name: str, operation: str, effect: str, synonyms: str = "") -> None:
    by_coordinates = "_nd_" in name

    def scatter(x: Array, indices: Array, updates: Array) -> Array:
        return (_write_at if by_coordinates else _write_rows)(operation, x, indices, updates)

    where = "slices at the coordinates" if by_coordinates else "rows at"
    numeric = {} if operation == "assign" else {"x": NUMERIC, "updates": NUMERIC}
    declare(
        name,
        doc=f"x with its {where} `indices` {effect}.",
        synonyms=synonyms,
        dtypes={"indices": INTS, **numeric},
        widen=operation not in ("assign", "max", "min"),
        in_place=True,
        updates=True,
    )(scatter)


_REPLACED = "replaced by `updates`. Where an index repeats, the last wins"
_declare_scatter("scatter_add", "add", "increased by `updates`", "ScatterAdd")
_declare_scatter("scatter_sub", "subtract", "decreased by `updates`", "ScatterSub")
_declare_scatter("scatter_mul", "multiply", "multiplied by `updates`", "ScatterMul")
_declare_scatter("scatter_div", "divide", "divided by `updates`", "ScatterDiv")
_declare_scatter("scatter_max", "max", "raised to `updates` where those are larger", "ScatterMax")
_declare_scatter("scatter_min", "min", "lowered to `updates` where those are less", "ScatterMin")
_declare_scatter("scatter_upd", "assign", _REPLACED, "ScatterUpdate")
_declare_scatter("scatter_nd_add", "add", "increased by `updates`")
_declare_scatter("scatter_nd_sub", "subtract", "decreased by `updates`")
_declare_scatter("scatter_nd_update", "assign", _REPLACED)


@declare(
    "scatter_nd",
    inputs="indices updates shape",
    dtypes={"indices": INTS, "updates": NUMERIC},
    widen=True,
)
def scatter_nd(indices: Array, updates: Array, shape: Ints) -> Array:
    """Zeros of `shape`, with `updates` added at the coordinates `indices`."""
    require_sizes(shape)
    return _write_at("add", jnp.zeros(shape, updates.dtype), indices, updates)


@declare("compat_sparse_to_dense", inputs="indices shape values default", dtypes={"indices": INTS})
def compat_sparse_to_dense(
    indices: Array, shape: Ints, values: Array, default: Array | None = None
) -> Array:
    """An array with `values` at the coordinates `indices`, and `default` or 0 elsewhere."""
    require_sizes(shape)
    cause = f"expected {len(shape)} coordinates for each value, got shape {indices.shape}"
    require(shape and indices.size % len(shape) == 0, "indices", cause)
    indices = indices.reshape(-1, len(shape))
    cause = f"expected one value or {len(indices)}, got shape {values.shape}"
    require(values.size in (1, len(indices)), "values", cause)
    background = 0 if default is None else as_scalar(default, values.dtype, "default")
    dense = jnp.full(shape, background, values.dtype)
    return _write_at("assign", dense, indices, jnp.broadcast_to(values.ravel(), len(indices)))


Operation = Literal[
    "add", "subtract", "multiply", "divide", "reverse_subtract", "reverse_divide", "assign"
]


def _decode_scatter_update(arguments: Arguments) -> dict[str, Any]:
    """The iargs are the operation, then the axes and the indices, each list after its length.

    ND4J imports TensorFlow's ScatterUpdate under this name, with the inputs of `scatter_upd`.
    """
    if len(arguments.inputs) > 2 and not len(arguments.iargs):
        return {"indices": arguments.inputs[1], "updates": arguments.inputs[2]}
    cause = f"expected at least 3, got {len(arguments.iargs)}"
    require(len(arguments.iargs) >= 3, "iargs", cause, OpStatus.BAD_PARAMS)
    rank, *rest = arguments.iargs[1:]
    cause = f"expected {rank} axes and then the number of indices"
    require(0 <= rank < len(rest), "iargs", cause, OpStatus.BAD_PARAMS)
    return {"axis": rest[:rank], "indices": np.array(rest[rank + 1 :], np.int64)}


def _encode_scatter_update(named: Mapping[str, Any]) -> dict[str, Any]:
    """ND4J holds the indices in the iargs, so they must be known."""
    axis, indices = named["axis"], named["indices"]
    if is_opaque(axis) or is_opaque(indices):
        return {}
    operation, listed = get_args(Operation).index(named["operation"]), np.ravel(indices)
    return {"iargs": (operation, len(axis), *axis, len(listed), *listed)}


@declare(
    "scatter_update",
    synonyms="scatterupdate",
    inputs="x updates",
    iargs="operation",
    decode=_decode_scatter_update,
    encode=_encode_scatter_update,
    dtypes={"x": NUMERIC, "updates": NUMERIC, "indices": INTS},
    in_place=True,
    writes_input=True,
    updates=True,
    widen=True,
)
def scatter_update(
    x: Array,
    updates: Array,
    indices: Array,
    operation: Operation = "assign",
    axis: Ints | None = None,
) -> Array:
    """x with `operation` applied between its rows at `indices`, or its sub-arrays that span
    `axis`, and the successive ones of `updates`. `execute` writes the result to x."""
    if axis is None:
        return _write_rows(operation, x, indices, updates)
    spanned = normalize_axes(axis, x.ndim) if axis else ()
    cause = f"expected rank {x.ndim}, as x has, got shape {updates.shape}"
    require(updates.ndim == x.ndim or not spanned, "updates", cause)
    targets, sources = as_sub_arrays(x, spanned), as_sub_arrays(updates, spanned)
    rows = checked_indices(indices.ravel(), len(targets))
    written = _write(operation, targets, rows, sources[: rows.size])
    others = [i for i in range(x.ndim) if i not in spanned]
    unmerged = written.reshape([x.shape[i] for i in (*others, *spanned)])
    return jnp.transpose(unmerged, np.argsort([*others, *spanned]).tolist())
