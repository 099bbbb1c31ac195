"""The profiler: what ran, for how long, and why it was flushed or compiled."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from opfuse.compiler.program import Call
from opfuse.diagnostics.text import printable
from opfuse.runtime import sites
from opfuse.runtime.listener import At, Launch, Listener, OpCall, OpContext
from opfuse.runtime.recompiles import describe_change
from opfuse.runtime.scopes import current_hooks, hooks_scope, listen

_MAX_LISTED_OPS = 6


@dataclass
class Usage:
    """Of an op or a line. No part of a fused launch's time can be put down to one op in it."""

    calls: int = 0
    seconds: float = 0.0  # of the launches that ran nothing else
    fused_seconds: float = 0.0  # of the whole launches that it shared; rows overlap


class Compile(NamedTuple):
    ops: tuple[str, ...]
    location: str | None
    reason: str
    seconds: float


class Profile:
    """What `of.profile` found. Print it for a report.

    Attributes:
        ops, lines: Usage by op name, and by source line or graph node.
        fusions: Usage by the op names of each launch that had several.
        pairs: How often each op followed each other.
        flushes: How often the queue was flushed, by reason and source line.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all so far, such as a warm-up."""
        self.ops: dict[str, Usage] = {}
        self.lines: dict[str | None, Usage] = {}
        self.fusions: dict[tuple[str, ...], Usage] = {}
        self.pairs: Counter[tuple[str, str]] = Counter()
        self.flushes: Counter[tuple[str, str]] = Counter()
        self.compiles: list[Compile] = []
        self.launches, self.seconds = 0, 0.0
        self._last_op: tuple[str, ...] = ()
        self._earlier: dict[Hashable, Sequence[Call]] = {}  # by ops and their locations

    @property
    def calls(self) -> int:
        return sum(usage.calls for usage in self.ops.values())

    def flushed(self, reason: str) -> None:
        self.flushes[reason, sites.here()] += 1

    def launched(self, launch: Launch) -> None:
        names = tuple(call.op.name for call in launch.calls)
        locations = tuple(call.location for call in launch.calls)
        self.launches += 1
        self.seconds += launch.seconds
        self.pairs.update(pairwise(self._last_op + names))
        self._last_op = names[-1:] or self._last_op
        _charge(self.ops, names, launch.seconds)
        _charge(self.lines, locations, launch.seconds)
        if len(names) > 1:
            _charge(self.fusions, [names], launch.seconds)
        key = tuple(zip(names, locations, strict=True))
        if launch.compile_seconds is not None:
            reason = self._why_compiled(key, launch.calls)
            self.compiles.append(
                Compile(names, (*locations, None)[0], reason, launch.compile_seconds)
            )
        self._earlier[key] = launch.calls

    def _why_compiled(self, key: tuple[Hashable, ...], calls: Sequence[Call]) -> str:
        if not calls:
            return "it measures a size that depends on data"
        if key not in self._earlier:
            has_repeated = all((each,) in self._earlier for each in key)
            return "these ops came again, and are now fused" if has_repeated else "first run"
        for before, after in zip(self._earlier[key], calls, strict=True):
            if before.op is not after.op:
                return f"{after.op.name} changed: {describe_change(before.op, after.op)}"
        return "the same ops, but other arrays are kept, reused or checked"

    def report(self, rows: int = 15) -> str:
        """The tables, each cut to its `rows` largest entries."""
        compiling = sum(each.seconds for each in self.compiles)
        parts = [
            f"{self.calls} op calls in {self.launches} launches: {_ms(self.seconds)} ms, "
            f"and {_ms(compiling)} ms for {len(self.compiles)} compiles"
        ]
        if self.fusions:
            parts.append(
                '"fused ms" is the time of the whole fused launches that a row took part in, so '
                "rows overlap.\nProfile with fusion off for the time of each op by itself."
            )
        fusions = sorted(self.fusions.items(), key=lambda item: -item[1].seconds)
        compiles = sorted(self.compiles, key=lambda each: -each.seconds)
        tables: dict[tuple[str, ...], list[tuple[Any, ...]]] = {
            ("calls", "own ms", "fused ms", "op"): _usage_rows(self.ops),
            ("calls", "own ms", "fused ms", "line or node"): _usage_rows(self.lines),
            ("launches", "ms", "fused ops"): [
                (usage.calls, _ms(usage.seconds), _listed(names)) for names, usage in fusions
            ],
            ("count", "op pair"): [(n, " -> ".join(pair)) for pair, n in self.pairs.most_common()],
            ("flushes", "why"): [(n, ", at ".join(why)) for why, n in self.flushes.most_common()],
            ("compile ms", "what and why"): [
                (_ms(c.seconds), f"{_listed(c.ops)}, at {c.location}: {c.reason}") for c in compiles
            ],
        }
        parts += [_table(header, body, rows) for header, body in tables.items() if body]
        return "\n\n".join(parts)

    def __str__(self) -> str:
        return self.report()


def _charge(table: dict[Any, Usage], keys: Sequence[Hashable], seconds: float) -> None:
    counts = Counter(keys)
    for key, count in counts.items():
        usage = table.setdefault(key, Usage())
        usage.calls += count
        if len(keys) == 1:
            usage.seconds += seconds
        else:
            usage.fused_seconds += seconds


def _usage_rows(table: Mapping[Any, Usage]) -> list[tuple[Any, ...]]:
    ranked = sorted(table.items(), key=lambda item: -item[1].seconds - item[1].fused_seconds)
    return [(u.calls, _ms(u.seconds), _ms(u.fused_seconds), key) for key, u in ranked]


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:.3f}" if seconds else "0"


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _MAX_LISTED_OPS
    return ", ".join(names[:_MAX_LISTED_OPS]) + (f" and {rest} more" if rest > 0 else "")


def _table(header: tuple[str, ...], body: Sequence[tuple[Any, ...]], limit: int) -> str:
    lines = [
        "".join(f"{number:>10}" for number in numbers) + printable(f"  {label}")
        for *numbers, label in (header, *body[:limit])
    ]
    return "\n".join(lines + [f"{'':>10}  and {len(body) - limit} more"] * (len(body) > limit))


class _StopAtEveryOp(Listener):
    def pre_op_execution(self, graph: Any, at: At, op: OpCall, context: OpContext) -> None:
        """Having this callback is what keeps ops apart."""


@contextmanager
def profile(fused: bool = True) -> Iterator[Profile]:
    """Count and time this thread's launches, each of which is then waited for.

    Args:
        fused: Run as usual. If False, each op is launched and timed by itself, in loops too.
    """
    found = Profile()
    with ExitStack() as stack:
        stack.enter_context(hooks_scope(profilers=(*current_hooks().profilers, found)))
        if not fused:
            stack.enter_context(listen(_StopAtEveryOp()))
        yield found
