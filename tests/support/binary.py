"""Records for ops of two operands that broadcast."""

from dataclasses import replace

import numpy as np

from tests.support.differences import difference
from tests.support.records import NUMERIC_DTYPES, RECORDS, Sample, record, record_backprop

SHAPES = [(("n", 4), ("n", 4)), (("n", 1, 4), (2, 1)), (("n",), ()), ((), ("n",))]


def operands(x=None, y=None, **lists):
    """Samples in each way of broadcasting.

    Args:
        x, y: The range to draw that operand from, or a function of a `Draw` and a shape.
    """

    def array(draw, source, shape):
        shape = [draw.n if size == "n" else size for size in shape]
        if callable(source):
            return np.asarray(source(draw, shape))
        low, high = source or (-2.0, 2.0)
        return draw(*shape, low=low, high=high)

    def samples(draw):
        return [Sample([array(draw, x, a), array(draw, y, b)], **lists) for a, b in SHAPES]

    return samples


POSITIVE = (0.25, 2.0)
broadcasting = operands()


def few_values(draw, shape):
    """So few that ties and zeros are common."""
    return draw.ints(*shape, low=0, high=3).astype(draw.dtype)


def mismatched(draw):
    return [Sample([draw(2, 3), draw(2)], error=r": shapes \(2, 3\) and \(2,\) do not broadcast")]


def binary(name, reference, samples=broadcasting, **details):
    record(name, reference, samples, **{"bad": mismatched, "dtypes": NUMERIC_DTYPES, **details})


def binary_backprop(name, difference, shown_by):
    """A gradient op's record. `shown_by` tells from x and y which calls show the difference."""
    record_backprop(name)
    plain = RECORDS[name].samples

    def samples(draw):
        return [
            replace(sample, nd4j_differs=difference) if shown_by(*sample.inputs[:2]) else sample
            for sample in plain(draw)
        ]

    RECORDS[name] = replace(RECORDS[name], samples=samples)


def has_scalar_y(x, y):
    return y.size == 1 and x.size > 1


SCALAR_Y = difference(
    "`divide_bp`, `realdiv_bp`, `reversedivide_bp` and `squaredsubtract_bp` with a scalar y",
    nd4j="Gives y a gradient that is not the derivative: it sums before it multiplies.",
    ours="Gives the derivative.",
)
