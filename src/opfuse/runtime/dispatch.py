"""One call of an op by named parameters, sent where its operands belong.

Tracers join the caller's trace. JAX arrays are launched at once and give JAX arrays. Anything else
is queued and gives NDArrays.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from opfuse.compiler.executable import under_trace
from opfuse.compiler.program import Program
from opfuse.compiler.typed_op import infer
from opfuse.compiler.types import placed_type_of
from opfuse.runtime import destinations, queue, random_keys, sites
from opfuse.runtime.inlining import inline_op
from opfuse.runtime.launch import launch, single_call
from opfuse.runtime.modes import current
from opfuse.runtime.ndarray import wrap
from opfuse.runtime.value import Cell, capture
from opfuse_lowering.binding import SCALARS, Binding, Conform, bind
from opfuse_lowering.dtypes import FLOATS
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Role
from opfuse_lowering.status import OpError, OpStatus


class Symbolic:
    """An operand that has no elements yet, and so records the calls that it is part of.

    It is no ABC, which would slow the `isinstance` of every op; mypy enforces the method.
    """

    @abstractmethod
    def _record(self, op: Op, named: Mapping[str, Any], out: Sequence[Any]) -> Any:
        """Add the call to what this operand is part of, and return its results."""


def _first_symbolic(values: Iterable[Any]) -> Symbolic | None:
    for value in values:
        for each in value if value.__class__ in (tuple, list) else (value,):
            if isinstance(each, Symbolic):
                return each
    return None


def call(
    op: Op,
    named: Mapping[str, Any],
    out: Sequence[Any] = (),
    conform: Conform = destinations.exactly,
    *,
    raw: bool = False,
) -> Any:
    """The op's result, or a tuple of them. The leading ones are written to `out`.

    A `raw` call is ND4J's own: it gives NDArrays for JAX arrays too, and casts a scalar to an
    integer array's dtype where any other call refuses to lose part of it.
    """
    if (symbolic := _first_symbolic(named.values())) is not None:
        return symbolic._record(op, named, out)
    results = _route(*bind(op, named), out, conform, raw)
    queue.settle()
    return results


def _route(
    binding: Binding, operands: list[Any], out: Sequence[Any], conform: Conform, raw: bool
) -> Any:
    arrays = [x for x in operands if x is not None and x.__class__ not in SCALARS]
    is_traced = any(isinstance(x, jax.core.Tracer) for x in arrays)
    stays_jax = arrays and not (out or raw) and all(isinstance(x, jax.Array) for x in arrays)
    _supply_keys(binding, operands)
    if is_traced:
        if out:
            cause = "a traced value cannot be written to an NDArray; use `of.jit`"
            raise OpError(cause, "out", OpStatus.BAD_OUTPUT, binding.op.name)
        operands = [np.asarray(x) if isinstance(x, list | tuple) else x for x in operands]
        return inline_op(binding, fit_scalars(binding, operands, raw))
    if stays_jax and not queue.thread.batch.is_recording:
        return _launch_now(binding, fit_scalars(binding, operands, raw))
    return enqueue(binding, fit_scalars(binding, _as_cells(binding, operands), raw), out, conform)


def enqueue(binding: Binding, operands: list[Any], out: Sequence[Any], conform: Conform) -> Any:
    """Queue the op on cells and fitted scalars. Returns its results as NDArrays."""
    if out:
        results = destinations.write(binding, operands, out, conform)
    else:
        results = queue.record(binding, operands)
    if isinstance(results, tuple):
        return (*out, *map(wrap, results[len(out) :]))
    return out[0] if out else wrap(results)


def _supply_keys(binding: Binding, operands: list[Any]) -> None:
    for position, parameter in enumerate(binding.operands):
        if parameter.role is not Role.KEY:
            continue
        key = operands[position]
        if key is None and under_trace():
            cause = "under a JAX transformation it needs a key, or every call would draw the same"
            raise OpError(cause, parameter.name, OpStatus.BAD_RNG, binding.op.name)
        if key is None and binding.op.name in random_keys.SEED_OPS:
            if queue.thread.batch.is_recording:
                cause = "it would act only once, while `of.jit` records; call it outside"
                raise OpError(cause, None, OpStatus.BAD_RNG, binding.op.name)
            operands[position] = random_keys.seed_key(dict(binding.static).get("seed"))
        elif key is None:
            operands[position] = queue.thread.batch.draw_key()
        elif isinstance(key, jax.Array) and jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key):
            operands[position] = jax.random.key_data(key)


def _as_cells(binding: Binding, operands: list[Any]) -> list[Any]:
    for position, operand in enumerate(operands):
        if not isinstance(operand, Cell) and operand.__class__ not in SCALARS:
            try:
                operands[position] = wrap(capture(operand))
            except OpError as error:
                error.op, error.argument = binding.op.name, binding.operands[position].name
                raise
    return operands


def fit_scalars(binding: Binding, operands: list[Any], raw: bool) -> list[Any]:
    """Give each Python scalar of an elementwise op the kind of the array whose dtype it takes."""
    dtype = None
    if binding.op.elementwise:
        pairs = zip(binding.operands, operands, strict=True)
        arrays = (x for p, x in pairs if p.role is Role.ARRAY and x.__class__ not in SCALARS)
        dtype = getattr(next(arrays, None), "dtype", None)
    for position, (parameter, scalar) in enumerate(zip(binding.operands, operands, strict=True)):
        if scalar.__class__ not in SCALARS:
            continue
        follows = dtype if parameter.role is Role.ARRAY else None
        if follows in FLOATS:
            operands[position] = scalar if scalar.__class__ is float else float(scalar)
            continue
        if follows is not None:
            low, high = (
                (0, 1) if follows.kind == "b" else (np.iinfo(follows).min, np.iinfo(follows).max)
            )
            if not (low <= scalar <= high and (raw or scalar % 1 == 0)):
                cause = f"{scalar} cannot be held by the array's dtype, {follows}; cast the array"
                raise OpError(cause, parameter.name, OpStatus.BAD_ARGUMENTS, binding.op.name)
            scalar = int(scalar)
        elif scalar.__class__ is int and not -(2**63) <= scalar < 2**63:
            cause = f"{scalar} does not fit int64; pass it as an array"
            raise OpError(cause, parameter.name, OpStatus.BAD_ARGUMENTS, binding.op.name)
        # Integers travel as int64, which wraps back to a large uint64.
        operands[position] = (
            scalar - 2**64 if scalar.__class__ is int and scalar >= 2**63 else scalar
        )
    return operands


def at_caller(program: Program) -> Program:
    """The Program with each call placed at the user's line."""
    return program.located([sites.here()] * len(program.calls))


def _launch_now(binding: Binding, operands: list[Any]) -> Any:
    operands = [x._value.buffer if isinstance(x, Cell) else x for x in operands]
    arrays = [x for x in operands if x.__class__ not in SCALARS]
    scalars = [x for x in operands if x.__class__ in SCALARS]
    while True:
        op = infer(binding, tuple(map(placed_type_of, operands)))
        outputs = launch(single_call(op), arrays, scalars, current.modes, at_caller).checked()
        if not op.needs_size:
            return tuple(outputs) if op.returns_tuple else outputs[0]
        binding = binding.measuring(int(outputs[0]))
