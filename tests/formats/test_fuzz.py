"""Seeded damage to sound files ends in a result or in one of our errors, and in nothing else."""

import io

import numpy as np
import pytest

import opfuse as of
from opfuse.api.graph import require_supported
from opfuse.formats.array_files import read_array
from opfuse.formats.nd4j_binary import dump_array, parse_array
from opfuse.formats.samediff_reader import parse_model
from opfuse.graph.schedule import schedule
from tests.support.models import FIXTURE_CASES

NAMES = ("while_with_if", "if_nested", "resume_adam", "tensor_array", "dtype_string")
WORDS = [n.to_bytes(4, "little") for n in (0, 1, 2, 4, 2**31 - 1, 2**31, 2**32 - 4, 2**32 - 1)]


def mutants(data, count, seed):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        mutant = bytearray(data)
        for _ in range(rng.integers(1, 4)):
            position = rng.integers(len(data) // 4) * 4
            if rng.random() < 0.5:
                mutant[position : position + 4] = WORDS[rng.integers(len(WORDS))]
            else:
                mutant[position + rng.integers(4)] ^= 1 << rng.integers(8)
        yield bytes(mutant)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("count", [120, pytest.param(3000, marks=pytest.mark.sweep)])
def test_models(name, count):
    refused = 0
    for mutant in mutants(FIXTURE_CASES[name].path.read_bytes(), count, seed=count):
        try:
            model = parse_model(mutant, "file")
            require_supported(model, "file")
        except of.FormatError:
            refused += 1
            continue
        try:
            schedule(model, of.Graph(model).outputs)
        except of.OpError as error:
            assert error.status == of.OpStatus.BAD_GRAPH
    assert 0 < refused < count


def test_arrays():
    file, refused = io.BytesIO(), 0
    dump_array(file, np.ones((2, 3), np.float32))
    for mutant in mutants(file.getvalue(), 2000, seed=0):
        try:
            assert parse_array(mutant).nbytes <= len(mutant)
        except of.FormatError:
            refused += 1
    assert 0 < refused < 2000


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_npz_never_gives_other_values(save, tmp_path):
    file, x, refused = io.BytesIO(), np.arange(40.0), 0
    save(file, x=x)
    for mutant in mutants(file.getvalue(), 500, seed=0):
        (tmp_path / "x.npz").write_bytes(mutant)
        try:
            np.testing.assert_array_equal(read_array(tmp_path / "x.npz"), x, strict=True)
        except of.FormatError:
            refused += 1
    assert 0 < refused < 500
