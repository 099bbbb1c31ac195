"""Particulars of the shape, slicing, gathering and ranking ops."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of

GRID = np.arange(20.0, dtype=np.float32).reshape(4, 5)


def test_shrinking_keeps_the_other_axis():
    masks = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}
    result = of.ops.strided_slice([[5, 6, 7, 8]], (0, 2), (0, 3), **masks)
    assert np.asarray(result).tolist() == [7]


def test_unsorted_top_k_keeps_values_and_indices_in_step():
    values, indices = of.ops.top_k([6, 1, 9, 4, 8], 3, sorted=False)
    assert_array_equal(values, [6, 9, 8])
    assert_array_equal(indices, [0, 2, 4])


def test_top_k_ignores_the_signs_of_zero_and_nan():
    x = np.array([-0.0, 0.0, -1.0, np.copysign(np.nan, -1)], np.float32)
    assert_array_equal(of.ops.top_k(x, 3)[1], [3, 0, 1])


def test_unique_joins_zeros_but_not_nans():
    values, indices = of.ops.unique([np.nan, 0.0, np.nan, -0.0])
    assert_array_equal(values, [np.nan, 0, np.nan])
    assert_array_equal(indices, [0, 1, 2, 1])


def test_sets_compare_int64_exactly():
    x = np.array([2**53, 2**53 + 1])
    assert_array_equal(of.ops.unique(x)[0], x)
    assert_array_equal(of.ops.listdiff(x, x[:1])[0], x[1:])


def test_reshape_solves_an_open_size_beside_a_zero():
    assert of.ops.reshape(np.zeros((10, 0)), (2, 0, -1)).shape == (2, 0, 5)


def test_scalars_as_nd4j_treats_them():
    assert of.execute("permute", [np.array(3.0)], iargs=[0])[0].shape == ()
    assert of.ops.strided_slice(np.array(3.0), [0], [1]).shape == (0,)


def test_an_empty_axis_unstacks_to_nothing():
    assert of.execute("unstack", [np.zeros((0, 2))], iargs=[0]) == []


def test_range_has_the_dtype_of_its_bounds():
    calls = [(3,), (3.0,), (0, 1, 0.5), (np.int8(3),), (2**31, 2**31 + 1)]
    dtypes = [of.ops.range(*bounds).dtype for bounds in calls]
    assert dtypes == ["int32", "float32", "float32", "int8", "int64"]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint32", "uint64"])
def test_narrow_and_unsigned_indices_reach_a_long_axis(dtype):
    assert_array_equal(of.ops.gather(np.arange(300), np.array([127, 0], dtype)), [127, 0])


@pytest.mark.parametrize("index", [np.array([2**32 + 1]), np.array([2**64 - 1], np.uint64)])
def test_a_huge_index_does_not_wrap(index):
    with pytest.raises(of.OpError, match="out of range"):
        of.execute("gather", [GRID, index])


def row(x, i):
    return of.ops.strided_slice(x, [i], [i + 1], shrink_axis_mask=1)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda i: of.ops.slice(GRID, (i, 1), (2, 2)), lambda i: GRID[i : i + 2, 1:3]),
        (lambda i: of.ops.slice(GRID, np.array([i, 1]), (1, 2)), lambda i: GRID[i : i + 1, 1:3]),
        (lambda i: row(GRID, -i), lambda i: GRID[-i]),
        (lambda i: of.ops.roll(GRID, i, 1), lambda i: np.roll(GRID, i, 1)),
        (lambda i: of.ops.gather(GRID, [i]), lambda i: GRID[[i]]),
        (lambda i: of.execute("gather", [GRID], [0, i, 0])[0], lambda i: GRID[[i, 0]]),
        (lambda i: of.ops.nth_element(GRID, i), lambda i: GRID[:, i]),
        (lambda i: of.ops.fill((2,), i + 0.5), lambda i: [i + 0.5] * 2),
    ],
)
def test_a_new_offset_compiles_nothing(call, expected):
    assert_array_equal(call(0), expected(0))
    compiles = of.stats().compiles
    for i in (1, 2):
        assert_array_equal(call(i), expected(i))
    assert of.stats().compiles == compiles


def test_an_offset_may_be_a_loop_counter():
    def step(i, total):
        return total + row(GRID, i) + of.ops.slice(GRID, (i, 0), (1, 5))[0]

    assert_array_equal(jax.lax.fori_loop(0, 4, step, jnp.zeros(5)), 2 * GRID.sum(0))


def test_an_offset_that_decides_a_shape_cannot_be_traced():
    with pytest.raises(of.OpError, match="begin: it decides what is compiled"):
        jax.jit(lambda begin: of.ops.slice(GRID, begin, (-1, 2)))(jnp.array([1, 1]))


def test_fixed_offsets_need_no_check_under_a_trace():
    function = jax.jit(lambda x: of.ops.slice(x, (1, 1), (2, 2)).sum() + row(x, 2))
    exported = jax.export.export(function, platforms=["cpu", "cuda", "tpu"])(GRID)
    assert_array_equal(exported.call(GRID), GRID[1:3, 1:3].sum() + GRID[2])


def test_jax_arrays_stay_jax_arrays_with_plain_offsets():
    assert isinstance(of.ops.slice(jnp.asarray(GRID), (1, 1), (2, 2)), jax.Array)


def test_a_tiled_half_precision_gradient_sums_in_single():
    x, gradient = np.ones(1, np.float16), np.ones(4100, np.float16)
    assert_array_equal(of.execute("tile_bp", [x, gradient], [4100])[0], [4100])


def test_print_variable_prints_each_time(capsys):
    for value in (1, 2):
        of.execute("print_variable", [np.array([value, 5]), np.array("seen")])
    of.sync()
    jax.effects_barrier()
    assert capsys.readouterr().out == "seen: [1 5]\nseen: [2 5]\n"
