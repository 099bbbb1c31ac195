"""Diagonals, triangles and bands, and the cross product."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import (
    NUMERIC,
    Arguments,
    Array,
    DType,
    Ints,
    OpStatus,
    declare,
    numerics,
    require,
    require_rank,
    require_shape,
)
from opfuse_lowering.dtypes import counter
from opfuse_lowering.encoding import is_opaque
from opfuse_lowering.ops.linalg.matrices import diagonal, require_matrices
from opfuse_lowering.requirements import require_min_rank, require_sizes

_FLOAT32 = np.dtype("float32")
_ORDERS = (-99, -102)  # a leading size that stands for the memory order 'c' or 'f'


def _offsets(rows: int, columns: int) -> Array:
    """How far above the diagonal each element lies."""
    dtype = counter(rows + columns)
    return jnp.arange(columns, dtype=dtype) - jnp.arange(rows, dtype=dtype)[:, None]


def _within(shape: Ints, lowest: float = -np.inf, highest: float = np.inf) -> Array:
    """A mask of the diagonals from `lowest` to `highest`."""
    *_, rows, columns = shape
    offsets = _offsets(rows, columns)
    low, high = (int(np.clip(bound, -rows, columns)) for bound in (lowest, highest))
    return (offsets >= low) & (offsets <= high)


def _kept(mask: Array, x: Array) -> Array:
    return jnp.where(mask, x, jnp.zeros((), x.dtype))


@declare("matrix_diag")
def matrix_diag(x: Array) -> Array:
    """Diagonal matrices, one for each vector along x's last axis."""
    require_min_rank(x, "x")
    return _kept(jnp.eye(x.shape[-1], dtype=bool), x[..., None])


@declare("matrix_diag_part")
def matrix_diag_part(x: Array) -> Array:
    """The diagonal of each matrix."""
    require_matrices(x)
    return diagonal(x)


@declare("matrix_set_diag", synonyms="MatrixSetDiag")
def matrix_set_diag(x: Array, values: Array) -> Array:
    """x with the diagonal of each matrix replaced by `values`."""
    require_matrices(x)
    *batch, rows, columns = x.shape
    require_shape(values, "values", (*batch, min(rows, columns)))
    spread = jnp.expand_dims(values.astype(x.dtype), -1 if rows <= columns else -2)
    return jnp.where(_within(x.shape, 0, 0), spread, x)


@declare("diag", synonyms="MatrixDiag")
def diag(x: Array) -> Array:
    """x on the diagonal of an array of shape x.shape * 2. A row or a column gives a matrix."""
    require_rank(x, "x", 0, 1, 2, 3)
    square = matrix_diag(x.ravel())
    is_vector = x.ndim < 2 or (x.ndim == 2 and 1 in x.shape)
    return square if is_vector else square.reshape(x.shape * 2)


@declare("diag_part", synonyms="DiagPart")
def diag_part(x: Array) -> Array:
    """The elements x[i, ..., i, ...], whose first half of indices equals the second."""
    require_rank(x, "x", 2, 4, 6)
    require(len(set(x.shape)) == 1, "x", f"expected equal sizes, got shape {x.shape}")
    half = x.ndim // 2
    return diagonal(x.reshape((len(x) ** half,) * 2)).reshape(x.shape[:half])


@declare("trace", dtypes=NUMERIC)
def trace(x: Array) -> Array:
    """The sum of each matrix's diagonal."""
    return numerics.reduce_sum(matrix_diag_part(x), [-1])


@declare(
    "matrix_band_part",
    synonyms="band_part",
    inputs="x | lower upper",
    iargs="| lower upper",
    in_place=True,
)
def matrix_band_part(x: Array, lower: int, upper: int) -> Array:
    """x with zeros beyond `lower` diagonals below the main one and `upper` above; -1 keeps all."""
    require_matrices(x)
    for name, count, size in (("lower", lower, x.shape[-2]), ("upper", upper, x.shape[-1])):
        require(count < size or not x.size, name, f"expected less than {size}, got {count}")
    lowest, highest = (np.inf if count < 0 else count for count in (lower, upper))
    return _kept(_within(x.shape, -lowest, highest), x)


@declare("triu", iargs="k")
def triu(x: Array, k: int = 0) -> Array:
    """x with zeros below diagonal `k`. A vector is first repeated as the rows of a square."""
    require_min_rank(x, "x")
    return _kept(_within(x.shape * 2, lowest=k), x)


@declare("triu_bp", iargs="k", dtypes=NUMERIC)
def triu_bp(x: Array, gradient: Array, k: int = 0) -> Array:
    """The gradient of `triu`. For a vector it is that of the square, as in ND4J."""
    require_shape(gradient, "gradient", triu(x).shape)
    return triu(gradient, k).astype(x.dtype)


def _square_by_default(named: Mapping[str, Any]) -> dict[str, Any]:
    return {"columns": named["rows"]} if named["columns"] is None else {}


@declare("tri", iargs="rows columns k", dargs="dtype", encode=_square_by_default)
def tri(rows: int, columns: int | None = None, k: int = 0, dtype: DType = _FLOAT32) -> Array:
    """Ones on and below diagonal `k`, and zeros above."""
    shape = rows, rows if columns is None else columns
    require_sizes(shape, "rows")
    return _within(shape, highest=k).astype(dtype)


def _dtype_from_targs(call: Arguments) -> dict[str, Any]:
    return {"dtype": int(call.targs[0])} if call.targs else {}


def _sizes_as_iargs(named: Mapping[str, Any]) -> dict[str, Any]:
    lists = named["rows"], named["columns"], named["batch_shape"]
    if any(map(is_opaque, lists)):
        return {"targs": [named["dtype"]]}
    sizes = tuple(size for each in lists for size in each)
    sizes = sizes if sizes[0] in _ORDERS else (_ORDERS[0], *sizes)
    return {"rows": sizes, "columns": (), "batch_shape": (), "targs": [named["dtype"]]}


@declare(
    "eye",
    inputs="| rows columns batch_shape",
    iargs="| *rows",
    decode=_dtype_from_targs,
    encode=_sizes_as_iargs,
)
def eye(rows: Ints, columns: Ints = (), batch_shape: Ints = (), dtype: DType = _FLOAT32) -> Array:
    """Identity matrices, square by default. The three sizes are read as one list."""
    sizes = (*rows, *columns, *batch_shape)
    sizes = sizes[1:] if sizes and sizes[0] in _ORDERS else sizes
    require(sizes, "rows", "a size is required", OpStatus.BAD_PARAMS)
    require_sizes(sizes, "rows")
    shape = (*sizes[2:], *(sizes * 2)[:2])
    return jnp.broadcast_to(_within(shape, 0, 0), shape).astype(dtype)


@declare("cross", dtypes=NUMERIC, widen=True)
def cross(x: Array, y: Array) -> Array:
    """The cross product of the vectors along the last axis."""
    require(x.shape[-1:] == (3,), "x", f"expected a last axis of 3, got shape {x.shape}")
    require_shape(y, "y", x.shape)
    return jnp.cross(x, y.astype(x.dtype))
