"""Score a data set with a SameDiff classifier, fine-tune it, and save it for Java."""

import tempfile
from pathlib import Path

import numpy as np

import opfuse as of
from opfuse.cli.main import main as opfuse_command

model = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "dense" / "model.fb"
features = np.random.default_rng(0).normal(size=(300, 4))  # float64 is cast for the placeholder
classes = features[:, :3].argmax(axis=1)

with tempfile.TemporaryDirectory() as scratch:
    data, scores, tuned = (f"{scratch}/{name}" for name in ("data.npy", "scores.npy", "tuned.fb"))
    np.save(data, features)

    def accuracy(path):
        """As `opfuse run MODEL --feed data.npy --output out --save scores.npy` does in a shell."""
        opfuse_command(["run", str(path), "--feed", data, "--output", "out", "--save", scores])
        return (np.load(scores).argmax(axis=1) == classes).mean()

    graph = of.load(model)
    rows = {"in": features, "label": np.eye(3)[classes]}
    graph.fit(rows, batch_size=30, epochs=20, config=of.training.Adam(0.05))
    graph.save(tuned)  # in Java: SameDiff.load(new File("tuned.fb"), true)

    before, after = accuracy(model), accuracy(tuned)
    print(f"accuracy {before:.0%} before, {after:.0%} after")
    assert after > 0.9 > before
