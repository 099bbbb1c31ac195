"""Ops that change or describe a dtype."""

from typing import Literal

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import FLOATS, Array, DType, OpStatus, declare, numerics, require
from opfuse_lowering.dtypes import available


@declare("cast", synonyms="Cast", iargs="| dtype", dargs="| dtype", elementwise=True)
def cast(x: Array, dtype: DType) -> Array:
    """x in `dtype`. Floats round toward zero to an integer, and any nonzero value is true."""
    return numerics.cast(x, dtype)


def _declare_conversion(name: str, dtype: str) -> None:
    def convert(x: Array) -> Array:
        return numerics.cast(x, available(dtype))

    declare(name, doc=f"x cast to {dtype}.", elementwise=True, in_place=True)(convert)


_declare_conversion("to_double", "float64")
for _dtype in ("float16", "float32", "int32", "int64", "uint32", "uint64"):
    _declare_conversion(f"to_{_dtype}", _dtype)


@declare("bitcast", synonyms="BitCast", iargs="| dtype", dargs="| dtype", accepts_nonfinite=True)
def bitcast(x: Array, dtype: DType) -> Array:
    """The bytes of x, read as `dtype`. A narrower one adds a last axis; a wider one uses it up."""
    ratio = dtype.itemsize // x.dtype.itemsize
    cause = f"{x.dtype} to {dtype} needs a last axis of length {ratio}, got shape {x.shape}"
    require(ratio <= 1 or x.shape[-1:] == (ratio,), "x", cause, OpStatus.BAD_SHAPE)
    # XLA does not reinterpret bools.
    source = x.astype(np.uint8) if x.dtype == bool else x
    return lax.bitcast_convert_type(source, np.uint8 if dtype.kind == "b" else dtype).astype(dtype)


@declare("min_max_datatype", iargs="dtype limit |")
def min_max_datatype(dtype: DType, limit: Literal["min", "max"] = "min") -> Array:
    """The least or greatest value of `dtype`.

    As in C++, the "min" of float16, float32 and float64 is the least positive normal number.
    """
    if dtype.kind == "b":
        return jnp.asarray(limit == "max")
    if limit == "min" and dtype in FLOATS and dtype != jnp.bfloat16:
        return jnp.asarray(jnp.finfo(dtype).tiny, dtype)
    info = jnp.finfo(dtype) if dtype in FLOATS else jnp.iinfo(dtype)
    return jnp.asarray(np.array(getattr(info, limit), dtype))
