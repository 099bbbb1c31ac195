"""Staging one node."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opfuse.compiler.types import ArrayType
from opfuse.graph.internal_ops import DERIVE_KEY
from opfuse.graph.lists import makes_list, stage_list_op, takes_list
from opfuse.graph.model import OpType
from opfuse.graph.resolution import named_arguments
from opfuse.graph.stager import Stager
from opfuse.graph.steps import KEY, Operation
from opfuse.graph.symbols import Operand, Symbol
from opfuse_lowering.parameters import Role


def stage_operation(
    stager: Stager, step: Operation, inputs: Sequence[Symbol | str], sizes: Sequence[int]
) -> list[Symbol]:
    """The node's results, in the dtypes that the file declares for them."""
    node, op = step.node, step.op
    operands: list[Any] = [x if isinstance(x, str) else stager.operand(x) for x in inputs]
    if takes_list(step) or makes_list(step):
        return stage_list_op(stager, step, operands)
    keys = {}
    for name, parameter in op.parameters.items():
        if parameter.role is Role.KEY and step.reads[-1] == KEY:
            salted = {"parent": operands.pop(), "salt": step.salt}
            keys[name] = stager.operand(stager.apply(DERIVE_KEY, salted, node.name)[0])
    declared = [stager.model.variables[name].dtype for name in node.outputs]
    filled = _filled(stager, step, declared) if node.op_type is OpType.RANDOM else ()
    results = stager.apply(op, named_arguments(node, op, operands, filled) | keys, node.name, sizes)
    # ND4J allocates each output in its variable's dtype, and the kernel writes to that.
    for position, dtype in enumerate(declared[: len(results)]):
        results[position] = stager.converted(results[position], dtype, node.name)
    return results


def _filled(stager: Stager, step: Operation, declared: Sequence[np.dtype | None]) -> list[Operand]:
    """The array that a legacy random op fills, if the node gives its shape."""
    shape = step.node.values_of("shape")
    if not shape and step.node.inputs:
        return []
    type = ArrayType(shape, next((d for d in declared if d is not None), np.dtype("float32")))
    return [stager.operand(stager.zeros(type, step.location))]
