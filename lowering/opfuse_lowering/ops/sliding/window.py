"""Where a sliding window falls, for any rank and data format, and the ways to walk over it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import Array, Ints, require
from opfuse_lowering.convention import Decoder

PaddingMode = Literal["valid", "same", "causal"]
Format1D = Literal["NCW", "NWC"]
Format2D = Literal["NCHW", "NHWC"]
Format3D = Literal["NCDHW", "NDHWC"]

CHANNEL_AXIS = ("data_format", "NCHW", "NHWC")
MAX_UNROLLED = 64  # taps; beyond it a window is not unrolled, so that compile time stays bounded


def window_iargs(rank: int) -> str:
    """The integer arguments with which nearly every op here begins."""
    return f"kernel:{rank} strides:{rank} padding:{rank} dilation:{rank} padding_mode"


def same_mode_flag(rank: int) -> Decoder:
    """For the ops whose kernels in ND4J read the padding mode as a flag, so that 2 means "same"."""
    return lambda arguments: {"padding_mode": min(arguments.iargs[4 * rank], 1)}


def per_axis(values: Ints, rank: int, argument: str, least: int = 1) -> Ints:
    """One value for each spatial axis, from that many or from one for all."""
    require(len(values) in (1, rank), argument, f"expected 1 or {rank} values, got {values}")
    require(min(values) >= least, argument, f"expected at least {least}, got {values}")
    return values * (rank // len(values))


def spatial_axes(shape: Ints, data_format: str, argument: str = "x") -> Ints:
    cause = f"expected rank {len(data_format)} ({data_format}), got shape {shape}"
    require(len(shape) == len(data_format), argument, cause)
    return tuple(axis for axis, letter in enumerate(data_format) if letter not in "NC")


def replaced(shape: Sequence[Any], axes: Ints, sizes: Sequence[Any]) -> tuple[Any, ...]:
    """`shape` with `sizes` at `axes`."""
    changes = dict(zip(axes, sizes, strict=True))
    return tuple(changes.get(axis, size) for axis, size in enumerate(shape))


class Slide(NamedTuple):
    """A window's travel along one axis."""

    axis: int
    size: int  # of the input
    kernel: int
    stride: int
    dilation: int
    before: int  # the padding; a negative one skips input
    windows: int

    @property
    def reach(self) -> int:
        """The distance from a window's first tap to its last."""
        return (self.kernel - 1) * self.dilation

    @property
    def travel(self) -> int:
        """The length of input over which one tap moves."""
        return max((self.windows - 1) * self.stride + 1, 0)

    @property
    def padding(self) -> tuple[int, int]:
        return self.before, self.travel + self.reach - self.size - self.before

    def inside(self) -> np.ndarray:
        """How many taps of each window are not padding."""
        start = np.arange(self.windows) * self.stride - self.before
        first, end = (
            np.clip(-((start - edge) // self.dilation), 0, self.kernel) for edge in (0, self.size)
        )
        return end - first

    def positions(self) -> np.ndarray:
        """Where in the padded input each tap of each window lies: [kernel, count]."""
        taps, windows = np.ogrid[: self.kernel, : self.windows]
        return taps * self.dilation + windows * self.stride

    def tap(self, padded: Array, index: int | Array) -> Array:
        """What tap `index` sees, in every window."""
        start = index * self.dilation
        if isinstance(start, int):
            return lax.slice_in_dim(padded, start, start + self.travel, self.stride, self.axis)
        seen = lax.dynamic_slice_in_dim(padded, start, self.travel, self.axis)
        return lax.slice_in_dim(seen, 0, None, self.stride, self.axis)


class Window(NamedTuple):
    """A window's travel over an array of `shape`."""

    shape: Ints
    slides: tuple[Slide, ...]

    @property
    def axes(self) -> Ints:
        return tuple(slide.axis for slide in self.slides)

    @property
    def kernel(self) -> Ints:
        return tuple(slide.kernel for slide in self.slides)

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)

    @property
    def result_shape(self) -> Ints:
        return replaced(self.shape, self.axes, [slide.windows for slide in self.slides])

    def spread(self, values: Sequence[Any], other: Any = 1) -> tuple[Any, ...]:
        """A value for every axis, from those of the spatial axes."""
        return replaced([other] * len(self.shape), self.axes, values)

    def pad(self, x: Array, fill: Any = 0) -> Array:
        """`x`, padded or cut to just what the windows cover."""
        widths = self.spread([(*slide.padding, 0) for slide in self.slides], (0, 0, 0))
        return lax.pad(x, jnp.asarray(fill).astype(x.dtype), widths)

    def tap(self, padded: Array, index: Sequence[int | Array]) -> Array:
        for slide, position in zip(self.slides, index, strict=True):
            padded = slide.tap(padded, position)
        return padded

    def fold(
        self, step: Callable[[Array, Callable[[Array], Array], Any], Array], start: Array
    ) -> Array:
        """`step(total, tap, index)` for each tap in C order; `tap` slices a padded array.

        XLA fuses the unrolled slices into one vectorised loop, which beats its CPU window kernels.
        """

        def advance(total: Array, index: Any) -> Array:
            return step(total, lambda padded: self.tap(padded, index), index)

        if self.taps > MAX_UNROLLED:
            indices = tuple(np.indices(self.kernel, np.int32).reshape(len(self.kernel), -1))
            frugal = jax.checkpoint(advance, prevent_cse=False)  # or a gradient keeps every tap
            return lax.scan(lambda total, index: (frugal(total, index), None), start, indices)[0]
        for index in np.ndindex(self.kernel):
            start = advance(start, index)
        return start

    def patches(self, x: Array, fill: Any = 0) -> Array:
        """What every tap sees: each spatial axis becomes two, the tap's and the window's."""
        x = self.pad(x, fill)
        for slide in reversed(self.slides):
            if slide.kernel > MAX_UNROLLED:
                x = jnp.take(x, slide.positions(), slide.axis, mode="clip")
            else:
                x = jnp.stack([slide.tap(x, index) for index in range(slide.kernel)], slide.axis)
        return x

    def inside(self) -> Array:
        """How many taps of each window are not padding, shaped to broadcast against the result."""
        counts = (
            jnp.asarray(slide.inside(), np.int32).reshape(
                replaced([1] * len(self.shape), (slide.axis,), [slide.windows])
            )
            for slide in self.slides
        )
        return math.prod(counts, start=jnp.int32(1))


class Placement(NamedTuple):
    """How a window moves, as an op's parameters give it."""

    strides: Ints
    padding: Ints
    dilation: Ints
    mode: str
    data_format: str

    def steps(self, kernel: Ints) -> list[Ints]:
        """The kernel, stride, dilation and padding of each spatial axis."""
        rank = len(self.data_format) - 2
        columns = (
            per_axis(kernel, rank, "kernel"),
            per_axis(self.strides, rank, "strides"),
            per_axis(self.dilation, rank, "dilation"),
            per_axis(self.padding, rank, "padding", 0) if self.mode == "valid" else (0,) * rank,
        )
        return list(zip(*columns, strict=True))

    def over(
        self, shape: Ints, kernel: Ints, size: Ints | None = None, *, may_skip: bool = True
    ) -> Window:
        """The window on an array of `shape`. `size` overrides the number of windows on each axis.

        Where strides outrun the kernel, ND4J's "same" mode centres the windows by skipping input.
        Without `may_skip` they start at the edge, as TensorFlow's do.
        """
        slides: list[Slide] = []
        axes = spatial_axes(shape, self.data_format)
        for axis, (taps, stride, dilation, before) in zip(axes, self.steps(kernel), strict=True):
            length, extent = shape[axis], (taps - 1) * dilation + 1
            if size is not None:
                count = per_axis(size, len(axes), "size", 0)[len(slides)]
            elif self.mode == "valid":
                # ND4J's divisions round towards zero, so a lone window may overhang its input.
                count = math.trunc((length + 2 * before - extent) / stride) + 1
                cause = f"a window of {extent} does not fit axis {axis} of shape {shape}"
                require(count >= 0, "kernel", cause)
            else:
                count = -(-length // stride)
            if self.mode == "same":
                before = math.trunc(((count - 1) * stride + extent - length) / 2)
                before = before if may_skip and count else max(before, 0)
            elif self.mode == "causal":
                before = extent - 1
            slides.append(Slide(axis, length, taps, stride, dilation, before, count))
        return Window(shape, tuple(slides))


def transposed(linear: Callable[[Array], Array], shape: Ints, y: Array) -> Array:
    """The transpose of a linear function of arrays of `shape`, applied to `y`."""
    return jax.vjp(linear, jnp.zeros(shape, y.dtype))[1](y)[0]
