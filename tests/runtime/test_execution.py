"""The doors to an op, their statuses and their errors."""

import inspect
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from opfuse import OpStatus
from tests.support.counting import counting
from tests.support.records import NUMERIC_DTYPES

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_the_status_codes_are_libnd4js():
    assert [int(status) for status in OpStatus] == [
        *range(10), 20, 30, 31, 32, 33, 34, 40, 45, 50, 100, 101, 119
    ]  # fmt: skip


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES)
def test_one_path_serves_every_dtype(dtype):
    x = X.astype(dtype)
    (result,) = of.execute("add", [x, x])
    assert (type(result), result.dtype) == (of.NDArray, x.dtype)
    np.testing.assert_array_equal(np.asarray(result), x + x)
    assert of.execute_status("add", [x, x.T]) is OpStatus.BAD_SHAPE


@pytest.mark.parametrize(
    ("name", "arguments", "status", "message"),
    [
        ("add", {"inputs": []}, "BAD_INPUT", r"inputs: expected at least 2 \(x, y\), got 0"),
        ("add", {"inputs": [X, None]}, "BAD_INPUT", "input 1: expected an array"),
        ("add", {"inputs": X}, "BAD_INPUT", "expected a list of arrays"),
        ("add", {"inputs": [X, [[1], [2, 3]]]}, "BAD_INPUT", "input 1: not an array"),
        ("add", {"inputs": [X, "text"]}, "BAD_ARGUMENTS", "dtype .* is not supported"),
        ("add", {"inputs": [X, X], "outputs": [None]}, "BAD_OUTPUT", "output 0: only an NDArray"),
        ("add", {"inputs": [X, X], "outputs": [X]}, "BAD_OUTPUT", "output 0: only an NDArray"),
        ("add", {"inputs": [X, X], "in_place": True}, "BAD_OUTPUT", "only an NDArray"),
        ("matmul", {"inputs": [X, X]}, "VALIDATION", r"\(2, 3\)"),
        ("matmul", {"inputs": [X, X.T], "in_place": True}, "BAD_ARGUMENTS", "cannot run in place"),
        ("maxpool2d", {"inputs": [X], "iargs": [2]}, "BAD_PARAMS", "iargs: expected at least"),
        ("reduce_sum", {"inputs": [X], "iargs": [0.5]}, "BAD_PARAMS", "axis: expected an integer"),
        ("reduce_sum", {"inputs": [X], "iargs": 0}, "BAD_PARAMS", "iargs: expected a list"),
        ("softmax", {"inputs": [X.astype(int)]}, "BAD_ARGUMENTS", "expected floating dtype"),
        ("divide", {"inputs": [[1], [0]]}, "VALIDATION", "division by zero"),
        ("reduce_mx", {"inputs": [X]}, "BAD_INPUT", "did you mean reduce_max"),
    ],
)
def test_a_failure_has_a_status_an_op_and_a_cause(name, arguments, status, message):
    assert of.execute_status(name, **arguments) is OpStatus[status]
    with pytest.raises(of.OpError, match=message) as raised:
        of.execute(name, **arguments)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, error.op, str(error)) == (OpStatus[status], name, str(raised.value))


@pytest.mark.parametrize(
    ("output", "divisor", "status"),
    [
        (np.full(3, 7), [1, 1], OpStatus.BAD_SHAPE),
        (np.full(2, 7.0), [1, 1], OpStatus.BAD_ARGUMENTS),
        (np.full(2, 7), [1, 0], OpStatus.VALIDATION),
    ],
)
def test_a_failed_op_writes_nothing(output, divisor, status):
    z = of.array(output)
    assert of.execute_status("divide", [[4, 6], divisor], outputs=[z]) is status
    assert z.tolist() == output.tolist()


def test_outputs_and_in_place_rebind():
    x, z = of.array(X), of.zeros((3, 2), "float32")
    assert of.execute("add", [x, x], outputs=[z.T])[0].base is z
    assert of.execute("multiply", [x, x], in_place=True)[0] is x
    assert of.ops.subtract(x, 1, out=x) is x
    assert (x.tolist(), z.tolist()) == ((X * X - 1).tolist(), (2 * X.T).tolist())


def test_an_earlier_failure_is_not_a_later_status():
    of.ops.divide([1], [0])
    with pytest.raises(of.OpError, match="divide"):
        of.execute_status("add", [X, X])
    assert of.execute_status("add", [X, X]) is OpStatus.OK


def test_names_synonyms_and_lower_case():
    for name in ("matmul", "mmul", "MATMUL"):
        assert of.execute(name, [X, X], iargs=[0, 1])[0].shape == (2, 2)
    assert {"mmul", "log", "add_scalar"} <= set(of.op_names()) == set(dir(of.ops))
    assert not hasattr(of.ops, "reduce_mx")


def test_arguments_keep_64_bits():
    (result,) = of.execute("add_scalar", [np.float64([1])], targs=[1e-12])
    assert result.item() == 1 + 1e-12
    assert of.ops.add(np.uint64([1]), 2**63 + 1).item() == 2**63 + 2


def test_legacy_calls():
    x = of.array(X)
    by_name = of.execute_legacy("reduce_same", "Max", x, dimensions=[1], keepdims=True)
    assert by_name.tolist() == [[2], [5]]
    z = of.zeros((1, 2), "float32")
    assert of.execute_legacy("reduce_same", 1, x, z=z, dimensions=1).tolist() == [[2, 5]]
    assert of.execute_legacy("scalar", "Add", [1, 2], 2.5).tolist() == [3, 4]
    with pytest.raises(of.OpError, match="BAD_LENGTH"):
        of.execute_legacy("pairwise_transform", "Add", x, x, z=z)
    with pytest.raises(of.OpError, match="did you mean Max"):
        of.execute_legacy("reduce_same", "Maxx", x)


def test_ops_follow_nd4j_where_operators_follow_numpy():
    narrow, wide, whole = of.ones(2, "float32"), of.ones(2), of.array([1, 2], "int32")
    assert (of.ops.add(narrow, wide).dtype, (narrow + wide).dtype) == (np.float32, np.float64)
    assert (of.ops.reduce_sum(whole).dtype, whole.sum().dtype) == (np.int32, np.int64)
    assert of.ops.subtract(5, whole).tolist() == [4, 3]
    with pytest.raises(of.OpError, match=r"add: y: 2\.5 cannot be held"):
        of.ops.add(whole, 2.5)


def test_jax_arrays_in_give_jax_arrays_out():
    result = of.ops.reduce_max(jnp.asarray(X), axis=1)
    assert isinstance(result, jax.Array)
    assert result.tolist() == [2, 5]
    assert isinstance(of.ops.reduce_max(X), of.NDArray)


@pytest.mark.parametrize("create", [jnp.asarray, of.array])
def test_a_new_scalar_compiles_nothing(create):
    def run(value):
        return np.asarray(of.ops.lrelu(create(-X), alpha=value)), np.asarray(
            of.ops.add(create(X), value)
        )

    run(0.5)
    with counting() as counts:
        leaky, total = run(3)
    assert (leaky.tolist(), total.tolist(), counts.compiles) == (
        (-3 * X).tolist(),
        (X + 3).tolist(),
        0,
    )


def test_an_op_shows_its_real_parameters():
    assert list(inspect.signature(of.ops.reduce_max).parameters) == ["x", "axis", "keepdims", "out"]
    with pytest.raises(of.OpError, match="dim: no such parameter; there are x, axis, keepdims"):
        of.ops.reduce_max(X, dim=1)
    with pytest.raises(of.OpError, match="axis: it is given twice"):
        of.ops.reduce_max(X, 0, axis=1)


@pytest.mark.parametrize(
    ("name", "inputs", "verdict"),
    [
        ("lt_scalar", [16777216, 16777217], True),
        ("eq_scalar", [np.int64(2**53 + 1), np.float64(2**53)], False),
        ("gt_scalar", [np.uint64(2**64 - 1), np.int64(-1)], True),
        ("lt_scalar", [np.int32(2), 2.5], True),
        ("neq_scalar", [np.nan, np.nan], True),
        ("gte_scalar", [np.nan, 0.0], False),
        ("LessOrEquals", [[[3]], [3]], True),
        ("is_strictly_increasing", [np.zeros(0)], True),
        ("is_strictly_increasing", [[1, np.nan, 0]], False),
        ("is_non_decreasing", [[[1, 2], [4, 4]]], True),
        ("is_numeric_tensor", [[True]], False),
    ],
)
def test_boolean_ops(name, inputs, verdict):
    assert of.verify(name, *inputs) is verdict
    z = of.array(not verdict)
    assert of.execute_status(name, inputs, outputs=[z]) is OpStatus.OK
    assert z.item() is verdict


def test_a_failed_boolean_op_leaves_its_output_alone():
    z = of.array(True)
    assert of.execute_status("lt_scalar", [[1, 2], [0]], outputs=[z]) is OpStatus.BAD_LENGTH
    assert z.item() is True
    with pytest.raises(of.OpError, match="not a boolean op"):
        of.verify("add", 1.0, 2.0)


def test_a_boolean_op_is_a_predicate_of_cond():
    @jax.jit
    def choose(x, y):
        ordered = jax.lax.cond(of.ops.is_non_decreasing(x), lambda: 10, lambda: 20)
        return ordered + jax.lax.cond(of.ops.lt_scalar(y, 2.5), lambda: 1, lambda: 2)

    assert [choose(X, 2), choose(-X, 3)] == [11, 22]
