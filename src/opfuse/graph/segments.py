"""A segment: as many steps of a block as one Program can hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opfuse.compiler.buffers import on_device
from opfuse.compiler.executable import FixedScalars
from opfuse.compiler.program import Program
from opfuse.graph.model import Model
from opfuse.graph.stager import NeedsHost, NeedsSize, NeedsValue, Stager
from opfuse.graph.staging import MAX_CALLS, Staged, stage_step
from opfuse.graph.steps import Block, Name, Operation
from opfuse.graph.symbols import Symbol, assemble, free_symbols, pruned
from opfuse.runtime import reasons
from opfuse_lowering import OpError


@dataclass(frozen=True, eq=False)
class Segment:
    program: Program
    sources: tuple[Name, ...]  # the values that are the Program's leading arrays
    literals: tuple[Any, ...]  # its other arrays
    scalars: FixedScalars
    results: dict[Name, int]  # values that later steps need, by position among its outputs
    forwarded: dict[Name, Name]  # others that they need, which are just inputs; None if dead
    guards: tuple[Name, ...]  # the inputs on whose values it is specialised
    stop: int  # the position of the first step that it leaves out
    # The sizes measured for that step so far, if the Program's last output is one more.
    sizes: tuple[int, ...] | None = None
    cut: str | None = None  # why it leaves that step out, for profilers

    def arrays(self, values: Mapping[Name, Any]) -> list[Any]:
        """The Program's array arguments."""
        return [*map(values.__getitem__, self.sources), *self.literals]

    def named(self, values: Mapping[Name, Any], outputs: Sequence[Any]) -> dict[Name, Any]:
        """What later steps need, from the inputs and the Program's outputs."""
        named = {name: values.get(source) for name, source in self.forwarded.items()}
        return named | {name: outputs[position] for name, position in self.results.items()}


class _Symbols(dict[Name, Staged]):
    """An input is staged when it is first read: a segment reads few of a long block's."""

    def __init__(self, stager: Stager) -> None:
        self._stager = stager

    def __missing__(self, name: Name) -> Staged:
        return self.setdefault(name, self._stager.input(name))


def stage_whole(model: Model, block: Block, values: Mapping[Name, Any]) -> Segment:
    """The whole block as one Program, whose loops can be differentiated where that is possible.

    `values` has the block's inputs. Only the types matter of those that are not among the guards.
    """
    return stage_segment(Stager(model, values, is_whole=True), block)


def stage_segment(
    stager: Stager, block: Block, start: int = 0, sizes: tuple[int, ...] = ()
) -> Segment:
    """The steps from `start` on, up to one that needs the host. `sizes` are for the first."""
    symbols = _Symbols(stager)
    for position in range(start, len(block.steps)):
        step, recorded = block.steps[position], len(stager.calls)
        if recorded >= MAX_CALLS and not stager.is_whole:
            return _finish(stager, block, symbols, position, reasons.TOO_LONG)
        try:
            stage_step(stager, step, symbols, sizes if position == start else ())
        except NeedsHost as reason:
            if stager.is_whole:
                cause = f"it cannot be traced or differentiated, since {reason}; `run` can run it"
                raise OpError(cause, location=reason.location) from None
            kind = reasons.SHAPE if isinstance(reason, NeedsValue) else reasons.ON_HOST
            cut = f"{kind}: node {reason.location}, since {reason}"
            if isinstance(reason, NeedsSize) and isinstance(step, Operation):
                return _finish(stager, block, symbols, position, cut, reason.size)
            del stager.calls[recorded:]
            return _finish(stager, block, symbols, position, cut)
    return _finish(stager, block, symbols, len(block.steps))


def _finish(
    stager: Stager,
    block: Block,
    symbols: Mapping[Name, Staged],
    stop: int,
    cut: str | None = None,
    size: Symbol | None = None,
) -> Segment:
    computed: dict[Symbol, int] = {}
    results, forwarded = {}, {}
    for name in block.carried_to(stop):
        symbol = symbols[name]
        if isinstance(symbol, Symbol) and symbol.source is None:
            results[name] = computed.setdefault(symbol, len(computed))
        elif symbol.source != name:
            forwarded[name] = symbol.source
    outputs = [*computed, size] if size else [*computed]
    calls = pruned(stager.calls, outputs)
    free = free_symbols(calls, outputs)
    inputs = [symbol for symbol in free if symbol.source is not None]
    literals = [symbol for symbol in free if symbol.source is None]
    return Segment(
        assemble([*inputs, *literals], calls, outputs),
        tuple(symbol.source for symbol in inputs),
        tuple(on_device(symbol.value) for symbol in literals if not symbol.type.scalar),
        FixedScalars(symbol.value for symbol in literals if symbol.type.scalar),
        results,
        forwarded,
        tuple(stager.guards),
        stop,
        size.call.op.binding.sizes if size and size.call else None,
        cut,
    )
