"""Factorisations by their properties, and on the matrices that are hard for them."""

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse_lowering.ops.linalg.schur import iterated_eig, iterated_schur
from tests.support.records import Draw
from tests.support.tolerances import FINITE_DIFFERENCE, assert_close


@pytest.fixture
def draw():
    return Draw("float64")


def cycle(size):
    """A matrix on which plain shifts make no progress."""
    return np.roll(np.eye(size), 1, axis=0)


def run(name, *inputs, **options):
    return [np.asarray(y) for y in of.execute(name, inputs, **options)]


def assert_orthonormal(q):
    products = q.conj().swapaxes(-1, -2) @ q
    np.testing.assert_allclose(products - np.eye(q.shape[-1]), 0, atol=1e-12)


@pytest.mark.parametrize("iargs", [[0, 1, 16], [1, 1, 16], [1, 1, 0]], ids=str)
@pytest.mark.parametrize("shape", [(2, 4, 4), (5, 3), (3, 5), (3, 1)], ids=str)
def test_svd_factors(draw, shape, iargs):
    rank = min(shape[-2:])
    for x in (draw(*shape), np.ones(shape), np.zeros(shape), 1e200 * draw(*shape)):
        s, u, v = run("svd", x, iargs=iargs)
        assert (u.shape[-1], v.shape[-1]) == (shape[-2:] if iargs[0] else (rank, rank))
        assert_orthonormal(u)
        assert_orthonormal(v)
        assert_close(s, np.linalg.svd(x, compute_uv=False))
        assert_close(u[..., :rank] * s[..., None, :] @ v[..., :rank].swapaxes(-1, -2), x)


def test_the_gradient_of_singular_vectors(draw):
    x, direction, step = draw(4, 3), draw(4, 3), 1e-6
    with jax.enable_x64(True):
        score = jax.jit(jax.value_and_grad(lambda x: sum((y**3).sum() for y in of.ops.svd(x))))
        difference = (score(x + step * direction)[0] - score(x - step * direction)[0]) / (2 * step)
        assert_close((score(x)[1] * direction).sum(), difference, FINITE_DIFFERENCE)


def test_full_qr_of_a_tall_matrix(draw):
    x = draw(5, 3)
    q, r = run("qr", x, bargs=[True])
    assert_orthonormal(q)
    assert_close(q @ np.triu(r), x)


@pytest.mark.parametrize("portable", [False, True])
def test_eigenvectors(draw, portable):
    for x in (draw(4, 4), cycle(4), np.eye(4), np.zeros((4, 4))):
        with jax.enable_x64(True):
            results = jax.jit(iterated_eig)(x) if portable else [y @ [1, 1j] for y in run("eig", x)]
        values, vectors = map(np.asarray, results)
        np.testing.assert_allclose(x @ vectors, vectors * values, atol=1e-12)
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1)
        np.testing.assert_allclose(np.poly(values), np.poly(x), atol=1e-12)


def test_the_portable_schur_form(draw):
    for x in (draw(12, 12), cycle(12), np.tril(np.ones((12, 12)))):
        with jax.enable_x64(True):
            t, q = map(np.asarray, jax.jit(iterated_schur)(x.astype(complex)))
        assert_orthonormal(q)
        np.testing.assert_allclose(q @ np.triu(t) @ q.conj().T, x, atol=1e-12)


@pytest.mark.parametrize("name", ["svd", "eig", "sqrtm"])
def test_iterative_ops_export_for_accelerators(name):
    with of.unchecked():
        export = jax.export.export(jax.jit(getattr(of.ops, name)), platforms=["cuda", "tpu"])
        assert "lapack" not in export(np.eye(3, dtype="float32")).mlir_module()


def test_the_root_of_a_singular_matrix():
    for x in (np.ones((3, 3)), np.diag([4.0, 0, 0]), np.zeros((3, 3))):
        (root,) = run("sqrtm", x)
        assert_close(root @ root, x)


def test_a_small_or_huge_determinant_is_no_obstacle():
    small = np.eye(40, dtype="float32") / 100
    assert_close(run("matrix_inverse", small)[0], 100 * np.eye(40))
    assert_close(run("logdet", small)[0], 40 * np.log(0.01))
    assert_close(run("log_matrix_determinant", 1e5 * small)[0], 40 * np.log(1000))


def test_singular_matrices():
    with pytest.raises(of.OpError, match="singular"):
        run("matrix_inverse", np.arange(1, 10).reshape(3, 3) / 10)
    assert run("log_matrix_determinant", np.ones((2, 2)))[0] == -np.inf


FACTORISING = ["lu", "qr", "cholesky", "logdet", "matrix_inverse", "matrix_determinant"]
SOLVING = ["solve", "triangular_solve", "lstsq", "solve_ls"]


@pytest.mark.parametrize("name", [*FACTORISING, "log_matrix_determinant", *SOLVING])
def test_nan_reaches_the_result_of_its_own_matrix_alone(name):
    x = np.stack([np.eye(3) + 1] * 2)
    x[0, 1, 1] = np.nan
    result = run(name, x, *[np.ones((2, 3, 1))] * (name in SOLVING))[0]
    assert np.isnan(result[0]).any()
    assert np.isfinite(result[1]).all()


def test_the_triangle_has_a_gradient_at_zero():
    assert_close(run("triu_bp", np.zeros((2, 2)), np.ones((2, 2)))[0], [[1, 1], [0, 1]])
