"""Eight threads at once, from cold caches."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opfuse as of
from opfuse.graph.training.trainer import Trainer

THREADS = 8


def together(work):
    barrier, interval = threading.Barrier(THREADS), sys.getswitchinterval()

    def start(thread):
        barrier.wait()
        work(thread)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(start, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


@pytest.fixture
def graph(tmp_path):
    """Loaded from a file. With a and b of one sign, y is 2x or -2x."""
    g = of.Graph()
    x, n = g.placeholder("x", (None, 3)), g.placeholder("n", (), "int32")
    a, b = (g.variable(name, np.ones(3, "f4")) for name in "ab")
    y = (x * a + x * b).named("y")
    _, power = g.while_loop(lambda i, z: i < n, lambda i, z: (i + 1, z * 2), (0, y))
    g.cond(n > 2, lambda: -power, lambda: power + 0).named("flow")
    of.ops.unique(y.reshape(-1))[0].named("distinct")
    g.loss_variables = (y * y).sum().named("loss")
    g.save(tmp_path / "model.fb")
    return of.load(tmp_path / "model.fb")


def test_each_run_and_gradient_sees_the_variables_of_one_moment(graph):
    def work(thread):
        for step in range(30):
            x, n = np.full((1 + (thread + step) % 2, 3), thread + 1, "f4"), step % 5
            if thread < 2:
                graph.variables.update(dict.fromkeys("ab", np.full(3, (-1) ** step, "f4")))
            found = graph.run({"x": x, "n": n}, ["y", "flow"])
            assert_array_equal(np.abs(found["y"]), 2 * x)
            assert_array_equal(found["flow"], np.asarray(found["y"]) * 2**n * (-1) ** (n > 2))
            distinct = graph.run({"x": x}, "distinct")["distinct"]
            assert np.abs(np.asarray(distinct)).tolist() == [2 * thread + 2]
            slopes = graph.gradients({"x": x})
            assert_array_equal(slopes["a"], slopes["b"])
            assert_allclose(np.abs(np.asarray(slopes["a"])), 4 * (x * x).sum(0))

    together(work)


def test_a_step_of_training_cannot_come_between_reading_and_assigning(graph, monkeypatch):
    """It would start from the old weights, and then store them over the assignment."""
    feeds, publish = {"x": np.ones((1, 3), "f4")}, Trainer.publish
    graph.training_config = of.training.Sgd(0.0)
    worker = threading.Thread(target=graph.fit, args=(feeds,))

    def publish_then_let_a_step_run(trainer):
        publish(trainer)
        if worker.ident is None and sys._getframe(2).f_code.co_name == "assign":
            worker.start()
            worker.join(0.5)

    graph.fit(feeds)
    graph.variables["a"]
    monkeypatch.setattr(Trainer, "publish", publish_then_let_a_step_run)
    graph.fit(feeds)
    graph._session.assign({"a": of.array(np.full(3, 7, "f4")).jax()})
    worker.join()
    assert np.asarray(graph.variables["a"]).tolist() == [7, 7, 7]


def test_sync_does_not_trip_over_what_another_thread_donates():
    def work(thread):
        x = of.zeros(1 << 17, "float32")
        for _ in range(100):
            x += 1
            of.sync()
        assert np.asarray(x).min() == 100

    together(work)


def sort_from_every_thread():
    def work(thread):
        length, count = (60_000, 40) if thread % 2 else (600_000, 3)
        data = np.random.default_rng(thread).random(length, "f4")
        x = of.array(data)
        with of.eager():
            pending = [np.sort(x * 2) for _ in range(count)]
        for values in pending:
            assert_array_equal(values, np.sort(data) * 2)

    together(work)


def test_sorts_that_call_back_into_python_do_not_block_each_other():
    """In a process of its own, which can be ended if they do."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__], env=environment, timeout=120, check=True)


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):  # XLA has a thread for each core
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    sort_from_every_thread()
