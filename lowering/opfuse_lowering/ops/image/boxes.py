"""Ops on boxes, each of which is a row of (top, left, bottom, right)."""

from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    FLOATS,
    INTS,
    NUMERIC,
    Array,
    Ints,
    check,
    declare,
    measured,
    numerics,
    require,
    require_rank,
    require_shape,
)
from opfuse_lowering.dtypes import accumulator, counter, float_result
from opfuse_lowering.requirements import require_countable

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, as RGBA.
_PALETTE = (
    np.array(
        [
            [2, 0, 2, 0, 1, 1, 1, 0, 0, 2],
            [2, 0, 0, 2, 0, 1, 0, 0, 2, 0],
            [0, 2, 0, 0, 1, 0, 0, 1, 2, 2],
            [2] * 10,
        ]
    ).T
    / 2
)


def _require_boxes(boxes: Array, rank: int) -> None:
    require_rank(boxes, "boxes", rank)
    require_shape(boxes, "boxes", (*boxes.shape[:-1], 4))


def _wide(x: Array) -> Array:
    return x.astype(accumulator(float_result(x.dtype)))


def _sample_positions(start: Array, end: Array, length: int, count: int) -> Array:
    """`count` pixel positions from each start to its end, which are fractions of `length`."""
    start, end, last = start[:, None], end[:, None], length - 1
    if count == 1:
        return (start + end) * 0.5 * last
    index = jnp.arange(count, dtype=start.dtype)
    step = numerics.true_divide((end - start) * last, count - 1)
    # Rounding must not carry the last sample over the image's edge.
    return jnp.where(index == count - 1, end * last, start * last + index * step)


@declare(
    "crop_and_resize",
    inputs="x boxes box_indices size",
    iargs="method",
    targs="fill",
    dtypes={"x": NUMERIC, "boxes": NUMERIC, "box_indices": INTS},
)
def crop_and_resize(
    x: Array,
    boxes: Array,
    box_indices: Array,
    size: Ints,
    method: Literal["bilinear", "nearest"] = "bilinear",
    fill: float = 0.0,
) -> Array:
    """Each box, cut from image `box_indices` of x and resized. Beyond the image lies `fill`.

    Boxes are given as fractions of the height and width.
    """
    require_rank(x, "x", 4)
    _require_boxes(boxes, 2)
    require_shape(box_indices, "box_indices", boxes.shape[:1])
    require(len(size) == 2 and min(size) >= 0, "size", f"expected a height and width, got {size}")
    shape = (len(boxes), *size, x.shape[3])
    if 0 in shape:
        return jnp.zeros(shape, x.dtype)
    require(x.size, "x", f"an image of shape {x.shape} has no pixel to sample")
    images = box_indices.astype(int)
    check((images >= 0) & (images < len(x)), "box_indices", f"expected 0 to {len(x) - 1}")
    top, left, bottom, right = boxes.astype(_wide(x).dtype).T
    rows = _sample_positions(top, bottom, x.shape[1], size[0])[:, :, None]
    columns = _sample_positions(left, right, x.shape[2], size[1])[:, None, :]
    positions = counter(max(x.shape[1], x.shape[2]))

    def pixels(row: Array, column: Array) -> Array:
        at = images[:, None, None], row.astype(positions), column.astype(positions)
        return x.at[at].get(mode="clip")

    def between(position: Array, read: Callable[[Array], Array]) -> Array:
        before = jnp.floor(position)
        share = (position - before)[..., None]
        return _wide(read(before)) * (1 - share) + _wide(read(jnp.ceil(position))) * share

    if method == "nearest":
        crops = pixels(lax.round(rows), lax.round(columns))
    else:
        crops = between(rows, lambda row: between(columns, lambda column: pixels(row, column)))
    inside = (rows >= 0) & (rows <= x.shape[1] - 1) & (columns >= 0) & (columns <= x.shape[2] - 1)
    return jnp.where(inside[..., None], crops.astype(x.dtype), jnp.asarray(fill).astype(x.dtype))


@declare("draw_bounding_boxes", dtypes=FLOATS, in_place=True)
def draw_bounding_boxes(x: Array, boxes: Array, colors: Array | None = None) -> Array:
    """NHWC images with the outlines of their [N, count, 4] boxes, in rows of `colors` by turns.

    Boxes are given as fractions of the height and width. Later ones cover earlier ones.
    """
    require_rank(x, "x", 4)
    _require_boxes(boxes, 3)
    require_shape(boxes, "boxes", (len(x), *boxes.shape[1:]))
    _, height, width, channels = x.shape
    if colors is not None:
        require_rank(colors, "colors", 2)
    if colors is None or not len(colors):
        colors = jnp.asarray(_PALETTE if channels > 1 else np.ones((1, 1)), x.dtype)
    cause = f"expected {channels} channels or more, got shape {colors.shape}"
    require(colors.shape[1] >= channels, "colors", cause)
    last = np.array([height - 1, width - 1] * 2, np.float32)
    corners = jnp.trunc(boxes.astype(np.float32) * last).transpose(1, 2, 0)[..., None, None]
    row, column = jnp.arange(height)[:, None], jnp.arange(width)

    def draw(painted: Array, box: tuple[Array, Array]) -> tuple[Array, None]:
        color, (top, left, bottom, right) = box
        within = (top <= row) & (row <= bottom) & (left <= column) & (column <= right)
        edge = (row == top) | (row == bottom) | (column == left) | (column == right)
        return jnp.where(within & edge, color, painted), None

    require_countable(len(corners), "boxes", "boxes")
    turns = jnp.arange(len(corners), dtype=np.int32) % len(colors)
    painted, _ = lax.scan(draw, jnp.full(x.shape[:3], -1, np.int32), (turns, corners))
    return jnp.where(painted[..., None] < 0, x, colors[painted, :channels].astype(x.dtype))


def _select(scores: Array, alive: Array, limit: int, survivors: Callable[[Array], Array]) -> Array:
    """Pick the best live box and keep only its `survivors`, up to `limit` times."""
    require(limit >= 0, "max_output_size", f"expected 0 or more, got {limit}")
    require_countable(scores.size, "scores", "boxes")
    capacity = min(limit, scores.size)
    if not capacity:
        return jnp.zeros(0, np.int32)

    def pick(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        count, chosen, alive = state
        best = jnp.max(jnp.where(alive, scores, -np.inf))
        box = jnp.argmax(alive & (scores == best)).astype(np.int32)
        return count + 1, chosen.at[count].set(box), alive & survivors(box)

    start = jnp.zeros((), np.int32), jnp.zeros(capacity, np.int32), alive
    count, chosen, alive = lax.while_loop(lambda s: (s[0] < capacity) & s[2].any(), pick, start)
    # Only a box that survives itself can outlast the loop, and it then fills the result.
    length = measured(jnp.where(alive.any(), min(limit, 2**31 - 1), count))
    return chosen[jnp.minimum(jnp.arange(length), capacity - 1)]


def _suppress(
    boxes: Array, scores: Array, limit: int, overlap: float, score: float, strict: bool
) -> Array:
    """A box that exactly meets either threshold is kept unless `strict`."""
    if not (boxes.size and scores.size and limit):
        return jnp.zeros(0, np.int32)
    _require_boxes(boxes, 2)
    require_shape(scores, "scores", boxes.shape[:1])
    cause = f"expected the dtype of the boxes, {boxes.dtype}, got {scores.dtype}"
    require(scores.dtype == boxes.dtype, "scores", cause)
    check((overlap >= 0) & (overlap <= 1), "overlap_threshold", "expected a value from 0 to 1")
    corners, scores = _wide(boxes).T, _wide(scores)
    low, high = jnp.minimum(corners[:2], corners[2:]), jnp.maximum(corners[:2], corners[2:])
    areas = jnp.prod(high - low, 0)

    def survivors(box: Array) -> Array:
        sides = jnp.minimum(high, high[:, box, None]) - jnp.maximum(low, low[:, box, None])
        shared = jnp.maximum(sides[0], 0) * jnp.maximum(sides[1], 0)
        ratio = jnp.where(shared > 0, shared / (areas + areas[box] - shared), 0)
        dropped = ratio >= overlap if strict else ratio > overlap
        return ~dropped & (jnp.arange(len(areas)) != box)

    return _select(scores, scores > score if strict else scores >= score, limit, survivors)


def _suppression(first: str, dtypes: Any) -> dict[str, Any]:
    return {
        "inputs": f"{first} scores | max_output_size overlap_threshold score_threshold",
        "iargs": "| max_output_size",
        "targs": "overlap_threshold score_threshold",
        "dtypes": dtypes,
        "accepts_nonfinite": True,
    }


@declare("non_max_suppression", **_suppression("boxes", NUMERIC))
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_size: int,
    overlap_threshold: float = 0.5,
    score_threshold: float = -np.inf,
) -> Array:
    """The indices of boxes by falling score, less those that overlap a chosen one too much.

    Overlap is intersection over union. A box that exactly meets either threshold is kept.
    """
    return _suppress(boxes, scores, max_output_size, overlap_threshold, score_threshold, False)


@declare("non_max_suppression_v3", **_suppression("boxes", NUMERIC))
def non_max_suppression_v3(
    boxes: Array,
    scores: Array,
    max_output_size: int,
    overlap_threshold: float = 0.5,
    score_threshold: float = -np.inf,
) -> Array:
    """As `non_max_suppression`, but a box that exactly meets either threshold is dropped."""
    return _suppress(boxes, scores, max_output_size, overlap_threshold, score_threshold, True)


@declare("non_max_suppression_overlaps", **_suppression("overlaps", FLOATS))
def non_max_suppression_overlaps(
    overlaps: Array,
    scores: Array,
    max_output_size: int,
    overlap_threshold: float = 0.5,
    score_threshold: float = 0.0,
) -> Array:
    """As `non_max_suppression_v3`, from a square matrix of overlaps.

    A box whose overlap with itself is below the threshold is chosen again and again.
    """
    require_rank(scores, "scores", 1)
    require_shape(overlaps, "overlaps", scores.shape * 2)
    overlaps, scores = _wide(overlaps), _wide(scores)

    def survivors(box: Array) -> Array:
        return ~(overlaps[:, box] >= overlap_threshold)

    return _select(scores, scores > score_threshold, max_output_size, survivors)
