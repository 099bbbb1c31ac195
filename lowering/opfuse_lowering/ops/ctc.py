"""Connectionist temporal classification, on log-probabilities of shape [batch, time, classes]."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from opfuse_lowering import (
    FLOATS,
    INTS,
    Array,
    check,
    declare,
    exponentials,
    numerics,
    require,
    require_rank,
    require_shape,
)
from opfuse_lowering.backprop import pull_back
from opfuse_lowering.requirements import require_countable

_NEVER = -1e30  # the logarithm of zero, but finite, so that gradients stay so
_TYPES: dict[str, Any] = {
    "dtypes": {"log_probs": FLOATS, **dict.fromkeys(("labels", "label_lengths", "lengths"), INTS)},
    "widen": True,
    "accepts_nonfinite": True,
}


def _blank_class(log_probs: Array, lengths: Array, blank: int) -> int:
    require_rank(log_probs, "log_probs", 3)
    batch, _, classes = log_probs.shape
    require_shape(lengths, "lengths", (batch,))
    require(max(blank, 0) < classes, "blank", f"{blank} is out of range for {classes} classes")
    return blank if blank >= 0 else classes - 1


def _is_live(log_probs: Array, lengths: Array) -> Array:
    """A [batch, time] mask of the frames within each length."""
    return jnp.arange(log_probs.shape[1]) < lengths[:, None]


@declare("ctc_loss", iargs="blank |", **_TYPES)
def ctc_loss(
    labels: Array, log_probs: Array, label_lengths: Array, lengths: Array, blank: int = -1
) -> Array:
    """For each sequence, -log of the probability of its labels over all their alignments.

    A negative `blank` is the last class. Labels beyond the number of frames are left out.
    """
    blank = _blank_class(log_probs, lengths, blank)
    require_rank(labels, "labels", 2)
    (batch, _, classes), width = log_probs.shape, labels.shape[1]
    require_shape(labels, "labels", (batch, width))
    require_shape(label_lengths, "label_lengths", (batch,))
    is_live = _is_live(log_probs, lengths)
    counts = jnp.clip(label_lengths.astype(int), 0, jnp.minimum(is_live.sum(axis=1), width))
    labels = jnp.where(jnp.arange(width) < counts[:, None], labels.astype(int), blank)
    check((labels >= 0) & (labels < classes), "labels", f"expected classes below {classes}")

    # The states are the labels, with a blank before, between and after them.
    states = jnp.full((batch, 2 * width + 1), blank).at[:, 1::2].set(labels)
    may_skip = (states != blank) & (states != jnp.roll(states, 2, axis=1))
    emitted = jnp.take_along_axis(log_probs, states[:, None], axis=2)
    emitted = numerics.maximum(jnp.where(is_live[..., None], emitted, 0), _NEVER)

    def advance(reached: Array, frame: tuple[Array, Array]) -> tuple[Array, None]:
        padded = jnp.pad(reached, ((0, 0), (2, 0)), constant_values=_NEVER)
        skipped = jnp.where(may_skip, padded[:, :-2], _NEVER)
        arrived = jnp.logaddexp(jnp.logaddexp(reached, padded[:, 1:-1]), skipped) + frame[0]
        return jnp.where(frame[1][:, None], numerics.maximum(arrived, _NEVER), reached), None

    start = jnp.full(states.shape, _NEVER, log_probs.dtype).at[:, 0].set(0)
    reached, _ = lax.scan(advance, start, (emitted.swapaxes(0, 1), is_live.T))
    padded = jnp.pad(reached, ((0, 0), (1, 0)), constant_values=_NEVER)
    total = jnp.logaddexp(*(padded[jnp.arange(batch), 2 * counts + end] for end in (0, 1)))
    return jnp.where(total < _NEVER / 2, jnp.inf, -total)


@declare("ctc_loss_grad", iargs="blank |", **_TYPES)
def ctc_loss_grad(
    labels: Array, log_probs: Array, label_lengths: Array, lengths: Array, blank: int = -1
) -> Array:
    """The gradient of `ctc_loss` with respect to the logits whose log-softmax is `log_probs`."""
    loss = partial(ctc_loss, labels, label_lengths=label_lengths, lengths=lengths, blank=blank)
    (gradient,) = pull_back(loss, [log_probs], [jnp.ones(())])
    return jnp.where(gradient.any(axis=2, keepdims=True), gradient + jnp.exp(log_probs), 0)


class _Beams(NamedTuple):
    labels: Array  # [width, time], with zeros after each length
    lengths: Array
    shared: Array  # [width, width]: the length of the start that two beams have in common
    after_blank: Array  # the log-probability of the alignments that end in a blank
    after_label: Array  # and of the others


def _either(a: Array, b: Array) -> Array:
    """`logaddexp`, with a gradient that stays finite when both are impossible."""
    is_never = (a == -jnp.inf) & (b == -jnp.inf)
    return jnp.where(is_never, -jnp.inf, jnp.logaddexp(jnp.where(is_never, 0, a), b))


def _advance(blank: int, beams: _Beams, frame: Array) -> _Beams:
    """The likeliest beams after one more frame, in which each either stays or grows by a label."""
    (width, time), classes = beams.labels.shape, jnp.arange(len(frame))
    index = jnp.arange(width)
    totals = _either(beams.after_blank, beams.after_label)
    last = beams.labels[index, beams.lengths - 1]
    is_repeat = (last[:, None] == classes) & (beams.lengths[:, None] > 0)
    grown = jnp.where(is_repeat, beams.after_blank[:, None], totals[:, None]) + frame
    grown = grown.at[:, blank].set(-jnp.inf)

    # A beam that grows into another one adds to it, and is no candidate of its own.
    is_alive, own = totals > -jnp.inf, beams.lengths[:, None]
    is_parent = (beams.shared == own) & (beams.lengths == own + 1) & is_alive & is_alive[:, None]
    parents = jnp.where(is_parent.any(axis=0), is_parent.argmax(axis=0), width)
    inherited = grown.at[parents, last].get(mode="fill", fill_value=-jnp.inf)
    stayed = _either(beams.after_label + frame[last], inherited)
    grown = grown.at[parents, last].set(-jnp.inf, mode="drop")

    after_label = grown.at[:, blank].set(stayed).ravel()
    after_blank = jnp.where(classes == blank, totals[:, None] + frame[blank], -jnp.inf).ravel()
    _, best = lax.top_k(_either(after_blank, after_label), width)
    sources, added = jnp.divmod(best, len(frame))
    lengths = beams.lengths[sources] + (added != blank)
    position = jnp.where(added == blank, time, lengths - 1)
    labels = beams.labels[sources].at[index, position].set(added, mode="drop")
    shared = beams.shared[sources][:, sources]
    following = jnp.take_along_axis(labels, shared, axis=1, mode="clip")
    shared += (following == following.T) & (shared < jnp.minimum(lengths, lengths[:, None]))
    return _Beams(labels, lengths, shared, after_blank[best], after_label[best])


@declare("ctc_beam", iargs="blank beam_width count", bargs="normalize", **_TYPES)
def ctc_beam(
    log_probs: Array,
    lengths: Array,
    blank: int = -1,
    beam_width: int = 25,
    count: int = 1,
    normalize: bool = False,
) -> tuple[Array, Array, Array]:
    """The `count` likeliest label sequences by beam search, their log-probabilities and lengths.

    With `normalize`, the input is logits.
    """
    blank = _blank_class(log_probs, lengths, blank)
    require(0 < count <= beam_width, "count", f"expected from 1 to {beam_width}, got {count}")
    time = log_probs.shape[1]
    require(time, "log_probs", f"expected at least one frame, got shape {log_probs.shape}")
    require_countable(time, "log_probs", "frames")
    require_countable(beam_width * log_probs.shape[2], "beam_width", "candidates")
    never = jnp.full(beam_width, -jnp.inf, log_probs.dtype)
    labels, counts, shared = (
        jnp.zeros((beam_width, *rest), "int32") for rest in ([time], [], [beam_width])
    )
    start = _Beams(labels, counts, shared, never.at[0].set(0), never)
    # A frame that is certainly blank changes nothing, so it stands in for padding.
    silence = jnp.full(log_probs.shape[2], -jnp.inf, log_probs.dtype).at[blank].set(0)
    frames = exponentials.log_softmax(log_probs) if normalize else log_probs
    frames = jnp.where(_is_live(log_probs, lengths)[..., None], frames, silence)

    def search(frames: Array) -> _Beams:
        return lax.scan(lambda beams, frame: (_advance(blank, beams, frame), None), start, frames)[
            0
        ]

    beams = jax.vmap(search)(frames)
    totals = _either(beams.after_blank, beams.after_label)[:, :count]
    exists = totals != -jnp.inf
    return (
        jnp.where(exists[..., None], beams.labels[:, :count], 0).astype(lengths.dtype),
        totals,
        jnp.where(exists, beams.lengths[:, :count], 0).astype(lengths.dtype),
    )
