"""Context managers that change this thread's modes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from opfuse.runtime import queue
from opfuse.runtime.modes import current


@contextmanager
def mode_scope(**changes: Any) -> Iterator[None]:
    """Change some modes. Queued ops run under the modes that they were called in."""
    outer = current.modes
    queue.change_modes(outer._replace(**changes))
    try:
        yield
    finally:
        queue.change_modes(outer, even_on_failure=True)


def eager() -> AbstractContextManager[None]:
    """Within this scope each op is launched at its call, and nothing is fused."""
    return mode_scope(eager=True)


def unchecked() -> AbstractContextManager[None]:
    """Within this scope, ops under a caller's trace check no values, as `jax.export` needs."""
    return mode_scope(unchecked=True)
