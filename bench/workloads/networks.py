"""Networks, each written once against the layers that every peer provides as `nn`.

Images are NCHW, and kernels are height, width, in, out, as in SameDiff.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import opfuse as of

SHARED_MODELS = Path(__file__).resolve().parents[3] / "shared" / "models"


@dataclass(frozen=True)
class Network:
    """A SameDiff file with placeholders "in" and "label" and output "out", and the same by hand."""

    name: str
    path: Path
    forward: Callable  # of `nn`, the weights by name and the input
    input_shape: tuple[int, ...]
    classes: int
    training: bool = False
    panic: bool = False

    def weights(self):
        return {name: np.array(x) for name, x in of.load(self.path).variables.items()}

    def feeds(self):
        rng = np.random.default_rng(0)
        feeds = {"in": rng.uniform(0, 1, self.input_shape).astype(np.float32)}
        labels = np.eye(self.classes, dtype=np.float32)[
            rng.integers(self.classes, size=len(feeds["in"]))
        ]
        return feeds | ({"label": labels} if self.training else {})


def mlp(nn, w, x):
    return nn.softmax(nn.dense(nn.relu(nn.dense(x, w["w0"], w["b0"])), w["w1"], w["b1"]))


def lenet(nn, w, x):
    x = nn.max_pool(nn.relu(nn.conv(x.reshape(-1, 1, 28, 28), w["w0"], w["b0"])))
    x = nn.max_pool(nn.relu(nn.conv(x, w["w2"], w["b2"])))
    x = nn.relu(nn.dense(x.reshape(-1, 800), w["w4"], w["b4"]))
    return nn.softmax(nn.dense(x, w["w5"], w["b5"]))


def peephole_lstm(nn, w, x):
    """The file has one time step, and its stored states have ten equal rows."""
    h, c = w["yLast"][:1], w["cLast"][:1]
    peep_in, peep_forget, peep_out = (w["inputPeepholeWeights"][k : k + 7] for k in (0, 7, 14))
    z = nn.dense(x[:, 0], w["weights"], w["bias"]) + h @ w["rWeights"]
    z_in, z_forget, z_cell, z_out = (z[:, k : k + 7] for k in (0, 7, 14, 21))
    c = nn.sigmoid(z_forget + c * peep_forget) * c + nn.sigmoid(z_in + c * peep_in) * nn.tanh(
        z_cell
    )
    h = nn.sigmoid(z_out + c * peep_out) * nn.tanh(c)
    return nn.softmax(nn.dense(h, w["w1"], w["b1"]))


_SHARED = (
    ("MLP", "MLPMoonSD", mlp, (2,), 2),
    ("LeNet", "LenetMnistSD", lenet, (784,), 10),
    ("LSTM", "RnnCsvSequenceClassification1", peephole_lstm, (1, 60), 6),
)


def models(scale):
    if not SHARED_MODELS.is_dir():
        print("skipped: the models, since ../shared is absent")
        return
    for label, folder, forward, shape, classes in _SHARED:
        path = next((SHARED_MODELS / folder).glob("*.zip"))
        # ND4J runs the LSTM only at the batch size of its stored states.
        for batch in (1, 10, 64) if label == "LSTM" else (1, 64):
            yield Network(f"{label}, batch {batch}", path, forward, (batch, *shape), classes)
