"""Run a model that ND4J saved, then fuse some array code."""

from pathlib import Path

import numpy as np

import opfuse as of

folder = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "convolutional"
graph = of.load(folder / "model.fb")
out = graph.run(dict(np.load(folder / "inputs.npz")), ["out"])["out"]
difference = abs(out - np.load(folder / "expected.npz")["out"]).max()
print(f"{graph}\npredicts classes {out.argmax(axis=1)}, within {difference:.0e} of ND4J's output")

x = of.ones((4096, 4096), "float32")
launches = of.stats().launches
x += 2
x *= 0.5
row_max = x.max(axis=1)
print(f"{of.stats().queued} ops queued give {row_max[0]}", end=" ")
print(f"in {of.stats().launches - launches} launch")
