"""The particulars of the ops that pick by a mask."""

import numpy as np
from numpy.testing import assert_array_equal

import opfuse as of


def test_where_lists_every_nonzero_element():
    assert_array_equal(of.ops.Where([0, 3, 0, 8]), [[1], [3]], strict=True)
    assert_array_equal(of.ops.Where([0, np.nan, -0.0]), [[1]], strict=True)


def test_the_mask_is_not_inverted():
    mask = [True, False, True]
    assert_array_equal(of.ops.where_np(mask, [1, 2, 3], 9), [9, 2, 9])
    assert_array_equal(of.ops.put_where([1, 2, 3], 9, mask), [9, 2, 9])
    assert_array_equal(of.ops.select(mask, [9, 9, 9], [1, 2, 3]), [9, 2, 9])


def test_where_np_takes_the_values_in_turn():
    assert_array_equal(of.ops.where_np([False, True, True], [1, 2, 3], [7, 8, 9]), [1, 7, 8])
