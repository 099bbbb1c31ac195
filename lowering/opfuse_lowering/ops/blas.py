"""Matrix and tensor products."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    FLOATS,
    NUMERIC,
    Arguments,
    Array,
    Ints,
    OpStatus,
    declare,
    declare_backprop,
    normalize_axis,
    require,
    require_rank,
    require_shape,
)
from opfuse_lowering.dtypes import accumulator
from opfuse_lowering.encoding import is_opaque
from opfuse_lowering.requirements import require_dtype, require_min_rank


def wide_product(x: Array, y: Array) -> Array:
    """x @ y, for operands of one dtype. Half precision comes out in float32."""
    return jnp.matmul(x, y, preferred_element_type=accumulator(x.dtype))


def _transposed(x: Array, wanted: bool) -> Array:
    return x.mT if wanted and x.ndim > 1 else x


def _scaled_sum(alpha: Any, product: Array, beta: Any, addend: Array | None) -> Array:
    """alpha * product + beta * addend. As in BLAS, a beta of 0 keeps out even NaN."""
    if not (isinstance(alpha, int | float) and alpha == 1):
        product = product * jnp.asarray(alpha).astype(product.dtype)
    if addend is None:
        return product
    require_shape(addend, "addend", product.shape)
    beta = jnp.asarray(beta).astype(product.dtype)
    return product + jnp.where(beta == 0, 0, beta * addend.astype(product.dtype))


def _output_as_addend(call: Arguments) -> dict[str, Any]:
    """The given output is read only if there is a beta to scale it."""
    return {"addend": call.outputs[0]} if call.outputs and any(call.targs[1:2]) else {}


@declare(
    "matmul",
    synonyms="dot gemm gemv mMul mmul",
    inputs="x y",
    iargs="transpose_x transpose_y transpose_result",
    targs="alpha beta",
    decode=_output_as_addend,
    dtypes=NUMERIC,
    constant_scalars={"alpha": lambda alpha: alpha == 1, "beta": lambda beta: beta == 0},
)
def matmul(
    x: Array,
    y: Array,
    transpose_x: bool = False,
    transpose_y: bool = False,
    transpose_result: bool = False,
    alpha: float = 1.0,
    beta: float = 0.0,
    addend: Array | None = None,
) -> Array:
    """alpha * x @ y + beta * addend, for vectors, matrices, or batches of matrices of one shape.
    Through `execute`, the addend is what the given output held."""
    require_min_rank(x, "x")
    require_min_rank(y, "y")
    left, right = _transposed(x, transpose_x), _transposed(y, transpose_y)
    fits = left.shape[-1] == right.shape[-2 if y.ndim > 1 else 0] and x.shape[:-2] == y.shape[:-2]
    note = " once transposed" * (transpose_x or transpose_y)
    require(fits, "y", f"shapes {left.shape} and {right.shape}{note} cannot be multiplied")
    dtype = jnp.result_type(x, y)
    product = wide_product(left.astype(dtype), right.astype(dtype))
    return _scaled_sum(alpha, _transposed(product, transpose_result), beta, addend).astype(dtype)


declare_backprop("matmul_bp", "matmul", wrt="x y", decode=None, dtypes=FLOATS)


def _counted_axes(call: Arguments) -> dict[str, Any]:
    """The iargs are two lists of axes, each led by its length."""
    named, rest = {}, list(call.iargs)
    for name in ("x_axes", "y_axes"):
        cause = f"expected a count and that many axes for each operand, got {list(call.iargs)}"
        require(rest and 0 <= rest[0] < len(rest), "iargs", cause, OpStatus.BAD_PARAMS)
        named[name], rest = rest[1 : int(rest[0]) + 1], rest[int(rest[0]) + 1 :]
    return named


def _with_counts(named: Mapping[str, Any]) -> dict[str, Any]:
    lists = named["x_axes"], named["y_axes"]
    if any(map(is_opaque, lists)):
        return {}
    return {"iargs": [entry for axes in lists for entry in (len(axes), *axes)]}


@declare(
    "tensormmul", synonyms="tensordot", decode=_counted_axes, encode=_with_counts, dtypes=NUMERIC
)
def tensormmul(x: Array, y: Array, x_axes: Ints = (-1,), y_axes: Ints = (0,)) -> Array:
    """The sum of products over each pair of axes. The other axes of x come first, then y's."""
    require_dtype(y, "y", x)
    left, right = _distinct_axes(x, x_axes, "x_axes"), _distinct_axes(y, y_axes, "y_axes")
    cause = f"axes {x_axes} of {x.shape} and {y_axes} of {y.shape} differ in number or length"
    require([x.shape[axis] for axis in left] == [y.shape[axis] for axis in right], "y", cause)
    numbers = ((left, right), ((), ()))
    return lax.dot_general(x, y, numbers, preferred_element_type=accumulator(x.dtype)).astype(
        x.dtype
    )


def _distinct_axes(x: Array, axes: Ints, argument: str) -> Ints:
    normalized = tuple(normalize_axis(axis, x.ndim, argument) for axis in axes)
    require(len(set(normalized)) == len(axes), argument, f"{axes} names an axis twice")
    return normalized


declare_backprop("tensormmul_bp", "tensormmul", dtypes=FLOATS)


@declare("axpy", inputs="x y alpha", targs="alpha", dtypes=FLOATS)
def axpy(x: Array, y: Array, alpha: float = 1.0) -> Array:
    """x + alpha * y. Despite the name, it is the second operand that ND4J scales."""
    require_shape(y, "y", x.shape)
    require_dtype(y, "y", x)
    return (x + alpha * y.astype(accumulator(y.dtype))).astype(x.dtype)


def _gemm_call(call: Arguments) -> dict[str, Any]:
    """The iargs are two transposition flags, m, n, k, three leading dimensions and the count.

    Whatever the flags, A must be m by k and B k by n: with the leading dimensions they only tell
    BLAS how each buffer is laid out, which here is no concern of the caller's.
    """
    cause = f"expected transposition flags of 0, 1, 111 or 112, got {list(call.iargs[:2])}"
    require(set(call.iargs[:2]) <= {0, 1, 111, 112}, "iargs", cause)
    count, matrices = call.iargs[8], call.inputs[2:]
    cause = f"expected {count} left and {count} right matrices, got {len(matrices)} in all"
    require(len(matrices) == 2 * count, "matrices", cause)
    accumulates = len(call.outputs) == count
    return {"matrices": (*matrices, *call.outputs), "accumulate": True} if accumulates else {}


def _gemm_iargs(named: Mapping[str, Any]) -> dict[str, Any]:
    matrices = named["matrices"]
    (m, k), (_, n) = matrices[0].shape, matrices[len(matrices) // (2 + named["accumulate"])].shape
    return {"sizes": (m, n, k), "iargs": (0, 0, m, n, k, m, k, m, len(matrices) // 2)}


@declare(
    "batched_gemm",
    inputs="alphas betas *matrices",
    iargs="_:2 sizes:3 _:4 |",
    decode=_gemm_call,
    encode=_gemm_iargs,
    dtypes=FLOATS,
)
def batched_gemm(
    alphas: Array,
    betas: Array,
    *matrices: Array,
    accumulate: bool = False,
    sizes: Ints = (),
) -> tuple[Array, ...]:
    """alphas[i] * A[i] @ B[i], for `matrices` that list each A and then each B.
    With `accumulate`, each C follows, and betas[i] * C[i] is added."""
    count, spare = divmod(len(matrices), 2 + accumulate)
    cause = f"expected {2 + accumulate} for each product, got {len(matrices)}"
    require(count and not spare, "matrices", cause)
    for name, factors in (("alphas", alphas), ("betas", betas)):
        require(factors.size >= count, name, f"expected {count} values, got {factors.size}")
        require_dtype(factors, name, alphas)
    for matrix in matrices:
        require_rank(matrix, "matrices", 2)
        require_dtype(matrix, "matrices", alphas)
    m, n, k = sizes or (matrices[0].shape[0], matrices[count].shape[1], matrices[0].shape[1])

    def product(index: int) -> Array:
        a, b, *addend = matrices[index::count]
        require_shape(a, "matrices", (m, k))
        require_shape(b, "matrices", (k, n))
        alpha, beta = alphas.ravel()[index], betas.ravel()[index]
        return _scaled_sum(alpha, wide_product(a, b), beta, next(iter(addend), None))

    return tuple(product(index).astype(alphas.dtype) for index in range(count))
