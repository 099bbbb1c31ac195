"""How an op's body refuses its input, and how it asks for a size that depends on data."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from opfuse_lowering.numerics import reduce_all
from opfuse_lowering.status import OpError, OpStatus


class Check(NamedTuple):
    """What to report if a check on values fails."""

    cause: str
    argument: str | None
    status: OpStatus
    op: str | None = None
    location: str | None = None

    def error(self) -> OpError:
        return OpError(*self)


@dataclass
class Findings:
    """The value checks met while tracing, and the data-dependent sizes already measured."""

    sizes: Iterator[int]
    checks: list[Check] = field(default_factory=list)
    passed: list[jax.Array] = field(default_factory=list)
    may_call_host: bool = True
    is_own_launch: bool = False


class SizeNeeded(Exception):
    """Stops a trace at a size that must be computed and read before the op can be compiled."""

    def __init__(self, size: jax.Array) -> None:
        self.size = size


_findings: ContextVar[Findings] = ContextVar("findings")


def require(
    condition: object, argument: str | None, cause: str, status: OpStatus = OpStatus.VALIDATION
) -> None:
    """Refuse the call unless `condition` holds: a fact about shapes, dtypes or parameters."""
    if not condition:
        raise OpError(cause, argument, status)


def check(
    condition: Any, argument: str | None, cause: str, status: OpStatus = OpStatus.VALIDATION
) -> None:
    """Fail the op when it runs unless all of `condition` holds: a fact about values."""
    if not isinstance(condition, jax.core.Tracer):
        require(np.all(np.asarray(condition)), argument, cause, status)
    else:
        forward_checks([Check(cause, argument, status)], [reduce_all(condition.astype(bool))])


def forward_checks(checks: Iterable[Check], passed: Iterable[jax.Array]) -> None:
    """Hand on checks that were collected inside a nested trace, such as a `vjp` or a loop."""
    findings = _findings.get()
    findings.checks.extend(checks)
    findings.passed.extend(passed)


def measured(size: jax.Array) -> int:
    """The value of a scalar that decides an output's shape, at the price of a launch of its own."""
    known = next(_findings.get().sizes, None)
    if known is not None:
        return known
    if isinstance(size, jax.core.Tracer):
        raise SizeNeeded(size)
    return int(size)


def may_call_host() -> bool:
    """False in a trace whose user has asked for no callbacks, in order to export it."""
    return _findings.get().may_call_host


def is_own_launch() -> bool:
    """Whether opfuse itself will run this trace, so that nobody can export it."""
    findings = _findings.get(None)
    return findings is not None and findings.is_own_launch


@contextmanager
def collect_checks(
    sizes: Iterable[int] | None = None,
    may_call_host: bool | None = None,
    is_own_launch: bool = False,
) -> Iterator[Findings]:
    """Gather the checks of the code inside. What is not given is the enclosing scope's."""
    outer = _findings.get(None)
    findings = Findings(outer.sizes if outer and sizes is None else iter(sizes or ()))
    inherited = outer.may_call_host if outer else True
    findings.may_call_host = inherited if may_call_host is None else may_call_host
    findings.is_own_launch = is_own_launch or bool(outer and outer.is_own_launch)
    token = _findings.set(findings)
    try:
        yield findings
    finally:
        _findings.reset(token)
