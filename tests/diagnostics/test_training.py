"""Panic and listeners in gradients and `fit`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opfuse as of
from opfuse.training import Adam, Sgd
from tests.diagnostics.ears import Ears
from tests.support.counting import counting
from tests.support.models import FIXTURE_CASES

TRAINING, VALIDATION = of.Operation.TRAINING, of.Operation.TRAINING_VALIDATION
BATCH = {"x": np.float32([1, 4])}


@pytest.fixture
def graph(s):
    """The loss is sum(sqrt(w * x)), whose slope is infinite at 0."""
    product = s.op("multiply", s.variable("w", [1, 1]), s.placeholder("x"), name="product")
    s.model.loss_variables = [s.op("sqrt", product, name="root")]
    s.op("neg", "w", name="aside")
    return s.graph()


def culprit(function, *arguments, **options):
    with pytest.raises(of.PanicError) as raised, of.panic():
        function(*arguments, **options)
    return raised.value.op, raised.value.role, raised.value.location


def test_panic_in_a_backward_op_leaves_the_last_good_step(graph):
    bad = {"x": np.float32([0, 4])}
    assert culprit(graph.gradients, bad) == ("sqrt_bp", "output", "root")
    assert culprit(graph.fit, [BATCH, bad], config=Sgd(0.1)) == ("sqrt_bp", "output", "root")
    assert_allclose(graph.variables["w"], [0.95, 0.9])
    assert graph.training_config.iteration == 1


def test_panic_in_an_updaters_state_that_the_update_hides(s):
    s.model.loss_variables = [s.op("multiply", s.variable("w", [1, 1]), 1e30)]
    assert culprit(s.graph().fit, {}, config=Adam()) == ("adam_updater", "output", "w")


def test_panic_inside_a_loop_that_is_differentiated(s):
    def body(i, v):
        return [s.op("tanh", s.op("exp", s.op("multiply", v, "x"), name="grown"))]

    s.placeholder("x")
    s.model.loss_variables = s.repeat(2, body, [s.variable("w", [1, 1])])
    graph = s.graph()
    expected = graph.gradients(BATCH)["w"]
    with of.panic():
        assert_allclose(graph.gradients(BATCH, listeners=[ears := Ears()])["w"], expected, 1e-5)
    assert ears.heard("op").count("exp") == 2 and "while_loop_bp" in ears.heard("op")
    assert culprit(graph.gradients, {"x": np.float32([1, 100])}) == ("exp", "output", "grown")


@pytest.mark.parametrize("name", ["train_adam", "train_l1_l2"])
def test_recorded_training_is_the_same_when_watched(name):
    case = FIXTURE_CASES[name]
    graph, batches = case.load(), case.batches()
    with counting() as counts, of.panic():
        graph.fit(batches)
    case.assert_matches(graph.variables, "trained")
    assert counts.launches == len(batches)
    graph, validator = case.load(), of.listeners.NonInplaceValidationListener()
    graph.fit(batches, listeners=[validator])
    case.assert_matches(graph.variables, "trained")
    assert validator.passes and not validator.failures


@pytest.mark.parametrize("name", ["lstm", "convolutional", "attention"])
def test_recorded_gradients_are_the_same_under_panic(name):
    case = FIXTURE_CASES[name]
    graph, feeds = case.load(), case.arrays("gradient_inputs")
    with counting() as counts, of.panic():
        case.assert_matches(graph.gradients(feeds), "gradients")
    assert counts.launches == 1


class Coach(Ears):
    def __init__(self, stop_at=None, **interests):
        super().__init__(**interests)
        self.stop_at = stop_at

    def note(self, callback, *details):
        self.log.append((callback, *details))
        return of.ListenerResponse.STOP if callback == self.stop_at else None

    def epoch_start(self, graph, at):
        self.note("epoch_start", at.epoch)

    def iteration_start(self, graph, at, batch, etl_ms):
        self.note("iteration_start", at.iteration, batch is BATCH and etl_ms >= 0)

    def pre_update(self, graph, at, variable, update):
        self.note("pre_update", variable)

    def iteration_done(self, graph, at, batch, loss):
        self.note("iteration_done", at.iteration, round(loss, 2))

    def epoch_end(self, graph, at, loss_curve, ms):
        return self.note("epoch_end", at.epoch, len(loss_curve))

    def validation_done(self, graph, at, ms):
        return self.note("validation_done", at.epoch)


def test_order_of_callbacks_in_fit(graph):
    coach = Coach(ops=["sqrt"])
    graph.fit([BATCH], 2, Sgd(0.1), validation=BATCH, listeners=[coach])
    forward = [("pre", "sqrt"), ("op", "sqrt"), ("array", "root")]
    backward = [("pre", "sqrt_bp"), ("op", "sqrt_bp"), ("array", "sqrt_bp:0")]

    def epoch(number, loss):
        return [
            *[("epoch_start", number), ("iteration_start", number, True), *forward, *backward],
            *[("pre_update", "w"), ("iteration_done", number, loss)],
            *[("epoch_end", number, number + 1), *forward, ("validation_done", number)],
        ]

    assert coach.log == [("start", TRAINING), *epoch(0, 3), *epoch(1, 2.87), ("end", TRAINING)]
    assert [at.operation for at in coach.ats[:3]] == [TRAINING, TRAINING, VALIDATION]


@pytest.mark.parametrize("callback", ["epoch_end", "validation_done"])
def test_listener_stops_the_training(graph, callback):
    coach = Coach(callback, ops=[])
    assert len(graph.fit([BATCH], 5, Sgd(0.1), BATCH, [coach])) == 1
    assert [entry[0] for entry in coach.log[-2:]] == [callback, "end"]


def test_listener_of_training_alone_hears_no_validation(graph):
    coach = Coach(ops=["sqrt"])
    coach.is_active = lambda operation: operation is TRAINING
    graph.fit([BATCH], 1, Sgd(0.1), BATCH, [coach])
    assert coach.heard("op") == ["sqrt", "sqrt_bp"]


def test_change_to_an_update_takes_effect(graph):
    class Freezing(of.Listener):
        def pre_update(self, graph, at, variable, update):
            update[0] = 0
            update *= 2

    graph.fit(BATCH, config=Sgd(0.1), listeners=[Freezing()])
    assert_allclose(graph.variables["w"], [1, 0.8])


def test_required_variables_are_computed_in_fit_from_that_steps_weights(graph):
    with of.listen(ears := Ears(variables=["aside", "product"])):
        graph.fit([BATCH] * 2, config=Sgd(0.1))
    assert ears.heard("array") == ["product", "aside"] * 2
    assert_allclose(ears.arrays["aside"], [[-1, -1], [-0.95, -0.9]])


def test_listener_of_no_ops_leaves_a_step_one_launch(graph):
    class Watching(of.Listener):
        def iteration_done(self, graph, at, batch, loss):
            weights.append(np.asarray(graph.variables["w"]))

    weights = []
    with counting() as counts:
        graph.fit([BATCH] * 3, config=Sgd(0.1), listeners=[Watching()])
    assert counts.launches == 3
    assert_allclose(weights[0], [0.95, 0.9])
    assert_array_equal(weights[2], graph.variables["w"])
