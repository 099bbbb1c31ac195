"""Particulars of the clips, running totals, merges, special functions and summaries."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import opfuse as of
from tests.support.tolerances import assert_close


def floats(*values):
    return np.array(values, np.float32)


def test_cumsum_runs_along_its_axis():
    assert np.asarray(of.ops.cumsum([[1, 5], [2, 7]], axis=0)).tolist() == [[1, 5], [3, 12]]


def test_cumsum_of_half_precision_does_not_stall():
    assert np.asarray(of.ops.cumsum(np.ones(10_000, np.float16)))[-1] == 10_000


@pytest.mark.parametrize("planted", [0.0, np.nan, np.inf])
@pytest.mark.parametrize("shape", [(3, 7, 1001), (20_000,), (600, 32)])
def test_cumsum_of_long_rows_carries_nothing_backwards(shape, planted):
    x = np.random.default_rng(0).random(shape, np.float32)
    x.flat[45] = planted
    assert_close(of.ops.cumsum(x, axis=-1), np.cumsum(x, -1, np.float64))


def test_the_gradient_of_long_rows():
    ones = np.ones((200, 100), np.float32)
    assert_close(of.ops.cumsum_bp(ones, ones, axis=1), ones * np.arange(100, 0, -1))


def test_the_gradient_of_cumprod_at_a_zero():
    assert_close(of.ops.cumprod_bp(floats(2, 0, 3), floats(1, 1, 1)), [1, 8, 0])


@pytest.mark.parametrize("scale", [1e30, 1e-30])
def test_a_norm_neither_overflows_nor_underflows(scale):
    x, limit = floats(3, 4) * np.float32(scale), min(scale, 1)
    np.testing.assert_allclose(of.ops.clipbynorm(x, limit), [0.6 * limit, 0.8 * limit], rtol=1e-6)
    *clipped, norm = of.ops.clip_by_global_norm(x[:1], x[1:], clip_norm=limit)
    np.testing.assert_allclose(np.concatenate(clipped), [0.6 * limit, 0.8 * limit], rtol=1e-6)
    np.testing.assert_allclose(np.asarray(norm), 5 * scale, rtol=1e-6)


def test_clipping_zeros_has_a_gradient():
    assert_close(of.ops.clipbynorm_bp(floats(0, 0), floats(1, 2), 1.0), [1, 2])


def test_clip_by_global_norm_in_place_writes_every_input():
    arrays = [of.array(floats(3)), of.array(floats(4))]
    *_, norm = of.execute("clip_by_global_norm", arrays, targs=[1.0], in_place=True)
    assert_close(np.concatenate(arrays), [0.6, 0.8])
    assert_close(norm, 5.0)


def test_integer_bounds_stay_exact():
    result = of.ops.clipbyvalue(np.array([0, 2**60]), 2**53 + 1, 2**53 + 3)
    assert np.asarray(result).tolist() == [2**53 + 1, 2**53 + 3]


def test_ties_go_to_the_first():
    first, second = floats(-7, 2, -np.inf), floats(-3, 2, -np.inf)
    assert np.asarray(of.ops.mergemaxindex(first, second)).tolist() == [1, 0, 0]
    gradients = of.execute("mergemax_bp", [first, second, floats(1, 1, 1)])
    assert_close(np.stack(gradients), [[0, 1, 1], [1, 0, 0]])
    assert_close(of.ops.ismax(floats(-9, -2, -2)), [0, 1, 0])


def test_ismax_writes_a_given_output_s_dtype():
    mask = of.array(np.ones((2, 2), bool))
    of.execute("ismax", [floats([1, 2], [4, 3])], iargs=[1], outputs=[mask])
    assert np.asarray(mask).tolist() == [[False, True], [True, False]]


def test_a_mean_of_half_precision_does_not_overflow():
    assert_close(of.ops.mergeavg(*[np.full(1, 60_000, np.float16)] * 3), [60_000])


def test_the_gamma_functions_left_of_zero():
    x = np.array([-2.5, -0.3, -1e-30, 0, -4])
    assert_close(of.ops.lgamma(x), special.gammaln(x))
    assert_close(of.ops.digamma(x), [*special.digamma(x[:3]), np.inf, np.inf])


def test_special_functions_of_large_arguments_in_float32():
    a, b, x = floats(1000, 5000), floats(1000, 4000), floats(0.51, 0.55)
    assert_close(of.ops.betainc(a, b, x), special.betainc(*np.float64([a, b, x])))
    np.testing.assert_allclose(
        of.ops.polygamma(floats(40), floats(20)), special.polygamma(40, 20), 1e-5
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_zeta_of_arguments_that_are_far_apart(dtype):
    x = np.array([1.5, 1.5, 2, 1e5, 1e25, 1e25, 1e25, np.inf], dtype)
    q = np.array([1e30, np.inf, 1e4, 1, 0.5, 1, 2, 1], dtype)
    expected = [2e-15, 0, special.zeta(2, 1e4), 1, np.inf, 1, 0, 1]
    np.testing.assert_allclose(of.ops.zeta(x, q), expected, 1e-6)


def test_special_functions_have_gradients_by_x():
    x, two = jnp.float32(0.25), jnp.float32(2)
    assert_close(jax.grad(lambda x: of.ops.polygamma(two, x))(x), special.polygamma(3, 0.25))
    assert_close(jax.grad(lambda x: of.ops.betainc(two, two, x))(x), 6 * 0.25 * 0.75)


def test_quantisation_keeps_zero_exact():
    zeros = np.zeros(5000, np.float32)
    assert not np.asarray(of.ops.fake_quant_with_min_max_vars(zeros, -0.37, 1.11)).any()


def test_a_histogram_of_equal_values_fills_the_first_bin():
    assert np.asarray(of.ops.histogram(floats(2, 2), 3)).tolist() == [2, 0, 0]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_narrow_floats_hash_as_the_bits_of_float32(dtype):
    one, minus_two = floats(1, -2).view(np.int32).tolist()
    hashed = of.ops.hashcode(floats(1, -2).astype(dtype))
    assert np.asarray(hashed).item() == 31 * (31 + one) + minus_two


def test_a_fraction_is_no_permutation():
    with pytest.raises(of.OpError, match="whole numbers"):
        of.execute("invert_permutation", [floats(0.5, 1)])
