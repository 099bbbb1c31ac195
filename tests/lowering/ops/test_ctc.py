"""CTC on long sequences, impossible classes and narrow beams."""

from collections import defaultdict

import jax
import numpy as np
from scipy.special import softmax

import opfuse as of
from tests.support.records import Draw
from tests.support.tolerances import assert_close


def test_a_long_sequence_does_not_underflow():
    time = 2000
    log_probs = np.full((1, time, 4), np.log(0.25))
    runs = time * (time + 1) / 2  # the ways to place one run of the label among blanks
    assert_close(of.ops.ctc_loss([[1]], log_probs, [1], [time]), [time * np.log(4) - np.log(runs)])


def test_padding_and_impossible_classes_leave_the_gradient_finite():
    log_probs = np.array([[[-np.inf, 0], [0, -np.inf], [np.nan, np.nan]]], "float32")
    loss, gradient = jax.value_and_grad(lambda x: of.ops.ctc_loss([[1]], x, [1], [2], 0)[0])(
        log_probs
    )
    assert loss == 0
    assert_close(gradient, [[[0, -1], [-1, 0], [0, 0]]])
    assert np.isnan(np.asarray(of.ops.ctc_loss([[1]], log_probs, [1], [3], 0))).all()


def prefix_search(frames, width):
    """Class 0 is the blank. Each prefix has the probabilities of ending in it, and of not."""
    beams = {(): np.array([1.0, 0.0])}
    for frame in frames:
        following = defaultdict(lambda: np.zeros(2))
        for prefix, ends in beams.items():
            following[prefix] += ends.sum() * frame[0], ends[1] * frame[prefix[-1] if prefix else 0]
            for label in range(1, len(frame)):
                start = ends[0] if prefix[-1:] == (label,) else ends.sum()
                following[(*prefix, label)][1] += start * frame[label]
        beams = dict(sorted(following.items(), key=lambda item: -item[1].sum())[:width])
    return beams


def test_a_narrow_beam_merges_and_prunes():
    logits = Draw("float64")(20, 30, 3)
    results = of.ops.ctc_beam(logits, [30] * 20, 0, beam_width=4, count=4, normalize=True)
    for frames, labels, totals, sizes in zip(
        softmax(logits, 2), *map(np.asarray, results), strict=True
    ):
        expected = prefix_search(frames, 4)
        assert [tuple(row[:size]) for row, size in zip(labels, sizes, strict=True)] == [*expected]
        assert_close(totals, np.log([ends.sum() for ends in expected.values()]))


def test_fewer_sequences_than_asked_for():
    _, totals, sizes = of.ops.ctc_beam(np.log([[[0.25, 0.75]]]), [1], count=3)
    assert_close(totals, [[np.log(0.75), np.log(0.25), -np.inf]])
    assert_close(sizes, [[0, 1, 0]])
