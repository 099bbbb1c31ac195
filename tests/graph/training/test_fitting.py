import io
import signal
import sys
import threading

import numpy as np
import pytest

import opfuse as of
from opfuse import training
from opfuse.graph.training import trainer
from tests.support import networks
from tests.support.counting import counting
from tests.support.networks import assert_same, weights_of

ADAM = training.Adam(0.05)
UPDATERS = "Sgd NoOp Nesterovs AdaGrad RmsProp AdaDelta Adam Nadam AdaMax AMSGrad AdaBelief"
BATCHES = [net.batch() for net in [networks.perceptron()] * 3]


@pytest.fixture
def graph():
    return networks.perceptron().graph


def trained(batches, epochs=1, config=ADAM):
    graph = networks.perceptron().graph
    graph.fit(batches, epochs, config)
    return weights_of(graph)


def after_each_launch(monkeypatch, action):
    """Call `action` with each step's arrays, before the step's results are stored."""
    launch = trainer.launch

    def launching(program, arrays, *others):
        outcome = launch(program, arrays, *others)
        action(arrays)
        return outcome

    monkeypatch.setattr(trainer, "launch", launching)


def test_the_curve_has_each_epoch_step_and_validation(graph):
    first = float(graph.run(BATCHES[0], "loss")["loss"])
    curve = graph.fit(BATCHES[:2], 20, ADAM, validation=BATCHES[2:])
    assert (len(curve), len(curve.steps), len(curve.validation)) == (20, 40, 20)
    assert curve.steps[0] == pytest.approx(first)
    assert curve[3] == pytest.approx(np.mean(curve.steps[6:8]))
    assert curve[-1] < curve[0] / 2
    assert curve.validation[-1] == pytest.approx(float(graph.run(BATCHES[2], "loss")["loss"]))
    assert (graph.training_config.iteration, graph.training_config.epoch) == (40, 20)


def test_a_batch_size_cuts_one_feed_dict_in_order(graph):
    rows = {name: np.concatenate([batch[name] for batch in BATCHES])[:-1] for name in BATCHES[0]}
    batches = [*BATCHES[:2], {name: data[:-1] for name, data in BATCHES[2].items()}]
    size = len(next(iter(BATCHES[0].values())))
    curve = graph.fit(rows, 2, ADAM, validation=rows, batch_size=size)
    assert_same(weights_of(graph), trained(batches, 2))
    losses = [float(graph.run(batch, "loss")["loss"]) for batch in batches]
    assert curve.validation[-1] == pytest.approx(np.mean(losses))


@pytest.mark.parametrize(
    ("batches", "size", "message"),
    [
        (BATCHES, 2, "batch_size: it cuts up one feed dict"),
        (BATCHES[0], 0, "batch_size: expected 1 or more"),
        ({"a": np.ones(3), "b": np.ones(4)}, 2, "one number of rows, got {'a': 3, 'b': 4}"),
    ],
)
def test_what_cannot_be_cut_is_refused(graph, batches, size, message):
    with pytest.raises(of.OpError, match=message):
        graph.fit(batches, config=ADAM, batch_size=size)


def test_a_panic_gives_the_iteration_and_the_line_that_built_the_node():
    graph = of.Graph()
    x = graph.placeholder("x", (1,))
    graph.loss_variables = of.ops.log(x * graph.variable("w", [1.0]))
    good, bad = {"x": [1.0]}, {"x": [-1.0]}
    graph.fit([good] * 3, config=ADAM)
    for run in (lambda x: graph.run(x, "log"), graph.gradients, lambda x: graph.fit([good, x])):
        with pytest.raises(of.PanicError) as raised, of.panic():
            run(bad)
        assert raised.match(r"built at .*test_fitting.py:\d+: graph.loss_variables = of.ops.log")
    assert raised.match("iteration 4: batch 1 of epoch 1")


@pytest.mark.parametrize("name", UPDATERS.split())
def test_saved_and_resumed_training_equals_training_straight_through(name, graph, tmp_path):
    decay = training.WeightDecay(training.Exponential(0.1, 0.5, by="epoch"))
    config = of.TrainingConfig(getattr(training, name)(), [training.L1(0.01), decay])
    graph.fit(BATCHES, 1, config)
    graph.save(tmp_path / "model.fb")
    resumed = of.load(tmp_path / "model.fb")
    resumed.fit(BATCHES, 2)
    assert_same(weights_of(resumed), trained(BATCHES, 3, config))


def test_a_new_learning_rate_compiles_nothing_and_keeps_the_state(graph):
    graph.fit(BATCHES, config=training.Adam(0.1))
    with counting() as counts:
        graph.fit(BATCHES, config=training.Adam(training.Fixed(0.01)))
    assert (counts.launches, counts.compiles) == (3, 0)
    straight = trained(BATCHES, 2, training.Adam(training.Piecewise({0: 0.1, 3: 0.01})))
    assert_same(weights_of(graph), straight)


def test_another_kind_of_updater_starts_afresh(graph):
    graph.fit(BATCHES, config=training.Nesterovs(0.0))
    graph.fit(BATCHES, config=ADAM)
    assert_same(weights_of(graph), trained(BATCHES))


def test_a_config_given_again_does_not_turn_back_the_counts(graph):
    config = of.TrainingConfig(ADAM, iteration=0, epoch=0)
    for _ in range(2):
        graph.fit(BATCHES, config=config)
    assert_same(weights_of(graph), trained(BATCHES, 2))


def test_weights_and_state_are_donated(graph, monkeypatch):
    donated = []
    after_each_launch(
        monkeypatch, lambda arrays: donated.append([x.is_deleted() for x in arrays[:12]])
    )
    graph.fit(BATCHES, config=ADAM)
    assert np.all(donated)


def test_arrays_that_were_read_outlive_training_and_runs_see_each_step(graph):
    read, losses = [], []

    def batches():
        for batch in BATCHES:
            read.append((dict(graph.variables), weights_of(graph), graph.function("loss")))
            losses.append(float(graph.run(batch, "loss")["loss"]))
            yield batch

    curve = graph.fit(batches(), config=ADAM)
    assert curve.steps == pytest.approx(losses)
    for (arrays, copies, function), batch, loss in zip(read, BATCHES, losses, strict=True):
        assert_same(arrays, copies)
        assert function({}, batch)["loss"] == pytest.approx(loss)
    assert_same(weights_of(graph), trained(BATCHES))


def test_an_assignment_between_fits_is_trained_on(graph):
    initial = weights_of(graph)
    graph.fit(BATCHES, config=training.Sgd(0.1))
    graph.variables = initial
    graph.fit(BATCHES)
    assert_same(weights_of(graph), trained(BATCHES, 1, training.Sgd(0.1)))


def test_another_thread_may_run_the_graph_meanwhile(graph):
    worker = threading.Thread(target=graph.fit, args=(BATCHES, 100, ADAM))
    worker.start()
    while worker.is_alive():
        assert np.isfinite(graph.run(BATCHES[0], "loss")["loss"])
    assert_same(weights_of(graph), trained(BATCHES, 100))


def test_a_loader_may_reuse_its_buffers(graph):
    batches = [net.batch(4096) for net in [networks.perceptron()] * 4]

    def reusing():
        buffers = {name: np.empty_like(x) for name, x in batches[0].items()}
        for batch in batches:
            for name, buffer in buffers.items():
                buffer[...] = batch[name]
            yield buffers

    graph.fit(reusing(), config=ADAM)
    assert_same(weights_of(graph), trained(batches))


def test_ctrl_c_in_a_launch_waits_for_its_step(graph, monkeypatch):
    graph.fit(BATCHES[0], config=ADAM)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        after_each_launch(patch, lambda arrays: signal.raise_signal(signal.SIGINT))
        graph.fit(BATCHES[1:])
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert graph.training_config.iteration == 2
    graph.fit(BATCHES[2])
    assert_same(weights_of(graph), trained(BATCHES))


def test_a_launch_that_loses_its_inputs_leaves_the_model_as_last_read(graph, monkeypatch):
    graph.fit(BATCHES[0], config=ADAM)
    weights_of(graph)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        after_each_launch(patch, lambda arrays: 1 / 0)
        graph.fit(BATCHES[1:])
    graph.fit(BATCHES[1:])
    assert_same(weights_of(graph), trained(BATCHES))


def test_a_step_that_fails_a_check_changes_nothing():
    graph = of.Graph()
    table = graph.variable("table", np.ones(4, "f4"))
    graph.loss_variables = table[graph.placeholder("ids", (1,), "int32")]
    with pytest.raises(of.OpError, match=r"gather.*out of range"):
        graph.fit([{"ids": [i]} for i in (0, 1, 1, 9, 2)], config=training.Sgd(0.25))
    assert np.asarray(graph.variables["table"]).tolist() == [0.75, 0.5, 1, 1]
    assert graph.training_config.iteration == 3


@pytest.mark.parametrize(
    ("bad", "error"),
    [({"x": np.ones((4, 9))}, of.OpError), ({"x": np.full((4, 4), np.nan)}, of.PanicError)],
)
def test_a_bad_batch_leaves_the_steps_before_it(bad, error, graph):
    with pytest.raises(error), of.panic():
        graph.fit([*BATCHES[:2], BATCHES[2] | bad], config=ADAM)
    assert_same(weights_of(graph), trained(BATCHES[:2]), 1e-5, 1e-7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"batches": iter(BATCHES), "epochs": 2}, "batches: an iterator can be read only once"),
        ({"validation": iter(BATCHES), "epochs": 2}, "validation: an iterator"),
        ({"batches": []}, "none in epoch 1"),
        ({"batches": 3}, "expected feed dicts"),
        ({"batches": [(1, 2)]}, "expected a mapping"),
        ({"batches": [{"x": BATCHES[0]["x"]}]}, "need a feed for 'labels'"),
        ({"epochs": 1.5}, "epochs: expected a count"),
        ({"config": None}, "config: the graph has none"),
    ],
)
def test_refusals_come_before_any_step(arguments, message, graph):
    before = weights_of(graph)
    with pytest.raises(of.OpError, match=message):
        graph.fit(**{"batches": BATCHES, "config": ADAM, **arguments})
    assert_same(weights_of(graph), before)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_only_the_variables_of_the_loss_are_trained_each_in_its_dtype(dtype):
    graph = of.Graph()
    graph.variable("idle", [1.0])
    graph.loss_variables = graph.variable("w", [1.0], dtype) * 3
    graph.fit({}, config=of.TrainingConfig(training.Adam(0.25), training.WeightDecay(1.0)))
    assert graph.variables["w"].dtype == dtype
    assert [float(x[0]) for x in weights_of(graph).values()] == pytest.approx([1, 0.5])


@pytest.mark.parametrize("is_terminal", [False, True])
def test_the_progress_bar_shows_on_a_terminal_only(is_terminal, graph, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    graph.fit(BATCHES, 2, ADAM)
    shown = stream.getvalue()
    assert (
        all(part in shown for part in ("epoch 2/2", "6/6", "loss=")) if is_terminal else not shown
    )
