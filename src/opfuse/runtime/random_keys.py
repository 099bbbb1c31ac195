"""The stream of keys that random ops draw from."""

import operator
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from opfuse.compiler.types import ArrayType

KEY_TYPE = ArrayType((2,), np.dtype("uint32"))

# The ops that act on the stream itself, and whose key is `seed_key`.
SEED_OPS = ("set_seed", "get_seed")

_seed = secrets.randbits(63)
_stream = np.random.default_rng(_seed)


def seed(number: int) -> None:
    """Restart the stream, so that the random ops that follow repeat from run to run."""
    global _seed, _stream
    _seed = operator.index(number) % 2**64
    _stream = np.random.default_rng(_seed)


@contextmanager
def repeatable() -> Iterator[None]:
    """Every such block draws the same keys, and the stream goes on afterwards as it would have."""
    global _seed, _stream
    outer = _seed, _stream
    seed(1)
    try:
        yield
    finally:
        _seed, _stream = outer


def seed_key(restart: int | None = None) -> np.ndarray:
    """The stream's seed in the form of a key, after any restart. It uses up no key."""
    if restart is not None:
        seed(restart)
    return np.array(divmod(_seed, 2**32), np.uint32)


def next_key() -> np.ndarray:
    """A fresh key, as the raw data of a Threefry key. It is an argument, so nothing recompiles."""
    return _stream.integers(2**32, size=2, dtype=np.uint32)
