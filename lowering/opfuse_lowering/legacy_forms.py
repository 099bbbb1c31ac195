"""Legacy ops: each family's calling convention, laid over a declared op.

Every legacy form takes x and y as inputs, the dimensions as iargs, the extra arguments as targs,
and as bargs the flags keep-dims, bias-corrected and all-distances, in that order.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import numerics
from opfuse_lowering.axes import normalize_axes, spanning_shape
from opfuse_lowering.checks import require
from opfuse_lowering.convention import Arguments, Convention
from opfuse_lowering.declaration import LegacyForms, assemble
from opfuse_lowering.dtypes import ANY, FLOATS, INTS
from opfuse_lowering.encoding import list_entries
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Array, Ints, Role, read_parameter
from opfuse_lowering.registry import LegacyId
from opfuse_lowering.requirements import shaped_like
from opfuse_lowering.status import OpStatus


def legacy(name: str, *, extra: str = "", **families: int | tuple[int, str]) -> LegacyForms:
    """The legacy forms of an op that libnd4j calls `name`, for `declare(legacy=...)`.

    Args:
        extra: The layout of the extra arguments.
        families: By family, the op's number, or its number and its Java names.
    """
    forms = []
    for family, entry in families.items():
        number, java_names = entry if isinstance(entry, tuple) else (entry, "")
        place = LegacyId(family, number, name, tuple(java_names.split()))
        forms.append((place, partial(_form, place, extra)))
    return forms


def _form(place: LegacyId, extra: str, op: Op) -> Op:
    form = _FORMS[place.family.partition("_")[0]](op, extra)
    narrowed = {"strict": FLOATS, "int": INTS}.get(place.family.partition("_")[2])
    name = place.java_names[0] if place.java_names else op.name
    dtypes = narrowed or form.dtypes
    return replace(form, name=name, synonyms=(), declarable=False, dtypes=dtypes, base=op)


def _relaid(op: Op, **layouts: str) -> Op:
    return replace(op, convention=Convention.parse(op.parameters, layouts, None))


def _transform(op: Op, extra: str) -> Op:
    """A `like` parameter receives z, for the op that takes its dtype from there."""
    outputs = "| like" if "like" in op.parameters else ""
    return replace(_relaid(op, targs=extra, outputs=outputs), in_place=True)


def _reduction(op: Op, extra: str) -> Op:
    """In a graph, one more input may hold the axes. If that is empty, nothing is reduced."""
    arrays = [p.name for p in op.parameters.values() if p.role is Role.ARRAY]

    def body(named: Mapping[str, Any]) -> Any:
        result = op.body(named)
        return named[arrays[0]].astype(result.dtype) if named["reduce_nothing"] else result

    def empty_axes(call: Arguments) -> Mapping[str, Any]:
        given = call.inputs[len(arrays) : len(arrays) + 1]
        return {"reduce_nothing": any(0 in getattr(axes, "shape", ()) for axes in given)}

    flag = inspect.Parameter("reduce_nothing", inspect.Parameter.KEYWORD_ONLY, default=False)
    signature = inspect.Signature([*op.signature.parameters.values(), flag])
    parameters = {**op.parameters, flag.name: read_parameter(flag)}
    layouts = {
        "inputs": " ".join([*arrays, "axis"]),
        "iargs": "*axis",
        "targs": extra,
        "bargs": " ".join(name if name in op.parameters else "_" for name in _REDUCTION_FLAGS),
    }
    convention = Convention.parse(parameters, layouts, empty_axes)
    return replace(op, body=body, signature=signature, parameters=parameters, convention=convention)


def _random(op: Op, extra: str) -> Op:
    """An op that fills z takes it as `like`, and is declared in the legacy convention already."""
    return op if "like" in op.parameters else _transform(op, extra)


def _paired(align: Callable[[Array, Any, Ints], Any], op: Op, extra: str) -> Op:
    """A form of a two-operand op, whose y is first aligned with x."""
    first, second, *rest = op.signature.parameters.values()
    keeps_dtype = second.name == "value"  # a condition's value is never cast to x's dtype

    def body(named: Mapping[str, Any]) -> Any:
        x, y = named["x"], named["y"]
        if not isinstance(y, int | float | None):
            cause = f"expected x's dtype {x.dtype} or bool, got {y.dtype}"
            matches = align is _per_subarray or y.dtype in (x.dtype, bool)
            require(matches, "y", cause, OpStatus.BAD_ARGUMENTS)
            y = align(x, y, named["dimensions"])
            y = y if keeps_dtype else numerics.cast(y, x.dtype)
        return op.body({**named, first.name: x, second.name: y})

    def decode(call: Arguments) -> Mapping[str, Any]:
        """With no second input, a scalar op's y is the first extra argument."""
        operands, targs = list(call.inputs[1:2]), call.targs
        if align is _per_subarray and not operands:
            operands, targs = list(targs[:1]), targs if keeps_dtype else targs[1:]
        named = extras.decode(call._replace(targs=targs))
        for y in operands:
            is_exact = keeps_dtype and align is _per_subarray and isinstance(y, int | float)
            named["y"] = np.asarray(y) if is_exact else y
        return named

    plain = inspect.Parameter.POSITIONAL_OR_KEYWORD
    operands = [
        inspect.Parameter("x", plain, annotation=Array),
        inspect.Parameter("y", plain, annotation=Array, default=second.default),
    ]
    axes = inspect.Parameter("dimensions", first.KEYWORD_ONLY, annotation=Ints, default=())
    extras = _relaid(op, inputs="", targs=extra)
    constant = op.constant_scalars.get(second.name)
    return assemble(
        op.name,
        body,
        inspect.Signature([*operands, *rest, axes]),
        inputs="x | y",
        iargs="*dimensions",
        decode=decode,
        encode=lambda named: {"targs": list_entries(extras, "targs", named)},
        doc=op.doc,
        dtypes={"x": op.allowed_dtypes(first.name), "y": ANY},
        widen=op.widen,
        in_place=True,
        elementwise=True,
        accepts_nonfinite=op.accepts_nonfinite,
        constant_scalars={"y": constant} if constant else {},
    )


def _per_subarray(x: Array, y: Array, dimensions: Ints) -> Array:
    """One scalar for all of x, or one for each sub-array that spans `dimensions`."""
    if y.size == 1:
        return y.reshape(())
    spanned = normalize_axes(dimensions, x.ndim, "dimensions")
    shape = [1 if axis in spanned else size for axis, size in enumerate(x.shape)]
    expected = f"one scalar for each sub-array of {x.shape} along {dimensions}"
    cause = f"expected {expected}, got shape {y.shape}"
    require(y.size == math.prod(shape), "y", cause, OpStatus.BAD_LENGTH)
    return y.reshape(shape)


def _by_length(x: Array, y: Array, dimensions: Ints) -> Array:
    return y if y.ndim == 0 else shaped_like(y, "y", x.shape, OpStatus.BAD_LENGTH)


def _along_dimensions(x: Array, y: Array, dimensions: Ints) -> Array:
    spanned = normalize_axes(dimensions, x.ndim, "dimensions")
    shape = spanning_shape(x.shape, spanned)
    matches = [size for size in shape if size != 1] == list(jnp.squeeze(y).shape)
    cause = f"expected to span dimensions {dimensions} of {x.shape}, got shape {y.shape}"
    require(matches, "y", cause, OpStatus.BAD_SHAPE)
    return y.reshape(shape)


_REDUCTION_FLAGS = ("keepdims", "bias_corrected", "all_distances")

# By the first word of the family's name.
_FORMS: dict[str, Callable[[Op, str], Op]] = {
    "transform": _transform,
    "scalar": partial(_paired, _per_subarray),
    "pairwise": partial(_paired, _by_length),
    "broadcast": partial(_paired, _along_dimensions),
    "reduce": _reduction,
    "reduce3": _reduction,
    "index": _reduction,
    "summary": _reduction,
    "random": _random,
}
