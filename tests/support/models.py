"""Saved graphs with recorded results: the project's fixtures, and upstream's models."""

import json
from pathlib import Path

import numpy as np

import opfuse as of
from opfuse_lowering.name_hash import name_hash
from tests.support.shared import SHARED

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


class Case:
    def __init__(self, folder):
        self.folder, self.name = folder, folder.name
        self.details = json.loads((folder / "case.json").read_text())
        self.path = folder / self.details["model"]

    def arrays(self, name):
        with np.load(self.folder / f"{name}.npz") as arrays:
            return dict(arrays)

    def batches(self):
        stacked = self.arrays("train_inputs")
        return [dict(zip(stacked, row, strict=True)) for row in zip(*stacked.values(), strict=True)]

    def load(self):
        return of.load(self.path)

    def assert_matches(self, results, name="expected"):
        """Compare with the recorded arrays `name`, within the case's tolerance for them."""
        for key, wanted in self.arrays(name).items():
            got = np.asarray(results[key])
            if key in self.details.get("bfloat16_stored_as_float32", ()):
                assert got.dtype.name == "bfloat16"
                got = got.astype(np.float32)
            if wanted.dtype.kind == "f":
                tolerance = self.details["tolerance"][name]
                np.testing.assert_allclose(got, wanted, err_msg=key, strict=True, **tolerance)
            else:
                np.testing.assert_array_equal(got, wanted, err_msg=key, strict=True)


def with_ops_renamed(case, **names):
    """The case's file, with ops given other names of the same length, and hashes of no op."""
    data = case.path.read_bytes()
    for old, new in names.items():
        data = data.replace(f"{old}\0".encode(), f"{new}\0".encode())
        data = data.replace(name_hash(old).to_bytes(8, "little", signed=True), bytes(8))
    return data


def _cases(root):
    return {path.parent.name: Case(path.parent) for path in sorted(root.glob("*/case.json"))}


FIXTURE_CASES = _cases(FIXTURES)
SHARED_CASES = _cases(SHARED / "models")
