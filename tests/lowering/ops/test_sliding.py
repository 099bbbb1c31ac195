"""What is particular to convolution and pooling."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from tests.records import RECORDS
from tests.support.records import Draw, Sample
from tests.support.tolerances import assert_close
from tests.support.windows import coordinates, scatter, steps, windows


def lowered(function, *arrays, platform="cpu"):
    return jax.export.export(jax.jit(function), platforms=[platform])(*arrays).mlir_module()


def test_same_padding_goes_after_the_edge():
    x = np.array([[[[1, 10], [2, 20]], [[3, 30], [4, 40]]]], np.float32)
    y = of.ops.depthwise_conv2d(x, np.ones((2, 2, 2, 1)), padding_mode="same", data_format="NHWC")
    assert np.asarray(y).tolist() == [[[[10, 100], [6, 60]], [[7, 70], [4, 40]]]]


def test_one_value_serves_every_axis():
    x = np.arange(16.0).reshape(1, 1, 4, 4)
    assert np.asarray(of.ops.maxpool2d(x, 2)).tolist() == [[[[5, 7], [13, 15]]]]
    assert of.ops.conv2d(x, np.ones((3, 3, 1, 5)), strides=2, padding=1).shape == (1, 5, 2, 2)


@pytest.mark.parametrize(
    ("parameters", "error"),
    [
        ({"strides": 0}, "strides: expected at least 1"),
        ({"strides": (1, 1, 1)}, "strides: expected 1 or 2 values"),
        ({"padding": -1}, "padding: expected at least 0"),
        ({"dilation": 5}, "a window of 6 does not fit"),
    ],
)
def test_bad_placement(parameters, error):
    with pytest.raises(of.OpError, match=error):
        of.ops.conv2d(np.ones((1, 1, 3, 3)), np.ones((2, 2, 1, 1)), **parameters)


@pytest.mark.parametrize(("stride", "expected"), [(1, []), (2, [6.0])])
def test_a_window_one_longer_than_its_input(stride, expected):
    """ND4J's count of windows rounds towards zero."""
    y = of.ops.conv1d([[[1.0, 2.0, 3.0]]], np.ones((4, 1, 1), np.float32), strides=stride)
    assert np.asarray(y).tolist() == [[expected]]


def test_half_precision_accumulates_in_float32():
    x = np.ones((1, 2, 64, 64), np.float16)
    assert np.all(np.asarray(of.ops.avgpool2d(x * 60000, (8, 8))) == 60000)
    assert np.all(np.asarray(of.ops.depthwise_conv2d(x, np.ones((64, 64, 2, 1), x.dtype))) == 4096)


@pytest.mark.parametrize(("kernel", "stride"), [(2, 2), (3, 1), (9, 9), (9, 1), (72, 1)])
def test_max_pool_keeps_nan_and_gives_ties_to_the_first(kernel, stride):
    draw = Draw()
    x = draw.ints(2, 72, 72, 1, high=3).astype(np.float32)
    x[0, 40, 41], x[0, -1, -1], x[1, :12, :12] = np.nan, np.nan, -np.inf
    shared = {"strides": (stride,) * 2, "dilation": (1, 1), "padding_mode": "valid"}
    placement = {"kernel": (kernel,) * 2, "padding": (0, 0), **shared}
    seen = windows(x, **placement)
    y, backward = jax.vjp(lambda x: of.ops.maxpool2d(x, data_format="NHWC", **placement), x)
    assert_close(y, seen.max(-2))
    gradient = draw(*y.shape)
    first = np.arange(kernel**2)[:, None] == seen.argmax(-2, keepdims=True)
    expected = scatter(first * gradient[..., None, :], (72, 72), coordinates((72, 72), **placement))
    assert_close(backward(gradient)[0], expected)


def test_padding_never_takes_a_gradient_from_the_image():
    x, gradient = np.full((1, 1, 1, 1), -np.inf), np.ones((1, 1, 2, 2))
    assert of.ops.maxpool2d_bp(x, gradient, 2, strides=1, padding=1).item() == 4


def test_a_window_of_mere_padding():
    x = np.full((1, 1, 1, 1), 5, np.float32)
    values, positions = of.ops.max_pool_with_argmax(x, 1, padding=(0, 1))
    assert np.asarray(values).ravel().tolist() == [np.finfo("f").min, 5, np.finfo("f").min]
    assert np.asarray(positions).ravel().tolist() == [-1, 0, -1]


def test_a_pooling_gradient_decides_the_number_of_windows():
    x, gradient = np.zeros((1, 1, 1, 3)), np.array([[[[2.0, 5.0]]]])
    (result,) = of.execute("avgpool2d_bp", [x, gradient], [*steps([1, 2], 2), 0])
    assert np.asarray(result).ravel().tolist() == [1, 1, 5]


def test_p_norm_neither_overflows_nor_divides_by_zero():
    x = np.array([[[[3e30, 4e30, 0, 0]]]], np.float32)
    assert_close(of.ops.pnormpool2d(x, (1, 2)), [[[[5e30, 0]]]])
    assert_close(of.ops.pnormpool2d_bp(x, np.ones((1, 1, 1, 2)), (1, 2)), [[[[0.6, 0.8, 0, 0]]]])


@pytest.mark.parametrize(
    ("name", "shapes", "iargs"),
    [
        ("depthwise_conv2d", [(1, 2, 12, 11), (9, 8, 2, 2)], steps([9, 8], [2, 1], mode=1)),
        ("depthwise_conv2d_bp", [(1, 1, 10, 9), (9, 8, 1, 1), (1, 1, 2, 2)], steps([9, 8])),
        ("dilation2d", [(1, 12, 11, 2), (9, 8, 2)], [1, 1, 1, 1, 1, 1, 2, 1, 1]),
        ("im2col", [(1, 1, 2, 80)], steps([1, 70], 3, [0, 2])),
        ("avgpool2d_bp", [(1, 1, 10, 10), (1, 1, 2, 2)], [*steps([9, 9], 9, mode=1), 0]),
    ],
)
def test_windows_too_large_to_unroll(name, shapes, iargs):
    sample = Sample([Draw(seed=seed)(*shape) for seed, shape in enumerate(shapes)], iargs)
    for got, wanted in zip(sample.execute(name), RECORDS[name].expected(sample), strict=True):
        assert_close(got, wanted)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: of.ops.maxpool2d(x, k, strides=1),
        lambda x, k: of.ops.avgpool2d(x, k, strides=1),
        lambda x, k: of.ops.pnormpool2d(x, k, strides=1),
        lambda x, k: of.ops.depthwise_conv2d(x, jnp.ones((k, k, 1, 1))),
    ],
)
def test_the_program_does_not_grow_with_a_large_window(function):
    def length(kernel):
        gradient = jax.grad(lambda x: function(x, kernel).sum())
        return lowered(gradient, jnp.ones((1, 1, 50, 50))).count("stablehlo.")

    assert length(40) <= length(10) + 10


@pytest.mark.parametrize(
    ("name", "weights"), [("depthwise_conv2d", (3, 2, 2, 3)), ("deconv2d", (3, 2, 4, 2))]
)
def test_the_portable_form_agrees_with_the_cpu_form(name, weights, monkeypatch):
    def function(x, weights):
        return getattr(of.ops, name)(
            x, weights, strides=(2, 1), dilation=(1, 2), padding_mode="same"
        )

    arrays = Draw()(2, 2, 5, 4), Draw(seed=1)(*weights)
    assert "stablehlo.convolution" not in lowered(function, *arrays)
    for platform in ("cuda", "tpu"):
        assert "stablehlo.convolution" in lowered(function, *arrays, platform=platform)
    expected = np.asarray(function(*arrays))
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *args, cpu, default: default(*args))
    jax.clear_caches()
    assert "stablehlo.convolution" in lowered(function, *arrays)
    assert_close(jax.jit(function)(*arrays), expected)
    jax.clear_caches()
