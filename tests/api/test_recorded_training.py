"""Gradients and trained weights are those that real ND4J recorded."""

import pytest

import opfuse as of
from tests.support.counting import counting
from tests.support.models import FIXTURE_CASES, SHARED_CASES

CASES = FIXTURE_CASES | SHARED_CASES


def having(arrays):
    return [name for name, case in CASES.items() if (case.folder / f"{arrays}.npz").exists()]


@pytest.mark.parametrize("name", having("gradients"))
def test_gradients_match_in_one_launch(name):
    case = CASES[name]
    graph, feeds = case.load(), case.arrays("gradient_inputs")
    case.assert_matches(graph.gradients(feeds), "gradients")
    with counting() as counts:
        graph.gradients(feeds)
    assert (counts.launches, counts.compiles) == (1, 0)


@pytest.mark.parametrize("name", having("trained"))
def test_trained_weights_match_in_one_launch_a_step(name):
    case = CASES[name]
    graph, batches = case.load(), case.batches()
    graph.fit(batches)
    case.assert_matches(graph.variables, "trained")
    with counting() as counts:
        graph.fit(batches)
    assert (counts.launches, counts.compiles) == (len(batches), 0)


@pytest.mark.parametrize("name", having("trained"))
def test_config_gives_back_the_json_that_it_was_read_from(name):
    data = CASES[name].load().model.training_config
    assert of.TrainingConfig.from_json(data).to_json() == data
