"""`Graph.explain`, and dumps."""

import json
import os

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse.compiler.inspection import Compilation
from opfuse.graph import segments
from opfuse.graph.resolution import logic_role
from tests.support.models import FIXTURE_CASES, SHARED_CASES

CASES = FIXTURE_CASES | SHARED_CASES
NETWORKS = ["attention", "convolutional", "dense", "lstm", "shape_ops", "while_with_if"]
HEAVY = {"conv2d", "matmul", "lstmLayer", "softmax", "dot_product_attention", "maxpool2d"}
HEAVY |= {"xw_plus_b", "multi_head_dot_product_attention"}


@pytest.mark.parametrize("name", [*NETWORKS, *SHARED_CASES])
def test_every_op_is_in_a_kernel_or_folded_away(name):
    case = CASES[name]
    graph, outputs = case.load(), list(case.arrays("expected"))
    report = graph.explain(case.arrays("inputs"), outputs)
    producers = {output: node for node in graph.model.nodes for output in node.outputs}
    needed, stack = set(), list(outputs)
    while stack:
        if (node := producers.get(stack.pop())) and node not in needed:
            needed.add(node)
            stack += node.inputs
    placed = {call.location for kernel in report.kernels for call in kernel.calls}
    folded = {op.location for op in report.folded}
    assert {node.name for node in needed if not logic_role(node)} <= placed | folded
    assert not HEAVY.intersection(op.name for op in report.folded)
    for kernel in report.kernels:
        if {"dot", "convolution"}.intersection(kernel.opcodes):
            assert HEAVY.intersection(kernel.ops)


def test_shape_arithmetic_is_folded_away(s):
    x = s.placeholder("x")
    flat = s.op("reshape", s.op("exp", x, name="e"), s.op("shape_of", x, name="shape"), name="r")
    report = s.graph().explain({"x": np.ones((2, 3), "f4")}, [flat])
    assert [[call.location for call in kernel.calls] for kernel in report.kernels] == [["e"]]
    assert {op.location for op in report.folded} == {"shape", "r"}


def test_why_a_graph_is_cut(s, monkeypatch):
    x = s.op("tanh", s.placeholder("x"))
    distinct = s.op("exp", s.op("unique", x, name="distinct", count=2)[0])
    grown = s.repeat(2, lambda i, v: [s.op("concat", v, v, iargs=(0,))], [x])
    long = s.op("sin", s.op("cos", s.op("cos", x)))

    def stops(output):
        report = s.graph().explain({"x": np.ones(3, "f4")}, output)
        return [stop for program in report.programs for stop in program.stops]

    (stop,) = stops(distinct)
    assert stop.cause == "data-dependent shape" and "node distinct" in stop.detail
    assert {stop.cause for stop in stops(grown)} == {"a step runs on the host"}
    monkeypatch.setattr(segments, "MAX_CALLS", 2)
    assert [stop.cause for stop in stops(long)] == ["size cap"]


def test_twin_graphs_keep_their_own_names(s):
    x = s.placeholder("x")
    for name in ("first", "second"):
        s.op("tanh", x, name=name)
        report = s.graph().explain({"x": [1.0]}, name)
        assert report.kernels[0].calls[0].location == name and "first" not in report.hlo


def test_node_names_stay_text(s, tmp_path):
    private = tmp_path / "private.txt"
    private.write_text("its contents")
    names = [f"{private}:1", "\x1b[2J\n../../up"]
    s.op("exp", s.op("tanh", s.placeholder("x"), name=names[0]), name=names[1])
    report = s.graph().explain({"x": [1.0]}, names[1])
    assert [call.location for call in report.kernels[0].calls] == names
    assert "its contents" not in json.dumps(report.to_dict()) + report.html()
    s.op("reshape", "x", s.constant([1], "i4"), name="\x1b]0;title\x07")
    assert r"\x1b]0;title\x07" in str(s.graph().explain({"x": [1.0]}, "\x1b]0;title\x07"))
    report.dump(tmp_path / "dumps")
    assert not [path for path in tmp_path.rglob("*") if "\x1b" in path.name or path.name == "up"]


def two_programs(x):
    return np.tanh(x + 1) * float(np.exp(x).sum())


def test_dumps_of_code_that_is_compiled_already(tmp_path):
    environment, report = dict(os.environ), of.explain(two_programs, of.ones(5))
    for folder in (tmp_path / "new" / "deep", tmp_path / "again"):
        report.dump(folder)
        programs = json.loads((folder / "index.json").read_text())["programs"]
        assert [entry["ops"][-1]["name"] for entry in programs] == ["reduce_sum", "multiply"]
        listed = {"index.json"}
        for entry in programs:
            assert sum(".before_" in name for name in entry["xla"]) > 3
            (last,) = (name for name in entry["xla"] if name.endswith("after_optimizations.txt"))
            assert f"{entry['ops'][-1]['name']}#" in (folder / last).read_text()
            listed |= {entry["program"], entry["stablehlo"], entry["hlo"], *entry["xla"]}
        files = {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()}
        assert files == listed
    assert os.environ == environment
    before = sorted(tmp_path.rglob("*"))
    jax.jit(lambda x: x * 41)(1.0)
    assert sorted(tmp_path.rglob("*")) == before


def test_dumps_are_whole_or_absent(tmp_path, monkeypatch):
    report = of.explain(two_programs, of.ones(5))
    (tmp_path / "mine.txt").write_text("kept")
    with pytest.raises(FileExistsError, match="not empty"):
        report.dump(tmp_path)

    def fail(self, folder):
        raise OSError("disk full")

    monkeypatch.setattr(Compilation, "dump", fail)
    with pytest.raises(OSError, match="disk full"):
        report.dump(tmp_path / "dumps")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
