"""Meta-ops: chains of ops, put together by hand, that run as one launch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, get_origin

import jax
import numpy as np

from opfuse.compiler.typed_op import infer
from opfuse.compiler.types import ArrayType, type_of
from opfuse.runtime import dispatch
from opfuse.runtime.functions import name_arguments
from opfuse.runtime.jit import Jitted
from opfuse.runtime.ndarray import NDArray, array
from opfuse_lowering import registry
from opfuse_lowering.binding import SCALARS, bind
from opfuse_lowering.dtypes import BY_CODE
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Role
from opfuse_lowering.status import OpError, OpStatus


@dataclass(frozen=True, eq=False)
class Step:
    """An op with everything bound but its first input. `of.step` makes one."""

    op: Op
    constants: Mapping[str, Any]
    arrays: Mapping[str, Any]  # a tuple of them for a variadic parameter
    in_place: bool

    def named(self, x: Any, arrays: Mapping[str, Any]) -> dict[str, Any]:
        first = next(iter(self.op.parameters.values()))
        operand = (x, *arrays.get(first.name, ())) if first.variadic else x
        return {**self.constants, **arrays, first.name: operand}

    def __call__(self, x: Any) -> Any:
        """Run this step alone."""
        return dispatch.call(self.op, self.named(x, self.arrays), (x,) if self.in_place else ())


def step(name: str, *positional: Any, in_place: bool = False, **keywords: Any) -> Step:
    """The op `name` with its other arguments, for a meta-op to give its first input.

    An NDArray operand is read each time the step runs; any other is copied now. With `in_place`
    the step also writes its result to the meta-op's input.
    """
    op = registry.find(name)
    first = next(iter(op.parameters.values()), None)
    if first is None or first.role is not Role.ARRAY:
        raise OpError("it takes no array to chain", status=OpStatus.BAD_INPUT, op=op.name)
    named = name_arguments(op, (None, *positional), keywords)
    rest = named.pop(first.name)
    if first.variadic:
        named[first.name] = rest[1:]
    constants, arrays = {}, {}
    for key, value in named.items():
        parameter = op.parameters.get(key)
        if parameter and parameter.variadic:
            arrays[key] = tuple(map(_held, value))
        elif (
            not parameter
            or parameter.role is Role.STATIC
            or value is None
            or type(value) in SCALARS
        ):
            constants[key] = value
        else:
            arrays[key] = _held(value)
    result = Step(op, constants, arrays, in_place)
    bind(op, result.named(np.ones(1), arrays))  # refuses unknown, missing and malformed parameters
    return result


def _held(operand: Any) -> Any:
    if isinstance(operand, jax.Array) and jax.dtypes.issubdtype(operand.dtype, jax.dtypes.prng_key):
        return jax.random.key_data(operand)
    return operand if isinstance(operand, NDArray | jax.Array) else array(operand).jax()


class MetaOp:
    """Any number of steps, each fed by the one before. `meta(x)` is one launch.

    It works under `jax.jit`, `jax.grad` and `jax.vmap`, and gives a JAX array for one.
    """

    op_name: ClassVar[str] = "meta"
    op_num: ClassVar[int | None] = None
    _kinds: ClassVar[tuple[tuple[str, ...], ...]] = ()

    def __init__(self, *steps: Step) -> None:
        for problem in self._problems(steps):
            raise OpError(problem, "steps", OpStatus.BAD_GRAPH, self.op_name)
        self.steps = steps
        self._operands, self._structure = jax.tree.flatten(
            [dict(each.arrays) for each in steps], lambda leaf: isinstance(leaf, NDArray)
        )
        self._jitted = Jitted(self._chain, by_call_site=True)

    def __call__(self, x: Any) -> Any:
        if any(each.in_place for each in self.steps) and not isinstance(x, NDArray):
            cause = f"a step is in place, so x must be an NDArray, not {type(x).__name__}"
            raise OpError(cause, "x", OpStatus.BAD_OUTPUT, self.op_name)
        x = x if isinstance(x, NDArray | jax.Array | np.ndarray) else np.asarray(x)
        result = self._jitted.call((x, *self._operands), {})
        return result.jax() if isinstance(x, jax.Array) and isinstance(result, NDArray) else result

    def _chain(self, x: Any, *operands: Any) -> Any:
        result = x
        for each, arrays in zip(
            self.steps, jax.tree.unflatten(self._structure, operands), strict=True
        ):
            result = dispatch.call(
                each.op, each.named(result, arrays), (x,) if each.in_place else ()
            )
        return result

    def _problems(self, steps: Sequence[Step]) -> Iterator[str]:
        if not steps or not all(isinstance(each, Step) for each in steps):
            yield "expected one or more steps, made by `of.step`"
        if self._kinds and len(steps) != len(self._kinds):
            yield f"expected {len(self._kinds)} steps, got {len(steps)}"
        for each, kinds in zip(steps, self._kinds, strict=False):
            if not _kinds_of(each.op).intersection(kinds):
                yield f"{each.op.name} is not {' or '.join(kinds)}"
        for position, each in enumerate(steps):
            if (
                position + 1 < len(steps)
                and get_origin(each.op.signature.return_annotation) is tuple
            ):
                yield f"{each.op.name} has several results, so no step can follow it"
            if each.in_place and not all(
                s.op.elementwise or s.op.in_place for s in steps[: position + 1]
            ):
                yield f"the result of {each.op.name} cannot be written to the input"
        errors = []
        for dtype in sorted(BY_CODE.values(), key=lambda dtype: dtype != np.float32):
            errors.append(_refusal(steps, ArrayType((), dtype)))
            if not errors[-1]:
                return
        yield f"they do not chain for any input: {errors[0]}"


def _kinds_of(op: Op) -> set[str]:
    arrays = sum(parameter.role is Role.ARRAY for parameter in op.parameters.values())
    kinds = {"elementwise": op.elementwise, "pairwise": op.elementwise and arrays > 1}
    return {kind for kind, holds in {**kinds, "a reduction": op.reduces}.items() if holds}


def _refusal(steps: Sequence[Step], x: ArrayType) -> OpError | None:
    """Why the steps fail on x, as far as can be told without its shape."""
    for each in steps:
        first = next(iter(each.op.parameters))
        if x.dtype not in each.op.allowed_dtypes(first):
            return OpError(f"it cannot take {x.dtype}", op=each.op.name)
        if not each.op.elementwise or each.op.base:
            return None
        binding, operands = bind(each.op, each.named(x, each.arrays))
        if any(operand is None for operand in operands):
            return None
        try:
            x = infer(binding, tuple(o if o is x else type_of(o) for o in operands)).results[0]
        except OpError as error:
            return error
    return None


class PredicateMetaOp(MetaOp):
    """An elementwise step, then another or a reduction."""

    op_name, op_num = "meta_predicate", 0
    _kinds = (("elementwise",), ("elementwise", "a reduction"))


class PostulateMetaOp(MetaOp):
    """A reduction, then an elementwise step on its result."""

    op_name, op_num = "meta_postulate", 1
    _kinds = (("a reduction",), ("elementwise",))


class InvertedPredicateMetaOp(MetaOp):
    """A step with a second operand, then an elementwise one."""

    op_name, op_num = "meta_predicate_inverted", 3
    _kinds = (("pairwise",), ("elementwise",))


class ReduceMetaOp(MetaOp):
    """An elementwise step, then a reduction."""

    op_name, op_num = "meta_reduce", 4
    _kinds = (("elementwise",), ("a reduction",))
