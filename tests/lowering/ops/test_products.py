"""Matrix products: what they add to a given output, and their dtypes."""

import jax
import numpy as np

import opfuse as of
from tests.support.tolerances import assert_close

A = np.float32([[1, 2], [3, 4]])


def test_beta_scales_the_given_output():
    z = of.array(np.ones_like(A))
    of.execute("matmul", [A, A], targs=[2, 3], outputs=[z])
    assert_close(z, 2 * A @ A + 3)
    assert_close(of.ops.matmul(A, A, beta=3, addend=A), A @ A + 3 * A)


def test_a_beta_of_zero_keeps_out_what_the_output_held():
    z = of.array(A * np.nan)
    of.execute("matmul", [A, A], targs=[1, 0], outputs=[z])
    assert_close(z, A @ A)


def test_a_plain_product_is_not_scaled():
    assert "multiply" not in jax.jit(of.ops.matmul).lower(A, A).as_text()


def test_writing_through_a_strided_view():
    z = of.array(np.zeros((3, 2)))
    of.ops.matmul(np.float64([[1, 2], [3, 4], [5, 6]]), np.float64([1, 10]), out=z.T[0])
    assert_close(z.T, [[21, 43, 65], [0, 0, 0]])


def test_the_output_may_be_an_operand():
    a = of.array(A)
    of.execute("matmul", [a, a], targs=[1, 1], outputs=[a])
    assert_close(a, A @ A + A)


def test_half_precision_accumulates_in_single():
    ones = np.ones(5000, np.float16)
    assert np.asarray(of.ops.matmul(ones * 100, ones, alpha=0.01)) == 5000
    assert np.asarray(of.ops.tensormmul(ones, ones)) == 5000


def test_mixed_dtypes_are_promoted():
    assert np.asarray(of.ops.matmul(A, A.astype(np.float64))).dtype == np.float64
    assert np.asarray(of.ops.matmul(A.astype(np.int64), A)).dtype == np.float32


def test_an_empty_inner_axis_gives_zeros():
    assert_close(of.ops.matmul(np.ones((2, 0)), np.ones((0, 3))), np.zeros((2, 3)))


def test_batched_betas_scale_the_given_outputs():
    outputs = [of.array(A), of.array(A * np.nan)]
    inputs = [np.float32([1, 2]), np.float32([3, 0]), A, A.T, A, A]
    of.execute("batched_gemm", inputs, [112, 112, *[2] * 7], outputs=outputs)
    assert_close(outputs[0], A @ A + 3 * A)
    assert_close(outputs[1], 2 * A.T @ A)
