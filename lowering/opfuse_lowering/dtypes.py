"""The dtypes that ops take, their ND4J codes, and the rules for choosing one."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

DTypes = frozenset[np.dtype]

BY_CODE: dict[int, np.dtype] = {
    1: np.dtype("bool"),
    3: np.dtype("float16"),
    5: np.dtype("float32"),
    6: np.dtype("float64"),
    7: np.dtype("int8"),
    8: np.dtype("int16"),
    9: np.dtype("int32"),
    10: np.dtype("int64"),
    11: np.dtype("uint8"),
    12: np.dtype("uint16"),
    13: np.dtype("uint32"),
    14: np.dtype("uint64"),
    17: np.dtype(jnp.bfloat16),
}

CODES = {dtype: code for code, dtype in BY_CODE.items()}

ANY: DTypes = frozenset(BY_CODE.values())
BOOL: DTypes = frozenset({np.dtype(bool)})
INTS: DTypes = frozenset(dtype for dtype in ANY if dtype.kind in "iu")
NUMERIC: DTypes = ANY - BOOL
FLOATS: DTypes = NUMERIC - INTS


def as_dtype(value: Any) -> np.dtype:
    """A dtype from anything that NumPy reads as one, or from an ND4J code."""
    if isinstance(value, int | np.integer):
        if value not in BY_CODE:
            raise ValueError(f"{value} is not the code of a supported dtype")
        return BY_CODE[int(value)]
    dtype = np.dtype(value)
    if dtype not in ANY:
        raise ValueError(f"dtype {dtype} is not supported")
    return dtype


def available(dtype: Any) -> np.dtype:
    """`dtype`, or its 32-bit form under a caller's trace that has 64-bit types turned off."""
    return jax.dtypes.canonicalize_dtype(dtype)


def float_result(dtype: np.dtype) -> np.dtype:
    """The dtype of a floating result: the input's if that is floating, else ND4J's default."""
    return dtype if dtype in FLOATS else np.dtype("float32")


def accumulator(dtype: np.dtype) -> np.dtype:
    """The dtype to compute in: half precision is too narrow to hold sums and intermediates."""
    return np.dtype("float32") if dtype in FLOATS and dtype.itemsize < 4 else dtype


def counter(count: int) -> np.dtype:
    """The quickest dtype that counts to `count`. A size that an export leaves open may be any."""
    return available(np.int32 if isinstance(count, int) and count < 2**31 else np.int64)


def describe(dtypes: DTypes) -> str:
    """A set of dtypes as an error message names it."""
    named = {ANY: "any", FLOATS: "floating", INTS: "integer", NUMERIC: "integer or floating"}
    return named.get(dtypes) or " or ".join(sorted(dtype.name for dtype in dtypes))
