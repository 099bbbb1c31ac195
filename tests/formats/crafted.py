"""SameDiff files written field by field, so that they can hold what no writer would."""

import flatbuffers
import numpy as np

from opfuse.formats import schema
from opfuse.formats.arrays import shape_info
from opfuse.graph.model import Kind, OpType
from opfuse_lowering.dtypes import BY_CODE

_CODES = {dtype: code for code, dtype in BY_CODE.items()}


def encode(variables=(), nodes=(), **fields):
    """The bytes of a file. A value that appears twice, by identity, is stored once."""
    builder, stored = flatbuffers.Builder(), {}

    def store(value, type):
        if id(value) not in stored:
            stored[id(value)] = value, build(value, type)
        return stored[id(value)][1]

    def build(value, type):
        if type is str:
            return builder.CreateString(value)
        if isinstance(type, dict):
            return table(value, type)
        if isinstance(type[0], np.dtype):
            return builder.CreateNumpyVector(np.asarray(value, type[0]))
        offsets = [store(element, type[0]) for element in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def table(values, types):
        numbers = {name for name in values if isinstance(types[name], np.dtype)}
        offsets = {name: store(values[name], types[name]) for name in values.keys() - numbers}
        builder.StartObject(len(types))
        for slot, name in enumerate(types):
            if name in numbers:
                getattr(builder, f"Prepend{types[name].name.title()}Slot")(slot, values[name], 0)
            elif name in offsets:
                builder.PrependUOffsetTRelativeSlot(slot, offsets[name], 0)
        return builder.EndObject()

    builder.Finish(table({"variables": variables, "nodes": nodes, **fields}, schema.GRAPH))
    return bytes(builder.Output())


def flat_array(array, **fields):
    array = np.asarray(array)
    return {
        "shape_info": shape_info(array.shape, array.dtype),
        "buffer": array.reshape(-1).view(np.int8),
        "dtype": _CODES[array.dtype],
        **fields,
    }


def variable(number, name, kind=Kind.ARRAY, **fields):
    return {"id": {"first": number}, "name": name, "kind": int(kind), "dtype": 5, **fields}


def constant(number, name, array):
    return variable(number, name, Kind.CONSTANT, array=array)


def node(number, op_name, *inputs, **fields):
    pairs = [{"first": source} for source in inputs]
    details = {"name": f"node{number}", "op_type": int(OpType.CUSTOM), **fields}
    return {"id": number, "op_name": op_name, "inputs": pairs, **details}
