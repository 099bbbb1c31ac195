"""Each op's record, run through opfuse and through real ND4J."""

import pytest

import opfuse as of
from tests.nd4j.oracle import Nd4jCrash, Nd4jRefusal
from tests.records import RECORDS
from tests.support.differences import DIFFERENCES
from tests.support.legacy_calls import PLACES, legacy_calls, record_of
from tests.support.records import Draw
from tests.support.tolerances import ND4J_FLOOR, assert_close

pytestmark = pytest.mark.nd4j

DECLARABLE = sorted(name for name, record in RECORDS.items() if record.op.declarable)
DTYPES = ("float32", "float64", "int32", "int64", "bool")


def differs(name, dtype, family="declarable"):
    return any(difference.covers(name, dtype, family) for difference in DIFFERENCES)


def assert_agree(record, ours, theirs):
    assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in theirs]
    if record.reference:  # a random op has none, and its stream is not ND4J's
        for mine, other in zip(ours, theirs, strict=True):
            assert_close(mine, other, max(record.tolerance, ND4J_FLOOR))


@pytest.mark.parametrize("name", DECLARABLE)
def test_results_agree(nd4j, name):
    record = RECORDS[name]
    dtypes = [d for d in record.dtypes if d in (record.dtypes[0], *DTYPES) and not differs(name, d)]
    if not dtypes:
        pytest.skip("a deliberate difference")
    for seed, dtype in enumerate(dtypes):
        samples = record.samples(Draw(dtype, n=3 + seed, seed=seed))
        for sample in samples if seed == 0 else samples[:1]:
            if not sample.nd4j_differs:
                theirs = nd4j.execute(name, *sample.arguments[:6])
                assert_agree(record, sample.execute(name), theirs)


@pytest.mark.parametrize("name", DECLARABLE)
def test_refusals_agree(nd4j, name):
    record = RECORDS[name]
    for sample in record.bad(Draw(record.dtypes[0])):
        if not (sample.nd4j_differs or differs(name, record.dtypes[0])):
            with pytest.raises(of.OpError):
                sample.execute(name)
            with pytest.raises((Nd4jRefusal, Nd4jCrash)):
                nd4j.execute(name, *sample.arguments[:6])


@pytest.mark.parametrize("place", PLACES, ids=lambda place: f"{place.family}.{place.name}")
def test_legacy_results_agree(nd4j, place):
    record = record_of(place)
    for call in legacy_calls(place):
        if differs(record.name, call.x.dtype.name, place.family):
            pytest.skip("a deliberate difference")
        theirs = nd4j.execute_legacy(place.family, place.number, call.x, call.y, **call.options)
        assert_agree(record, [call.execute()], [theirs])
