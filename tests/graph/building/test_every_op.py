"""Every op's record, built as a graph: its named parameters survive ND4J's argument lists."""

import numpy as np
import pytest

import opfuse as of
from opfuse.graph.model import Node
from opfuse.graph.resolution import find_op, logic_role
from opfuse_lowering import registry
from tests.graph.building.calls import build
from tests.records import RECORDS
from tests.support.records import Draw

NAMES = [name for name in RECORDS if not logic_role(Node("", name))]


def samples(record):
    return list(record.samples(Draw(record.dtypes[0])))


def is_beyond_nd4j(record, sample):
    """A legacy op takes a second array only of its first's shape, and only in a pairwise form."""
    op, shapes = record.op, [np.shape(x) for x in sample.inputs]
    if op.declarable or len(shapes) < 2:
        return record.name == "scatter_update"  # it holds its indices in its iargs
    forms = registry.legacy_forms().items()
    is_pairwise = any(form.base is op and "pairwise" in place.family for place, form in forms)
    return not is_pairwise or len(set(shapes)) > 1


@pytest.mark.parametrize("name", NAMES)
def test_each_sample_becomes_a_node_that_a_file_can_hold(name):
    record = RECORDS[name]
    for sample in samples(record):
        node = build(record, sample)[0].model.nodes[-1]
        assert node.named is None or is_beyond_nd4j(record, sample), node.named
        assert find_op(node)


@pytest.mark.sweep
@pytest.mark.parametrize("feed_all", [False, True], ids=["stated", "fed"])
@pytest.mark.parametrize("name", NAMES)
def test_a_saved_node_gives_what_the_op_gives(name, feed_all, tmp_path):
    record = RECORDS[name]
    for sample in samples(record):
        graph, feeds, results = build(record, sample, feed_all)
        if feed_all and len(feeds) == len(build(record, sample)[1]):
            continue
        if not any(node.unsavable for node in graph.model.nodes):
            graph.save(tmp_path / "model.fb")
            graph = of.load(tmp_path / "model.fb")
        outputs = graph.run(feeds, [result.name for result in results]).values()
        for result, got, wanted in zip(results, outputs, sample.execute(name), strict=not feed_all):
            assert (got.shape, got.dtype, result.dtype) == (wanted.shape, *[wanted.dtype] * 2)
            stated = zip(result.shape or got.shape, got.shape, strict=True)
            assert all(size in (None, actual) for size, actual in stated)
            if record.reference:
                np.testing.assert_allclose(np.asarray(got, float), wanted.astype(float), 1e-5, 1e-6)
