"""The grid executioner: what is queued, when it runs, and what a failure leaves behind."""

import inspect
import threading

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse.compiler.executable import Executable
from opfuse.runtime import trie
from tests.support.counting import counting


def this_line():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno}"


def test_ops_wait_until_a_value_is_read():
    x = of.array([1.0, 2.0])
    launches = of.stats().launches
    y = (x + 1) * 2
    assert (of.stats().queued, of.stats().launches) == (2, launches)
    assert (y.shape, y.dtype, of.stats().queued) == ((2,), np.float64, 2)
    assert y.tolist() == [4, 6]
    assert of.stats().queued == 0


def test_a_chain_is_fused_once_it_repeats():
    def chain(x, scale):
        x += scale
        x[:, :2] *= x[:, 1:]
        return x.max(axis=1)

    x, expected = of.ones((5, 3)), np.ones((5, 3))
    for scale in (0.5, 1.5):
        np.testing.assert_allclose(chain(x, scale), chain(expected, scale))
    with counting() as counts:
        np.testing.assert_allclose(chain(x, 7.25), chain(expected, 7.25))
    assert (counts.launches, counts.compiles) == (1, 0)


def test_chains_that_run_once_share_executables():
    x, rng = of.ones(7), np.random.default_rng(0)
    steps = [np.sin, np.cos, np.negative, np.tanh]
    with counting() as counts:
        for length in range(5, 30):
            y = x
            for index in rng.integers(len(steps), size=length):
                y = steps[index](y)
            np.asarray(y)
    assert counts.compiles <= len(steps)


def test_eager_launches_each_op():
    x = of.ones((3, 2))
    with counting() as counts, of.eager():
        x += 1
        assert of.stats().queued == 0
        x[1:] *= 2
        y = x.sum()
    assert (counts.launches, y.item()) == (3, 20)


def test_a_result_that_nothing_holds_is_not_computed():
    x = of.ones(3)
    with counting() as counts:
        np.exp(x + 1)
    assert counts.launches == 0


def test_a_steady_loop_stops_compiling():
    def steps(x, span):
        for i in span:
            x[i % 50 : i % 50 + 8] += 0.001 * i
            x *= 1 - 1e-6 * i
            x[i % 64] = i

    x, expected = of.zeros(64), np.zeros(64)
    steps(x, range(100))
    with counting() as counts:
        steps(x, range(100, 1000))
    steps(expected, range(1000))
    np.testing.assert_allclose(x, expected)
    assert counts.compiles <= 3
    assert counts.launches <= 120


def test_a_loop_that_reads_each_step_stops_compiling():
    x = of.zeros(64)

    def step(i):
        x[i % 50 : i % 50 + 8] += 0.5 * i
        return float(x.sum())

    for i in range(3):
        step(i)
    with counting() as counts:
        totals = [step(i) for i in range(3, 1000)]
    assert (counts.compiles, counts.launches) == (0, 997)
    assert totals[-1] == 4 * sum(range(1000))


def test_changing_mask_counts_compile_nothing_new():
    def step(a, limit):
        a[a > limit] = np.sqrt(a[a > limit]) * 2
        chosen = a < limit
        a[chosen] += 1
        a[chosen] = np.asarray(a[chosen])[::-1]
        return float(a[chosen].sum())

    data = np.random.default_rng(0).uniform(0, 100, 200)
    for limit in (1.0, 2.0, 3.0):
        step(of.array(data), limit)
    with counting() as counts:
        for limit in np.linspace(5, 95, 30).tolist():
            a, expected = of.array(data), data.copy()
            assert step(a, limit) == pytest.approx(step(expected, limit))
            np.testing.assert_allclose(a, expected)
    assert counts.compiles == 0


def test_unselected_elements_fail_no_check():
    a, b = of.array([7, 8, 9]), of.array([2, 0, 3])
    a[b != 0] = a[b != 0] // b[b != 0]
    assert a.tolist() == [3, 8, 3]


def test_pending_ops_are_bounded():
    x, deepest = of.zeros(3), 0
    for _ in range(2000):
        x += 1.0
        deepest = max(deepest, of.stats().queued)
    assert deepest <= trie.MAX_CALLS * trie.HARD_LIMIT
    assert x.tolist() == [2000] * 3


def test_pending_bytes_are_bounded():
    x, operand, deepest = of.zeros(1 << 21), np.ones(1 << 21), 0
    for _ in range(40):
        x += operand
        deepest = max(deepest, of.stats().queued)
    assert deepest * operand.nbytes <= 1.5 * trie.MAX_INPUT_BYTES
    assert x[5].item() == 40


def test_a_bad_shape_is_refused_at_its_line():
    x = of.ones((2, 3))
    with pytest.raises(of.OpError, match=r"add: .*\(2, 3\).*\(4,\)") as raised:
        line = this_line(); x + of.ones(4)  # fmt: skip  # noqa: E702
    assert raised.value.location == line
    assert isinstance(raised.value, ValueError)


@pytest.mark.parametrize("attempt", ["per op", "fused"])
def test_a_late_failure_names_its_line_and_keeps_its_destination(attempt):
    x, other, indices = of.array([1, 2, 3]), of.array([5, 6]), of.array([0, 7])
    x += 10
    x[indices] = 9; line = this_line()  # fmt: skip  # noqa: E702
    other += 1
    with pytest.raises(of.OpError, match=r"scatter: index: .*out of bounds") as raised:
        of.sync()
    assert raised.value.location == line
    assert (x.tolist(), other.tolist()) == ([11, 12, 13], [6, 7])


@pytest.mark.parametrize("attempt", ["per op", "fused"])
def test_what_comes_from_a_failed_result_raises_when_read(attempt):
    x, zero = of.array([4, 6]), of.array([2, 0])
    spoiled, sound = x // zero + 1, x + 1
    x[:1] //= zero[1:]
    with pytest.raises(of.OpError, match="division by zero"):
        np.asarray(sound)
    for use in (np.asarray, lambda array: array * 2):
        with pytest.raises(of.OpError, match="floor_divide"):
            use(spoiled)
    assert (sound.tolist(), x.tolist()) == ([5, 7], [4, 6])
    of.ops.add(x, x, out=spoiled)
    assert spoiled.tolist() == [8, 12]


def test_a_dropped_result_still_fails():
    of.array([1, 2])[of.array([2])]
    with pytest.raises(of.OpError, match="gather"):
        of.sync()


def test_any_thread_may_read_what_another_queued():
    x = of.array([1.0, 2.0])
    x *= 3
    seen = []
    reader = threading.Thread(target=lambda: seen.append((x + 1).tolist()))
    reader.start()
    reader.join()
    x += 1
    assert seen == [x.tolist()] == [[4, 7]]


def test_threads_share_an_operand_while_they_write_their_own():
    shared, results = of.ones(20_000), {}

    def work(number):
        x = of.zeros(20_000)
        for _ in range(50):
            x += shared * float(number)
            of.sync()
        results[number] = np.unique(np.asarray(x)).tolist()

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {number: [50 * number] for number in range(4)}


def test_modes_are_private_to_a_thread():
    queued = []

    def work():
        y = of.ones(2) + 1
        queued.append((of.stats().queued, y.tolist()))

    with of.eager():
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    assert queued == [(1, [2, 2])]


def test_a_flush_inside_a_trace_leaks_no_tracer():
    x = of.array([1.0, 2.0], "float32") * 2
    assert jax.jit(lambda y: y + x)(1.0).tolist() == [3, 5]
    assert (x + 1).tolist() == [3, 5]


@pytest.mark.parametrize("fault", [KeyboardInterrupt, MemoryError])
def test_a_fault_in_a_flush_leaves_arrays_valid_or_raising(monkeypatch, fault):
    untouched, x = of.array([1.0]), of.array([1.0])
    x += untouched

    def fail(*arguments):
        raise fault

    with monkeypatch.context() as patch, pytest.raises(fault):
        patch.setattr(Executable, "__call__", fail)
        of.sync()
    assert untouched.tolist() == [1]
    if fault is KeyboardInterrupt:
        assert x.tolist() == [2]
    else:
        with pytest.raises(of.OpError, match=r"no value.*MemoryError"):
            x.tolist()


def test_a_call_site_that_keeps_compiling_is_reported_once():
    x = of.ones(100)
    with pytest.warns(of.RecompileWarning, match=r"negative.*float64\[\d+\]") as caught:
        for size in range(1, 60):
            np.asarray(-of.array(np.asarray(x)[:size]))
    assert len(caught) == 1
    assert caught[0].filename == __file__


def test_a_repeated_op_is_not_traced_again(monkeypatch):
    def chain(x, y, scale):
        x *= scale
        z = np.tanh(2 - x) + y
        return of.ops.reduce_max(of.ops.multiply(z, scale), axis=0).item()

    x, y = of.ones(3), of.ones(3)
    for scale in (1.0, 1.0, 1.0):
        chain(x, y, scale)
    monkeypatch.setattr(jax, "make_jaxpr", None)
    monkeypatch.setattr(trie.Node, "call", None)
    assert chain(x, y, 0.5) == pytest.approx((np.tanh(1.5) + 1) * 0.5)


def test_a_repeated_op_still_checks_its_scalar_and_notes_its_line():
    x, zero = of.array([1, 2], "uint8"), of.array([0, 0], "uint8")
    for _ in range(3):
        assert ((x + 1).tolist(), of.ops.add(x, 1.0).tolist()) == ([2, 3], [2, 3])
        for refused in (lambda: x + 300, lambda: of.ops.add(x, 1.5), lambda: of.ops.add(x, 300)):
            with pytest.raises(of.OpError):
                refused()
        of.sync()
        x // zero; line = this_line()  # fmt: skip  # noqa: E702
        with pytest.raises(of.OpError, match=line):
            of.sync()
