"""Ops that sort, on both sides of the size from which NumPy does it."""

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse_lowering.ordering import MIN_LIBRARY_SIZE

SIZES = [MIN_LIBRARY_SIZE - 8, MIN_LIBRARY_SIZE]
DTYPES = ["float32", "float64", "float16", "int8", "int32", "int64", "uint64"]


def with_ties(size, dtype):
    x = np.random.default_rng(0).integers(-50, 50, size).astype(dtype)
    if x.dtype.kind == "f":
        x[:6] = np.nan, -0.0, np.inf, -np.nan, -np.inf, 0.0
    return x


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_sorts_are_stable_and_put_nan_last(size, dtype):
    x = with_ties(size, dtype).reshape(8, -1)
    np.testing.assert_array_equal(np.argsort(of.array(x)), np.argsort(x, stable=True))
    np.testing.assert_array_equal(np.sort(of.array(x), axis=0), np.sort(x, axis=0))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("rows", [8, -1], ids=["long rows", "short rows"])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_nth_element(size, rows, dtype):
    x = with_ties(size, dtype).reshape(rows, 8 if rows < 0 else -1)
    for n in (0, 3, x.shape[1] - 1):
        np.testing.assert_array_equal(of.ops.nth_element(x, np.array(n)), np.sort(x)[:, n])


@pytest.mark.parametrize("size", SIZES)
def test_a_shuffle_is_the_same_under_a_jit_that_can_be_exported(size):
    x, key = np.arange(size, dtype=np.int32), jax.random.key(3)
    exported = jax.export.export(jax.jit(lambda x: of.ops.random_shuffle(x, key=key)))(x)
    shuffled = np.asarray(of.ops.random_shuffle(of.array(x), key=key))
    np.testing.assert_array_equal(exported.call(x), shuffled)
    np.testing.assert_array_equal(np.sort(shuffled), x)
    assert abs(np.corrcoef(x, shuffled)[0, 1]) < 0.1
