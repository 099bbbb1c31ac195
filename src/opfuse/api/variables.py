"""A graph's trainable variables, as a mapping."""

from collections.abc import Iterator, Mapping
from typing import Any

import jax

from opfuse.graph.model import Kind
from opfuse.graph.session import Session


class Variables(Mapping[str, jax.Array]):
    """Reading gives JAX arrays, which no later change touches. Assigning keeps shape and dtype.

    JAX's transformations see it as a dict.
    """

    def __init__(self, session: Session) -> None:
        self._session = session

    def __getitem__(self, name: str) -> jax.Array:
        if self._session.model.kind_of(name) is not Kind.VARIABLE:
            raise KeyError(name)
        return self._session.model.arrays[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def update(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Assign several variables: all of them, or none if one is refused."""
        pairs = dict(values or {}, **more).items()
        self._session.assign({name: self._session.conformed(name, x) for name, x in pairs})

    def __iter__(self) -> Iterator[str]:
        return iter(self._session.model.names(Kind.VARIABLE))

    def __len__(self) -> int:
        return len(self._session.model.names(Kind.VARIABLE))

    def __repr__(self) -> str:
        listed = ", ".join(f"{name!r}: {x.dtype}{list(x.shape)}" for name, x in self.items())
        return f"Variables({{{listed}}})"


def _flatten(variables: Variables) -> tuple[list[jax.Array], tuple[str, ...]]:
    names = tuple(sorted(variables))
    return [variables[name] for name in names], names


def _unflatten(names: tuple[str, ...], leaves: list[jax.Array]) -> Any:
    return dict(zip(names, leaves, strict=True))


jax.tree_util.register_pytree_node(Variables, _flatten, _unflatten)
