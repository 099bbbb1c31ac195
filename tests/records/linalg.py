import numpy as np
import scipy.linalg

from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, FLOAT_DTYPES, NUMERIC_DTYPES, Sample, record

LENIENT = difference(
    "`triu`, `trace`, `matrix_diag`, `matrix_band_part` and `cholesky`",
    nd4j="Refuses integers in `triu`, `trace` and `matrix_band_part`, a vector of one element "
    "in `matrix_diag`, a band of "
    "-1 on an axis of length 1, and any asymmetry at all in `cholesky` and `logdet`.",
    ours="Takes them all, and asymmetry up to 1e-5 of the diagonal, which rounding leaves.",
    ops="triu trace matrix_band_part",
    dtypes=("int32", "int64", "bool"),
)
SPREAD = {"nonfinite": "how far a NaN spreads depends on the factorisation; see test_linalg.py"}


def calls(*shapes, **arguments):
    """One-input calls. The first shape gains a batch."""
    return lambda draw: [
        Sample([draw(*shape)], **arguments) for shape in [(draw.n, *shapes[0]), *shapes[1:]]
    ]


def refused(*shapes, error, **arguments):
    return lambda draw: [Sample([draw(*shape) for shape in shapes], error=error, **arguments)]


def each(function, *arrays):
    """`function` of each matrix, through a batch that may be empty."""
    batch = arrays[0].shape[:-2]
    like = function(*(np.eye(*x.shape[-2:]) for x in arrays))
    results = [function(*(x[index] for x in arrays)) for index in np.ndindex(batch)]
    return [
        np.array([result[i] for result in results], y.dtype).reshape(batch + y.shape)
        for i, y in enumerate(like)
    ]


def set_diag(x, values):
    result, index = x.copy(), np.arange(values.shape[-1])
    result[..., index, index] = values
    return result


def diag(x):
    square = np.diag(x.ravel())
    return (
        square.reshape(x.shape * 2)
        if x.ndim == 3 or min(x.shape * (x.ndim - 1) or [1]) > 1
        else square
    )


def band_part(x, lower, upper):
    x = np.triu(x, -lower) if lower >= 0 else x
    return np.tril(x, upper) if upper >= 0 else x


def eye(rows, columns, batch_shape, dtype):
    sizes = [size for size in (*rows, *columns, *batch_shape) if size >= 0]
    return np.tile(np.eye(*sizes[:2], dtype=dtype), (*sizes[2:], 1, 1))


def ints(*values):
    return np.array(values, "int32")


NOT_MATRIX = refused((3,), error="x: expected rank 2 or more")
NOT_SQUARE = refused((2, 3), error="x: expected square matrices")
ANY_DTYPE = {"dtypes": ALL_DTYPES}

record(
    "matrix_diag",
    lambda x: set_diag(np.zeros((*x.shape, x.shape[-1]), x.dtype), x),
    calls((4,), (2,)),
    bad=refused((), error="got a scalar"),
    **ANY_DTYPE,
)
record(
    "matrix_diag_part",
    lambda x: np.diagonal(x, 0, -2, -1),
    calls((3, 4), (4, 2)),
    bad=NOT_MATRIX,
    **ANY_DTYPE,
)
record(
    "matrix_set_diag",
    set_diag,
    lambda draw: [Sample([draw(draw.n, 2, 4), draw(draw.n, 2)]), Sample([draw(4, 3), draw(3)])],
    bad=refused((2, 4), (4,), error=r"values: expected shape \(2,\)"),
    **ANY_DTYPE,
)
record(
    "diag",
    diag,
    lambda draw: [Sample([draw(*shape)]) for shape in [(min(draw.n, 70),), (2, 3), (3, 1), ()]],
    bad=refused((2, 2, 2, 2), error="x: expected rank"),
    **ANY_DTYPE,
)
record(
    "diag_part",
    lambda x: np.einsum("ii->i" if x.ndim == 2 else "ijij->ij", x),
    lambda draw: [Sample([draw(*[min(draw.n, 70)] * 2)]), Sample([draw(2, 2, 2, 2)])],
    bad=refused((2, 3), error="x: expected equal sizes"),
    **ANY_DTYPE,
)
record(
    "trace",
    lambda x: np.trace(x, 0, -2, -1, x.dtype),
    calls((3, 4), (4, 2)),
    bad=NOT_MATRIX,
    dtypes=NUMERIC_DTYPES,
)
record(
    "matrix_band_part",
    band_part,
    lambda draw: [
        Sample([draw(draw.n, 4, 5)], iargs=[1, 2]),
        Sample([draw(4, 3), np.array(-1), np.array(0)]),
        Sample([draw(1, 3)], iargs=[-1, 1], nd4j_differs=LENIENT),
    ],
    bad=lambda draw: [
        Sample([draw(3, 3)], iargs=[0, 3], error="upper: expected less than 3"),
        Sample([draw(3, 3)], iargs=[0], error="upper: a value is required"),
    ],
    dtypes=NUMERIC_DTYPES,
)
record(
    "triu",
    lambda x, k: np.triu(x, k),
    lambda draw: [*calls((3, 4), (4,))(draw), Sample([draw(4, 3)], iargs=[-1])],
    bad=refused((), error="got a scalar"),
    **ANY_DTYPE,
)
TRIANGLE = difference(
    "`triu_bp`",
    nd4j="Gives 0 wherever x is 0. For a vector x it gave a square before 1.0.0-M2.1, which gives "
    "a vector.",
    ours="Passes the gradient for the whole triangle, and gives the square.",
)
record(
    "triu_bp",
    lambda x, gradient, k: np.triu(gradient, k),
    lambda draw: [
        Sample([draw(draw.n, 3, 4), draw(draw.n, 3, 4)], iargs=[1]),
        Sample([draw(3), draw(3, 3)], nd4j_differs=TRIANGLE),
    ],
)
record(
    "tri",
    lambda rows, columns, k, dtype: np.tri(rows, columns, k, dtype),
    lambda draw: [Sample([], [draw.n, 4, -1], dargs=[draw.dtype]), Sample([], [3])],
    bad=refused(error="iargs: expected at least 1"),
    dtypes=NUMERIC_DTYPES,
)
record(
    "eye",
    eye,
    lambda draw: [
        Sample([], [-99, 3, 4, draw.n], [6.0]),
        Sample([], [3]),
        Sample([ints(2), ints(3), ints(2, 1)]),
    ],
    bad=refused(iargs=[-99], error="rows: a size is required"),
    dtypes=("float64",),
)
record(
    "cross",
    np.cross,
    lambda draw: [Sample([draw(*shape), draw(*shape)]) for shape in [(draw.n, 3), (3,)]],
    bad=refused((2,), (2,), error="x: expected a last axis of 3"),
    dtypes=(*FLOAT_DTYPES, "int32", "int64"),
)


def dominant(draw, *shape):
    """Well-conditioned matrices, with eigenvalues in the right half-plane."""
    return (draw(*shape, low=-1, high=1) + 4 * np.eye(*shape[-2:])).astype(draw.dtype)


def regular(draw, *shape):
    """Well-conditioned matrices that need pivoting."""
    return dominant(draw, *shape)[..., ::-1, :].copy()


def definite(draw, *shape):
    x = dominant(draw, *shape)
    return x + x.swapaxes(-1, -2)


def squares(kind):
    return lambda draw: [Sample([kind(draw, *shape)]) for shape in [(draw.n, 3, 3), (4, 4)]]


def bad_matrices(*cases):
    return lambda draw: [
        *NOT_SQUARE(draw),
        *(Sample([np.array(rows, draw.dtype)], error=error) for rows, error in cases),
    ]


def lu(x):
    order, lower, upper = scipy.linalg.lu(x, p_indices=True)
    return np.tril(lower, -1) + upper, np.argsort(order)


def qr(x, full):
    """Reflections that turn each column to the side of x's own diagonal."""
    q, r = np.eye(len(x)), x
    for k in range(min(len(x) - 1, x.shape[1])):
        normal = np.where(np.arange(len(x)) >= k, r[:, k], 0)
        normal[k] -= np.linalg.norm(normal) * (1 if x[k, k] > 0 else -1)
        mirror = np.eye(len(x)) - 2 * np.outer(normal, normal) / max(normal @ normal, 1e-300)
        q, r = q @ mirror, mirror @ r
    rank = None if full else min(x.shape)
    return q[:, :rank], r[:rank]


difference(
    "`matrix_inverse`, `cholesky` and `logdet` of small values",
    nd4j="Refuses any matrix whose determinant is below 1e-6, such as `0.01 * eye(4)`.",
    ours="Refuses only a matrix that is also singular to rounding, or not positive definite.",
)
difference(
    "`log_matrix_determinant` of a singular matrix", nd4j="Gives 0.", ours="Gives minus infinity."
)
WIDE_QR = difference(
    "`qr` of a matrix that is not square",
    nd4j="For a wide matrix, the reduced Q and R are too large and hold stray values.",
    ours="They have the shapes that NumPy gives. For a tall matrix, the further columns of the "
    "full Q are another basis of the same space.",
)
NOT_DEFINITE = bad_matrices(
    ([[2, 1], [0, 2]], "not symmetric"), ([[1, 2], [2, 1]], "not positive definite")
)

record(
    "lu",
    lambda x: each(lu, x),
    lambda draw: [*squares(regular)(draw), Sample([regular(draw, 2, 2)], iargs=[10])],
    bad=bad_matrices(([[0, 1], [0, 2]], "x: a matrix is singular")),
    gaps=SPREAD,
)
record("matrix_determinant", np.linalg.det, squares(regular), bad=NOT_SQUARE, gaps=SPREAD)
record(
    "log_matrix_determinant",
    lambda x: np.linalg.slogdet(x)[1],
    squares(regular),
    bad=NOT_SQUARE,
    gaps=SPREAD,
)
record(
    "matrix_inverse",
    np.linalg.inv,
    squares(regular),
    bad=bad_matrices(([[1, 2], [2, 4]], "x: a matrix is singular")),
    gaps=SPREAD,
)
record(
    "cholesky", lambda x: np.linalg.cholesky(x), squares(definite), bad=NOT_DEFINITE, gaps=SPREAD
)
record(
    "logdet", lambda x: np.log(np.linalg.det(x)), squares(definite), bad=NOT_DEFINITE, gaps=SPREAD
)
record(
    "qr",
    lambda x, full_matrices: each(lambda matrix: qr(matrix, full_matrices), x),
    lambda draw: [
        Sample([regular(draw, draw.n, 3, 3)]),
        Sample([draw(5, 3)]),
        Sample([draw(4, 4)], bargs=[True]),
        Sample([draw(2, 4)], bargs=[True]),
        Sample([draw(2, 4)], nd4j_differs=WIDE_QR),
    ],
    bad=NOT_MATRIX,
    gaps=SPREAD,
)


def systems(kind, *options):
    return lambda draw: [
        Sample([kind(draw, draw.n, 3, 3), draw(draw.n, 3, 2)]),
        *(Sample([kind(draw, 4, 4), draw(4, 1)], bargs=bargs) for bargs in options),
    ]


def solve(a, b, adjoint):
    return np.linalg.solve(a.swapaxes(-1, -2) if adjoint else a, b)


def lstsq(a, b, l2_regularizer, fast):
    rows, columns = a.shape[-2:]
    if not fast:
        return np.linalg.pinv(a * (np.arange(columns) < rows)) @ b
    damping = np.broadcast_to(
        l2_regularizer**0.5 * np.eye(columns), (*a.shape[:-2], columns, columns)
    )
    return np.linalg.pinv(np.concatenate([a, damping], axis=-2))[..., :rows] @ b


LEAST_SQUARES = difference(
    "`lstsq` and `solve_ls`",
    nd4j="Fails on a tall matrix unless `fast`, gives NaN for a wide one if `fast` with no "
    "regulariser, and gives an array of rank 0 for empty input.",
    ours="Solves both, the second with the least norm, and keeps an empty result's shape.",
)


def least_squares_calls(draw):
    return [
        Sample([dominant(draw, draw.n, 4, 3), draw(draw.n, 4, 2)], targs=[0.5]),
        Sample([dominant(draw, 2, 3), draw(2, 1)], targs=[2.0]),
        Sample([regular(draw, 3, 3), draw(3, 2)], targs=[0.5], bargs=[False]),
        Sample([dominant(draw, 2, 3), draw(2, 1)], bargs=[False]),
        Sample([dominant(draw, 2, 3), draw(2, 1)], nd4j_differs=LEAST_SQUARES),
        Sample([dominant(draw, 4, 2), draw(4, 1)], bargs=[False], nd4j_differs=LEAST_SQUARES),
    ]


SOLVING = {"bad": refused((3, 3), (2, 1), error="b: expected the batch and rows"), "gaps": SPREAD}
record("solve", solve, systems(regular, [True]), **SOLVING)
record(
    "triangular_solve",
    lambda a, b, lower, adjoint: solve(np.tril(a) if lower else np.triu(a), b, adjoint),
    systems(dominant, [False], [True, True], [False, True]),
    **SOLVING,
)
record("lstsq", lstsq, least_squares_calls, **SOLVING)
record("solve_ls", lstsq, least_squares_calls, **SOLVING)


def or_nan(function):
    """`function` of a matrix, or NaN if that is not finite."""

    def guarded(x):
        finite = np.isfinite(x).all()
        return [y if finite else y * np.nan for y in function(x if finite else np.eye(*x.shape))]

    return guarded


difference(
    "`svd` of a matrix with at least as many columns as its third argument",
    nd4j="Divides and conquers by a method of its own.",
    ours="Uses the platform's library, so a pair of singular vectors may have the other sign.",
)
difference(
    "`eig`",
    nd4j="Scales each eigenvector to length 1 by its own phase.",
    ours="The eigenvalues may come in another order, and the vectors with another sign or phase.",
    ops="eig",
)
ROOT_FAILS = difference(
    "`sqrtm`",
    nd4j="Fails or crashes on some matrices of three or more rows that have a root.",
    ours="Gives the root.",
)
# Singular vectors are unique only up to sign, so they are tested by their properties.
record(
    "svd",
    lambda x: each(or_nan(lambda matrix: [scipy.linalg.svdvals(matrix)]), x),
    calls((4, 3), (2, 5), iargs=[0, 0, 16]),
    bad=refused((3, 3), iargs=[0, 1], error="iargs: expected at least 3"),
)
record(
    "eig",
    or_nan(lambda x: [np.stack([y.real, y.imag], axis=-1) for y in np.linalg.eig(x)]),
    lambda draw: [
        Sample(
            [
                np.triu(draw(*[min(draw.n, 6)] * 2)) / 4
                + np.diag(np.arange(min(draw.n, 6), dtype=draw.dtype) * 2)
            ]
        )
    ],
    bad=NOT_SQUARE,
    dtypes=("float32", "float64"),
    gaps={"gradient": "eigenvectors have no derivative, as in ND4J"},
)
record(
    "sqrtm",
    lambda x: each(or_nan(lambda matrix: [scipy.linalg.sqrtm(matrix)]), x),
    lambda draw: [
        Sample([dominant(draw, draw.n, 4, 4)], nd4j_differs=ROOT_FAILS),
        Sample([dominant(draw, 3, 2, 2)]),
    ],
    bad=bad_matrices(([[-1, 0], [0, 1]], "no real principal root")),
)
