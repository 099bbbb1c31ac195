"""The generic tests, which every op gets from its record."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse.diagnostics import op_validation, tolerances
from opfuse.diagnostics.validation import NotApplicable
from opfuse_lowering import registry
from tests.records import RECORDS
from tests.support.records import DIFFERENCED, Draw, is_floating

LARGE = 4099  # XLA picks other kernels above 4,096 elements


@pytest.fixture(params=sorted(RECORDS))
def record(request):
    record = RECORDS[request.param]
    if gap := record.gaps.get(request.node.originalname.removeprefix("test_")):
        pytest.skip(gap)
    return record


def typical(record, dtype=None, **options):
    return record.samples(Draw(dtype or record.dtypes[0], **options))[0]


def assert_all_close(record, actual, expected, floor=0.0):
    tolerances.assert_all_close(actual, expected, max(record.tolerance, floor))


def assert_matches_reference(record, sample):
    results = sample.execute(record.name)
    if record.reference:
        assert_all_close(record, results, record.expected(sample))
    return results


def as_jax_function(record, sample):
    """The sample's call as a function of its arrays, and those arrays."""
    try:
        return op_validation.as_jax_function(record.op, sample.arguments)
    except NotApplicable as reason:
        pytest.skip(str(reason))


def validate(record, sample, check):
    lists = sample.arguments[:-1]
    report = of.validate_op(
        record.name, *lists, tolerance=record.tolerance, elements=0, checks=check
    )
    if report.skipped.get(check) in (op_validation.UNTRACEABLE, op_validation.NOT_FLOATING):
        pytest.skip(report.skipped[check])
    assert report.passed == [check], report.skipped


def test_every_op_has_a_record():
    built_in = {op.name for op in registry.all_ops() if not op.name.startswith("user_")}
    assert built_in == set(RECORDS)


def test_reference(record):
    for sample in record.samples(Draw(record.dtypes[0])):
        assert_matches_reference(record, sample)


def test_bad_calls(record):
    for sample in record.bad(Draw(record.dtypes[0])):
        with pytest.raises(of.OpError, match=sample.error) as raised:
            sample.execute(record.name)
        assert sample.error
        assert raised.value.op == record.op.name


def test_inputs_unchanged_and_no_second_compile(record):
    sample = typical(record)
    sample.execute(record.name)
    inputs = [of.array(x) for x in sample.inputs]
    compiles = of.stats().compiles
    replace(sample, inputs=inputs).execute(record.name)
    assert of.stats().compiles == compiles
    validate(record, sample, "inputs")


@pytest.mark.sweep
def test_dtypes(record):
    for dtype in record.dtypes[1:]:
        assert_matches_reference(record, typical(record, dtype, seed=1))


@pytest.mark.sweep
def test_empty(record):
    assert_matches_reference(record, typical(record, n=0))


@pytest.mark.sweep
def test_large(record):
    sample = typical(record, n=LARGE)
    if record.name not in DIFFERENCED:
        assert_matches_reference(record, sample)
    else:
        wide = [x.astype(np.float64) if is_floating(x) else x for x in sample.inputs]
        expected = replace(sample, inputs=wide).execute(record.name)
        assert_all_close(record, sample.execute(record.name), expected, 1e-4)


@pytest.mark.sweep
def test_nonfinite(record):
    if record.name in DIFFERENCED or not record.reference:
        pytest.skip("its reference says nothing of NaN or infinity")
    for n in (3, LARGE):
        sample = typical(record, n=n)
        if not (sample.inputs and is_floating(sample.inputs[0]) and sample.inputs[0].size):
            pytest.skip("its first input is not floating")
        for special in (np.nan, np.inf, -np.inf):
            planted = sample.inputs[0].copy()
            planted.flat[planted.size // 2] = special
            assert_matches_reference(record, replace(sample, inputs=[planted, *sample.inputs[1:]]))


@pytest.mark.sweep
def test_wrong_ranks_are_refused_or_right(record):
    """Each input in turn, then all together, is made 0-d. No bare JAX error may escape."""
    sample = typical(record)
    count = len(sample.inputs)
    for chosen in [*({index} for index in range(count)), set(range(count))]:
        inputs = [
            np.array(x.flat[0]) if index in chosen and x.size else x
            for index, x in enumerate(sample.inputs)
        ]
        changed = replace(sample, inputs=inputs)
        try:
            results = changed.execute(record.name)
        except of.OpError as error:
            assert error.op == record.op.name
        else:
            if record.op.elementwise and record.reference:
                assert_all_close(record, results, record.expected(changed))


@pytest.mark.sweep
def test_fused_with_views_equals_eager(record):
    validate(record, typical(record), "fusion")


@pytest.mark.sweep
def test_jit_and_vmap(record):
    sample = typical(record)
    with jax.enable_x64(True):
        function, arrays = as_jax_function(record, sample)
        expected = function(arrays)
        assert_all_close(record, jax.jit(function)(arrays), expected)
        batch = jax.tree.map(lambda x: np.stack([x, x]), arrays)
        assert_all_close(record, [y[1] for y in jax.jit(jax.vmap(function))(batch)], expected)


@pytest.mark.sweep
@pytest.mark.filterwarnings("error:Explicitly requested dtype")
def test_jit_without_x64(record):
    function, arrays = as_jax_function(record, typical(record))
    with jax.enable_x64(False):
        narrow = jax.tree.map(jax.numpy.asarray, arrays)
        assert_all_close(record, jax.jit(function)(narrow), function(arrays))


@pytest.mark.sweep
def test_gradient(record):
    """The derivative along a random direction, against a central difference of the op itself."""
    if "float64" not in record.dtypes or record.op.forward:
        pytest.skip("it takes no floats, or is itself a gradient")
    validate(record, typical(record, "float64"), "gradient")
