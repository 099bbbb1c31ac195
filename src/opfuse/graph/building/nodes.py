"""From an op's call by named parameters to a node, in the form that Java gives that op."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from opfuse.graph.building import java
from opfuse.graph.building.inference import Trial, replaced, result_types
from opfuse.graph.building.java_faults import java_fault
from opfuse.graph.building.operands import with_typed_numbers
from opfuse.graph.model import Input, Node, OpType
from opfuse.graph.resolution import family_of, find_op
from opfuse.graph.stager import NeedsHost
from opfuse.graph.symbols import Operand
from opfuse_lowering import Arguments, OpError, registry
from opfuse_lowering.axes import WHOLE_ARRAY, normalize_axes
from opfuse_lowering.binding import SCALARS
from opfuse_lowering.dtypes import CODES
from opfuse_lowering.encoding import completed, encode
from opfuse_lowering.name_hash import name_hash
from opfuse_lowering.op import Op
from opfuse_lowering.registry import LegacyId

_TYPES = {family_of(type): type for type in OpType}
_PAIRED = ("scalar", "pairwise", "broadcast")
_REDUCTIONS = ("reduce", "index", "summary")


class Draft(NamedTuple):
    """A node that has no names yet. Its inputs are operands of a trial, or plain values."""

    node: Node
    inputs: Sequence[Any]


def draft_node(op: Op, trial: Trial) -> Draft:
    """The first form that gives the trial's results and that ND4J's lists can hold."""
    op, named = java.equivalent(op, completed(op, trial.named))
    node, inputs = _first_form(op, named, trial)
    if len(node.dimensions) > 1 and min(node.dimensions) < 0:
        node = _with_axes_from_the_front(node, inputs[0], trial)
    return Draft(replace(node, unsavable=node.unsavable or java_fault(op.name, named)), inputs)


def _with_axes_from_the_front(node: Node, x: Any, trial: Trial) -> Node:
    """ND4J may reduce the whole array if one of several axes is negative."""
    shape = (trial.values[x] if isinstance(x, Operand) else x).shape
    if shape is None:
        cause = "ND4J misreads a negative axis among several; declare the operand's rank"
        return replace(node, unsavable=cause)
    return replace(node, dimensions=normalize_axes(node.dimensions, len(shape)))


def _first_form(op: Op, named: Mapping[str, Any], trial: Trial) -> Draft:
    for place, form, renamed in _legacy_calls(op, named):
        arguments = encode(form, with_typed_numbers(form, renamed))
        draft = arguments and _legacy(place, form, arguments, renamed)
        if draft and (form is op or _gives(form, renamed, trial)):
            return draft
    if op.declarable and (arguments := encode(op, with_typed_numbers(op, named))):
        return _declarable(op, arguments)
    inputs = list(trial.values)
    placed = replaced(named, Operand, lambda operand: Input(inputs.index(operand)))
    cause = f"ND4J's argument lists cannot express this call of {op.name}"
    return Draft(Node("", op.name, named=placed, unsavable=cause), inputs)


def _legacy_calls(
    op: Op, named: Mapping[str, Any]
) -> Iterator[tuple[LegacyId, Op, dict[str, Any]]]:
    """The op's legacy forms that suit the call, those with a Java class first."""
    forms = [pair for pair in registry.legacy_forms().items() if op in (pair[1], pair[1].base)]
    for place, form in sorted(forms, key=lambda pair: not pair[0].java_names):
        renamed = dict(named)
        if form is not op and place.family.startswith(_PAIRED):
            first, second = list(op.parameters)[:2]
            renamed = {"x": renamed.pop(first), "y": renamed.pop(second), **renamed}
        is_scalar = place.family.startswith("scalar")
        takes_number = type(renamed.get("y")) in SCALARS and type(renamed.get("x")) not in SCALARS
        if form is op:
            yield place, form, renamed
        elif (
            place.family not in _TYPES
            or place.family == "broadcast"
            or (is_scalar and not takes_number)
        ):
            continue
        elif not op.declarable or op.name in java.LEGACY_ONLY or (is_scalar and place.java_names):
            yield place, form, renamed


def _gives(form: Op, named: Mapping[str, Any], trial: Trial) -> bool:
    try:
        return result_types(form, named)[0] == trial.results
    except (OpError, NeedsHost):
        return False


def _legacy(place: LegacyId, form: Op, call: Arguments, named: Mapping[str, Any]) -> Draft | None:
    if place.family not in _TYPES:
        return None
    inputs = list(call.inputs)
    node = Node(
        "", java.legacy_name(place, form), op_type=_TYPES[place.family], op_number=place.number
    )
    node = replace(node, targs=tuple(call.targs), dimensions=tuple(call.iargs))
    if place.family.startswith("scalar") and type(named.get("y")) in SCALARS:
        inputs, dtype = inputs[:1], getattr(inputs[0], "dtype", None)
        with np.errstate(over="ignore"):
            node = replace(node, scalar=np.asarray(named["y"]).astype(dtype))
    elif place.family.startswith(_REDUCTIONS):
        flags = bool(named.get("keepdims")), True
        node = replace(node, dimensions=node.dimensions or (WHOLE_ARRAY,), bargs=flags)
    node = java.with_fields(node, (form.base or form).name, completed(form, named))
    return (
        Draft(node, inputs) if find_op(replace(node, inputs=("",) * len(inputs))) is form else None
    )


def _declarable(op: Op, call: Arguments) -> Draft:
    node = Node(
        "",
        java.NAMES.get(op.name, op.name),
        op_number=name_hash(op.name),
        iargs=tuple(call.iargs),
        targs=tuple(call.targs),
        bargs=tuple(call.bargs),
        dargs=tuple(CODES[dtype] for dtype in call.dargs),
        sargs=tuple(call.sargs),
    )
    return Draft(java.with_fields(node, op.name, completed(op, op.decode(call))), call.inputs)
