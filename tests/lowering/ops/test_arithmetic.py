"""The particulars of the two-operand ops: dtypes, ties, kinks, zero divisors and extremes."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opfuse as of

ops = of.ops


def gradients(op, x, y):
    return jax.grad(lambda x, y: op(x, y).sum(), (0, 1))(jnp.array(x), jnp.array(y))


def test_the_result_has_the_first_dtype():
    assert_array_equal(ops.subtract(np.int8([5]), [2.9]), np.int8([3]), strict=True)
    assert_array_equal(ops.maximum(np.float16([1]), [2.0]), np.float16([2]), strict=True)
    assert_array_equal(ops.subtract(10, np.uint8([3])), np.uint8([7]), strict=True)


def test_a_gradient_through_broadcasting():
    dx, dy = ops.multiply_bp([[1.0, 2], [3, 4]], [10.0, 20], [[1.0, 0], [2, 3]])
    assert_array_equal(dx, [[10, 0], [20, 60]])
    assert_array_equal(dy, [7, 12])


@pytest.mark.parametrize("name", ["maximum", "minimum"])
def test_a_tie_gives_both_the_gradient(name):
    assert_array_equal(gradients(getattr(ops, name), [2.0], [2.0]), [[1], [1]])
    assert_array_equal(of.execute(f"{name}_bp", [[2.0], [2.0], [5.0]]), [[5], [5]])


@pytest.mark.parametrize("name", ["maximum", "minimum", "amax_pairwise", "amin_pairwise"])
def test_nan_wins_from_either_side(name):
    assert np.isnan(getattr(ops, name)([np.nan, 1], [1, np.nan])).all()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("divide", [-3, -3, 3]),
        ("truncatediv", [-3, -3, 3]),
        ("floordiv", [-4, -4, 3]),
        ("floormod", [1, -1, -1]),
        ("mod", [-1, 1, -1]),
        ("remainder", [1, -1, 1]),
    ],
)
def test_signs_of_integer_division(name, expected):
    assert_array_equal(getattr(ops, name)([-7, 7, -7], [2, -2, -2]), expected)


def test_long_integers_are_exact():
    big = 2**62 + 3
    assert_array_equal(ops.floormod([big], 10), [big % 10])
    assert_array_equal(ops.truncatediv([big], 3), [big // 3])
    assert_array_equal(ops.Pow([3, 0, -1, 2], [39, 64, 65, 64]), [3**39, 0, -1, 0])


def test_remainder_is_ieee():
    x = [0.5, 1.5, 2.5, -2.5, 1e22, 5.0, 1.7e308]
    y = [1, 1, 1, -1, 0.3, np.inf, 1e308]
    assert_array_equal(ops.remainder(x, y), list(map(math.remainder, x, y)))


def test_division_by_a_scalar_is_true_division():
    k = np.arange(5000, dtype=np.float32)
    assert_array_equal(ops.floordiv(41 * k, 41), k)
    assert_array_equal(ops.divide_no_nan(41 * k, 41), k)


def test_a_zero_divisor_writes_nothing():
    x = of.array([6, 8])
    with pytest.raises(of.OpError, match="integer division by zero"):
        of.execute_legacy("scalar", "FloorMod", x, 0, z=x)
    assert_array_equal(x, [6, 8])
    with pytest.raises(of.OpError, match="once its fraction is dropped"):
        of.execute("truncatediv", [[6.0], [0.5]])
    assert ops.divide(np.zeros(0, int), 0).shape == (0,)


def test_divide_no_nan_has_finite_gradients():
    assert_array_equal(gradients(ops.divide_no_nan, [3.0, 3.0], [0.0, 2.0]), [[0, 0.5], [0, -0.75]])


def test_gradients_of_powers_at_zero_and_below():
    assert_array_equal(
        gradients(ops.Pow, [0.0, 0.0, -2.0], [2.0, 0.0, 2.0]), [[0, 0, -4], [0, 0, 0]]
    )


@pytest.mark.parametrize("exponent", [2, 0, -1, 0.5, -8, 2.5])
def test_scalar_exponents(exponent):
    x = np.array([0.5, 3.0])
    assert_allclose(ops.Pow(x, exponent), x**exponent, rtol=1e-14)
    derivative = of.execute_legacy("scalar", "PowDerivative", x, exponent)
    assert_allclose(derivative, exponent * x ** (exponent - 1), rtol=1e-14)


def test_scalar_exponents_of_integers():
    assert_array_equal(ops.Pow(np.int8([-3, 5]), 3), np.int8([-27, 125]), strict=True)
    assert_array_equal(ops.Pow([-1, 1, 2], -1), [-1, 1, 0])
    with pytest.raises(of.OpError, match=r"0\.5 cannot be held"):
        ops.Pow([4], 0.5)


@pytest.mark.parametrize(
    ("smaller", "larger"),
    [
        (np.float32(16777216), np.int32(16777217)),
        (np.float64(2**53), np.int64(2**53 + 1)),
        (np.int64(2**63 - 1), np.uint64(2**63)),
        (np.int8(-1), np.uint8(255)),
        (np.int32(2), np.float16(2.5)),
        (np.float16(65504), np.int32(70000)),
        (np.array(1, jnp.bfloat16), np.float16(1.001)),
        (np.True_, np.int32(2)),
    ],
)
def test_comparisons_of_two_dtypes_are_exact(smaller, larger):
    x, y = np.array([smaller]), np.array([larger])
    assert_array_equal([ops.less(x, y), ops.greater(y, x), ops.not_equals(x, y)], True)


def test_execute_compares_with_the_whole_scalar():
    assert_array_equal(of.execute("less", [[2, 3], 2.5]), [[True, False]])


def test_shifts_beyond_the_width():
    x, counts = np.int8([-8, -8, 8]), np.int8([8, -1, 9])
    assert_array_equal(ops.shift_bits(x, counts), [0, 0, 0])
    assert_array_equal(ops.rshift_bits(x, counts), [-1, -1, 0])
    assert_array_equal(ops.cyclic_shift_bits(x, counts), [-8, 124, 16])


def test_a_narrowing_cast_survives_fusion():
    def round_trip(x, dtype):
        return ops.cast(ops.cast(x, dtype), "float32")

    x = np.float32([1.0001, 1e-6, 7e4])
    for dtype in (jnp.float16, jnp.bfloat16):
        with np.errstate(over="ignore"):
            expected = x.astype(dtype).astype(np.float32)
        assert_array_equal(jax.jit(round_trip, static_argnums=1)(x, dtype), expected)
