"""Convolutions of seeded shapes, in every form that float32 takes, against float64's one form."""

import numpy as np
import pytest

import opfuse as of
from opfuse_lowering.ops.sliding import dense

NAMES = {
    "conv1d": 1,
    "conv2d": 2,
    "conv3dnew": 3,
    "deconv2d": 2,
    "deconv3d": 3,
    "depthwise_conv2d": 2,
}


def drawn_call(name, seed):
    rng, rank = np.random.default_rng(seed), NAMES[name]
    kernel, strides = rng.integers(1, 5, rank), rng.integers(1, 3, rank)
    dilation = rng.integers(1, 3, rank) if seed % 3 == 0 else np.ones(rank, int)
    if seed % 4 == 1:
        kernel, strides = np.full(rank, rng.choice([2, 4])), np.full(rank, 2)
    is_transposed = name.startswith("deconv")
    padding = rng.integers(0, (kernel + 1) // 2 if is_transposed else 3, rank)
    sizes = rng.integers(1, 7, rank) + (0 if is_transposed else (kernel - 1) * dilation)
    inner, outer = rng.choice([1, 3, 4, 31, 32]), 2 if name.startswith("depth") else 5
    channels, is_last = outer if is_transposed else inner, int(rng.integers(2))
    shape = [*sizes, channels] if is_last else [channels, *sizes]
    batch = -(-dense.MIN_TRANSPOSED_SIZE // np.prod(shape)) if is_transposed else 0
    batch = batch or -(-dense.MIN_SIZE // np.prod(shape))
    inputs = [rng.normal(size=(batch, *shape)), rng.normal(size=(*kernel, inner, outer))]
    return inputs, np.r_[kernel, strides, padding, dilation, seed % 2, is_last].tolist()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(2, 14))]
)
def test_value_and_gradients(name, seed):
    inputs, iargs = drawn_call(name, seed)
    (y,) = of.execute(name, inputs, iargs)
    gradient = np.random.default_rng(0).normal(size=y.shape)
    for op, arrays in ((name, inputs), (f"{name}_bp", [*inputs, gradient])):
        narrow = of.execute(op, [x.astype(np.float32) for x in arrays], iargs)
        for actual, expected in zip(narrow, of.execute(op, arrays, iargs), strict=True):
            scale = np.abs(np.asarray(expected)).max()
            np.testing.assert_allclose(actual, expected, atol=2e-5 * scale)


def test_a_nan_weight_reaches_only_the_pixels_that_it_multiplies():
    x = np.ones((dense.MIN_TRANSPOSED_SIZE // 64, 4, 4, 4), np.float32)
    weights = np.ones((3, 3, 4, 4), np.float32)
    weights[0, 0] = np.nan
    y = np.asarray(of.ops.deconv2d(x, weights, strides=(2, 2)))
    expected = np.zeros((9, 9), bool)
    expected[:8:2, :8:2] = True
    np.testing.assert_array_equal(np.isnan(y[0, 0]), expected)


@pytest.mark.needs("kernel counts")
def test_the_form_for_nan_weights_stays_in_its_loop():
    x = of.ones((dense.MIN_TRANSPOSED_SIZE // 256, 4, 4, 4, 4), "float32")
    hlo = of.explain(of.ops.deconv3d, x, of.ones((3, 3, 3, 4, 4), "float32")).hlo
    assert "while/body" in hlo
    assert "while/body" not in hlo[hlo.index("ENTRY") :]
