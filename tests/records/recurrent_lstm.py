from dataclasses import replace

import numpy as np
from scipy.special import expit

from tests.support.differences import difference
from tests.support.records import RECORDS, Sample, record, record_backprop

TIME, SIZE, UNITS = 4, 3, 2

ACTIVATIONS = {
    "tanh": lambda x, a, b: np.tanh(x),
    "relu": lambda x, a, b: np.maximum(x, 0),
    "sigmoid": lambda x, a, b: expit(x),
    "affine": lambda x, a, b: a * x + b,
    "leaky_relu": lambda x, a, b: np.where(x < 0, a * x, x),
    "thresholded_relu": lambda x, a, b: x * (x > a),
    "scaled_tanh": lambda x, a, b: a * np.tanh(b * x),
    "hard_sigmoid": lambda x, a, b: np.clip(x / 5 + 0.5, 0, 1),
    "elu": lambda x, a, b: np.where(x < 0, a * np.expm1(x), x),
    "softsign": lambda x, a, b: x / (1 + abs(x)),
    "softplus": lambda x, a, b: np.logaddexp(x, 0),
}


def clip(x, limit):
    return np.clip(x, -limit, limit) if limit > 0 else x


def step(z, c, peepholes, limit, gate=expit, cell=np.tanh, output=np.tanh):
    i, f, g, o = np.split(z, 4, axis=-1)
    if peepholes is not None:
        peep_i, peep_f, peep_o = peepholes.reshape(3, -1)
        i, f = i + peep_i * c, f + peep_f * c
    c = clip(gate(f) * c + gate(i) * cell(g), limit)
    o = gate(o if peepholes is None else o + peep_o * c)
    return gate(i), c, gate(f), o, cell(g), output(c), o * output(c)


def layer_cell(x, wx, wr, h, c, *, bias, peepholes, cell_clip, **options):
    def activation(role):
        function = ACTIVATIONS[options[f"{role}_activation"]]
        return lambda z: function(z, options[f"{role}_alpha"], options[f"{role}_beta"])

    z = x @ wx + h @ wr + (0 if bias is None else bias)
    results = step(z, c, peepholes, cell_clip, *map(activation, ("gate", "cell", "output")))
    return results[-1], results[1]


def layer(x, wx, wr, *, bias, lengths, h, c, peepholes, data_format, direction, **options):
    """Sequences of one length run together, over just their own steps."""
    axes = {"NTS": "nts", "NST": "nst"}.get(data_format, "tns")
    x = np.einsum(f"{axes}->tns", x)
    (time, batch, _), units = x.shape, wr.shape[-2]
    lengths = np.full(batch, time) if lengths is None else np.round(lengths).astype(int)
    one_way = direction in ("forward", "backward")
    every, last = np.zeros((2, time, batch, units)), np.zeros((2, 2, batch, units))
    for way in range(1 if one_way else 2):
        given = [a if one_way or a is None else a[way] for a in (wx, wr, bias, peepholes, h, c)]
        for length in set(lengths) - {0}:
            rows = lengths == length
            state = [np.zeros((rows.sum(), units)) if a is None else a[rows] for a in given[4:]]
            times = range(time)[::-1][:length] if direction == "backward" else range(length)
            for t in times[::-1] if way else times:
                state = layer_cell(
                    x[t, rows], *given[:2], *state, bias=given[2], peepholes=given[3], **options
                )
                every[way, t, rows] = state[0]
            last[:, way, rows] = state
    if direction == "stack":
        sequence = every.swapaxes(0, 1)
    else:
        joined = np.concatenate(every, axis=-1) if direction == "concat" else every.sum(axis=0)
        sequence = np.einsum(f"tns->{axes}", joined)
    wanted = [options[f"return_{name}"] for name in ("sequence", "last_h", "last_c")]
    results = sequence, *(last[:, 0] if one_way else last)
    return [y for y, is_wanted in zip(results, wanted, strict=True) if is_wanted]


def weights(draw, *shape):
    return draw(*shape, low=-0.8, high=0.8)


def layer_call(draw, data_format, direction, given, results, activations=(2, 0, 0), targs=(0.0,)):
    """`given` picks from bias, lengths, h, c, peepholes; `results` from sequence, h, c."""
    n, ways = draw.n, (2,) * (direction > 1)
    shape = {1: (n, TIME, SIZE), 2: (n, SIZE, TIME)}.get(data_format, (TIME, n, SIZE))
    optional = {
        "b": weights(draw, *ways, 4 * UNITS),
        "l": np.resize(np.array([2, 0, TIME, 1], np.int32), n),
        "h": draw(*ways, n, UNITS),
        "c": draw(*ways, n, UNITS),
        "p": weights(draw, *ways, 3 * UNITS),
    }
    matrices = [weights(draw, *ways, rows, 4 * UNITS) for rows in (SIZE, UNITS)]
    return Sample(
        [draw(*shape), *matrices, *(optional[key] for key in given)],
        iargs=[data_format, direction, *activations],
        targs=targs,
        bargs=[*(key in given for key in optional), *(key in results for key in "shc")],
    )


def layer_calls(draw):
    return [
        layer_call(draw, 0, 0, "bhcp", "shc"),
        layer_call(draw, 1, 1, "blhc", "shc", (7, 9, 8), (0.7, 0.5)),
        layer_call(draw, 2, 2, "", "s", (2, 6, 3), (0.0, 1.2, 0.7, 0.5, 0.1)),
        layer_call(draw, 1, 3, "lcp", "sc", (2, 4, 10), (0.0, 0.2)),
        layer_call(draw, 3, 4, "bh", "sh", (2, 5, 1), (0.0, 0.1)),
        layer_call(draw, 2, 0, "l", "h"),
    ]


def with_input(sample, index, array, error):
    inputs = [*sample.inputs[:index], array, *sample.inputs[index + 1 :]]
    return replace(sample, inputs=inputs, error=error)


LONG = difference(
    "`lstmLayer` with a length beyond the sequence",
    nd4j="Reads other sequences' steps, or past the array.",
    ours="Raises `OpError`.",
)
difference(
    "`lstmLayer` with an initial state for another batch size",
    nd4j="Refuses it, so a saved model with stored states runs at one batch size only.",
    ours="Uses it for any batch if its rows are all equal, as stored zeros are; else refuses it.",
)


def bad_layer_calls(draw):
    good, with_state = layer_call(draw, 1, 0, "bl", "s"), layer_call(draw, 1, 0, "h", "s")
    too_long = with_input(good, 4, np.array([TIME + 1, 1, 1], np.int32), "more than the 4 steps")
    return [
        with_input(good, 2, draw(UNITS, UNITS), r"recurrent_weights: expected shape \(2, 8\)"),
        replace(too_long, nd4j_differs=LONG),
        with_input(with_state, 3, draw(7, UNITS), r"h: expected shape \(3, 2\).*rows that differ"),
        replace(good, targs=[-1.0], error="cell_clip: expected 0 or more"),
        replace(good, targs=[], error="targs: expected at least 1"),
        replace(good, iargs=[1, 0, 2, 0, 11], error="output_activation: expected one of"),
        replace(good, iargs=[1, 0, 2, 4, 0], error="cell_alpha: leaky_relu needs it"),
        replace(good, inputs=good.inputs[:4], error="inputs: bargs announce 5"),
        replace(layer_call(draw, 3, 0, "", "s"), error="T2NS needs 'stack'"),
        replace(layer_call(draw, 0, 0, "", ""), error="no result is asked for"),
    ]


def cell_calls(draw):
    def call(batch, flag, iargs, targs):
        bias, peepholes = ([weights(draw, k * UNITS)] * flag for k in (4, 3))
        matrices = [weights(draw, rows, 4 * UNITS) for rows in (SIZE, UNITS)]
        state = [draw(*batch, UNITS) for _ in "hc"]
        inputs = [draw(*batch, SIZE), *matrices, *bias, *state, *peepholes]
        return Sample(inputs, iargs, targs, [flag, flag])

    return [call([draw.n], True, [2, 0, 0], [0.0]), call([], False, [7, 8, 9], [0.6, 0.5])]


def bad_state(samples, index):
    return lambda draw: [with_input(samples(draw)[0], index, draw(7, UNITS), ": expected shape")]


record("lstmLayer", layer, layer_calls, bad=bad_layer_calls)
record("lstmLayerCell", layer_cell, cell_calls, bad=bad_state(cell_calls, 4))
record_backprop("lstmLayerCellBp")

LENGTHS_GRADIENT = difference(
    "`lstmLayer_bp`'s result for the lengths",
    nd4j="Is left unwritten, in the dtype of the lengths, though a graph declares it floating.",
    ours="Is floating zeros.",
)


def layer_gradient_calls(draw):
    calls = []
    for sample in layer_calls(draw):
        gradients = [draw(*y.shape) for y in RECORDS["lstmLayer"].expected(sample)]
        differs = LENGTHS_GRADIENT if sample.bargs[1] else None
        calls.append(replace(sample, inputs=[*sample.inputs, *gradients], nd4j_differs=differs))
    return calls


record_backprop("lstmLayer_bp", samples=layer_gradient_calls)


def lstm_cell(x, h, c, wx, wr, peepholes, projection, bias, **options):
    z = x @ wx + h @ wr + bias + np.repeat([0, options["forget_bias"], 0, 0], c.shape[1])
    _, c, *_, h = step(z, c, peepholes if options["use_peepholes"] else None, options["cell_clip"])
    return clip(h @ projection, options["projection_clip"]) if options["use_projection"] else h, c


def lstm(x, h, c, *arrays, **options):
    states = [(h, c)]
    for row in x:
        states.append(lstm_cell(row, *states[-1], *arrays, **options))
    return [np.stack(part) for part in zip(*states[1:], strict=True)]


def lstm_calls(*time):
    def call(draw, width, iargs, targs):
        n = draw.n
        shapes = (SIZE, 4 * UNITS), (width, 4 * UNITS), (3 * UNITS,), (UNITS, width), (4 * UNITS,)
        arrays = [draw(*time, n, SIZE), draw(n, width), draw(n, UNITS)]
        return Sample([*arrays, *(weights(draw, *shape) for shape in shapes)], iargs, targs)

    return lambda draw: [
        call(draw, UNITS, [0, 0], [0.0, 0.0, 1.0]),
        call(draw, 5, [1, 1], [0.8, 0.2, -0.5]),
    ]


def bad_lstm_calls(*time):
    return lambda draw: [
        replace(lstm_calls(*time)(draw)[1], iargs=[0, 0], error="h: without projection"),
        *bad_state(lstm_calls(*time), 2)(draw),
    ]


record("lstm", lstm, lstm_calls(TIME), bad=bad_lstm_calls(TIME))
record("lstmCell", lstm_cell, lstm_calls(), bad=bad_lstm_calls())


def block_cell(x, c, h, w, *arrays, use_peepholes, forget_bias, cell_clip):
    i, g, f, o = np.hsplit(np.hstack([x, h]) @ w + arrays[3], 4)
    peepholes = np.hstack(arrays[:3]) if use_peepholes else None
    return step(np.hstack([i, f + forget_bias, g, o]), c, peepholes, cell_clip)


def block(max_length, x, c, h, *arrays, data_format, **options):
    steps = []
    for row in np.einsum(f"{data_format}->TNS", x):
        steps.append(block_cell(row, c, h, *arrays, **options))
        c, h = steps[-1][1], steps[-1][-1]
    return list(np.einsum(f"TRNS->R{data_format}", np.array(steps)))


def block_arrays(draw, *shape):
    shapes = (SIZE + UNITS, 4 * UNITS), *[(UNITS,)] * 3, (4 * UNITS,)
    state = [draw(draw.n, UNITS) for _ in "ch"]
    return [draw(*shape), *state, *(weights(draw, *each) for each in shapes)]


def block_cell_calls(draw):
    return [
        Sample(block_arrays(draw, draw.n, SIZE), [1], [1.0, 0.0]),
        Sample(block_arrays(draw, draw.n, SIZE), [0], [0.0, 0.5]),
    ]


def block_calls(draw):
    n, length = draw.n, np.array(TIME)
    return [
        Sample([length, *block_arrays(draw, TIME, n, SIZE)], [1, 0], [1.0, 0.0]),
        Sample([length, *block_arrays(draw, n, SIZE, TIME)], [0, 1], [0.0, 0.5]),
        Sample([length, *block_arrays(draw, n, TIME, SIZE)], [1, 2], [0.5, -1.0]),
    ]


record("lstmBlockCell", block_cell, block_cell_calls, bad=bad_state(block_cell_calls, 1))
record("lstmBlock", block, block_calls, bad=bad_state(block_calls, 4))
