"""Records for ops of two operands that broadcast."""

import numpy as np

from tests.support.records import NUMERIC_DTYPES, Sample, record

SHAPES = [(("n", 4), ("n", 4)), (("n", 1, 4), (2, 1)), (("n",), ()), ((), ("n",))]


def operands(x=None, y=None, differs=None, **lists):
    """Samples in each way of broadcasting.

    Args:
        x, y: The range to draw that operand from, or a function of a `Draw` and a shape.
        differs: The differences from ND4J, by the index of the sample that shows each.
    """

    def array(draw, source, shape):
        shape = [draw.n if size == "n" else size for size in shape]
        if callable(source):
            return np.asarray(source(draw, shape))
        low, high = source or (-2.0, 2.0)
        return draw(*shape, low=low, high=high)

    def samples(draw):
        return [
            Sample(
                [array(draw, x, first), array(draw, y, second)],
                nd4j_differs=(differs or {}).get(index),
                **lists,
            )
            for index, (first, second) in enumerate(SHAPES)
        ]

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
