"""The modes in force, which are private to each thread."""

import threading
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from opfuse.runtime.hooks import Hooks


class Modes(NamedTuple):
    eager: bool = False  # launch each op at its call
    unchecked: bool = False  # drop value checks under a caller's trace
    exporting: object = None  # the trace whose value checks become an export's status
    hooks: "Hooks | None" = None  # panic, listeners and profilers, behind one test


class _Current(threading.local):
    modes = Modes()


current = _Current()
