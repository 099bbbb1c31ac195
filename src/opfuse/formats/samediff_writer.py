"""Writing a Model as a SameDiff file."""

import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from opfuse.formats import schema
from opfuse.formats.arrays import check_rank, code_of, flat_array
from opfuse.formats.atomic import replacing
from opfuse.formats.errors import FormatError
from opfuse.formats.table_writer import write_root
from opfuse.formats.tables import Fields
from opfuse.graph.model import Kind, Model, Node, Property, Variable
from opfuse.graph.resolution import logic_role
from opfuse.graph.training.java_config import complete_config

Ids = dict[str, Fields]

_NO_DEVICE = -1


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Replace `path` by the whole file, or raise `FormatError` and leave it alone."""
    try:
        data = write_root(_graph(model), schema.GRAPH)
    except FormatError as error:
        raise FormatError(f"cannot save {os.fspath(path)}: {error}") from None
    with replacing(path) as file:
        file.write(data)


def _graph(model: Model) -> Fields:
    if len(model.nodes) > schema.MAX_NODES:
        raise FormatError(f"it has {len(model.nodes):,} nodes; the limit is {schema.MAX_NODES:,}")
    ids: Ids = {
        name: {"first": number, "second": index}
        for number, node in enumerate(model.nodes, 1)
        for index, name in enumerate(node.outputs)
    }
    for number, name in enumerate(model.variables, len(model.nodes) + 1):
        ids.setdefault(name, {"first": number})
    positions = {name: position for position, name in enumerate(model.variables)}
    merged = {name for node in model.nodes if logic_role(node) == "merge" for name in node.inputs}
    nodes = [
        _node(model, node, ids, is_invariant=merged.isdisjoint(node.outputs))
        | {"id": number, "output_positions": [positions[name] for name in node.outputs]}
        for number, node in enumerate(model.nodes, 1)
    ]
    return {
        "variables": [_variable(model, each, ids) for each in model.variables.values()],
        "nodes": nodes,
        "placeholders": model.names(Kind.PLACEHOLDER),
        "loss_variables": model.loss_variables,
        "training_config": _training_config(model),
        "updater_state": [
            {"name": name, "keys": list(state), "values": _arrays(name, list(state.values()))}
            for name, state in model.updater_state.items()
        ],
        "sequences": [
            {"name": name, "arrays": _arrays(name, arrays)}
            for name, arrays in model.sequences.items()
        ],
    }


def _variable(model: Model, variable: Variable, ids: Ids) -> Fields:
    check_rank(len(variable.shape or ()), repr(variable.name))
    stored = model.arrays.get(variable.name)
    return vars(variable) | {
        "id": ids[variable.name],
        "dtype": code_of(variable.dtype),
        "array": None if stored is None else _arrays(variable.name, [stored])[0],
        "device": _NO_DEVICE,
    }


def _node(model: Model, node: Node, ids: Ids, is_invariant: bool) -> Fields:
    if node.unsavable:
        raise FormatError(f"node {node.name!r}: {node.unsavable}")
    properties = dict(node.properties)
    if logic_role(node) == "enter":
        # ND4J 1.0.0-M2.1 leaves this out of its own files, and then cannot run their loops.
        properties.setdefault("isConstant", Property("bools", (is_invariant,)))
    return vars(node) | {
        "properties": [_property(name, each) for name, each in properties.items()],
        "inputs": [ids[name] for name in node.inputs],
        "device": _NO_DEVICE,
        "scope_name": "",
        "output_names": node.outputs,
        "output_dtypes": [code_of(model.variables[name].dtype) for name in node.outputs],
        "scalar": None if node.scalar is None else flat_array(node.scalar),
    }


def _property(name: str, property: Property) -> Fields:
    kind, values, shape = property
    fields = {"name": name, "shape": shape}
    return (
        fields | {kind: _arrays(name, values) if kind == "arrays" else values} if kind else fields
    )


def _arrays(owner: str, arrays: Sequence[Any]) -> list[Fields]:
    try:
        return [flat_array(np.asarray(array)) for array in arrays]
    except FormatError as error:
        raise FormatError(f"{owner!r}: {error}") from None


def _training_config(model: Model) -> str | None:
    if model.training_config is None:
        return None
    try:
        return json.dumps(complete_config(model))
    except (TypeError, ValueError) as error:
        raise FormatError(f"its training config is not JSON: {error}") from None
