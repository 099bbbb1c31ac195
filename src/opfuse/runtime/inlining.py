"""Ops under a caller's `jit`, `grad` or `vmap`, where the lowering joins the caller's trace."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import find_top_trace

from opfuse.compiler.op_scopes import Scope
from opfuse.compiler.typed_op import trace_op
from opfuse.runtime import sites
from opfuse.runtime.modes import current
from opfuse_lowering.binding import SCALARS, Binding
from opfuse_lowering.checks import Check, Findings, SizeNeeded, collect_checks, forward_checks
from opfuse_lowering.dtypes import FLOATS, available
from opfuse_lowering.status import OpError, OpStatus

X64_CURE = "run the caller inside `with jax.enable_x64(True):`, or use `of.jit`"

# Ops are numbered within a trace, so that a cached executable has the names that a new one would.
_numbers: WeakKeyDictionary[Any, Iterator[int]] = WeakKeyDictionary()


def inline_op(binding: Binding, operands: Sequence[Any]) -> Any:
    """The op's results as tracers."""
    # Once a floating tracer has set the precision, a wider constant is rounded to it anyway.
    may_round = False
    traced = []
    for parameter, operand in zip(binding.operands, operands, strict=True):
        try:
            traced.append(as_traced(operand, may_round))
        except OpError as error:
            error.op, error.argument = binding.op.name, parameter.name
            raise
        may_round |= isinstance(operand, jax.core.Tracer) and operand.dtype in FLOATS

    location = sites.here()

    def trace() -> Any:
        results = trace_op(binding, *traced, location=location)
        if isinstance(results, SizeNeeded):
            cause = "the shape of its result depends on its data, so it cannot be traced"
            raise OpError(cause, op=binding.op.name)
        return results

    number = next(_numbers.setdefault(find_top_trace(()), count()))
    with Scope(binding.op.name, number, location).entered():
        return with_checks(trace)


def as_traced(operand: Any, may_round: bool = False) -> jax.Array:
    """An array or a Python scalar as the caller's trace can hold it."""
    if isinstance(operand, jax.core.Tracer):
        return operand
    if isinstance(operand, jax.Array) and operand.dtype == available(operand.dtype):
        return operand
    is_scalar = type(operand) in SCALARS
    wide = np.asarray(operand)
    with np.errstate(over="ignore"):
        narrow = wide.astype(available(wide.dtype.newbyteorder("=")))
    if wide.dtype in FLOATS and (may_round or is_scalar):
        fits = np.array_equal(np.isinf(wide), np.isinf(narrow))
    else:
        fits = narrow.dtype == wide.dtype or np.array_equal(wide, narrow, equal_nan=True)
    if not fits:
        raise OpError(f"this constant needs 64 bits; {X64_CURE}", status=OpStatus.BAD_ARGUMENTS)
    # XLA reassociates arithmetic on constants that it can see: (x + 1e8) - 1e8 would become x.
    return jax.lax.optimization_barrier(jnp.asarray(operand if is_scalar else narrow))


def with_checks(trace: Callable[[], Any]) -> Any:
    """The results of `trace`, tied to a callback that raises if one of its checks fails."""
    with collect_checks((), may_call_host=not current.modes.unchecked) as findings:
        results = trace()
    if not findings.checks or current.modes.unchecked:
        return results
    if current.modes.exporting:
        _keep_for_status(findings)
        return results
    passed = jnp.stack(findings.passed)
    report = partial(_raise_unless, findings.checks)
    verdict = jax.ShapeDtypeStruct((), bool)
    fine = jax.lax.cond(
        passed.all(),
        lambda: True,
        lambda: jax.pure_callback(report, verdict, passed, vmap_method="expand_dims"),
    )
    # A pure callback runs only if its result is used.
    return jax.tree.map(lambda result: jnp.where(fine, result, jnp.zeros_like(result)), results)


def _keep_for_status(findings: Findings) -> None:
    if find_top_trace(()) is not current.modes.exporting:
        first = findings.checks[0]
        cause = (
            "its value check cannot reach the exported status from inside a JAX transformation, "
            "branch or loop; move the op out, or drop the check with `of.unchecked()`"
        )
        raise OpError(cause, None, OpStatus.BAD_GRAPH, first.op, first.location)
    forward_checks(findings.checks, findings.passed)


def _raise_unless(checks: Sequence[Check], passed: jax.Array) -> np.ndarray:
    """Under `vmap` this runs whether or not anything failed, with batch axes in front."""
    flags = np.asarray(passed)
    for index, check in enumerate(checks):
        if not flags[..., index].all():
            raise check.error()
    return np.ones(flags.shape[:-1], bool)
