"""Files of arrays."""

import os
import struct
import zipfile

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
    np.savez(tmp_path / "x.npz", x=np.array([{}]))
    with pytest.raises(of.FormatError, match="Object arrays cannot be loaded"):
        read_arrays(tmp_path / "x.npz")


def test_a_zip_made_on_macos_gives_just_its_arrays(tmp_path):
    np.savez(tmp_path / "x.npz", x=X)
    with zipfile.ZipFile(tmp_path / "x.npz", "a") as archive:
        for name in ("__MACOSX/", "__MACOSX/._x.npy", ".DS_Store"):
            archive.writestr(name, "")
    assert list(read_arrays(tmp_path / "x.npz")) == ["x"]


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


@pytest.mark.parametrize("name", ["x.npy", "x.bin"])
def test_a_disk_that_fills_leaves_the_old_file(tmp_path, name):
    resource = pytest.importorskip("resource")
    (tmp_path / name).write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=name):
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
        try:
            of.write_array(tmp_path / name, np.ones(100))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (os.listdir(tmp_path), (tmp_path / name).read_text()) == ([name], "old")


@pytest.mark.skipif(os.name != "posix", reason="it needs links and modes")
def test_a_link_is_kept_and_a_private_file_is_never_open_to_others(tmp_path):
    (tmp_path / "x").touch(0o600)
    (tmp_path / "link").symlink_to("x")
    with replacing(tmp_path / "link") as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600
        file.write(b"new")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "x").read_text()) == (True, "new")


@pytest.mark.skipif(os.name == "posix" and os.getuid() == 0, reason="root may write anything")
def test_a_protected_file_is_not_replaced(tmp_path):
    (tmp_path / "x.npy").touch(0o444)
    with pytest.raises(PermissionError):
        of.write_array(tmp_path / "x.npy", X)
    assert (os.listdir(tmp_path), (tmp_path / "x.npy").read_text()) == (["x.npy"], "")
