"""The handle to a value in a graph, with the array operators."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opfuse.graph.building.indexing import index_calls
from opfuse.graph.model import Variable
from opfuse.runtime.dispatch import Symbolic
from opfuse_lowering import OpError, OpStatus
from opfuse_lowering.binding import SCALARS
from opfuse_lowering.op import Op

if TYPE_CHECKING:
    from opfuse.graph.building.builder import Builder, Scope

Shape = tuple[int | None, ...] | None  # None for a size, or a rank, that is not known
Operator = Callable[["GraphValue", Any], "GraphValue"]


def _binary(name: str, reverse: str | None = None) -> tuple[Operator, Operator]:
    """An operator and its reflection. `reverse` is the op that has its operands swapped."""

    def plain(self: "GraphValue", other: Any) -> "GraphValue":
        return self._apply(name, self, other)

    def reflected(self: "GraphValue", other: Any) -> "GraphValue":
        if reverse and type(other) in SCALARS:
            return self._apply(reverse, self, other)
        return self._apply(name, other, self)

    return plain, reflected


def _bitwise(name: str) -> Operator:
    def operator(self: "GraphValue", other: Any) -> "GraphValue":
        return self._apply(f"{'boolean' if self.dtype == bool else 'bitwise'}_{name}", self, other)

    return operator


def _reduction(name: str) -> Callable[..., "GraphValue"]:
    def method(self: "GraphValue", axis: Any = None, keepdims: bool = False) -> "GraphValue":
        return self._apply(name, self, axis=axis, keepdims=keepdims)

    return method


class GraphValue(Symbolic):
    """A placeholder, a variable, a constant or an op's result, as a graph is being built.

    Give it to any function of `of.ops`, or use its operators, to add a node. Both follow ND4J, so
    a result has its first operand's dtype.
    """

    __array_ufunc__ = None  # so that `array + value` comes here

    def __init__(
        self, builder: "Builder", variable: Variable, shape: Shape, scope: "Scope | None" = None
    ) -> None:
        self.shape = shape
        self._builder, self._variable, self._scope = builder, variable, scope
        self._known: Any = None  # its elements, if it is a constant
        self._is_routed = False  # it comes straight from a switch or an enter

    @property
    def name(self) -> str:
        return self._variable.name

    @property
    def dtype(self) -> Any:
        return self._variable.dtype

    @property
    def ndim(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    def named(self, name: str) -> "GraphValue":
        """This value under `name`, by which it can be asked for."""
        return self._builder.rename(self, name)

    def _record(self, op: Op, named: Mapping[str, Any], out: Sequence[Any]) -> Any:
        if out:
            cause = "a graph's values cannot be written to; use the result"
            raise OpError(cause, "out", OpStatus.BAD_OUTPUT, op.name)
        return self._builder.call(op, named)

    def _apply(self, name: str, *positional: Any, **keywords: Any) -> "GraphValue":
        return self._builder.apply(name, *positional, **keywords)

    __add__, __radd__ = _binary("add", "add")
    __sub__, __rsub__ = _binary("subtract", "reversesubtract")
    __mul__, __rmul__ = _binary("multiply", "multiply")
    __truediv__, __rtruediv__ = _binary("divide", "reversedivide")
    __floordiv__, __rfloordiv__ = _binary("floordiv")
    __mod__, __rmod__ = _binary("floormod")
    __pow__, __rpow__ = _binary("Pow")
    __rmatmul__ = _binary("matmul")[1]
    __lshift__, __rlshift__ = _binary("shift_bits")
    __rshift__, __rrshift__ = _binary("rshift_bits")
    __lt__, __le__ = _binary("less")[0], _binary("less_equal")[0]
    __gt__, __ge__ = _binary("greater")[0], _binary("greater_equal")[0]
    __eq__, __ne__ = _binary("equals")[0], _binary("not_equals")[0]  # type: ignore[assignment]
    __and__ = __rand__ = _bitwise("and")
    __or__ = __ror__ = _bitwise("or")
    __xor__ = __rxor__ = _bitwise("xor")
    __hash__ = object.__hash__

    sum, mean, prod = map(_reduction, ("reduce_sum", "reduce_mean", "reduce_prod"))
    max, min, any, all = map(_reduction, ("reduce_max", "reduce_min", "any", "all"))

    def __neg__(self) -> "GraphValue":
        return self._apply("neg", self)

    def __pos__(self) -> "GraphValue":
        return self

    def __abs__(self) -> "GraphValue":
        return self._apply("abs", self)

    def __invert__(self) -> "GraphValue":
        if self.dtype == bool:
            return self._apply("boolean_not", self)
        return self ^ (int(np.iinfo(self.dtype).max) if self.dtype.kind == "u" else -1)

    def __matmul__(self, other: Any) -> "GraphValue":
        """ND4J's matmul takes no single matrix for a whole stack, so the stack is flattened."""
        if self.shape is None or len(self.shape) <= 2 or getattr(other, "ndim", None) != 2:
            return self._apply("matmul", self, other)
        shape = (*self.shape[:-1], other.shape[1])
        if shape.count(None) > 1 or 0 in shape or self.shape[-1] is None or shape[-1] is None:
            return self._apply("tensormmul", self, other, len(shape) - 1, 0)
        product = self.reshape(-1, self.shape[-1]) @ other
        return product.reshape([-1 if size is None else size for size in shape])

    def astype(self, dtype: Any) -> "GraphValue":
        return self._apply("cast", self, dtype)

    def reshape(self, *shape: Any) -> "GraphValue":
        return self._apply("reshape", self, _unpacked(shape))

    def transpose(self, *axes: Any) -> "GraphValue":
        if axes:
            return self._apply("permute", self, _unpacked(axes))
        return self._apply("transpose", self)

    @property
    def T(self) -> "GraphValue":
        return self.transpose()

    def __getitem__(self, key: Any) -> "GraphValue":
        """Integers, slices, `...` and `None`; or one array or value of indices for axis 0."""
        result = self
        for name, keywords in index_calls(key, self.shape):
            result = self._apply(name, result, **keywords)
        return result

    def __iter__(self) -> Iterator["GraphValue"]:
        if not self.shape or self.shape[0] is None:
            raise TypeError(f"{self!r} has no known length to iterate over")
        return map(self.__getitem__, range(self.shape[0]))

    def __bool__(self) -> bool:
        raise TypeError(f"{self!r} has no value until the graph runs; branch with `Graph.cond`")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        raise TypeError(f"{self!r} has no value until the graph runs; use `of.ops` on it")

    def __repr__(self) -> str:
        sizes = None if self.shape is None else tuple(-1 if n is None else n for n in self.shape)
        return f"<{self.name!r}: {Variable('', self._variable.kind, self.dtype, sizes).describe()}>"


def _unpacked(arguments: tuple[Any, ...]) -> Any:
    """`f(2, 3)` and `f((2, 3))` alike."""
    is_whole = len(arguments) == 1 and getattr(arguments[0], "ndim", 1) != 0
    return arguments[0] if is_whole else arguments
