"""Runs of elementwise ops, which may end in a reduction."""

from dataclasses import dataclass

import numpy as np

from opfuse.compiler.placement import default_device

Y = "y"  # the second array, as a step's operand

# Each contracts, so that repeating it in place stays finite.
ARITHMETIC = (
    ("multiply", 0.5), ("add", 1.25), ("multiply", 0.75), ("subtract", 0.3),
    ("multiply", 1.1), ("add", 0.2), ("multiply", 0.9), ("subtract", 0.1),
)  # fmt: skip
MIXED = (
    ("multiply", Y), ("add", 1.5), ("abs", None), ("sqrt", None),
    ("divide", 3.0), ("maximum", 0.4), ("subtract", Y), ("tanh", None),
)  # fmt: skip


@dataclass(frozen=True)
class Chain:
    name: str
    shape: tuple[int, ...]
    steps: tuple[tuple[str, float | str | None], ...]
    in_place: bool = False
    reduction: tuple[str, int] | None = None  # "max" or "sum", and the axis
    panic: bool = False
    dtype: str = "float32"

    def inputs(self):
        """x and y."""
        return tuple(np.random.default_rng(0).uniform(-1, 1, (2, *self.shape)).astype(self.dtype))


def chains(scale):
    if default_device().platform != "cpu":  # there, 16M elements take little more than a launch
        yield Chain("8 arithmetic ops, 128M, in place", (scale(1 << 27),), ARITHMETIC, True)
    for label, size in (("16M", 1 << 24), ("1M", 1 << 20)):
        for kind, steps in (("arithmetic", ARITHMETIC), ("mixed", MIXED)):
            for place, in_place in (("in place", True), ("out of place", False)):
                yield Chain(f"8 {kind} ops, {label}, {place}", (scale(size),), steps, in_place)
    for place, in_place in (("in place", True), ("out of place", False)):
        yield Chain(f"32 ops, 256 elements, {place}", (scale(256),), ARITHMETIC * 4, in_place)
    yield Chain("1 op, 256 elements", (scale(256),), (("add", Y),))


def meta_ops(scale):
    for side in (4096, 256):
        shape, label = (scale(side), scale(side)), f"{side} x {side}"
        yield Chain(f"add, row max, {label}", shape, (("add", 2.0),), reduction=("max", 1))
        yield Chain(f"add, column max, {label}", shape, (("add", 2.0),), reduction=("max", 0))
        yield Chain(f"multiply, row sum, {label}", shape, (("multiply", Y),), reduction=("sum", 1))
        yield Chain(f"add y, scale, {label}", shape, (("add", Y), ("multiply", 0.5)), True)
