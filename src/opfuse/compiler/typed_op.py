"""Shape inference: what a binding gives for operands of known types."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax

from opfuse.compiler.placement import Place, common_place
from opfuse.compiler.types import ArrayType
from opfuse_lowering.binding import Binding
from opfuse_lowering.checks import Check, SizeNeeded, collect_checks, forward_checks
from opfuse_lowering.memo import interning


@dataclass(frozen=True, eq=False)
class TypedOp:
    """A binding that has accepted these operand types. Like bindings, it hashes by identity."""

    binding: Binding
    operands: tuple[ArrayType, ...]
    results: tuple[ArrayType, ...]
    checks: tuple[Check, ...]
    returns_tuple: bool
    # If so, the one result is not the op's but a size: read it, and ask `binding.measuring(size)`.
    needs_size: bool
    has_effects: bool
    largest_nbytes: int  # of the arrays that it computes on the way, or 0 if sizes are open

    @property
    def name(self) -> str:
        return self.binding.op.name


def trace_op(binding: Binding, *operands: jax.Array, location: str | None = None) -> Any:
    """The op's results, or the `SizeNeeded` that stopped it. Checks go to the enclosing scope."""
    with collect_checks(binding.sizes) as findings:
        try:
            results: Any = binding.lower(*operands)
        except SizeNeeded as stop:
            results = stop
    checks = [
        check._replace(op=check.op or binding.op.name, location=check.location or location)
        for check in findings.checks
    ]
    forward_checks(checks, findings.passed)
    return results


@interning
def infer(binding: Binding, operands: tuple[ArrayType, ...]) -> TypedOp:
    """Trace the op without running it. Raises `OpError` if it refuses these types."""
    if any(operand.place for operand in operands):
        return _infer_placed(binding, operands)
    stops: list[SizeNeeded] = []

    def trace(*values: jax.Array) -> Any:
        results = trace_op(binding, *values)
        if isinstance(results, SizeNeeded):
            stops.append(results)
            return results.size
        return results

    with (
        jax.core.eval_context(),
        jax.enable_x64(True),
        collect_checks((), may_call_host=True, is_own_launch=True) as findings,
    ):
        jaxpr, results = jax.make_jaxpr(trace, return_shape=True)(
            *(operand.abstract() for operand in operands)
        )
    return TypedOp(
        binding,
        operands,
        results=tuple(ArrayType(x.shape, x.dtype) for x in jax.tree.leaves(results)),
        checks=tuple(findings.checks),
        returns_tuple=isinstance(results, tuple),
        needs_size=bool(stops),
        has_effects=bool(jaxpr.effects),
        largest_nbytes=max(
            (_nbytes(v.aval) for e in equations(jaxpr) for v in e.outvars), default=0
        ),
    )


def equations(jaxpr: Any) -> Iterator[Any]:
    """Those of `jaxpr` and of all that are nested in it."""
    for equation in jaxpr.eqns:
        yield equation
        for parameter in equation.params.values():
            for nested in parameter if isinstance(parameter, tuple) else (parameter,):
                if hasattr(nested, "eqns"):
                    yield from equations(nested)


def _nbytes(array: Any) -> int:
    size = getattr(array, "size", None)  # a token has none
    return size * array.dtype.itemsize if isinstance(size, int) else 0


def _infer_placed(binding: Binding, operands: tuple[ArrayType, ...]) -> TypedOp:
    """Results are on their operands' devices. A write and an elementwise op keep the sharding."""
    op = infer(binding, tuple(operand._replace(place=None) for operand in operands))
    names = [parameter.name for parameter in binding.operands] + ["out"] * len(operands)
    labels = [f"{name} {i}" if names.count(name) > 1 else name for i, name in enumerate(names)]
    common = common_place(zip(labels, (x.place for x in operands), strict=False), op.name)
    assert common
    written = binding.destinations or ((0,) if binding.op.updates else ())

    def place(index: int, shape: tuple[int, ...]) -> Place:
        if common.suits_any_shape:
            return common
        models = [operands[position] for position in written[index : index + 1]]
        if binding.op.elementwise:
            models += [x for x in operands if not _is_replicated(x.place)]
        alike = (x.place for x in models if x.place and x.shape == shape)
        return next(alike, Place(common.devices, None))

    results = tuple(x._replace(place=place(i, x.shape)) for i, x in enumerate(op.results))
    return replace(op, operands=operands, results=results)


def _is_replicated(place: Place | None) -> bool:
    return not place or bool(place.sharding and place.sharding.is_fully_replicated)
