"""Train one model on the devices of several processes, and have only the first of them save it.

Start it once on each host, with that host's number:

    python examples/train_on_hosts.py --coordinator HOST:PORT --processes 2 --process 0

With no options it trains on the devices of one process.
"""

import argparse
from pathlib import Path

import jax
import numpy as np

import opfuse as of

MODEL = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "dense" / "model.fb"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
parser.add_argument("--processes", type=int, default=1)
parser.add_argument("--process", type=int, default=0, help="the number of this one")
parser.add_argument("--timeout", type=int, default=60, help="seconds to wait for another process")
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--save", default="trained.fb", help="replaced after each epoch")
options = parser.parse_args()

if options.coordinator:  # before anything uses a device
    jax.distributed.initialize(
        options.coordinator,
        options.processes,
        options.process,
        coordinator_bind_address=options.coordinator,
        cluster_detection_method="deactivate",
        heartbeat_timeout_seconds=options.timeout,
        shutdown_timeout_seconds=options.timeout,
    )

# Every process has the same batches, and sends its own rows of each to its own devices.
features = np.random.default_rng(0).normal(size=(8, 64, 4)).astype(np.float32)
labels = np.eye(3, dtype=np.float32)[features[..., :3].argmax(axis=-1)]
batches = [{"in": x, "label": y} for x, y in zip(features, labels, strict=True)]

graph = of.load(MODEL, device=jax.make_mesh((jax.device_count(),), ("data",)))
graph.training_config = of.training.Adam(0.01)
for epoch in range(options.epochs):
    (loss,) = graph.fit(batches)
    if jax.process_index() == 0:
        graph.save(options.save)  # the file is replaced whole or not at all
        print(f"epoch {epoch + 1} on {jax.device_count()} device(s): loss {loss:.4f}", flush=True)
