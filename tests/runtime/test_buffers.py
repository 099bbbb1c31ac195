"""Buffers are reused, and nothing that the user passed in or read out ever changes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from opfuse.compiler import buffers
from tests.support.counting import counting

SIZE = 1 << 20


def address(array):
    of.sync()
    return array._value.buffer.unsafe_buffer_pointer()


def computed():
    x = of.array(np.zeros(SIZE, np.float32)) + 1
    of.sync()
    return x


@of.jit
def jitted(x):
    x[5:9] += 1


def chain(x):
    x += 1
    x *= 2


def moving_slice(x):
    x[100:200] += 1


def scatter(x):
    x[of.array([1, 5])] = 3


def with_out(x):
    of.ops.multiply(x + 1, 2.0, out=x)


WRITES = [chain, moving_slice, scatter, with_out, jitted]


@pytest.mark.parametrize("write", WRITES)
def test_a_write_reuses_its_buffer(write):
    x = computed()
    for _ in range(2):
        write(x)
        of.sync()
    before = address(x)
    write(x)
    assert address(x) == before


def test_an_eager_write_reuses_its_buffer():
    x = computed()
    before = address(x)
    with of.eager():
        chain(x)
        moving_slice(x)
    assert address(x) == before


def test_out_of_place_results_recycle_dead_buffers():
    x, seen = computed(), set()
    y = None
    for step in range(12):
        y = x * 2.0 + 1.0
        if step >= 2:
            seen.add(address(y))
        of.sync()
    assert len(seen) <= buffers.MAX_POOL_BUFFERS
    assert any(type == y._value.type for type, _ in buffers._pool) or len(seen) == 1


def test_the_pool_is_bounded():
    arrays = [computed() for _ in range(2 * buffers.MAX_POOL_BUFFERS)]
    del arrays
    assert len(buffers._pool) == buffers.MAX_POOL_BUFFERS


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize(
    "read",
    [
        np.asarray,
        of.NDArray.jax,
        of.NDArray.copy,
        pytest.param(np.from_dlpack, marks=pytest.mark.needs("host memory")),
        jnp.asarray,
    ],
)
def test_what_was_read_out_never_changes(read, write):
    x = computed()
    kept = read(x)
    for _ in range(3):
        write(x)
        of.sync()
        np.asarray(computed() * 5)
    assert (np.asarray(kept) == 1).all()


def test_a_jax_array_handed_out_while_an_op_waits_survives():
    x = computed()
    y = x + 1
    kept = x.jax()
    x += y
    of.sync()
    assert (kept == 1).all()


@pytest.mark.parametrize("source", [np.ones, jnp.ones])
def test_what_was_passed_in_never_changes(source):
    data = source(SIZE, np.float32)
    x = of.array(data)
    first_read = np.asarray(x)
    for _ in range(3):
        chain(x)
        of.sync()
    assert (data == 1).all()
    assert (first_read == 1).all()


@pytest.mark.parametrize("size", [4, SIZE])
def test_a_numpy_operand_is_captured_at_the_call(size):
    aligned = buffers.private_copy(np.ones(size), np.dtype("float64"))
    owner, result = of.array(aligned), of.ops.add(aligned, aligned)
    aligned[:] = 7
    assert (np.asarray(owner) == 1).all()
    assert (np.asarray(result) == 2).all()


def test_a_read_is_read_only():
    x = of.ones(4)
    for array in (x, x + 1, x[1:]):
        with pytest.raises(ValueError, match="read-only"):
            np.asarray(array)[0] = 5
    assert np.array(x).flags.writeable


def test_one_array_as_both_operands_is_donated_safely():
    x = computed()
    for _ in range(3):
        x += x
        of.sync()
    assert x[7].item() == 8


def test_a_large_result_compiles_once():
    x = computed()
    with counting():
        y = np.cos(x)
    with counting() as counts:
        for _ in range(3):
            y = np.cos(x)
            jax.block_until_ready(y)
    assert counts.compiles == 0


@pytest.mark.parametrize("side", [64, 512])
def test_a_stencil_stores_only_its_new_values(side):
    def smooth(u):
        u[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4

    expected = np.random.default_rng(0).random((side, side))
    u = of.array(expected)
    if side == 512:
        stored = [k for k in of.explain(smooth, u).kernels if k.bytes_written > u.nbytes / 2]
        assert len([kernel for kernel in stored if "assign" not in kernel.ops]) == 1
    of.jit(smooth)(u)
    smooth(expected)
    np.testing.assert_allclose(u, expected)
