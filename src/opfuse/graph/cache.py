"""A cache that holds memory flat and costs a hit no more than a dict does."""

import threading
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class BoundedCache(dict[K, V]):
    """Read it as a dict, from any thread. The oldest entry makes room for a new one."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()

    def keep(self, key: K, value: V) -> V:
        with self._lock:
            if len(self) >= self._capacity:
                del self[next(iter(self))]
            self[key] = value
        return value
