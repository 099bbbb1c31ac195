"""The listener that saves every result, so that two runs can be compared op by op."""

import errno
import itertools
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from opfuse.diagnostics.text import printable
from opfuse.formats.array_files import read_array, write_array
from opfuse.runtime.listener import At, Listener
from opfuse_lowering.dtypes import ANY

PathLike = str | os.PathLike[str]

_FILE_NAME = re.compile(r"(\d+)_(.*)\.(?:bin|npy)", re.DOTALL)
_MAX_NAME_BYTES = 200


class Difference(NamedTuple):
    variable: str
    detail: str


class ArraySavingListener(Listener):
    """Saves each output to an empty directory as `<counter>_<variable>.bin`, for `Nd4j.read`."""

    def __init__(self, directory: PathLike) -> None:
        self._directory, self._counter = Path(directory), itertools.count()
        self._directory.mkdir(parents=True, exist_ok=True)
        if any(self._directory.iterdir()):
            raise OSError(errno.ENOTEMPTY, "Directory is not empty", str(directory))

    def activation_available(
        self, graph: Any, at: At, batch: Any, op: Any, name: str, array: np.ndarray
    ) -> None:
        flat = re.sub(r"[/\\\0]", "__", name)
        stem = flat.encode(errors="replace")[-_MAX_NAME_BYTES:].decode(errors="ignore")
        suffix = "bin" if array.dtype in ANY else "npy"  # ND4J has no complex numbers
        write_array(self._directory / f"{next(self._counter)}_{stem}.{suffix}", array)

    @staticmethod
    def compare(
        first: PathLike, second: PathLike, eps: float = 1e-5, file: TextIO | None = None
    ) -> list[Difference]:
        """Print a verdict for each array of two runs, and return those that differ, in order.

        A variable that was saved several times, as in a loop, is paired pass by pass.
        """
        ours, theirs = _saved(first), _saved(second)
        if len(ours) != len(theirs):
            raise ValueError(f"{first} holds {len(ours)} arrays, but {second} holds {len(theirs)}")
        differences = []
        for key, path in ours.items():
            detail = f"it is not in {second}"
            if key in theirs:
                detail = _difference(read_array(path), read_array(theirs[key]), eps)
            verdict = f"FAILS: {key[0]}: {detail}" if detail else f"Equals: {key[0]}"
            print(printable(verdict), file=file)
            if detail:
                differences.append(Difference(key[0], detail))
        return differences


def _saved(directory: PathLike) -> dict[tuple[str, int], Path]:
    """The files in the order of the run, by variable and by how often that came before."""
    matches = filter(None, map(_FILE_NAME.fullmatch, os.listdir(directory)))
    seen: dict[str, Any] = defaultdict(itertools.count)
    return {
        (match[2], next(seen[match[2]])): Path(directory, match[0])
        for match in sorted(matches, key=lambda match: int(match[1]))
    }


def _difference(x: np.ndarray, y: np.ndarray, eps: float) -> str:
    if (x.shape, x.dtype) != (y.shape, y.dtype):
        return f"{x.dtype}{list(x.shape)} against {y.dtype}{list(y.shape)}"
    differs = (x != y) & ((x == x) | (y == y))
    if not differs.any():
        return ""
    if x.dtype == bool:
        return f"{np.count_nonzero(differs)} elements differ"
    # Python's integers neither wrap nor round.
    wide = object if x.dtype.kind in "iu" else complex
    largest = np.abs(x[differs].astype(wide) - y[differs].astype(wide)).max()
    return "" if largest <= eps else f"the largest difference is {largest:g}"
