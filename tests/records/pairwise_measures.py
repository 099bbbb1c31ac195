import numpy as np

from tests.support.binary import POSITIVE, binary, operands
from tests.support.differences import difference
from tests.support.records import FLOAT_DTYPES

difference(
    "`RelativeError`, `BinaryRelativeError` and `BinaryMinimalRelativeError`, by their Java names",
    nd4j="The classes carry the pairwise numbers 26 to 28, and so run other kernels.",
    ours="The names run the kernels that they describe, 24 to 26. Numbers run as in ND4J.",
)


def relative(x, y):
    return np.abs(x - y) / (np.abs(x) + np.abs(y))


def measure(name, reference, x=None, y=None, extra=()):
    binary(name, reference, operands(x, y, targs=extra), dtypes=FLOAT_DTYPES, extra=extra)


def poisson(x, y):
    return np.exp(y) - x * y


measure("relative_error", relative)
measure("binary_relative_error", lambda x, y, threshold: relative(x, y) > threshold, extra=[0.4])
measure(
    "binary_minimal_relative_error",
    lambda x, y, threshold, min_absolute: (
        (relative(x, y) > threshold) & (abs(x - y) >= min_absolute)
    ),
    extra=[0.4, 1.5],
)
measure("log_poisson_pairwise", poisson, POSITIVE)
measure(
    "log_poisson_full_pairwise",
    lambda x, y: poisson(x, y) + x * np.log(x) - x + np.log(np.sqrt(2 * np.pi * x)),
    POSITIVE,
)
measure("smooth_labels", lambda x, y: x * (1 - y) + y / 2, y=(0.05, 0.5))
