"""What is particular to the image ops."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from tests.support.records import Draw
from tests.support.tolerances import assert_close

HSV_OPS = [
    lambda x: of.ops.rgb_to_hsv(x),
    lambda x: of.ops.hsv_to_rgb(x),
    lambda x: of.ops.adjust_hue(x, 0.3),
    lambda x: of.ops.adjust_saturation(x, 2.0),
]


@pytest.mark.parametrize("function", HSV_OPS)
def test_nan_stays_in_its_pixel(function):
    x = Draw().positive(1, 5000, 3) / 2
    x[0, [7, 8, 4999], [0, 1, 2]] = np.nan
    assert np.flatnonzero(np.isnan(np.asarray(function(x))).any(-1)).tolist() == [7, 8, 4999]


@pytest.mark.parametrize("function", HSV_OPS)
def test_black_and_grey_have_finite_gradients(function):
    x = jnp.array([[[0.0, 0.0, 0.0], [0.5, 0.5, 0.5]]])
    assert np.isfinite(jax.grad(lambda x: function(x).sum())(x)).all()


@pytest.mark.parametrize("name", ["resize_bicubic", "resize_area", "resize_images", "image_resize"])
def test_a_resize_gradient_is_its_transpose(name):
    draw = Draw()
    x, seed = draw(2, 5, 3, 2), draw(2, 4, 7, 2)
    units = np.eye(x.size, dtype=x.dtype).reshape(-1, *x.shape[1:])
    matrix = np.asarray(getattr(of.ops, name)(units, (4, 7))).reshape(x.size, seed.size)
    gradient = jax.grad(lambda x: (getattr(of.ops, name)(x, (4, 7)) * seed).sum())(x)
    assert_close(gradient.ravel(), matrix @ seed.ravel())


def test_resizing_one_pixel_or_none():
    assert_close(of.ops.resize_area(np.full((1, 1, 1), 3), (2, 2), True), np.full((2, 2, 1), 3))
    assert of.ops.resize_bilinear(np.ones((2, 2, 1)), (0, 3)).shape == (0, 3, 1)
    with pytest.raises(of.OpError, match="no pixel to sample"):
        of.ops.resize_bilinear(np.ones((0, 2, 1)), (2, 2))


def test_a_crop_of_the_whole_image_keeps_its_last_row():
    x = np.ones((1, 8, 8, 1), np.float32)
    for count in (14, 26, 42):
        crop = of.ops.crop_and_resize(x, [[0.0, 0.0, 1.0, 1.0]], [0], (count, count))
        assert_close(crop, np.ones(crop.shape))


def chosen(name, *arguments, **parameters):
    return np.asarray(getattr(of.ops, name)(*arguments, **parameters)).tolist()


def test_suppression_at_its_thresholds():
    boxes, scores = [[0.0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6]], [3.0, 2.0, 1.0]
    assert chosen("non_max_suppression", boxes, scores, 3, 0.5, 1.0) == [0, 1, 2]
    assert chosen("non_max_suppression_v3", boxes, scores, 3, 0.5, 1.0) == [0]


def test_suppression_takes_ties_in_order_and_each_box_once():
    points = np.zeros((3, 4))
    assert chosen("non_max_suppression_v3", points, [1.0, 2.0, 2.0], 2**31 - 1) == [1, 2, 0]


def test_an_overlap_matrix_without_a_diagonal_repeats_a_box():
    assert chosen("non_max_suppression_overlaps", np.zeros((2, 2)), [1.0, 2.0], 3) == [1, 1, 1]
