"""NaN and Inf panic, through every door on arrays."""

import pickle
import re
import sys
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from opfuse.compiler.executable import Executable
from tests.support.counting import counting


def next_line():
    frame = sys._getframe(1)
    return f"{frame.f_code.co_filename}:{frame.f_lineno + 1}"


def panic_of(function, *arguments, **options):
    with pytest.raises(of.PanicError) as raised, of.panic(**options):
        function(*arguments)
    return raised.value


def test_error_names_op_role_count_index_and_line():
    x = of.array([[1.0, 2.0], [-1.0, -2.0]])
    with pytest.raises(of.PanicError) as raised, of.panic():
        y = x * 2
        line = next_line()
        y = np.log(y)
        y += 1
    error = raised.value
    assert str(error).startswith("P.A.N.I.C.! Op.Z() contains 2 NaN value(s)")
    assert (error.op, error.role, error.position) == ("log", "output", 0)
    assert (error.count, error.index, error.location) == (2, (1, 0), line)
    assert all(part in str(error) for part in ("output 0 of log", "[1, 0]", line))
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_bad_input_is_reported_as_an_input_even_in_place():
    x, y = of.ones(3), of.array([1, np.inf, -np.inf])
    error = panic_of(lambda: np.divide(x, y, out=y))
    assert (error.op, error.role, error.position) == ("divide", "input", 1)
    assert str(error).startswith("P.A.N.I.C.! Op.Z() contains 2 Inf value(s)")


def test_nan_comes_before_inf_and_each_has_its_switch():
    x = of.array([0.0, 0.0, -1.0])
    assert (panic_of(np.log, x).kind, panic_of(np.log, x).count) == ("NaN", 1)
    assert panic_of(np.log, x, nan=False).count == 2
    with of.panic(inf=False):
        infinite = np.log(x[:2]) + 1
    with of.panic(nan=False):
        undefined = np.tanh(np.log(x[2:]))
    assert np.isneginf(np.asarray(infinite)).all() and np.isnan(np.asarray(undefined)).all()


@pytest.mark.parametrize("size", [3, 5000, 1 << 20])
def test_hidden_in_an_in_place_chain_and_arrays_are_left_as_without_panic(size):
    def chain(x):
        x *= 100
        np.exp(x, out=x)
        np.tanh(x, out=x)
        x += 1

    for door in (chain, of.jit(chain)):
        x = of.ones(size, "float32") + 0
        error = panic_of(door, x)
        assert (error.op, error.kind, error.count) == ("exp", "Inf", size)
        np.testing.assert_array_equal(x, np.full(size, 2))


@pytest.mark.parametrize(
    "hide",
    [
        lambda t: np.where(t > 0, 1, 0),
        lambda t: t.argmax(),
        lambda t: t.max(),
        lambda t: t[1:] + 1,
        lambda t: t.astype("int32"),
        lambda t: t**0,
        lambda t: None,
    ],
)
def test_value_that_vanishes_or_is_dropped(hide):
    x, kept = of.array(np.arange(5000.0)), []
    assert panic_of(lambda: kept.append(hide(np.log(x)))).op == "log"
    assert panic_of(of.jit(lambda x: hide(np.log(x))), x).op == "log"


@pytest.mark.parametrize(
    ("dtype", "large"),
    [("float16", 6e4), ("bfloat16", 3e38), ("float32", 3e38), ("float64", 1.7e308)],
)
def test_overflow_that_a_merged_step_would_lose(dtype, large):
    x, kept = of.array(np.full(64, large), dtype), []
    assert panic_of(lambda: kept.append(x * 1.5 - x)).op == "multiply"
    assert panic_of(lambda: kept.append(x + x - x)).op == "add"
    assert panic_of(lambda: kept.append(x + x)).op == "add"


def test_overflow_in_a_cast_that_is_undone():
    x, kept = of.array([1e300]), []
    assert panic_of(lambda: kept.append(x.astype("float32").astype("float64"))).op == "cast"


def test_multiply_and_add_do_not_contract():
    a, b = np.random.default_rng(0).standard_normal((2, 5000), np.float32)
    with of.panic():
        rest = of.array(a) * b - a * b
    assert not np.asarray(rest).any()


def test_large_finite_values_take_one_launch():
    x = of.array(np.tile(np.float32([3e38, 3e38, -3e38, -3e38]), 4096))
    for options in ({}, {"inf": False}):
        with counting() as counts, of.panic(**options):
            y = np.tanh(x * 1.0) * x
        assert counts.launches == 1
        np.testing.assert_array_equal(y, abs(np.asarray(x)))


@pytest.mark.parametrize(
    "door",
    [
        of.ops.log,
        lambda x: of.ops.log(jnp.asarray(x)),
        lambda x: of.execute("log", [x]),
        lambda x: of.execute_legacy("transform_strict", "Log", x),
        of.MetaOp(of.step("log"), of.step("tanh"), of.step("reduce_max")),
        of.jit(lambda x: np.log(x) > 0),
    ],
)
@pytest.mark.parametrize("eager", [False, True])
def test_each_door_honours_the_mode_at_each_call(door, eager):
    x = of.array([1.0, -1.0], "float32")
    for _ in range(2):
        door(x)
        error = panic_of(of.eager()(door) if eager else door, x)
        assert (error.op, error.count) == ("log", 1)
        assert error.location.startswith(__file__)


def test_ops_run_under_the_mode_that_they_were_called_in():
    before = np.log(of.array([-1.0]))
    with of.panic():
        with of.panic(nan=False, inf=False):
            inside = before + 1
        elsewhere = threading.Thread(target=lambda: np.asarray(inside + 1))
        elsewhere.start()
        elsewhere.join()
    assert np.isnan(np.asarray(inside)).all()


def test_exempt_arrays_and_ops():
    x = of.array([1.0, np.nan, np.inf])
    with of.panic():
        results = [np.isnan(x), of.ops.replace_nans(x[:2], 0.0), of.execute("shape_of", [x])[0]]
        results += [of.zeros((0, 3)) / 0, of.arange(3) * 2, np.maximum(x[:1], -np.inf)]
    assert [r.tolist() for r in results[:3]] == [[False, True, False], [1, 0], [3]]


def test_user_exempts_an_attention_mask():
    scores, mask = of.ones((2, 2)), np.tri(2, dtype=bool)

    def attend(scale):
        return of.ops.softmax(np.where(mask, scores, -np.inf)) / scale

    assert panic_of(attend, 1.0).op == "where"
    with counting() as counts, of.panic(exempt=["where", "softmax"]):
        weights = attend(1.0)
    assert weights.tolist() == [[1, 0], [0.5, 0.5]] and counts.launches == 1
    assert panic_of(attend, 0.0, exempt=["where", "softmax"]).op == "divide"


def test_only_the_indexed_elements_count():
    x = of.array([np.nan, 0.5, 0.25, np.inf])
    with of.panic():
        x[1:3] *= 2
        x[[1]] -= 0.5
        total = x[np.isfinite(x)].sum()
        x[np.isfinite(x)] = np.arctanh(x[np.isfinite(x)])  # infinite at 1, in unselected places
        x[np.isnan(x)] = 0
    np.testing.assert_allclose(x, [0, np.arctanh(0.5), np.arctanh(0.5), np.inf])
    assert total == 1
    error = panic_of(lambda: x[np.isfinite(x)] / 0, nan=False)
    assert (error.op, error.count, error.index) == ("divide", 2, (1,))
    assert panic_of(lambda: x[2:] + 1).role == "input"
    error = panic_of(x.__setitem__, slice(2), np.inf)
    assert (error.op, error.count) == ("assign", 2)


def test_failed_check_is_not_hidden_by_what_follows_it():
    x = of.array([1.0, 2.0])
    with pytest.raises(of.OpError, match="out of bounds"), of.panic():
        _ = x[[5]] / 0
    with pytest.raises(of.PanicError) as raised, of.panic():
        _ = (x / 0)[[5]]
    assert "out of bounds" in raised.value.__notes__[0]


def test_panic_on_leaving_does_not_hide_the_blocks_own_error():
    with pytest.raises(KeyError) as raised, of.panic():
        _ = of.zeros(2) / 0
        raise KeyError("mine")
    assert "P.A.N.I.C.!" in raised.value.__notes__[0]
    assert np.isnan(np.asarray(of.zeros(2) / 0)).all()


def test_block_inside_a_recorded_function_is_refused():
    with pytest.raises(of.OpError, match="around the call"):
        of.jit(of.panic()(lambda x: x + 1))(of.ones(2))


def test_checks_of_one_array():
    for check, data, message in [
        (of.check_for_nan, of.array([np.nan, np.inf]), "1 NaN"),
        (of.check_for_inf, [np.nan, np.inf, -np.inf], "2 Inf"),
        (of.check_for_any, jnp.array([np.inf, np.inf, np.nan], jnp.bfloat16), "1 NaN"),
    ]:
        with pytest.raises(of.PanicError, match=f"contains {message} value"):
            check(data)
    of.check_for_nan([np.inf])
    of.check_for_inf([np.nan])
    for harmless in ([], [1, 2], [1e308], ["nan"]):
        of.check_for_any(harmless)


def kernels(monkeypatch, function):
    """The lines of the optimised HLO that compute a large array or reduce one."""
    texts, launch = [], Executable.__call__

    def dumping(self, arrays, scalars):
        with jax.enable_x64(True):
            packs = self.pack(scalars) if scalars else ()
            texts.append(self.function.lower(*arrays, *packs).compile().as_text())
        return launch(self, arrays, scalars)

    with monkeypatch.context() as patch:
        patch.setattr(Executable, "__call__", dumping)
        function()
    (text,) = texts
    return re.findall(
        r"= ([^{ ]+)\S* (?:fusion|dot|custom-call|copy)\(", text[text.index("ENTRY") :]
    )


@pytest.mark.needs("kernel counts")
def test_checked_chain_is_one_loop_and_one_reduction(monkeypatch):
    x, y = of.array(np.ones(1 << 20, "float32")), of.array(np.ones(1 << 20, "float32"))

    @of.jit
    def chain(x):
        x *= 1.5
        x += y
        np.tanh(x, out=x)
        np.maximum(x * y - 0.5, 0, out=x)
        x /= 3
        np.exp(x, out=x)

    found = kernels(monkeypatch, of.panic()(lambda: chain(x)))
    assert found == ["f32[1048576]", "f32[]", "pred[1]"]


@pytest.mark.needs("kernel counts")
def test_checked_network_adds_one_reduction(monkeypatch):
    weights = [of.array(np.full((256, 256), 0.01, "float32")) for _ in range(3)]

    @of.jit
    def network(x):
        for w in weights:
            x = of.ops.relu(x @ w + 0.5)
        return x

    x = np.ones((128, 256), "float32")
    plain = kernels(monkeypatch, lambda: network(x))
    assert kernels(monkeypatch, of.panic()(lambda: network(x))) == [*plain, "f32[]", "pred[1]"]
