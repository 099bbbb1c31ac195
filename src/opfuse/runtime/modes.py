"""The modes in force, which are private to each thread."""

import threading
from typing import NamedTuple


class Modes(NamedTuple):
    eager: bool = False  # launch each op at its call
    unchecked: bool = False  # drop value checks under a caller's trace


class _Current(threading.local):
    modes = Modes()


current = _Current()
