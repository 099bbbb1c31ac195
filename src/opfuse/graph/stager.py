"""Records op calls on symbols, and folds the values that decide what is compiled."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from opfuse.compiler.types import ArrayType
from opfuse.graph.internal_ops import CONVERT, ZEROS
from opfuse.graph.model import Kind, Model
from opfuse.graph.open_sizes import fold_open, is_open
from opfuse.graph.steps import KEY, Name
from opfuse.graph.symbols import (
    Application,
    HostValue,
    Operand,
    Symbol,
    ancestry,
    application,
    assemble,
    literal,
)
from opfuse.runtime.dispatch import fit_scalars
from opfuse.runtime.launch import launch
from opfuse.runtime.modes import Modes
from opfuse_lowering import OpError
from opfuse_lowering.binding import SCALARS, bind
from opfuse_lowering.dtypes import ANY
from opfuse_lowering.op import Op

# An input this small, if not floating, is taken for a shape or axes. Any other is data, whose
# values would hardly ever come again.
_MAX_SHAPE_LENGTH = 8


class NeedsHost(Exception):
    """The step cannot join the Program that is being staged, for the reason given."""

    location: str | None = None


class NeedsValue(NeedsHost):
    """The step's shape depends on a value that the host must read first."""


class NeedsSize(NeedsValue):
    """The step's shape depends on data: `size` must be computed and read first."""

    def __init__(self, size: Symbol) -> None:
        super().__init__("the shape of its result depends on its data")
        self.size = size


def is_array(value: Any) -> bool:
    """Whether XLA can hold the value."""
    return isinstance(value, jax.Array | np.ndarray) and value.dtype in ANY


class Stager:
    """Stages one Program, for inputs of the types that `values` have.

    Args:
        is_whole: The Program cannot be split, and may be differentiated. Any concrete input may
            then specialise it, and loops count their passes.
        lists_grow: A list has outgrown its size in this graph before.
    """

    def __init__(
        self, model: Model, values: Mapping[Name, Any], is_whole: bool, lists_grow: bool = False
    ) -> None:
        self.model = model
        self.is_whole = is_whole
        self.lists_grow = lists_grow
        self.calls: list[Application] = []  # of the innermost scope
        self.guards: dict[Name, None] = {}  # the inputs whose values the Program is specialised on
        self._values = values

    def input(self, name: Name) -> Symbol | HostValue:
        value = self._values[name]
        known = value if self.model.kind_of(name) is Kind.CONSTANT else None
        if is_array(value):
            return Symbol(ArrayType(value.shape, value.dtype), name, value=known)
        return HostValue(name, known.flat[0] if known is not None and known.size == 1 else None)

    @contextmanager
    def scope(self) -> Iterator[list[Application]]:
        """Collect calls apart, for a nested Program."""
        outer, self.calls = self.calls, []
        try:
            yield self.calls
        finally:
            self.calls = outer

    def operand(self, symbol: Symbol) -> Operand:
        return Operand(symbol, self.fold)

    def apply(
        self, op: Op, named: Mapping[str, Any], location: str, sizes: Sequence[int] = ()
    ) -> list[Symbol]:
        """Record a call on operands and plain values. `sizes` are those measured for it so far."""
        binding, operands = bind(op, {**named, **self._constant_scalars(op, named)})
        if any(isinstance(operand, str) for operand in operands):
            raise NeedsHost("it is given a string for an array")
        inputs = [
            x.symbol
            if isinstance(x, Operand)
            else literal(x if type(x) in SCALARS else np.array(x))
            for x in fit_scalars(binding, operands, raw=True)
        ]
        for size in sizes:
            binding = binding.measuring(size)
        while True:
            call = application(binding, inputs, location)
            self.calls.append(call)
            if not call.op.needs_size:
                return list(call.outputs)
            size_symbol = call.outputs[0]
            try:
                binding = binding.measuring(int(self.fold(size_symbol)))
            except NeedsHost:
                raise NeedsSize(size_symbol) from None

    def _constant_scalars(self, op: Op, named: Mapping[str, Any]) -> dict[str, Any]:
        """The constants, such as small exponents, that the op would rather have compiled in."""
        operands = {name: named.get(name) for name in op.constant_scalars}
        numbers = {
            name: np.asarray(x.symbol.value).item()
            for name, x in operands.items()
            if isinstance(x, Operand) and x.symbol.value is not None and x.shape == ()
        }
        return {name: n for name, n in numbers.items() if op.constant_scalars[name](n)}

    def zeros(self, type: ArrayType, location: str) -> Symbol:
        return self.apply(ZEROS, {"shape": type.shape, "dtype": type.dtype}, location)[0]

    def converted(self, symbol: Symbol, dtype: np.dtype | None, location: str) -> Symbol:
        if dtype is None or dtype not in ANY or dtype == symbol.type.dtype:
            return symbol
        return self.apply(CONVERT, {"x": self.operand(symbol), "dtype": dtype}, location)[0]

    def constant(self, symbol: Symbol) -> np.ndarray | None:
        """The symbol's value, if it follows from what is known already and from shapes."""
        calls, leaves = ancestry([symbol])
        if any(leaf.value is None for leaf in leaves) or _has_open_sizes(calls):
            return None
        return self.fold(symbol)

    def fold(self, symbol: Symbol) -> np.ndarray:
        """The symbol's value now. The Program is specialised on any inputs that it comes from."""
        if symbol.value is None:
            calls, leaves = ancestry([symbol])
            unknown = [leaf for leaf in leaves if leaf.value is None]
            for leaf in unknown:
                self._require_specialisable(leaf, is_direct=not calls)
            for leaf in unknown:
                leaf.value, self.guards[leaf.source] = self._values[leaf.source], None
            if _has_open_sizes(calls):
                value = fold_open(leaves, calls, symbol, _run_call)
                if value is None:
                    raise NeedsHost("a shape or an axis in it has no formula in the batch size")
                return value
            if calls:
                symbol.value = _evaluate(leaves, calls, symbol)
        return np.asarray(symbol.value)

    def _require_specialisable(self, leaf: Symbol, is_direct: bool) -> None:
        if leaf.source is None:
            raise NeedsHost("a shape or an axis in it changes from one pass of a loop to the next")
        if isinstance(self._values[leaf.source], jax.core.Tracer):
            raise NeedsHost(f"a shape or an axis in it comes from {leaf.source!r}, which is traced")
        is_shape = leaf.type.size <= _MAX_SHAPE_LENGTH and leaf.type.dtype.kind in "iub"
        if leaf.source == KEY or not (is_direct or is_shape or self.is_whole):
            raise NeedsValue("a shape or an axis in it is computed from data")


def _has_open_sizes(calls: Sequence[Application]) -> bool:
    return any(is_open(type) for call in calls for type in call.op.results)


def _run_call(call: Application, inputs: Sequence[Any]) -> list[np.ndarray]:
    given = [Symbol(type, value=x) for type, x in zip(call.op.operands, inputs, strict=True)]
    alone = application(call.op.binding, given, call.location)
    return [_evaluate(given, [alone], output) for output in alone.outputs]


def _evaluate(leaves: Sequence[Symbol], calls: Sequence[Application], symbol: Symbol) -> np.ndarray:
    arrays = [leaf.value for leaf in leaves if not leaf.type.scalar]
    scalars = [leaf.value for leaf in leaves if leaf.type.scalar]
    (result,) = launch(assemble(leaves, calls, [symbol]), arrays, scalars, Modes()).checked()
    for call in calls:
        call.has_run = True
    return np.asarray(result)


@contextmanager
def located(location: str) -> Iterator[None]:
    """Name the node in what goes wrong inside, unless a node nested in it is named already."""
    try:
        yield
    except (OpError, NeedsHost) as error:
        error.location = error.location or location
        raise
