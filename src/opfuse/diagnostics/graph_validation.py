"""Validation of a whole graph on one set of feeds."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from opfuse.diagnostics.non_inplace import NonInplaceValidationListener
from opfuse.diagnostics.tolerances import assert_close
from opfuse.diagnostics.validation import (
    Arrays,
    NotApplicable,
    Report,
    assert_expected,
    assert_gradients,
    assert_round_trip,
    run_checks,
)
from opfuse.runtime import random_keys
from opfuse_lowering import FLOATS


def validate_graph(
    graph: Any,
    feeds: Mapping[str, Any] | None = None,
    expected: Mapping[str, Any] | None = None,
    *,
    tolerance: float = 0.0,
    elements: int = 64,
    checks: str | Collection[str] | None = None,
) -> Report:
    """Check a graph as `validate_op` does an op. Its gradients need a loss, and float64 variables.

    Args:
        expected: By variable, an array, or a function that gives None or a complaint.
        checks: Some of "values", "inputs", "fusion", "gradient" and "round trip"; all by default.
    """
    given, wanted = dict(feeds or {}), dict(expected or {})
    outputs = list(wanted) or graph.outputs

    def run(*listeners: Any) -> dict[str, Any]:
        with random_keys.repeatable():
            return graph.run(given, outputs, listeners)

    def check_values() -> None:
        if not wanted:
            raise NotApplicable("no expected values were given")
        for name, value in wanted.items():
            assert_expected(results[name], value, tolerance, f"variable {name}")

    def check_inputs() -> None:
        unfused.update(run(NonInplaceValidationListener()))

    def check_fusion() -> None:
        for name, result in (unfused or run(NonInplaceValidationListener())).items():
            assert_close(results[name], result, tolerance, f"variable {name}")

    results, unfused = run(), dict[str, Any]()
    every: dict[str, Callable[[], None]] = {
        "values": check_values,
        "inputs": check_inputs,
        "fusion": check_fusion,
        "gradient": lambda: _check_gradients(graph, given, elements, tolerance),
        "round trip": lambda: assert_round_trip(graph.model, given, outputs),
    }
    return run_checks("the graph", every, checks)


def _check_gradients(graph: Any, feeds: dict[str, Any], elements: int, tolerance: float) -> None:
    losses = graph.model.loss_variables
    if not losses:
        raise NotApplicable("it has no loss")
    arrays = {name: np.asarray(x) for name, x in graph.variables.items() if x.dtype in FLOATS}
    if not arrays or any(array.dtype != np.float64 for array in arrays.values()):
        raise NotApplicable("central differences need trainable variables that are all float64")
    function = graph.function(losses)

    def score(variables: Arrays) -> float:
        with random_keys.repeatable():
            return sum(np.sum(np.asarray(loss)) for loss in function(variables, feeds).values())

    with random_keys.repeatable():
        found = graph.gradients(feeds)
    # A variable that is given no gradient must have no effect on the loss.
    gradients = {name: np.asarray(found.get(name, np.zeros_like(x))) for name, x in arrays.items()}
    assert_gradients(score, gradients, arrays, elements, tolerance)
