"""Kinds of parameter and argument rules that several of these ops share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np

from opfuse_lowering import Arguments, Array, numerics, require
from opfuse_lowering.convention import Decoder, Encoder
from opfuse_lowering.encoding import as_input, is_opaque
from opfuse_lowering.requirements import only_element

INT32, INT64, FLOAT32 = np.dtype("int32"), np.dtype("int64"), np.dtype("float32")


def _read_order(value: Any) -> str:
    """ND4J gives an order as the code of its letter."""
    order = {ord("c"): "c", ord("f"): "f"}.get(value, value)
    if order not in ("c", "f"):
        raise ValueError(f"expected 'c' (99) or 'f' (102), got {value!r}")
    return order


def _read_pairs(value: Any) -> tuple[tuple[int, int], ...]:
    pairs = np.asarray(value)
    if pairs.size and (pairs.ndim > 2 or pairs.shape[-1:] != (2,) or (pairs % 1).any()):
        raise ValueError(f"expected integer pairs (before, after), got shape {pairs.shape}")
    return tuple((int(before), int(after)) for before, after in pairs.reshape(-1, 2))


Order = Annotated[Literal["c", "f"], _read_order]
Pairs = Annotated[tuple[tuple[int, int], ...], _read_pairs]


def iargs_first(name: str, entries: int | slice) -> Decoder:
    """For an op in which these iargs, if present, win over the input that gives `name`."""

    def decode(arguments: Arguments) -> dict[str, Any]:
        first = entries if isinstance(entries, int) else entries.start or 0
        return {name: arguments.iargs[entries]} if len(arguments.iargs) > first else {}

    return decode


def as_iargs(name: str, *arrays: str) -> Encoder:
    """For an op whose Java class looks for `name` in the iargs. `arrays` are its other inputs."""

    def encode(named: Mapping[str, Any]) -> dict[str, Any]:
        if is_opaque(named[name]):
            return {}
        return {"inputs": [as_input(named[key]) for key in arrays], "iargs": np.ravel(named[name])}

    return encode


def require_one_dtype(arrays: Sequence[Array], argument: str = "arrays") -> None:
    names = list(dict.fromkeys(x.dtype.name for x in arrays))
    require(len(names) <= 1, argument, f"expected one dtype, got {' and '.join(names)}")


def is_vector(x: Array) -> bool:
    """ND4J counts a row or a column as a vector."""
    return x.ndim == 1 or (x.ndim == 2 and 1 in x.shape)


def as_scalar(value: Array, dtype: np.dtype, argument: str = "value") -> Array:
    return numerics.cast(only_element(value, argument), dtype)
