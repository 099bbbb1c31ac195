"""The FlatBuffers tables of a SameDiff file.

A table maps each field's name to its type, in slot order. A type is a NumPy dtype for a number,
`str`, a table, a list of one of those for a vector, or None for a slot that opfuse does not use.
"""

from typing import Any

import numpy as np

Schema = dict[str, Any]

_BOOL, _INT8, _INT32, _INT64, _FLOAT64 = map(np.dtype, ("?", "i1", "<i4", "<i8", "<f8"))

BIG_ENDIAN = 1
STRING_CODE = 50
MAX_NODES = 1_000_000

INT_PAIR: Schema = {"first": _INT32, "second": _INT32}

ARRAY: Schema = {"shape_info": [_INT64], "buffer": [_INT8], "dtype": _INT8, "byte_order": _INT8}

VARIABLE: Schema = {
    "id": INT_PAIR,
    "name": str,
    "dtype": _INT8,
    "shape": [_INT64],
    "array": ARRAY,
    "device": _INT32,
    "kind": _INT8,
    "control_deps": [str],
    "control_dep_for_nodes": [str],
    "control_dep_for_variables": [str],
}

PROPERTY: Schema = {
    "name": str,
    "ints": [_INT32],
    "longs": [_INT64],
    "doubles": [_FLOAT64],
    "arrays": [ARRAY],
    "bools": [_BOOL],
    "strings": [str],
    "shape": [_INT32],
}

NODE: Schema = {
    "id": _INT32,
    "name": str,
    "op_type": _INT8,
    "op_number": _INT64,
    "properties": [PROPERTY],
    "unpaired_inputs": [_INT32],
    "inputs": [INT_PAIR],
    "output_positions": [_INT32],
    "targs": [_FLOAT64],
    "iargs": [_INT64],
    "bargs": [_BOOL],
    "dimensions": [_INT32],
    "device": _INT32,
    "scope_id": _INT32,
    "scope_name": str,
    "output_names": [str],
    "op_name": str,
    "output_dtypes": [_INT8],
    "scalar": ARRAY,
    "control_deps": [str],
    "variable_control_deps": [str],
    "control_dep_for": [str],
    "dargs": [_INT8],
    "sargs": [str],
}

UPDATER_STATE: Schema = {"name": str, "keys": [str], "values": [ARRAY]}

SEQUENCE: Schema = {"name": str, "arrays": [ARRAY]}

GRAPH: Schema = {
    "id": _INT64,
    "variables": [VARIABLE],
    "nodes": [NODE],
    "outputs": None,
    "configuration": None,
    "placeholders": [str],
    "loss_variables": [str],
    "training_config": str,
    "updater_state": [UPDATER_STATE],
    "sequences": [SEQUENCE],
}

# The graph with only the offsets of its nodes, by which they are counted before any is read.
OUTLINE: Schema = dict.fromkeys(GRAPH) | {"nodes": [_INT32]}
