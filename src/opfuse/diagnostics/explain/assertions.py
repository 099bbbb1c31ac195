"""Assertions about fusion and compiling, for the tests of code that uses opfuse."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax

from opfuse.diagnostics.explain.records import Op, short, tally
from opfuse.diagnostics.explain.report import Explanation
from opfuse.diagnostics.explain.table import NOTHING_RAN
from opfuse.diagnostics.text import printable
from opfuse.runtime.listener import Launch
from opfuse.runtime.scopes import current_hooks, hooks_scope
from opfuse_lowering import OpError, OpStatus

_COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"


def assert_max_kernels(report: Explanation, count: int) -> None:
    """Fail if the explained code runs more than `count` kernels, over all its launches."""
    __tracebackhide__ = True
    _require_launches(report, "assert_max_kernels")
    if len(report.kernels) > count:
        raise AssertionError(
            f"expected at most {count} kernels, got {len(report.kernels)}\n{report}"
        )


def assert_fused(report: Explanation, *ops: str) -> None:
    """Fail unless one kernel holds all of these: ops or nodes, each as often as it is named."""
    __tracebackhide__ = True
    _require_launches(report, "assert_fused")
    if len(ops) < 2 or not all(isinstance(name, str) for name in ops):
        cause = f"expected two or more names, got {ops}"
        raise OpError(cause, "ops", OpStatus.BAD_ARGUMENTS, "assert_fused")
    kernels = [_names(kernel.calls) for program in report.programs for kernel in program.kernels]
    if any(Counter(ops) <= names for names in kernels):
        return
    absent = [
        f"; {name!r} {'was folded away' if name in _names(report.folded) else 'did not run'}"
        for name in dict.fromkeys(ops)
        if not any(name in names for names in kernels)
    ]
    raise AssertionError(f"no kernel holds {printable(tally(ops))}{''.join(absent)}\n{report}")


def _names(calls: Sequence[Op]) -> Counter[str | None]:
    return Counter(name for call in calls for name in {call.name, call.location})


def _require_launches(report: Explanation, assertion: str) -> None:
    if not isinstance(report, Explanation):
        cause = f"expected what `explain` returns, got {type(report).__name__}"
        raise OpError(cause, "report", OpStatus.BAD_ARGUMENTS, assertion)
    if not report.launches:
        raise AssertionError(NOTHING_RAN)


class _Compiles:
    """What this thread compiles: opfuse's Programs, and any function of the caller's own."""

    def __init__(self) -> None:
        self.found: list[str] = []
        self._thread = threading.get_ident()

    def flushed(self, reason: str) -> None:
        """A flush compiles nothing by itself."""

    def launched(self, launch: Launch) -> None:
        if launch.compile_seconds is not None:
            calls = launch.located.calls
            place = short(calls[0].location) if calls else "no op"
            self.found.append(f"{tally(call.op.name for call in calls)} at {place}")

    def compiled(self, event: str, duration_secs: float, **details: Any) -> None:
        name = str(details.get("fun_name"))
        is_ours = "opfuse_program" in name
        if event == _COMPILE_EVENT and threading.get_ident() == self._thread and not is_ours:
            self.found.append(name)


@contextmanager
def assert_no_recompile() -> Iterator[None]:
    """Fail if this thread compiles anything in the block, whose queued ops are run at its end.

    Queued code runs op by op the first time and compiles the second, so warm it up twice.
    """
    __tracebackhide__ = True
    compiles = _Compiles()
    with hooks_scope(profilers=(*current_hooks().profilers, compiles)):
        jax.monitoring.register_event_duration_secs_listener(compiles.compiled)
        try:
            yield
        finally:
            jax.monitoring.unregister_event_duration_listener(compiles.compiled)
    if compiles.found:
        listed = "".join(f"\n  {printable(each)}" for each in compiles.found)
        raise AssertionError(f"expected no compile, got {len(compiles.found)}:{listed}")
