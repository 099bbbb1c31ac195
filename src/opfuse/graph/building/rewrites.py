"""Calls that ND4J 1.0.0-M2.1 would compute otherwise, built from ops that it gets right.

Each rewrite takes the builder and every parameter of a call that the op accepts. It gives the
results, or None if the call may stand as it is.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from opfuse.graph.building.values import GraphValue
from opfuse.graph.model import Kind
from opfuse_lowering import FLOATS, registry
from opfuse_lowering.binding import SCALARS
from opfuse_lowering.encoding import is_opaque

if TYPE_CHECKING:
    from opfuse.graph.building.builder import Builder

Rewrite = Callable[..., Any]

REWRITES: dict[str, Rewrite] = {}


def _rewrites(*op_names: str) -> Callable[[Rewrite], Rewrite]:
    def register(rewrite: Rewrite) -> Rewrite:
        REWRITES.update(dict.fromkeys(op_names, rewrite))
        return rewrite

    return register


def _value(builder: "Builder", x: Any) -> GraphValue:
    return x if isinstance(x, GraphValue) else builder.stored(Kind.CONSTANT, None, x)


def _floating(builder: "Builder", x: Any) -> GraphValue:
    x = _value(builder, x)
    return x if x.dtype in FLOATS else x.astype("float32")


# Java's loader takes the legacy numbers of these ops for those of others.


@_rewrites("tanderivative")
def _tan_derivative(builder: "Builder", x: Any) -> GraphValue:
    return builder.apply("square", builder.apply("tan", x)) + 1


@_rewrites("elu_derivative")
def _elu_derivative(builder: "Builder", x: Any, alpha: Any) -> GraphValue:
    x = _floating(builder, x)
    below = builder.apply("exp", builder.apply("minimum", x, 0)) * alpha
    return builder.apply("select", x >= 0, builder.apply("ones_as", x), below)


@_rewrites("scaled_tanh")
def _scaled_tanh(builder: "Builder", x: Any, alpha: Any, beta: Any) -> GraphValue:
    return builder.apply("tanh", _floating(builder, x) * beta) * alpha


@_rewrites("scaled_add")
def _scaled_add(builder: "Builder", x: Any, y: Any, alpha: Any) -> GraphValue | None:
    if type(x) in SCALARS:
        return None  # no list can express this call
    x = _value(builder, x)
    return x * (alpha if is_opaque(alpha) else np.asarray(alpha)).astype(x.dtype) + y


@_rewrites("axpy")
def _axpy(builder: "Builder", x: Any, y: Any, alpha: Any) -> GraphValue:
    return builder.apply("add", x, builder.apply("multiply", y, alpha))


@_rewrites("reverse_atan2")
def _reverse_atan2(builder: "Builder", x: Any, y: Any) -> GraphValue | None:
    if type(x) in SCALARS or type(y) in SCALARS or x.dtype != y.dtype or x.dtype not in FLOATS:
        return None  # Java refuses these
    return builder.apply("tf_atan2", y, x)


@_rewrites("bool_and")
def _and_with_a_number(builder: "Builder", x: Any, y: Any, false_value: Any) -> GraphValue | None:
    if type(y) not in SCALARS or type(x) in SCALARS:
        return None
    filled = (builder.apply("zeros_as", x).astype("float64") + y).astype(x.dtype)
    return builder.apply("bool_and", x, filled, false_value)


# ND4J has these ops, and computes something else.


def _spread_of_integers(op_name: str, builder: "Builder", x: Any, **rest: Any) -> GraphValue | None:
    if type(x) in SCALARS or x.dtype in FLOATS:
        return None
    return builder.apply(op_name, _floating(builder, x), **rest)


_rewrites("reduce_stdev", "std")(partial(_spread_of_integers, "std"))


@_rewrites("reduce_variance", "var")
def _variance(
    builder: "Builder", x: Any, axis: Any, keepdims: bool, bias_corrected: bool
) -> GraphValue | None:
    if bias_corrected:  # the only setting that Java's loader knows
        return _spread_of_integers("var", builder, x, axis=axis, keepdims=keepdims)
    # The copy keeps the mean from passing for one of the graph's outputs.
    return builder.copy(builder.apply("moments", _floating(builder, x), axis, keepdims)[1])


@_rewrites("floordiv")
def _integer_floor_division(builder: "Builder", x: Any, y: Any) -> GraphValue | None:
    """ND4J rounds toward zero, which leaves a remainder of the wrong sign. Here none is left."""
    dtype = getattr(y if type(x) is int else x, "dtype", None)
    if dtype is None or dtype.kind != "i" or getattr(y, "dtype", dtype) != dtype:
        return None
    quotient = builder.call(registry.find("floordiv"), {"x": x, "y": y}, as_given=True)
    sign = int(np.sign(y)) if type(y) in SCALARS else builder.apply("sign", y)
    is_too_high = (quotient * y - x) * sign > 0
    return quotient - is_too_high.astype(dtype)


@_rewrites("Assert")
def _assert(builder: "Builder", condition: Any) -> GraphValue | None:
    """ND4J tests only element 0, and leaves the result unwritten."""
    if type(condition) in SCALARS:
        return None
    condition = _value(builder, condition)
    holds = condition.astype(bool).all()
    tested = builder.call(registry.find("Assert"), {"condition": holds}, as_given=True)
    if condition.dtype == bool:
        return condition | tested
    return condition + builder.apply("zeros_as", tested).astype(condition.dtype)


@_rewrites("argamin")
def _argamin(builder: "Builder", x: Any, **rest: Any) -> GraphValue:
    return builder.apply("argmin", builder.apply("abs", x), **rest)


@_rewrites("set_shape")
def _set_shape(builder: "Builder", x: Any, shape: Any) -> GraphValue:
    return builder.apply("reshape", x, shape)


@_rewrites("knn_mindistance")
def _distance_to_box(builder: "Builder", **corners: Any) -> GraphValue:
    point, lowest, highest = (_value(builder, x).reshape(-1) for x in corners.values())
    outside = builder.apply("maximum", lowest - point, point - highest)
    return builder.apply("reduce_norm2", builder.apply("maximum", outside, 0))


@_rewrites("batched_gemm")
def _batched_gemm(
    builder: "Builder", alphas: Any, betas: Any, matrices: Any, accumulate: bool, sizes: Any
) -> tuple[GraphValue, ...]:
    count = len(matrices) // (2 + accumulate)

    def scaled(x: Any, factors: Any, index: int) -> GraphValue:
        return builder.apply("multiply", x, factors.reshape(-1)[index])

    def product(index: int) -> GraphValue:
        a, b, *addend = matrices[index::count]
        result = scaled(builder.apply("matmul", a, b), alphas, index)
        return result + scaled(addend[0], betas, index) if addend else result

    return tuple(map(product, range(count)))


@_rewrites("roll")
def _roll(builder: "Builder", x: Any, shift: Any, axis: Any) -> GraphValue | None:
    if is_opaque(shift) or is_opaque(axis) or not axis or getattr(x, "shape", None) is None:
        return None
    if not all(x.shape[i] for i in axis):
        return None
    x = builder.copy(_value(builder, x))
    for i, steps in zip(axis, np.broadcast_to(shift, len(axis)).tolist(), strict=True):
        before = (slice(None),) * (i % len(x.shape))
        if cut := -steps % x.shape[i]:
            parts = x[*before, cut:], x[*before, :cut]
            x = builder.apply("concat", *parts, axis=len(before))
    return x


@_rewrites("strided_slice")
def _backward_slice(
    builder: "Builder", x: Any, begin: Any, end: Any, strides: Any, **masks: int
) -> GraphValue | None:
    if any(map(is_opaque, (begin, end, strides))) or min(strides, default=1) > 0:
        return None

    def entry(i: int) -> Any:
        flags = {name.removesuffix("_mask") for name, mask in masks.items() if mask >> i & 1}
        for flag, whole in (("ellipsis", ...), ("new_axis", None), ("shrink_axis", begin[i])):
            if flag in flags:
                return whole
        first, last = None if "begin" in flags else begin[i], None if "end" in flags else end[i]
        return slice(first, last, strides[i])

    return _value(builder, x)[tuple(map(entry, range(len(strides))))]


@_rewrites("sconv2d")
def _separable_of_one_channel(
    builder: "Builder", x: Any, pointwise_weights: Any, bias: Any, **rest: Any
) -> GraphValue | None:
    shape = rest["weights"].shape
    if pointwise_weights is None or (shape and (shape[rest["weights_format"].index("I")] or 1) > 1):
        return None
    formats = {name: rest[name] for name in ("data_format", "weights_format")}
    spread = builder.apply("depthwise_conv2d", x, **rest)
    return builder.apply("conv2d", spread, pointwise_weights, bias, **formats)
