"""TensorFlow's example graphs, imported by real ND4J, against TensorFlow's results."""

import numpy as np
import pytest

import opfuse as of
from tests.nd4j import tf_corpus
from tests.nd4j.tf_corpus_gaps import GAPS
from tests.support.shared import needs_shared

pytestmark = [pytest.mark.nd4j, needs_shared]

_SHARDS = 16


@pytest.fixture(scope="module")
def sound():
    """The cases that ND4J gets right, if need be once its own loader is repaired."""
    return [status.case for status in tf_corpus.convert_all() if status.matches_if_repaired]


def failure(case):
    folder = tf_corpus.case_folder(case)
    feeds, expected = (dict(np.load(folder / name)) for name in ("inputs.npz", "expected.npz"))
    try:
        return tf_corpus.mismatch(case, of.load(folder / "model.fb").run(feeds, expected), expected)
    except (of.OpError, of.FormatError) as error:
        return str(error)


@pytest.mark.parametrize("shard", range(_SHARDS))
def test_graphs_give_tensorflows_results(sound, shard):
    cases = sound[shard::_SHARDS]
    failures = {case: reason for case in cases if (reason := failure(case))}
    assert cases
    assert failures.keys() == GAPS.keys() & set(cases), failures


def test_gaps_are_under_one_percent(sound):
    assert GAPS.keys() <= set(sound)
    assert len(GAPS) <= len(sound) // 100
