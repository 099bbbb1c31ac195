"""Fine-tune the last layer of a saved SameDiff model with Optax, and save it for ND4J again."""

import tempfile
from pathlib import Path

import jax
import numpy as np
import optax

import opfuse as of

rng = np.random.default_rng(0)


def save_base_model(path: Path) -> None:
    """Stands in for a file that came from Java."""
    graph = of.Graph()
    x, labels = graph.placeholder("x", (None, 2)), graph.placeholder("labels", (None, 2))
    hidden = of.ops.tanh(x @ graph.variable("body", rng.normal(size=(2, 32)), "float32") + 0.5)
    logits = hidden @ graph.variable("head", np.zeros((32, 2)), "float32")
    of.ops.softmax(logits).named("out")
    graph.loss_variables = of.ops.softmax_cross_entropy_loss(logits, 1.0, labels).named("loss")
    graph.save(path)


points = rng.normal(size=(256, 2)).astype(np.float32)
is_inside = (points**2).sum(axis=1) < 1.4
feeds = {"x": points, "labels": np.eye(2, dtype=np.float32)[is_inside.astype(int)]}

with tempfile.TemporaryDirectory() as folder:
    base, tuned = Path(folder, "base.fb"), Path(folder, "tuned.fb")
    save_base_model(base)

    graph = of.load(base)
    forward = graph.function("loss")
    optimizer = optax.adamw(0.1)
    weights = {"head": graph.variables["head"]}  # those left out stay as they are
    state = optimizer.init(weights)

    @jax.jit
    def step(weights, state, feeds):
        loss, gradients = jax.value_and_grad(lambda w: forward(w, feeds)["loss"])(weights)
        updates, state = optimizer.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state, loss

    for iteration in range(201):
        weights, state, loss = step(weights, state, feeds)
        if iteration % 50 == 0:
            print(f"step {iteration}: loss {loss:.3f}")

    graph.variables.update(weights)
    graph.save(tuned)

    predicted = np.asarray(of.load(tuned).run({"x": points}, "out")["out"]).argmax(axis=1)
    accuracy = np.mean(predicted == is_inside)
    print(f"accuracy of the saved model: {accuracy:.0%}")
    assert accuracy > 0.9
