"""PyTorch's form of each op that it has. As with a record's reference, arguments go by name."""

import torch
import torch.nn.functional as F


def _plain(function):
    return lambda *arrays: function(*arrays)


def _reduction(function):
    return lambda x, axis, keepdims: function(x, axis or tuple(range(x.ndim)), keepdim=keepdims)


def _search(function):
    return lambda x, axis: function(x, axis[0] if axis else None)


def _norm(order):
    return lambda x, axis, keepdims: torch.linalg.vector_norm(x, order, axis or None, keepdims)


def _spread(function):
    return lambda x, axis, keepdims, bias_corrected: function(
        x, axis or None, correction=int(bias_corrected), keepdim=keepdims
    )


def _convolution(function, groups=lambda x: 1):
    def convolve(x, weights, bias, strides, padding, dilation):
        kernel = weights.reshape(*weights.shape[:-2], weights.shape[-2] // groups(x), -1)
        kernel = kernel.movedim((-1, -2), (0, 1))
        return function(x, kernel, bias, strides, padding, dilation=dilation, groups=groups(x))

    return convolve


def _pooling(function, **options):
    return lambda x, kernel, strides, padding: function(x, kernel, strides, padding, **options)


def _resize(mode):
    return lambda x, size: F.interpolate(x.movedim(3, 1), size, mode=mode).movedim(1, 3)


_SAME_NAME = (
    "abs sign neg square ceil sqrt rsqrt exp expm1 log sin cos tan asin acos atan sinh cosh asinh "
    "acosh atanh erf erfc isinf isnan isfinite sigmoid tanh relu add subtract multiply divide "
    "maximum minimum less less_equal greater greater_equal fmod lgamma digamma igamma igammac "
    "bitwise_and bitwise_or bitwise_xor matmul"
)
_RENAMED = {
    **{name: getattr(F, name) for name in ("elu", "selu", "softplus", "softsign", "mish", "relu6")},
    "logsigmoid": F.logsigmoid,
    "hardtanh": F.hardtanh,
    "swish": F.silu,
    "Floor": torch.floor,
    "rint": torch.round,
    "Log1p": torch.log1p,
    "Reciprocal": torch.reciprocal,
    "Pow": torch.pow,
    "tf_atan2": torch.atan2,
    "floormod": torch.remainder,
    "equals": torch.eq,
    "not_equals": torch.ne,
    "select": torch.where,
    "zeta": torch.special.zeta,
    "cholesky": torch.linalg.cholesky,
    "matrix_inverse": torch.linalg.inv,
    "matrix_determinant": torch.linalg.det,
    "logdet": torch.logdet,
    "solve": torch.linalg.solve,
    "qr": torch.linalg.qr,
}
FORMS = {
    **{name: _plain(getattr(torch, name)) for name in _SAME_NAME.split()},
    **{name: _plain(function) for name, function in _RENAMED.items()},
    "reduce_sum": _reduction(torch.sum),
    "reduce_mean": _reduction(torch.mean),
    "reduce_max": _reduction(torch.amax),
    "reduce_min": _reduction(torch.amin),
    "reduce_logsumexp": _reduction(torch.logsumexp),
    "reduce_norm1": _norm(1),
    "reduce_norm2": _norm(2),
    "reduce_norm_max": _norm(torch.inf),
    "reduce_variance": _spread(torch.var),
    "reduce_stdev": _spread(torch.std),
    "argmax": _search(torch.argmax),
    "argmin": _search(torch.argmin),
    "softmax": lambda x, axis: torch.softmax(x, axis),
    "log_softmax": lambda x, axis: torch.log_softmax(x, axis),
    "cumsum": lambda x, axis: torch.cumsum(x, axis[0]),
    "cumprod": lambda x, axis: torch.cumprod(x, axis[0]),
    "top_k": lambda x, k: tuple(torch.topk(x, k)),
    "nth_element": lambda x, n: torch.kthvalue(x, int(n) + 1).values,
    "clipbyvalue": lambda x, low, high: torch.clamp(x, low, high),
    "concat": lambda *arrays, axis: torch.cat(arrays, axis),
    "stack": lambda *arrays, axis: torch.stack(arrays, axis),
    "permute": lambda x, axes: x.permute(axes).contiguous(),
    "transpose": lambda x: x.permute(*reversed(range(x.ndim))).contiguous(),
    "reverse": lambda x, axis: torch.flip(x, axis),
    "tile": lambda x, repeats: torch.tile(x, repeats),
    "gather": lambda x, indices: x[indices],
    "embedding_lookup": lambda table, ids: F.embedding(ids, table),
    "scatter_add": lambda x, indices, updates: x.index_add(0, indices, updates),
    "random_shuffle": lambda x: x[torch.randperm(len(x))],
    "layer_norm": lambda x, gain, bias: F.layer_norm(x, gain.shape, gain, bias, eps=0.0),
    "batchnorm": lambda x, mean, variance, gamma, beta, epsilon: F.batch_norm(
        x, mean, variance, gamma, beta, eps=epsilon
    ),
    "conv1d": _convolution(F.conv1d),
    "conv2d": _convolution(F.conv2d),
    "conv3dnew": _convolution(F.conv3d),
    "deconv2d": _convolution(F.conv_transpose2d),
    "deconv3d": _convolution(F.conv_transpose3d),
    "depthwise_conv2d": _convolution(F.conv2d, lambda x: x.shape[1]),
    "maxpool2d": _pooling(F.max_pool2d),
    "maxpool3dnew": _pooling(F.max_pool3d),
    "avgpool2d": _pooling(F.avg_pool2d, count_include_pad=False),
    "avgpool3dnew": _pooling(F.avg_pool3d, count_include_pad=False),
    "resize_nearest_neighbor": _resize("nearest"),
    "triangular_solve": lambda a, b, lower: torch.linalg.solve_triangular(a, b, upper=not lower),
}
