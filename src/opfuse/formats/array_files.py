"""Files of arrays: NumPy's .npy and .npz, and ND4J's .bin. Reading one unpickles nothing."""

import io
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from opfuse.formats.atomic import replacing
from opfuse.formats.errors import FormatError
from opfuse.formats.identify import identify, starts_with_array
from opfuse.formats.nd4j_binary import dump_array, parse_array

PathLike = str | os.PathLike[str]

SINGLE_SUFFIXES = (".npy", ".bin")


def read_arrays(path: PathLike) -> np.ndarray | dict[str, np.ndarray]:
    """The array in a file, or those in an .npz by name. The contents say which kind it is."""
    data = Path(path).read_bytes()
    is_numpy = data.startswith(b"\x93NUMPY") or ".npz" in (identify(data) or "") or _is_bare(data)
    if not (is_numpy or starts_with_array(data)):
        seeming = f": it seems to be {what}" if (what := identify(data)) else ""
        raise FormatError(f"{os.fspath(path)} is not a .npy, .npz or ND4J .bin file{seeming}")
    try:
        if not is_numpy:
            return parse_array(data)
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:  # NumPy, its header parser, zipfile and zlib each have their own
        raise FormatError(f"{os.fspath(path)} cannot be read as arrays: {error}") from None


def _is_bare(data: bytes) -> bool:
    """Whether this is the .npz of no arrays."""
    return data.startswith(b"PK\x05\x06")


def read_array(path: PathLike) -> np.ndarray:
    """The array in a file from `Nd4j.write` or `np.save`."""
    array = read_arrays(path)
    if not isinstance(array, np.ndarray):
        raise FormatError(f"{os.fspath(path)} is an .npz archive, not one array")
    return array


def write_array(path: PathLike, array: Any) -> None:
    """Write a whole file or none: for `Nd4j.read`, or for `np.load` if `path` ends in .npy."""
    with replacing(path) as file:
        (_dump_npy if Path(path).suffix == ".npy" else dump_array)(file, np.asarray(array))


def write_npz(path: PathLike, arrays: Mapping[str, Any]) -> None:
    # `np.savez` would take an array called "file" for its own argument.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _dump_npy(member, np.asarray(array))


def _dump_npy(file: IO[bytes], array: np.ndarray) -> None:
    """NumPy's format has no bfloat16, which float32 holds exactly."""
    held = array.astype(np.float32) if array.dtype.name == "bfloat16" else array
    np.save(file, held, allow_pickle=False)
