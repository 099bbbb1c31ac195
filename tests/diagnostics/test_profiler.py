"""`of.profile` and `opfuse profile`."""

import json

import numpy as np
import pytest

import opfuse as of
from opfuse.cli.main import main
from tests.support.counting import counting
from tests.support.models import FIXTURE_CASES


def work(x):
    x = np.sinh(x * 2) * 3
    return float(x.sum())


def test_fused_profile_counts_what_ran_and_changes_no_launch():
    x = of.ones((3, 211))
    with counting() as counts, of.profile() as found:
        for _ in range(3):
            work(x)
    assert found.launches == counts.launches == 4 + 1 + 1
    assert len(found.compiles) == counts.compiles
    assert {name: usage.calls for name, usage in found.ops.items()} == {
        "multiply": 6,
        "sinh": 3,
        "reduce_sum": 3,
    }
    line = f"{__file__}:{work.__code__.co_firstlineno + 1}"
    assert found.lines[line].calls == 9
    assert found.pairs["multiply", "sinh"] == 3 and found.pairs["reduce_sum", "multiply"] == 2
    (fusion,) = found.fusions.values()
    assert fusion.calls == 2 and found.ops["sinh"].fused_seconds == fusion.seconds > 0
    own = sum(usage.seconds for usage in found.ops.values())
    assert found.seconds == pytest.approx(own + fusion.seconds)
    assert "whole fused launches" in str(found) and line in str(found)


def test_why_each_compile_happened():
    with of.profile() as found:
        for size in (223, 223, 227, 227):
            work(of.ones(size))
    reasons = [each.reason for each in found.compiles]
    assert reasons[0] == "first run"
    assert "these ops came again, and are now fused" in reasons
    assert "sinh changed: its operands went from float64[223] to float64[227]" in reasons
    assert all(each.seconds > 0 for each in found.compiles)


def test_why_each_flush_happened():
    x = of.ones(2)
    with of.profile() as found:
        float((x + 1)[0])
        x += 1
        of.sync()
        with of.eager():
            x += 1
        of.execute("gather", [x, [0]])
        for _ in range(100):
            x += 1
    assert [reason for reason, _ in found.flushes] == [
        "a value was needed",
        "sync",
        "eager mode",
        "an op's status was needed",
        "the queue was full",
        "a mode's block began or ended",
    ]
    assert all(line.startswith(__file__) for _, line in found.flushes)


def test_unfused_profile_times_each_op_and_each_pass(s):
    (out,) = s.repeat(4, lambda i, v: [s.op("tanh", v, name="inner")], [s.placeholder("x")])
    with of.profile(fused=False) as found:
        of.jit(lambda x: np.exp(x) + 1)(of.ones(3))
        s.graph().run({"x": [1.0]}, [out])
    assert not found.fusions and "fused launches" not in str(found)
    assert found.ops["exp"].seconds > 0 and found.lines["inner"].calls == 4


def test_panic_adds_nothing_to_the_counts():
    with of.profile() as found, pytest.raises(of.PanicError), of.panic():
        np.log(of.zeros(2)) * 2
    assert (list(found.ops), found.calls) == (["log", "multiply"], 2)


def test_command(tmp_path, capsys):
    case, trace = FIXTURE_CASES["dense"], tmp_path / "trace.json"
    job = ["profile", str(case.path), "--feed", str(case.folder / "inputs.npz")]
    assert main([*job, "--runs", "2", "--trace", str(trace)]) == 0
    fused, unfused = capsys.readouterr().out.split("== Op by op")
    assert "in 2 launches" in fused and "fused ops" in fused
    assert "softmax" in unfused and "fused ops" not in unfused
    assert "softmax" in [event["name"] for event in json.loads(trace.read_text())]
    assert main([*job, "--trace", str(trace)]) == 1
    assert main([*job, "--runs", "0"]) == 2
