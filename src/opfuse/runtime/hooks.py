"""What watches launches: listeners around panic's check, and that around the profilers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax

from opfuse.compiler.buffers import abstract
from opfuse.compiler.executable import executable
from opfuse.compiler.panic import Panic
from opfuse.compiler.program import Program
from opfuse.runtime.audience import Audience, Timer, is_execution
from opfuse.runtime.listener import Launch, Listener, Profiler
from opfuse.runtime.outcome import Locate, Results
from opfuse.runtime.panic import run_screened
from opfuse.runtime.pieces import Run, run_plain


@dataclass(frozen=True)
class Hooks:
    panic: Panic | None = None
    listeners: tuple[Listener, ...] = ()  # of the enclosing `of.listen` blocks
    audience: Audience | None = None  # of the innermost operation
    profilers: tuple[Profiler, ...] = ()
    is_warm: bool = False  # queued ops fuse the first time, as they otherwise do from the second

    @cached_property
    def inspects(self) -> bool:
        """Whether every op must run, used or not, and may raise. Its inputs are then intact."""
        return bool(self.panic or (self.audience and self.audience.hears_ops))

    def run(
        self,
        program: Program,
        arrays: Sequence[Any],
        scalars: Sequence[float],
        locate: Locate | None,
    ) -> Results:
        if self.audience and self.audience.hears_ops:
            located = locate(program) if locate else program
            return self.audience.run(located, arrays, scalars, self._timed_by)
        return self._run_whole(program, arrays, scalars, (), locate)

    def note_flush(self, reason: str) -> None:
        for profiler in self.profilers:
            profiler.flushed(reason)

    def _timed_by(self, *timers: Timer) -> Run:
        return partial(self._run_whole, timers=timers)

    def _run_whole(
        self,
        program: Program,
        arrays: Sequence[Any],
        scalars: Sequence[float],
        timers: Sequence[Timer],
        locate: Locate | None = None,
    ) -> Results:
        run: Run = run_plain
        if timers := [*timers, *(profiler.launched for profiler in self.profilers)]:
            run = partial(_run_timed, locate(program) if locate else program, timers)
        if self.panic:
            return run_screened(program, arrays, scalars, self.panic, run, locate)
        return run(program, arrays, scalars)


def _run_timed(
    shown: Program,
    timers: Sequence[Timer],
    program: Program,
    arrays: Sequence[Any],
    scalars: Sequence[float],
) -> Results:
    """Run `program`, and report it as the calls of `shown`, which has none of panic's."""
    function = executable(program)
    jax.block_until_ready([x for x in arrays if isinstance(x, jax.Array)])
    arguments = list(map(abstract, arrays))
    before = time.perf_counter()
    has_compiled = function.prepare(arrays, scalars)
    started = time.perf_counter()
    results = function(arrays, scalars)
    jax.block_until_ready(results[0])
    seconds = time.perf_counter() - started
    calls = [call for call in shown.calls if is_execution(call)]
    compile_seconds = started - before if has_compiled else None
    for timer in timers:
        timer(Launch(calls, started, seconds, compile_seconds, shown, program, arguments))
    return results
