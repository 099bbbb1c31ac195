"""The updaters over several steps, as training uses them."""

import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from tests.support.tolerances import assert_close

GRADIENTS = np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "states", "peer"),
    [
        ("adam_updater", 2, lambda optax: optax.adam(0.1)),
        ("ada_max_updater", 2, lambda optax: optax.adamax(0.1)),
        ("adabelief_updater", 2, lambda optax: optax.adabelief(0.1)),
        ("nesterovs_updater", 1, lambda optax: optax.sgd(0.1, 0.9, nesterov=True)),
        ("rms_prop_updater", 1, lambda optax: optax.rmsprop(0.1, 0.95, eps_in_sqrt=False)),
    ],
)
def test_steps_agree_with_optax(name, states, peer):
    optimizer = peer(pytest.importorskip("optax"))
    theirs, ours = optimizer.init(jnp.zeros(5, np.float32)), [np.zeros(5, np.float32)] * states
    for iteration, gradient in enumerate(GRADIENTS):
        counted = {"iteration": iteration} if states == 2 else {}
        update, *ours = getattr(of.ops, name)(gradient, *ours, learning_rate=0.1, **counted)
        expected, theirs = optimizer.update(jnp.asarray(gradient), theirs)
        assert_close(update, -expected)


def test_a_schedule_compiles_nothing_and_states_update_in_place():
    mean_square, mean = (of.array(np.zeros(5, np.float32)) for _ in range(2))
    compiles = []
    for iteration, gradient in enumerate(GRADIENTS):
        targs = [0.1 / (iteration + 1), 0.5, 0.999, 1e-8]
        inputs = [of.array(gradient), mean_square, mean]
        with of.eager():
            of.execute("adam_updater", inputs, [iteration], targs, in_place=True)
        compiles.append(of.stats().compiles)
    assert compiles[1] == compiles[-1]
    assert_close(mean, 0.5 ** np.arange(4, 0, -1) @ GRADIENTS)


@pytest.mark.parametrize("name", ["adam_updater", "ada_max_updater", "nadam_updater"])
def test_a_zero_gradient_in_half_precision_gives_a_zero_update(name):
    update, *_ = getattr(of.ops, name)(*[np.zeros(3, np.float16)] * 3)
    assert np.asarray(update).tolist() == [0, 0, 0]
