"""The `opfuse` command."""

import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse.cli.main import main
from tests.support.models import FIXTURE_CASES, SHARED_CASES, with_ops_renamed

DENSE = FIXTURE_CASES["dense"]
CASES = FIXTURE_CASES | SHARED_CASES
SAVED = {"dense", "dtype_bfloat16", "dtype_string", "LenetMnistSD", "RnnCsvSequenceClassification1"}


@pytest.fixture
def opfuse(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return command


@pytest.mark.parametrize("name", sorted(CASES.keys() & SAVED))
def test_run_saves_the_recorded_outputs(opfuse, name):
    case = CASES[name]
    expected = case.arrays("expected")
    outputs = [word for output in expected for word in ("--output", output)]
    feed = case.folder / "inputs.npz"
    status, _, errors = opfuse("run", case.path, "--feed", feed, *outputs, "--save", "out.npz")
    assert (status, errors) == (0, "")
    with np.load("out.npz") as saved:
        assert saved.keys() == expected.keys()
        for key, wanted in expected.items():
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(saved[key], wanted, rtol=1e-2, atol=1e-5, strict=True)
            else:
                np.testing.assert_array_equal(saved[key], wanted)


@pytest.mark.parametrize("suffix", [".npy", ".bin"])
@pytest.mark.parametrize("is_named", [True, False])
def test_run_takes_and_gives_single_arrays(opfuse, suffix, is_named):
    (name,) = DENSE.load().needs("out")
    of.write_array(f"in{suffix}", np.asfortranarray(DENSE.arrays("inputs")[name], ">f8"))
    feed = f"{name}=in{suffix}" if is_named else f"in{suffix}"
    assert opfuse("run", DENSE.path, "--feed", feed, "--save", f"out{suffix}")[0] == 0
    wanted = DENSE.arrays("expected")["out"]
    np.testing.assert_allclose(of.read_array(f"out{suffix}"), wanted, rtol=1e-4, strict=True)


@pytest.mark.parametrize("feed", ["in.npz", "in=in.npz"])
def test_run_takes_an_npz_of_one_unnamed_array_and_any_case_of_suffix(opfuse, feed):
    np.savez_compressed("in.npz", DENSE.arrays("inputs")["in"])
    assert opfuse("run", DENSE.path, "--feed", feed, "--save", "OUT.NPY")[0] == 0
    wanted = DENSE.arrays("expected")["out"]
    np.testing.assert_allclose(np.load("OUT.NPY"), wanted, rtol=1e-4, strict=True)


def test_run_prints_the_default_outputs(opfuse):
    status, printed, _ = opfuse("run", DENSE.path, "--feed", DENSE.folder / "inputs.npz")
    assert status == 0
    assert printed.startswith(f"out: float32{list(DENSE.arrays('expected')['out'].shape)}\n[[")


INPUTS = ("--feed", DENSE.folder / "inputs.npz")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "required: COMMAND"),
        (["run"], 2, "required: model"),
        (["run", "absent.fb"], 1, "absent.fb: No such file"),
        (["run", "."], 1, "Is a directory"),
        (["info", "one.npy"], 1, "seems to be a NumPy .npy array"),
        (["run", DENSE.path], 1, "need a feed for"),
        (["run", DENSE.path, "--feed", DENSE.path], 1, "is not a .npy, .npz or ND4J .bin file"),
        (["run", DENSE.path, "--feed", "one.npy", "--save", "kept.npz"], 1, "but is declared"),
        (["run", DENSE.path, "--feed", "one.npy", "--output", "loss"], 2, "--feed NAME=one.npy"),
        (["run", DENSE.path, *INPUTS, *INPUTS], 2, "is fed twice"),
        (["run", DENSE.path, *INPUTS, "--output", "ot"], 1, "did you mean 'out'"),
        (["run", DENSE.path, *INPUTS, "--save", "no/out.npz"], 1, "no/out.npz: No such file"),
        (
            ["run", DENSE.path, *INPUTS, "--output", "out", "--output", "loss", "--save", "a.npy"],
            2,
            "can hold one array",
        ),
        (["run", DENSE.path, *INPUTS, "--save", "out.csv"], 2, "not .csv"),
        (["run", DENSE.path, "--feed", "in=one.npy", "--save", "./one.npy"], 2, "would destroy"),
        (["export", "kept.npz", "--save", "kept.npz"], 2, "would destroy the input kept.npz"),
        (["explain", "kept.npz", "--html", "kept.npz"], 2, "would destroy"),
        (["ops", "matmull"], 1, "did you mean matmul"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(opfuse, tmp_path, arguments, status, message):
    np.save("one.npy", np.ones((1, 99)))
    (tmp_path / "kept.npz").write_text("as it was")
    got, printed, errors = opfuse(*arguments)
    assert (got, printed, errors.count("\n")) == (status, "", 1)
    assert message in errors
    assert sorted(os.listdir()) == ["kept.npz", "one.npy"]
    assert (tmp_path / "kept.npz").read_text() == "as it was"


def test_info_describes_a_model(opfuse):
    status, printed, _ = opfuse("info", FIXTURE_CASES["resume_adam"].path)
    assert status == 0
    for text in ("Placeholders", "float32[?, ", "Losses", "trainable parameters", "Adam"):
        assert text in printed


def test_info_describes_a_model_that_cannot_run_and_then_fails(opfuse, tmp_path):
    (tmp_path / "odd.fb").write_bytes(with_ops_renamed(DENSE, softmax="mystery"))
    status, printed, errors = opfuse("info", "odd.fb")
    assert status == 1
    assert "Placeholders" in printed
    assert "does not have: mystery" in errors


def test_ops_lists_and_describes(opfuse):
    listed = [line.split()[0] for line in opfuse("ops")[1].splitlines()]
    assert listed == of.op_names()
    described = opfuse("ops", "reduce_max")[1]
    for text in (
        "reduce_max(x, axis=(), keepdims=False, *, out=None)",
        "iargs     *axis",
        "reduce_same 1",
    ):
        assert text in described


def test_the_module_is_the_command(tmp_path):
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "XDG_CACHE_HOME": str(tmp_path)}
    environment = os.environ | settings
    command = [sys.executable, "-m", "opfuse", "info", "absent.fb"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)


def test_explain_prints_a_table_or_data_and_writes_files(opfuse, tmp_path):
    job = "explain", DENSE.path, "--feed", DENSE.folder / "inputs.npz"
    status, table, _ = opfuse(*job)
    assert status == 0 and "library call" in table and "1 launch," in table
    status, text, _ = opfuse(*job, "--json", "--html", "page.html", "--dump", "dumps")
    kernels = json.loads(text)["programs"][0]["kernels"]
    assert status == 0 and any(kernel["ops"] == ["matmul"] for kernel in kernels)
    assert "softmax" in (tmp_path / "page.html").read_text()
    assert (tmp_path / "dumps" / "index.json").exists()
    status, _, error = opfuse(*job, "--dump", "dumps")
    assert status == 1 and "dumps: it is not empty" in error


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ([], "[batch, 4]"),
        (["--batch", "in=0", "--platform", "cpu"], "[batch, 4]"),
        (["--fixed", "--feed", DENSE.folder / "inputs.npz"], "[2, 4]"),
    ],
)
def test_export_writes_a_file_that_jax_runs(opfuse, tmp_path, options, shape):
    status, text, _ = opfuse("export", DENSE.path, "--output", "out", "--save", "m.bin", *options)
    assert status == 0 and f"takes in: float32{shape}" in text
    module = jax.export.deserialize(bytearray((tmp_path / "m.bin").read_bytes()))
    outputs, _ = module.call({"in": DENSE.arrays("inputs")["in"]})
    np.testing.assert_allclose(outputs["out"], DENSE.arrays("expected")["out"], rtol=1e-5)
