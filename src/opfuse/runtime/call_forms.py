"""The quick way for `of.ops`: a call like an earlier one reuses its binding, or its Program."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

import jax

from opfuse.compiler.executable import FixedScalars, executable
from opfuse.compiler.program import Program
from opfuse.compiler.typed_op import infer
from opfuse.compiler.types import type_of
from opfuse.runtime import dispatch, queue
from opfuse.runtime.destinations import exactly
from opfuse.runtime.launch import launch, single_call
from opfuse.runtime.modes import current
from opfuse.runtime.ndarray import NDArray
from opfuse_lowering.binding import SCALARS, Binding, bind
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Role

_MAX_RECIPES = 256
_CONSTANTS = (int, float, bool, str, tuple, type(None), type)


class _Recipe(NamedTuple):
    binding: Binding
    fixed: list[Any]  # the scalars that the call leaves out or that are part of its key
    sources: list[int]  # for each operand, its place among the call's values and then those
    program: Program | None  # for JAX arrays
    scalars: Sequence[float] = ()  # if every call has the same
    scalar_sources: Sequence[int] = ()
    returns_tuple: bool = False


class CallForm:
    """The calls of an op that give the same parameters values of the same classes."""

    def __init__(self, op: Op, named: Mapping[str, Any]) -> None:
        self._op, self._names, self._recipes = op, tuple(named), dict[Any, _Recipe | None]()
        self._arrays: list[int] = []
        self._floats: list[int] = []
        self._constants: list[int] = []
        for position, (name, value) in enumerate(named.items()):
            is_passed = op.parameters[name].role is not Role.STATIC
            if is_passed and isinstance(value, NDArray | jax.Array):
                self._arrays.append(position)
            elif is_passed and type(value) is float and name not in op.constant_scalars:
                self._floats.append(position)
            else:
                self._constants.append(position)
        values = list(named.values())
        arrays = [values[position] for position in self._arrays]
        self._is_jax = all(isinstance(x, jax.Array) for x in arrays)
        self.is_simple = (
            bool(arrays)
            and (self._is_jax or all(isinstance(x, NDArray) for x in arrays))
            and not any(isinstance(x, jax.core.Tracer) for x in arrays)
            and all(isinstance(values[position], _CONSTANTS) for position in self._constants)
            and not any(p.variadic or p.role is Role.KEY for p in op.parameters.values())
        )

    def call(self, values: Sequence[Any], out: Sequence[Any]) -> Any:
        key = [values[position] for position in self._constants]
        for position in self._arrays:
            array = values[position]
            key += (array.dtype, array.shape) if self._is_jax else (array.dtype,)
        try:
            recipe = self._recipes[tuple(key)]
        except KeyError:
            recipe = self._learn(tuple(key), values)
        except TypeError:  # a tuple that holds arrays or lists
            recipe = None
        if recipe is None or (self._is_jax and (out or queue.thread.batch.is_recording)):
            return dispatch.call(self._op, dict(zip(self._names, values, strict=True)), out)
        binding, fixed, sources, program, scalars, scalar_sources, returns_tuple = recipe
        values = [*values, *fixed] if fixed else values
        operands = [values[source] for source in sources]
        if program is None:
            results = dispatch.enqueue(binding, operands, out, exactly)
            queue.settle()
            return results
        if scalar_sources:
            scalars = [values[source] for source in scalar_sources]
        if current.modes.hooks or program.can_fail:
            outputs = launch(
                program, operands, scalars, current.modes, dispatch.at_caller
            ).checked()
        else:
            outputs = executable(program)(operands, scalars)[0]
        return tuple(outputs) if returns_tuple else outputs[0]

    def _learn(self, key: tuple[Any, ...], values: Sequence[Any]) -> _Recipe | None:
        if len(self._recipes) >= _MAX_RECIPES:
            self._recipes.clear()
        # A float that meets an integer array must have its value checked at every call.
        if self._floats and any(values[position].dtype.kind in "biu" for position in self._arrays):
            return self._recipes.setdefault(key, None)
        named = dict(zip(self._names, values, strict=True))
        binding, operands = bind(self._op, named)
        places = {self._names[position]: position for position in self._arrays + self._floats}
        if not _is_repeatable(named, places.keys(), binding, operands):
            return self._recipes.setdefault(key, None)
        operands = dispatch.fit_scalars(binding, operands, raw=False)
        sources = [places.get(p.name, len(values) + i) for i, p in enumerate(binding.operands)]
        fixed = [
            None if source < len(values) else x for source, x in zip(sources, operands, strict=True)
        ]
        fixed = fixed if any(x is not None for x in fixed) else []
        if not self._is_jax:
            return self._recipes.setdefault(key, _Recipe(binding, fixed, sources, None))
        op = infer(binding, tuple(map(type_of, operands)))
        scalars = [source for source, type in zip(sources, op.operands, strict=True) if type.scalar]
        arrays = [source for source in sources if source not in scalars]
        if self._floats:
            recipe = _Recipe(binding, fixed, arrays, single_call(op), (), scalars, op.returns_tuple)
        else:
            same = FixedScalars(x for x in fixed if x is not None)
            recipe = _Recipe(binding, [], arrays, single_call(op), same, (), op.returns_tuple)
        return self._recipes.setdefault(key, None if op.needs_size else recipe)


def _is_repeatable(
    named: Mapping[str, Any], varying: Set[str], binding: Binding, operands: Sequence[Any]
) -> bool:
    """Whether the `varying` values are operands as they stand, and the key fixes all others."""
    for parameter, operand in zip(binding.operands, operands, strict=True):
        given = named.get(parameter.name)
        if parameter.name in varying:
            if operand is not given:
                return False
        elif operand.__class__ not in SCALARS:
            return False
        elif operand.__class__ is float and operand == 0 and isinstance(given, float | tuple):
            return False  # -0.0 has the key of 0.0
    return varying <= {parameter.name for parameter in binding.operands}
