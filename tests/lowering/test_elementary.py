"""The vectorised elementary functions against NumPy's, on both sides of their threshold."""

import itertools

import jax
import numpy as np
import pytest
import scipy.special

import opfuse as of
from opfuse_lowering.elementary import MIN_SIZE

UFUNCS = np.sin, np.cos, np.tan, np.arctan, np.arcsin, np.arccos, np.arctan2, np.power, np.fmod
MAX_ULPS = 4


def special_values(dtype):
    info = np.finfo(dtype)
    magnitudes = [0, 0.5, 1, 2, 3, np.pi, 1e10, info.max, info.tiny, np.inf, np.nan]
    return np.array([sign * x for x in magnitudes for sign in (1.0, -1.0)], dtype)


def operands(kind, dtype, size):
    rng = np.random.default_rng(0)
    if kind == "moderate":
        return rng.normal(0, 2, (2, size)).astype(dtype)
    if kind == "any bits":
        drawn = np.frombuffer(rng.bytes(2 * size * dtype.itemsize), dtype).reshape(2, size)
        return np.where(np.abs(drawn) < np.finfo(dtype).tiny, 1, drawn)
    values = special_values(dtype)
    if kind == "special, moderate":  # with no huge quotient, which sends `fmod` the slow way
        values = values[np.isnan(values) | (values == 0) | (np.abs(np.abs(values) - 2) < 2)]
    return np.resize(list(itertools.product(values, values)), (size, 2)).T


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
@pytest.mark.parametrize("dtype", [np.dtype("float32"), np.dtype("float64")], ids=str)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_accuracy_and_special_values(ufunc, dtype):
    for kind in ("moderate", "any bits", "special", "special, moderate"):
        arrays = operands(kind, dtype, 16 * MIN_SIZE)[: ufunc.nin]
        actual = np.asarray(ufunc(*map(of.array, arrays)))
        expected = ufunc(*arrays.astype(np.longdouble)).astype(dtype)
        flushes = (np.abs(expected) <= np.finfo(dtype).tiny) & (expected != 0)
        is_plain = np.isfinite(expected) & (expected != 0) & ~flushes
        ulps = 0 if ufunc is np.fmod else MAX_ULPS
        np.testing.assert_array_max_ulp(actual[is_plain], expected[is_plain], ulps)
        exact = ~is_plain & ~flushes
        np.testing.assert_array_equal(actual[exact], expected[exact])
        assert (np.signbit(actual) == np.signbit(expected))[expected == 0].all()


@pytest.mark.parametrize("size", [MIN_SIZE - 1, MIN_SIZE])
def test_whole_powers_are_exact(size):
    base, exponent = np.resize(list(itertools.product(range(-7, 8), range(9))), (size, 2)).T
    result = of.ops.Pow(base.astype(np.float32), exponent.astype(np.float32))
    np.testing.assert_array_equal(result, base**exponent)


@pytest.mark.parametrize("size", [MIN_SIZE - 1, MIN_SIZE])
def test_remainders_of_near_multiples_are_exact(size):
    rng = np.random.default_rng(1)
    y = rng.uniform(0.1, 2, size)
    x = y * rng.integers(-(2**24), 2**24, size)
    np.testing.assert_array_equal(of.array(x) % y, x % y)


@pytest.mark.needs("kernel counts")
@pytest.mark.parametrize(("size", "is_scalar"), [(MIN_SIZE - 1, True), (MIN_SIZE, False)])
def test_a_large_power_does_not_call_the_scalar_function(size, is_scalar):
    x = of.ones(size, "float32")
    assert ("power(" in of.explain(lambda x: x**x, x).hlo) == is_scalar


def test_second_derivative_and_export():
    x = np.linspace(-9, 9, MIN_SIZE, dtype=np.float32)
    with jax.enable_x64(True):
        slope = jax.grad(lambda x: of.ops.sin(x).sum())
        curvature = jax.jit(jax.grad(lambda x: slope(x).sum()))
        exported = jax.export.export(curvature, platforms=["cpu", "cuda"])(x)
        np.testing.assert_allclose(exported.call(x), -np.sin(x), atol=1e-6)


@pytest.mark.parametrize("size", [MIN_SIZE - 1, MIN_SIZE])
def test_a_constant_operand_adds_nothing_to_a_forward_derivative(size):
    x, y = np.full(size, -2e30, np.float32), np.full(size, 3e-20, np.float32)
    with jax.enable_x64(True):
        _, tangent = jax.jvp(lambda x: of.ops.fmod(x, y), (x,), (np.ones_like(x),))
    np.testing.assert_array_equal(tangent, 1)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-7)])
def test_betainc_from_tiny_shapes_to_huge_ones(dtype, tolerance):
    shapes = [1e-3, 0.5, 1, 7, 300, 1e5, 1e7]
    points = [0, 1e-9, 0.2, 0.4999, 0.5, 0.93, 1]
    arrays = np.array(list(itertools.product(shapes, shapes, points)), dtype).T
    expected = scipy.special.betainc(*arrays.astype(np.float64))
    np.testing.assert_allclose(of.ops.betainc(*arrays), expected, tolerance, 1e-37)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-9)])
@pytest.mark.parametrize(("name", "model"), [("igamma", "gammainc"), ("igammac", "gammaincc")])
def test_igamma_from_tiny_shapes_to_huge_ones(name, model, dtype, tolerance):
    shapes = np.array([9e-6, 1e-4, 0.5, 1, 7, 14.9, 15, 499, 500, 9999, 1e4, 1e5])[:, None]
    around = np.abs(shapes + np.linspace(-8, 8, 33) * np.sqrt(shapes + 1))
    edges = [0, 1e-30, 1e-3, 1, 40, 1e7, 1e30, np.inf, np.nan, -1]
    for a, x in (shapes, around), (np.append(shapes, edges)[:, None], np.array(edges)):
        a, x = a.astype(dtype), x.astype(dtype)
        expected = getattr(scipy.special, model)(a.astype(np.float64), x.astype(np.float64))
        np.testing.assert_allclose(getattr(of.ops, name)(a, x), expected, tolerance, 1e-37)
