"""The place in the user's code that called an op: cheap to note, and resolved only on demand."""

import contextlib
import os
import sys
from types import CodeType, FrameType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NOT_THE_USERS = _PACKAGE, contextlib.__file__


def caller() -> FrameType:
    """The innermost frame outside this package."""
    frame = sys._getframe(1)
    while frame.f_code.co_filename.startswith(_NOT_THE_USERS) and frame.f_back:
        frame = frame.f_back
    return frame


def describe(code: CodeType, offset: int) -> str:
    """`file:line` of the instruction at `offset`."""
    line = next((line for start, end, line in code.co_lines() if start <= offset < end), None)
    return f"{code.co_filename}:{line}"


def here() -> str:
    """`file:line` of the user's call."""
    frame = caller()
    return describe(frame.f_code, frame.f_lasti)
