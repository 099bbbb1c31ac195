import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from opfuse import step
from tests.support.counting import counting
from tests.support.records import NUMERIC_DTYPES

DESCENDING = -np.arange(11, 21, dtype=np.float32)


def in_place(name, *arguments):
    return step(name, *arguments, in_place=True)


@pytest.mark.parametrize(
    ("steps", "fused", "then_unfused"),
    [
        ((in_place("add_scalar", 10), in_place("abs")), range(1, 11), range(11, 21)),
        ((in_place("abs"), in_place("add_scalar", 10)), range(21, 31), range(31, 41)),
    ],
)
def test_predicate_of_a_scalar_op_and_a_transform(steps, fused, then_unfused):
    x, meta = of.array(DESCENDING), of.PredicateMetaOp(*steps)
    assert meta(x) is x
    assert (x.tolist(), len(meta.steps)) == (list(fused), 2)
    for each in steps:
        each(x)
    assert x.tolist() == list(then_unfused)


@pytest.mark.parametrize("kind", [of.PredicateMetaOp, of.InvertedPredicateMetaOp])
def test_pairwise_then_scalar(kind):
    x = of.zeros(6, "float32")
    kind(in_place("set", np.arange(1, 7, dtype="f4")), in_place("mul_scalar", 2))(x)
    assert x.tolist() == [2, 4, 6, 8, 10, 12]


def test_an_in_place_step_is_written_in_the_same_launch():
    x = of.zeros((5, 5), "float32")
    with counting() as counts:
        z = of.ReduceMetaOp(in_place("add", 2.0), step("reduce_max", axis=1))(x)
    assert (z.tolist(), x.tolist(), counts.launches) == ([2] * 5, [[2] * 5] * 5, 1)


def test_predicate_then_sum():
    x = of.zeros((5, 5), "float32")
    total = of.PredicateMetaOp(step("add", 1), step("reduce_sum"))(x)
    assert (total.shape, total.item(), x.sum().item()) == ((), 25, 0)


def test_postulate_maps_a_reduction():
    meta = of.PostulateMetaOp(step("reduce_sum", axis=1), step("sqrt"))
    assert meta([[9.0, 16.0], [1.0, 3.0]]).tolist() == [5, 2]


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES)
def test_every_dtype_is_one_launch(dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    with counting() as counts:
        result = of.ReduceMetaOp(step("add", 2), step("reduce_max", axis=1))(x)
    assert (result.dtype, np.asarray(result).tolist(), counts.launches) == (x.dtype, [4, 7], 1)


def test_each_step_keeps_its_own_operands_and_scalars():
    first, second = of.array([1.0, 2.0]), np.array([10.0, 100.0])
    meta = of.MetaOp(
        step("add", first),
        step("multiply", second),
        step("lrelu", alpha=0.5),
        step("subtract", 1.5),
    )
    second[:] = 0
    assert meta(np.array([1.0, -4.0])).tolist() == [18.5, -101.5]
    first += 1
    assert meta(np.array([1.0, -4.0])).tolist() == [28.5, -51.5]


def test_a_new_scalar_compiles_nothing_and_a_long_chain_is_one_launch():
    def chain(scalar):
        return of.MetaOp(*[step("add", scalar)] * 400)(of.zeros(3))

    chain(1.0)
    with counting() as counts:
        assert chain(0.5).tolist() == [200] * 3
    assert (counts.launches, counts.compiles) == (1, 0)


def test_it_follows_queued_ops_and_writes_through_a_view():
    x = of.zeros((2, 3))
    x += 1
    of.MetaOp(in_place("add", x[0, :2]))(x.T[::2])
    assert x.tolist() == [[2, 1, 2], [2, 1, 2]]


def test_it_works_under_jit_grad_and_vmap():
    meta = of.ReduceMetaOp(step("multiply", np.float32([1, 2, 3])), step("reduce_max"))
    x = jnp.array([[5.0, 1, 1], [0, 0, 2]])
    assert isinstance(meta(x), jax.Array)
    assert jax.jit(meta)(x) == 6
    assert jax.vmap(meta)(x).tolist() == [5, 6]
    assert jax.grad(meta)(x).tolist() == [[0, 0, 0], [0, 0, 3]]
    by_operand = jax.grad(lambda y: of.ReduceMetaOp(step("multiply", y), step("reduce_sum"))(x))
    assert by_operand(jnp.ones(3)).tolist() == [5, 1, 3]


@pytest.mark.parametrize(
    ("kind", "steps", "cause"),
    [
        (of.MetaOp, [], "one or more steps"),
        (of.MetaOp, ["add"], "one or more steps"),
        (of.ReduceMetaOp, [step("abs")], "expected 2 steps"),
        (of.ReduceMetaOp, [step("abs"), step("abs")], "abs is not a reduction"),
        (of.PredicateMetaOp, [step("reduce_sum"), step("abs")], "reduce_sum is not elementwise"),
        (of.PostulateMetaOp, [step("abs"), step("reduce_sum")], "abs is not a reduction"),
        (of.InvertedPredicateMetaOp, [step("abs"), step("add", 1)], "abs is not pairwise"),
        (of.MetaOp, [step("greater", 0), step("exp")], "do not chain.*bool"),
        (of.MetaOp, [step("add", np.ones(2)), step("add", np.ones(3))], "do not broadcast"),
        (of.MetaOp, [step("moments"), step("abs")], "several results"),
        (of.MetaOp, [step("reduce_sum"), in_place("abs")], "cannot be written"),
    ],
)
def test_steps_that_do_not_chain_are_refused_at_construction(kind, steps, cause):
    with pytest.raises(of.OpError, match=cause):
        kind(*steps)


def test_a_step_is_checked_when_it_is_made():
    with pytest.raises(of.OpError, match="add: y: a value is required"):
        step("add")
    with pytest.raises(of.OpError, match="reduce_max: axes: no such parameter"):
        step("reduce_max", axes=1)


def test_a_failure_writes_nothing():
    x = of.array([4, 6])
    with pytest.raises(of.OpError, match="cannot be held"):
        of.MetaOp(in_place("add", 1), in_place("add", 2.5))(x)
    with pytest.raises(of.OpError, match="division by zero"):
        of.MetaOp(in_place("divide", [2, 0]))(x)
    assert x.tolist() == [4, 6]
