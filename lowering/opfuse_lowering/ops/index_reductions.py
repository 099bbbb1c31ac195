"""The position of an extreme element within each sub-array."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from opfuse_lowering import INTS, NUMERIC, Arguments, Array, DType, Ints, legacy, require
from opfuse_lowering.axes import WHOLE_ARRAY
from opfuse_lowering.comparison import magnitude
from opfuse_lowering.numerics import first_extremum
from opfuse_lowering.ops.reductions import reduced_count, reduction

_INT64 = np.dtype("int64")


def _scalar_for_whole_array(call: Arguments) -> dict[str, Any]:
    """Given no axes, ND4J's declarable op ignores keep-dims."""
    given = (
        0 not in getattr(call.inputs[1], "shape", ())
        if len(call.inputs) > 1
        else list(call.iargs) not in ([], [WHOLE_ARRAY])
    )
    return {} if given else {"keepdims": False}


def _declare_search(
    name: str,
    kernel: str,
    number: int,
    largest: bool,
    measure: Callable[[Array], Array],
    sought: str,
) -> None:
    def search(x: Array, axis: Ints = (), keepdims: bool = False, dtype: DType = _INT64) -> Array:
        length = reduced_count(x, axis)
        require(length, "x", f"there are no elements along axes {axis} of shape {x.shape}")
        fits = dtype in INTS and length - 1 <= np.iinfo(dtype).max
        require(fits, "dtype", f"expected an integer dtype that holds {length - 1}, got {dtype}")
        position = first_extremum(measure(x), largest, axis).astype(dtype)
        return jnp.expand_dims(position, axis) if keepdims else position

    reduction(
        name,
        targs="",
        dargs="dtype",
        decode=_scalar_for_whole_array,
        dtypes=NUMERIC,
        legacy=legacy(kernel, index_reduce=number),
        doc=f"The flat position of the {sought} over `axis`, or over everything.\n"
        "The first of equals wins, and NaN beats any number.",
    )(search)


_declare_search("argmax", "IndexMax", 0, True, jnp.asarray, "maximum")
_declare_search("argmin", "IndexMin", 1, False, jnp.asarray, "minimum")
_declare_search("argamax", "IndexAbsoluteMax", 2, True, magnitude, "largest |x|")
_declare_search("argamin", "IndexAbsoluteMin", 3, False, magnitude, "smallest |x|")
