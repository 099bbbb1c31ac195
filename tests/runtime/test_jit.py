import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from tests.support.counting import counting


def leapfrog(x, v, dt):
    v -= 0.5 * dt * x
    x[1:] += dt * v[1:]
    return (v * v).sum() / 2


def test_it_is_recorded_once_and_launched_once_a_call():
    recorded = []
    fast = of.jit(lambda *arguments: recorded.append(1) or leapfrog(*arguments))
    x, v, plain_x, plain_v = of.ones(4), of.zeros(4), np.ones(4), np.zeros(4)
    assert fast(x, v, 0.1).item() == pytest.approx(leapfrog(plain_x, plain_v, 0.1))
    with counting() as counts:
        for dt in (0.2, 0.3, 0.4):
            assert fast(x, v, dt).item() == pytest.approx(leapfrog(plain_x, plain_v, dt))
    np.testing.assert_allclose([x, v], [plain_x, plain_v])
    assert (len(recorded), counts.launches, counts.compiles) == (1, 3, 0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, t: x * t if t > 1 else x + t,
        lambda x, t: x * math.sqrt(t),
        lambda x, t: x * np.exp(-t),
        lambda x, t: x * (np.float64(2) * t) + t**x,
        lambda x, t: x + of.full(2, t) + of.array([t, 1.0]),
        lambda x, t: x[: int(t)].sum() + (t < x),
        lambda x, t: (x * max(t, 1.0), {"t": t + 1}),
    ],
)
def test_a_float_that_python_looks_at_is_still_right(function):
    fast, x = of.jit(function), of.array([1.0, 2.0])
    for t in (0.25, 4.0, 0.25, 2.0):
        for got, wanted in zip(*map(jax.tree.leaves, (fast(x, t), function(x, t))), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-6)


@pytest.mark.parametrize(
    "use",
    [
        lambda t: math.copysign(1, t),
        lambda t: t.is_integer(),
        lambda t: t.real + t.imag + t.conjugate(),
        lambda t: divmod(t, 2)[1] + divmod(7, t + 1)[0],
        lambda t: math.trunc(t) + t.as_integer_ratio()[1] + len(t.hex()),
    ],
)
def test_a_float_argument_does_all_that_a_float_does(use):
    fast = of.jit(lambda x, t: x * use(t))
    for t in (0.0, -0.0, 2.5):
        assert float(fast(of.ones(()), t)) == use(t)


def test_a_new_int_records_again_but_compiles_nothing():
    @of.jit
    def bump(x, i):
        x[i : i + 2] += 1

    x = of.zeros(6)
    bump(x, 0)
    with counting() as counts:
        bump(x, 1)
        bump(x, i=3)
    assert (x.tolist(), counts.compiles) == ([1, 2, 1, 1, 1, 0], 0)


def test_closed_over_arrays_are_read_and_written_at_each_call():
    weights, total = of.array([1.0, 2.0]), of.zeros(2)

    @of.jit
    def accumulate(x):
        total[:] += weights.copy() * x

    accumulate(of.ones(2))
    weights *= 10
    accumulate(of.ones(2))
    assert total.tolist() == [11, 22]
    accumulate(total)
    assert total.tolist() == [121, 462]


def test_arrays_made_inside_start_afresh():
    @of.jit
    def count(x):
        total, untouched = of.array([1.0, 1.0]), of.zeros(2)
        total += x
        return total, untouched

    for _ in range(2):
        total, untouched = count(of.ones(2))
        assert (total.tolist(), untouched.tolist()) == ([2, 2], [0, 0])
        untouched += 1


def test_views_and_aliases_keep_their_meaning():
    @of.jit
    def shift(a, b):
        a += 1
        b *= 2
        return a, b[:1], b.copy()

    x, y = of.zeros(3), of.zeros(3)
    shift(x, y)
    same, head, copy = shift(x, x)
    assert same is x
    head += 5
    assert (x.tolist(), copy.tolist()) == ([9, 4, 4], [4, 4, 4])
    shift(x[:2], x[1:])
    assert x.tolist() == [10, 10, 8]


def test_64_bit_types_survive():
    fast = of.jit(lambda n, x: (n + 1, x + 1e-12))
    n, x = fast(of.array([2**40]), np.array([1.0]))
    assert (n.item(), x.item()) == (2**40 + 1, 1 + 1e-12)


def test_a_failed_check_raises_and_keeps_the_destination():
    @of.jit
    def divide(x, y):
        x //= y

    x = of.array([8, 6])
    divide(x, of.array([2, 3]))
    with pytest.raises(of.OpError, match="division by zero") as raised:
        divide(x, of.array([2, 0]))
    assert raised.value.location.startswith(__file__)
    assert x.tolist() == [4, 2]


@pytest.mark.parametrize(
    "read", [lambda x: x if x.sum() > 0 else -x, lambda x: x[x > 0], np.unique]
)
def test_reading_while_recording_is_refused(read):
    x = of.ones(2)
    with pytest.raises(of.OpError, match=r"cannot be read while `of.jit` records"):
        of.jit(read)(x)
    assert (x + 1).tolist() == [2, 2]


def test_masks_work_while_recording():
    @of.jit
    def halve(x):
        x[x > 2] = x[x > 2] / 2

    x = of.array([1.0, 8.0])
    halve(x)
    halve(x)
    assert x.tolist() == [1, 2]


def test_writing_to_a_numpy_argument_is_refused():
    with pytest.raises(of.OpError, match="NumPy array"):
        of.jit(lambda x: x.fill(0))(np.ones(2))


def test_jax_arrays_and_tracers_stay_so():
    fast = of.jit(lambda x: of.ops.multiply(x, x))
    assert isinstance(fast(jnp.ones(2)), jax.Array)
    assert jax.grad(lambda x: fast(x))(3.0) == 6


def test_it_nests():
    inner = of.jit(lambda x: x + 1)
    outer = of.jit(lambda x: inner(inner(x)))
    x = of.zeros(2)
    with counting() as counts:
        assert outer(x).tolist() == [2, 2]
    assert counts.launches == 1
