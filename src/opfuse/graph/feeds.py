"""The arrays that people give a graph, as the graph needs them."""

import difflib
from collections.abc import Collection, Mapping
from typing import Any

import jax
import numpy as np

from opfuse.compiler.placement import place_of, put_like
from opfuse.graph.model import STRING, Kind, Model, Variable
from opfuse.runtime.ndarray import NDArray
from opfuse_lowering import OpError, OpStatus
from opfuse_lowering.dtypes import ANY, FLOATS

_MAX_LISTED = 10


def as_array(variable: Variable, data: Any) -> Any:
    """`data` in the variable's dtype, copied only if it must be. Only floats may be rounded."""
    if isinstance(data, NDArray):
        data = data.jax()
    dtype = variable.dtype
    if isinstance(data, jax.core.Tracer):
        raise _bad_feed(variable, "it is traced; use `Graph.function` under a JAX transformation")
    # A weakly typed array would pass for a Python scalar, and so take another dtype.
    if isinstance(data, jax.Array) and data.dtype is dtype and not jax.typeof(data).weak_type:
        return data
    if place_of(data):
        return put_like(as_array(variable, np.asarray(data)), data)
    array = data if data.__class__ is np.ndarray else _from_foreign(variable, data)
    if array.dtype.hasobject:  # as pandas gives for columns of several dtypes
        array = _from_foreign(variable, array.tolist())
    if dtype is not None and dtype == STRING and array.dtype.kind == "U":
        return array
    given = array.dtype.newbyteorder("=")
    if given not in ANY or (dtype is not None and dtype not in ANY):
        raise _bad_feed(variable, f"expected {variable.describe()}, got an array of {given}")
    with np.errstate(over="ignore", invalid="ignore"):
        converted = array.astype(given if dtype is None else dtype, copy=False)
    if given != converted.dtype:
        is_float = converted.dtype in FLOATS
        lost = np.isinf(converted) & ~np.isinf(array) if is_float else converted != array
        if lost.any():
            cause = f"expected {dtype}, which cannot hold the value {array[lost].flat[0]}"
            raise _bad_feed(variable, cause)
    return converted


def _from_foreign(variable: Variable, data: Any) -> np.ndarray:
    if isinstance(data, np.ndarray) and np.ma.is_masked(data):
        raise _bad_feed(variable, "it has masked elements; give them a value with `filled`")
    try:
        return np.asarray(data)
    except (TypeError, ValueError, RuntimeError) as error:  # PyTorch raises the last
        raise _bad_feed(variable, f"not an array: {error}") from None


def _bad_feed(variable: Variable, cause: str) -> OpError:
    return OpError(cause, repr(variable.name), OpStatus.BAD_ARGUMENTS)


def unknown_name(name: Any, what: str, known: Collection[str]) -> OpError:
    nearest = difflib.get_close_matches(str(name), known)
    if nearest:
        hint = f"did you mean {', '.join(map(repr, nearest))}?"
    else:
        listed = ", ".join(map(repr, list(known)[:_MAX_LISTED])) or "none"
        hint = f"it has {listed}{', ...' if len(known) > _MAX_LISTED else ''}"
    return OpError(f"the graph has no {what} {name!r}; {hint}", status=OpStatus.BAD_INPUT)


def check_names(model: Model, feeds: Mapping[str, Any], needed: Collection[str]) -> None:
    """Refuse a feed that is no placeholder, and the lack of one that has no default."""
    if not isinstance(feeds, Mapping):
        cause = f"expected a mapping from placeholder names to arrays, got {type(feeds).__name__}"
        raise OpError(cause, "feeds", OpStatus.BAD_INPUT)
    for name in feeds:
        if model.kind_of(name) is not Kind.PLACEHOLDER:
            raise unknown_name(name, "placeholder", model.names(Kind.PLACEHOLDER))
    if missing := [name for name in needed if name not in feeds and name not in model.arrays]:
        listed = ", ".join(f"{name!r} ({model.variables[name].describe()})" for name in missing)
        raise OpError(f"these outputs need a feed for {listed}", status=OpStatus.BAD_INPUT)


def explain_shapes(error: OpError, model: Model, fed: Mapping[str, Any]) -> None:
    """Add to an op's refusal each feed that does not have its declared shape."""
    for name, array in fed.items():
        declared = model.variables[name].shape
        if declared is None:
            continue
        sizes = zip(declared, array.shape, strict=False)
        if len(declared) != array.ndim or any(0 <= wanted != got for wanted, got in sizes):
            expected = model.variables[name].describe()
            error.cause += f"; {name!r} was fed shape {array.shape}, but is declared {expected}"
