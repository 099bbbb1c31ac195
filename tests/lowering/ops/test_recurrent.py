"""What the recurrent layers do with padding, and what they leave in their loops."""

import jax
import numpy as np
import pytest

import opfuse as of
from tests.records import RECORDS
from tests.support.records import Draw
from tests.support.tolerances import assert_close


def loops(jaxpr):
    for equation in jaxpr.eqns:
        if equation.primitive.name == "scan":
            yield str(equation.params["jaxpr"])
        elif "jaxpr" in equation.params:
            yield from loops(equation.params["jaxpr"])


@pytest.mark.parametrize("name", ["lstmLayer", "lstm", "lstmBlock", "gru", "static_rnn", "sru"])
def test_only_the_recurrent_product_is_in_the_loop(name):
    named = RECORDS[name].named(RECORDS[name].samples(Draw())[0])
    traced = jax.make_jaxpr(lambda x: getattr(of.ops, name)(**named | {"x": x}))(named["x"])
    assert [loop.count("dot_general") for loop in loops(traced)] == [0 if name == "sru" else 1]


def test_nan_in_padding_reaches_neither_results_nor_gradients():
    draw = Draw()
    x, weights = draw(3, 1, 2), (draw(2, 4), draw(1, 4))
    padded = np.concatenate([x[:2], x[2:] * np.nan])

    def last(weights, x, lengths):
        options = {"return_sequence": False, "return_last_h": True}
        return of.ops.lstmLayer(x, *weights, lengths=lengths, **options).sum()

    actual = jax.value_and_grad(last)(weights, padded, np.array([2]))
    jax.tree.map(assert_close, actual, jax.value_and_grad(last)(weights, x[:2], None))


def test_a_new_clipping_limit_compiles_nothing():
    draw = Draw()
    arrays = draw(3, 2, 2), draw(2, 4), draw(1, 4)
    np.asarray(of.ops.lstmLayer(*arrays, cell_clip=0.5))
    compiles = of.stats().compiles
    assert abs(np.asarray(of.ops.lstmLayer(*arrays, cell_clip=0.01))).max() <= 0.01
    assert of.stats().compiles == compiles


@pytest.mark.parametrize("name", ["sru", "sru_bi"])
def test_sru_gradient_ops_agree_with_differentiation(name):
    *arrays, mask = RECORDS[name].samples(Draw())[0].inputs
    (h, states), pull = jax.vjp(lambda *arrays: getattr(of.ops, name)(*arrays, mask), *arrays)
    gradient = Draw()(*h.shape)
    inputs = [*arrays, states, np.zeros_like(mask), gradient, mask]
    dx, dw, db, dc = map(np.asarray, of.execute(f"{name}_bp", inputs))
    expected = pull((gradient, np.zeros(h.shape, "float32")))
    jax.tree.map(assert_close, (dx, dw.sum(axis=0), db.ravel(), dc), expected)
