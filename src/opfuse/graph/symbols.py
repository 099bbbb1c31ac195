"""The values and calls met while staging a graph, from which Programs are assembled."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opfuse.compiler.program import Program, ProgramBuilder
from opfuse.compiler.typed_op import TypedOp, infer
from opfuse.compiler.types import ArrayType, type_of
from opfuse.graph.internal_ops import CONVERT, ZEROS
from opfuse.graph.steps import Name
from opfuse_lowering.binding import Binding, bind

_serials = itertools.count()


@dataclass(eq=False, repr=False)
class Symbol:
    """An input (`source`), a call's result, a literal (`value` alone), or else a loop variable."""

    type: ArrayType
    source: Name = None
    call: "Application | None" = None
    value: Any = None  # once it is known
    shortcut: "Application | None" = None  # what folding runs in place of `call`


@dataclass(frozen=True)
class HostValue:
    """An input that XLA cannot hold: strings, a host list, or a value of a branch not taken."""

    source: Name
    text: np.str_ | None = None  # of a constant that is one string, which an op may compile in


@dataclass(eq=False, repr=False)
class Application:
    op: TypedOp
    inputs: Sequence[Symbol]
    outputs: Sequence[Symbol]
    location: str | None
    serial: int = field(default_factory=_serials.__next__)
    has_run: bool = False  # while staging, so its checks are known to pass


class Operand:
    """A symbol as decoders and `bind` see it: reading it on the host folds it."""

    def __init__(self, symbol: Symbol, fold: Callable[[Symbol], np.ndarray]) -> None:
        self.symbol, self._fold = symbol, fold
        self.shape, self.dtype, self.size = symbol.type.shape, symbol.type.dtype, symbol.type.size
        self.ndim = len(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._fold(self.symbol), dtype)

    def __int__(self) -> int:
        return int(self.__array__().item())

    def __float__(self) -> float:
        return float(self.__array__().item())

    def __repr__(self) -> str:
        return f"an array of {self.symbol.type}"


def literal(value: Any) -> Symbol:
    """A Python scalar, or a NumPy array that nothing will change."""
    return Symbol(type_of(value), value=value)


def application(binding: Binding, inputs: Sequence[Symbol], location: str | None) -> Application:
    op = infer(binding, tuple(symbol.type for symbol in inputs))
    call = Application(op, inputs, (), location)
    call.outputs = [Symbol(type, call=call) for type in op.results]
    return call


def fold_as(symbol: Symbol, twin: Symbol) -> None:
    """Let `symbol` be folded from `twin`, which equals it wherever it is read."""
    binding, _ = bind(CONVERT, {"x": twin.type, "dtype": twin.type.dtype})
    symbol.shortcut = replace(application(binding, [twin], None), outputs=[symbol])


def ancestry(symbols: Iterable[Symbol]) -> tuple[list[Application], list[Symbol]]:
    """The calls that compute the values of `symbols`, in order, and the symbols they start from."""
    calls: dict[Application, list[Application]] = {}
    leaves: dict[Symbol, None] = {}
    stack = list(symbols)
    while stack:
        symbol = stack.pop()
        call = symbol.shortcut or symbol.call
        if call is None or symbol.value is not None:
            leaves[symbol] = None
        elif call in calls:
            continue
        elif call.op.binding.op.shape_only:
            calls[call] = _on_stand_ins(call)
            stack += [symbol for symbol in call.inputs if symbol.type.scalar]
        else:
            calls[call] = [call]
            stack += call.inputs
    ordered = [each for call in sorted(calls, key=lambda c: c.serial) for each in calls[call]]
    return ordered, [symbol for symbol in leaves if symbol.call not in calls]


def _on_stand_ins(call: Application) -> list[Application]:
    """The call on zeros of its operands' types, which XLA never materialises."""
    stand_ins = {
        symbol: application(bind(ZEROS, {"shape": shape, "dtype": dtype})[0], (), call.location)
        for symbol in call.inputs
        for shape, dtype, is_scalar, _ in [symbol.type]
        if not is_scalar
    }
    inputs = [stand_ins[s].outputs[0] if s in stand_ins else s for s in call.inputs]
    return [*stand_ins.values(), replace(call, inputs=inputs)]


def pruned(calls: Sequence[Application], outputs: Iterable[Symbol]) -> list[Application]:
    """The calls that `outputs` need, or that may yet fail or have effects."""
    needed, kept = set(outputs), []
    for call in reversed(calls):
        may_fail = call.op.checks and not call.has_run
        if may_fail or call.op.has_effects or not needed.isdisjoint(call.outputs):
            needed.update(call.inputs)
            kept.append(call)
    return kept[::-1]


def free_symbols(calls: Sequence[Application], outputs: Iterable[Symbol]) -> list[Symbol]:
    """What the calls and outputs take from elsewhere: arrays first, then scalars."""
    defined = {symbol for call in calls for symbol in call.outputs}
    used = dict.fromkeys([*(symbol for call in calls for symbol in call.inputs), *outputs])
    return sorted((s for s in used if s not in defined), key=lambda s: s.type.scalar)


def assemble(
    inputs: Sequence[Symbol], calls: Sequence[Application], outputs: Sequence[Symbol]
) -> Program:
    builder = ProgramBuilder()
    numbers = {symbol: builder.input(symbol.type) for symbol in inputs}
    for call in calls:
        added = builder.add(call.op, [numbers[symbol] for symbol in call.inputs], call.location)
        numbers.update(zip(call.outputs, added.outputs, strict=True))
    return builder.finish([numbers[symbol] for symbol in outputs])
