"""An op with its static parameters fixed, and the one path by which any op is traced."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from opfuse_lowering import dtypes, precision
from opfuse_lowering.checks import require
from opfuse_lowering.memo import interning
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Parameter, Role
from opfuse_lowering.status import OpError, OpStatus

SCALARS = (bool, int, float)

# Fits a result to the array that it will replace, or refuses it.
Conform = Callable[[jax.Array, jax.Array], jax.Array]

# An operand's parameter by name, with the role that a `run_time` one has in this call.
_Slot = str | tuple[str, Role]

# What JAX raises when a body meets shapes or parameters that it did not check for itself.
_REJECTIONS = (
    TypeError,
    ValueError,
    IndexError,
    ArithmeticError,
    NotImplementedError,
    jax.errors.InconclusiveDimensionOperation,
)


@dataclass(frozen=True, eq=False)
class Binding:
    """`op` with everything fixed but its operands, which go to the parameters in `operands`.

    Equal bindings are one object while cached, so they hash by identity, which is quick.
    """

    op: Op
    static: tuple[tuple[str, Any], ...]
    operands: tuple[Parameter, ...]
    sizes: tuple[int, ...] = ()  # the answers to the body's calls of `measured`
    # For each output that replaces an array, that array's position among the operands. Those that
    # the op does not read follow its own.
    destinations: tuple[int, ...] = ()
    conform: Conform | None = None

    def measuring(self, size: int) -> "Binding":
        return _amend(self, sizes=(*self.sizes, size))

    def writing(self, destinations: tuple[int, ...], conform: Conform) -> "Binding":
        return _amend(self, destinations=destinations, conform=conform)

    def lower(self, *operands: jax.Array) -> jax.Array | tuple[jax.Array, ...]:
        """Trace the op. A weakly typed 0-d operand stands for a Python scalar."""
        try:
            # A caller's settings must not change what an op means.
            with (
                jax.default_matmul_precision(precision.level.value),
                jax.numpy_rank_promotion("allow"),
                jax.numpy_dtype_promotion("standard"),
            ):
                results = self._lower(operands[: len(self.operands)])
                return self._conformed(results, operands) if self.conform else results
        except OpError as error:
            error.op = error.op or self.op.name
            raise
        except _REJECTIONS as error:
            given = ", ".join(
                f"{parameter.name} {operand.dtype}{list(operand.shape)}"
                for parameter, operand in zip(self.operands, operands, strict=False)
                if parameter.role is Role.ARRAY
            )
            cause = str(error).partition("\n")[0]
            raise OpError(f"{cause} (given {given or 'no arrays'})", op=self.op.name) from error

    def _lower(self, operands: Sequence[jax.Array]) -> jax.Array | tuple[jax.Array, ...]:
        op = self.op
        pairs = list(zip(self.operands, operands, strict=True))
        arrays = [x.dtype for p, x in pairs if p.role is Role.ARRAY and not is_scalar(x)]
        floating = next((dtype for dtype in arrays if dtype in dtypes.FLOATS), None)
        widened = dtypes.accumulator(floating) if op.widen and floating else None
        named: dict[str, Any] = {name: () for name, p in op.parameters.items() if p.variadic}
        for name, value in self.static:
            named[name] = dtypes.available(value) if isinstance(value, np.dtype) else value
        for parameter, operand in pairs:
            if parameter.role is Role.ARRAY and not op.own_promotion:
                operand = self._typed(parameter.name, operand, arrays)
                if widened and operand.dtype in dtypes.FLOATS:
                    operand = operand.astype(widened)
            elif parameter.role is Role.KEY and operand.dtype == np.uint32:
                operand = jax.random.wrap_key_data(operand, impl="threefry2x32")
            elif parameter.role is Role.SCALAR and not is_scalar(operand):
                operand = weaken(operand.reshape(()))
            name = parameter.name
            named[name] = (*named.get(name, ()), operand) if parameter.variadic else operand

        def finish(result: Any) -> jax.Array:
            result = jnp.asarray(result)
            narrowed = floating if widened and result.dtype in dtypes.FLOATS else None
            return jax.lax.convert_element_type(result, narrowed or result.dtype)

        results = op.body(named)
        return tuple(map(finish, results)) if isinstance(results, tuple | list) else finish(results)

    def _conformed(self, results: Any, operands: Sequence[jax.Array]) -> Any:
        assert self.conform
        flat, structure = jax.tree.flatten(results)
        cause = f"the op has {len(flat)} outputs, got {len(self.destinations)}"
        require(len(self.destinations) <= len(flat), "outputs", cause, OpStatus.BAD_OUTPUT)
        for index, position in enumerate(self.destinations):
            flat[index] = self.conform(flat[index], operands[position])
        return jax.tree.unflatten(structure, flat)

    def _typed(self, name: str, operand: jax.Array, arrays: list[np.dtype]) -> jax.Array:
        """`operand` with a definite dtype, which its parameter allows."""
        allowed, dtype = self.op.allowed_dtypes(name), operand.dtype
        if is_scalar(operand):
            dtype = scalar_dtype(self.op, name, dtype, arrays)
        if dtype not in allowed:
            cause = f"expected {dtypes.describe(allowed)} dtype, got {dtype}"
            raise OpError(cause, name, OpStatus.BAD_ARGUMENTS)
        return jax.lax.convert_element_type(operand, dtype)


def scalar_dtype(op: Op, name: str, own: np.dtype, arrays: Sequence[np.dtype]) -> np.dtype:
    """The dtype that a Python number takes as the array `name`, beside arrays of these dtypes."""
    allowed = op.allowed_dtypes(name)
    if op.elementwise and arrays:
        return arrays[0]
    if own in dtypes.FLOATS or (own not in allowed and allowed >= dtypes.FLOATS):
        floating = (dtype for dtype in arrays if dtype in dtypes.FLOATS)
        return next(floating, dtypes.available(np.float64))
    return own


def is_scalar(operand: jax.Array) -> bool:
    """Whether a traced operand stands for a Python number."""
    return operand.ndim == 0 and jax.typeof(operand).weak_type


def weaken(scalar: jax.Array) -> jax.Array:
    """A 0-d array that promotes as a Python scalar does: it takes the dtype of what it meets."""
    if scalar.dtype in (bool, np.uint64):  # a weak integer is signed, and would wrap
        return scalar
    return jax.lax.full_like(0.0 if scalar.dtype in dtypes.FLOATS else 0, scalar)


def bind(op: Op, named: Mapping[str, Any]) -> tuple[Binding, list[Any]]:
    """Split a call into its binding and its operands. A missing key stays None, for the runtime."""
    unknown = named.keys() - op.parameters.keys()
    if unknown:
        cause = f"no such parameter; there are {', '.join(op.parameters)}"
        raise OpError(cause, min(unknown), OpStatus.BAD_PARAMS, op.name)
    static: list[tuple[str, Any]] = []
    names: list[_Slot] = []
    operands: list[Any] = []
    for name, parameter in op.parameters.items():
        value = named.get(name)
        if value is None and parameter.required and not parameter.variadic:
            status = OpStatus.BAD_INPUT if parameter.role is Role.ARRAY else OpStatus.BAD_PARAMS
            raise OpError("a value is required", name, status, op.name)
        if value is None and not parameter.variadic and parameter.role is not Role.KEY:
            value = parameter.default
        try:
            if parameter.variadic:
                names += [name] * len(value or ())
                operands += value or ()
            elif value is None and parameter.role is not Role.KEY:
                static.append((name, None))
            elif name in op.run_time and _travels(op, name, value, named):
                role, entries = _run_time_operands(parameter, value)
                names += [(name, role)] * len(entries)
                operands += entries
            elif parameter.role is Role.STATIC:
                static.append((name, parameter.convert(value)))
            elif _is_constant(op, name, value):
                static.append((name, value))
            else:
                on_host = isinstance(value, np.generic | np.ndarray) or not hasattr(value, "shape")
                by_value = parameter.role is Role.SCALAR and on_host
                names.append(name)
                operands.append(parameter.convert(value) if by_value else value)
        except jax.errors.TracerArrayConversionError:
            cause = "it decides what is compiled, so it cannot be a traced value"
            raise OpError(cause, name, OpStatus.BAD_PARAMS, op.name) from None
        except (TypeError, ValueError) as error:
            raise OpError(str(error), name, OpStatus.BAD_PARAMS, op.name) from None
    return _intern(op, tuple(static), tuple(names)), operands


def _travels(op: Op, name: str, value: Any, named: Mapping[str, Any]) -> bool:
    """Whether a `run_time` parameter is an operand. Under a trace, plain numbers are not."""
    if op.role_in(name, named) is Role.STATIC or (isinstance(value, list | tuple) and not value):
        return False
    is_traced = any(isinstance(other, jax.core.Tracer) for other in named.values())
    return not (is_traced and _is_on_host(value))


def _is_on_host(value: Any) -> bool:
    return all(isinstance(x, int | float | np.generic | np.ndarray) for x in jax.tree.leaves(value))


def _run_time_operands(parameter: Parameter, value: Any) -> tuple[Role, list[Any]]:
    if hasattr(value, "shape"):
        return Role.ARRAY, [value]
    return Role.SCALAR, list(parameter.convert(value) if _is_on_host(value) else value)


def _is_constant(op: Op, name: str, value: Any) -> bool:
    return (
        name in op.constant_scalars and type(value) in SCALARS and op.constant_scalars[name](value)
    )


@interning
def _intern(op: Op, static: tuple[tuple[str, Any], ...], names: tuple[_Slot, ...]) -> Binding:
    return Binding(op, static, tuple(_parameter(op, slot) for slot in names))


def _parameter(op: Op, slot: _Slot) -> Parameter:
    if isinstance(slot, str):
        return op.parameters[slot]
    name, role = slot
    return op.parameters[name]._replace(role=role, variadic=role is Role.SCALAR)


@interning
def _amend(binding: Binding, **changes: Any) -> Binding:
    return replace(binding, **changes)
