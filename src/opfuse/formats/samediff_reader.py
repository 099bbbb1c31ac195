"""Reading a SameDiff file into a Model."""

import contextlib
import json
import mmap
import os
from collections.abc import Iterable
from enum import IntEnum
from typing import Any, TypeVar, get_args

from opfuse.compiler.buffers import on_device
from opfuse.formats import schema
from opfuse.formats.arrays import check_rank, dtype_of, read_flat_array
from opfuse.formats.errors import FormatError
from opfuse.formats.identify import identify
from opfuse.formats.tables import Fields, read_root
from opfuse.graph.model import STRING, Kind, Model, Node, OpType, Property, PropertyKind, Variable
from opfuse.graph.validation import find_cycle

_LARGE_BYTES = 1 << 20
_NODE_LISTS = (
    *("iargs", "targs", "bargs", "dargs", "sargs", "dimensions"),
    *("control_deps", "variable_control_deps", "control_dep_for"),
)
_VARIABLE_LISTS = ("control_deps", "control_dep_for_nodes", "control_dep_for_variables")

Member = TypeVar("Member", bound=IntEnum)


def read_model(path: str | os.PathLike[str]) -> Model:
    """The model in a file. Raises `FormatError` if the file is damaged or of another kind."""
    with open(path, "rb") as file:
        try:
            data: Any = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):  # an empty file, or a pipe
            data = file.read()
    return parse_model(data, os.fspath(path))


def parse_model(data: Any, source: str) -> Model:
    """The model in the bytes `data`, which errors call `source`."""
    if seeming := identify(data):
        raise FormatError(f"{source} is not a SameDiff file: it seems to be {seeming}")
    try:
        offsets = read_root(data, schema.OUTLINE)["nodes"]
        if offsets is None or len(offsets) <= schema.MAX_NODES:
            return _model(read_root(data, schema.GRAPH, ("variables", "nodes")), data)
        cause = f"{source} has {len(offsets):,} nodes; the limit is {schema.MAX_NODES:,}"
    except FormatError as error:
        cause = f"{source} is a damaged or truncated SameDiff file, or not one at all: {error}"
    raise FormatError(cause)


def _model(graph: Fields, data: Any) -> Model:
    if graph["variables"] is None and graph["nodes"] is None:
        raise FormatError("it has neither variables nor nodes")
    model = Model(training_config=_training_config(graph["training_config"]))
    names: dict[int, dict[int, str]] = {}  # by node id and output index
    for fields in graph["variables"] or ():
        variable = _add_variable(model, fields)
        node, index = _pair(fields["id"])
        if names.setdefault(node, {}).setdefault(index, variable.name) != variable.name:
            raise FormatError(f"two variables have the id {node}:{index}")
        _release_pages(data, fields["array"])
    model.nodes = [_node(fields, names) for fields in graph["nodes"] or ()]
    _check_wiring(model)
    model.loss_variables = list(graph["loss_variables"] or ())
    for fields in graph["updater_state"] or ():
        keys, values = fields["keys"] or (), fields["values"] or ()
        if len(keys) != len(values):
            raise FormatError(f"the updater state of {fields['name']!r} is incomplete")
        state = model.updater_state[fields["name"]] = {}
        for key, array in zip(keys, values, strict=True):
            state[key] = read_flat_array(array)
            _release_pages(data, array)
    for fields in graph["sequences"] or ():
        model.sequences[fields["name"]] = tuple(map(read_flat_array, fields["arrays"] or ()))
    for name in (*model.loss_variables, *model.updater_state):
        if name not in model.variables:
            raise FormatError(f"its training state names {name!r}, which is not a variable")
    return model


def _release_pages(data: Any, array: Fields | None) -> None:
    """Once a large array is copied, the file's pages need not count against the process too."""
    if array and array["buffer"] is not None and array["buffer"].size >= _LARGE_BYTES:
        with contextlib.suppress(AttributeError):  # not mapped, or a system without it
            data.madvise(mmap.MADV_DONTNEED)


def _add_variable(model: Model, fields: Fields) -> Variable:
    name, kind = fields["name"], _member(Kind, fields["kind"], "variable type")
    if name is None or name in model.variables:
        raise FormatError(f"a variable's name is missing or repeated: {name!r}")
    dtype = dtype_of(fields["dtype"])
    shape = None if fields["shape"] is None else _tuple(fields["shape"])
    check_rank(len(shape or ()), repr(name))
    if fields["array"] and kind is not Kind.ARRAY:
        try:
            array = read_flat_array(fields["array"], dtype)
        except FormatError as error:
            raise FormatError(f"{name!r}: {error}") from None
        is_text = array.dtype.kind == "U"
        model.arrays[name] = array if is_text else on_device(array)
        dtype = STRING if is_text else array.dtype
    lists = {key: _tuple(fields[key]) for key in _VARIABLE_LISTS}
    return model.variables.setdefault(name, Variable(name, kind, dtype, shape, **lists))


def _node(fields: Fields, names: dict[int, dict[int, str]]) -> Node:
    name = fields["name"] or f"node {fields['id']}"
    pairs = [_pair(pair) for pair in fields["inputs"] or ()]
    pairs = pairs or [(node, 0) for node in _tuple(fields["unpaired_inputs"])]
    for node, index in pairs:
        if index not in names.get(node, ()):
            raise FormatError(f"node {name!r} reads the id {node}:{index}, which no variable has")
    own = names.get(fields["id"], {})
    if sorted(own) != list(range(len(own))):
        raise FormatError(f"node {name!r} lacks a variable for one of its outputs")
    return Node(
        name,
        fields["op_name"] or "",
        tuple(names[node][index] for node, index in pairs),
        tuple(own[index] for index in range(len(own))),
        _member(OpType, fields["op_type"], "op type"),
        fields["op_number"],
        scalar=fields["scalar"] and read_flat_array(fields["scalar"]),
        properties={each["name"]: _property(each) for each in fields["properties"] or ()},
        named=None,
        unsavable=None,
        source=None,
        **{key: _tuple(fields[key]) for key in _NODE_LISTS},
    )


def _property(fields: Fields) -> Property:
    shape = _tuple(fields["shape"])
    for kind in get_args(PropertyKind):
        if values := _tuple(fields[kind]):
            return Property(
                kind, tuple(map(read_flat_array, values)) if kind == "arrays" else values, shape
            )
    return Property(shape=shape)


def _check_wiring(model: Model) -> None:
    computed: set[str] = set()
    for node in model.nodes:
        for name in node.outputs:
            if name in computed or model.variables[name].kind is not Kind.ARRAY:
                raise FormatError(
                    f"{name!r} is the output of {node.name!r}, and has another source"
                )
            computed.add(name)
    for name in (*model.names(Kind.VARIABLE), *model.names(Kind.CONSTANT)):
        if name not in model.arrays:
            raise FormatError(f"{name!r} has no value")
    for node in model.nodes:
        for name in node.inputs:
            if model.variables[name].kind is Kind.ARRAY and name not in computed:
                raise FormatError(f"node {node.name!r} reads {name!r}, which no node computes")
    if cycle := find_cycle(model):
        raise FormatError(f"its nodes form a cycle through {cycle[0]!r}")


def _training_config(text: str | None) -> dict[str, Any] | None:
    try:
        config = json.loads(text) if text else None
    except (ValueError, RecursionError):
        raise FormatError("its training config is not JSON") from None
    if not isinstance(config, dict | None):
        raise FormatError("its training config is not a JSON object")
    return config


def _pair(fields: Fields | None) -> tuple[int, int]:
    if fields is None:
        raise FormatError("a variable has no id")
    return fields["first"], fields["second"]


def _tuple(vector: Iterable[Any] | None) -> tuple[Any, ...]:
    if vector is None:
        return ()
    return tuple(vector.tolist() if hasattr(vector, "tolist") else vector)


def _member(enum: type[Member], number: int, what: str) -> Member:
    try:
        return enum(number)
    except ValueError:
        raise FormatError(f"{number} is no {what}") from None
