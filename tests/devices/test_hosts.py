"""The example that trains across processes, with two real ones on loopback."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import numpy as np
import pytest

import opfuse as of
from tests.generated_files import ROOT
from tests.support.models import FIXTURE_CASES
from tests.support.tolerances import assert_close

SECONDS = 180  # after which a process is killed, and its test fails


@pytest.fixture
def start():
    """Starts the example. No process outlives the test."""
    path = os.pathsep.join(str(ROOT / root) for root in ("src", "lowering"))
    environment = {key: x for key, x in os.environ.items() if not key.lower().endswith("_proxy")}
    environment |= {"PYTHONPATH": path, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}

    def started(*options):
        command = [sys.executable, ROOT / "examples" / "train_on_hosts.py", *map(str, options)]
        process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        stack.enter_context(process)
        stack.callback(process.kill)
        deadline = threading.Timer(SECONDS, process.kill)
        stack.callback(deadline.cancel)
        deadline.start()
        return process

    with ExitStack() as stack:
        yield started


def start_two(start, folder, *options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = "--coordinator", address, "--processes", 2, *options
    return [start(*shared, "--process", i, "--save", folder / f"{i}.fb") for i in range(2)]


def test_two_processes_train_to_the_weights_of_one(start, tmp_path):
    processes = [start("--save", tmp_path / "alone.fb"), *start_two(start, tmp_path)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert "on 2 device(s)" in processes[1].stdout.read()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.fb", "alone.fb"]
    together, alone = (of.load(tmp_path / name).variables for name in ("0.fb", "alone.fb"))
    for name, untrained in FIXTURE_CASES["dense"].load().variables.items():
        assert_close(together[name], alone[name])
        assert not np.allclose(together[name], untrained)


@pytest.mark.sweep
def test_if_one_is_stopped_the_other_fails_and_the_saved_model_is_whole(start, tmp_path):
    first, second = start_two(start, tmp_path, "--epochs", 10**6, "--timeout", 10)
    assert any(line.startswith("epoch 2") for line in first.stdout)
    second.kill()
    first.communicate()
    assert first.returncode not in (0, -9)  # it ended by itself, before the deadline
    case, graph = FIXTURE_CASES["dense"], of.load(tmp_path / "0.fb")
    assert graph.training_config.epoch >= 2
    assert np.isfinite(graph.run(case.arrays("inputs"), "out")["out"]).all()
