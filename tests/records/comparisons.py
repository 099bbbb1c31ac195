import numpy as np

from tests.support.binary import binary, few_values, operands
from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, Sample, record

MIXED = difference(
    "`equals`, `not_equals`, `less`, `less_equal`, `greater`, `greater_equal` of two dtypes",
    nd4j="Refuses.",
    ours="Compares the numbers exactly.",
)
tied = operands(few_values, few_values)


def compared(draw):
    return [
        *tied(draw),
        Sample([draw(5), draw.ints(5, low=-2, high=2, dtype="int16")], nd4j_differs=MIXED),
    ]


for name, reference in {
    "equals": np.equal,
    "not_equals": np.not_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
}.items():
    binary(name, reference, compared, dtypes=ALL_DTYPES)

binary("eps", lambda x, y: np.isclose(x, y, rtol=0, atol=1e-12), tied, dtypes=ALL_DTYPES)

for word, combine in {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}.items():
    binary(
        f"bool_{word}",
        lambda x, y, false_value, combine=combine: combine(x != false_value, y != false_value),
        lambda draw: [*tied(draw)[:2], *operands(few_values, few_values, targs=[1])(draw)[:1]],
        dtypes=ALL_DTYPES,
    )

record(
    "boolean_not",
    np.logical_not,
    lambda draw: [Sample([draw(draw.n, 2)]), Sample([draw()])],
    bad=lambda draw: [Sample([draw.ints(2)], error="x: expected bool dtype")],
    dtypes=["bool"],
)
