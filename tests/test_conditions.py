"""The users' helpers that match, count, find and replace by condition."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of
from opfuse import conditions as c

X = np.array([-np.inf, -3, -2, 0, 2, 2.000002, 3, np.inf, np.nan], np.float32)

# In the order of ND4J's modes, each with its matches in X.
TABLE = [
    (c.eps_equals(2), "....xx..."),
    (c.eps_not_equals(2), "xxxx..xx."),
    (c.less_than(2), "xxxx....."),
    (c.greater_than(2), ".....xxx."),
    (c.less_than_or_equal(2), "xxxxx...."),
    (c.greater_than_or_equal(2), "....xxxx."),
    (c.abs_less_than(2), "...x....."),
    (c.abs_greater_than(2), "xx...xxx."),
    (c.is_infinite(), "x......x."),
    (c.is_nan(), "........x"),
    (c.equals(2), "....x...."),
    (c.not_equals(2), "xxxx.xxxx"),
    (c.abs_greater_than_or_equal(2), "xxx.xxxx."),
    (c.abs_less_than_or_equal(2), "..xxx...."),
    (c.is_finite(), ".xxxxxx.."),
    (c.not_finite(), "x......xx"),
]


@pytest.mark.parametrize("mode", range(16))
def test_each_condition_by_name_and_by_mode(mode):
    condition, marks = TABLE[mode]
    mask = np.array([mark == "x" for mark in marks])
    assert_array_equal(c.match(X, condition), mask)
    assert_array_equal(of.execute_legacy("transform_bool", 5, X, extra=[2, 1e-5, mode]), mask)
    replaced = of.execute_legacy("transform_same", 13, X, extra=[2, 9, 1e-5, mode])
    assert_array_equal(replaced, np.where(mask, 9, X))


@pytest.mark.parametrize(
    ("x", "dtype", "condition", "expected"),
    [
        ([4, 0, 2, 2, 7], "int32", c.equals(2), [0, 0, 1, 1, 0]),
        ([2, 3], "int32", c.less_than(2.5), [1, 0]),
        ([2, 3], "int32", c.equals(2.5), [0, 0]),
        ([0, 255], "uint8", c.greater_than(-1), [1, 1]),
        ([0, 44], "uint8", c.equals(300), [0, 0]),
        ([0, 1, 255], "uint8", c.eps_equals(1, eps=1), [1, 1, 0]),
        ([-128, 5], "int8", c.abs_greater_than(127), [1, 0]),
        ([2**53, 2**53 + 1], "int64", c.equals(2**53 + 1), [0, 1]),
        ([2**60, 2**60 + 1], "int64", c.eps_equals(2**60), [1, 0]),
        ([2**63 - 1], "int64", c.less_than(2.0**63), [1]),
        ([2**64 - 1, 0], "uint64", c.greater_than(-1), [1, 1]),
        ([2**64 - 1, 2**64 - 2], "uint64", c.equals(2**64 - 1), [1, 0]),
        ([1], "int64", c.not_equals(np.nan), [1]),
        ([1], "int64", c.less_than(np.inf), [1]),
        ([0.1, 0.2], "float32", c.equals(0.1), [1, 0]),
        ([0.1, 0.2], "float16", c.equals(0.1), [1, 0]),
        ([6e4, np.inf], "float16", c.greater_than(1e6), [0, 1]),
        ([1.0], "float64", c.less_than(10**30), [1]),
        ([1, 1.05, 1.5], "float64", c.eps_equals(1, eps=0.1), [1, 1, 0]),
        ([True, False], "bool", c.abs_greater_than(0.5), [1, 0]),
    ],
)
def test_the_value_is_not_narrowed(x, dtype, condition, expected):
    assert_array_equal(c.match(np.array(x, dtype), condition), np.array(expected, bool))


def test_combinations():
    condition = (c.greater_than(-3) & ~c.abs_less_than(1) & c.is_finite()) | c.is_nan()
    assert_array_equal(np.flatnonzero(c.match(X, condition)), [2, 4, 5, 6, 8])
    found = [function(X, condition) for function in (c.count, c.first_index, c.last_index)]
    assert [np.asarray(result).item() for result in found] == [5, 2, 8]
    assert repr(~(c.less_than(1) | c.is_nan())) == "~(less_than(1) | is_nan())"


def test_axes():
    x, two = [[2, 0, 2], [0, 0, 0]], c.equals(2)
    assert_array_equal(c.count(x, two, axis=1, keepdims=True), [[2], [0]], strict=True)
    assert_array_equal(c.first_index(x, two, axis=1), [0, -1], strict=True)
    assert_array_equal(c.last_index(x, two, axis=-1), [2, -1], strict=True)
    assert_array_equal(c.last_index(x, ~two, axis=(0, 1)), 5)
    assert_array_equal(c.count(np.zeros((2, 0)), two, axis=1), [0, 0])


def test_replace_where():
    x = of.array([0, 7, 300], "uint16")
    expected = np.array([0, 1, 1], np.uint16)
    assert_array_equal(c.replace_where(x, c.greater_than(5), 1), expected, strict=True)
    assert_array_equal(x, [0, 7, 300])
    assert c.replace_where(x, c.less_than(10), [4, 5, 6], out=x) is x
    assert_array_equal(x, [4, 5, 300])


def test_a_new_value_compiles_nothing():
    x = of.array([1, 2, 3])
    np.asarray(c.count(x, c.eps_equals(2)))
    compiles = of.stats().compiles
    assert_array_equal(c.count(x, c.eps_equals(2.5, eps=1)), 2)
    assert of.stats().compiles == compiles


def test_under_jax_transformations():
    def total(x, limit):
        return c.replace_where(x, c.greater_than(limit) | c.is_nan(), 0).sum()

    x = jnp.array([1.0, 5.0, jnp.nan])
    value, gradient = jax.jit(jax.value_and_grad(total))(x, 2.0)
    assert value == 1
    assert_array_equal(gradient, [1, 0, 0])
    counts = jax.vmap(lambda limit: c.count(jnp.arange(4), c.less_than(limit)))(x)
    assert_array_equal(counts, [1, 4, 0])


def test_misuse():
    with pytest.raises(TypeError, match="use &"):
        c.less_than(1) or c.is_nan()
    with pytest.raises(TypeError):
        c.less_than(1) & True
    with pytest.raises(of.OpError, match="count: condition: expected a Condition"):
        c.count(X, c.is_nan)
    with pytest.raises(of.OpError, match="value: expected one number"):
        c.match(X, c.less_than([1, 2]))
    with pytest.raises(of.OpError, match=r"2\.5 cannot be held"):
        c.replace_where([1, 2], c.equals(1), 2.5)
