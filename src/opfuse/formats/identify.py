"""Saying what a file seems to be, from its contents and never from its name."""

import io
import zipfile
import zlib
from typing import Any

NPY, NPZ, ND4J_ARRAY = "a NumPy .npy array", "a NumPy .npz archive", "one array from Nd4j.write"

_BY_PREFIX = {
    b"SDNB": "an SDNB container, from a release of ND4J after 1.0.0-M2.1",
    b"\x93NUMPY": NPY,
    b"\x89HDF\r\n": "an HDF5 file, such as a Keras model",
    b"\x1f\x8b\x08": "a gzip file; unpack it first",
    b"\xfd7zXZ\x00": "an xz file; unpack it first",
    b"BZh9": "a bzip2 file; unpack it first",
    b"GGUF": "a GGUF model",
    b"\xac\xed\x00\x05": "a serialised Java object",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file itself with `git lfs pull`",
}
_BY_MEMBER = {
    "configuration.json": "a DL4J network (MultiLayerNetwork or ComputationGraph) in a zip",
    ".sdnb": "an SDZ archive, from a release of ND4J after 1.0.0-M2.1",
    ".fb": "a zip archive with a model in it; unpack it first",
    ".npy": NPZ,
    "data.pkl": "a PyTorch checkpoint",
    ".weights.h5": "a Keras model",
}
_HEAD_BYTES = 512

ARRAY_MODES = ("MIXED_DATA_TYPES", "LONG_SHAPE", "JAVACPP", "HEAP", "DIRECT")


def _starts_with_array(head: bytes) -> bool:
    """Whether these are the first bytes that `Nd4j.write` writes."""
    return head.startswith(tuple(len(mode).to_bytes(2) + mode.encode() for mode in ARRAY_MODES))


def identify(data: Any) -> str | None:
    """What `data` seems to be, if it is recognisably not a SameDiff FlatBuffer."""
    head = bytes(data[:_HEAD_BYTES])
    if not head:
        return "empty"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _identify_zip(data)
    for prefix, description in _BY_PREFIX.items():
        if head.startswith(prefix):
            return description
    if _starts_with_array(head):
        return ND4J_ARRAY
    if _starts_with_array(head[1:]):
        return "an ND4J DataSet"
    if head[4:8] == b"TFL3":
        return "a TensorFlow Lite model"
    if int.from_bytes(head[:4], "little") < min(len(data), _HEAD_BYTES):
        return None  # a FlatBuffer's root offset
    return _guess(head)


def _guess(head: bytes) -> str | None:
    if all(byte >= 32 or byte in b"\t\r\n" for byte in head):
        return "text (JSON)" if head.lstrip()[:1] in (b"{", b"[") else "text"
    if head[8:10] == b'{"':
        return "a safetensors file"
    if head[0] == 0x80 and head[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05"):
        return "a Python pickle"
    if head[0] == 0x08:
        return "a protobuf, such as an ONNX model or a TensorFlow SavedModel"
    return "a protobuf, such as a frozen TensorFlow graph" if head[0] == 0x0A else None


def _identify_zip(data: Any) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, zlib.error, ValueError, NotImplementedError, OverflowError):
        return "a damaged zip archive"
    if not names:  # as `np.savez` writes for no arrays
        return NPZ
    if "model" in names:
        return _BY_MEMBER[".sdnb"]
    found = (what for ending, what in _BY_MEMBER.items() if any(n.endswith(ending) for n in names))
    return next(found, "a zip archive; unpack it first")
