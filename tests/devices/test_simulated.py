"""The tests that need four devices run in another process: JAX fixes the count at its start."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "file", ["simulated.py", pytest.param("simulated_ops.py", marks=pytest.mark.sweep)]
)
def test_on_four_simulated_devices(file):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name(file)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout + done.stderr
