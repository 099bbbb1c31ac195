"""Kinks, extremes and the legacy forms of the activations and other functions of one array."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from opfuse_lowering.ops import activations
from tests.support.tolerances import assert_close


def floats(*values):
    return np.array(values, np.float32)


def test_softmax_does_not_overflow():
    result = of.ops.softmax(floats([900, 901], [0, 0]), axis=1)
    assert_close(result, [[0.268941, 0.731059], [0.5, 0.5]])


def test_log_softmax_does_not_underflow():
    assert_close(of.ops.log_softmax(floats(0, -200)), [0, -200])


def test_softmax_of_a_scalar():
    assert_close(of.ops.softmax(np.float32(3)), 1.0)
    assert_close(of.ops.log_softmax(np.float32(3)), 0.0)


def test_softmax_sums_half_precision_widely():
    result = np.asarray(of.ops.log_softmax(np.zeros(100_000, np.float16)))
    assert result.dtype == np.float16
    assert_close(result, np.full(100_000, -np.log(100_000)))


@pytest.mark.parametrize(
    ("name", "points", "slopes"),
    [
        ("relu", [0], [0]),
        ("relu6", [0, 6], [0, 0]),
        ("thresholdedrelu", [0], [0]),
        ("lrelu", [0], [1]),
        ("elu", [0], [1]),
        ("selu", [0], [1.7580993]),
        ("hardtanh", [-1, 1], [1, 1]),
        ("hardsigmoid", [-2.5, 2.5], [0.2, 0.2]),
        ("rectifiedtanh", [0], [0]),
        ("rationaltanh", [0], [1.7159 * 2 / 3]),
        ("softsign", [0], [1]),
        ("softplus", [0], [0.5]),
    ],
)
def test_the_slope_at_a_kink(name, points, slopes):
    x = floats(*points)
    assert_close(of.execute(f"{name}_bp", [x, np.ones_like(x)])[0], slopes)
    assert_close(jax.grad(lambda x: getattr(of.ops, name)(x).sum())(jnp.asarray(x)), slopes)


def test_abs_and_a_clip_have_no_slope_at_their_kinks():
    assert jax.grad(of.ops.abs)(jnp.zeros(())) == 0
    clipped = jax.grad(lambda x: of.ops.clipbyvalue(x, 0, 2).sum())(jnp.arange(3.0))
    assert clipped.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("name", "values", "slopes"),
    [
        ("sigmoid", [0, 1], [0, 0]),
        ("logsigmoid", [-1e12, 0], [1, 0]),
        ("softplus", [0, 1e12], [0, 1]),
        ("softsign", [-1, 1], [0, 0]),
        ("elu", [-1, 1e12], [0, 1]),
        ("selu", [-1.7580993, 1.050701e12], [0, 1.050701]),
        ("rationaltanh", [-1.7159, 1.7159], [0, 0]),
        ("swish", [0, 1e12], [0, 1]),
        ("gelu", [0, 1e12], [0, 1]),
        ("precise_gelu", [0, 1e12], [0, 1]),
        ("mish", [0, 1e12], [0, 1]),
    ],
)
def test_far_from_zero_nothing_overflows(name, values, slopes):
    result, transpose = jax.vjp(getattr(of.ops, name), jnp.array([-1e12, 1e12], jnp.float32))
    np.testing.assert_allclose(result, values, rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(transpose(jnp.ones_like(result))[0], slopes, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("name", ["log1p", "expm1", "elu", "tanh", "sinh", "asinh"])
def test_near_zero_nothing_cancels(name):
    np.testing.assert_allclose(getattr(of.ops, name)(floats(-1e-10)), [-1e-10], rtol=1e-5)


def test_fusion_keeps_an_overflow():
    assert jax.jit(lambda x: of.ops.log(of.ops.exp(x)))(jnp.float32(100)) == np.inf
    assert jax.jit(lambda x: of.ops.sqrt(of.ops.square(x)))(jnp.float32(1e30)) == np.inf


def test_nan_survives_relu_inside_a_large_sum():
    x = jnp.ones(5000).at[7].set(np.nan)
    assert np.isnan(jax.jit(lambda x: of.ops.relu(x).sum())(x))


def test_halves_round_two_ways():
    halves = floats(-2.5, -0.5, 0.5, 1.5, 2.5, 0.49999997)
    assert_close(of.ops.round(halves), [-3, -1, 1, 2, 3, 0])
    assert_close(of.ops.rint(halves), [-2, 0, 0, 2, 2, 0])


@pytest.mark.parametrize("name", ["floor", "ceil", "round", "abs", "relu"])
def test_large_integers_stay_exact(name):
    assert np.asarray(getattr(of.ops, name)(np.array([2**53 + 1]))).item() == 2**53 + 1


def test_a_cutoff_takes_the_integer_dtype():
    result = np.asarray(of.execute("relu", [np.array([-3, 2], np.int8)], targs=[-1.5])[0])
    assert (result.dtype, result.tolist()) == (np.int8, [-1, 2])


def test_the_legacy_scalar_is_the_activation_s_parameter():
    assert_close(of.execute_legacy("scalar", "RELU", floats(-3, 2), -1.0), [-1, 2])
    assert_close(of.execute_legacy("scalar", 35, floats(-4, 2), extra=[0.5]), [-2, 2])
    assert_close(of.ops.leakyrelu(floats(-100, 2)), [-1, 2])


def test_legacy_assign_casts_to_z():
    z = of.array(np.zeros(3, np.int16))
    of.execute_legacy("transform_any", "Assign", floats(1.9, -2.9, 3), z=z)
    assert np.asarray(z).tolist() == [1, -2, 3]


def test_activations_are_plain_functions():
    x = jnp.array([-2.0, 2.0], jnp.float16)
    assert activations.lrelu(x, 0.5).tolist() == [-1, 2]
    assert activations.hardsigmoid(x).dtype == activations.elu(x).dtype == np.float16


def test_check_numerics_takes_its_message_as_an_input():
    message = np.array("in layer 3")
    assert_close(of.execute("check_numerics", [floats(1), message])[0], [1])
    x = np.ones(5000, np.float32)
    x[-1] = np.nan
    with pytest.raises(of.OpError, match="NaN or infinity: in layer 3"):
        of.execute("check_numerics", [x, message])
