"""The listeners in `of.listeners`."""

import io
import json
from itertools import pairwise

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of
from opfuse.listeners import (
    ArraySavingListener,
    ExecDebuggingListener,
    NonInplaceValidationListener,
    OpBenchmarkListener,
    ProfilingListener,
)
from tests.diagnostics.ears import Ears
from tests.support.models import FIXTURE_CASES

X = np.float32([1, 2, 3])


@pytest.fixture
def graph(s):
    s.op("exp", s.op("neg", s.placeholder("x"), name="layer/minus"), name="out")
    return s.graph()


def test_inputs_that_are_left_alone_pass_and_outputs_are_exempt():
    x, y, validator = of.array([np.nan, 1.0]), of.array([1.0, 2.0]), NonInplaceValidationListener()
    with of.listen(validator):
        x + y
        x += y
        of.zeros(0) + 1
    assert (validator.passes, validator.failures) == (3, 0)
    assert NonInplaceValidationListener().passes == 0


def shifted(x):
    of.execute("add", [np.full(3, 5.0), x[:3]], outputs=[x[1:]])


@pytest.mark.parametrize(
    ("write", "fault"),
    [
        (shifted, "add - input 1"),
        (of.jit(shifted), "add - input 1"),
        (lambda x: np.multiply(x, x[::-1], out=x), "multiply - input 1"),
        (lambda x: np.negative(x[:1], out=x), "negative - input 0"),  # 0.0 becomes -0.0
    ],
)
def test_output_view_that_overlaps_another_input(write, fault):
    write(expected := of.arange(4.0))
    x, validator = of.arange(4.0), NonInplaceValidationListener()
    with (
        pytest.raises(of.OpError, match=f"modified during execution for op {fault}"),
        of.listen(validator),
    ):
        write(x)
    assert validator.failures == 1
    assert_array_equal(x, expected)


def test_views_that_do_not_overlap_and_copies_pass():
    x, validator = of.arange(4.0), NonInplaceValidationListener()
    with of.listen(validator):
        x[:2] += x[2:]
        x[1:] += x.copy()[:-1]
        np.add(x[:2], 1, out=x[:2])
    assert_array_equal(x, [3, 7, 6, 5])
    assert validator.passes and not validator.failures


def test_wrong_donation(monkeypatch):
    # No other test has this shape, so none meets the faulty executable.
    x, y = of.array(np.ones((7, 1301))) + 0, of.array(np.ones((7, 1301))) + 0
    of.sync()
    jit, validator = jax.jit, NonInplaceValidationListener()
    monkeypatch.setattr(jax, "jit", lambda f, **options: jit(f, donate_argnums=1))
    with (
        pytest.raises(of.OpError, match="op subtract - input 1, whose buffer was donated"),
        of.listen(validator),
    ):
        x - y
    assert (validator.passes, validator.failures) == (1, 1)


def test_debugging_prints_ops_and_shapes(graph, capsys):
    listener = ExecDebuggingListener(max_iterations=2)
    for _ in range(3):
        graph.run({"x": X}, ["out"], [listener])
    assert capsys.readouterr().out == "op=0 - neg\nop=1 - exp\n" * 2
    with of.listen(ExecDebuggingListener("shapes_only", log_iteration=True)):
        of.ops.reduce_max(X, axis=0)
    printed = capsys.readouterr().out
    assert printed.startswith("(iter=0,epoch=0,op=0) reduce_max\n")
    assert "x: float32[3]" in printed and "axis = (0,)" in printed


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x**2,
        lambda x: 0.1 - x.astype("bfloat16").copy(),
        lambda x: x.std(axis=0, ddof=1),
        lambda x: np.concatenate([x, x], axis=1),
        lambda x: of.ops.concat(x, x, axis=1),
        lambda x: of.ops.slice(x, begin=[1, 0], size=[1, 2]),
        lambda x: of.ops.cast(x, dtype="float16"),
        lambda x: of.execute_legacy("broadcast", "Add", x, X[:2], dimensions=0),
        lambda x: of.execute("randomuniform", [np.array([2])], targs=[0, 1]),
        lambda x: of.execute("and", [x > 0, x < 1]),
        lambda x: -of.array([complex(1, np.inf), complex(0, np.nan)]),
        lambda x: FIXTURE_CASES["dense"].load().run(FIXTURE_CASES["dense"].arrays("inputs")),
    ],
)
def test_reproduce_mode_prints_code_that_gives_the_same_result(call):
    x, printed, ears = of.array([[0.1, -np.inf], [np.nan, 1 / 3]], "f4"), io.StringIO(), Ears()
    with of.listen(ExecDebuggingListener("reproduce", file=printed), ears):
        call(x)
    names = {}
    exec(printed.getvalue(), names)
    expected = ears.arrays[ears.heard("array")[-1]][-1]
    assert np.asarray(names["result"]).tobytes() == expected.tobytes()


def test_chrome_trace(graph, tmp_path):
    path = tmp_path / "trace.json"
    listener = ProfilingListener(path, warmup=1, max_iterations=2)
    for count in (0, 2, 4, 4):
        graph.run({"x": X}, ["out"], [listener])
        events = json.loads(path.read_text())
        assert len(events) == count
    assert [(e["name"], e["args"]["name"]) for e in events[:2]] == [
        ("neg", "layer/minus"),
        ("exp", "out"),
    ]
    for event, following in pairwise(events):
        assert (event["ph"], event["cat"]) == ("X", "Op") and {"pid", "tid"} < event.keys()
        assert event["ts"] < event["ts"] + event["dur"] <= following["ts"]
    with pytest.raises(FileExistsError, match="Output file already exists"):
        ProfilingListener(path)


def test_chrome_trace_limits(graph, tmp_path):
    limits = [{"max_milliseconds": 0}, {"max_milliseconds": 1e5}, {"operations": []}]
    paths = [tmp_path / str(number) for number in range(3)]
    listeners = [ProfilingListener(p, **each) for p, each in zip(paths, limits, strict=True)]
    graph.run({"x": X}, ["out"], listeners)
    assert [len(json.loads(path.read_text())) for path in paths] == [1, 2, 0]


def test_op_benchmark(graph, capsys):
    aggregate, idle = OpBenchmarkListener(), OpBenchmarkListener(of.Operation.TRAINING)
    printing = [OpBenchmarkListener(None, "single_iter_print", least) for least in (0, 1e6)]
    for _ in range(3):
        graph.run({"x": X}, ["out"], [aggregate, idle, *printing])
    timing = aggregate.summary()["out", "exp"]
    assert timing.runs == 3 and 0 < timing.min <= timing.mean <= timing.max
    assert not idle.summary()
    lines = capsys.readouterr().out.splitlines()
    assert [line.partition(":")[0] for line in lines] == ["neg at layer/minus", "exp at out"]


def test_saved_arrays_of_two_runs_are_compared(graph, tmp_path, capsys):
    for name, last in (("a", -10), ("b", -10.001), ("c", np.nan)):
        graph.run({"x": [np.nan, last]}, ["out"], [ArraySavingListener(tmp_path / name)])
    assert_array_equal(of.read_array(tmp_path / "a" / "0_layer__minus.bin"), [np.nan, 10])
    differences = ArraySavingListener.compare(tmp_path / "a", tmp_path / "b", eps=0.01)
    assert [each.variable for each in differences] == ["out"]
    assert capsys.readouterr().out.startswith("Equals: layer__minus\nFAILS: out: the largest")
    assert len(ArraySavingListener.compare(tmp_path / "a", tmp_path / "c", eps=1e9)) == 2
    with pytest.raises(OSError, match="Directory is not empty"):
        ArraySavingListener(tmp_path / "a")
    with pytest.raises(ValueError, match="holds 2 arrays"):
        ArraySavingListener.compare(tmp_path / "a", tmp_path)


@pytest.mark.parametrize("name", ["two\nlines", "\N{SNOWMAN}" * 150], ids=["newline", "long"])
def test_arrays_are_saved_and_compared_whatever_their_names(s, tmp_path, name):
    s.op("neg", s.placeholder("x"), name=name)
    for folder, x in (("a", X), ("b", -X)):
        s.graph().run({"x": x}, [name], [ArraySavingListener(tmp_path / folder)])
    assert len(ArraySavingListener.compare(tmp_path / "a", tmp_path / "b")) == 1


def test_a_name_cannot_drive_the_terminal(s, tmp_path, capsys):
    s.op("neg", s.placeholder("x"), name="\x1b[2J")
    listeners = [OpBenchmarkListener(mode="single_iter_print"), ArraySavingListener(tmp_path)]
    with of.profile() as found:
        s.graph().run({"x": X}, listeners=listeners)
    ArraySavingListener.compare(tmp_path, tmp_path)
    printed = capsys.readouterr().out
    assert printed.count(r"\x1b[2J") == 2 and r"\x1b[2J" in str(found)
    assert "\x1b" not in printed + str(found)
