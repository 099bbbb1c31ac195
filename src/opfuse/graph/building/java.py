"""What ND4J's Java classes need of a node, beyond the lists that its native ops read.

Loading a file sets each class's fields from the node's properties. The fields give the dtypes of
the results and the arguments of the gradient ops.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opfuse.graph.model import Node, OpType, Property
from opfuse_lowering import registry
from opfuse_lowering.encoding import is_opaque
from opfuse_lowering.op import Op
from opfuse_lowering.registry import LegacyId

Named = Mapping[str, Any]

# Declarable ops that Java can load only as legacy ops.
LEGACY_ONLY = frozenset(
    """reduce_sum reduce_max reduce_min reduce_prod reduce_mean reduce_norm1 reduce_norm2
    reduce_norm_max reduce_sqnorm cube square Floor rint Log1p relu relu6 lrelu selu sigmoid
    hardsigmoid tanh hardtanh rationaltanh rectifiedtanh softplus softsign dropout""".split()  # noqa: SIM905
)

# Where several classes share an op's hash, or its class goes by a synonym.
NAMES = {"tensormmul": "tensordot", "clipbyvalue": "ClipByValue", "zeros_as": "zeroslike"}

_CASTS = {"double": "float64", "float16": "float16", "float32": "float32"}
_CASTS |= {name: name for name in ("int32", "int64", "uint32", "uint64")}
_STATISTICS = {"reduce_variance": "var", "reduce_stdev": "std"}
_DTYPE_NAMES = {
    "float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE", "int8": "BYTE", "int16": "SHORT",
    "int32": "INT", "int64": "LONG", "uint8": "UBYTE",
}  # fmt: skip


def equivalent(op: Op, named: Named) -> tuple[Op, Named]:
    """The same call, as the op that Java has a class for, with axes as that class needs them."""
    if op.name in _STATISTICS:
        return registry.find(_STATISTICS[op.name]), named
    if op.name.startswith("to_") and op.name[3:] in _CASTS:
        return registry.find("cast"), {**named, "dtype": np.dtype(_CASTS[op.name[3:]])}
    if op.name in ("transpose", "permute") and (is_opaque(axes := named["axes"]) or axes):
        # With a negative axis, ND4J returns its input.
        axes = axes if is_opaque(axes) else tuple(axis % len(axes) for axis in axes)
        return registry.find("permute"), {**named, "axes": axes}
    return op, named


def legacy_name(place: LegacyId, form: Op) -> str:
    return place.java_names[0] if place.java_names else form.name


def _window(named: Named) -> dict[str, Any]:
    axes = "DHW"[-len(named["kernel"]) :] if len(named["kernel"]) > 1 else [""]
    return {
        f"{name[0]}{axis}": size
        for name in ("kernel", "strides", "padding", "dilation")
        for axis, size in zip(axes, named[name], strict=True)
    }


def _convolution(named: Named) -> dict[str, Any]:
    mode = named["padding_mode"].upper()
    return _window(named) | {"paddingMode": mode, "dataFormat": named["data_format"]}


def _convolution_2d(named: Named) -> dict[str, Any]:
    weights = named["weights_format"].translate(str.maketrans("HW", "YX"))
    return _convolution(named) | {"weightsFormat": weights}


def _convolution_3d(named: Named) -> dict[str, Any]:
    return _convolution(named) | {"biasUsed": named["bias"] is not None}


def _deconvolution(named: Named) -> dict[str, Any]:
    is_same = named["padding_mode"] == "same"
    return _window(named) | {"isSameMode": is_same, "dataFormat": named["data_format"]}


def _pooling_2d(named: Named) -> dict[str, Any]:
    divisor = named.get("divisor", "exclude_padding")
    return _window(named) | {
        "paddingMode": named["padding_mode"].upper(),
        "isNHWC": named["data_format"] == "NHWC",
        "type": "AVG" if "divisor" in named else "MAX",
        "divisor": divisor.upper(),
        "extra": float(divisor != "exclude_padding"),
    }


def _batchnorm(named: Named) -> dict[str, Any]:
    flags = {"applyGamma": named["gamma"] is not None, "applyBeta": named["beta"] is not None}
    return flags | {"epsilon": named["epsilon"], "jaxis": named["axis"]}


def _layer_norm(named: Named) -> dict[str, Any]:
    return {"noBias": named["bias"] is None, "channelsFirst": named["channels_first"]}


def _response_normalization(named: Named) -> dict[str, Any]:
    numbers = {name: named[name] for name in ("bias", "alpha", "beta")}
    return numbers | {"depth": Property("ints", (named["depth"],))}


def _lstm_layer(named: Named) -> dict[str, Any]:
    flags = {"retFullSequence": "sequence", "retLastH": "last_h", "retLastC": "last_c"}
    return {key: named[f"return_{name}"] for key, name in flags.items()} | {
        "cellClip": named["cell_clip"]
    }


_COMPUTED: dict[str, Callable[[Named], dict[str, Any]]] = {
    **dict.fromkeys(("conv2d", "depthwise_conv2d", "sconv2d"), _convolution_2d),
    **dict.fromkeys(("deconv2d", "deconv3d", "deconv2d_tf"), _deconvolution),
    **dict.fromkeys(("maxpool2d", "avgpool2d", "max_pool_with_argmax"), _pooling_2d),
    "conv1d": _convolution,
    "conv3dnew": _convolution_3d,
    "batchnorm": _batchnorm,
    "layer_norm": _layer_norm,
    "lrn": _response_normalization,
    "lstmLayer": _lstm_layer,
}

# By ops, the fields that hold a parameter as it is.
_COPIED = {
    "matmul": "transposeA=transpose_x transposeB=transpose_y transposeResult=transpose_result",
    "softmax cosine_distance_loss": "dimension=axis",
    "softmax_cross_entropy_loss_with_logits": "classesDim=axis",
    "softmax_cross_entropy_loss sigm_cross_entropy_loss": "labelSmoothing=label_smoothing",
    "huber_loss": "delta=delta",
    "log_loss": "epsilon=epsilon",
    "log_poisson_loss": "full=full",
    "dot_product_attention multi_head_dot_product_attention": (
        "scaled=scaled withWeights=with_weights"
    ),
    "biasadd": "nchw=channels_first",
    "elu": "alpha=alpha",
    "thresholdedrelu": "cutoff=threshold",
    "clipbyvalue": "clipValueMin=low clipValueMax=high",
    "clipbyavgnorm": "clipValue=clip_norm dimensions=axis",
    "cumprod": "exclusive=exclusive reverse=reverse jaxis=axis",
    "reduce_logsumexp moments argmax argmin argamax argamin": "keepDims=keepdims dimensions=axis",
    "concat": "concatDimension=axis",
    "split": "numSplit=num_splits splitDim=axis",
    "split_v": "splitDim=axis",
    "reverse_sequence": "seqDim=seq_axis batchDim=batch_axis",
    "dynamic_partition": "numPartitions=num_partitions",
    "top_k": "k=k sorted=sorted",
    "svd": "fullUV=full_matrices computeUv=compute_uv",
    "cast": "typeDst=dtype",
    "unsorted_segment_sum unsorted_segment_mean unsorted_segment_prod unsorted_segment_max "
    "unsorted_segment_min unsorted_segment_sqrt_n": "numSegments=num_segments",
}
_FIELDS = {
    op: dict(pair.split("=") for pair in pairs.split())
    for ops, pairs in _COPIED.items()
    for op in ops.split()
}
_REDUCTION_FIELDS = {
    "keepDims": "keepdims",
    "biasCorrected": "bias_corrected",
    "isComplex": "all_distances",
}
# Scalar ops that keep their number in a field and among the extra arguments too.
_SCALAR_FIELDS = {"pow": "pow", "leakyrelu": "alpha", "step": "cutoff"}


def with_fields(node: Node, op_name: str, named: Named) -> Node:
    """`node` with the properties that its class reads. `named` has every parameter."""
    if node.scalar is not None:
        if node.op_name not in _SCALAR_FIELDS:
            return node
        fields = {_SCALAR_FIELDS[node.op_name]: float(named["y"])}
        node = replace(node, targs=(float(named["y"]),))
    elif node.op_type is OpType.CUSTOM:
        fields = {field: named[name] for field, name in _FIELDS.get(op_name, {}).items()}
        fields |= _COMPUTED[op_name](named) if op_name in _COMPUTED else {}
    else:
        fields = {field: named[name] for field, name in _REDUCTION_FIELDS.items() if name in named}
    known = {key: x for key, x in fields.items() if not (x is None or is_opaque(x) or x == ())}
    return replace(node, properties={key: as_property(x) for key, x in known.items()})


def with_shape(node: Node, shape: tuple[int | None, ...] | None) -> Node:
    """Java's legacy random ops run only if they are told the shape of their result."""
    if node.op_type is not OpType.RANDOM or not shape or None in shape:
        return node
    return replace(
        node, properties={**node.properties, "shape": Property("longs", shape, (len(shape),))}
    )


def as_property(value: Any) -> Property:
    if isinstance(value, Property):
        return value
    if isinstance(value, tuple):
        return Property("ints", value, (len(value),))
    if isinstance(value, np.dtype):
        return Property("strings", (_DTYPE_NAMES.get(value.name, value.name.upper()),))
    if isinstance(value, np.ndarray):
        return as_property(value.item())
    kinds: dict[type, Any] = {bool: "bools", int: "longs", float: "doubles", str: "strings"}
    return Property(kinds[type(value)], (value,))
