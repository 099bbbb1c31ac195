"""Each reference builds, pixel by pixel, the matrix that resizes one axis."""

import math

import numpy as np

from tests.support.differences import difference
from tests.support.records import NUMERIC_DTYPES, Sample, record

SMALL_BICUBIC = difference(
    "`resize_bicubic` to a height or width below 4",
    nd4j="Refuses it.",
    ours="Resizes as for any other size.",
)
UNFINISHED = difference(
    "`resize_images` with the bicubic method, or the nearest method on any dtype but float32",
    nd4j="Leaves the result unwritten for the first, and crashes on the second.",
    ours="Gives the result of `resize_bicubic` or `resize_nearest_neighbor`, in float32.",
)
ODD_IMAGES = difference(
    "`image_resize` of one HWC image, or preserving the aspect ratio",
    nd4j="Fails on the first. For the second it writes the width that was given into a result of"
    " another width.",
    ours="Resizes both as `resize_images` does.",
)

# The ops' positions are float32 numbers, which these references compute exactly.
POSITIONS = 1e-5
FLOAT32_RESULT = {"gradient": "a float32 result is too coarse to difference; see test_image.py"}


def apply(x, size, row):
    """`row(i, old, new)` is the weight of each old pixel in new pixel i."""
    for axis, new in zip((-3, -2), size, strict=True):
        matrix = np.array([row(i, x.shape[axis], new) for i in range(new)])
        terms = np.moveaxis(x, axis, -1)[..., None, :] * matrix
        x = np.moveaxis(np.where(abs(matrix) > 1e-12, terms, 0).sum(-1), -1, axis)
    return x


def position(i, old, new, coordinates):
    if coordinates == "corners":
        return i * (old - 1) / (new - 1) if new > 1 else 0
    shift = {"asymmetric": (0, 0), "half_pixel": (0.5, 0.5), "half_pixel_nn": (0.5, 0)}[coordinates]
    return (i + shift[0]) * old / new - shift[1]


def legacy(align_corners, half_pixel_centers, centred="half_pixel"):
    return "corners" if align_corners else centred if half_pixel_centers else "asymmetric"


def keys(t, a):
    if t <= 1:
        return (a + 2) * t**3 - (a + 3) * t**2 + 1
    return a * (t**3 - 5 * t**2 + 8 * t - 4) if t < 2 else 0


def mitchell(t):
    b = c = 1 / 3
    if t < 1:
        return ((12 - 9 * b - 6 * c) * t**3 + (12 * b + 6 * c - 18) * t**2 + 6 - 2 * b) / 6
    far = (-b - 6 * c) * t**3 + (6 * b + 30 * c) * t**2 - (12 * b + 48 * c) * t + 8 * b + 24 * c
    return far / 6 if t < 2 else 0


KERNELS = {
    "bilinear": lambda t: max(1 - t, 0),
    "gaussian": lambda t: math.exp(-(t**2) / (2 * 0.5**2)) * (t < 1.5),
    "lanczos3": lambda t: np.sinc(t) * np.sinc(t / 3) * (t < 3),
    "lanczos5": lambda t: np.sinc(t) * np.sinc(t / 5) * (t < 5),
    "mitchellcubic": mitchell,
}
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda at: math.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: math.floor(at + 0.5),
}


def nearest(x, size, coordinates, rounding):
    def row(i, old, new):
        pixel = ROUNDINGS[rounding](position(i, old, new, coordinates))
        return np.arange(old) == np.clip(pixel, 0, old - 1)

    return apply(x, size, row)


def cubic(x, size, coordinates, a, exclude_outside):
    def row(i, old, new):
        at, weights = round(position(i, old, new, coordinates) * 1024) / 1024, np.zeros(old)
        for pixel in range(-3, old + 3):
            if 0 <= pixel < old or not exclude_outside:
                weights[np.clip(pixel, 0, old - 1)] += keys(abs(pixel - at), a)
        return weights / weights.sum()

    return apply(x, size, row)


def resize_nearest(x, size, align_corners, half_pixel_centers=False):
    coordinates = legacy(align_corners, half_pixel_centers, "half_pixel_nn")
    return nearest(x, size, coordinates, "round_prefer_ceil" if align_corners else "floor")


def resize_bilinear(x, size, align_corners, half_pixel_centers=False):
    def row(i, old, new):
        at = position(i, old, new, legacy(align_corners, half_pixel_centers))
        return [np.interp(at, range(old), unit) for unit in np.eye(old)]

    return apply(x, size, row)


def resize_bicubic(x, size, align_corners, half_pixel_centers=False):
    a = -0.5 if half_pixel_centers else -0.75
    return cubic(x, size, legacy(align_corners, half_pixel_centers), a, half_pixel_centers)


def resize_area(x, size, align_corners=False):
    def row(i, old, new):
        """In parts so small that each lies in one old pixel."""
        parts, cut = (old - 1, new - 1) if align_corners else (old, new)
        pixels = np.minimum(np.arange(i * parts, (i + 1) * parts) // cut, old - 1)
        return np.bincount(pixels, minlength=old) / parts

    return apply(x, size, row)


def fitted(x, size, preserve_aspect_ratio):
    return (size[0], -(-size[0] * x.shape[-2] // x.shape[-3])) if preserve_aspect_ratio else size


def resize_images(x, size, method, align_corners, preserve_aspect_ratio):
    methods = {
        "bilinear": resize_bilinear,
        "nearest": resize_nearest,
        "bicubic": resize_bicubic,
        "area": resize_area,
    }
    return methods[method](x, fitted(x, size, preserve_aspect_ratio), align_corners)


def image_resize(
    x,
    size,
    method,
    preserve_aspect_ratio,
    antialias,
    coordinates,
    rounding,
    cubic_coefficient,
    exclude_outside,
):
    size = fitted(x, size, preserve_aspect_ratio)
    if method == "nearest":
        return nearest(x, size, coordinates or "half_pixel_nn", rounding)
    if method == "area":
        return resize_area(x, size)
    if method == "bicubic" and not antialias:
        return cubic(x, size, coordinates or "half_pixel", cubic_coefficient, exclude_outside)
    kernel = KERNELS.get(method, lambda t: keys(t, cubic_coefficient))

    def row(i, old, new):
        at, width = position(i, old, new, "half_pixel"), max(old / new, 1) if antialias else 1
        weights = np.array([kernel(abs(pixel - at) / width) for pixel in range(old)])
        return weights / weights.sum()

    return apply(x, size, row)


def sized(height, width):
    return np.array([height, width], np.int32)


def samples_aligned(draw):
    return [
        Sample([draw(draw.n, 3, 7, 2), sized(8, 4)]),
        Sample([draw(4, 3, 2), sized(6, 5)], bargs=[True]),
        Sample([draw(1, 3, 7, 1), sized(8, 4)], bargs=[False, True]),
    ]


def samples_by_iargs(draw):
    return [*samples_aligned(draw), Sample([draw(1, 2, 40, 1)], [1, 2])]


def samples_bicubic(draw):
    return [
        *samples_aligned(draw),
        Sample([draw(1, 4, 4, 1), sized(2, 3)], nd4j_differs=SMALL_BICUBIC),
    ]


def bad_sizes(draw):
    return [
        Sample(
            [draw(1, 4, 4, 1), np.array([4, 4, 4], np.int32)],
            error="size: expected a height and width",
        ),
        Sample([draw(4, 4), sized(4, 4)], error="x: expected rank 3 or 4"),
    ]


def bad_alignment(draw):
    inputs = [draw(1, 2, 2, 1), sized(4, 4)]
    return [
        *bad_sizes(draw),
        Sample(inputs, bargs=[True, True], error="cannot be combined with align_corners"),
        Sample(inputs, [4, 4], error="both as an input and as iargs"),
    ]


def samples_images(draw):
    x = draw(1, 4, 3, 2)
    return [
        Sample([draw(draw.n, 3, 7, 2), sized(8, 4)]),
        Sample([x], [6, 9, 3], bargs=[True, True]),
        Sample([x, sized(5, 4), np.array(1, np.int32)]),
        Sample([x[0], sized(5, 4)], [2], nd4j_differs=UNFINISHED),
    ]


def samples_methods(draw):
    x = draw(1, 3, 11, 2)
    return [
        Sample([draw(draw.n, 3, 7, 2), sized(8, 4)]),
        *(Sample([x, sized(8, 4)], [method], bargs=[False, True]) for method in range(8)),
        Sample([x, sized(8, 4)], [5]),
        Sample([x, sized(8, 4)], [2]),
        Sample([x, sized(8, 4)], [2, 0], [-0.75], [False, False, False]),
        *(Sample([x, sized(6, 4)], [1, mode % 3, mode]) for mode in range(4)),
        Sample([x[0], sized(2, 2)], bargs=[True], nd4j_differs=ODD_IMAGES),
    ]


def bad_methods(draw):
    inputs = [draw(1, 2, 2, 1), sized(4, 4)]
    return [
        Sample(inputs, [8], error="method: expected one of"),
        Sample(inputs, [0, 0], error="coordinates: .* takes only half_pixel"),
    ]


def resizing(name, reference, samples, bad, **details):
    record(name, reference, samples, bad=bad, dtypes=NUMERIC_DTYPES, tolerance=POSITIONS, **details)


resizing("resize_nearest_neighbor", resize_nearest, samples_by_iargs, bad_alignment)
resizing("resize_bilinear", resize_bilinear, samples_by_iargs, bad_alignment)
resizing("resize_bicubic", resize_bicubic, samples_bicubic, bad_alignment, gaps=FLOAT32_RESULT)
resizing("resize_area", resize_area, samples_by_iargs, bad_sizes, gaps=FLOAT32_RESULT)
resizing("resize_images", resize_images, samples_images, bad_sizes, gaps=FLOAT32_RESULT)
resizing("image_resize", image_resize, samples_methods, bad_methods, gaps=FLOAT32_RESULT)
