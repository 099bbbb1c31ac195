"""The modes in force, which are private to each thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

import jax

from opfuse.compiler.placement import Device
from opfuse_lowering import precision

if TYPE_CHECKING:
    from opfuse.runtime.hooks import Hooks


class Modes(NamedTuple):
    eager: bool = False  # launch each op at its call
    unchecked: bool = False  # drop value checks under a caller's trace
    exporting: object = None  # the trace whose value checks become an export's status
    hooks: "Hooks | None" = None  # panic, listeners and profilers, behind one test
    device: Device | None = None  # for the work on arrays that have no place
    precision: str = "highest"


class _Current(threading.local):
    modes = Modes()


current = _Current()


@contextmanager
def jax_settings(modes: Modes, outer: Modes) -> Iterator[None]:
    """Tell JAX of the modes that it keeps itself, in a thread that has been under `outer`."""
    moved = nullcontext() if modes.device is outer.device else jax.default_device(modes.device)
    with moved, precision.level(modes.precision):
        yield
