"""A graph as a pure JAX function."""

from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from opfuse.compiler.executable import under_trace
from opfuse.compiler.lowering import inline
from opfuse.compiler.program import Program
from opfuse.graph.feeds import as_array, check_names, explain_shapes, unknown_name
from opfuse.graph.model import Kind, Variable
from opfuse.graph.runner import not_numbers
from opfuse.graph.segments import Segment, stage_whole
from opfuse.graph.session import Session, require_same_shape
from opfuse.graph.stager import is_array
from opfuse.graph.steps import KEY, Name
from opfuse.runtime.inlining import X64_CURE, as_traced, with_checks
from opfuse.runtime.random_keys import next_key
from opfuse_lowering import OpError, OpStatus
from opfuse_lowering.dtypes import FLOATS, available


class GraphFunction:
    """`(variables, feeds, key=None) -> outputs`, each a dict of arrays by name.

    A variable that is left out has the value that it had when the function was made.
    """

    def __init__(self, session: Session, outputs: tuple[str, ...]) -> None:
        self._session, self._model, self._outputs = session, session.model, outputs
        self._query = session.query(outputs)
        arrays = session.model.arrays
        self._stored = {name: arrays[name] for name in self._query.block.inputs if name in arrays}
        self.__name__ = "graph"

    def __call__(
        self, variables: Mapping[str, Any], feeds: Mapping[str, Any], key: Any = None
    ) -> dict[str, jax.Array]:
        inputs = self._inputs(variables, feeds)
        if self._query.is_random:
            inputs[KEY] = _key_data(key)
        if under_trace():
            results = self._trace(inputs)
        else:
            results = self._session.evaluate(self._query, inputs)
        return dict(zip(self._outputs, results, strict=True))

    def _inputs(self, variables: Mapping[str, Any], feeds: Mapping[str, Any]) -> dict[Name, Any]:
        model = self._model
        inputs: dict[Name, Any] = dict(self._stored.items())
        check_names(model, feeds, self._query.placeholders)
        for name in variables:
            if model.kind_of(name) is not Kind.VARIABLE:
                raise unknown_name(name, "trainable variable", model.names(Kind.VARIABLE))
            if name in inputs:
                inputs[name] = _given(model.variables[name], variables[name])
                require_same_shape(name, inputs[name], self._stored[name])
        for name, variable in self._query.placeholders.items():
            if name in feeds:
                inputs[name] = _given(variable, feeds[name])
        return inputs

    def _trace(self, inputs: dict[Name, Any]) -> list[jax.Array]:
        block = self._query.block
        try:
            segment = stage_whole(self._model, block, inputs)
        except OpError as error:
            explain_shapes(error, self._model, {n: inputs[n] for n in self._query.placeholders})
            raise

        def outputs() -> list[jax.Array]:
            values = inputs | segment.named(inputs, _inline(segment, inputs))
            for name in block.outputs:
                if not is_array(values[name]):
                    raise not_numbers(name, values[name])
            return [as_traced(values[name]) for name in block.outputs]

        return with_checks(outputs)


def _inline(segment: Segment, inputs: Mapping[Name, Any]) -> list[jax.Array]:
    if available(np.float64) != np.float64:
        for location in _float64_calls(segment.program):
            cause = f"the graph computes in float64; {X64_CURE}"
            raise OpError(cause, status=OpStatus.BAD_ARGUMENTS, location=location)
    # No call gives float64, so a float64 constant is rounded by the op that reads it anyway.
    arrays = [as_traced(array, may_round=True) for array in segment.arrays(inputs)]
    scalars = [as_traced(scalar) for scalar in segment.scalars]
    return inline(segment.program, arrays, scalars)


def _float64_calls(program: Program) -> Iterator[str | None]:
    for call in program.calls:
        if any(type.dtype == np.float64 for type in call.op.results):
            yield call.location
        for body in call.bodies:
            yield from _float64_calls(body)


def _given(variable: Variable, value: Any) -> Any:
    """A caller's value in the variable's dtype."""
    if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
        return as_array(variable, value)
    value = jnp.asarray(value)
    dtype = value.dtype if variable.dtype is None else variable.dtype
    if available(dtype) != dtype:
        cause = f"it is {dtype}, which the caller's trace has narrowed; {X64_CURE}"
    elif dtype not in FLOATS and not np.can_cast(value.dtype, dtype, "same_kind"):
        cause = f"expected {dtype}, got a traced {value.dtype} that may not fit; cast it first"
    else:
        return jax.lax.convert_element_type(value, dtype)
    raise OpError(cause, repr(variable.name), OpStatus.BAD_ARGUMENTS)


def _key_data(key: Any) -> Any:
    if key is None and under_trace():
        cause = "the graph has random nodes, so under a JAX transformation it needs a key"
        raise OpError(cause, "key", OpStatus.BAD_RNG)
    if key is None:
        return next_key()
    is_key = is_array(key) or isinstance(key, jax.Array)
    data = jax.random.key_data(key) if is_key and not is_array(key) else key
    if not is_key or data.shape != (2,) or data.dtype != np.uint32:
        raise OpError("expected one key, as from `jax.random.key(0)`", "key", OpStatus.BAD_RNG)
    return data
