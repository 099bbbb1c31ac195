"""Files of arrays."""

import os
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of
from opfuse.formats.array_files import read_arrays, write_npz
from opfuse.formats.atomic import replacing
from opfuse_lowering.dtypes import ANY

X = np.arange(6).reshape(2, 3)


@pytest.mark.parametrize("dtype", sorted(ANY, key=str), ids=str)
def test_every_dtype_and_shape_comes_back(tmp_path, dtype):
    for array in (X, X.T, np.array(1), X[:0]):
        of.write_array(tmp_path / "x.bin", array.astype(dtype))
        assert_array_equal(of.read_array(tmp_path / "x.bin"), array.astype(dtype), strict=True)


def test_an_old_file_in_fortran_order(tmp_path):
    def record(name, elements):
        header = b"\0\x07JAVACPP" + struct.pack(">iH", elements.size, len(name)) + name
        return header + elements.tobytes()

    info = record(b"INT", np.array([2, 2, 3, 1, 2, 0, 1, 102], ">i4"))
    (tmp_path / "old").write_bytes(info + record(b"FLOAT", X.T.ravel().astype(">f4")))
    assert_array_equal(of.read_array(tmp_path / "old"), X.astype(np.float32), strict=True)


def test_an_npz_takes_any_name(tmp_path):
    write_npz(tmp_path / "x.npz", {"file": X, "a/b:1": -X})
    assert {name: x.tolist() for name, x in read_arrays(tmp_path / "x.npz").items()} == {
        "file": X.tolist(),
        "a/b:1": (-X).tolist(),
    }


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(of.FormatError, match="Object arrays cannot be loaded"):
        of.read_array(tmp_path / "x.npy")


def test_an_array_that_the_format_cannot_hold_writes_nothing(tmp_path):
    with pytest.raises(of.FormatError, match="cannot hold dtype complex128"):
        of.write_array(tmp_path / "x.bin", [1j])
    assert not os.listdir(tmp_path)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "x").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "x") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (os.listdir(tmp_path), (tmp_path / "x").read_text()) == (["x"], "old")
