"""Array files go both ways between opfuse and real ND4J."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of
from opfuse_lowering.dtypes import ANY

pytestmark = pytest.mark.nd4j

X = np.arange(6).reshape(2, 3)


@pytest.mark.parametrize("dtype", sorted(ANY, key=str), ids=str)
@pytest.mark.parametrize("array", [X, X.T, np.array(1), X[:0]], ids=["C", "F", "scalar", "empty"])
def test_each_reads_what_the_other_writes(nd4j, tmp_path, dtype, array):
    array = array.astype(dtype)
    of.write_array(tmp_path / "ours.bin", array)
    assert_array_equal(nd4j.read_array(tmp_path / "ours.bin"), array, strict=True)
    nd4j.write_array(tmp_path / "theirs.bin", array)
    assert_array_equal(of.read_array(tmp_path / "theirs.bin"), array, strict=True)
