import numpy as np

from tests.support.differences import difference
from tests.support.records import FLOAT_DTYPES, Sample, record, record_backprop

difference(
    "`matmul` of two dtypes, or over an inner length of 0",
    nd4j="It infers the result's shape and dtype, then fails.",
    ours="The operands are promoted, and an empty sum is 0.",
)


def matmul(x, y, transpose_x, transpose_y, transpose_result, alpha):
    def turned(a, wanted):
        return np.swapaxes(a, -1, -2) if wanted and a.ndim > 1 else a

    product = turned(turned(x, transpose_x) @ turned(y, transpose_y), transpose_result)
    return product * product.dtype.type(alpha)


def matrices(draw):
    return [
        Sample([draw(draw.n, 4), draw(4, 2)]),
        Sample([draw(4, 3), draw(2, 4)], iargs=[1, 1, 0], targs=[2.5, 0.0]),
        Sample([draw(2, 3, 4), draw(2, 5, 4)], iargs=[0, 1, 1]),
    ]


def vectors(draw):
    return [
        Sample([draw(4), draw(4)]),
        Sample([draw(3, 4), draw(3)], iargs=[1]),
        Sample([draw(4), draw(4, 2)]),
    ]


record(
    "matmul",
    matmul,
    lambda draw: matrices(draw) + vectors(draw),
    bad=lambda draw: [
        Sample([draw(2, 3), draw(2, 3)], error=r"y: shapes \(2, 3\) and \(2, 3\) cannot be"),
        Sample([draw(2, 2, 3), draw(3, 2)], error="cannot be multiplied"),
        Sample([draw(1, 2, 3), draw(2, 3, 2)], error="cannot be multiplied"),
        Sample([draw(), draw(2)], error="x: expected rank 1 or more"),
    ],
    dtypes=(*FLOAT_DTYPES, "int32", "int64", "uint8"),
)

VECTOR_GRADIENTS = difference(
    "`matmul_bp` with a vector operand",
    nd4j="It fails, since the gradient needs an outer product.",
    ours="The gradient.",
)
record_backprop(
    "matmul_bp",
    samples=lambda draw: [
        Sample([draw(draw.n, 4), draw(4, 2), draw(draw.n, 2)]),
        Sample([draw(4, 3), draw(2, 4), draw(3, 2)], iargs=[1, 1, 0], targs=[2.5, 0.0]),
        Sample([draw(2, 3, 4), draw(2, 5, 4), draw(2, 5, 3)], iargs=[0, 1, 1]),
        Sample([draw(3, 4), draw(4), draw(3)], nd4j_differs=VECTOR_GRADIENTS),
    ],
)

record(
    "tensormmul",
    lambda x, y, x_axes, y_axes: np.tensordot(x, y, (x_axes, y_axes)),
    lambda draw: [
        Sample([draw(draw.n, 2, 4), draw(5, 2, 4)], iargs=[2, 1, 2, 2, 1, 2]),
        Sample([draw(2, 3, 4), draw(4, 5, 2)], iargs=[2, -1, 0, 2, 0, 2]),
        Sample([draw(2, 3), draw(2, 3)], iargs=[2, 0, 1, 2, 0, 1]),
        Sample([draw(2), draw(3)], iargs=[0, 0]),
    ],
    bad=lambda draw: [
        Sample([draw(2, 3), draw(2, 3)], iargs=[1, 1, 1, 0], error="differ in number or length"),
        Sample([draw(2, 2), draw(2, 2)], iargs=[2, 0, 0, 2, 0, 1], error="names an axis twice"),
        Sample([draw(2, 2), draw(2, 2)], error="iargs: expected a count"),
        Sample(
            [draw(2), draw.ints(2)], iargs=[1, 0, 1, 0], error="y: expected the first operand's"
        ),
    ],
)

record_backprop(
    "tensormmul_bp",
    samples=lambda draw: [
        Sample([draw(draw.n, 2, 4), draw(5, 2, 4), draw(draw.n, 5)], iargs=[2, 1, 2, 2, 1, 2]),
        Sample([draw(2, 3), draw(2, 3), draw()], iargs=[2, 0, 1, 2, 0, 1]),
        Sample([draw(2, 3, 4), draw(4, 5), draw(2, 3, 5)], [1, 2, 1, 0]),
    ],
)

ALPHA_INPUT = difference(
    "A third input to `axpy`",
    nd4j="It checks that this is a scalar, then uses an alpha of 1.",
    ours="It is alpha.",
)
record(
    "axpy",
    lambda x, y, alpha: x + alpha * y,
    lambda draw: [
        Sample([draw(draw.n, 2), draw(draw.n, 2)], targs=[1.5]),
        Sample([draw(3), draw(3)]),
        Sample([draw(3), draw(3), draw()], nd4j_differs=ALPHA_INPUT),
    ],
    bad=lambda draw: [Sample([draw(2, 3), draw(3)], error=r"y: expected shape \(2, 3\)")],
)

BUFFER_ORDER = difference(
    "The transposition flags of `batched_gemm`",
    nd4j="BLAS reads the raw buffers, so the result is A @ B only if the flags and leading "
    "dimensions match each operand's order: 111 for column-major, 112 for row-major.",
    ours="Arrays have no order, and the result is always A @ B.",
)


def batched_gemm(alphas, betas, *matrices):
    left, right = matrices[: len(matrices) // 2], matrices[len(matrices) // 2 :]
    return [alpha * (a @ b) for alpha, a, b in zip(alphas, left, right, strict=True)]


def gemm_call(draw, m, flags=(112, 112), count=2, k=4, **details):
    operands = [draw(2), np.zeros(2, draw.dtype), draw(m, 4), draw(m, 4), draw(4, 2), draw(4, 2)]
    return Sample(operands, iargs=[*flags, m, 2, k, 4, 2, m, count], **details)


record(
    "batched_gemm",
    batched_gemm,
    lambda draw: [gemm_call(draw, draw.n), gemm_call(draw, 3, (0, 0), nd4j_differs=BUFFER_ORDER)],
    bad=lambda draw: [
        gemm_call(draw, 3, (7, 0), error="expected transposition flags"),
        gemm_call(draw, 3, count=3, error="expected 3 left and 3 right matrices"),
        gemm_call(draw, 3, k=5, error=r"expected shape \(3, 5\)"),
    ],
)
