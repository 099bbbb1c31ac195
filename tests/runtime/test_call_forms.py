"""A repeated call of `of.ops` gives what a first call would."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of
from opfuse.runtime.functions import op_function
from opfuse_lowering import registry

X = np.arange(1, 5, dtype=np.float32).reshape(2, 2)


def outcome(function, x, arguments):
    try:
        result = np.asarray(function(x, **arguments))
    except of.OpError as error:
        return str(error)
    return result.dtype, result.shape, result.tobytes()


@pytest.mark.parametrize("make", [of.array, jnp.asarray])
@pytest.mark.parametrize(
    ("name", "parameter", "values", "others"),
    [
        ("multiply", "y", [np.float64(x) for x in (2, 2, 0.0, -0.0)], {}),
        ("multiply", "y", [2.0, 0.0, -0.0], {}),
        ("matmul", "alpha", [2.0, 0.0, -0.0, 1.0], {"y": X}),
        ("reduce_sum", "axis", [(0,), (1,), (True,), (1.5,)], {}),
        ("in_top_k", "k", [1.0, 1.0, 2.0, 1.5], {"targets": np.int32([0, 1])}),
    ],
)
def test_a_repeat_is_not_taken_for_another_call(name, parameter, values, others, make):
    op, x = registry.find(name), make(X)
    assert op.parameters.keys() >= {parameter, *others}
    repeated, others = op_function(op), {key: make(value) for key, value in others.items()}
    for value in values:
        arguments = others | {parameter: value}
        assert outcome(repeated, x, arguments) == outcome(op_function(op), x, arguments)


def test_a_repeat_is_not_bound_again(monkeypatch):
    x, scale = of.array(X), op_function(registry.find("multiply"))
    for _ in range(2):
        scale(x, 2.0)
    monkeypatch.setattr("opfuse.runtime.call_forms.bind", None)
    monkeypatch.setattr("opfuse.runtime.dispatch.bind", None)
    assert_array_equal(scale(x, 3.0), X * 3)
