from dataclasses import replace

import numpy as np
from scipy.special import expit

from tests.records.recurrent_lstm import SIZE, TIME, UNITS, bad_state, weights, with_input
from tests.support.differences import difference
from tests.support.records import Sample, record, record_backprop

RESET_GRADIENT = difference(
    "`gru_bp` and `gruCell_bp`",
    nd4j="Apply the reset gate on the wrong side of the product with the candidate's recurrent "
    "weights, so the gradient is right only when those are diagonal.",
    ours="The gradient of the forward op.",
)


def gru(x, h, wx, wr, bias):
    (xr, xu, xc), (hr, hu, hc), (br, bu, bc) = (np.hsplit(a, 3) for a in (wx, wr, bias))
    outputs = []
    for row in x:
        reset, update = expit(row @ xr + h @ hr + br), expit(row @ xu + h @ hu + bu)
        h = update * h + (1 - update) * np.tanh(row @ xc + reset * (h @ hc) + bc)
        outputs.append(h)
    return np.stack(outputs)


def gru_calls(draw):
    shapes = (SIZE, 3 * UNITS), (UNITS, 3 * UNITS), (3 * UNITS,)
    arrays = [draw(TIME, draw.n, SIZE), draw(draw.n, UNITS)]
    return [Sample([*arrays, *(weights(draw, *shape) for shape in shapes)])]


def with_and_without_diagonal(inputs):
    """Input 3 ends in the candidate's recurrent weights."""
    diagonal = inputs[3].copy()
    diagonal[-UNITS:, -UNITS:] *= np.eye(UNITS, dtype=diagonal.dtype)
    general = Sample(inputs, nd4j_differs=RESET_GRADIENT)
    return [general, with_input(Sample(inputs), 3, diagonal, "")]


def gru_gradient_calls(draw):
    return with_and_without_diagonal([*gru_calls(draw)[0].inputs, draw(TIME, draw.n, UNITS)])


def gru_cell(x, h, gate_weights, cell_weights, gate_bias, cell_bias):
    gates = expit(x @ gate_weights[:SIZE] + h @ gate_weights[SIZE:] + gate_bias)
    reset, update = gates[:, :UNITS], gates[:, UNITS:]
    candidate = np.tanh(x @ cell_weights[:SIZE] + (reset * h) @ cell_weights[SIZE:] + cell_bias)
    return reset, update, candidate, candidate + update * (h - candidate)


def gru_cell_calls(draw):
    shapes = (SIZE + UNITS, 2 * UNITS), (SIZE + UNITS, UNITS), (2 * UNITS,), (UNITS,)
    arrays = [draw(draw.n, SIZE), draw(draw.n, UNITS)]
    return [Sample([*arrays, *(weights(draw, *shape) for shape in shapes)])]


def gru_cell_gradient(x, h, gate_weights, cell_weights, gate_bias, cell_bias, dr, du, dc, dh):
    reset, update, candidate, _ = gru_cell(x, h, gate_weights, cell_weights, gate_bias, cell_bias)
    to_gates = np.hstack([dr * reset * (1 - reset), du * update * (1 - update)])
    to_cell = dc * (1 - candidate**2)
    by_gates, by_cell = to_gates @ gate_weights.T, to_cell @ cell_weights.T
    return (
        (by_gates + by_cell)[:, :SIZE],
        dh * update + by_gates[:, SIZE:] + reset * by_cell[:, SIZE:],
        np.hstack([x, h]).T @ to_gates,
        np.hstack([x, reset * h]).T @ to_cell,
        to_gates.sum(axis=0),
        to_cell.sum(axis=0),
    )


def gru_cell_gradient_calls(draw):
    gradients = [draw(draw.n, UNITS) for _ in range(4)]
    return with_and_without_diagonal([*gru_cell_calls(draw)[0].inputs, *gradients])


record("gru", gru, gru_calls, bad=bad_state(gru_calls, 1))
record("gruCell", gru_cell, gru_cell_calls, bad=bad_state(gru_cell_calls, 1))
record_backprop("gru_bp", samples=gru_gradient_calls)
record(
    "gruCell_bp",
    gru_cell_gradient,
    gru_cell_gradient_calls,
    bad=bad_state(gru_cell_gradient_calls, 9),
    gaps={"gradient": "it is itself a gradient, which stops others at the gates"},
)


def sru_cell(x, c, w, bias, mask=1):
    z, f, r = np.hsplit(x @ w + np.hstack([np.zeros(x.shape[1]), bias]), 3)
    c = expit(f) * c + (1 - expit(f)) * z
    return expit(r) * np.tanh(c) * mask + (1 - expit(r)) * x, c


def sru(x, w, bias, c, mask):
    steps = []
    for row in np.moveaxis(x, 2, 0):
        steps.append(sru_cell(row if mask is None else row * mask, c, w.T, bias))
        c = steps[-1][1]
    return list(np.stack(steps, axis=-1))


def by_gate(alternating):
    return np.concatenate([alternating[..., gate::3] for gate in range(3)], axis=-1)


def sru_bi(x, w, bias, initial, mask):
    mask, half = 1 if mask is None else mask, x.shape[2] // 2
    results = np.zeros((2, *x.shape))
    for times, units in ((range(TIME), np.s_[:half]), (range(TIME)[::-1], np.s_[half:])):
        c = initial
        for t in times:
            h, c = sru_cell(x[t] * mask, c, by_gate(w), bias, mask)
            results[:, t, :, units] = h[:, units], c[:, units]
    return list(results)


def sru_backward(x, sums, bias, initial, states, dc, dh, mask=1):
    """Time-major gradients of x's skip connection, of the three sums, and of the first state."""
    z, f, r = sums[0], expit(sums[1] + bias[0]), expit(sums[2] + bias[1])
    before, squashed = np.concatenate([initial[None], states[:-1]]), np.tanh(states)
    totals = np.zeros(x.shape)
    for t in reversed(range(len(x))):
        totals[t] = dc + dh[t] * mask * r[t] * (1 - squashed[t] ** 2)
        dc = totals[t] * f[t]
    to_forget = totals * (before - z) * f * (1 - f)
    to_reset = dh * (squashed * mask - x) * r * (1 - r)
    return dh * (1 - r), np.stack([totals * (1 - f), to_forget, to_reset]), dc


def sru_gradient(x, w, bias, c, states, dc, dh, mask):
    mask = 1 if mask is None else mask
    x, states, dh = (np.moveaxis(a, 2, 0) for a in (x, states, dh))
    x = x * mask
    sums = np.split(x @ w.T, 3, axis=-1)
    skip, to_sums, dc = sru_backward(x, sums, bias.reshape(2, -1), c, states, dc, dh)
    joined = np.concatenate(to_sums, axis=-1)
    dx = np.moveaxis((skip + joined @ w) * mask, 0, 2)
    return dx, np.einsum("tng,tns->ngs", joined, x), to_sums[1:].sum((1, 2)).reshape(1, -1), dc


def sru_bi_gradient(x, w, bias, c, states, dc, dh, mask):
    mask = 1 if mask is None else mask
    x, size = x * mask, x.shape[2]

    def turn(a):
        return np.concatenate([a[..., : size // 2], a[..., ::-1, :, size // 2 :]], axis=-1)

    sums = turn(np.stack(np.split(x @ by_gate(w), 3, axis=-1)))
    skip, to_sums, dc = sru_backward(
        turn(x), sums, bias.reshape(2, -1), c, turn(states), dc, turn(dh), mask
    )
    dw = np.einsum("tns,gtnu->tsug", x, turn(to_sums)).reshape(len(x), size, -1)
    through_gates = np.concatenate(turn(to_sums), axis=-1) @ by_gate(w).T
    return (turn(skip) + through_gates) * mask, dw, to_sums[1:].sum(axis=(1, 2)).ravel(), dc


def sru_calls(two_way, backward=False):
    def calls(draw):
        n, size = draw.n, 4
        shape = (TIME, n, size) if two_way else (n, size, TIME)
        w = weights(draw, *(size, 3 * size)[:: 1 if two_way else -1])
        bias = draw(1, 2 * size) if backward and not two_way else draw(2 * size)
        arrays = [draw(*shape), w, bias, draw(n, size)]
        arrays += [draw(*shape), draw(n, size), draw(*shape)] if backward else []
        return [Sample([*arrays, draw.positive(n, size)]), Sample(arrays)]

    return calls


def sru_cell_calls(draw):
    n = draw.n
    return [Sample([draw(n, SIZE), draw(n, SIZE), weights(draw, SIZE, 3 * SIZE), draw(2 * SIZE)])]


difference(
    "`sru_bi` and `sru_bi_bp`",
    nd4j="Reads x @ weights in the wrong memory order, which mixes steps and examples. The "
    "gradient also lacks the gates' part for x, and mixes the two biases in a batch.",
    ours="Each example and step keeps its own product, and the gradient is the forward op's.",
    ops="sru_bi sru_bi_bp",
)
record("sruCell", sru_cell, sru_cell_calls, bad=bad_state(sru_cell_calls, 1))
record("sru", sru, sru_calls(False), bad=bad_state(sru_calls(False), 3))
record("sru_bi", sru_bi, sru_calls(True), bad=bad_state(sru_calls(True), 1))
GIVEN_STATES = {
    "gradient": "it is itself a gradient, which takes the states as given",
    "nonfinite": "a non-finite x is at odds with the finite states that are given",
}
record("sru_bp", sru_gradient, sru_calls(False, backward=True), gaps=GIVEN_STATES)
record("sru_bi_bp", sru_bi_gradient, sru_calls(True, backward=True), gaps=GIVEN_STATES)


def rnn(x, wx, wr, bias, h, lengths, time_major=True, reverse=False):
    x = x if time_major else x.swapaxes(0, 1)
    (time, batch, _), units = x.shape, len(wr)
    lengths = np.full(batch, time) if lengths is None else lengths
    h, outputs = np.zeros((batch, units)) if h is None else h.copy(), np.zeros((time, batch, units))
    for count in range(time):
        (rows,) = np.nonzero(count < lengths)
        t = lengths[rows].astype(int) - 1 - count if reverse else count
        h[rows] = outputs[t, rows] = np.tanh(
            x[t, rows] @ wx + h[rows] @ wr + sum(np.split(bias, 2))
        )
    return outputs if time_major else outputs.swapaxes(0, 1), h


def two_way_rnn(x, *arrays, forward_h, backward_h, lengths, time_major):
    forward = rnn(x, *arrays[:3], forward_h, lengths, time_major)
    backward = rnn(x, *arrays[3:], backward_h, lengths, time_major, reverse=True)
    return forward[0], backward[0], forward[1], backward[1]


def joined_rnn(*arrays, **options):
    forward, backward, *last = two_way_rnn(*arrays, **options, time_major=True)
    return np.dstack([forward, backward]), *last


def rnn_calls(widths, dynamic):
    def calls(draw):
        n = draw.n
        shapes = [shape for k in widths for shape in ((SIZE, k), (k, k), (2 * k,))]
        arrays = [draw(TIME, n, SIZE), *(weights(draw, *shape) for shape in shapes)]
        states = [draw(n, k) for k in widths]
        lengths = np.resize(np.array([2, TIME, 0], np.int32), n)
        optional = states, [*states, lengths], [lengths], []
        samples = [Sample([*arrays, *each], [1] * dynamic) for each in optional]
        if dynamic:
            samples[-1] = Sample([draw(n, TIME, SIZE), *arrays[1:], lengths])
        return samples

    return calls


def bad_rnn_calls(samples):
    def calls(draw):
        good = samples(draw)[0]
        return [
            with_input(good, 3, draw(UNITS), r"bias: expected shape \(4,\)"),
            replace(good, inputs=[*good.inputs, draw.ints(5)], error="lengths: expected shape"),
        ]

    return calls


for name, reference, widths in [
    ("static_rnn", rnn, [UNITS]),
    ("dynamic_rnn", rnn, [UNITS]),
    ("static_bidirectional_rnn", joined_rnn, [UNITS, 5]),
    ("dynamic_bidirectional_rnn", two_way_rnn, [UNITS, 5]),
]:
    samples = rnn_calls(widths, name.startswith("dynamic"))
    record(name, reference, samples, bad=bad_rnn_calls(samples))
