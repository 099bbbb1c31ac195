"""Particulars of the scatter and segment ops: repeats, ties, zeros and failed writes."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opfuse as of


@pytest.mark.parametrize("length", [10, 100_000], ids=["by table", "by sorting"])
def test_the_last_update_wins_and_alone_takes_the_gradient(length):
    x, updates = np.zeros(length, np.float32), np.arange(1.0, 6, dtype=np.float32)
    indices = np.array([7, 2, 7, 7, 2], np.int32)
    result = np.asarray(of.ops.scatter_nd_update(x, indices[:, None], updates))
    assert (result[7], result[2], result.sum()) == (4, 5, 9)
    gradient = jax.grad(lambda u: of.ops.scatter_upd(x, indices, u).sum())(updates)
    assert_array_equal(gradient, [0, 0, 0, 1, 1])


def test_a_bad_index_writes_nothing():
    x = of.array([1.0, 2.0])
    with pytest.raises(of.OpError, match="out of range"):
        of.execute("scatter_add", [x, [0, 2], [5.0, 5.0]], in_place=True)
    assert_array_equal(x, [1, 2])


def test_scatter_update_writes_its_input():
    x = of.array([[1.0, 2.0], [3.0, 4.0]])
    of.execute("scatter_update", [x, [[10.0, 20.0]]], iargs=[0, 1, 1, 1, 1])
    assert_array_equal(x, [[1, 2], [13, 24]])


def test_repeated_divisors_apply_in_turn():
    x, divisors = np.array([1e30], np.float32), np.array([1e25, 1e25], np.float32)
    assert_allclose(of.ops.scatter_div(x, [0, 0], divisors), [1e-20], rtol=1e-6)


def test_new_indices_compile_nothing():
    def run(ids):
        x = np.ones(3)
        added = np.asarray(of.ops.scatter_add(x, ids, x))
        return added - np.asarray(of.ops.unsorted_segment_sum(x, ids, 3))

    run([0, 1, 2])
    compiles = of.stats().compiles
    assert_array_equal(run([2, 2, 0]), [1, 1, 1])
    assert of.stats().compiles == compiles


@pytest.mark.parametrize(
    ("total", "expected"),
    [
        (lambda x, ids: of.ops.segment_sum(x, ids), 20_000),
        (lambda x, ids: of.ops.unsorted_segment_mean(x, ids, 1), 2),
        (lambda x, ids: of.ops.scatter_add(np.zeros(1, x.dtype), ids, x), 20_000),
        (lambda x, ids: of.ops.bincount(ids, x), 20_000),
    ],
)
def test_half_precision_accumulates_in_single(total, expected):
    result = total(np.tile(np.array([1, 3], np.float16), 5000), np.zeros(10_000, np.int32))
    assert result.dtype == np.float16
    assert_array_equal(result, [expected])


def test_an_integer_mean_does_not_overflow():
    assert_array_equal(of.ops.segment_mean(np.array([100, 103], np.int8), [0, 0]), [101])


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32"])
def test_an_empty_segment_holds_the_limit_of_its_dtype(dtype):
    x, limit = np.ones(1, dtype), (np.iinfo if "int" in dtype else np.finfo)(dtype).max
    assert_array_equal(of.ops.unsorted_segment_max(x, [1], 2), [-limit, 1])
    assert_array_equal(of.ops.unsorted_segment_min(x, [1], 2), [limit, 1])


def test_every_tie_takes_the_gradient():
    x, ids = np.array([3.0, 1.0, 3.0], np.float32), np.zeros(3, np.int32)
    assert_array_equal(of.ops.segment_max_bp(x, ids, [5.0])[0], [5, 0, 5])
    assert_array_equal(jax.grad(lambda x: of.ops.segment_max(x, ids, 1).sum())(x), [1, 0, 1])


def test_a_product_has_a_gradient_at_zero():
    x, ids = [2.0, 0.0, 3.0, 0.0, 0.0, 4.0], [0, 0, 0, 1, 1, 1]
    assert_array_equal(of.ops.segment_prod_bp(x, ids, [1.0, 1.0])[0], [0, 6, 0, 0, 0, 0])
