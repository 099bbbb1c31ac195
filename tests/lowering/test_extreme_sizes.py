"""Faults that show only at sizes which the generic tests do not reach."""

import jax
import numpy as np
import pytest
from jax import ShapeDtypeStruct
from jax.extend.core import jaxprs_in_params

import opfuse as of

BEYOND_INT32 = 2**31 + 8


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from equations(inner)


def traced(function, *operands):
    with jax.enable_x64(True):
        return list(equations(jax.make_jaxpr(function)(*operands).jaxpr))


def floats(*shape):
    return ShapeDtypeStruct(shape, np.float32)


def ints(*shape):
    return ShapeDtypeStruct(shape, np.int32)


COUNTING = {
    "triu": (of.ops.triu, floats(2, BEYOND_INT32)),
    "onehot": (lambda x: of.ops.onehot(x, BEYOND_INT32), ints(1)),
    "sequence_mask": (lambda x: of.ops.sequence_mask(x, BEYOND_INT32), ints(1)),
    "reverse_sequence": (of.ops.reverse_sequence, floats(1, BEYOND_INT32), ints(1)),
    "scatter_upd": (of.ops.scatter_upd, floats(4), ints(BEYOND_INT32), floats(BEYOND_INT32)),
}


@pytest.mark.parametrize("name", COUNTING)
def test_positions_beyond_int32_do_not_wrap(name):
    ranges = [e.outvars[0].aval for e in traced(*COUNTING[name]) if e.primitive.name == "iota"]
    assert {each.dtype for each in ranges if each.size >= BEYOND_INT32} == {np.dtype("int64")}


@pytest.mark.parametrize("shift", [2**32 + 1, -(2**40), 2**31])
def test_a_shift_beyond_int32_does_not_wrap(shift):
    x = np.arange(7)
    np.testing.assert_array_equal(of.ops.roll(x, shift), np.roll(x, shift))


def test_an_axis_beyond_int32_can_be_rolled():
    steps = traced(of.ops.roll, floats(BEYOND_INT32), ints(1))
    (start,) = [e.invars[1].aval for e in steps if e.primitive.name == "dynamic_slice"]
    assert start.dtype == np.int64


LIMITED = {
    "ctc_beam": (floats(1, BEYOND_INT32, 3), ints(1)),
    "draw_bounding_boxes": (floats(1, 2, 2, 3), floats(1, BEYOND_INT32, 4), floats(1, 3)),
    "size_list": (floats(BEYOND_INT32),),
    "top_k": (floats(BEYOND_INT32),),
}


@pytest.mark.parametrize("name", LIMITED)
def test_an_op_that_counts_in_int32_names_its_limit(name):
    with pytest.raises(of.OpError, match=f"{name}: .* {BEYOND_INT32} .* past this op's limit"):
        traced(getattr(of.ops, name), *LIMITED[name])


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e-20), ("f4", 1e13), ("f4", 1e38), ("f8", 1e-200), ("f8", 1e200)]
)
def test_the_eigenvalues_of_a_matrix_of_huge_or_tiny_entries(dtype, scale):
    values, _ = of.ops.eig(np.array([[2, 1], [1, 2]], dtype) * scale)
    np.testing.assert_allclose(np.sort(values[:, 0]), [scale, 3 * scale], rtol=1e-5)


def test_a_crop_can_start_beyond_int32():
    with jax.enable_x64(True):
        crop = jax.eval_shape(
            lambda x, key: of.ops.random_crop(x, (2,), key=key),
            floats(BEYOND_INT32),
            jax.random.key(0),
        )
    assert crop.shape == (2,)


@pytest.mark.parametrize(
    "function", [of.ops.sqrtm, lambda x: of.ops.euclidean(x, x, axis=1, all_distances=True)]
)
def test_a_gradient_keeps_no_matrix_for_each_row(function):
    x = floats(4096, 4096)
    steps = traced(jax.grad(lambda x: function(x).sum()), x)
    assert max(out.aval.size for step in steps for out in step.outvars) <= 4 * x.size


def test_a_long_segment_does_not_drift():
    x = np.full(2**18, 0.1, np.float32)
    mean = of.ops.unsorted_segment_mean(x, np.zeros(x.size, np.int32), 1)
    np.testing.assert_allclose(mean, x[:1], rtol=1e-6)


ACCUMULATING = {
    "segment_sum": lambda x, rows, count: of.ops.unsorted_segment_sum(x, rows, count),
    "scatter_add": lambda x, rows, count: of.ops.scatter_add(np.zeros(count, "f4"), rows, x),
    "scatter_sub": lambda x, rows, count: of.ops.scatter_sub(np.zeros(count, "f4"), rows, -x),
    "scatter_nd": lambda x, rows, count: of.ops.scatter_nd(rows[:, None], x, (count,)),
    "bincount": lambda x, rows, count: of.ops.bincount(rows, x, count, count),
}


@pytest.mark.parametrize("count", [3, 50_000])
@pytest.mark.parametrize("name", ACCUMULATING)
def test_rows_that_are_hit_often_do_not_drift_among_others(name, count):
    rows = np.random.default_rng(0).integers(0, count, 2**19, np.int32)
    rows[::2], rows[1::4] = 1, count - 1
    x = np.full(rows.size, 0.1, np.float32)
    total = jax.jit(lambda x, rows: ACCUMULATING[name](x, rows, count))
    np.testing.assert_allclose(total(x, rows), np.bincount(rows, x, count), rtol=1e-5)
    slopes = np.arange(count, dtype="f4")
    np.testing.assert_array_equal(jax.grad(lambda x: total(x, rows) @ slopes)(x), slopes[rows])


@pytest.mark.parametrize("length", [3, 50_000])
def test_a_long_bincount_leaves_out_values_beyond_its_length(length):
    values = np.tile(np.int32([length - 1, length, 2**31 - 1]), 2**15)
    counts = of.ops.bincount(values, np.ones(values.size, "f4"), length, length)
    assert counts[-1] == counts.sum() == 2**15


@pytest.mark.sweep
def test_percentile_0_is_the_least_of_more_than_float32_counts():
    x = np.ones(2**24 + 2, np.uint8)
    x[5] = 0
    assert of.ops.percentile(x, 0.0) == 0


@pytest.mark.sweep
def test_the_last_of_more_bins_than_float32_counts_is_filled():
    ends = np.float32([0, 1])
    counts = of.ops.histogram_fixed_width(ends, ends, 2**24 + 4)
    assert (counts[0], counts[-1]) == (1, 1)


def test_long_partitions_keep_their_order_and_leave_out_other_marks():
    marks = np.random.default_rng(0).integers(-2, 7, 4099)
    marks[0] = 2**32 + 1
    x = np.arange(marks.size, dtype=np.float32)
    for number, part in enumerate(of.ops.dynamic_partition(x, marks, 5)):
        np.testing.assert_array_equal(part, x[marks == number])
