"""Nodes find their ops."""

import json

from opfuse.graph.model import Node, OpType
from opfuse.graph.resolution import find_op
from opfuse_lowering import registry
from opfuse_lowering.name_hash import name_hash
from tests.support.shared import SHARED, needs_shared


def test_an_unknown_name_goes_by_its_hash():
    assert find_op(Node("n", "product", op_number=name_hash("matmul"))).name == "matmul"


def test_scatter_update_without_arguments_is_tensorflows():
    assert find_op(Node("n", "scatter_update")).name == "scatter_upd"
    assert find_op(Node("n", "scatter_update", iargs=(0, 0))).name == "scatter_update"


def test_a_transform_of_two_inputs_is_a_pairwise_op():
    node = Node("n", "", ("x", "y"), op_type=OpType.TRANSFORM_SAME, op_number=7)
    assert find_op(node) is registry.find_legacy("pairwise_transform", "MaxPairwise")


def test_a_legacy_op_may_have_become_declarable():
    node = Node("n", "softmax", ("x",), op_type=OpType.TRANSFORM_STRICT, op_number=0)
    assert find_op(node) is registry.find("softmax")


@needs_shared
def test_each_java_op_reaches_its_own_number():
    for entry in json.loads((SHARED / "catalog" / "legacy.json").read_text()):
        for java in entry["java"] if entry["op_type"] is not None else ():
            node = Node("n", java["op_name"], (), (), OpType(entry["op_type"]), entry["op_num"])
            # Java gives the three relative errors the numbers of other ops.
            wanted = java["op_name"] if "RelativeError" in java["op_name"] else entry["op_num"]
            assert find_op(node) is registry.find_legacy(entry["family"], wanted), java
