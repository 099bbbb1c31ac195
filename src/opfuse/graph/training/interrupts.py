"""Holding Ctrl-C back while a launch has taken buffers whose successors are not stored yet."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Shield:
    """While it is `installed`, a first Ctrl-C inside `with shield:` waits for the block's end."""

    def __init__(self) -> None:
        self._is_up = False
        self._pending: tuple[Any, ...] | None = None
        self._handler: Any = None

    @contextmanager
    def installed(self) -> Iterator[None]:
        self._handler = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is not threading.main_thread() or not callable(self._handler):
            yield
            return
        try:
            signal.signal(signal.SIGINT, self._interrupted)
            yield
        finally:
            signal.signal(signal.SIGINT, self._handler)

    def __enter__(self) -> None:
        self._is_up = True

    def __exit__(self, *exception: object) -> None:
        self._is_up = False
        if self._pending:
            self._interrupted(*self._pending)

    def _interrupted(self, *arguments: Any) -> None:
        if self._is_up and not self._pending:
            self._pending = arguments
        else:
            self._pending = None
            self._handler(*arguments)
