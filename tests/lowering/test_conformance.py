"""Upstream's own cases, compared by the rules in the README beside them."""

import json

import numpy as np
import pytest

import opfuse as of
from opfuse_lowering.left_out import LEFT_OUT
from tests.lowering.conformance_gaps import GAPS
from tests.support.shared import SHARED, needs_shared


def cases():
    for path in sorted(SHARED.glob("conformance/ops/*.jsonl")):
        for case in map(json.loads, path.read_text().splitlines()):
            name = f"{case['op']}:{case['id']}"
            marks = [pytest.mark.xfail(reason=GAPS[name])] if name in GAPS else []
            if case["op"] not in LEFT_OUT:
                yield pytest.param(case, id=name, marks=marks)


def values(spec, dtype):
    size = int(np.prod(spec["shape"]))
    if "linspace" in spec:
        start, step = spec["linspace"]
        flat = start + step * np.arange(size, dtype=np.float64)
    else:
        data = spec["data"] if "data" in spec else [spec.get("fill", 0)] * size
        flat = [float(x) if isinstance(x, str) else x for x in data]
    return np.array(flat, dtype).reshape(spec["shape"])


def run(case):
    inputs = [spec and of.array(values(spec, spec["dtype"])) for spec in case["inputs"]]
    outputs = [
        inputs[spec["aliases_input"]]
        if "aliases_input" in spec
        else of.array(values(spec, spec["dtype"]))
        for spec in case.get("output_specs") or ()
    ]
    lists = [case[kind] for kind in ("iargs", "targs", "bargs", "dargs")]
    results = of.execute(case["op"], inputs, *lists, outputs=outputs)
    return [np.asarray(result) for result in results]


def assert_output(actual, spec, eps):
    if spec.get("check_shape"):
        assert list(actual.shape) == spec["shape"]
    assert actual.size == np.prod(spec["shape"])
    if spec.get("check_dtype") and spec["dtype"]:
        assert actual.dtype == spec["dtype"]
    if not spec.keys() & {"data", "fill", "linspace"}:
        return
    expected = values(spec, spec["dtype"]).ravel()
    actual = actual.astype(expected.dtype).ravel()
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    a, b = actual.astype(np.float64), expected.astype(np.float64)
    with np.errstate(invalid="ignore"):
        near = np.abs(a - b) <= eps * np.maximum(1, np.maximum(np.abs(a), np.abs(b)))
    matches = np.where(np.isinf(a) | np.isinf(b), a == b, near)
    assert matches.all(), f"got {a[~matches][:8]}, expected {b[~matches][:8]}"


@needs_shared
@pytest.mark.parametrize("case", list(cases()))
def test_case(case):
    expect = case["expect"]
    if "error" in expect:
        with pytest.raises(of.OpError):
            run(case)
        return
    results = run(case)
    if "verdict" in expect:
        assert results[0].item() is expect["verdict"]
        return
    assert len(results) == expect.get("num_outputs", len(results))
    for index, spec in enumerate(expect["outputs"]):
        if spec:
            assert_output(results[index], spec, expect.get("eps", 1e-5))
