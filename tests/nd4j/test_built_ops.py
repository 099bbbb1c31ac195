"""Calls that are built and saved give the same results in real ND4J, or an error."""

import re

import numpy as np
import pytest

import opfuse as of
from tests.graph.building.calls import build
from tests.graph.building.rewritten import CALLS, FEEDS, built
from tests.graph.building.test_every_op import NAMES, samples
from tests.nd4j.oracle import Nd4jCrash, Nd4jRefusal
from tests.records import RECORDS
from tests.support.networks import assert_same
from tests.support.records import Draw

pytestmark = pytest.mark.nd4j

# Why ND4J fails, with an error, on the typical call of some ops.
GAPS = {
    "its loader takes the op for another": "old_assign expose",
    "its Java class cannot run in a loaded graph": """clipbyavgnorm deconv3d_tf upsampling3d
        check_numerics""",
    "it fails when both operands are placeholders": "assign",
}
_FAILING = {name for names in GAPS.values() for name in names.split()}
_NO_CLASS = re.compile("No op known|No known|ould not find class|no longer supported")


def is_comparable(name):
    """Random ops draw otherwise, a list op needs its list, and Java makes gradient ops itself."""
    is_apart = name.endswith(("_list", "_bp", "_grad", "Bp")) or name == "noop"
    return RECORDS[name].reference and not is_apart


def calls(record):
    """Each sample of the op's usual dtype, and the first of integers."""
    yield from samples(record)
    if np.dtype("int32") in record.dtypes[1:]:
        yield next(iter(record.samples(Draw(np.dtype("int32")))))


def has_ties(x):
    """ND4J's top_k skips an element that equals another, in whatever form it is saved."""
    return np.unique(x).size < np.size(x)


@pytest.mark.parametrize("name", list(filter(is_comparable, NAMES)))
def test_nd4j_agrees_or_one_side_refuses(name, nd4j, tmp_path):
    path, seen = tmp_path / "model.fb", set()
    for number, sample in enumerate(calls(RECORDS[name])):
        graph, feeds, results = build(RECORDS[name], sample)
        form = repr([graph.model.nodes, [x.dtype for x in feeds.values()]])
        if form in seen or (name == "top_k" and has_ties(sample.inputs[0])):
            continue
        seen.add(form)
        if any(node.unsavable for node in graph.model.nodes):
            with pytest.raises(of.FormatError, match="ND4J's"):
                graph.save(path)
            continue
        graph.save(path)
        names = [result.name for result in results]
        try:
            theirs = nd4j.run_graph(path, feeds, names, repair=name == "lstmLayer")
        except (Nd4jRefusal, Nd4jCrash) as refusal:
            if _NO_CLASS.search(str(refusal)):
                pytest.skip("Java has no class for the op")
            if number == 0 and name not in _FAILING:
                raise
        else:
            assert_same(graph.run(feeds, names), theirs, 1e-3, 1e-4)


@pytest.mark.parametrize("name", CALLS)
def test_nd4j_agrees_on_a_rewritten_call(name, nd4j, tmp_path):
    graph = built(CALLS[name])
    graph.save(tmp_path / "model.fb")
    feeds = {key: FEEDS[key] for key in graph.needs("out")}
    theirs = nd4j.run_graph(tmp_path / "model.fb", feeds, ["out"])
    assert_same(graph.run(feeds, ["out"]), theirs, 1e-4, 1e-5)


@pytest.mark.parametrize("axes", [(1,), (-1, 0), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_nd4j_agrees_on_the_gradient_of_a_biased_variance(axes, keepdims, nd4j, tmp_path):
    graph = of.Graph()
    variance = of.ops.reduce_variance(graph.variable("w", FEEDS["x"]), axes, keepdims)
    graph.loss_variables = of.ops.square(variance).sum()
    graph.save(tmp_path / "model.fb")
    assert_same(graph.gradients(), nd4j.gradients(tmp_path / "model.fb", {}), 1e-4, 1e-5)
