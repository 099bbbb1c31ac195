"""XLA's ways to give a wrong answer with no error, through our launches and a user's jit."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from opfuse import ops


def fused(function, *arrays):
    return of.jit(function)(*map(of.array, arrays))


def user_jit(function, *arrays):
    return jax.jit(function)(*arrays)


def op_by_op(function, *arrays):
    return function(*map(jnp.asarray, arrays))


@pytest.fixture(params=[fused, user_jit, op_by_op])
def run(request):
    return lambda function, *arrays: np.asarray(request.param(function, *arrays))


def full(value, size=5000):
    return np.full(size, value, np.float32)


NAN_KEEPERS = {
    "max": ops.reduce_max,
    "min": ops.reduce_min,
    "row max": lambda x: ops.reduce_sum(ops.reduce_max(ops.add(x, 2.0), axis=1)),
    "column max": lambda x: ops.reduce_sum(ops.reduce_max(ops.add(x, 2.0), axis=0)),
    "maximum": lambda x: ops.reduce_sum(ops.maximum(x, 0.0)),
    "minimum": lambda x: ops.reduce_sum(ops.minimum(0.0, x)),
    "relu": lambda x: ops.reduce_sum(ops.relu(x)),
    "norm": ops.reduce_norm_max,
    "softmax": lambda x: ops.reduce_max(ops.softmax(x)),
    "pool": lambda x: ops.reduce_sum(
        ops.maxpool2d(ops.reshape(x, (1, 1, 128, 128)), (2, 2), (2, 2))
    ),
}


@pytest.mark.parametrize("name", NAN_KEEPERS)
@pytest.mark.parametrize("position", [0, 7777, -1])
def test_nan_survives(run, name, position):
    x = full(1, (128, 128))
    x.flat[position] = np.nan
    assert np.isnan(run(NAN_KEEPERS[name], x))


@pytest.mark.parametrize(
    "function", [np.max, lambda x: x.min(0).sum(), lambda x: x.clip(0, 2).sum()]
)
def test_nan_survives_numpys_functions(function):
    x = full(1, (128, 128))
    x[-1, -1] = np.nan
    assert np.isnan(fused(function, x).item())


def test_division_by_a_scalar_is_true_division(run):
    k = np.arange(1, 10_001, dtype=np.float32)
    np.testing.assert_array_equal(run(lambda x: ops.divide(x, 41.0), 41 * k), k)
    np.testing.assert_array_equal(run(ops.divide, 41 * k, full(41, 1)), k)
    np.testing.assert_array_equal(fused(lambda x: x / 41, 41 * k), k)
    assert run(ops.reduce_mean, full(1, 41)) == 1


@pytest.mark.parametrize(
    ("function", "value", "expected"),
    [
        (lambda x: ops.log(ops.exp(x)), 100, np.inf),
        (lambda x: ops.multiply(ops.exp(x), ops.exp(ops.multiply(x, -0.5))), 100, np.inf),
        (lambda x: ops.sqrt(ops.multiply(x, x)), 1e30, np.inf),
        (lambda x: ops.log(ops.pow(x, 2.5)), 1e30, np.inf),
        (lambda x: ops.divide(ops.divide(x, x), x), 2.0**100, 2.0**-100),
        (lambda x: ops.subtract(ops.add(x, 1e8), 1e8), 1, 0),
        (lambda x: ops.subtract(ops.add(x, full(1e8)), full(1e8)), 1, 0),
        (lambda x: ops.multiply(ops.multiply(x, 2.0**100), 2.0**100), 2.0**-100, 2.0**100),
        (lambda x: ops.cast(ops.cast(x, jnp.bfloat16), "float32"), 1.001, 1),
    ],
)
def test_simplification_changes_no_answer(run, function, value, expected):
    np.testing.assert_array_equal(run(function, full(value)), full(expected))


def test_a_multiply_and_an_add_at_most_contract(run):
    a, c = full(1 + 2**-12), full(1 + 2**-11)
    results = run(lambda a, c: ops.subtract(ops.multiply(a, a), c), a, c)
    assert set(results.tolist()) <= {0.0, 2.0**-24}


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("shape", [(40, 50), (30_000, 50)])
def test_every_reader_of_a_product_sees_one_value(shape, dtype):
    def gaps(x):
        z = x * 1.7
        return (z - z.min(0)).min(0), (z.max(1, keepdims=True) - z).min(1)

    x = np.random.default_rng(0).normal(size=shape).astype(dtype)
    assert not any(np.any(gap) for gap in fused(gaps, x))


@pytest.mark.parametrize("shape", [(2, 50), (20_000, 3), (2**11, 16), (3, 20_001), (1, 2**15)])
def test_exponentials_of_a_large_product_do_not_overflow(run, shape):
    x = np.random.default_rng(0).permutation(np.arange(1, np.prod(shape) + 1, dtype="f4") / 7)
    x, scale = x.reshape(shape), np.float32(1e13)
    peaks = (x * scale).max(1, keepdims=True)
    for op, expected in [
        (ops.softmax, x * scale == peaks),
        (ops.log_softmax, x * scale - peaks),
        (lambda x: ops.reduce_logsumexp(x, 1, True), peaks),
    ]:
        got = run(lambda x, op=op: op(ops.multiply(x, 1e13)), x)
        np.testing.assert_allclose(got, expected, rtol=1e-6)


def test_a_subnormal_is_kept_or_flushed_to_zero(run):
    assert run(lambda x: ops.multiply(x, 1.5), full(1e-40))[0] in (0, np.float32(1e-40) * 1.5)


def test_64_bit_data_is_kept_or_refused():
    big = np.array([2**40])
    assert ops.add(big, big).item() == 2**41
    with jax.enable_x64(False), pytest.raises(of.OpError, match=r"add: y: .*64 bits.*enable_x64"):
        jax.jit(lambda x: ops.add(x, big))(1)
    with jax.enable_x64(True):
        assert jax.jit(lambda x: ops.add(x, big))(big).item() == 2**41


@pytest.mark.parametrize(
    ("function", "good", "bad", "cause"),
    [
        (lambda y: ops.divide(np.int32([5]), y), [2], [0], "division by zero"),
        (lambda i: ops.gather(np.int32([2, 3]), i), [0], [2], "gather"),
    ],
)
def test_a_bad_value_raises(run, function, good, bad, cause):
    assert run(function, np.int32(good)).tolist() == [2]
    with pytest.raises(Exception, match=cause):
        run(function, np.int32(bad))


def test_value_checks_under_vmap_grad_and_export():
    def pick(x, index):
        return ops.gather(x, index)

    x, picks = jnp.array([2.0, 3.0]), jax.jit(jax.vmap(pick, (None, 0)))
    assert picks(x, jnp.array([1, 0])).tolist() == [3, 2]
    assert jax.jit(jax.grad(pick))(x, 1).tolist() == [0, 1]
    with pytest.raises(Exception, match="gather"):
        np.asarray(picks(x, jnp.array([1, 5])))
    with of.unchecked():
        assert jax.export.export(jax.jit(pick))(x, 1).call(x, 1) == 3


def test_products_ask_for_full_precision():
    x = full(1, (4, 4))
    assert "HIGHEST" in jax.jit(ops.matmul).lower(x, x).as_text()


def test_a_callers_settings_change_no_answer():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        assert ops.add(np.ones((1, 7), "f4"), np.ones(7, "i1")).tolist() == [[2] * 7]


def test_the_library_changes_no_setting():
    script = """
import os, jax
jax.numpy.ones(1)
before = dict(os.environ), dict(jax.config.values)
import opfuse as of
of.ops.add([1.0], [2.0]).item()
assert (dict(os.environ), dict(jax.config.values)) == before
"""
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path}\n{script}"], check=True
    )


def test_vectorised_atan_is_right(run):
    x = np.linspace(-2, 2, 5000, dtype=np.float32)
    np.testing.assert_allclose(run(ops.atan, x), np.arctan(x), atol=1e-6)
