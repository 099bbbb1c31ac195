"""Control flow as single ops. In a graph, these nodes become branches and loops."""

import jax.numpy as jnp
from jax import lax

from opfuse_lowering import Array, check, declare
from opfuse_lowering.ops.identities import EVERY_INPUT
from opfuse_lowering.predicates import truth


@declare("Assert")
def assert_true(condition: Array) -> Array:
    """Fail unless every element of `condition` is true, and pass it on."""
    check(condition.astype(bool), "condition", "the assertion failed")
    return condition


@declare("noop", inputs="| *arrays", in_place=True)
def noop(*arrays: Array) -> Array:
    """Nothing: it is there for other nodes to wait for. Its result is a scalar false."""
    return jnp.asarray(False)


@declare("stop_gradient", synonyms="StopGradient", elementwise=True, in_place=True)
def stop_gradient(x: Array) -> Array:
    """x, through which no gradient flows."""
    return lax.stop_gradient(x)


@declare("expose", in_place=EVERY_INPUT)
def expose(*arrays: Array) -> tuple[Array, ...]:
    """The arrays, unchanged."""
    return arrays


@declare("Switch", synonyms="switch if", in_place=True)
def switch(x: Array, predicate: Array) -> tuple[Array, Array]:
    """x as output 0 if `predicate` is false, or as output 1 if true. The other output is zeros."""
    is_true, zeros = truth(predicate), jnp.zeros_like(x)
    return jnp.where(is_true, zeros, x), jnp.where(is_true, x, zeros)


@declare("Merge", synonyms="merge", inputs="first | *others")
def merge(first: Array, *others: Array) -> Array:
    """The first live input. Outside a graph, every input is live."""
    return first


def _pass_on(x: Array) -> Array:
    return x


for _name, _synonym, _purpose in (
    ("Enter", "enter", "enters a loop"),
    ("Exit", "exit", "leaves a loop"),
    ("LoopCond", "loop_cond", "is a loop's test"),
    ("NextIteration", "next_iteration", "goes to a loop's next pass"),
):
    declare(_name, synonyms=_synonym, doc=f"x. In a graph, it marks what {_purpose}.")(_pass_on)
