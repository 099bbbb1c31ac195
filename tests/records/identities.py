import numpy as np

from tests.records.unary import between
from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, Sample, record, record_backprop

difference(
    "`check_numerics`",
    nd4j="Demands a message, as a second input.",
    ours="Takes one from there or from sargs, or does without.",
    ops="check_numerics",
)

record("identity", lambda x: x, between(), dtypes=ALL_DTYPES)
record_backprop("identity_bp")
record(
    "identity_n",
    lambda *arrays: arrays,
    lambda draw: [Sample([draw(draw.n, 2), draw.ints(3), draw()]), Sample([draw(2)])],
    bad=lambda draw: [Sample([], error="expected at least 1")],
    dtypes=ALL_DTYPES,
)
record("old_assign", lambda x: x, between(), dtypes=ALL_DTYPES)
record(
    "check_numerics",
    lambda x: x,
    between(),
    bad=lambda draw: [
        Sample([np.array([1, np.inf])], error="x: found NaN or infinity"),
        Sample([np.array([np.nan])], sargs=["the loss"], error="NaN or infinity: the loss"),
    ],
    gaps={"nonfinite": "refusing such input is its job"},
)
