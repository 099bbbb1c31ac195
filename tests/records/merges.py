import numpy as np

from tests.support.records import NUMERIC_DTYPES, Sample, record, record_backprop


def several(draw):
    return [Sample([draw(draw.n, 4) for _ in range(3)]), Sample([draw(2)])]


def mismatched(draw):
    return [Sample([draw(3), draw(1, 3)], error=r"expected one shape, got \(3,\) and \(1, 3\)")]


record("mergeadd", lambda *xs: sum(xs), several, bad=mismatched, dtypes=NUMERIC_DTYPES)
record("mergeavg", lambda *xs: np.mean(xs, 0), several, bad=mismatched)
record("mergemax", lambda *xs: np.max(xs, 0), several, bad=mismatched, dtypes=NUMERIC_DTYPES)
record(
    "mergemaxindex",
    lambda *xs: np.argmax(xs, 0),
    lambda draw: [*several(draw), Sample([draw(4), draw(4)], iargs=[10])],
    bad=lambda draw: [
        *mismatched(draw),
        Sample([draw(3)], iargs=[5], error="dtype: expected int32 or int64, got float32"),
    ],
    dtypes=NUMERIC_DTYPES,
)

for forward in ("mergeadd", "mergeavg", "mergemax"):
    record_backprop(f"{forward}_bp")
