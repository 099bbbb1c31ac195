from dataclasses import replace

import numpy as np

from tests.support.differences import difference
from tests.support.records import NUMERIC_DTYPES, Sample, record

difference(
    "`cumprod_bp`",
    nd4j="Its formula is not the gradient, and with no axis it writes nothing.",
    ours="Gives the gradient, at zeros too.",
    ops="cumprod_bp",
)


def calls(draw):
    n = draw.n
    return [
        Sample([draw(n, 5)], iargs=[0, 0, -1]),
        Sample([draw(n, 2)], iargs=[1, 0]),
        Sample([draw(2, n, 4)], iargs=[0, 1, 2, 0]),
        Sample([draw(n, 4), np.array([0], np.int32)], iargs=[1, 1]),
    ]


def gradient_calls(draw):
    return [replace(c, inputs=[*c.inputs, draw(*c.inputs[0].shape)]) for c in calls(draw)]


def too_few_flags(count):
    return lambda draw: [Sample([draw(3)] * count, iargs=[0], error="iargs: expected at least 2")]


def running(ufunc):
    def reference(x, axis, exclusive, reverse):
        spanned = sorted({a % x.ndim for a in axis}) or list(range(x.ndim))
        order = spanned + [a for a in range(x.ndim) if a not in spanned]
        shape = [x.shape[a] for a in order]
        length, step = int(np.prod(shape[: len(spanned)])), -1 if reverse else 1
        lines = x.transpose(order).reshape(length, *shape[len(spanned) :])[::step]
        totals = ufunc.accumulate(np.insert(lines, 0, ufunc.identity, axis=0), dtype=x.dtype)
        totals = totals[:-1] if exclusive else totals[1:]
        return totals[::step].reshape(shape).transpose(np.argsort(order))

    return reference


def cumsum_gradient(x, gradient, axis, exclusive, reverse):
    return running(np.add)(gradient, axis, exclusive, not reverse)


def cumprod_gradient(x, gradient, axis, exclusive, reverse):
    products = running(np.multiply)(x, axis, exclusive, reverse)
    return cumsum_gradient(x, gradient * products, axis, exclusive, reverse) / x


def with_ones_for_the_axis(by_x):
    def reference(x, gradient, axis, exclusive, reverse, axis_like):
        result = by_x(x, gradient, axis, exclusive, reverse)
        return result if axis_like is None else (result, np.ones_like(axis_like))

    return reference


record("cumsum", running(np.add), calls, bad=too_few_flags(1), dtypes=NUMERIC_DTYPES)
record("cumprod", running(np.multiply), calls, bad=too_few_flags(1), dtypes=NUMERIC_DTYPES)
record("cumsum_bp", with_ones_for_the_axis(cumsum_gradient), gradient_calls, bad=too_few_flags(2))
record(
    "cumprod_bp",
    with_ones_for_the_axis(cumprod_gradient),
    gradient_calls,
    bad=too_few_flags(2),
    gaps={"nonfinite": "its reference divides by x, so says nothing of NaN or infinity"},
)
