"""What validating an op and validating a graph have in common."""

import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opfuse.diagnostics.tolerances import FINITE_DIFFERENCE, assert_close
from opfuse.formats.errors import FormatError
from opfuse.formats.samediff_reader import read_model
from opfuse.formats.samediff_writer import write_model
from opfuse.graph.model import Model
from opfuse.graph.session import Session
from opfuse.runtime import random_keys
from opfuse.runtime.audience import as_names
from opfuse_lowering.status import OpError

STEP = 1e-6  # of a central difference

Arrays = Mapping[str, np.ndarray]


class ValidationError(AssertionError):
    """An op or a graph failed validation. `failures` says why, by check."""

    def __init__(self, subject: str, failures: dict[str, str]) -> None:
        super().__init__(subject, failures)
        self.subject, self.failures = subject, failures

    def __str__(self) -> str:
        causes = (f"{name} check failed: {cause.strip()}" for name, cause in self.failures.items())
        return f"{self.subject}: " + "\n\n".join(causes)


class NotApplicable(Exception):
    """A check cannot be made, for the reason given."""


class Report(NamedTuple):
    passed: list[str]
    skipped: dict[str, str]  # with the reason for each


def run_checks(
    subject: str, checks: Mapping[str, Callable[[], None]], chosen: str | Collection[str] | None
) -> Report:
    """Run every chosen check, and then raise if any failed."""
    names = checks.keys() if chosen is None else as_names(chosen)
    if not names or not names <= checks.keys():
        raise ValueError(f"expected some of the checks {list(checks)}, got {sorted(names)}")
    report, failures = Report([], {}), {}
    for name in filter(names.__contains__, checks):
        try:
            checks[name]()
            report.passed.append(name)
        except NotApplicable as reason:
            report.skipped[name] = str(reason)
        except (AssertionError, FormatError, OpError) as failure:
            failures[name] = str(failure)
    if failures:
        raise ValidationError(subject, failures)
    return report


def assert_expected(actual: Any, expected: Any, tolerance: float, label: str) -> None:
    """`expected` is an array, or a function of the result that gives None or a complaint."""
    if not callable(expected):
        assert_close(actual, expected, tolerance, label)
    elif (complaint := expected(np.asarray(actual))) is not None:
        raise AssertionError(f"{label}: {complaint}")


def assert_gradients(
    score: Callable[[Arrays], Any],
    gradients: Arrays,
    arrays: Arrays,
    elements: int,
    tolerance: float,
) -> None:
    """Compare the gradients of `score` at float64 `arrays` with its central differences.

    They are taken at up to `elements` elements of each array, and then along a random direction
    in all arrays at once, which leaves no element out.
    """
    rng = np.random.default_rng(2)

    def compare(directions: Arrays, label: str) -> None:
        above, below = (
            float(score({**arrays, **{k: arrays[k] + step * d for k, d in directions.items()}}))
            for step in (STEP, -STEP)
        )
        slope = sum(np.sum(gradients[name] * direction) for name, direction in directions.items())
        assert_close(slope, (above - below) / (2 * STEP), max(FINITE_DIFFERENCE, tolerance), label)

    for name, array in arrays.items():
        if not np.isfinite(gradients[name]).all():
            raise AssertionError(f"the gradient by {name} is not finite")
        for place in np.sort(rng.choice(array.size, min(elements, array.size), replace=False)):
            direction = np.zeros(array.shape)
            direction.flat[place] = 1
            index = list(map(int, np.unravel_index(place, array.shape)))
            compare({name: direction}, f"the gradient by {name} at {index}")
    directions = {name: rng.uniform(-2, 2, array.shape) for name, array in arrays.items()}
    compare(directions, f"the gradient by {', '.join(arrays)}, along a random direction")


def assert_round_trip(model: Model, feeds: Mapping[str, Any], outputs: Sequence[str]) -> None:
    """Saving and loading keeps the model's wiring, and its outputs to the bit."""
    with tempfile.TemporaryDirectory() as folder:
        write_model(model, Path(folder, "model.fb"))
        loaded = read_model(Path(folder, "model.fb"))
    if changed := _wiring(model) ^ _wiring(loaded):
        raise AssertionError(f"saving and loading changes {min(changed)[0]!r}")
    results = []
    for each in (model, loaded):
        with random_keys.repeatable():
            results.append(list(map(np.asarray, Session(each).run(feeds, tuple(outputs)))))
    for name, before, after in zip(outputs, *results, strict=True):
        np.testing.assert_array_equal(after, before, f"{name}, once loaded", strict=True)


def _wiring(model: Model) -> set[tuple[str, ...]]:
    variables = {(variable.name, variable.kind.name) for variable in model.variables.values()}
    return {*variables, *((node.name, *node.inputs, "to", *node.outputs) for node in model.nodes)}
