"""The named scope around each op. It survives into the optimised HLO, and maps kernels to ops."""

import re
from contextlib import AbstractContextManager
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import jax

_SCOPE = re.compile(r"([\w.%~-]+)#(\d+)(?:=([\w.%~-]+))?")


class Scope(NamedTuple):
    op: str
    number: int
    location: str | None = None

    def entered(self) -> AbstractContextManager[Any]:
        # JAX and XLA give meaning to many characters of a name, so none of those may appear.
        suffix = f"={_escaped(self.location)}" if self.location else ""
        return jax.named_scope(f"{_escaped(self.op)}#{self.number}{suffix}")


def innermost(name_stack: str) -> Scope | None:
    """The op that a JAX equation or an HLO instruction of this name is part of."""
    found = _SCOPE.findall(name_stack)
    if not found:
        return None
    op, number, location = found[-1]
    return Scope(_unescaped(op), int(number), _unescaped(location) or None)


def _escaped(text: str) -> str:
    return quote(text, safe="", errors="surrogatepass")


def _unescaped(text: str) -> str:
    return unquote(text, errors="surrogatepass")
