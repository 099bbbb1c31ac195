"""Small index arrays for samples."""

import numpy as np


def ints(*values, dtype="int32"):
    """A vector, or with lists for its rows a matrix."""
    return np.array(values, dtype)


def scalar(value, dtype="int32"):
    return np.array(value, dtype)
