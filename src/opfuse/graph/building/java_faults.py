"""Calls that ND4J 1.0.0-M2.1 computes otherwise with no error, and that have no rewrite."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opfuse_lowering import FLOATS
from opfuse_lowering.encoding import is_opaque

Named = Mapping[str, Any]


def _always(named: Named) -> bool:
    return True


def _has_computed_axis(named: Named) -> bool:
    return is_opaque(named["axis"])


def _is_of_integers(named: Named) -> bool:
    return getattr(next(iter(named.values())), "dtype", None) not in FLOATS


def _is_causal(named: Named) -> bool:
    return named["padding_mode"] == "causal"


def _is_wide_and_fast(named: Named) -> bool:
    rows, columns = named["a"].shape[-2:]
    return named["fast"] and named["l2_regularizer"] == 0 and rows < columns


_WRONG_GRADIENTS = (
    *("batchnorm_bp", "clipbyavgnorm_bp", "clipbynorm_bp", "cumprod_bp"),
    *("gru_bp", "gruCell_bp", "log_softmax_bp", "lrn_bp"),
)
_AXIS_IGNORED = _has_computed_axis, "ignores an axis that is an input; give it as a number"
_ROUNDED = _is_of_integers, "rounds its steps for integers; cast them to floats first"
_UNPADDED = _is_causal, "leaves out the causal padding; `pad` the input and use the valid mode"
_UNTRIMMED = _always, "pads the result with box 0; use `non_max_suppression_v3`"

# By op, the calls that are affected, and what ND4J does with them.
_FAULTS: dict[str, tuple[Callable[[Named], Any], str]] = {
    **dict.fromkeys(_WRONG_GRADIENTS, (_always, "has another formula; use `Graph.gradients`")),
    "first_index": _AXIS_IGNORED,
    "last_index": _AXIS_IGNORED,
    "crop_and_resize": _ROUNDED,
    "histogram": _ROUNDED,
    "histogram_fixed_width": _ROUNDED,
    "depthwise_conv2d": _UNPADDED,
    "sconv2d": _UNPADDED,
    "non_max_suppression": _UNTRIMMED,
    "non_max_suppression_overlaps": _UNTRIMMED,
    "max_pool_with_argmax": (_always, "gives wrong positions; `maxpool2d` gives the maxima"),
    "extract_image_patches": (
        lambda named: named["padding_mode"] == "same",
        "pads otherwise in the same mode; `pad` the images and use the valid mode",
    ),
    "roll": (
        lambda named: _has_computed_axis(named) or named["axis"],
        "misplaces elements; declare the axis's length, and give the shift and axis as numbers",
    ),
    "lstsq": (_is_wide_and_fast, "gives NaN for a wide matrix; give an `l2_regularizer`"),
    "resize_images": (
        lambda named: named["method"] == "bicubic",
        "leaves a bicubic result unwritten; use `resize_bicubic`",
    ),
    "hashcode": (lambda named: math.prod(np.shape(named["x"])) > 32, "hashes only 32 elements"),
    "scatter_update": (_always, "leaves the result unwritten; use `scatter_add` or its like"),
}


def java_fault(op_name: str, named: Named) -> str | None:
    """What ND4J would do wrong with the call, if anything. `named` has every parameter."""
    if op_name in _FAULTS and _FAULTS[op_name][0](named):
        return f"ND4J's {op_name} {_FAULTS[op_name][1]}"
    return None
