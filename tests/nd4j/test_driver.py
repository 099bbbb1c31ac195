"""The driver itself: what goes in comes out, and no failure of ND4J takes the tests with it."""

import os
import signal

import numpy as np
import pytest

from .make_fixtures import FIXTURES
from .oracle import (
    Nd4j,
    Nd4jCrash,
    Nd4jRefusal,
    RankZeroEmpty,
    declarable_step,
    legacy_step,
    rank_zero_empty,
)
from .wire import DTYPES

pytestmark = pytest.mark.nd4j

NUMERIC_DTYPES = [dtype for name, dtype in DTYPES.items() if name != "UTF8"]
X = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
BITS = np.array([[1, 2, 3], [4, 5, 6]], np.int32)
ROW = np.array([1, 2, 3], np.float32)


@pytest.fixture(scope="module")
def nd4j():
    with Nd4j(threads=1) as started:
        yield started


def assert_same(got, want):
    assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0, 3), (2, 3, 4)], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_arrays_survive_the_round_trip(nd4j, dtype, shape, order):
    size = int(np.prod(shape)) * dtype.itemsize
    limit = 2 if dtype.kind == "b" else 120  # No byte pattern below 120 is a NaN.
    bits = np.random.default_rng(0).integers(limit, size=size, dtype=np.uint8)
    array = bits.view(dtype).reshape(shape, order=order)
    (got,) = nd4j.execute("identity", [array], outputs=[np.zeros_like(array)])
    assert_same(got, array)
    assert got.flags.f_contiguous == array.flags.f_contiguous


def test_the_rank_zero_empty_array_stays_distinct(nd4j):
    empty = rank_zero_empty(np.int32)
    (got,) = nd4j.execute("identity", [empty], outputs=[empty])
    assert isinstance(got, RankZeroEmpty)


def test_fortran_order_means_the_same_on_both_sides(nd4j):
    assert_same(nd4j.execute("reduce_sum", [np.asfortranarray(X)], iargs=[1])[0], X.sum(1))


@pytest.mark.parametrize(
    ("family", "number", "arguments", "want"),
    [
        ("scalar", 0, {"y": 2.0}, X + 2),
        ("scalar", 0, {"y": ROW, "dimensions": [0]}, X + ROW),
        ("scalar_bool", 1, {"y": 2.0}, X > 2),
        ("scalar_bool", 1, {"y": ROW, "dimensions": [0]}, X > ROW),
        ("transform_same", 0, {}, abs(X)),
        ("transform_same", 19, {"extra": [-1, 2]}, X.clip(-1, 2)),
        ("transform_float", 1, {"x": X * X}, abs(X)),
        ("transform_strict", 29, {}, np.tanh(X)),
        ("transform_bool", 8, {}, X < 0),
        ("transform_any", 0, {"z": np.zeros((2, 3), np.int64)}, X.astype(np.int64)),
        ("pairwise_transform", 3, {"y": X}, X * X),
        ("pairwise_bool", 0, {"y": abs(X)}, X > 0),
        ("broadcast", 2, {"y": ROW, "dimensions": [1]}, X * ROW),
        ("broadcast_bool", 0, {"y": ROW, "dimensions": [1]}, X == ROW),
        ("reduce_same", 1, {"dimensions": [1], "keepdims": True}, X.max(1, keepdims=True)),
        ("reduce_float", 0, {}, X.mean()),
        ("reduce_bool", 1, {"dimensions": [0]}, X.all(0)),
        ("reduce_long", 0, {}, np.int64(6)),
        ("reduce3", 3, {"y": X, "dimensions": [1]}, (X * X).sum(1)),
        ("reduce3", 3, {"y": X, "dimensions": [1], "all_distances": True}, X @ X.T),
        ("index_reduce", 0, {"dimensions": [1], "keepdims": True}, X.argmax(1, keepdims=True)),
        ("summary_stats", 0, {"dimensions": [1]}, X.var(1, ddof=1)),
        ("summary_stats", 1, {"bias_corrected": False}, X.std()),
        ("random", 4, {"x": None, "z": ROW * 0, "extra": [1, 3, 0]}, ROW),
        ("random", 6, {"x": None, "z": ROW * 0, "extra": [5, 0]}, ROW * 0 + 5),
        ("scalar_int", 0, {"x": BITS, "y": 2}, BITS << 2),
        ("pairwise_int", 6, {"x": BITS, "y": BITS[::-1]}, BITS ^ BITS[::-1]),
        ("broadcast_int", 4, {"x": BITS, "y": BITS[:, 0], "dimensions": [0]}, BITS & BITS[:, :1]),
    ],
)
def test_each_legacy_family_is_reached(nd4j, family, number, arguments, want):
    got = nd4j.execute_legacy(family, number, **{"x": X, **arguments})
    np.testing.assert_allclose(got, want, rtol=1e-6, strict=True)


def test_the_registry_gives_synonyms_their_ops_hash(nd4j):
    registry = nd4j.op_list()
    assert registry["mmul"]["hash"] == registry["matmul"]["hash"]


def test_a_refusal_carries_the_native_text_and_does_not_linger(nd4j):
    with pytest.raises(Nd4jRefusal, match=r"(?s)execute softmax.*SOFTMAX OP"):
        nd4j.execute("softmax", [X], iargs=[5])
    assert_same(nd4j.execute_legacy("transform_same", 0, X), abs(X))


def test_a_native_crash_is_reported_and_survived(nd4j):
    with pytest.raises(Nd4jCrash, match=r"died .* in execute_legacy transform_same 19"):
        nd4j.execute_legacy("transform_same", 19, X)  # Reads its bounds from a null pointer.
    assert_same(nd4j.execute("add", [X, X])[0], X + X)


def test_a_hang_is_reported_and_survived(nd4j, monkeypatch):
    os.kill(nd4j.child.pid, signal.SIGSTOP)
    os.waitpid(nd4j.child.pid, os.WUNTRACED)  # Or it may answer before the signal lands.
    with monkeypatch.context() as patch, pytest.raises(Nd4jCrash, match=r"answer execute add"):
        patch.setattr(nd4j, "timeout", 0.2)
        nd4j.execute("add", [X, X])
    assert_same(nd4j.execute("add", [X, X])[0], X + X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64], ids=str)
def test_array_files_read_back(nd4j, tmp_path, dtype):
    nd4j.write_array(tmp_path / "x.bin", X.astype(dtype))
    assert_same(nd4j.read_array(tmp_path / "x.bin"), X.astype(dtype))


def recorded(name, stem):
    return dict(np.load(FIXTURES / name / f"{stem}.npz"))


def recorded_batches(name):
    stacked = recorded(name, "train_inputs")
    return [{key: values[i] for key, values in stacked.items()} for i in range(len(stacked["in"]))]


def assert_all_close(got, want):
    assert got.keys() == want.keys()
    for name in want:
        np.testing.assert_allclose(got[name], want[name], rtol=1e-4, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("name", "repair"), [("dense", False), ("lstm", True), ("while_invariant", True)]
)
def test_a_saved_graph_runs_and_is_timed(nd4j, name, repair):
    call = FIXTURES / name / "model.fb", recorded(name, "inputs"), recorded(name, "expected")
    assert_all_close(nd4j.run_graph(*call, repair=repair), recorded(name, "expected"))
    with nd4j.time_inference(*call, warm_up=0.01) as timer:
        assert_all_close(timer.result, recorded(name, "expected"))
        assert timer.sample(2) > 0


def test_training_is_saved_resumed_and_timed(nd4j, tmp_path):
    name = "train_adam"
    model, saved = FIXTURES / name / "model.fb", tmp_path / "saved.fb"
    gradients = nd4j.gradients(model, recorded(name, "gradient_inputs"))
    assert_all_close(gradients, recorded(name, "gradients"))
    first, *rest = recorded_batches(name)
    after_one_step = nd4j.train_graph(model, [first], save_to=saved)
    assert_all_close(nd4j.train_graph(saved, rest), recorded(name, "trained"))
    with nd4j.time_training(model, first, warm_up=0.01) as timer:
        assert_all_close(timer.result, after_one_step)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_timed_chain_gives_its_answer(nd4j, in_place):
    mixing = np.arange(9, dtype=np.float32).reshape(3, 3)
    steps = [
        legacy_step("scalar", 0, 2.0),
        declarable_step("matmul", [mixing]),  # Keeps the shape, yet must not overwrite its input.
        declarable_step("multiply", [ROW]),
        legacy_step("reduce_same", 1, dimensions=[1]),
    ]
    with nd4j.time_chain(X, steps, in_place, warm_up=0.01) as timer:
        assert_same(timer.result, ((X + 2) @ mixing * ROW).max(1))


def test_panic_applies_only_to_its_own_timer(nd4j):
    with pytest.raises(Nd4jRefusal, match="NaN value"):
        nd4j.time_op("divide", [X * 0, X * 0], panic=True)
    with nd4j.time_op("divide", [X * 0, X * 0], warm_up=0) as timer:
        assert np.isnan(timer.result[0]).all()
