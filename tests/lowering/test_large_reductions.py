"""Large reductions run in blocks. Each shape here takes another of those paths."""

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse_lowering.fused_reduction import MIN_SIZE

CASES = [
    ((1023, 1024), 1),  # just too small
    ((1024, 1024), 1),
    ((1024, 1024), 0),
    ((1031, 1031), 0),  # no block divides it
    ((MIN_SIZE,), 0),
    ((1048583,), 0),  # a prime
    ((3, 400_000), 0),
    ((64, 128, 130), (0, 1)),
]


@pytest.mark.parametrize(("shape", "axis"), CASES)
def test_sums_and_extrema(shape, axis):
    data = np.random.default_rng(0).uniform(1, 2, shape).astype(np.float32)
    reduce = of.jit(lambda x: (x.sum(axis), x.max(axis), x.min(axis)))
    for special in (1.5, np.nan, np.inf):
        data.flat[-2] = special
        expected = data.sum(axis, np.float64), data.max(axis), data.min(axis)
        for actual, wanted in zip(reduce(data), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=2e-6)


def test_a_large_sum_has_a_gradient_and_exports():
    x = np.ones((1024, 1024), np.float32)
    total = jax.jit(lambda x: of.ops.reduce_sum(of.ops.multiply(x, x)))
    assert (jax.grad(total)(x) == 2).all()
    assert jax.export.export(total, platforms=("cpu", "cuda", "tpu"))(x).call(x) == x.size


def test_a_large_sum_stores_no_operand():
    x = of.ones((2048, 2048), "float32") * 2
    explanation = of.explain(lambda x: np.where(x > 1, x, -x).sum(axis=1), x)
    assert max(kernel.bytes_written for kernel in explanation.kernels) < x.nbytes / 8


@pytest.mark.parametrize("length", [31, 32, 5000])
def test_argmax_takes_the_first_tie_or_nan(length):
    data = np.random.default_rng(0).integers(3, size=(4, length)).astype(np.float32)
    data[1, [5, 9]], data[2] = np.nan, -np.inf
    for name in ("argmax", "argmin"):
        expected = getattr(data, name)(1)
        np.testing.assert_array_equal(getattr(of.ops, name)(data, 1), expected, strict=True)
        np.testing.assert_array_equal(getattr(of.array(data.T), name)(0), expected, strict=True)


@pytest.mark.parametrize("size", [MIN_SIZE - 1024, MIN_SIZE])
def test_gradients_that_sum_their_tangents(size):
    x = np.random.default_rng(0).permutation(size).astype(np.float32).reshape(-1, 1, 32, 32)
    images = np.ones((len(x), 1, 1, 1), np.float32)
    by_max = of.ops.reduce_max_bp(x, images, axis=(2, 3), keepdims=True)
    np.testing.assert_array_equal(by_max, x == x.max((2, 3), keepdims=True))
    np.testing.assert_array_equal(
        of.ops.avgpool2d_bp(x, images, (32, 32)), np.full(x.shape, 2**-10)
    )
    windows = np.ones((len(x), 1, 16, 16), np.float32)
    assert np.asarray(of.ops.maxpool2d_bp(x, windows, (2, 2))).sum() == windows.size


@pytest.mark.parametrize("lines", [127, 128])
def test_running_sums_of_many_lines_gather_no_rounding(lines):
    x = np.full((8192, lines), 0.1, np.float32)
    np.testing.assert_allclose(of.ops.cumsum(x, 0), x.cumsum(0, dtype=np.float64), 1e-6)
