"""Sliding windows in NumPy, for the references of convolution and pooling."""

import math

import numpy as np


def channels_last(x, data_format):
    return np.moveaxis(x, data_format.index("C"), -1)


def in_format(y, data_format):
    return np.moveaxis(y, -1, data_format.index("C"))


def coordinates(lengths, kernel, strides, padding, dilation, padding_mode, size=None):
    """For each axis, the input position of each [window, tap]."""
    axes = []
    for axis, length in enumerate(lengths):
        k, s, p, d = (values[axis] for values in (kernel, strides or kernel, padding, dilation))
        extent = d * (k - 1) + 1
        count = (
            (length + 2 * p - extent) // s + 1 if padding_mode == "valid" else math.ceil(length / s)
        )
        count = size[axis] if size else count
        starts = {
            "valid": p,
            "same": int(((count - 1) * s + extent - length) / 2),
            "causal": extent - 1,
        }
        axes.append(np.add.outer(s * np.arange(count), d * np.arange(k)) - starts[padding_mode])
    return axes


def pixel_numbers(lengths, axes):
    """The flat pixel under each [*window, tap]; one past the last for padding."""
    rank, flat, outside = len(lengths), 0, False
    for axis, (length, at) in enumerate(zip(lengths, axes, strict=True)):
        at = np.expand_dims(at, [a for a in range(2 * rank) if a not in (axis, rank + axis)])
        flat, outside = flat * length + at, outside | (at < 0) | (at >= length)
    flat = np.where(outside, math.prod(lengths), flat)
    return flat.reshape(*flat.shape[:rank], -1)


def gather(x, axes, fill=0):
    """[N, *window, tap, C] from a channels-last x."""
    lengths = x.shape[1:-1]
    flat = x.reshape(len(x), math.prod(lengths), x.shape[-1])
    flat = np.concatenate([flat, np.full((len(x), 1, x.shape[-1]), fill, x.dtype)], 1)
    return flat[:, pixel_numbers(lengths, axes)]


def scatter(columns, lengths, axes):
    """The channels-last images to which [N, *window, tap, C] add up."""
    batch, channels = len(columns), columns.shape[-1]
    flat = np.zeros((batch, math.prod(lengths) + 1, channels))
    np.add.at(flat, (slice(None), pixel_numbers(lengths, axes)), columns)
    return flat[:, :-1].reshape(batch, *lengths, channels)


def windows(
    x,
    *,
    kernel,
    strides,
    dilation,
    padding_mode,
    padding=(0, 0),
    data_format="NHWC",
    size=None,
    fill=0,
):
    """[N, *window, tap, C] from x and an op's parameters."""
    x = channels_last(x, data_format)
    axes = coordinates(x.shape[1:-1], kernel, strides, padding, dilation, padding_mode, size)
    return gather(x, axes, fill)


def steps(kernel, strides=1, padding=0, dilation=1, mode=0):
    """The leading iargs of a sliding op."""
    columns = (
        np.broadcast_to(v, len(kernel)).tolist() for v in (kernel, strides, padding, dilation)
    )
    return [*(value for column in columns for value in column), mode]


def distinct(draw, *shape):
    """Values that differ within each image in every dtype, so that no maximum is tied."""
    count = math.prod(shape[1:])
    ranks = draw.rng.permuted(np.tile(np.arange(count), (shape[0], 1)), axis=1).reshape(shape)
    return (ranks if draw.dtype.kind in "iub" else (ranks - count // 2 + 0.5) / 16).astype(
        draw.dtype
    )
