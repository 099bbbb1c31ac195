from dataclasses import replace

import numpy as np

from tests.support.records import Sample, record, record_backprop


def attention(queries, keys, values, mask, scaled, with_weights):
    scores = np.swapaxes(keys, -1, -2) @ queries / (np.sqrt(keys.shape[-2]) if scaled else 1)
    if mask is not None:
        scores = np.where(mask.reshape(len(mask), *[1] * (keys.ndim - 3), -1, 1), scores, -np.inf)
    weights = np.exp(scores - scores.max(-2, keepdims=True))
    weights /= weights.sum(-2, keepdims=True)
    return [values @ weights, weights][: 1 + with_weights]


def multi_head(queries, keys, values, w_query, w_key, w_value, w_out, mask, scaled, with_weights):
    heads = [
        attention(wq @ queries, wk @ keys, wv @ values, mask, scaled, True)
        for wq, wk, wv in zip(w_query, w_key, w_value, strict=True)
    ]
    attended, weights = zip(*heads, strict=True)
    return [w_out.T @ np.concatenate(attended, 1), np.stack(weights, 1)][: 1 + with_weights]


def sequences(draw, *batch):
    return [draw(*batch, 3, 2), draw(*batch, 3, 4), draw(*batch, 2, 4)]


def projections(draw):
    return [draw(*shape, low=-1, high=1) for shape in [(2, 2, 3), (2, 2, 3), (2, 3, 2), (6, 2)]]


def mask(draw):
    return np.array([[1, 1, 0, 0], [0, 1, 1, 1]], draw.dtype)


def single_calls(draw):
    return [
        Sample(sequences(draw, draw.n), [1, 0]),
        Sample([*sequences(draw, 2), mask(draw)], [0, 1]),
        Sample([*sequences(draw, 2, 3), mask(draw)], [1, 1]),
    ]


def multi_calls(draw):
    return [
        Sample([*sequences(draw, draw.n), *projections(draw)], [1, 0]),
        Sample([*sequences(draw, 2), *projections(draw), mask(draw)], [0, 1]),
    ]


def with_gradient(calls, operands):
    """The gradient goes before the mask. Every result here ends in axes of (2, 2)."""

    def samples(draw):
        for call in calls(draw):
            inputs = list(call.inputs)
            inputs.insert(operands, draw(*inputs[0].shape[:-2], 2, 2))
            yield replace(call, inputs=inputs, iargs=call.iargs[:1])

    return lambda draw: list(samples(draw))


record(
    "dot_product_attention",
    attention,
    single_calls,
    bad=lambda draw: [
        Sample([draw(2, 3), draw(2, 3), draw(2, 3)], [1, 0], error="queries: expected rank 3 or 4"),
        Sample([draw(2, 3, 2), draw(2, 4, 4), draw(2, 2, 4)], [1, 0], error="keys: expected shape"),
        Sample(
            [draw(2, 3, 2), draw(2, 3, 4), draw(2, 2, 5)], [1, 0], error="values: expected shape"
        ),
        Sample([*sequences(draw, 2), draw(2, 3)], [1, 0], error="mask: expected shape"),
        Sample(sequences(draw, 2), [1], error="iargs: expected at least 2"),
    ],
)
record_backprop("dot_product_attention_bp", samples=with_gradient(single_calls, 3))

record(
    "multi_head_dot_product_attention",
    multi_head,
    multi_calls,
    bad=lambda draw: [
        Sample(
            [*sequences(draw, 2), *projections(draw)[:3], draw(5, 2)],
            [1, 0],
            error="w_out: expected shape",
        ),
        Sample(
            [*sequences(draw, 2), draw(2, 2, 4), *projections(draw)[1:]],
            [1, 0],
            error="w_query: expected shape",
        ),
    ],
)
record_backprop("multi_head_dot_product_attention_bp", samples=with_gradient(multi_calls, 7))
