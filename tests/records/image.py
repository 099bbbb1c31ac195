import colorsys

import numpy as np

from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, NUMERIC_DTYPES, Sample, record
from tests.support.windows import windows

PATCH_PADDING = difference(
    "`extract_image_patches` in the same padding mode",
    nd4j="Pads by one pixel before the image if kernel times dilation is 3 or more, and else by "
    "none, whatever the sizes.",
    ours="Centres the windows, as TensorFlow does.",
)
PADDED_SELECTION = difference(
    "`non_max_suppression` when fewer boxes survive than were asked for",
    nd4j="Leaves the rest of a longer result unwritten, where it reads as box 0. "
    "`non_max_suppression_overlaps` does so for any but the default thresholds, and ignores"
    " thresholds given as inputs.",
    ours="Gives just the survivors.",
)
difference(
    "`non_max_suppression_v3` and a box without area",
    nd4j="Chooses it again and again, as it does not overlap itself.",
    ours="Chooses it once.",
)
difference(
    "`non_max_suppression_overlaps` when no score is positive",
    nd4j="Crashes.",
    ours="Gives the boxes above the score threshold, which may be none.",
)
difference(
    "`crop_and_resize` of integer images",
    nd4j="Rounds the boxes and the steps between samples to integers.",
    ours="Samples as for floats, and rounds the result towards zero.",
    ops="crop_and_resize",
    dtypes=("int32", "int64"),
)
MISSING_IMAGE = difference(
    "`crop_and_resize` with an image index out of range",
    nd4j="Leaves that crop unwritten.",
    ours="Raises `OpError`.",
)


def per_pixel(function):
    def reference(x, axis):
        results = [function(*pixel) for pixel in np.moveaxis(x, axis, -1).reshape(-1, 3)]
        return np.moveaxis(np.reshape(results, np.moveaxis(x, axis, -1).shape), -1, axis)

    return reference


def mixing(matrix):
    def reference(x, axis):
        terms = np.moveaxis(x, axis, -1)[..., None, :] * matrix
        return np.moveaxis(np.where(np.equal(matrix, 0), 0, terms).sum(-1), -1, axis)

    return reference


def colours(draw, *shape):
    return draw(*shape, low=0.05, high=0.95)


def pixels(draw):
    return [
        Sample([colours(draw, draw.n, 4, 3)]),
        Sample([colours(draw, 2, 3, 2)], [-2]),
        Sample([colours(draw, 3)]),
    ]


def bad_pixels(draw, targs=()):
    return [
        Sample([draw(2, 3, 4)], [], targs, error="x: expected 3 channels on axis 2"),
        Sample([draw(2, 2, 3)], [3], targs, error="axis: 3 is out of range"),
    ]


COLORSYS = {"nonfinite": "colorsys takes only finite colours; NaN has a test of its own"}
LUMA = [0.299, 0.587, 0.114]
for name, reference in {
    "rgb_to_yuv": mixing(
        [LUMA, [-0.14714119, -0.2888691, 0.43601035], [0.61497538, -0.51496512, -0.10001026]]
    ),
    "yuv_to_rgb": mixing([[1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0]]),
    "rgb_to_yiq": mixing(
        [LUMA, [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]]
    ),
    "yiq_to_rgb": mixing(
        [[1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424], [1, -1.10674021, 1.70423049]]
    ),
}.items():
    record(name, reference, pixels, bad=bad_pixels)
record("rgb_to_hsv", per_pixel(colorsys.rgb_to_hsv), pixels, bad=bad_pixels, gaps=COLORSYS)
record("hsv_to_rgb", per_pixel(colorsys.hsv_to_rgb), pixels, bad=bad_pixels, gaps=COLORSYS)
record(
    "rgb_to_grs",
    lambda x, axis: mixing([[0.2989, 0.587, 0.114]])(x, axis).astype(x.dtype),
    pixels,
    bad=bad_pixels,
    dtypes=NUMERIC_DTYPES,
)


def in_hsv(x, axis, change):
    return per_pixel(lambda *rgb: colorsys.hsv_to_rgb(*change(*colorsys.rgb_to_hsv(*rgb))))(x, axis)


def adjustments(first, second):
    def samples(draw):
        return [
            Sample([colours(draw, draw.n, 2, 2, 3)], targs=[first]),
            Sample([colours(draw, 2, 3, 4), np.array(second, draw.dtype)], [1]),
        ]

    return samples


def bad_adjustments(draw):
    return [
        Sample([draw(2, 3)], targs=[0.5], error="x: expected rank 3 or more"),
        Sample([draw(2, 2, 3)], error="a value is required"),
    ]


def bad_hues(draw):
    too_far = Sample([draw(2, 2, 3)], targs=[1.5], error="delta: expected a value from -1 to 1")
    return [too_far, *bad_adjustments(draw), *bad_pixels(draw, [0.5])]


def contrast(axes):
    def reference(x, factor):
        mean = x.sum(axes(x), keepdims=True) / np.ones_like(x).sum(axes(x), keepdims=True)
        return mean + factor * (x - mean)

    return reference


record(
    "adjust_hue",
    lambda x, delta, axis: in_hsv(x, axis, lambda h, s, v: ((h + delta) % 1, s, v)),
    adjustments(0.3, -0.75),
    bad=bad_hues,
    gaps=COLORSYS,
)
record(
    "adjust_saturation",
    lambda x, factor, axis: in_hsv(x, axis, lambda h, s, v: (h, min(s * factor, 1), v)),
    adjustments(1.5, 0.25),
    bad=bad_adjustments,
    gaps=COLORSYS,
)
record(
    "adjust_contrast",
    contrast(lambda x: tuple(range(x.ndim - 1))),
    adjustments(2.0, 0.5),
    bad=bad_adjustments,
)
record(
    "adjust_contrast_v2", contrast(lambda x: (-3, -2)), adjustments(2.0, 0.5), bad=bad_adjustments
)


def image_patches(x, **placement):
    patches = windows(x, **placement)
    return patches.reshape(*patches.shape[:3], np.prod(patches.shape[3:]))


def samples_patches(draw):
    return [
        Sample([draw(draw.n, 5, 4, 2)], [2, 3, 2, 1, 2, 1, 0]),
        Sample([draw(1, 4, 4, 2)], [3, 2, 1, 1, 1, 1, 1]),
        Sample([draw(1, 4, 4, 1)], [5, 3, 1, 2, 1, 1, 1], nd4j_differs=PATCH_PADDING),
    ]


record(
    "extract_image_patches",
    image_patches,
    samples_patches,
    dtypes=ALL_DTYPES,
    bad=lambda draw: [Sample([draw(3, 3, 1)], [2, 2, 1, 1, 1, 1, 0], error="x: expected rank 4")],
)


def crop_and_resize(x, boxes, box_indices, size, method, fill):
    crops = np.empty((len(boxes), *size, x.shape[3]))
    for crop, box, index in zip(crops, boxes, box_indices, strict=True):
        image = x[index].astype(float)
        outside = np.zeros(size, bool)
        for axis, count in enumerate(size):
            last, ends = image.shape[axis] - 1, box[axis::2]
            at = (np.linspace(*ends, count) if count > 1 else ends.mean(keepdims=True)) * last
            outside |= np.expand_dims((at < 0) | (at > last), 1 - axis)
            at = np.floor(at + 0.5) if method == "nearest" else at
            low, high = (
                image.take(f(at).astype(int), axis, mode="clip") for f in (np.floor, np.ceil)
            )
            share = (at % 1).reshape(-1, *[1] * (2 - axis))
            image = np.where(share == 0, low, low * (1 - share) + high * share)
        crop[...] = np.where(outside[..., None], fill, image)
    return crops.astype(x.dtype)


def samples_crops(draw):
    boxes = np.array([[0.125, 0.125, 0.875, 0.75], [0.875, -0.25, 0.375, 1.125]], np.float32)
    many, indices = np.resize(boxes, (draw.n, 4)), draw.ints(draw.n, high=2)
    x = draw(2, 4, 7, 2)
    return [
        Sample([x, many, indices, np.array([3, 2])], [0], [5.0]),
        Sample([x, boxes, np.array([1, 0]), np.array([1, 4])], [1]),
    ]


def bad_crops(draw):
    x, boxes = draw(1, 2, 2, 1), np.array([[0, 0, 1, 1]], np.float32)
    return [
        Sample(
            [x, boxes, np.array([1]), np.array([2, 2])],
            error="box_indices: expected 0 to 0",
            nd4j_differs=MISSING_IMAGE,
        ),
        Sample([x, boxes, np.array([0]), np.array([2])], error="size: expected a height and width"),
    ]


record("crop_and_resize", crop_and_resize, samples_crops, bad=bad_crops, dtypes=NUMERIC_DTYPES)


def draw_boxes(x, boxes, colors):
    x, (height, width, channels) = x.copy(), x.shape[1:]
    colors = [[1, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 1]] if colors is None else colors
    for image, its_boxes in zip(x, boxes, strict=True):
        for turn, box in enumerate(its_boxes):
            top, left, bottom, right = (box * ([height - 1, width - 1] * 2)).astype(int)
            rows, columns = range(top, bottom + 1), range(left, right + 1)
            sides = {
                (r, c) for r in rows for c in columns if r in (top, bottom) or c in (left, right)
            }
            for row, column in sides:
                if 0 <= row < height and 0 <= column < width:
                    image[row, column] = colors[turn % len(colors)][:channels]
    return x


def samples_drawing(draw):
    def boxes(count):
        corners = np.sort(draw.rng.uniform(-0.4, 1.4, (count, 3, 2, 2)), 2)
        return corners.reshape(count, 3, 4).astype(np.float32)

    colors = np.array([[5, 6, 7], [8, 9, 10]], np.float32)
    return [
        Sample([draw(draw.n, 6, 5, 2), boxes(draw.n), colors]),
        Sample([draw(2, 7, 8, 3), boxes(2)]),
    ]


def bad_drawing(draw):
    x, boxes = draw(1, 3, 3, 3), draw(1, 1, 4)
    return [
        Sample([x, draw(2, 1, 4), draw(1, 3)], error=r"boxes: expected shape \(1, 1, 4\)"),
        Sample([x, boxes, draw(1, 2)], error="colors: expected 3 channels or more"),
    ]


difference(
    "`draw_bounding_boxes` on float64 images",
    nd4j="Refuses them.",
    ours="Takes every floating dtype.",
    ops="draw_bounding_boxes",
    dtypes=("float64",),
)
record("draw_bounding_boxes", draw_boxes, samples_drawing, bad=bad_drawing)


def greedy(order, clashes, limit):
    chosen = []
    for box in order:
        if len(chosen) < limit and not any(clashes(box, other) for other in chosen):
            chosen.append(box)
    return np.array(chosen, np.int32)


def intersection_over_union(a, b):
    spans = [(np.sort(a[axis::2]), np.sort(b[axis::2])) for axis in (0, 1)]
    shared = np.prod([max(min(u[1], v[1]) - max(u[0], v[0]), 0) for u, v in spans])
    union = sum(np.prod([np.ptp(span[side]) for span in spans]) for side in (0, 1)) - shared
    return shared / union if shared > 0 else 0


def suppression(overlap):
    def reference(boxes, scores, max_output_size, overlap_threshold, score_threshold):
        order = [box for box in np.argsort(-scores, kind="stable") if scores[box] > score_threshold]
        return greedy(order, lambda a, b: overlap(boxes, a, b) > overlap_threshold, max_output_size)

    return reference


def samples_suppression(short=None):
    def samples(draw):
        boxes = np.array([[0, 0, 4, 4], [4, 5, 0, 0], [0, 8, 4, 12], [0, 3, 4, 9]], draw.dtype)
        scores, limits = np.array([7, 9, 5, 1], draw.dtype), [np.array(v) for v in (4, 0.5, 2.0)]
        return [
            Sample([draw(draw.n, 4), draw(draw.n)], [2], [0.4]),
            Sample([boxes, scores], [3]),
            Sample([boxes, scores, *limits], nd4j_differs=short),
        ]

    return samples


def bad_suppression(draw):
    return [
        Sample([draw(2, 3), draw(2)], [1], error=r"boxes: expected shape \(2, 4\)"),
        Sample([draw(2, 4), draw(3)], [1], error=r"scores: expected shape \(2,\)"),
        Sample([draw(2, 4), draw(2)], [1], [1.5], error="overlap_threshold: expected a value"),
        Sample([draw(2, 4), draw(2)], error="max_output_size: a value is required"),
    ]


def samples_overlaps(draw):
    def overlaps(count):
        return np.maximum(draw(count, count, low=0, high=1), np.eye(count, dtype=draw.dtype))

    count = min(2 * draw.n, 300)
    return [
        Sample([overlaps(count), draw.positive(count)], [4]),
        Sample(
            [overlaps(6), draw(6), np.array(5, np.int32)],
            targs=[0.8, -1.0],
            nd4j_differs=PADDED_SELECTION,
        ),
    ]


by_boxes = suppression(lambda boxes, a, b: intersection_over_union(boxes[a], boxes[b]))
record("non_max_suppression", by_boxes, samples_suppression(PADDED_SELECTION), bad=bad_suppression)
record("non_max_suppression_v3", by_boxes, samples_suppression(), bad=bad_suppression)
record(
    "non_max_suppression_overlaps",
    suppression(lambda overlaps, a, b: overlaps[a, b]),
    samples_overlaps,
    bad=lambda draw: [
        Sample([draw(2, 3), draw(2)], [1], error=r"overlaps: expected shape \(2, 2\)")
    ],
)
