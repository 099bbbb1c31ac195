"""Files that real ND4J wrote give the results that it gave."""

import jax
import numpy as np
import pytest

import opfuse as of
from tests.support.models import FIXTURE_CASES, SHARED_CASES
from tests.support.shared import needs_shared

CASES = FIXTURE_CASES | SHARED_CASES
UNTRACEABLE = {"dtype_string", "non2d_0A"}  # one gives strings, and the other is fed a shape
NETWORKS = ("LenetMnistSD", "MLPMoonSD", "RnnCsvSequenceClassification1")


@pytest.mark.parametrize("name", CASES)
def test_run_gives_the_recorded_outputs_in_one_launch(name):
    case = CASES[name]
    graph, feeds, outputs = case.load(), case.arrays("inputs"), list(case.arrays("expected"))
    case.assert_matches(graph.run(feeds, outputs))
    before = of.stats()
    case.assert_matches(graph.run(feeds, outputs))
    assert of.stats().compiles == before.compiles
    assert of.stats().launches - before.launches <= 1


@pytest.mark.sweep
@pytest.mark.parametrize("name", sorted(CASES.keys() - UNTRACEABLE))
def test_function_gives_the_recorded_outputs_under_jit(name):
    case = CASES[name]
    graph = case.load()
    function = jax.jit(graph.function(list(case.arrays("expected"))))
    with jax.enable_x64(True):
        case.assert_matches(function(graph.variables, case.arrays("inputs")))


@needs_shared
@pytest.mark.parametrize("name", NETWORKS)
def test_networks_take_any_batch_size(name):
    case = CASES[name]
    graph, features, expected = case.load(), case.arrays("inputs")["in"], case.arrays("expected")
    for size in (1, 37):
        rows = np.arange(size) % len(features)
        result = graph.run({"in": features[rows]})["out"]
        np.testing.assert_allclose(result, expected["out"][rows], rtol=1e-4, atol=1e-5)
