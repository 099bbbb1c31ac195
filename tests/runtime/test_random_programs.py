"""Random programs on mutable arrays give the same values in NumPy, in the queue and eagerly."""

import contextlib
import operator
import random

import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from tests.support.records import ALL_DTYPES
from tests.support.tolerances import assert_close

SHAPES = [(), (0,), (1,), (4,), (3, 4), (4, 4), (2, 0), (2, 3, 4)]
BINARY = [operator.add, operator.sub, operator.mul, operator.lt, np.maximum, np.minimum]
IN_PLACE = [operator.iadd, operator.isub, operator.imul]
REDUCTIONS = ["sum", "max", "min", "any", "argmax"]


def random_key(rng, shape):
    def entry(size):
        if size and rng.random() < 0.25:
            return rng.randrange(-size, size)
        bound = lambda: rng.choice([None, None, rng.randint(-size - 1, size + 1)])  # noqa: E731
        return slice(bound(), bound(), rng.choice([None, None, 2, -1, -2]))

    key = [entry(size) for size in shape[: rng.randint(0, len(shape))]]
    if rng.random() < 0.2:
        key.insert(rng.randint(0, len(key)), None)
    return (*key, ...)


def partner(rng, arrays, x):
    """A scalar, a view that overlaps x, or another array that broadcasts to it."""
    fitting = [y for y in arrays if y.shape == x.shape[x.ndim - y.ndim :] and y.ndim <= x.ndim]
    overlapping = [np.flip(x) if x.ndim else x, *([x.T] if x.T.shape == x.shape else [])]
    return rng.choice([rng.randint(0, 3), rng.choice(fitting), rng.choice(overlapping)])


def c_ordered(result):
    """NumPy keeps its operands' memory order, which decides whether a later reshape is a view."""
    return (
        np.array(result, order="C")
        if isinstance(result, np.ndarray | np.generic)
        else result[...].copy()
    )


def act(rng, arrays):
    """One random statement. Returns what it made or read, if anything."""
    x = rng.choice(arrays)
    y = partner(rng, arrays, x)
    match rng.randrange(12):
        case 0:
            return x[random_key(rng, x.shape)]
        case 1:
            return rng.choice([x.T, x.ravel(), x.reshape(x.shape[::-1]), x.copy()])
        case 2 | 3:
            return c_ordered(rng.choice(BINARY)(x, y))
        case 4 | 5:
            rng.choice(IN_PLACE)(x, y)
        case 6:
            # NumPy's own assignment is undefined where a strided source overlaps its target.
            x[...] = y if isinstance(y, int) or isinstance(x, of.NDArray) else y.copy()
        case 7:
            x[random_key(rng, x.shape)] = rng.randint(0, 3)
        case 8:
            mask = x > 1
            x[mask] = rng.choice([lambda: 1, lambda: x[mask] * x[x > 1]])()
        case 9 if x.ndim and len(x):
            rows = rng.sample(range(len(x)), rng.randint(0, len(x)))
            x[rows] = x[rows[::-1]]
            return c_ordered(x[rows + rows])
        case 10:
            axis = rng.choice([None, *range(x.ndim)])
            return c_ordered(getattr(x, rng.choice(REDUCTIONS))(axis=axis))
        case 11:
            return np.array(x).tolist()
    return None


def run(seed, create):
    rng, data = random.Random(seed), np.random.default_rng(seed)
    shape = rng.choice(SHAPES[3:])
    dtypes = [ALL_DTYPES[seed % len(ALL_DTYPES)], rng.choice(["float32", "int32", "float64"])]
    if dtypes[0] == "bfloat16":
        dtypes = [jnp.bfloat16] * 2  # NumPy has no rules of promotion for it
    arrays = [
        create(np.asarray(data.integers(0, 4, size)).astype(dtype))
        for size, dtype in zip(
            (shape, rng.choice([shape, *SHAPES]), shape), (*dtypes, dtypes[0]), strict=True
        )
    ]
    log = []
    for _ in range(24):
        try:
            with np.errstate(all="ignore"):
                result = act(rng, arrays)
        except (TypeError, ValueError) as error:
            result = "TypeError" if isinstance(error, TypeError) else "ValueError"
        if hasattr(result, "shape"):
            arrays.append(result)
        elif result is not None:
            log.append(result)
        if len(arrays) > 6:
            del arrays[rng.randrange(len(arrays))]
    return log, [np.array(x) for x in arrays]


def assert_agree(seed):
    expected_log, expected = run(seed, np.array)
    # A chain is fused the second time that it is seen.
    for scope in (of.eager, contextlib.nullcontext, contextlib.nullcontext):
        with scope():
            log, arrays = run(seed, of.array)
        assert log == expected_log
        for actual, wanted in zip(arrays, expected, strict=True):
            assert actual.dtype == wanted.dtype
            assert_close(actual, wanted)


@pytest.mark.parametrize("seed", range(len(ALL_DTYPES) * 2))
def test_random_program(seed):
    assert_agree(seed)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(len(ALL_DTYPES) * 2, 200))
def test_more_random_programs(seed):
    assert_agree(seed)
