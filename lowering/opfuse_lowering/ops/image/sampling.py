"""Which input pixels make each pixel of a resized axis, worked out on the host from the sizes.

Positions are computed in float32, as ND4J computes them, since rounding decides which pixel a
position falls in.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

Coordinates = Literal["asymmetric", "half_pixel", "half_pixel_nn"]
Rounding = Literal["floor", "round_prefer_floor", "round_prefer_ceil", "ceil"]

_CUBIC_STEPS = 1024  # ND4J reads cubic weights from a table with this many entries to a pixel


class Taps(NamedTuple):
    """Both are [output size, taps]. An index beyond an edge stands for the pixel at that edge."""

    indices: np.ndarray
    weights: np.ndarray


class Axis(NamedTuple):
    """An axis of `old` pixels that is resized to `new`."""

    old: int
    new: int
    align_corners: bool = False
    coordinates: str = "asymmetric"

    @property
    def step(self) -> np.float32:
        corner = int(self.align_corners and self.new > 1)
        return np.float32(self.old - corner) / np.float32(self.new - corner)

    def positions(self) -> np.ndarray:
        """Where each new pixel lies among the old, as a column."""
        index = np.arange(self.new, dtype=np.float32)[:, None]
        if self.coordinates == "asymmetric":
            return index * self.step
        return (index + 0.5) * self.step - (0.5 if self.coordinates == "half_pixel" else 0)


def nearest(axis: Axis, rounding: str) -> np.ndarray:
    """The old pixel that each new one copies."""
    at = axis.positions()[:, 0].astype(np.float64)
    rounded = {
        "floor": np.floor(at),
        "round_prefer_floor": np.ceil(at - 0.5),
        "round_prefer_ceil": np.floor(at + 0.5),
        "ceil": np.ceil(at),
    }
    return rounded[rounding]


def linear(axis: Axis) -> Taps:
    at = axis.positions().astype(np.float64)
    indices = np.floor(at) + np.arange(2)
    return Taps(indices, 1 - abs(indices - at))


def cubic(axis: Axis, coefficient: float, exclude_outside: bool) -> Taps:
    at = axis.positions().astype(np.float64)
    indices = np.floor(at) + np.arange(-1, 3)
    distances = abs(indices - np.rint(at * _CUBIC_STEPS) / _CUBIC_STEPS)
    taps = Taps(indices, keys_cubic(distances, coefficient))
    return _inside(taps, axis) if exclude_outside else taps


def area(axis: Axis) -> Taps:
    """Each old pixel counts by how much of it the new pixel covers."""
    if axis.old == 1:
        return Taps(np.zeros((axis.new, 1)), np.ones((axis.new, 1)))
    edges = np.arange(axis.new + 1, dtype=np.float32)[:, None] * axis.step
    start, end = edges[:-1], edges[1:]
    indices = np.floor(start) + np.arange(np.max(np.ceil(end) - np.floor(start)))
    covered = np.minimum(indices + 1, end) - np.maximum(indices, start)
    return Taps(indices, np.maximum(covered, 0) / axis.step)


def filtered(
    axis: Axis, kernel: Callable[[np.ndarray], np.ndarray], radius: float, antialias: bool
) -> Taps:
    """Taps from a kernel of distance, which with `antialias` widens as the axis shrinks."""
    step = 1 / (np.float32(axis.new) / np.float32(axis.old))
    width = max(step, np.float32(1)) if antialias else np.float32(1)
    centres = (np.arange(axis.new, dtype=np.float32)[:, None] + 0.5) * step
    count = min(int(2 * radius * width) + 1, axis.old)
    indices = np.maximum(np.ceil(centres - radius * width - 0.5), 0) + np.arange(count)
    distances = abs((indices.astype(np.float32) + 0.5 - centres) * (1 / width)).astype(np.float64)
    return _inside(Taps(indices, np.where(distances < radius, kernel(distances), 0)), axis)


def _inside(taps: Taps, axis: Axis) -> Taps:
    """Without the taps beyond the edges, and with the rest scaled to sum to 1."""
    weights = np.where((taps.indices >= 0) & (taps.indices < axis.old), taps.weights, 0)
    total = weights.sum(1, keepdims=True)
    return Taps(taps.indices, weights / np.where(total == 0, 1, total))


def keys_cubic(distance: np.ndarray, coefficient: float) -> np.ndarray:
    near = np.polyval([coefficient + 2, -coefficient - 3, 0, 1], distance)
    return np.where(distance <= 1, near, coefficient * (distance - 1) * (distance - 2) ** 2)


def _mitchell(distance: np.ndarray) -> np.ndarray:
    near, far = np.polyval([21, -36, 0, 16], distance), np.polyval([-7, 36, -60, 32], distance)
    return np.where(distance < 1, near, far) / 18


def _lanczos(lobes: int, distance: np.ndarray) -> np.ndarray:
    whole = (distance % 1 == 0) & (distance > 0)  # where rounding would hide that sinc is 0
    return np.where(whole, 0, np.sinc(distance) * np.sinc(distance / lobes))


# By method, the kernel and its radius.
KERNELS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    "bilinear": (lambda distance: 1 - distance, 1),
    "gaussian": (lambda distance: np.exp(-2 * distance**2), 1.5),
    "lanczos3": (partial(_lanczos, 3), 3),
    "lanczos5": (partial(_lanczos, 5), 5),
    "mitchellcubic": (_mitchell, 2),
}
