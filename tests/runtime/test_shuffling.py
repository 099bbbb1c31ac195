"""NumPy's shuffles lose no row, and swaps written in Python still follow NumPy."""

import operator

import numpy as np
import pytest

import opfuse as of

pytestmark = pytest.mark.filterwarnings("ignore:you are shuffling")


@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("shape", [(9,), (9, 4), (9, 2, 4)])
@pytest.mark.parametrize("part", [lambda x: x, lambda x: x[::-2], lambda x: x.T])
def test_shuffle_gives_numpys_order(generator, shape, part):
    expected = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    x = of.array(expected)
    for seed in range(3):
        generator(seed).shuffle(part(expected))
        generator(seed).shuffle(part(x))
    np.testing.assert_array_equal(x, expected)


def swap_by_statement(x):
    last = len(x) - 1
    x[0], x[last] = x[last], x[0]


def swap_by_calls(x):
    for row, value in [(0, x[len(x) - 1]), (2, x[0])]:
        operator.setitem(x, row, value)


@pytest.mark.parametrize("swap", [swap_by_statement, swap_by_calls])
def test_a_swap_of_views_in_python_repeats_a_row_as_in_numpy(swap):
    expected = np.arange(6.0).reshape(3, 2)
    x = of.array(expected)
    swap(expected)
    swap(x)
    np.testing.assert_array_equal(x, expected)
