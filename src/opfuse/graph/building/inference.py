"""The types of a call's results, when some sizes of its operands are not known yet.

The op is traced with trial sizes in their place. A size of a result that two trials agree on is
known. A call is refused only if no trial fits.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opfuse.compiler.types import ArrayType
from opfuse.graph.building.values import GraphValue, Shape
from opfuse.graph.model import Model
from opfuse.graph.segments import stage_whole
from opfuse.graph.session import Query
from opfuse.graph.stager import NeedsHost, NeedsSize, Stager
from opfuse.graph.symbols import Operand, Symbol
from opfuse.runtime.dispatch import fit_scalars
from opfuse_lowering import FLOATS, OpError
from opfuse_lowering.binding import bind
from opfuse_lowering.dtypes import ANY
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Role

_USUAL_SIZES = 120, 240  # they have many divisors, and suit any common window
_TRIAL_RANKS = 2, 1, 3, 4, 0, 5
_MAX_TRIALS = 64
_MAX_GUESSED_LENGTH = 64
_KEY = np.zeros(2, np.uint32)

# For the elements of a shape or of axes that the graph computes. One of these suits each op.
_GUESSES: tuple[Callable[[int], np.ndarray], ...] = (
    np.arange,
    lambda size: np.ones(size),
    lambda size: np.zeros(size),
    lambda size: np.arange(size) == 0,
)


class Trial(NamedTuple):
    """A call on operands of definite types, and what it gives."""

    named: dict[str, Any]  # with an `Operand` for each graph value
    values: dict[Operand, GraphValue]
    results: tuple[ArrayType, ...]
    returns_tuple: bool
    is_guessed: bool  # the sizes of the results follow from elements that were made up


class _Unguessable(OpError):
    """The op reads elements that the graph computes, and refuses each guess at them."""


class Inferred(NamedTuple):
    trial: Trial
    shapes: list[Shape]


def leaves(named: Mapping[str, Any]) -> Iterator[Any]:
    for value in named.values():
        yield from value if type(value) is tuple else (value,)


def replaced(
    named: Mapping[str, Any], kind: type, function: Callable[[Any], Any]
) -> dict[str, Any]:
    """`named`, with `function` applied to each value of this `kind`, in tuples too."""

    def convert(value: Any) -> Any:
        if isinstance(value, kind):
            return function(value)
        return tuple(map(convert, value)) if type(value) is tuple else value

    return {name: convert(value) for name, value in named.items()}


def infer_call(op: Op, named: Mapping[str, Any]) -> Inferred:
    """Raises `OpError` if the op refuses its operands whatever their unknown sizes."""
    values = list(dict.fromkeys(x for x in leaves(named) if isinstance(x, GraphValue)))
    is_open = any(x.shape is None or None in x.shape for x in values)
    trials: list[Trial] = []
    errors: list[OpError] = []
    for shapes in itertools.islice(_trial_shapes(named, values), _MAX_TRIALS):
        try:
            trials.append(_attempt(op, named, dict(zip(values, shapes, strict=True))))
        except OpError as error:
            errors.append(error)
        if len(trials) == 2:
            break
    if not trials and (isinstance(errors[0], _Unguessable) or any(x.shape is None for x in values)):
        return Inferred(_untyped(named, values), [None])
    if not trials:
        if is_open:
            errors[0].cause += f", with {_USUAL_SIZES[0]} for each unknown size of "
            errors[0].cause += ", ".join(repr(x) for x in values if None in (x.shape or (None,)))
        raise errors[0]
    first, last = trials[0], trials[-1]
    if len(first.results) != len(last.results):
        raise OpError("the number of its results depends on a size that is not known", op=op.name)
    if any(x.shape is None for x in values):
        return Inferred(first, [None] * len(first.results))
    if first.is_guessed or (is_open and first is last):
        return Inferred(first, [(None,) * len(type.shape) for type in first.results])
    pairs = zip(first.results, last.results, strict=True)
    return Inferred(first, [joined(one.shape, other.shape) for one, other in pairs])


def loaded_shape(model: Model, name: str) -> Shape:
    """The shape of a result that a file computes, if its placeholders' shapes tell."""
    query, shapes = Query(model, (name,)), []
    if any(x.shape is None or x.dtype not in ANY for x in query.placeholders.values()):
        return None
    for size in _USUAL_SIZES:
        fed = [
            np.broadcast_to(np.zeros((), x.dtype), [size if n < 0 else n for n in x.shape or ()])
            for x in query.placeholders.values()
        ]
        try:
            segment = stage_whole(model, query.block, query.inputs(model.arrays, [*fed, _KEY]))
        except OpError:
            return None
        if name not in segment.results or not set(query.stored).issuperset(segment.guards):
            return None
        shapes.append(segment.program.types[segment.program.outputs[segment.results[name]]].shape)
    return joined(*shapes)


def joined(first: Shape, second: Shape) -> Shape:
    """What is known of a value that has either shape."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(one if one == other else None for one, other in zip(first, second, strict=True))


def _trial_shapes(
    named: Mapping[str, Any], values: Sequence[GraphValue]
) -> Iterator[list[tuple[int, ...]]]:
    """Each unknown size at one value, usual ones first; then one of them apart from the others."""
    stated = [abs(x) for x in leaves(named) if type(x) is int and x]
    shapes = [x.shape or () for x in leaves(named) if isinstance(x, GraphValue | np.ndarray)]
    known = [size for shape in shapes for size in shape if size]
    product = math.prod(stated)
    related = [1, *known, product, 2 * product, *(product // size for size in known)]
    related += [product // math.prod(filter(None, shape)) for shape in shapes]
    related = [size for size in dict.fromkeys(related) if 0 < size < 2**31]
    ranks = _TRIAL_RANKS if any(x.shape is None for x in values) else (0,)
    patterns = [[(None,) * rank if x.shape is None else x.shape for x in values] for rank in ranks]

    def filled(pattern: Sequence[Any], sizes: Iterator[int]) -> list[tuple[int, ...]]:
        return [tuple(next(sizes) if x is None else x for x in shape) for shape in pattern]

    def every() -> Iterator[list[tuple[int, ...]]]:
        for size, pattern in itertools.product((*_USUAL_SIZES, *related), patterns):
            yield filled(pattern, itertools.repeat(size))
        for size, pattern in itertools.product(related, patterns):
            count = sum(shape.count(None) for shape in pattern)
            for apart in range(count):
                yield filled(
                    pattern, (size if i == apart else _USUAL_SIZES[0] for i in range(count))
                )

    seen = []
    for trial in every():
        if trial not in seen:
            seen.append(trial)
            yield trial


def _attempt(op: Op, named: Mapping[str, Any], shapes: Mapping[GraphValue, Any]) -> Trial:
    """Trace the op once. If it reads a computed operand on the host, guess that one's elements."""
    try:
        return _trace(op, named, shapes, None)
    except NeedsHost:
        pass
    # No guess need fit the other operands' true sizes, but one fits arrays of one element.
    units = {
        x: shape if _is_guessable(x, shape) else (1,) * len(shape) for x, shape in shapes.items()
    }
    for sizes, guess in itertools.product((shapes, units), _GUESSES):
        try:
            return _trace(op, named, sizes, guess)
        except (OpError, NeedsHost):
            continue
    raise _Unguessable("no guess fits")


def _untyped(named: Mapping[str, Any], values: Sequence[GraphValue]) -> Trial:
    """Too little is known to accept the call or to refuse it. Most ops give one such result."""
    shapes = {x: tuple(size or 1 for size in x.shape or ()) for x in values}
    dtype = next((x.dtype for x in values if x.dtype in FLOATS), values[0].dtype)
    return Trial(*_stand_ins(named, shapes, None), (ArrayType((), dtype),), False, True)


def _is_guessable(value: GraphValue, shape: tuple[int, ...]) -> bool:
    return len(shape) <= 2 and math.prod(shape) <= _MAX_GUESSED_LENGTH and value.dtype.kind in "iub"


def _trace(
    op: Op,
    named: Mapping[str, Any],
    shapes: Mapping[GraphValue, Any],
    guess: Callable[[int], np.ndarray] | None,
) -> Trial:
    given, values = _stand_ins(named, shapes, guess)
    results, returns_tuple, is_measured = result_types(op, given)
    return Trial(given, values, results, returns_tuple, is_measured or guess is not None)


def _stand_ins(
    named: Mapping[str, Any],
    shapes: Mapping[GraphValue, Any],
    guess: Callable[[int], np.ndarray] | None,
) -> tuple[dict[str, Any], dict[Operand, GraphValue]]:
    stager = _Typist(Model(), {}, is_whole=False)
    operands = {}
    for value, shape in shapes.items():
        symbol = Symbol(
            ArrayType(shape, value.dtype), value=value._known if shape == value.shape else None
        )
        if guess and symbol.value is None and symbol.type.size <= _MAX_GUESSED_LENGTH:
            symbol.value = guess(symbol.type.size).astype(value.dtype).reshape(shape)
        operands[value] = stager.operand(symbol)
    given = replaced(named, GraphValue, operands.__getitem__)
    return given, {operand: value for value, operand in operands.items()}


def result_types(op: Op, named: Mapping[str, Any]) -> tuple[tuple[ArrayType, ...], bool, bool]:
    """The results' types, whether they come as a tuple, and whether a size depends on data."""
    stager = _Typist(Model(), {}, is_whole=False)
    keys = {name: _KEY for name, parameter in op.parameters.items() if parameter.role is Role.KEY}
    if op.elementwise:  # a graph would cast a number that `of.ops` refuses
        fit_scalars(*bind(op, named), raw=False)
    sizes: list[int] = []
    while True:
        try:
            stager.apply(op, {**named, **keys}, "", sizes)
        except NeedsSize:
            sizes.append(1)
        else:
            typed = stager.calls[-1].op
            return typed.results, typed.returns_tuple, bool(sizes)


class _Typist(Stager):
    """Reads the elements that are at hand, and never launches anything."""

    def fold(self, symbol: Symbol) -> np.ndarray:
        if symbol.value is None:
            raise NeedsHost("a shape or an axis in it is computed")
        return np.asarray(symbol.value)
