"""Load and run a file of the most nodes allowed, under caps on memory and time. For Linux."""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import opfuse as of
from bench.scaling import measure
from bench.timing import duration
from opfuse.formats.schema import MAX_NODES

CAPS = {resource.RLIMIT_DATA: 4 << 30, resource.RLIMIT_CPU: 900}


def save(path):
    graph = of.Graph()
    total = one = graph.placeholder("one", ())
    for _ in range(MAX_NODES):
        total = total + one
    total.named("total")
    graph.save(path)


def load_and_run(path):
    for kind, cap in CAPS.items():
        resource.setrlimit(kind, (cap, cap))
    assert of.load(path).run({"one": 1}, ["total"])["total"] == MAX_NODES + 1


if __name__ == "__main__":
    # An executor raises if a cap kills its worker, where a Pool would wait for ever.
    spawning = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as pool,
    ):
        for work in (save, load_and_run):
            seconds, peak = pool.submit(measure, work, Path(folder) / "model.fb").result()
            print(f"{work.__name__:16}{duration(seconds):>12}{peak:8.0f} MB", flush=True)
