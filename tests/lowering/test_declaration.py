"""Declaring an op, as a user does."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from opfuse_lowering import FLOATS, Array, Ints, check, declare_backprop, legacy, measured, registry
from opfuse_lowering.convention import Arguments
from opfuse_lowering.declaration import define
from opfuse_lowering.name_hash import name_hash


@of.declare(
    "user_scale",
    synonyms="user_Scale",
    dtypes=FLOATS,
    targs="factor",
    elementwise=True,
    in_place=True,
    legacy=legacy("UserScale", transform_same=1000, extra="factor"),
)
def user_scale(x: Array, factor: float = 2.0) -> Array:
    check(factor >= 0, "factor", "it is negative")
    return x * factor


declare_backprop("user_scale_bp", "user_scale")


@of.declare("user_positives")
def user_positives(x):
    return x[jnp.nonzero(x > 0, size=measured(jnp.sum(x > 0)))]


def test_a_users_op_works_through_every_door():
    x = np.float32([1, 2])
    results = [
        of.ops.user_scale(x, 3),
        of.ops.user_scale(jnp.asarray(x), factor=3),
        of.execute("user_Scale", [x], targs=[3])[0],
        of.execute("user_scale_bp", [x, x], targs=[3])[0],
        of.execute_legacy("transform_same", 1000, x, extra=[3]),
        of.MetaOp(of.step("user_scale", 1.5), of.step("user_scale"))(x),
        of.jit(lambda y: of.ops.user_scale(y, 3))(x),
        jax.jit(of.ops.user_scale)(x, 3.0),
    ]
    assert [(y.dtype, y.tolist()) for y in results] == [(np.float32, [3, 6])] * len(results)
    for name, inputs in (("user_scale", [x]), ("user_scale_bp", [x, x])):
        assert of.execute_status(name, inputs, targs=[-1]) is of.OpStatus.VALIDATION


def test_a_shape_may_depend_on_data_except_under_a_trace():
    for create in (of.array, jnp.asarray):
        assert of.ops.user_positives(create([3, -1, 4])).tolist() == [3, 4]
    with pytest.raises(of.OpError, match="depends on its data"):
        jax.jit(of.ops.user_positives)(jnp.ones(2))


@pytest.mark.parametrize(
    "clash",
    [
        {"name": "add"},
        {"name": "user_other", "synonyms": "mmul"},
        {"name": "user_other", "legacy": legacy("UserOther", transform_same=0)},
    ],
)
def test_a_duplicate_declaration_fails_and_registers_nothing(clash):
    with pytest.raises(ValueError, match="already declared"):
        of.declare(**clash)(lambda x: x)
    assert "user_other" not in of.op_names()


def test_a_layout_must_name_parameters():
    with pytest.raises(ValueError, match="'axes', which is not a parameter"):
        of.declare("user_other", iargs="*axes")(lambda x, axis=0: x)


def test_layouts():
    def function(
        x: Array,
        bias: Array | None = None,
        *,
        gradient: Array,
        window: Ints = (1, 1),
        mode: Literal["a", "b"] = "a",
        rest: Ints = (),
    ):
        return x

    op = define("layouts", function, iargs="window:2 _ | mode *rest", bargs="mode")
    assert op.decode(Arguments("xg", [2, 3, 0])) == {"x": "x", "gradient": "g", "window": (2, 3)}
    named = op.decode(Arguments("xbg", [2, 3, 0, 0, 8, 9], bargs=[True]))
    assert (named["bias"], named["gradient"], named["rest"]) == ("b", "g", (8, 9))
    assert op.parameters["mode"].convert(named["mode"]) == "b"
    with pytest.raises(of.OpError, match="iargs: expected at least 3"):
        op.decode(Arguments("xg", [2, 3]))


def test_the_name_hash_is_nd4js():
    assert (name_hash("Conv2D"), name_hash("switch")) == (
        -1637140380760460323,
        -1988317239813741487,
    )
    assert registry.find_hash(-5176033361941572836).name == "add"
