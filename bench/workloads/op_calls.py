"""Calls of an op at a wanted size, from its test record.

A record's sample has one free size and is otherwise tiny, which gives a "tall" call such as
[250000, 4]. A "wide" call grows the other sizes too. Where that gives no valid call, as with a
convolution's kernel, `_LAYERS` has one.
"""

import math

import numpy as np

import opfuse as of
from opfuse.compiler.typed_op import infer
from opfuse.compiler.types import type_of
from opfuse_lowering.binding import bind
from tests.records import RECORDS
from tests.support.records import DIFFERENCED, Draw, Sample, with_gradients

_MAX_GROWTH = 40  # of the largest array that an op computes, over the wanted size
_MAX_FIXED_SIZE = 12
_MAX_DRAWN = 1 << 22


class _WideDraw(Draw):
    """Multiplies the small sizes that a sample has fixed."""

    def __init__(self, dtype, n):
        super().__init__(dtype, max(n, _MAX_FIXED_SIZE + 1))
        self._factor = max(n // 4, 1)

    def _wide(self, shape):
        wide = [size * self._factor if 1 < size <= _MAX_FIXED_SIZE else size for size in shape]
        # A record draws all its samples at once, and those of higher rank would be huge.
        return wide if math.prod(wide) <= _MAX_DRAWN else shape

    def __call__(self, *shape, **limits):
        return super().__call__(*self._wide(shape), **limits)

    def ints(self, *shape, **options):
        return super().ints(*self._wide(shape), **options)

    def bools(self, *shape):
        return super().bools(*self._wide(shape))


def _window(rank, kernel, stride, padding):
    return [size for size in (kernel, stride, padding, 1) for _ in range(rank)] + [0]


def _convolution(rank, side, outputs=32, kernel=3, stride=1):
    def sample(d):
        inputs = [d(d.n, 32, *[side] * rank), d(*[kernel] * rank, 32, outputs) / 8]
        return Sample(inputs, _window(rank, kernel, stride, 1))

    return sample


def _pooling(rank, side, extra=0):
    return lambda d: Sample([d(d.n, 32, *[side] * rank)], [*_window(rank, 3, 2, 1), extra])


def _matrices(d):
    """Symmetric and positive definite, which suits every factorisation."""
    x = d(d.n, 128, 128)
    return x @ x.mT / 128 + np.eye(128, dtype=x.dtype)


def _resized(d):
    return Sample([d(d.n, 60, 80, 3), np.array([96, 128], np.int32)])


def _rows(d):
    return d.ints(d.n, high=d.n)


_LAYERS = {
    "conv1d": _convolution(1, 500),
    "conv2d": _convolution(2, 28),
    "conv3dnew": _convolution(3, 10),
    "deconv2d": _convolution(2, 28, kernel=4, stride=2),
    "deconv3d": _convolution(3, 10),
    "depthwise_conv2d": _convolution(2, 56, outputs=1),
    "sconv2d": _convolution(2, 56, outputs=1),
    "maxpool2d": _pooling(2, 56),
    "avgpool2d": _pooling(2, 56),
    "pnormpool2d": _pooling(2, 56, extra=2),
    "maxpool3dnew": _pooling(3, 14),
    "avgpool3dnew": _pooling(3, 14),
    "lstmLayer": lambda d: Sample(
        [d(32, d.n, 128), d(128, 512) / 16, d(128, 512) / 16, d(512)],
        [0, 0, 2, 0, 0],
        [0.0],
        [True, False, False, False, False, True, False, False],
    ),
    "matmul": lambda d: Sample([d(d.n, d.n), d(d.n, d.n)]),
    "gather": lambda d: Sample([d(d.n, 64), _rows(d)]),
    "embedding_lookup": lambda d: Sample([d(d.n, 64), _rows(d)], [0]),
    "gather_nd": lambda d: Sample([d(d.n, 64), _rows(d)[:, None]]),
    **dict.fromkeys(
        ("scatter_add", "scatter_max"), lambda d: Sample([d(d.n, 64), _rows(d), d(d.n, 64)])
    ),
    **dict.fromkeys(
        ("resize_bilinear", "resize_nearest_neighbor", "resize_bicubic", "resize_area"), _resized
    ),
    **dict.fromkeys(
        ("cholesky", "matrix_inverse", "matrix_determinant", "logdet", "lu", "qr"),
        lambda d: Sample([_matrices(d)]),
    ),
    **dict.fromkeys(
        ("solve", "triangular_solve"), lambda d: Sample([_matrices(d), d(d.n, 128, 16)])
    ),
}


def sized_call(record, dtype, elements, form, index):
    """The record's call at `index`, with about this many elements in its largest input; or None."""
    op = record.op
    if op.forward and record.name in DIFFERENCED:
        sample = sized_call(RECORDS[op.forward.name], dtype, elements, form, index)
        sample = sample and with_gradients(op, sample, sample.execute(op.forward.name), Draw(dtype))
    elif form == "wide" and record.name in _LAYERS:
        layer = _LAYERS[record.name]
        sample = None if index else _sized(lambda n: layer(Draw(dtype, n)), elements)
    else:
        draw = _WideDraw if form == "wide" else Draw
        sample = _sized(lambda n: record.samples(draw(dtype, n))[index], elements)
    return sample if sample and _is_fit(op, sample, elements) else None


def _sized(sample_of, elements):
    def largest(n):
        return max((np.size(x) for x in sample_of(n).inputs), default=0)

    try:
        if not 0 < (small := largest(16)) < (large := largest(24)):
            return None
        power = max(1, round(math.log(large / small, 1.5)))
        sample = sample_of(max(1, round(24 * (elements / large) ** (1 / power))))
    except (ValueError, IndexError, AssertionError):  # a record that builds on its fixed sizes
        return None
    return sample if elements / 4 < max(map(np.size, sample.inputs)) < elements * 4 else None


def _is_fit(op, sample, elements):
    try:
        binding, operands = bind(op, op.decode(sample.arguments))
        operands = [np.zeros(2, np.uint32) if x is None else x for x in operands]  # a key
        if (
            infer(binding, tuple(map(type_of, operands))).largest_nbytes
            > 8 * _MAX_GROWTH * elements
        ):
            return False
        sample.execute(op.name)
    except of.OpError:
        return False
    return True
