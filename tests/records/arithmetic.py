import numpy as np

from tests.support.records import NUMERIC_DTYPES, Sample, record, record_backprop


def broadcasting(draw):
    n = draw.n
    return [
        Sample([draw(n, 4), draw(n, 4)]),
        Sample([draw(n, 1, 4), draw(2, 1)]),
        Sample([draw(n), draw()]),
    ]


def mismatched(draw):
    return [Sample([draw(2, 3), draw(2)], error=r"y: shapes \(2, 3\) and \(2,\) do not broadcast")]


def binary(name, reference, samples=broadcasting, **details):
    record(name, reference, samples, **{"bad": mismatched, "dtypes": NUMERIC_DTYPES, **details})


def divide(x, y):
    return x / y if x.dtype.kind == "f" else np.trunc(x / y)


binary("add", np.add)
binary("multiply", np.multiply)
binary("divide", divide)

for forward in ("add", "multiply", "divide"):
    record_backprop(f"{forward}_bp")
