"""Padding, and moving blocks between the spatial axes and the batch or channels."""

import math
from typing import Literal

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import Array, Ints, declare, require, require_rank
from opfuse_lowering.ops.tensor.arguments import Pairs, as_scalar
from opfuse_lowering.requirements import require_sizes

Format = Literal["NCHW", "NHWC"]


def _require_pairs(pairs: Pairs, count: int, argument: str) -> None:
    require(len(pairs) == count, argument, f"expected {count} pairs, got {len(pairs)}")


@declare("pad", inputs="x paddings value", iargs="mode |", targs="value")
def pad(
    x: Array,
    paddings: Pairs,
    mode: Literal["constant", "reflect", "symmetric"] = "constant",
    value: Array | None = None,
) -> Array:
    """x extended by (before, after) on each axis: with `value` or 0, or with its mirror image, in
    which "symmetric" repeats the edge and "reflect" does not."""
    _require_pairs(paddings, x.ndim, "paddings")
    if mode == "constant":
        filler = jnp.zeros((), x.dtype) if value is None else as_scalar(value, x.dtype)
        return lax.pad(x, filler, [(*pair, 0) for pair in paddings])
    for pair, length in zip(paddings, x.shape, strict=True):
        most = max(length - (mode == "reflect"), 0)
        cause = f"expected 0 to {most} to mirror an axis of length {length}, got {pair}"
        require(min(pair) >= 0 and max(pair) <= most, "paddings", cause)
    return jnp.pad(x, paddings, mode) if x.ndim else x


@declare("mirror_pad", inputs="x paddings", iargs="mode |")
def mirror_pad(
    x: Array, paddings: Pairs, mode: Literal["reflect", "symmetric"] = "reflect"
) -> Array:
    """`pad` with x's mirror image. A scalar counts as a vector of one element."""
    return pad(jnp.atleast_1d(x), paddings, mode)


def _require_blocks(x: Array, block_shape: Ints, margins: Pairs, argument: str) -> None:
    cause = f"expected positive sizes for at most the axes after the first of shape {x.shape}"
    require(len(block_shape) < x.ndim and min(block_shape, default=1) > 0, "block_shape", cause)
    _require_pairs(margins, len(block_shape), argument)
    require_sizes(sum(margins, ()), argument)


@declare("space_to_batch_nd", inputs="x block_shape paddings")
def space_to_batch_nd(x: Array, block_shape: Ints, paddings: Pairs) -> Array:
    """x padded and cut into blocks, with each position in a block made a batch of its own."""
    _require_blocks(x, block_shape, paddings, "paddings")
    count = len(block_shape)
    rest = x.shape[count + 1 :]
    x = pad(x, ((0, 0), *paddings, *((0, 0),) * len(rest)))
    spatial = x.shape[1 : count + 1]
    grid = [length // block for length, block in zip(spatial, block_shape, strict=True)]
    cause = f"the padded sizes {spatial} are not multiples of the block, {block_shape}"
    require(math.prod(grid) * math.prod(block_shape) == math.prod(spatial), "paddings", cause)
    blocks = x.reshape(x.shape[0], *sum(zip(grid, block_shape, strict=True), ()), *rest)
    blocks = jnp.moveaxis(blocks, range(2, 2 * count + 1, 2), range(count))
    return blocks.reshape(x.shape[0] * math.prod(block_shape), *grid, *rest)


@declare("batch_to_space_nd", inputs="x block_shape crops")
def batch_to_space_nd(x: Array, block_shape: Ints, crops: Pairs) -> Array:
    """The inverse of `space_to_batch_nd`: batches woven into blocks, then cropped."""
    _require_blocks(x, block_shape, crops, "crops")
    count, (batch, spare) = len(block_shape), divmod(x.shape[0], math.prod(block_shape))
    require(not spare, "x", f"a batch of {x.shape[0]} does not divide into blocks of {block_shape}")
    blocks = x.reshape(*block_shape, batch, *x.shape[1:])
    blocks = jnp.moveaxis(blocks, range(count), range(2, 2 * count + 1, 2))
    spatial = [length * block for length, block in zip(x.shape[1:], block_shape, strict=False)]
    kept = [slice(before, n - after) for n, (before, after) in zip(spatial, crops, strict=True)]
    cause = f"{crops} take more than the sizes {tuple(spatial)}"
    require(all(span.start <= span.stop for span in kept), "crops", cause)
    return blocks.reshape(batch, *spatial, *x.shape[count + 1 :])[:, *kept]


def _square_block(x: Array, block_size: int, least: int) -> Ints:
    require_rank(x, "x", 4)
    require(block_size >= least, "block_size", f"expected {least} or more, got {block_size}")
    return block_size, block_size


@declare("space_to_batch", inputs="x paddings", iargs="block_size")
def space_to_batch(x: Array, paddings: Pairs, block_size: int) -> Array:
    """`space_to_batch_nd` of NHWC images, with square blocks."""
    return space_to_batch_nd(x, _square_block(x, block_size, 2), paddings)


@declare("batch_to_space", inputs="x crops", iargs="block_size")
def batch_to_space(x: Array, crops: Pairs, block_size: int) -> Array:
    """`batch_to_space_nd` of NHWC images, with square blocks."""
    return batch_to_space_nd(x, _square_block(x, block_size, 2), crops)


def _reordered(x: Array, source: str, target: str) -> Array:
    return jnp.transpose(x, [source.index(letter) for letter in target])


@declare("space_to_depth", iargs="block_size data_format |")
def space_to_depth(x: Array, block_size: int, data_format: Format = "NCHW") -> Array:
    """Images with each square block of pixels moved into the channels of one pixel."""
    block = _square_block(x, block_size, 1)
    x = _reordered(x, data_format, "NHWC")
    batch, height, width, channels = x.shape
    cause = f"an image of {height} by {width} does not divide into blocks of {block_size}"
    require(height % block_size == width % block_size == 0, "x", cause)
    rows, columns = height // block_size, width // block_size
    blocks = x.reshape(batch, rows, block_size, columns, block_size, channels).swapaxes(2, 3)
    deep = blocks.reshape(batch, rows, columns, channels * math.prod(block))
    return _reordered(deep, "NHWC", data_format)


@declare("depth_to_space", iargs="block_size data_format |")
def depth_to_space(x: Array, block_size: int, data_format: Format = "NCHW") -> Array:
    """The inverse of `space_to_depth`: each pixel's channels spread over a square block."""
    block = _square_block(x, block_size, 1)
    x = _reordered(x, data_format, "NHWC")
    batch, rows, columns, depth = x.shape
    channels, spare = divmod(depth, math.prod(block))
    require(not spare, "x", f"{depth} channels do not divide into blocks of {block}")
    blocks = x.reshape(batch, rows, columns, *block, channels).swapaxes(2, 3)
    wide = blocks.reshape(batch, rows * block_size, columns * block_size, channels)
    return _reordered(wide, "NHWC", data_format)
