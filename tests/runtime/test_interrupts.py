"""After Ctrl-C, wherever it falls, an array is right or says that Ctrl-C took its value."""

import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import opfuse as of
from opfuse import training
from opfuse.compiler import buffers
from opfuse.compiler.donation import MIN_DONATED_BYTES, MIN_SPARE_BYTES
from opfuse.runtime import queue
from opfuse.runtime.modes import Modes, current
from tests.support.interrupts import interrupted

SIZES = {"small": 4, "donated": MIN_DONATED_BYTES // 4, "pooled": MIN_SPARE_BYTES // 4}
each_size = pytest.mark.parametrize("size", SIZES.values(), ids=SIZES)


def computed(size, value):
    """An array whose buffer is opfuse's own, and so may be donated."""
    x = of.array(np.full(size, value - 1, "f4")) + 1
    of.sync()
    return x


def assert_one_of(x, *allowed):
    try:
        found = np.asarray(x)
    except of.OpError as error:
        assert "KeyboardInterrupt" in str(error)
    else:
        assert found.min() == found.max()
        assert found.flat[0] in allowed


def at_every_point(trial):
    """`trial` yields what to interrupt, and then checks what is left."""
    for point in itertools.chain([-1] * 3, itertools.count()):  # the first fill the caches
        steps = trial()
        was_interrupted = interrupted(next(steps), point)
        assert current.modes == Modes()
        next(steps, None)
        pooled = [buffer for _, buffer in buffers._pool]
        assert len(set(map(id, pooled))) == len(pooled)
        assert not any(buffer.is_deleted() for buffer in pooled)
        if point >= 0 and not was_interrupted:
            assert point > 20
            return


@pytest.mark.parametrize(
    ("size", "is_first_run"),
    [*((size, False) for size in SIZES.values()), (SIZES["donated"], True)],
)
def test_in_queued_ops_and_their_flush(size, is_first_run, monkeypatch):
    if is_first_run:
        monkeypatch.setattr("opfuse.runtime.plan.is_compiled", lambda program: False)

    def trial():
        x, kept, dying = computed(size, 1), computed(size, 5), [computed(size, 7)]
        results = []

        def work():
            np.add(x, kept, out=x)
            results.append(dying.pop().max() * kept)
            if is_first_run:
                queue.thread.batch.entries[-1][0].plans.clear()
            of.sync()

        yield work
        handed_out = kept.jax()
        for array, allowed in [(x, (1, 6)), (kept, (5,)), *((y, (35,)) for y in results)]:
            assert_one_of(array, *allowed)
        kept += 1
        assert np.asarray(kept)[0] == 6
        assert np.asarray(handed_out)[0] == 5

    at_every_point(trial)


def test_in_a_flush_that_donates_nothing_and_recycles_an_input():
    def trial():
        total = computed(SIZES["pooled"], 1).max()
        yield of.sync
        assert_one_of(total, 1)

    at_every_point(trial)


@each_size
def test_in_a_jitted_call(size):
    @of.jit
    def step(x, y, z):
        x += 1
        y *= 2
        z[...] = z.max() + 1

    def trial():
        x, y, z = computed(size, 1), computed(size, 3), computed(size, 8)
        copy = y.copy()
        yield lambda: step(x, y, z)
        for array, *allowed in [(x, 1, 2), (y, 3, 6), (z, 8, 9)]:
            assert_one_of(array, *allowed)
            if not array._is_spoiled():
                array += 1
                of.sync()
        assert np.asarray(copy)[0] == 3

    at_every_point(trial)


def test_while_a_function_that_writes_to_its_closure_is_recorded():
    def trial():
        x = computed(4, 1)
        yield of.jit(lambda: np.add(x, 1.0, out=x))
        assert np.asarray(x + 1)[0] in (2, 3)

    at_every_point(trial)


def test_in_fit():
    graph = of.Graph()
    graph.loss_variables = (graph.variable("w", np.zeros(2, "f4")) * graph.placeholder("x")).sum()
    graph.training_config = training.Sgd(1.0)
    feeds = {"x": -np.ones(2, "f4")}

    def trial():
        before = graph.variables["w"]
        yield lambda: graph.fit([feeds] * 2)
        steps = graph.training_config.iteration
        assert np.asarray(graph.variables["w"]).tolist() == [steps, steps]
        assert 0 <= steps - np.asarray(before)[0] <= 2

    at_every_point(trial)


LOOP = """
import signal, numpy as np, opfuse as of
signal.signal(signal.SIGINT, signal.default_int_handler)
x, steps = of.zeros(1 << 20, "float32"), 0
try:
    while True:
        x += 1
        steps += 1
        if steps == 1000:
            print("running", flush=True)
except KeyboardInterrupt:
    try:
        print("right" if set(np.unique(np.asarray(x))) in ({steps}, {steps + 1}) else "wrong")
    except of.OpError as error:
        print(error)
    print(np.asarray(of.ones(1 << 20, "float32") * 2).min())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGINT to send")
def test_a_real_signal_in_a_long_loop():
    command = [sys.executable, "-c", LOOP]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
        assert child.stdout.readline() == "running\n"
        time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        verdict, afterwards = child.communicate(timeout=120)[0].splitlines()
    assert verdict == "right" or "KeyboardInterrupt" in verdict
    assert afterwards == "2.0"
