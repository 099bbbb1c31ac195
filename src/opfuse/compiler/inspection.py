"""One compilation laid open: its texts, XLA's own analyses of it, and its dumps."""

import math
import os
import secrets
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import jax
from jax.extend.core import Jaxpr, JaxprEqn, Var, jaxprs_in_params

from opfuse.compiler.op_scopes import Scope, innermost
from opfuse.compiler.unused_inputs import FIRST


class Compilation:
    """What XLA makes of a traced function. Nothing is run."""

    def __init__(self, traced: jax.stages.Traced) -> None:
        self.jaxpr = traced.jaxpr
        self._lowered = traced.lower()
        compiled = self._lowered.compile()
        self.stablehlo: str = self._lowered.as_text()
        self.hlo: str = compiled.as_text() or ""
        costs: Any = compiled.cost_analysis() or {}
        # XLA gives -1 for what it cannot count.
        self.flops, self.transcendentals, self.bytes_accessed = (
            max(int(costs.get(name, 0)), 0)
            for name in ("flops", "transcendentals", "bytes accessed")
        )
        memory: Any = compiled.memory_analysis()
        self.reused_bytes: int = memory.alias_size_in_bytes if memory else 0
        self.peak_bytes: int = _held_bytes(memory) - self.reused_bytes if memory else 0

    @property
    def primitives(self) -> dict[Scope, set[str]]:
        """JAX's primitives in each traced op, in order, with the ops inside branches and loops."""
        found: dict[Scope, set[str]] = {}
        for equation, scope in _equations(self.jaxpr.jaxpr):
            if scope:
                found.setdefault(scope, set()).add(equation.primitive.name)
        return found

    @cached_property
    def unfused_bytes(self) -> int:
        """The memory traffic if each op read its inputs and wrote its outputs once."""
        return _traffic(self.jaxpr.jaxpr)

    def dump(self, folder: str | os.PathLike[str]) -> None:
        """Compile once more, with XLA writing the module to `folder` after each pass."""
        self._lowered.compile(
            {
                "xla_dump_to": os.fspath(folder),
                "xla_dump_hlo_pass_re": ".*",
                "xla_dump_emitter_re": ".*",
                # A cache hit dumps nothing, and dump options are no part of a cache's key.
                "xla_disable_hlo_passes": f"no-such-pass-{secrets.token_hex(8)}",
            }
        )


def _held_bytes(memory: Any) -> int:
    return memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes


def _scope_of(equation: JaxprEqn) -> Scope | None:
    return innermost(str(equation.source_info.name_stack))


def _equations(jaxpr: Jaxpr, outer: Scope | None = None) -> Iterator[tuple[JaxprEqn, Scope | None]]:
    for equation in jaxpr.eqns:
        scope = _scope_of(equation) or outer
        yield equation, scope
        for inner in jaxprs_in_params(equation.params):
            yield from _equations(inner, scope)


def _traffic(jaxpr: Jaxpr) -> int:
    """An equation outside any op counts as an op. A loop's body counts once, as it does for XLA."""
    total = 0
    owners: dict[Var, Any] = {}
    reads: set[tuple[Any, Var]] = set()
    for position, equation in enumerate(jaxpr.eqns):
        owner: Any = _scope_of(equation) or position
        if equation.primitive is FIRST:  # which hands on a result, and moves nothing
            reads.update((None, v) for v in equation.invars if isinstance(v, Var))
            continue
        bodies = list(jaxprs_in_params(equation.params))
        if any(scope for body in bodies for _, scope in _equations(body)):
            total += sum(map(_traffic, bodies))
            owners.update(dict.fromkeys(equation.outvars, None))
            reads.update((None, v) for v in equation.invars if isinstance(v, Var))
            continue
        reads.update((owner, v) for v in equation.invars if isinstance(v, Var))
        owners.update(dict.fromkeys(equation.outvars, owner))
    reads.update((None, v) for v in jaxpr.outvars if isinstance(v, Var))
    crossing = [(reader, v) for reader, v in reads if owners.get(v) != reader]
    read = (v for reader, v in crossing if reader is not None)
    written = {v for _, v in crossing if owners.get(v) is not None}
    return total + _bytes(read) + _bytes(written)


def _bytes(variables: Iterable[Var]) -> int:
    types: list[Any] = [v.aval for v in variables if hasattr(v.aval, "dtype")]
    return sum(math.prod(type.shape) * type.dtype.itemsize for type in types)
