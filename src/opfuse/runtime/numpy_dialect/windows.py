"""The geometry of views, and the ops that read and write through it.

A view is its base seen through one or more windows. Offsets are run-time scalars, so a slice that
moves compiles nothing new.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from opfuse.runtime.numpy_dialect.calls import convert, dialect_op

Shape = tuple[int, ...]


class Form(NamedTuple):
    """The part of a window that is compiled in."""

    source: Shape
    counts: Shape
    steps: Shape
    axes: tuple[int | None, ...]

    @property
    def spans(self) -> list[int]:
        pairs = zip(self.counts, self.steps, strict=True)
        return [count and (count - 1) * abs(step) + 1 for count, step in pairs]

    @property
    def order(self) -> list[int]:
        """The source axes as the view orders them, then those that it drops."""
        shown = [axis for axis in self.axes if axis is not None]
        return shown + [axis for axis in range(len(self.source)) if axis not in shown]

    @property
    def shape(self) -> Shape:
        return tuple(1 if axis is None else self.counts[axis] for axis in self.axes)

    def starts(self, offsets: Iterator[Array]) -> list[Any]:
        pairs = zip(self.spans, self.source, strict=True)
        return [next(offsets) if span < size else 0 for span, size in pairs]

    def look(self, x: Array, starts: Sequence[Any]) -> Array:
        """What the window shows of `x`."""
        part = self._spanned(x.reshape(self.source), starts)
        part = lax.slice(part, [0] * part.ndim, part.shape, [abs(step) for step in self.steps])
        return self._flipped(part).transpose(self.order).reshape(self.shape)

    def put(self, x: Array, starts: Sequence[Any], new: Array) -> Array:
        """`x` with `new` in place of that."""
        source = x.reshape(self.source)
        new = new.reshape([self.counts[axis] for axis in self.order])
        new = self._flipped(new.transpose(np.argsort(self.order).tolist()))
        if list(new.shape) != self.spans:
            # A scatter is slow on CPU, so the gaps between steps are written with what they hold.
            gaps = [(0, 0, abs(step) - 1) for step in self.steps]
            chosen = lax.pad(jnp.ones(new.shape, bool), False, gaps)
            old = self._spanned(source, starts)
            new = jnp.where(chosen, lax.pad(new, jnp.zeros((), new.dtype), gaps), old)
        updated = lax.dynamic_update_slice(source, new, starts, allow_negative_indices=False)
        return updated.reshape(x.shape)

    def _spanned(self, source: Array, starts: Sequence[Any]) -> Array:
        return lax.dynamic_slice(source, starts, self.spans, allow_negative_indices=False)

    def _flipped(self, x: Array) -> Array:
        return jnp.flip(x, [axis for axis, step in enumerate(self.steps) if step < 0])


class Window(NamedTuple):
    """An array reshaped to `source`, cut down to `ranges`, and shown with `axes`.

    An axis of None has length 1. A source axis that is not shown has a range of one index.
    """

    source: Shape
    ranges: tuple[range, ...]
    axes: tuple[int | None, ...]

    @classmethod
    def whole(cls, shape: Shape) -> "Window":
        return cls(shape, tuple(map(range, shape)), tuple(range(len(shape))))

    @property
    def shape(self) -> Shape:
        return tuple([1 if axis is None else len(self.ranges[axis]) for axis in self.axes])

    def form(self) -> Form:
        steps = tuple([indices.step if len(indices) > 1 else 1 for indices in self.ranges])
        return Form(self.source, tuple(map(len, self.ranges)), steps, self.axes)

    def offsets(self) -> list[int]:
        """The lowest index of each range that does not span its axis."""
        return [
            min(indices[0], indices[-1]) if indices else 0
            for indices, size in zip(self.ranges, self.source, strict=True)
            if (abs(indices[-1] - indices[0]) + 1 if indices else 0) < size
        ]

    def on_host(self, array: np.ndarray) -> np.ndarray:
        """The same view of a NumPy array."""
        stops = (indices.stop if indices.stop >= 0 else None for indices in self.ranges)
        key = (
            slice(r.start, s, r.step) if r else slice(0)
            for r, s in zip(self.ranges, stops, strict=True)
        )
        part = array.reshape(self.source)[(*key, ...)]
        return part.transpose(self.form().order).reshape(self.shape)


def _read(x: Array, *offsets: Array, forms: Sequence[Form]) -> Array:
    remaining = iter(offsets)
    for form in forms:
        x = form.look(x, form.starts(remaining))
    return x


def assignable(value: Array, shape: Shape, dtype: np.dtype) -> Array:
    """`value` cast and broadcast as in NumPy's assignment, which drops leading axes of size 1."""
    surplus = max(value.ndim - len(shape), 0)
    sizes = zip(reversed(value.shape), reversed((1,) * surplus + shape), strict=False)
    if any(size not in (1, room) for size, room in sizes):
        raise ValueError(f"cannot assign an array of shape {value.shape} to one of shape {shape}")
    return jnp.broadcast_to(convert(value, dtype).reshape(value.shape[surplus:]), shape)


def _write(x: Array, value: Array, *offsets: Array, forms: Sequence[Form]) -> Array:
    remaining = iter(offsets)
    starts = [form.starts(remaining) for form in forms]
    seen = [x]
    for form, start in zip(forms[:-1], starts, strict=False):
        seen.append(form.look(seen[-1], start))
    value = assignable(value, forms[-1].shape, seen[-1].dtype)
    for outer, form, start in reversed(list(zip(seen, forms, starts, strict=True))):
        value = form.put(outer, start, value)
    return value


READ = dialect_op("view", _read, accepts_nonfinite=True)
WRITE = dialect_op("assign", _write, updates=True, stencil=True, partial=True)
