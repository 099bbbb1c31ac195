"""Test records: what the generic tests, the ND4J comparison and the benchmarks know of an op."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

import opfuse as of
from opfuse_lowering import registry
from opfuse_lowering.convention import Arguments
from opfuse_lowering.parameters import Role
from tests.support.differences import Difference


class Draw:
    """Seeded inputs. `n` is a free size for samples to use: tests set it to 0, 3 and thousands."""

    def __init__(self, dtype="float32", n=3, seed=0):
        self.dtype, self.n, self.rng = np.dtype(dtype), n, np.random.default_rng(seed)

    def __call__(self, *shape, low=-2.0, high=2.0):
        """Uniform values of the dtype under test. Integers span ten times the range, without 0."""
        values = self.rng.uniform(low, high, shape)
        if self.dtype == bool:
            return np.asarray(values > (low + high) / 2)
        if self.dtype.kind in "iu":
            values = np.copysign(
                np.ceil(np.abs(values) * 10), values if self.dtype.kind == "i" else 1
            )
        return np.asarray(values).astype(self.dtype)

    def positive(self, *shape):
        return self(*shape, low=0.25, high=2.0)

    def ints(self, *shape, low=0, high=10, dtype="int32"):
        return np.asarray(self.rng.integers(low, high, shape), dtype)

    def bools(self, *shape):
        return np.asarray(self.rng.random(shape) < 0.5)


@dataclass(frozen=True)
class Sample:
    """One call in ND4J's convention. A bad one also has the `error` that its message must match."""

    inputs: Sequence
    iargs: Sequence = ()
    targs: Sequence = ()
    bargs: Sequence = ()
    dargs: Sequence = ()
    sargs: Sequence = ()
    error: str = ""
    nd4j_differs: Difference | None = None  # a deliberate difference that this call shows

    @property
    def arguments(self):
        return Arguments(self.inputs, self.iargs, self.targs, self.bargs, self.dargs, self.sargs)

    def execute(self, name):
        inputs = list(self.inputs)
        if registry.find(name).writes_input and isinstance(inputs[0], np.ndarray):
            inputs[0] = of.array(inputs[0])
        return [np.asarray(result) for result in of.execute(name, inputs, *self.arguments[1:])]


@dataclass(frozen=True)
class Record:
    """See `record`."""

    name: str
    reference: Callable | None
    samples: Callable[[Draw], list[Sample]]
    bad: Callable[[Draw], list[Sample]] = lambda draw: []
    dtypes: Sequence[str] = ("float32", "float64", "float16", "bfloat16")
    extra: Sequence[float] = ()
    gaps: dict[str, str] = field(default_factory=dict)
    tolerance: float = 0.0

    @property
    def op(self):
        return registry.find(self.name)

    def named(self, sample):
        """Every parameter of the sample's call by name, as the op's body would get it."""
        given, named = self.op.decode(sample.arguments), {}
        for name, parameter in self.op.parameters.items():
            value = given.get(name, () if parameter.variadic else parameter.default)
            if parameter.role is not Role.KEY:
                converts = parameter.role is not Role.ARRAY and value is not None
                named[name] = parameter.convert(value) if converts else value
        return named

    def expected(self, sample):
        """The reference's results, computed in float64."""
        inputs = [x.astype(np.float64) if is_floating(x) else x for x in sample.inputs]
        return self.evaluate(self.named(replace(sample, inputs=inputs)))

    def evaluate(self, named):
        with np.errstate(all="ignore"):
            results = self.bound(named)()
        return [
            np.asarray(x) for x in (results if isinstance(results, tuple | list) else [results])
        ]

    def bound(self, named):
        """The reference, with the required arrays by position and the rest by name."""
        positional, keywords = [], {}
        accepted = () if isinstance(self.reference, np.ufunc) else _keywords(self.reference)
        for name, value in named.items():
            parameter = self.op.parameters[name]
            if parameter.role is Role.ARRAY and parameter.required:
                positional += value if parameter.variadic else [value]
            elif accepted is None or name in accepted:
                keywords[name] = value
        return partial(self.reference, *positional, **keywords)


def _keywords(function):
    parameters = inspect.signature(function).parameters
    return None if any(p.kind is p.VAR_KEYWORD for p in parameters.values()) else parameters


def is_floating(array):
    return isinstance(array, np.ndarray) and array.dtype.kind in "fV"


RECORDS: dict[str, Record] = {}

FLOAT_DTYPES = Record.dtypes
INT_DTYPES = ("int32", "int64", "int8", "uint8", "int16", "uint16", "uint32", "uint64")
NUMERIC_DTYPES = (*FLOAT_DTYPES, *INT_DTYPES)
ALL_DTYPES = (*NUMERIC_DTYPES, "bool")


def record(name, reference, samples, **details):
    """Say how to test the op `name`.

    Args:
        reference: An independent NumPy or SciPy function. It gets the op's required arrays by
            position, in float64, and those other parameters that it names. None for a random op,
            whose distribution has a test of its own.
        samples: From a `Draw` to good calls, which cover each form of the arguments. The first is
            the typical call, and has `draw.n` in its shapes wherever the op allows.
        bad: From a `Draw` to calls that must fail, each with its `error`.
        dtypes: The dtypes to draw. The first is used where one is enough.
        extra: The extra arguments to give the op's legacy forms.
        gaps: Why a generic test cannot apply, by its name without "test_".
        tolerance: A floor under the relative tolerance, for a method that is approximate by nature.
    """
    assert name not in RECORDS, f"{name} has two records"
    RECORDS[name] = Record(name, reference, samples, **details)


def _seeds(op):
    return [key for key in op.parameters if key not in op.forward.parameters]


def with_gradients(op, sample, outputs, draw):
    """A call of the gradient op, from one of its forward op that gave these outputs."""
    arrays = [p.role is Role.ARRAY for p in op.forward.parameters.values()]
    values = zip(RECORDS[op.forward.name].named(sample).items(), arrays, strict=False)
    count = sum(
        len(value) if op.parameters[key].variadic else value is not None
        for (key, value), is_array in values
        if is_array
    )
    gradients = [draw(*output.shape) for output in outputs[: len(_seeds(op))]]
    return replace(sample, inputs=[*sample.inputs[:count], *gradients, *sample.inputs[count:]])


def record_backprop(name, *, samples=None, **details):
    """A gradient op's record, from its forward op's samples and finite differences."""
    op = registry.find(name)
    forward = RECORDS[op.forward.name]
    seeds = _seeds(op)

    def derived(draw):
        return [with_gradients(op, s, forward.expected(s), draw) for s in forward.samples(draw)]

    def reference(*positional, **keywords):
        required = [p for p in op.parameters.values() if p.role is Role.ARRAY and p.required]
        rest, named = list(positional), dict(keywords)
        for parameter in required:
            width = len(positional) - len(required) + 1 if parameter.variadic else 1
            taken, rest = rest[:width], rest[width:]
            named[parameter.name] = tuple(taken) if parameter.variadic else taken[0]
        return _finite_differences(forward, named, op.varied, [named[key] for key in seeds])

    details = {"dtypes": [d for d in forward.dtypes if d in FLOAT_DTYPES], **details}
    details.setdefault("tolerance", 1e-5)
    record(name, reference, samples or derived, **details)
    DIFFERENCED.add(name)


DIFFERENCED: set[str] = set()  # ops whose reference is too slow for large inputs, and blind to NaN


def _finite_differences(forward, named, varied, gradients, step=1e-6):
    named = {key: named[key] for key in forward.op.parameters if key in named}

    def score():
        outputs = forward.evaluate(named)
        pairs = zip(outputs, gradients or [1.0], strict=False)
        return sum(np.sum(y * _like(seed, y)) for y, seed in pairs if seed is not None)

    results = []
    for key in varied:
        if named[key] is None:
            continue
        variadic = isinstance(named[key], tuple)
        arrays = [np.array(x, np.float64) for x in (named[key] if variadic else [named[key]])]
        named[key] = tuple(arrays) if variadic else arrays[0]
        for array in arrays:
            results.append(np.zeros(array.shape))
            for index in np.ndindex(array.shape):
                centre = array[index]
                array[index] = centre + step
                above = score()
                array[index] = centre - step
                results[-1][index] = (above - score()) / (2 * step)
                array[index] = centre
    return results


def _like(seed, output):
    return np.reshape(seed, output.shape) if np.size(seed) == output.size else seed
