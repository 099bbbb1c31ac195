"""The JSON form in which arrays and ops travel to and from the Java driver."""

import base64

import ml_dtypes
import numpy as np

DTYPES = {
    "BOOL": np.dtype(np.bool_),
    "BYTE": np.dtype(np.int8),
    "SHORT": np.dtype(np.int16),
    "INT": np.dtype(np.int32),
    "LONG": np.dtype(np.int64),
    "UBYTE": np.dtype(np.uint8),
    "UINT16": np.dtype(np.uint16),
    "UINT32": np.dtype(np.uint32),
    "UINT64": np.dtype(np.uint64),
    "HALF": np.dtype(np.float16),
    "BFLOAT16": np.dtype(ml_dtypes.bfloat16),
    "FLOAT": np.dtype(np.float32),
    "DOUBLE": np.dtype(np.float64),
    "UTF8": np.dtype(np.str_),
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


class RankZeroEmpty(np.ndarray):
    """ND4J's empty array of no shape, which NumPy lacks. It reads as an array of shape (0,)."""


def rank_zero_empty(dtype) -> RankZeroEmpty:
    return np.empty(0, dtype).view(RankZeroEmpty)


def dtype_name(dtype) -> str:
    dtype = np.dtype(dtype)
    if dtype.kind in "USO":
        return "UTF8"
    if dtype not in _NAMES:
        raise TypeError(f"ND4J has no dtype {dtype}")
    return _NAMES[dtype]


def encode(value) -> dict | None:
    if value is None:
        return None
    array = np.asarray(value)
    order = "f" if array.flags.f_contiguous and not array.flags.c_contiguous else "c"
    shape = None if isinstance(value, RankZeroEmpty) else array.shape
    wire = {"dtype": dtype_name(array.dtype), "shape": shape, "order": order}
    if wire["dtype"] == "UTF8":
        return wire | {"strings": array.astype(str).ravel().tolist()}
    return wire | {"data": base64.b64encode(array.tobytes(order.upper())).decode()}


def decode(wire: dict | None) -> np.ndarray | None:
    if wire is None:
        return None
    dtype = DTYPES[wire["dtype"]]
    if wire["shape"] is None:
        return rank_zero_empty(dtype)
    if "strings" in wire:
        flat = np.array(wire["strings"], dtype)
    else:
        flat = np.frombuffer(bytearray(base64.b64decode(wire["data"])), dtype)
    return flat.reshape(wire["shape"], order=wire["order"].upper())


def decode_list(wires: list) -> list[np.ndarray]:
    return [decode(wire) for wire in wires]


def encode_named(arrays) -> dict:
    return {name: encode(array) for name, array in arrays.items()}


def decode_named(wires: dict) -> dict[str, np.ndarray]:
    return {name: decode(wire) for name, wire in wires.items()}


def declarable_call(name, iargs=(), targs=(), bargs=(), dargs=(), sargs=()) -> dict:
    return {
        "name": name,
        "iargs": [int(value) for value in iargs],
        "targs": [float(value) for value in targs],
        "bargs": [bool(value) for value in bargs],
        "dargs": [dtype_name(value) for value in dargs],
        "sargs": list(sargs),
    }


def legacy_call(
    family,
    number,
    y=None,
    dimensions=None,
    keepdims=False,
    extra=(),
    all_distances=False,
    bias_corrected=True,
) -> dict:
    # One Java class serves a transform and a pairwise family, and picks by whether there is a y.
    needs_y = family.startswith(("scalar", "pairwise", "broadcast", "reduce3"))
    if family != "random" and needs_y != (y is not None):
        raise ValueError(f"family {family} {'needs a' if needs_y else 'takes no'} y")
    return {
        "family": family,
        "number": int(number),
        "y": encode(y),
        "dimensions": None if dimensions is None else np.ravel(dimensions).astype(int).tolist(),
        "keepdims": bool(keepdims),
        "extra": [int(v) if isinstance(v, int | np.integer) else float(v) for v in extra],
        "all_distances": bool(all_distances),
        "bias_corrected": bool(bias_corrected),
    }
