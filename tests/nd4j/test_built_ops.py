"""Each op's typical call, built and saved, gives the same results in real ND4J."""

import re

import pytest

from tests.graph.building.calls import build
from tests.graph.building.test_every_op import NAMES, samples
from tests.nd4j.oracle import Nd4jRefusal
from tests.records import RECORDS
from tests.support.networks import assert_same

pytestmark = pytest.mark.nd4j

# Why ND4J's graphs are no oracle for some ops.
GAPS = {
    "its loader takes the op for another": """tanderivative elu_derivative scaled_tanh axpy fmod
        remainder scaled_add old_assign expose reverse_atan2""",
    "its Java class cannot run in a loaded graph": """clipbyavgnorm deconv3d_tf upsampling3d noop
        check_numerics""",
    "it fails when both operands are placeholders": "assign",
    "its results in a graph are not the op's": """batched_gemm Assert max_pool_with_argmax set_shape
        knn_mindistance reduce_variance""",
}
_SKIPPED = {name for names in GAPS.values() for name in names.split()}
_NO_CLASS = re.compile("No op known|No known|ould not find class|no longer supported")


def is_comparable(name):
    """Random ops draw otherwise, a list op needs its list, and Java makes gradient ops itself."""
    is_apart = name.endswith(("_list", "_bp", "_grad", "Bp")) or name in _SKIPPED
    return RECORDS[name].reference and not is_apart


@pytest.mark.parametrize("name", list(filter(is_comparable, NAMES)))
def test_nd4j_agrees(name, nd4j, tmp_path):
    graph, feeds, results = build(RECORDS[name], samples(RECORDS[name])[0])
    if graph.model.nodes[-1].named is not None:
        pytest.skip("ND4J's lists cannot express the call")
    graph.save(tmp_path / "model.fb")
    names = [result.name for result in results]
    try:
        theirs = nd4j.run_graph(tmp_path / "model.fb", feeds, names, repair=name == "lstmLayer")
    except Nd4jRefusal as refusal:
        if _NO_CLASS.search(str(refusal)):
            pytest.skip("Java has no class for the op")
        raise
    assert_same(graph.run(feeds, names), theirs, 1e-3, 1e-4)
