"""The scalar, pairwise and broadcast conventions of the legacy ops."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of

legacy = of.execute_legacy
X = np.arange(6, dtype=np.int32).reshape(2, 3)


def test_the_scalar_is_cast_to_the_dtype_of_x():
    assert_array_equal(legacy("scalar", "Add", X, 2.5), X + 2, strict=True)
    assert_array_equal(legacy("scalar", "Add", X, np.array(2.5)), X + 2, strict=True)
    assert_array_equal(legacy("scalar", "ReverseSubtract", X, extra=[9]), 9 - X)


def test_the_value_of_a_condition_is_not():
    assert_array_equal(legacy("scalar_bool", 5, X, 2.5, extra=[0, 0, 2]), X < 2.5)
    assert_array_equal(legacy("scalar_bool", 5, X, extra=[2.5, 0, 2]), X < 2.5)


def test_pairwise_operands_match_by_length():
    assert_array_equal(legacy("pairwise_transform", "Multiply", X, X.ravel()), X * X)
    assert_array_equal(legacy("pairwise_transform", "Multiply", X, X > 3), X * (X > 3))


def test_connectives_take_the_false_value_in_every_form():
    y = np.int32([1, 0, 2])
    both = legacy("broadcast_bool", "And", X, y, dimensions=1, extra=[2])
    assert_array_equal(both, (X != 2) & (y != 2))


def test_cas_takes_one_array_or_two():
    x, extra = np.uint16([0, 7, 300]), [5, 1, 0, 3]
    assert_array_equal(of.execute("cas", [x], targs=extra)[0], np.uint16([0, 1, 1]), strict=True)
    assert_array_equal(of.execute("cas", [x, np.uint16([9, 2, 6])], targs=extra), [[9, 7, 6]])


@pytest.mark.parametrize(
    ("family", "y", "dimensions", "status"),
    [
        ("pairwise_transform", X[0], None, of.OpStatus.BAD_LENGTH),
        ("pairwise_transform", X.astype(float), None, of.OpStatus.BAD_ARGUMENTS),
        ("pairwise_transform", None, None, of.OpStatus.BAD_INPUT),
        ("broadcast", X[0], 0, of.OpStatus.BAD_SHAPE),
        ("broadcast", X[0], 2, of.OpStatus.VALIDATION),
        ("scalar", X[0], 1, of.OpStatus.BAD_LENGTH),
        ("scalar", None, None, of.OpStatus.BAD_INPUT),
    ],
)
def test_a_y_that_does_not_fit(family, y, dimensions, status):
    with pytest.raises(of.OpError) as raised:
        legacy(family, "Add", X, y, dimensions=dimensions)
    assert raised.value.status == status
