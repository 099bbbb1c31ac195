"""Per-example gradients of a graph with `jax.vmap`, which here expose a mislabelled example."""

import jax
import jax.numpy as jnp
import numpy as np

import opfuse as of

graph = of.Graph()
x, y = graph.placeholder("x", (None, 3)), graph.placeholder("y", (None, 1))
predictions = x @ graph.variable("w", np.zeros((3, 1), np.float32)) + graph.variable("b", [0.0])
graph.loss_variables = ((predictions - y) ** 2).mean().named("loss")

features = np.random.default_rng(0).normal(size=(64, 3)).astype(np.float32)
targets = features @ np.float32([[1], [-2], [0.5]])
targets[17] += 10
feeds = {"x": features, "y": targets}
graph.fit(feeds, epochs=100, config=of.training.Sgd(0.1))

forward = graph.function("loss")


def loss_of_one(variables, example):
    return forward(variables, {name: row[None] for name, row in example.items()})["loss"]


per_example = jax.jit(jax.vmap(jax.grad(loss_of_one), in_axes=(None, 0)))(graph.variables, feeds)
norms = jnp.sqrt(sum((each**2).reshape(len(each), -1).sum(1) for each in per_example.values()))
print("shapes:", {name: each.shape for name, each in per_example.items()})
print("the largest gradient is that of example", norms.argmax())

assert norms.argmax() == 17
for name, gradient in graph.gradients(feeds).items():
    np.testing.assert_allclose(per_example[name].mean(axis=0), gradient, atol=1e-5)
