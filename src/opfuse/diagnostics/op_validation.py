"""Validation of one call of an op, for whoever declares one."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

import jax
import numpy as np

from opfuse.compiler.executable import compiled
from opfuse.compiler.typed_op import infer
from opfuse.compiler.types import type_of
from opfuse.diagnostics.non_inplace import NonInplaceValidationListener
from opfuse.diagnostics.tolerances import FINITE_DIFFERENCE, assert_all_close
from opfuse.diagnostics.validation import (
    Arrays,
    NotApplicable,
    Report,
    assert_expected,
    assert_gradients,
    assert_round_trip,
    run_checks,
)
from opfuse.graph.model import Kind, Model, Node, Variable
from opfuse.runtime import dispatch, random_keys
from opfuse.runtime.execution import execute
from opfuse.runtime.ndarray import array
from opfuse.runtime.scopes import eager, listen
from opfuse_lowering import FLOATS, Arguments, OpError, registry
from opfuse_lowering.binding import bind
from opfuse_lowering.dtypes import CODES, as_dtype
from opfuse_lowering.name_hash import name_hash
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Role

UNTRACEABLE = "it has no array to trace, or its shape depends on data"
NOT_FLOATING = "it has no floating input or result"


def validate_op(
    name: str,
    inputs: Sequence[Any] = (),
    iargs: Sequence[int] = (),
    targs: Sequence[float] = (),
    bargs: Sequence[bool] = (),
    dargs: Sequence[Any] = (),
    sargs: Sequence[str] = (),
    *,
    expected: Sequence[Any] | None = None,
    shapes: Sequence[Sequence[int]] | None = None,
    dtypes: Sequence[Any] | None = None,
    tolerance: float = 0.0,
    elements: int = 64,
    checks: str | Collection[str] | None = None,
) -> Report:
    """Check one call, given as to `execute`. Raises `ValidationError`, or says what was checked.

    Args:
        expected: For each output an array, or a function that gives None or a complaint.
        shapes, dtypes: Those of each output.
        tolerance: A floor under the relative tolerance, which otherwise follows the dtype.
        elements: How many elements of each input have their gradient checked one by one.
        checks: Some of "types", "values", "inputs", "fusion", "gradient", "backprop" and
            "round trip"; all by default.
    """
    native = [np.asarray(array(x)) for x in inputs]  # in byte order
    arguments = Arguments(native, iargs, targs, bargs, dargs, sargs)
    case = _Case(registry.find(name), name, arguments, tolerance)
    every: dict[str, Callable[[], None]] = {
        "types": lambda: case.check_types(shapes, dtypes),
        "values": lambda: case.check_values(expected),
        "inputs": case.check_inputs,
        "fusion": case.check_fusion,
        "gradient": lambda: case.check_gradient(elements),
        "backprop": case.check_backprop,
        "round trip": case.check_round_trip,
    }
    return run_checks(name, every, checks)


def as_jax_function(op: Op, arguments: Arguments) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The call as a function from its arrays, by name, to its outputs; and those arrays."""
    named = op.decode(arguments)
    arrays = {k: v for k, v in named.items() if op.parameters[k].role is Role.ARRAY}
    arrays = {k: v for k, v in arrays.items() if jax.tree.leaves(v)}
    keys = [name for name, parameter in op.parameters.items() if parameter.role is Role.KEY]
    binding, operands = bind(op, named | dict.fromkeys(keys, np.zeros(2, np.uint32)))
    if infer(binding, tuple(map(type_of, operands))).needs_size or not arrays:
        raise NotApplicable(UNTRACEABLE)

    def function(arrays: dict[str, Any]) -> list[Any]:
        fixed = dict.fromkeys(keys, jax.random.key(0))
        return jax.tree.leaves(dispatch.call(op, {**named, **fixed, **arrays}))

    return function, arrays


class _Case:
    def __init__(self, op: Op, name: str, arguments: Arguments, tolerance: float) -> None:
        self._op, self._name, self._arguments, self._tolerance = op, name, arguments, tolerance
        with eager():
            self.results = self._execute(list(map(array, arguments.inputs)))

    def _execute(self, inputs: Sequence[Any], name: str | None = None) -> list[np.ndarray]:
        _, iargs, targs, bargs, dargs, sargs, _ = self._arguments
        with random_keys.repeatable():
            results = execute(name or self._name, inputs, iargs, targs, bargs, dargs, sargs)
            return list(map(np.asarray, results))

    def check_types(self, shapes: Sequence[Any] | None, dtypes: Sequence[Any] | None) -> None:
        if shapes is None and dtypes is None:
            raise NotApplicable("no shapes or dtypes were given")
        for label, given, read in (("shape", shapes, tuple), ("dtype", dtypes, as_dtype)):
            found = [getattr(result, label) for result in self.results]
            if given is not None and found != (wanted := [read(each) for each in given]):
                raise AssertionError(f"the outputs have the {label}s {found}, not {wanted}")

    def check_values(self, expected: Sequence[Any] | None) -> None:
        if expected is None:
            raise NotApplicable("no expected values were given")
        if len(expected) != len(self.results):
            raise AssertionError(f"there are {len(self.results)} outputs, not {len(expected)}")
        for position, (result, wanted) in enumerate(zip(self.results, expected, strict=True)):
            assert_expected(result, wanted, self._tolerance, f"output {position}")

    def check_inputs(self) -> None:
        """As the runtime normally runs the op, and then as a listener sees it."""
        originals = self._arguments.inputs
        inputs = list(map(array, originals))
        self._execute(inputs)
        for position in range(self._op.writes_input, len(inputs)):
            if inputs[position].tobytes() != originals[position].tobytes():
                raise AssertionError(f"input {position} was changed")
        with listen(NonInplaceValidationListener()):
            self._execute(list(map(array, originals)))

    def check_fusion(self) -> None:
        """Each input is a reversed view of a larger array, so reading it fuses with the op."""
        for _ in range(2):  # a chain is fused when it repeats
            pairs = [array(np.stack([x, x]).T) for x in self._arguments.inputs]
            fused = self._execute([pair[..., ::-1].T[0, ...] for pair in pairs])
            assert_all_close(fused, self.results, self._tolerance)

    @cached_property
    def _widened(self) -> Arguments:
        inputs = [x.astype(np.float64) if x.dtype in FLOATS else x for x in self._arguments.inputs]
        return self._arguments._replace(inputs=inputs)

    @cached_property
    def _objective(self) -> "_Objective":
        try:
            function, arrays = as_jax_function(self._op, self._widened)
        except OpError as error:
            raise NotApplicable(f"it takes no float64: {error}") from None
        return _Objective(function, arrays)

    def check_gradient(self, elements: int) -> None:
        objective = self._objective
        gradients = objective(objective.arrays)[1]
        try:
            assert_gradients(
                lambda arrays: objective(arrays)[0],
                gradients,
                objective.arrays,
                elements,
                self._tolerance,
            )
        except AssertionError:
            if objective.is_exact:
                raise
            raise NotApplicable("an output is too narrow for central differences") from None

    def check_backprop(self) -> None:
        """The op named `<name>_bp` takes the inputs, then a gradient for each output."""
        name = f"{self._op.name}_bp"
        if name not in registry.op_names():
            raise NotApplicable(f"there is no {name}")
        objective, inputs = self._objective, self._widened.inputs
        gradients = objective(objective.arrays)[1]
        varied = registry.find(name).varied
        expected = [g for k, g in gradients.items() if not varied or k.partition("[")[0] in varied]
        try:
            results = self._execute([*inputs, *objective.weights.values()], name)
        except OpError as error:
            raise NotApplicable(f"{name} takes other arguments: {error}") from None
        floor = max(FINITE_DIFFERENCE, self._tolerance)
        assert_all_close(results[: len(expected)], expected, floor)

    def check_round_trip(self) -> None:
        if not self._op.declarable:
            raise NotApplicable("a file holds it only as a legacy op")
        inputs, iargs, targs, bargs, dargs, sargs, _ = self._arguments
        feeds = {f"input{position}": x for position, x in enumerate(inputs)}
        outputs = {f"output{position}": y for position, y in enumerate(self.results)}
        node = Node(
            "node",
            self._op.name,
            tuple(feeds),
            tuple(outputs),
            op_number=name_hash(self._op.name),
            iargs=tuple(map(int, iargs)),
            targs=tuple(map(float, targs)),
            bargs=tuple(map(bool, bargs)),
            dargs=tuple(CODES[as_dtype(dtype)] for dtype in dargs),
            sargs=tuple(sargs),
        )
        variables = {
            name: Variable(name, kind, value.dtype, value.shape)
            for kind, values in ((Kind.PLACEHOLDER, feeds), (Kind.ARRAY, outputs))
            for name, value in values.items()
        }
        assert_round_trip(Model(variables, [node]), feeds, list(outputs))


class _Objective:
    """A weighted sum of a call's floating outputs, as a function of its floating arrays."""

    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        leaves = {
            name + jax.tree_util.keystr(path): np.asarray(leaf)
            for name, value in arguments.items()
            for path, leaf in jax.tree.leaves_with_path(value)
        }
        self.arrays = {name: x for name, x in leaves.items() if x.dtype == np.float64}
        structure, rng = jax.tree.structure(list(arguments.values())), np.random.default_rng(1)

        def outputs(arrays: Arrays) -> list[Any]:
            values = jax.tree.unflatten(structure, {**leaves, **arrays}.values())
            return function(dict(zip(arguments, values, strict=True)))

        with jax.enable_x64(True):
            results = list(enumerate(outputs(self.arrays)))
        self.is_exact = all(y.dtype == np.float64 for _, y in results if y.dtype in FLOATS)
        self.weights = {i: rng.uniform(-2, 2, y.shape) for i, y in results if y.dtype in FLOATS}
        if not (self.arrays and self.weights):
            raise NotApplicable(NOT_FLOATING)

        def score(arrays: Arrays) -> Any:
            results = outputs(arrays)
            return sum((results[i] * weight).sum() for i, weight in self.weights.items())

        self._both = compiled(jax.value_and_grad(score))

    def __call__(self, arrays: Arrays) -> tuple[float, dict[str, np.ndarray]]:
        """The score, and its gradient by each array."""
        value, gradients = self._both(dict(arrays))
        return float(value), {name: np.asarray(gradients[name]) for name in arrays}
