"""Validation passes a sound op or graph, and names what is wrong with a faulty one."""

import itertools
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from opfuse.diagnostics import validation
from opfuse_lowering import FLOATS, Array, declare_backprop
from opfuse_lowering.numerics import opaque
from tests.support.models import FIXTURE_CASES

X = np.float32([[0.5, -1, 2], [3, 0.25, -0.75]])


@of.declare("user_scaled_product", dtypes=FLOATS, targs="scale")
def scaled_product(x: Array, y: Array, scale: float = 1.0) -> Array:
    return scale * x * y


declare_backprop("user_scaled_product_bp", "user_scaled_product")


@jax.custom_vjp
def _skewed(x, y):
    return x * y


_skewed.defvjp(
    lambda x, y: (x * y, (x, y)),
    lambda saved, g: (g * saved[1], (g * saved[0]).at[1, 2].multiply(1.01)),
)


@of.declare("user_skewed")
def skewed(x: Array, y: Array) -> Array:
    return _skewed(x, y)


@of.declare("user_cubed")
def cubed(x: Array) -> Array:
    return x**3


@of.declare("user_cubed_bp")
def cubed_bp(x: Array, gradient: Array) -> Array:
    return 2 * x**2 * gradient


_traces = itertools.count()


@of.declare("user_fickle")
def fickle(x: Array) -> Array:
    return opaque(x) + next(_traces)


def failures(validate, *arguments, **options):
    with pytest.raises(of.ValidationError) as raised:
        validate(*arguments, **options)
    assert all(f"{check} check failed" in str(raised.value) for check in raised.value.failures)
    return raised.value.failures


def test_sound_op_passes_every_check():
    expectations = {"expected": [2 * X * X], "shapes": [(2, 3)], "dtypes": ["float32"]}
    report = of.validate_op("user_scaled_product", [X, X], targs=[2], **expectations)
    every = ["types", "values", "inputs", "fusion", "gradient", "backprop", "round trip"]
    assert report == (every, {})


def test_what_cannot_be_checked_is_reported_as_skipped():
    report = of.validate_op("unique", [[1, 1, 2]])
    assert report.skipped.keys() == {"types", "values", "gradient", "backprop"}
    assert "too narrow" in of.validate_op("to_float32", [X], checks="gradient").skipped["gradient"]


def test_random_op_is_validated_without_disturbing_the_stream():
    def draw():
        return of.execute("randomuniform", [[3]], targs=[0, 1])[0].tolist()

    of.seed(5)
    expected = draw()
    of.seed(5)
    assert "fusion" in of.validate_op("randomuniform", [[3]], targs=[0, 1]).passed
    assert draw() == expected


@pytest.mark.parametrize(
    ("expectation", "check", "message"),
    [
        ({"expected": [X + 1e-3]}, "values", "output 0"),
        ({"expected": [X * np.nan]}, "values", "nan location"),
        ({"expected": [X * np.inf]}, "values", "inf location"),
        ({"expected": [X[0]]}, "values", "has shape (2, 3), not (3,)"),
        ({"expected": [X, X]}, "values", "1 outputs, not 2"),
        ({"expected": [lambda y: f"it sums to {y.sum()}"]}, "values", "it sums to 4.0"),
        ({"shapes": [(3, 2)]}, "types", "shapes [(2, 3)], not [(3, 2)]"),
        ({"dtypes": ["float64"]}, "types", "float32"),
    ],
)
def test_wrong_results(expectation, check, message):
    assert message in failures(of.validate_op, "identity", [X], **expectation, checks=check)[check]


def test_wrong_gradient_is_traced_to_its_element():
    (found,) = failures(of.validate_op, "user_skewed", [X, X]).items()
    assert found[0] == "gradient" and "by y at [1, 2]" in found[1]
    assert "direction" in failures(of.validate_op, "user_skewed", [X, X], elements=0)["gradient"]


def test_wrong_gradient_op():
    assert list(failures(of.validate_op, "user_cubed", [X])) == ["backprop"]


def test_gradient_that_is_not_finite():
    assert "not finite" in failures(of.validate_op, "sqrt", [[0.0]], checks="gradient")["gradient"]


def test_op_that_differs_when_fused():
    assert "fusion" in failures(of.validate_op, "user_fickle", [X], checks="fusion")


def test_argument_that_a_file_loses(monkeypatch):
    def lossy(path, read=validation.read_model):
        model = read(path)
        model.nodes[0] = replace(model.nodes[0], targs=())
        return model

    monkeypatch.setattr(validation, "read_model", lossy)
    assert list(failures(of.validate_op, "user_scaled_product", [X, X], targs=[2])) == [
        "round trip"
    ]


def test_bad_requests():
    with pytest.raises(ValueError, match="expected some of the checks"):
        of.validate_op("identity", [X], checks=["gradients"])
    with pytest.raises(of.OpError, match="user_scaled_product"):
        of.validate_op("user_scaled_product", [X])


def test_saved_graph():
    case = FIXTURE_CASES["dense"]
    graph, feeds, expected = case.load(), case.arrays("inputs"), case.arrays("expected")
    report = of.validate_graph(graph, feeds, expected, tolerance=1e-4)
    assert report.passed == ["values", "inputs", "fusion", "round trip"]
    assert "float64" in report.skipped["gradient"]
    found = failures(of.validate_graph, graph, feeds, {"out": jnp.flip(expected["out"])})
    assert "variable out" in found["values"]


@pytest.mark.parametrize("name", ["multiply", "user_skewed"])
def test_gradients_of_a_graph(s, name):
    s.model.loss_variables = [s.op(name, s.placeholder("x", "f8"), s.variable("w", X, "f8"))]
    if name == "multiply":
        assert of.validate_graph(s.graph(), {"x": X}, checks="gradient").passed
    else:
        found = failures(of.validate_graph, s.graph(), {"x": X}, checks="gradient")
        assert "by w at [1, 2]" in found["gradient"]


def test_an_input_may_have_either_byte_order():
    assert {"inputs", "round trip"} < {*of.validate_op("square", [np.array([1, 2], ">f8")]).passed}
