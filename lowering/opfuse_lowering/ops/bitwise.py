"""Ops on the bits of integers."""

import operator
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import FLOATS, INTS, Array, OpStatus, declare, legacy
from opfuse_lowering.broadcasting import broadcastable, require_broadcast
from opfuse_lowering.comparison import compare_exactly
from opfuse_lowering.dtypes import available
from opfuse_lowering.requirements import only_element, require_dtype, require_some, shaped_like

Combine = Callable[[Array, Array], Array]


def _declare_bitwise(name: str, legacy_name: str, number: int, combine: Combine, doc: str) -> None:
    def bitwise(x: Array, y: Array) -> Array:
        require_dtype(y, "y", x)
        require_broadcast(x, y)
        return combine(x, y)

    forms = legacy(legacy_name, scalar_int=number, pairwise_int=number, broadcast_int=number)
    declare(name, doc=doc, dtypes=INTS, elementwise=True, in_place=True, legacy=forms)(bitwise)


def _rotate_left(x: Array, count: Array) -> Array:
    width, unsigned = 8 * x.dtype.itemsize, f"u{x.dtype.itemsize}"
    bits, left = x.astype(unsigned), count.astype(unsigned) & (width - 1)
    return ((bits << left) | (bits >> (width - left))).astype(x.dtype)


_declare_bitwise(
    "shift_bits",
    "ShiftLeft",
    0,
    operator.lshift,
    "x << y. A count that is negative, or the width or more, shifts every bit out.",
)
_declare_bitwise(
    "rshift_bits",
    "ShiftRight",
    1,
    operator.rshift,
    "x >> y, with the sign. A count that is negative, or the width or more, shifts all bits out.",
)
_declare_bitwise(
    "cyclic_shift_bits", "CyclicShiftLeft", 2, _rotate_left, "The bits of x, rotated left by y."
)
_declare_bitwise(
    "cyclic_rshift_bits",
    "CyclicShiftRight",
    3,
    lambda x, y: _rotate_left(x, -y),
    "The bits of x, rotated right by y.",
)
_declare_bitwise("bitwise_and", "IntAnd", 4, operator.and_, "x & y.")
_declare_bitwise("bitwise_or", "IntOr", 5, operator.or_, "x | y.")
_declare_bitwise("bitwise_xor", "IntXor", 6, operator.xor, "x ^ y.")


def _whole(x: Array) -> Array:
    return x.astype(available(np.int64)) if x.dtype in FLOATS else x


def _declare_boolean(word: str, number: int, combine: Combine) -> None:
    def boolean(x: Array, y: Array) -> Array:
        return combine(_whole(x), _whole(y))

    broadcastable(
        f"boolean_{word}",
        doc=f"x {word} y, in x's dtype. Numbers combine bit by bit, as integers.",
        legacy=legacy(
            f"Logical{word.title()}", scalar=number, pairwise_transform=number, broadcast=number
        ),
    )(boolean)


_declare_boolean("or", 27, operator.or_)
_declare_boolean("xor", 28, operator.xor)
_declare_boolean("and", 30, operator.and_)


@broadcastable(
    "boolean_nand",
    declarable=False,
    legacy=legacy("LogicalNot", scalar=29, pairwise_transform=29, broadcast=29),
)
def boolean_nand(x: Array, y: Array) -> Array:
    """1 where the whole part of x or of y is 0, else 0, in x's dtype."""
    return (_whole(x) == 0) | (_whole(y) == 0)


@declare("toggle_bits", dtypes=INTS, in_place=True)
def toggle_bits(*arrays: Array) -> Array | tuple[Array, ...]:
    """~x for each array; a tuple if there are several."""
    require_some(arrays, OpStatus.BAD_INPUT)
    return ~arrays[0] if len(arrays) == 1 else tuple(~x for x in arrays)


@declare("bits_hamming_distance", dtypes=INTS, in_place=True)
def bits_hamming_distance(x: Array, y: Array) -> Array:
    """The number of bits that differ between two arrays of one length and dtype."""
    require_dtype(y, "y", x)
    differing = x ^ shaped_like(y, "y", x.shape, OpStatus.BAD_LENGTH)
    return jnp.sum(lax.population_count(differing), dtype=available(np.int64))


@declare("compare_and_bitpack")
def compare_and_bitpack(x: Array, threshold: Array) -> Array:
    """x > threshold as uint8, eight along the last axis to a byte, the first in the high bit.

    If that axis does not divide by eight, each result has its own byte, as in older ND4J.
    """
    threshold = only_element(threshold, "threshold", OpStatus.BAD_LENGTH)
    packs = x.ndim > 0 and x.shape[-1] % 8 == 0
    above = x if packs and x.dtype == bool else compare_exactly(operator.gt, x, threshold)
    if not packs:
        return above.astype(np.uint8)
    octets = above.reshape(*x.shape[:-1], x.shape[-1] // 8, 8).astype(np.uint8)
    return jnp.sum(octets << np.arange(7, -1, -1, dtype=np.uint8), -1, np.uint8)
