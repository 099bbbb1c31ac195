"""The stream of keys that random ops draw from."""

import numpy as np

from opfuse.compiler.types import ArrayType

KEY_TYPE = ArrayType((2,), np.dtype("uint32"))

_stream = np.random.default_rng()


def seed(number: int) -> None:
    """Restart the stream, so that the random ops that follow repeat from run to run."""
    global _stream
    _stream = np.random.default_rng(number)


def next_key() -> np.ndarray:
    """A fresh key, as the raw data of a Threefry key. It is an argument, so nothing recompiles."""
    return _stream.integers(2**32, size=2, dtype=np.uint32)
