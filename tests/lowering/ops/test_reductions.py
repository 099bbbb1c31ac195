"""Reductions: ties, kinks, empty input, narrow dtypes, and the legacy-only forms."""

import jax
import numpy as np
import pytest
import scipy.spatial.distance

import opfuse as of
from opfuse_lowering.ops import distances
from tests.support.records import Draw
from tests.support.tolerances import assert_close

X = np.array([[1, -2, 3], [4, 5, -7]], np.float32)


def test_half_precision_accumulates_in_single():
    x = np.tile(np.array([1, 3], np.float16), 50_000)
    assert np.asarray(of.ops.reduce_variance(x)) == 1
    assert [np.asarray(m) for m in of.ops.moments(x)] == [2, 1]
    assert_close(of.ops.reduce_norm2(x), np.sqrt(500_000))
    assert_close(of.ops.cosinesimilarity(x, x), 1)


def test_variance_survives_a_large_mean():
    assert_close(of.ops.reduce_variance(np.float32([10_000, 10_001, 10_002])), 2 / 3)
    assert_close(of.ops.reduce_variance(np.int64([0, 1, 2]) + 2**40), 2 / 3)


def test_no_overflow_inside():
    logits = np.float32([[900, 901], [-900, -901], [-np.inf, -np.inf]])
    assert_close(of.ops.reduce_logsumexp(logits, axis=1), [901.31326, -899.68674, -np.inf])
    assert_close(of.ops.reduce_norm_p(np.float32([1e4, 1e4]), p=20), 1e4 * 2**0.05)


@pytest.mark.parametrize(
    ("name", "x", "position"),
    [
        ("argmax", [-7, -3, -5], 1),
        ("argmax", [2, 9, 9, 1], 1),
        ("argmax", [[41]], 0),
        ("argmin", [2, 1, 1], 1),
        ("argamax", np.int8([127, -128]), 1),
        ("argamin", np.int8([-128, -2, 2]), 1),
    ],
)
def test_position_of_an_extreme(name, x, position):
    assert np.asarray(getattr(of.ops, name)(x)) == position


def test_a_search_leaves_no_stray_axis():
    assert_close(of.ops.argmin([[4, 1, 6], [2, 5, 3]], axis=0), [1, 0, 1])


def test_a_position_must_fit_its_dtype():
    with pytest.raises(of.OpError, match="dtype: expected an integer dtype that holds 199"):
        of.ops.argmax(np.arange(200), dtype="int8")


@pytest.mark.parametrize(
    ("name", "x", "gradient"),
    [
        ("reduce_max", [2, 9, 9], [0, 1, 0]),
        ("reduce_min", [2, 9, 2], [1, 0, 0]),
        ("reduce_norm_max", [2, -9, 9], [0, -1, 0]),
        ("reduce_norm1", [2, 0, -9], [1, 0, -1]),
        ("reduce_norm2", [0, 0, 0], [0, 0, 0]),
        ("reduce_stdev", [4, 4, 4], [0, 0, 0]),
        ("reduce_prod", [2, 0, 3], [0, 6, 0]),
    ],
)
def test_gradient_at_a_tie_or_kink(name, x, gradient):
    x = np.float32(x)
    assert_close(of.execute(f"{name}_bp", [x, np.float32(1)])[0], gradient)
    assert_close(jax.grad(getattr(of.ops, name))(x), gradient)


@pytest.mark.parametrize(
    ("family", "values"),
    [
        ("reduce_same", [0, -np.inf, np.inf, 1, 0, 0, np.inf]),
        ("reduce_float", [np.nan, *[0] * 10]),
        ("reduce_bool", [False, True, True, *[False] * 5]),
        ("reduce_long", [0, 0]),
        ("summary_stats", [0, 0]),
        ("reduce3", [0] * 8),
    ],
)
def test_over_zero_elements(family, values):
    x = np.zeros((2, 0), np.float32)
    y = x if family == "reduce3" else None
    for number, value in enumerate(values):
        assert_close(of.execute_legacy(family, number, x, y, dimensions=1, extra=[2]), [value] * 2)


def test_integer_extremes_over_zero_elements():
    assert np.asarray(of.ops.reduce_max(np.int32([]))) == -(2**31 - 1)
    assert np.asarray(of.ops.reduce_min(np.int32([]))) == 2**31 - 1


def test_one_element_is_still_reduced():
    column = np.float32([[3], [0]])
    assert_close(of.execute_legacy("reduce_long", "CountNonZero", column, dimensions=1), [1, 0])
    assert_close(of.execute_legacy("summary_stats", "var", column, dimensions=1), [0, 0])


def test_an_empty_axis_array_reduces_nothing_only_in_the_legacy_form():
    none = np.int32([])
    assert_close(of.execute("reduce_sum", [X, none])[0], 4)
    assert_close(of.execute_legacy("reduce_same", "Sum", X, none, dimensions=0), X)
    assert_close(of.execute_legacy("reduce_same", "Sum", X, np.int32([1]), dimensions=0), [2, 2])
    assert np.asarray(of.execute_legacy("reduce_bool", "Any", X, none)).dtype == bool


def test_legacy_variance_is_corrected_by_default():
    assert_close(of.execute_legacy("summary_stats", "var", X), X.var(ddof=1))
    assert_close(of.execute_legacy("summary_stats", "std", X, bias_corrected=False), X.std())


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("manhattan", "cityblock"),
        ("euclidean", "euclidean"),
        ("cosinedistance", "cosine"),
        ("hammingdistance", "hamming"),
        ("dot", np.dot),
    ],
)
def test_all_distances_and_one_sub_array(name, metric):
    draw = Draw("float64")
    x, y = np.ceil(draw.positive(2, 4, 3)), np.ceil(draw.positive(5, 4))
    table = scipy.spatial.distance.cdist(x.transpose(0, 2, 1).reshape(6, 4), y, metric)
    assert_close(of.execute_legacy("reduce3", name, x, y, dimensions=1, all_distances=True), table)
    one = of.execute_legacy("reduce3", name, x, y[0], dimensions=1)
    assert_close(one, table[:, 0].reshape(2, 3))


def test_all_distances_in_blocks(monkeypatch):
    monkeypatch.setattr(distances, "_BLOCK", 20)
    x, y = Draw()(7, 3), Draw(seed=1)(2, 3)
    table = of.ops.euclidean(x, y, axis=1, all_distances=True)
    assert_close(table, scipy.spatial.distance.cdist(x, y))
    slope = jax.grad(lambda x: of.ops.euclidean(x, y, axis=1, all_distances=True).sum())(x)
    assert_close(slope, ((x[:, None] - y) / np.asarray(table)[..., None]).sum(1))


def test_sub_arrays_pair_up_in_order_whatever_the_shapes():
    x, y = Draw()(2, 4, 3), Draw(seed=1)(6, 4)
    expected = np.einsum("akb,abk->ab", x, y.reshape(2, 3, 4))
    assert_close(of.ops.reduce_dot(x, y, axis=1), expected)
    assert_close(of.ops.reduce_dot(x, y), x.ravel() @ y.ravel())


def test_equals_with_eps():
    x = np.float32([[0, 100, np.inf, np.inf], [0, np.nan, np.inf, 1]])
    y = np.float32([[0.05, 105, np.inf, 1], [0.2, np.nan, -np.inf, 1]])
    unequal = of.execute_legacy("reduce3", "EqualsWithEps", x, y, dimensions=1, extra=[0, 0, 0.1])
    assert_close(unequal, [1, 3])


def test_large_integers_compare_exactly():
    x = np.int64([2**60, 16777216])
    assert np.asarray(of.ops.hammingdistance(x, x + 1)) == 1
    assert np.asarray(of.ops.equals_with_eps(x, x + 1, epsilon=0)) == 2


def test_a_new_percentile_compiles_nothing():
    x = np.float32([5, -0.0, -np.inf, 2, 2, 0, -3])
    assert np.asarray(of.ops.percentile(x, 50)) == 0
    compiles = of.stats().compiles
    assert [np.asarray(of.ops.percentile(x, q)) for q in (0, 17, 84)] == [-np.inf, -3, 2]
    assert of.stats().compiles == compiles


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e30), ("f4", 1e-30), ("f8", 1e200), ("f8", 1e-200)]
)
def test_squares_that_overflow_or_vanish_spoil_no_result(dtype, scale):
    x, y = (np.array(rows, dtype) * scale for rows in ([[3, 4], [0, 0]], [[4, 3], [0, 1]]))
    results = {
        "norm": (of.ops.reduce_norm2(x, 1) / scale, [5, 0]),
        "deviation": (of.ops.reduce_stdev(x, 1) / scale, [0.5, 0]),
        "distance": (of.ops.euclidean(x, y, 1) / scale, [2**0.5, 1]),
        "cosine": (of.ops.cosinesimilarity(x[0], y[0]), 0.96),
        "standardized": (of.ops.standardize(x, 1), [[-1, 1], [0, 0]]),
    }
    for name, (actual, expected) in results.items():
        np.testing.assert_allclose(actual, expected, rtol=1e-6, err_msg=name)


def test_a_variance_is_finite_where_only_its_sum_of_squares_is_not():
    x = np.tile(np.float32([1e19, -1e19]), 50)
    assert of.ops.reduce_variance(x).item() == pytest.approx(1e38, rel=1e-5)
