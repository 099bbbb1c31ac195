"""Panic against its definition: a check of every array after every op."""

import numpy as np
import pytest

import opfuse as of
from opfuse.compiler.propagation import flows
from opfuse.compiler.typed_op import infer
from opfuse.compiler.types import type_of
from opfuse_lowering.binding import bind
from opfuse_lowering.parameters import Role
from tests.records import RECORDS
from tests.support.counting import counting
from tests.support.records import Draw, is_floating

# By the name that panic reports. Each takes two square arrays, and keeps moderate values moderate.
STEPS = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: np.subtract(a, b, out=a),
    "multiply": lambda a, b: np.multiply(a, 0.5, out=a),
    "negative": lambda a, b: -a,
    "maximum": lambda a, b: np.maximum(a, b),
    "minimum": lambda a, b: np.minimum(a, 1, out=a),
    "tanh": lambda a, b: np.tanh(a, out=a),
    "sign": lambda a, b: np.sign(a),
    "sigmoid": lambda a, b: of.ops.sigmoid(a),
    "relu": lambda a, b: of.ops.relu(a),
    "softmax": lambda a, b: of.ops.softmax(a),
    "matmul": lambda a, b: of.ops.matmul(a, b),
    "transpose": lambda a, b: of.ops.transpose(a),
    "greater": lambda a, b: a > b,
    "reduce_max": lambda a, b: a.max(axis=1),
    "reduce_min": lambda a, b: a.min(axis=0),
    "reduce_sum": lambda a, b: a.sum(),
    "argmax": lambda a, b: a.argmax(axis=0),
}


def planted(kind, rng, size, dtype):
    """A step that spoils a few elements or reads spoiled ones, and the array that it brings."""
    other, chosen = np.ones((size, size), dtype), rng.random((size, size)) < 3 / size**2
    chosen.flat[rng.integers(size**2)] = True
    if kind == "overflow":
        other[chosen] = np.finfo(dtype).max
        return ("multiply", lambda a, b: of.array(other) * 1.5), other
    other[chosen] = {"zero": 0, "nan": np.nan, "inf": -np.inf}[kind]
    return ("divide", lambda a, b: a / other), other


def run(steps, inputs, after=lambda name, result: None):
    arrays = [of.array(x) for x in inputs]
    for name, step, first, second in steps:
        result = step(arrays[first], arrays[second])
        after(name, result)
        if (result.shape, result.dtype) == (inputs[0].shape, inputs[0].dtype):
            arrays[first] = result
    return arrays, result


def counts_of(array):
    array = np.asarray(array)
    return [("NaN", np.isnan(array).sum()), ("Inf", np.isinf(array).sum())]


@pytest.mark.parametrize(
    "seed", [*range(40), *(pytest.param(s, marks=pytest.mark.sweep) for s in range(40, 400))]
)
def test_random_program_panics_where_a_check_after_every_op_does(seed):
    rng = np.random.default_rng(seed)
    size, dtype = rng.choice([4, 70]), rng.choice(["float32", "float64", "float16"])
    kind = ["overflow", "zero", "nan", "inf", None][seed % 5]
    inputs = list((rng.standard_normal((3, size, size)) / size).astype(dtype))
    chosen = [(name, STEPS[name]) for name in rng.choice(list(STEPS), 7)]
    if kind:
        step, other = planted(kind, rng, size, dtype)
        chosen.insert(rng.integers(len(chosen) + 1), step)
    steps = [(*step, *rng.integers(3, size=2)) for step in chosen]

    faults = []

    def inspect(name, result):
        if name == "divide":
            faults.extend((name, "input", *found) for found in counts_of(other) if found[1])
        faults.extend((name, "output", *found) for found in counts_of(result) if found[1])

    with of.eager():
        expected, _ = run(steps, inputs, inspect)
    assert faults or not kind
    if not faults:
        with counting() as counts, of.panic():
            arrays, _ = run(steps, inputs)
        assert counts.launches == 1
        np.testing.assert_allclose(arrays, expected, rtol=0.02, atol=0.02)
        return
    with pytest.raises(of.PanicError) as raised, of.panic():
        _ = run(steps, inputs)
    error = raised.value
    assert (error.op, error.role, error.kind, error.count) == faults[0]


COMMON = {"add", "conv2d", "cumsum", "divide", "log", "matmul", "multiply_bp", "reduce_mean"}


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if n in COMMON else pytest.mark.sweep) for n in sorted(RECORDS)],
)
def test_what_is_said_to_pass_a_value_on_does(name):
    record = RECORDS[name]
    if any(parameter.role is Role.KEY for parameter in record.op.parameters.values()):
        pytest.skip("it is random")
    for n in (3, 4099):
        sample = record.samples(Draw(record.dtypes[0], n=n))[0]
        binding, operands = bind(record.op, record.op.decode(sample.arguments))
        for output, flow in enumerate(flows(infer(binding, tuple(map(type_of, operands))))):
            for array in (operands[i] for i in flow.shows if is_floating(operands[i])):
                for place, special in ((0, np.nan), (-1, np.inf), (array.size // 2, -np.inf)):
                    original, array.flat[place] = array.flat[place], special
                    try:
                        result = sample.execute(name)[output].astype(float)
                        assert np.isnan(result).any() or not (
                            np.isnan(special) or np.isfinite(result).all()
                        )
                    except of.OpError:
                        pass  # a failed check also leads to the replay
                    array.flat[place] = original
