"""The signs of singular vectors, which no independent reference can give."""

import pytest

from tests.support.records import Draw, Sample
from tests.support.tolerances import ND4J_FLOOR, assert_close

pytestmark = pytest.mark.nd4j


@pytest.mark.parametrize("full", [0, 1])
@pytest.mark.parametrize("shape", [(4, 5, 5), (2, 11, 10), (3, 3, 7), (20, 4)], ids=str)
def test_small_matrices_have_the_same_vectors(nd4j, shape, full):
    sample = Sample([Draw("float64")(*shape)], [full, 1, 16])
    theirs = nd4j.execute("svd", sample.inputs, sample.iargs)
    for ours, other in zip(sample.execute("svd"), theirs, strict=True):
        assert_close(ours, other, ND4J_FLOOR)
