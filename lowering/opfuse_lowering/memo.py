"""Remembering a function's answers, where each new shape or parameter brings a new one."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar
from weakref import WeakValueDictionary

# As many as the executables that are kept. More would keep memory growing after those are full.
MEMO_SIZE = 1024

T = TypeVar("T")


def interning(function: Callable[..., T]) -> Callable[..., T]:
    """For answers that hash by identity: an old one is given again while anything holds it.

    Otherwise a loop that needs more than the memo keeps would find nothing compiled on any pass.
    """
    held: WeakValueDictionary[Any, T] = WeakValueDictionary()

    @lru_cache(maxsize=MEMO_SIZE, typed=True)
    @wraps(function)
    def interned(*args: Any, **kwargs: Any) -> T:
        key = args, *((name, type(value), value) for name, value in kwargs.items())
        answer = held.get(key)
        return held.setdefault(key, function(*args, **kwargs)) if answer is None else answer

    return interned
