"""Normalization and attention where a formula alone would fail."""

import jax
import numpy as np

import opfuse as of
from tests.support.records import Draw
from tests.support.tolerances import assert_close


def test_a_constant_row_standardizes_to_zeros_with_no_gradient():
    x = np.full((2, 41), 0.1, np.float32)
    assert not np.asarray(of.ops.standardize(x, axis=1)).any()
    assert not np.asarray(of.ops.standardize_bp(x, Draw()(2, 41), axis=1)).any()


def test_batchnorm_bp_is_the_gradient_through_the_batch_statistics():
    draw = Draw()
    x, gamma, beta, gradient = draw(6, 3), draw(3), draw(3), draw(6, 3)

    def training(x, gamma, beta):
        return of.ops.batchnorm(x, x.mean(0), x.var(0), gamma, beta)

    expected = jax.vjp(training, x, gamma, beta)[1](gradient)
    by_x, _, _, *by_learned = of.ops.batchnorm_bp(x, x.mean(0), x.var(0), gradient, gamma, beta)
    for actual, wanted in zip([by_x, *by_learned], expected, strict=True):
        assert_close(actual, wanted)


def test_half_precision_images_keep_single_precision_statistics():
    x = np.tile(np.float16([100, 300]), 5000).reshape(1, 100, 100, 1)
    y, mean, variance = map(
        np.asarray, of.ops.fused_batch_norm(x, np.float32([1]), np.float32([0]))
    )
    assert (y.dtype, mean.dtype) == (np.float16, np.float32)
    assert_close(y, (x - 200) / 100)
    assert_close(variance, [10_001])


def test_attention_with_huge_scores_or_every_key_masked():
    keys = np.float16([[[300, 200]]] * 2)
    values, mask = np.float16([[[1, 3]]] * 2), np.array([[True, True], [False, False]])
    attended = np.asarray(of.ops.dot_product_attention(keys[..., :1], keys, values, mask))
    assert attended[0].item() == 1
    assert 1 <= attended[1].item() <= 3
