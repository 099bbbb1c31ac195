"""Writing a file so that it is either whole or untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well, and else leaves no trace."""
    try:
        is_stream = os.path.exists(path) and not os.path.isfile(path)  # a device or a pipe
        with open(path, "wb") if is_stream else _swapped(Path(os.path.realpath(path))) as file:
            yield file
    except OSError as error:
        error.filename = os.fspath(path)
        raise


@contextmanager
def _swapped(target: Path) -> Iterator[BinaryIO]:
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with open(partial, "xb") as file:
            if target.exists():
                open(target, "ab").close()  # a rename would pass over write protection
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)
