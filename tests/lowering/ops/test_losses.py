"""Losses: weights of zero, kinks, and logits far from zero."""

import numpy as np
import pytest

import opfuse as of
from tests.support.tolerances import assert_close

ERRORS = np.float32([[1, 2], [3, 4]])
ZEROS = np.zeros_like(ERRORS)


def test_zero_weights_are_not_counted():
    weights = np.float32([[0], [2]])
    assert_close(of.ops.absolute_difference_loss(ERRORS, weights, ZEROS), 7)
    assert_close(of.ops.absolute_difference_loss(ERRORS, weights, ZEROS, "mean_by_weight"), 3.5)
    by_predictions, by_weights, _ = of.ops.absolute_difference_loss_grad(ERRORS, weights, ZEROS)
    assert_close(by_predictions, [[0, 0], [1, 1]])
    assert_close(by_weights, [[1.5], [3.5]])


@pytest.mark.parametrize("reduction", ["mean_by_weight", "mean_by_nonzero_weight_count"])
def test_with_no_weight_at_all_everything_is_zero(reduction):
    assert np.asarray(of.ops.mean_sqerr_loss(ERRORS, ZEROS, ZEROS, reduction)) == 0
    assert not np.any(
        [*map(np.asarray, of.ops.mean_sqerr_loss_grad(ERRORS, ZEROS, ZEROS, reduction))]
    )


def test_one_weight_cancels_from_a_weighted_mean():
    assert (
        np.asarray(of.ops.mean_sqerr_loss_grad(ERRORS * 77, 0.003, ZEROS, "mean_by_weight")[1]) == 0
    )


@pytest.mark.parametrize(
    ("name", "prediction", "slope"),
    [
        ("absolute_difference", 1, 0),
        ("hinge", 1, 0),
        ("huber", 2, 1),
        ("sigm_cross_entropy", 0, -0.5),
    ],
)
def test_gradient_at_a_kink(name, prediction, slope):
    gradients = getattr(of.ops, f"{name}_loss_grad")(np.float32([prediction]), 1.0, np.float32([1]))
    assert_close(gradients[0], [slope])


def test_logits_far_from_zero():
    logits, labels = np.float32([[900, -900], [0, -200]]), np.float32([[1, 0], [0, 1]])
    assert_close(of.ops.softmax_cross_entropy_loss_with_logits(logits, labels), [0, 200])
    assert_close(of.ops.softmax_cross_entropy_loss(logits, 1.0, labels), 100)
    assert_close(of.ops.sparse_softmax_cross_entropy_loss_with_logits([0, 1], logits), [0, 200])
    binary = [[0, 0], [np.log(2), 200]]
    assert_close(of.ops.sigm_cross_entropy_loss(logits, 1.0, labels, "none"), binary)
    assert_close(of.ops.weighted_cross_entropy_with_logits(labels, logits, 1.0), binary)
    by_logits, _, _ = of.ops.sigm_cross_entropy_loss_grad(logits, 1.0, labels, "sum")
    assert_close(by_logits, [[0, 0], [0.5, -1]])


def test_a_loss_has_the_dtype_of_its_predictions():
    results = [
        of.ops.mean_sqerr_loss(ERRORS, np.float64([[2]]), np.int32(ZEROS)),
        *of.ops.mean_sqerr_loss_grad(ERRORS, np.float64([[2]]), np.int32(ZEROS)),
    ]
    assert {np.asarray(result).dtype.name for result in results} == {"float32"}
    assert_close(results[0], 15)


def test_half_precision_accumulates_in_single():
    x = np.full(100_000, 3, np.float16)
    assert np.asarray(of.ops.mean_sqerr_loss(x, np.ones_like(x), x - 2)) == 4


def test_a_perfect_cosine_prediction_is_counted():
    assert_close(of.ops.cosine_distance_loss(np.eye(2), 1.0, np.float64([[1, 0], [1, 0]])), 0.5)


def test_pairwise_loss_ignores_a_common_offset_and_needs_a_pair():
    assert_close(of.ops.mean_pairwssqerr_loss(ERRORS + 10_000, 1.0, ZEROS), 2)
    assert np.asarray(of.ops.mean_pairwssqerr_loss(ERRORS[:, :1], 1.0, ZEROS[:, :1])) == 0
    assert np.asarray(of.ops.mean_pairwssqerr_loss(ERRORS[0], 1.0, ZEROS[0])) == 0


def test_smoothing_needs_a_batch():
    with pytest.raises(of.OpError, match="label_smoothing: it needs labels of rank 2"):
        of.execute("softmax_cross_entropy_loss", [ERRORS[0], 1.0, ZEROS[0]], [1], [0.1])
