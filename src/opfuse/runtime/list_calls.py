"""The quick way for `execute`: a call with the lists and types of an earlier one is not decoded."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax

from opfuse.runtime import dispatch, queue
from opfuse.runtime.ndarray import NDArray
from opfuse_lowering.binding import SCALARS, Binding, Conform, bind
from opfuse_lowering.convention import Arguments
from opfuse_lowering.memo import MEMO_SIZE
from opfuse_lowering.op import Op
from opfuse_lowering.status import OpError

_PLAIN = frozenset((*SCALARS, str, type))


class Recipe(NamedTuple):
    binding: Binding
    scalars: tuple[Any, ...]
    sources: list[int]  # for each operand, its place among the inputs, outputs and scalars

    def run(self, arguments: Arguments, out: Sequence[Any], conform: Conform) -> Any:
        values = (*arguments.inputs, *arguments.outputs, *self.scalars)
        results = dispatch.enqueue(self.binding, [values[i] for i in self.sources], out, conform)
        queue.settle()
        return results


def recipe_for(op: Op, arguments: Arguments) -> Recipe | None:
    """None unless every array is an NDArray, and no array's value decides what is compiled."""
    inputs, iargs, targs, bargs, dargs, sargs, outputs = arguments
    types = []
    for array in (*inputs, *outputs):
        if not isinstance(array, NDArray):
            return None
        types.append((array.shape, array.dtype))
    entries = (*iargs, *targs, *bargs, *dargs, *sargs)
    if not _PLAIN.issuperset(map(type, entries)):
        return None
    lists = tuple(iargs), tuple(targs), tuple(bargs), tuple(dargs), tuple(sargs)
    # Their text tells apart what `==` does not: 0.0 and -0.0, 1 and True.
    return _learn(op, tuple(types), len(inputs), lists, repr(entries))


@lru_cache(maxsize=MEMO_SIZE)
def _learn(
    op: Op, types: tuple[Any, ...], count: int, lists: tuple[Any, ...], text: str
) -> Recipe | None:
    """Decode the call on stand-ins that have no values. Where that fails, the slow way says why."""
    arrays = [jax.ShapeDtypeStruct(*type) for type in types]
    try:
        named = op.decode(Arguments(arrays[:count], *lists, arrays[count:]))  # type: ignore
        binding, operands = bind(op, named)
        operands = dispatch.fit_scalars(binding, operands, raw=True)
    except (OpError, TypeError, ValueError, AttributeError):
        return None
    values = [*arrays, *(x for x in operands if x.__class__ in SCALARS)]
    places = {id(value): place for place, value in enumerate(values)}
    # An input that is no operand has been read, or stood in for something that was.
    if not {*map(id, arrays[:count])} <= {*map(id, operands)} <= places.keys():
        return None
    return Recipe(binding, tuple(values[len(arrays) :]), [places[id(x)] for x in operands])
