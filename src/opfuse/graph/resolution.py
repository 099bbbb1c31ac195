"""From a node to the op that it names, and to that op's named parameters."""

from collections.abc import Sequence
from typing import Any

from opfuse.graph.model import LOGIC_NUMBERS, Input, Node, OpType
from opfuse_lowering import Arguments, OpError, registry
from opfuse_lowering.dtypes import BY_CODE
from opfuse_lowering.op import Op

_RENAMED_FAMILIES = {
    OpType.PAIRWISE: "pairwise_transform",
    OpType.REDUCE_3: "reduce3",
    OpType.SUMMARYSTATS: "summary_stats",
}
_TRANSFORMS = frozenset(type for type in OpType if type.name.startswith("TRANSFORM"))
_LEGACY = frozenset(type for type in OpType if type <= OpType.RANDOM) - {OpType.SHAPE}
_LOGIC_NAMES = {number: name for name, number in LOGIC_NUMBERS.items()}
_LOGIC_ROLES = {name.replace("_", ""): name for name in LOGIC_NUMBERS} | {"if": "switch"}
_IMPORTED_LINSPACE = OpType.RANDOM, 4, 3  # in 2018, with its start, stop and count as inputs

# By op, the properties that older files hold in place of integer arguments.
_IARG_PROPERTIES = {"softmax": "dimension", "log_softmax": "dimension"}


def logic_role(node: Node) -> str | None:
    """Which piece of control flow the node is, if any."""
    if role := _LOGIC_ROLES.get(node.op_name.lower().replace("_", "")):
        return role
    return _LOGIC_NAMES.get(node.op_number) if node.op_type is OpType.LOGIC else None


def find_op(node: Node) -> Op:
    """The node's op. Raises `OpError` if there is none."""
    if (node.op_type, node.op_number, len(node.inputs)) == _IMPORTED_LINSPACE:
        return registry.find("lin_space")
    if node.op_type in _LEGACY:
        return _find_legacy(node)
    if node.op_name == "scatter_update" and not (node.iargs or node.named):
        return registry.find("scatter_upd")  # Java names TensorFlow's op after another of ND4J's
    try:
        return registry.find(node.op_name)
    except OpError:
        if op := registry.find_hash(node.op_number):
            return op
        raise


def family_of(type: OpType) -> str:
    """The registry's name for a legacy family."""
    return _RENAMED_FAMILIES.get(type, type.name.lower())


def _find_legacy(node: Node) -> Op:
    """Numbers changed between releases and some names are shared, so the two are weighed."""
    type = node.op_type
    if type in _TRANSFORMS and len(node.inputs) > 1:
        type = OpType.PAIRWISE_BOOL if type is OpType.TRANSFORM_BOOL else OpType.PAIRWISE
    family = family_of(type)
    named = [
        place.number
        for place, form in registry.legacy_forms().items()
        if place.family == family and node.op_name in (form.name, *place.java_names)
    ]
    number = node.op_number if node.op_number in named or not named else named[0]
    try:
        return registry.find_legacy(family, number)
    except OpError:
        return registry.find(node.op_name)  # once a legacy op, and declarable since


def named_arguments(
    node: Node, op: Op, inputs: Sequence[Any], outputs: Sequence[Any] = ()
) -> dict[str, Any]:
    """The op's parameters by name."""
    if node.named is not None:
        return {name: _with_inputs(value, inputs) for name, value in node.named.items()}
    if op.base is None:
        iargs = node.iargs or node.values_of(_IARG_PROPERTIES.get(op.name, ""))
        dargs = [BY_CODE.get(code, code) for code in node.dargs]
        return op.decode(Arguments(inputs, iargs, node.targs, node.bargs, dargs, node.sargs))
    if node.scalar is not None and node.scalar.size == 1 and len(inputs) == 1:
        inputs = [*inputs, node.scalar.item()]
    flags = (
        node.bargs[0] if node.bargs else node.value_of("keepDims", False),
        node.value_of("biasCorrected", True),
        node.value_of("isComplex", False),
    )
    return op.decode(Arguments(inputs, node.dimensions, node.targs, flags, outputs=outputs))


def _with_inputs(value: Any, inputs: Sequence[Any]) -> Any:
    if isinstance(value, Input):
        return inputs[value.position]
    return tuple(_with_inputs(each, inputs) for each in value) if type(value) is tuple else value
