import dataclasses

import numpy as np
import pytest

import opfuse as of
from opfuse.formats import table_writer
from opfuse_lowering.dtypes import ANY
from tests.support.models import FIXTURE_CASES, SHARED_CASES

CASES = FIXTURE_CASES | SHARED_CASES


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fb"


def contents(model):
    nodes = [dataclasses.asdict(node) for node in model.nodes]
    for node in nodes:
        node["properties"].pop("isConstant", None)
    arrays = {name: (x.dtype, x.shape, np.asarray(x).tobytes()) for name, x in model.arrays.items()}
    return [model.variables, nodes, arrays, model.loss_variables, model.updater_state]


@pytest.mark.parametrize("name", CASES)
def test_load_save_load_loses_nothing(name, path):
    case = CASES[name]
    original = case.load()
    original.save(path)
    copy = of.load(path)
    np.testing.assert_equal(contents(copy.model), contents(original.model))
    assert (original.model.training_config or {}).items() <= (
        copy.model.training_config or {}
    ).items()
    case.assert_matches(copy.run(case.arrays("inputs"), list(case.arrays("expected"))))


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (2, 3)])
def test_arrays_of_every_dtype(shape, path):
    graph = of.Graph()
    arrays = {
        dtype.name: np.arange(3, 3 + np.prod(shape)).reshape(shape).astype(dtype).T for dtype in ANY
    }
    arrays["text"] = np.array(["", "héllo", "a", "bc", "日本", "x"])[: int(np.prod(shape))].reshape(
        shape
    )
    for name, array in arrays.items():
        graph.constant(array, name=name)
    graph.save(path)
    for name, got in of.load(path).run({}, list(arrays)).items():
        np.testing.assert_array_equal(got, arrays[name], strict=name != "text")


def test_placeholders_keep_what_is_known_of_their_shapes(path):
    graph = of.Graph()
    for name, shape in {"scalar": (), "open": (None, 3), "unknown": None}.items():
        graph.placeholder(name, shape)
    graph.save(path)
    assert [each.shape for each in of.load(path).placeholders.values()] == [(), (-1, 3), None]


def test_the_updater_state_can_be_left_out(path):
    graph = FIXTURE_CASES["resume_adam"].load()
    graph.save(path, updater_state=False)
    assert graph.model.updater_state
    assert not of.load(path).model.updater_state


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda g: g.variable("w", np.zeros(2000)), "holds at most 9,999"),
        (lambda g: g.variable("deep", np.zeros((1,) * 33)), "'deep'.*rank 33"),
        (lambda g: g.placeholder("\ud800"), "UTF-8"),
        (lambda g: of.ops.fmod(g.placeholder("x", (2, 3)), [1.0, 2.0, 3.0]), "cannot express"),
    ],
)
def test_what_the_format_cannot_hold_leaves_the_old_file(add, message, path, monkeypatch):
    monkeypatch.setattr(table_writer, "MAX_BYTES", 9999)
    graph = of.Graph()
    add(graph)
    path.write_bytes(b"old")
    with pytest.raises(of.FormatError, match=message):
        graph.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])
