"""Files of arrays: NumPy's .npy and .npz, and ND4J's .bin. Reading one unpickles nothing."""

import io
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

from opfuse.formats.atomic import replacing
from opfuse.formats.errors import FormatError
from opfuse.formats.identify import ND4J_ARRAY, NPY, NPZ, identify
from opfuse.formats.nd4j_binary import dump_array, parse_array

PathLike = str | os.PathLike[str]


def read_arrays(path: PathLike) -> np.ndarray | dict[str, np.ndarray]:
    """The array in a file, or those in an .npz by name. The contents say which kind it is."""
    data = Path(path).read_bytes()
    seeming = identify(data)
    if seeming not in _PARSERS:
        hint = f": it seems to be {seeming}" if seeming else ""
        raise FormatError(f"{os.fspath(path)} is not a .npy, .npz or ND4J .bin file{hint}")
    try:
        return _PARSERS[seeming](data)
    except Exception as error:  # NumPy, its header parser, zipfile and zlib each have their own
        cause = str(error) or "it ends too soon"
        raise FormatError(f"{os.fspath(path)} cannot be read as arrays: {cause}") from None


def _parse_npy(data: bytes) -> np.ndarray:
    return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)


def _parse_npz(data: bytes) -> dict[str, np.ndarray]:
    """Only the arrays: a zip made by hand may also hold folders, notes and macOS's attributes."""
    arrays = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            if name.endswith(".npy") and not name.startswith("__MACOSX/"):
                with archive.open(name) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                    if member.read(1):  # the checksum is tested only at a member's end
                        raise FormatError(f"{name!r} holds more than its header says")
                arrays[name.removesuffix(".npy")] = array
    return arrays


_PARSERS: dict[str | None, Callable[[bytes], np.ndarray | dict[str, np.ndarray]]] = {
    NPY: _parse_npy,
    NPZ: _parse_npz,
    ND4J_ARRAY: parse_array,
}


def read_array(path: PathLike) -> np.ndarray:
    """The array in a file from `Nd4j.write` or `np.save`, or the only one in an .npz."""
    arrays = read_arrays(path)
    if isinstance(arrays, np.ndarray):
        return arrays
    if len(arrays) != 1:
        raise FormatError(f"{os.fspath(path)} is an .npz of {len(arrays)} arrays, not of one")
    return arrays.popitem()[1]


def write_array(path: PathLike, array: Any) -> None:
    """Write a whole file or none: for `Nd4j.read`, or for `np.load` if `path` ends in .npy."""
    with replacing(path) as file:
        (_dump_npy if Path(path).suffix.lower() == ".npy" else dump_array)(file, np.asarray(array))


def write_npz(path: PathLike, arrays: Mapping[str, Any]) -> None:
    # `np.savez` would take an array called "file" for its own argument.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _dump_npy(member, np.asarray(array))


def _dump_npy(file: IO[bytes], array: np.ndarray) -> None:
    """NumPy's format has no bfloat16, which float32 holds exactly."""
    held = array.astype(np.float32) if array.dtype.name == "bfloat16" else array
    # Given a real file, NumPy writes through C's stdio and misses a disk that fills at the end.
    np.save(SimpleNamespace(write=file.write), held, allow_pickle=False)
