from dataclasses import replace

import numpy as np

from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, RECORDS, Sample, record, record_backprop
from tests.support.windows import (
    channels_last,
    coordinates,
    gather,
    in_format,
    scatter,
    steps,
    windows,
)

CONV1D_FORMATS = difference(
    "`conv1d` with weights in the format OIW or OWI",
    nd4j="Refuses them, as it reshapes every format as if it were WIO.",
    ours="Takes them.",
)
CAUSAL_DEPTHWISE = difference(
    "`depthwise_conv2d` and `sconv2d` in the causal padding mode",
    nd4j="Does not pad before the input, so a result reads later positions.",
    ours="Pads as `conv2d` does.",
)
ONE_CHANNEL = difference(
    "`sconv2d` on one input channel",
    nd4j="Ignores the pointwise weights, though `sconv2d_bp` uses them.",
    ours="Applies them.",
)
INTEGER_IMAGES = difference(
    "Convolution of an input whose dtype is not that of the weights",
    nd4j="Declares that it may be, but has no kernel for it.",
    ours="Converts the input to the dtype of the weights.",
)
ODD_SIZES = difference(
    "`deconv2d_tf` to a size that the strides do not divide",
    nd4j="Refuses it, though TensorFlow and its own `conv2d_input_bp` take it.",
    ours="Takes every size from which `conv2d` gives the gradient's shape.",
)
difference(
    "`deconv3d_tf`",
    nd4j="Imports TensorFlow's `Conv3DBackpropInputV2` as this op, but has no kernel for it.",
    ours="Runs it.",
    ops="deconv3d_tf",
)
difference(
    "`im2col` of integers and booleans",
    nd4j="Has kernels only for floats.",
    ours="Takes every dtype.",
    ops="im2col",
    dtypes=("int32", "int64", "bool"),
)


def bank(weights, weights_format):
    """The kernel's shape, and the weights as [tap, in, out]."""
    order = [i for i, letter in enumerate(weights_format) if letter not in "IO"]
    weights = weights.transpose(*order, weights_format.index("I"), weights_format.index("O"))
    return weights.shape[:-2], weights.reshape(-1, *weights.shape[-2:])


def finish(y, bias, data_format):
    return in_format(y if bias is None else y + bias.ravel(), data_format)


def convolution(x, weights, *, bias, weights_format, kernel, **placement):
    kernel, weights = bank(weights, weights_format)
    y = np.einsum("...tc,tco->...o", windows(x, kernel=kernel, **placement), weights)
    return finish(y, bias, placement["data_format"])


def separable(x, weights, *, bias, weights_format, kernel, pointwise_weights=None, **placement):
    if pointwise_weights is not None and pointwise_weights.ndim < 4:
        pointwise_weights, bias = None, pointwise_weights
    kernel, weights = bank(weights, weights_format)
    y = np.einsum("...tc,tcm->...cm", windows(x, kernel=kernel, **placement), weights)
    y = y.reshape(*y.shape[:-2], weights[0].size)
    if pointwise_weights is not None:
        y = np.einsum("...c,tco->...o", y, bank(pointwise_weights, weights_format)[1])
    return finish(y, bias, placement["data_format"])


def pointwise(x, weights, bias, data_format, weights_format):
    y = np.einsum("...c,tco->...o", channels_last(x, data_format), bank(weights, weights_format)[1])
    return finish(y, bias, data_format)


def deconvolution(
    x,
    weights,
    strides,
    padding,
    dilation,
    padding_mode,
    data_format,
    weights_format,
    bias=None,
    shape=None,
):
    x, (kernel, weights) = channels_last(x, data_format), bank(weights, weights_format)
    counts = np.array(x.shape[1:-1])
    if shape:
        lengths = [size for size, letter in zip(shape, data_format, strict=True) if letter in "DHW"]
    elif padding_mode == "same":
        lengths = counts * strides
    else:
        lengths = (
            (counts - 1) * strides + np.subtract(kernel, 1) * dilation + 1 - 2 * np.array(padding)
        )
    axes = coordinates(lengths, kernel, strides, padding, dilation, padding_mode)
    y = scatter(np.einsum("...i,toi->...to", x, weights), lengths, axes)
    return finish(y, bias, data_format)


def samples_1d(draw):
    return [
        Sample([draw(draw.n, 2, 6), draw(3, 2, 2), draw(2)], steps([3], 2, 1)),
        Sample([draw(2, 5, 2), draw(2, 2, 3)], [*steps([2], 1, 0, 2, mode=2), 1]),
        Sample(
            [draw(1, 2, 5), draw(3, 2, 2)], [*steps([2], mode=1), 0, 1], nd4j_differs=CONV1D_FORMATS
        ),
    ]


def samples_2d(draw, bias=3):
    return [
        Sample(
            [draw(draw.n, 2, 4, 5), draw(2, 3, 2, 3), draw(bias)], steps([2, 3], [1, 2], [1, 0])
        ),
        Sample(
            [draw(1, 5, 4, 2), draw(3, 2, 2, 2)], [*steps([2, 2], [2, 1], 0, [1, 2], mode=1), 1, 1]
        ),
        Sample(
            [draw(1, 2, 6, 3), draw(3, 1, 1, 2), draw(1, bias)], [*steps([1, 1], 3, mode=1), 0, 2]
        ),
    ]


def causal(draw, **details):
    return Sample([draw(1, 2, 3, 3), draw(2, 2, 2, 1)], steps([2, 2], mode=2), **details)


def samples_3d(draw):
    return [
        Sample(
            [draw(draw.n, 2, 3, 2, 3), draw(2, 1, 2, 2, 2), draw(2)],
            steps([2, 1, 2], [1, 1, 2], [0, 0, 1]),
        ),
        Sample(
            [draw(1, 3, 2, 3, 1), draw(2, 2, 2, 1, 1)],
            [*steps([2, 2, 1], [2, 1, 1], 0, [1, 2, 1], mode=1), 1, 2],
        ),
    ]


def bad_filters(rank):
    def bad(draw):
        x, weights, iargs = draw(1, 2, *[3] * rank), draw(*[2] * rank, 2, 2), steps([2] * rank)
        return [
            Sample([x[0], weights], iargs, error=f"x: expected rank {rank + 2}"),
            Sample([x, weights[0]], iargs, error=f"weights: expected rank {rank + 2}"),
            Sample([x[:, :1], weights], iargs, error="weights: they take 2 channels"),
            Sample([x, weights], steps([3] * rank), error="does not have the kernel"),
            Sample([x, weights, draw(5)], iargs, error=r"bias: expected \d values"),
            Sample([x, weights], iargs[:-1], error="iargs: expected at least"),
        ]

    return bad


def samples_depthwise(draw):
    return [*samples_2d(draw, bias=6), causal(draw, nd4j_differs=CAUSAL_DEPTHWISE)]


def samples_separable(draw):
    x, weights = draw(1, 3, 3, 2), draw(2, 2, 2, 2)
    return [
        Sample([draw(draw.n, 2, 3, 4), weights, draw(1, 1, 4, 3), draw(3)], steps([2, 2], [1, 2])),
        Sample([x, weights, draw(3, 4, 1, 1)], [*steps([2, 2], mode=1), 1, 1]),
        Sample([x, weights, draw(4)], [*steps([2, 2]), 1]),
        Sample([x, weights], [*steps([2, 2]), 1, 2]),
        Sample(
            [draw(1, 1, 2, 2), draw(2, 2, 1, 2), draw(1, 1, 2, 2)],
            steps([2, 2]),
            nd4j_differs=ONE_CHANNEL,
        ),
    ]


def samples_separable_bp(draw):
    forward = RECORDS["sconv2d"]
    return [
        replace(
            s,
            inputs=[s.inputs[0], draw(*forward.expected(s)[0].shape), *s.inputs[1:]],
            nd4j_differs=None,
        )
        for s in samples_separable(draw)
    ]


def samples_pointwise(draw):
    return [
        Sample([draw(draw.n, 2, 3, 2), draw(1, 1, 2, 3), draw(3)]),
        Sample([draw(1, 2, 2, 3), draw(2, 3, 1, 1)], [1, 1]),
        Sample([draw.ints(1, 2, 2, 2), draw(1, 1, 2, 2)], nd4j_differs=INTEGER_IMAGES),
    ]


def samples_deconv2d(draw):
    return [
        Sample([draw(draw.n, 2, 3, 2), draw(2, 3, 3, 2), draw(3)], steps([2, 3], 2, [1, 0])),
        Sample(
            [draw(1, 2, 3, 2), draw(2, 1, 3, 2)], [*steps([3, 2], [2, 1], 0, [1, 2], mode=1), 1, 1]
        ),
        Sample([draw(1, 2, 2, 2), draw(2, 1, 1, 3)], [*steps([1, 1], 3, mode=1), 0, 2]),
    ]


def samples_deconv3d(draw):
    return [
        Sample(
            [draw(draw.n, 2, 2, 1, 2), draw(2, 2, 1, 3, 2), draw(3)],
            steps([2, 2, 1], [2, 1, 1], [1, 0, 0]),
        ),
        Sample(
            [draw(1, 2, 2, 2, 2), draw(2, 1, 3, 1, 2)], [*steps([3, 1, 2], [2, 1, 1], mode=1), 1, 1]
        ),
    ]


def to_shape(uneven=None):
    def samples(draw):
        n, weights = draw.n, draw(2, 3, 2, 3)
        return [
            Sample([np.array([n, 2, 4, 5]), weights, draw(n, 3, 2, 3)], steps([2, 3], [2, 1])),
            Sample(
                [np.array([1, 3, 5, 2]), weights, draw(1, 2, 3, 3)],
                [*steps([2, 3], 2, mode=1), 1],
                nd4j_differs=uneven,
            ),
        ]

    return samples


def bad_shapes(draw):
    weights, x, iargs = draw(2, 2, 1, 1), draw(1, 1, 2, 2), steps([2, 2])
    return [
        Sample(
            [np.array([1, 1, 4, 4]), weights, x], iargs, error=r"x: expected shape \(1, 1, 3, 3\)"
        ),
        Sample([np.array([1, 3, 3]), weights, x], iargs, error="shape: expected rank 4"),
    ]


def samples_deconv3d_tf(draw):
    shape, iargs = np.array([draw.n, 3, 2, 2, 1]), [*steps([2, 1, 2], [2, 1, 1], mode=1), 1]
    return [Sample([shape, draw(2, 1, 2, 1, 2), draw(draw.n, 2, 2, 2, 2)], iargs)]


def transposed_to_shape(weights, x, *, kernel, **parameters):
    return deconvolution(x, weights, **parameters)


record("conv1d", convolution, samples_1d, bad=bad_filters(1))
record("conv2d", convolution, lambda draw: [*samples_2d(draw), causal(draw)], bad=bad_filters(2))
record("conv3dnew", convolution, samples_3d, bad=bad_filters(3))
record("depthwise_conv2d", separable, samples_depthwise, bad=bad_filters(2))
record("sconv2d", separable, samples_separable, bad=bad_filters(2))
record(
    "pointwise_conv2d",
    pointwise,
    samples_pointwise,
    bad=lambda draw: [
        Sample([draw(1, 1, 2, 2), draw(2, 2, 1, 1)], error="does not have the kernel")
    ],
)
record("deconv2d", deconvolution, samples_deconv2d, bad=bad_filters(2))
record("deconv3d", deconvolution, samples_deconv3d, bad=bad_filters(3))
record("deconv2d_tf", transposed_to_shape, to_shape(ODD_SIZES), bad=bad_shapes)
record("conv2d_input_bp", transposed_to_shape, to_shape(), bad=bad_shapes)
record("deconv3d_tf", transposed_to_shape, samples_deconv3d_tf)

for forward in ("conv1d", "conv2d", "conv3dnew", "deconv2d", "deconv3d", "depthwise_conv2d"):
    record_backprop(f"{forward}_bp")
record_backprop("sconv2d_bp", samples=samples_separable_bp)


def im2col(x, kernel, strides, padding, dilation, padding_mode, fill):
    counts = -(-np.array(x.shape[2:]) // strides) if padding_mode == "same" else []
    axes = coordinates(x.shape[2:], kernel, strides, padding, dilation, "valid", list(counts))
    columns = gather(channels_last(x, "NCHW"), axes, fill).transpose(0, 4, 3, 1, 2)
    return columns.reshape(*x.shape[:2], *kernel, *columns.shape[3:])


def col2im(x, size, strides, padding, dilation):
    batch, channels, height, width, *counts = x.shape
    axes = coordinates(size, (height, width), strides, padding, dilation, "valid", counts)
    columns = x.reshape(batch, channels, height * width, *counts).transpose(0, 3, 4, 2, 1)
    return in_format(scatter(columns, size, axes), "NCHW")


def samples_im2col(draw):
    return [
        Sample([draw(draw.n, 2, 4, 3)], steps([2, 2], [2, 1], [1, 0], [1, 2])),
        Sample([draw(1, 1, 3, 4)], steps([3, 2], [1, 2], [1, 0], mode=1), [7.0]),
    ]


record(
    "im2col",
    im2col,
    samples_im2col,
    dtypes=ALL_DTYPES,
    bad=lambda draw: [Sample([draw(3, 3)], steps([2, 2]), error="x: expected rank 4")],
)
record_backprop("im2col_bp")
record(
    "col2im",
    col2im,
    lambda draw: [Sample([draw(draw.n, 2, 2, 3, 3, 2)], [1, 2, 0, 1, 5, 4, 2, 1, 0])],
    bad=lambda draw: [
        Sample([draw(1, 1, 2, 2)], [1, 1, 0, 0, 3, 3, 1, 1, 0], error="x: expected rank 6")
    ],
)


def dilation2d(x, weights, strides, dilation, padding_mode):
    placement = {"strides": strides[1:3], "dilation": dilation[1:3], "padding_mode": padding_mode}
    seen = windows(x, kernel=weights.shape[:2], fill=-np.inf, **placement)
    return np.max(seen + weights.reshape(-1, weights.shape[2]), -2)


def samples_dilation(draw):
    rates, strides = np.array([1, 2, 1, 1], np.int32), np.array([1, 1, 2, 1], np.int32)
    return [
        Sample([draw(draw.n, 4, 5, 2), draw(2, 3, 2)], [1, 1, 1, 1, 1, 1, 2, 2, 1]),
        Sample([draw(1, 5, 4, 2), draw(2, 2, 2), rates, strides], [0]),
    ]


def bad_dilation(draw):
    x, iargs = draw(1, 3, 3, 2), [0, *[1] * 8]
    return [
        Sample([x, draw(2, 2, 1)], iargs, error="weights: .* does not have the channels"),
        Sample([x, draw(4, 2, 2)], iargs, error="does not fit"),
        Sample([x, draw(2, 2, 2)], [0], error="two inputs or as eight iargs"),
    ]


record("dilation2d", dilation2d, samples_dilation, bad=bad_dilation)


def upsampling(x, factors, data_format):
    block = np.ones((1, *factors, 1))
    return in_format(np.kron(channels_last(x, data_format), block), data_format)


def block_sums(x, gradient, data_format):
    x, total = channels_last(x, data_format), channels_last(gradient, data_format)
    for axis in range(1, x.ndim - 1):
        starts = np.arange(0, total.shape[axis], total.shape[axis] // x.shape[axis])
        total = np.add.reduceat(total, starts, axis)
    return in_format(total, data_format)


def record_upsampling(factors):
    name, image = f"upsampling{len(factors)}d", (2, 3, 2)[: len(factors)]
    larger = np.multiply(image, factors)

    def forward(draw):
        return [
            Sample([draw(draw.n, *image, 2)], factors),
            Sample([draw(1, 2, *image)], [*factors, 1]),
        ]

    def backward(draw):
        return [
            Sample([draw(draw.n, *image, 2), draw(draw.n, *larger, 2)]),
            Sample([draw(1, 2, *image), draw(1, 2, *larger)], [1]),
        ]

    def flat(draw):
        return [Sample([draw(2, 2), draw(2, 2)], factors, error="expected rank")]

    record(name, upsampling, forward, bad=flat)
    record(f"{name}_bp", block_sums, backward, bad=lambda draw: [replace(flat(draw)[0], iargs=[])])


record_upsampling([2, 3])
record_upsampling([2, 1, 3])
