import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

MODEL = Path(__file__).parents[1] / "fixtures" / "convolutional"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it places the cache by XDG")


def run(home):
    """Run the model, check its result, and return JAX's log of its compiles."""
    options = ["--feed", MODEL / "inputs.npz", "--output", "out", "--save", home / "out.npy"]
    settings = {"XDG_CACHE_HOME": str(home), "JAX_LOG_COMPILES": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "opfuse", "run", MODEL / "model.fb", *options],
        env=os.environ | settings | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        check=True,
    )
    expected = np.load(MODEL / "expected.npz")["out"]
    np.testing.assert_allclose(np.load(home / "out.npy"), expected, 1e-4, 1e-5)
    return done.stderr


def test_a_second_run_compiles_nothing(tmp_path):
    assert "cache hit for 'jit_opfuse_program'" not in run(tmp_path)
    assert (tmp_path / "opfuse" / "compiled").stat().st_mode & 0o077 == 0
    assert "cache hit for 'jit_opfuse_program'" in run(tmp_path)


def test_a_truncated_entry_does_no_harm(tmp_path):
    run(tmp_path)
    entries = list((tmp_path / "opfuse" / "compiled").glob("*-cache"))
    for entry in entries:
        os.truncate(entry, 100)
    assert entries
    assert "Warning" not in run(tmp_path)


def test_a_folder_that_others_can_write_to_is_not_used(tmp_path):
    folder = tmp_path / "opfuse" / "compiled"
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    run(tmp_path)
    assert not list(folder.iterdir())
