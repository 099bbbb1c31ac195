"""`execute` remembers how it decoded a call, and never mistakes another call for it."""

import numpy as np
import pytest

import opfuse as of
from opfuse_lowering.op import Op

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_a_repeated_call_is_not_decoded_again(monkeypatch):
    of.execute("reduce_sum", [of.array(X)], [1])
    monkeypatch.delattr(Op, "decode")
    np.testing.assert_array_equal(of.execute("reduce_sum", [of.array(X + 1)], [1])[0], [6, 15])


def test_an_axis_in_an_array_is_read_each_time():
    axis = of.array([0])
    assert of.execute("reduce_sum", [of.array(X), axis])[0].shape == (3,)
    axis += 1
    assert of.execute("reduce_sum", [of.array(X), axis])[0].shape == (2,)


def test_the_zeros_are_told_apart():
    results = [of.execute("relu", [of.array(X - 9)], targs=[zero])[0] for zero in (0.0, -0.0)]
    assert [np.signbit(np.asarray(result)).all() for result in results] == [False, True]


def test_an_array_given_twice_is_not_assumed_to_be_so_again():
    x, y = of.array(X), of.array(X * 10)
    of.execute("subtract", [x, x])
    np.testing.assert_array_equal(of.execute("subtract", [y, x])[0], 9 * X)


def test_outputs_are_checked_each_time():
    x = of.array(X)
    of.execute("add", [x, x], outputs=[of.zeros((2, 3), "float32")])
    with pytest.raises(of.OpError, match="the output has"):
        of.execute("add", [x, x], outputs=[of.zeros((3, 2), "float32")])
