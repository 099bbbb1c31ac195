"""The place in the user's code that called an op: cheap to note, and resolved only on demand."""

import contextlib
import linecache
import os
import sys
from types import CodeType, FrameType

import jax

import opfuse_lowering

_PACKAGES = os.path.dirname(os.path.dirname(__file__)), *opfuse_lowering.__path__, *jax.__path__
_NOT_THE_USERS = *(folder + os.sep for folder in _PACKAGES), contextlib.__file__

_described: set[str] = set()  # the files that a location can name


def caller() -> FrameType:
    """The innermost frame outside opfuse and JAX."""
    frame = sys._getframe(1)
    while frame.f_code.co_filename.startswith(_NOT_THE_USERS) and frame.f_back:
        frame = frame.f_back
    return frame


def describe(code: CodeType, offset: int) -> str:
    """`file:line` of the instruction at `offset`."""
    line = next((line for start, end, line in code.co_lines() if start <= offset < end), None)
    _described.add(code.co_filename)
    return f"{code.co_filename}:{line}"


def source_text(location: str | None) -> str | None:
    """The line at a location that `describe` gave, if it can be had; None for a node's name."""
    file, _, line = (location or "").rpartition(":")
    if file not in _described or not line.isdecimal():
        return None
    return linecache.getline(file, int(line)).strip()


def here() -> str:
    """`file:line` of the user's call."""
    frame = caller()
    return describe(frame.f_code, frame.f_lasti)
