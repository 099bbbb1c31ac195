"""Find the op that makes a training run go NaN."""

import numpy as np

import opfuse as of

graph = of.Graph()
x, label = graph.placeholder("x", (None, 2)), graph.placeholder("label", (None, 2))
weights = graph.variable("weights", [[0.5, -0.5], [-0.5, 0.5]])
probabilities = of.ops.softmax(x @ weights)
graph.loss_variables = -(label * of.ops.log(probabilities)).mean()  # the fault: log(0)

rng = np.random.default_rng(0)
batches = [
    {"x": rng.normal(0, scale, (8, 2)), "label": np.eye(2)[[0, 1] * 4]} for scale in (1, 500)
]

try:
    with of.panic():
        graph.fit(batches, config=of.training.Sgd(0.1))
except of.PanicError as error:
    print(error, *error.__notes__, sep="\n")  # as a traceback would
    assert error.op == "log"
else:
    raise SystemExit("expected a panic")

print("the weights are still those of the last good step:", graph.variables["weights"].ravel())
assert np.isfinite(graph.variables["weights"]).all()
