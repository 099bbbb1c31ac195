"""The references go through every alignment, so the samples are short."""

from dataclasses import replace
from functools import cache
from itertools import groupby, product

import numpy as np
from scipy.special import log_softmax, logsumexp

from tests.support.differences import difference
from tests.support.records import Sample, record

TIME, CLASSES = 4, 3


@cache
def alignments(length, blank):
    """By label sequence, the paths that collapse to it."""
    found = {}
    for path in product(range(CLASSES), repeat=length):
        labels = tuple(label for label, _ in groupby(path) if label != blank % CLASSES)
        found.setdefault(labels, []).append(path)
    return {labels: np.array(paths, int) for labels, paths in found.items()}


def scores(frames, paths):
    return frames[np.arange(paths.shape[1]), paths].sum(axis=1)


def loss_and_gradient(labels, log_probs, label_lengths, lengths, blank):
    losses, gradient = np.full(len(labels), np.inf), np.zeros(log_probs.shape)
    for i, frames in enumerate(log_probs):
        paths = alignments(lengths[i], blank).get(tuple(labels[i, : label_lengths[i]]))
        if paths is not None:
            losses[i] = -logsumexp(scores(frames, paths))
            shares = np.exp(scores(frames, paths) + losses[i])
            visits = np.einsum("p,ptc->tc", shares, np.eye(CLASSES)[paths])
            gradient[i, : lengths[i]] = np.exp(frames[: lengths[i]]) - visits
    return losses, gradient


def beam(log_probs, lengths, blank, count, normalize):
    labels = np.zeros((len(lengths), count, TIME), int)
    totals, sizes = np.zeros(labels.shape[:2]), np.zeros(labels.shape[:2], int)
    for i, frames in enumerate(log_softmax(log_probs, axis=2) if normalize else log_probs):
        found = alignments(lengths[i], blank).items()
        ranked = sorted((np.logaddexp.reduce(scores(frames, paths)), key) for key, paths in found)
        for j, (total, key) in enumerate(ranked[::-1][:count]):
            labels[i, j, : len(key)], totals[i, j], sizes[i, j] = key, total, len(key)
    return labels, totals, sizes


def log_probs(draw, batch):
    return np.log(draw.rng.dirichlet([2] * CLASSES, (batch, TIME))).astype(draw.dtype)


CORNERS = difference(
    "`ctc_loss` and `ctc_loss_grad`",
    nd4j="Compares the blank with the width of the labels, not the number of classes, and takes "
    "a label as the blank if it is larger or negative. No labels give a loss of minus infinity. "
    "Labels are not checked.",
    ours="The blank is as given, or the last class if negative. No labels give the loss of all "
    "blanks. A label that is no class raises `OpError`. Labels that cannot fit have zero gradient.",
)


def loss_calls(draw):
    def call(labels, label_lengths, lengths, blank, batch, **options):
        labels = np.resize(np.array(labels, "int32"), (batch, 2))
        counts = [np.resize(np.array(each, "int32"), batch) for each in (label_lengths, lengths)]
        return Sample([labels, log_probs(draw, batch), *counts], [blank], **options)

    return [
        call([[1, 2], [2, 2], [1, 1]], [2, 2, 1], [4, 3, 2], 0, draw.n),
        call([[0, 1], [1, 1], [0, 9]], [0, 2, 1], [3, 2, 4], -1, 3, nd4j_differs=CORNERS),
    ]


def bad_loss_calls(draw):
    good = loss_calls(draw)[0]
    stray = [good.inputs[0] + 1, *good.inputs[1:]]
    return [
        replace(good, inputs=[*good.inputs[:3], draw.ints(5)], error="lengths: expected shape"),
        replace(good, inputs=stray, error="labels: expected classes", nd4j_differs=CORNERS),
        replace(good, iargs=[3], error="blank: 3 is out of range", nd4j_differs=CORNERS),
    ]


LOSSES = {"bad": bad_loss_calls, "gaps": {"nonfinite": "the labels come first; see test_ctc.py"}}
record(
    "ctc_loss", lambda *arrays, blank: loss_and_gradient(*arrays, blank)[0], loss_calls, **LOSSES
)
record(
    "ctc_loss_grad",
    lambda *arrays, blank: loss_and_gradient(*arrays, blank)[1],
    loss_calls,
    **LOSSES,
)


def beam_calls(draw):
    """The beams are wide enough to hold every sequence."""
    lengths = np.resize(np.array([4, 2, 3], "int32"), draw.n)
    return [
        Sample([log_probs(draw, draw.n), lengths]),
        Sample([draw(draw.n, TIME, CLASSES), lengths.astype("int64")], [0, 20, 3], bargs=[True]),
    ]


record(
    "ctc_beam",
    beam,
    beam_calls,
    bad=lambda draw: [replace(beam_calls(draw)[0], iargs=[0, 2, 3], error="count: expected from")],
    gaps={"nonfinite": "NaN and infinite scores have no ranking"},
)
