"""Networks, each written once against the layers that every peer provides as `nn`.

`w(name, *shape)` gives a weight. Images are NCHW, and kernels are height, width, in, out.
"""


def mlp(nn, w, x):
    return nn.softmax(nn.dense(nn.relu(nn.dense(x, w("w0"), w("b0"))), w("w1"), w("b1")))


def lenet(nn, w, x):
    x = nn.max_pool(nn.relu(nn.conv(x.reshape(-1, 1, 28, 28), w("w0"), w("b0"))))
    x = nn.max_pool(nn.relu(nn.conv(x, w("w2"), w("b2"))))
    x = nn.relu(nn.dense(x.reshape(-1, 800), w("w4"), w("b4")))
    return nn.softmax(nn.dense(x, w("w5"), w("b5")))


def peephole_lstm(nn, w, x):
    """The file has one time step, and its stored states have ten equal rows."""
    h, c = w("yLast")[:1], w("cLast")[:1]
    peep_in, peep_forget, peep_out = (w("inputPeepholeWeights")[k : k + 7] for k in (0, 7, 14))
    z = nn.dense(x[:, 0], w("weights"), w("bias")) + h @ w("rWeights")
    z_in, z_forget, z_cell, z_out = (z[:, k : k + 7] for k in (0, 7, 14, 21))
    kept = nn.sigmoid(z_forget + c * peep_forget) * c
    c = kept + nn.sigmoid(z_in + c * peep_in) * nn.tanh(z_cell)
    h = nn.sigmoid(z_out + c * peep_out) * nn.tanh(c)
    return nn.softmax(nn.dense(h, w("w1"), w("b1")))


def _linear(nn, w, x, name, inputs, outputs):
    return nn.dense(x, w(f"{name}.w", inputs, outputs), w(f"{name}.b", outputs))


def _conv(nn, w, x, name, size, inputs, outputs, stride=1):
    kernel, bias = w(f"{name}.w", size, size, inputs, outputs), w(f"{name}.b", outputs)
    return nn.conv(x, kernel, bias, stride, size // 2)


def resnet(nn, w, x):
    """Three stages of two residual blocks, with batch norm folded into the biases."""
    x, width = nn.relu(_conv(nn, w, x, "stem", 3, 3, 32)), 32
    for block, wider in enumerate((32, 32, 64, 64, 128, 128)):
        stride = wider // width
        y = nn.relu(_conv(nn, w, x, f"{block}.first", 3, width, wider, stride))
        y = _conv(nn, w, y, f"{block}.second", 3, wider, wider)
        skip = x if stride == 1 else _conv(nn, w, x, f"{block}.skip", 1, width, wider, stride)
        x, width = nn.relu(y + skip), wider
    return nn.softmax(_linear(nn, w, nn.mean(x, (2, 3)), "head", width, 10))


def mobilenet(nn, w, x):
    """Five depthwise separable blocks."""
    x, width = nn.relu(_conv(nn, w, x, "stem", 3, 3, 32, 2)), 32
    for block, (wider, stride) in enumerate(((64, 1), (128, 2), (128, 1), (256, 2), (256, 1))):
        kernel, bias = w(f"{block}.depthwise", 3, 3, width, 1), w(f"{block}.b", width)
        x = nn.relu(nn.depthwise(x, kernel, bias, stride))
        x, width = nn.relu(_conv(nn, w, x, f"{block}.mix", 1, width, wider)), wider
    return nn.softmax(_linear(nn, w, nn.mean(x, (2, 3)), "head", width, 10))


def transformer(nn, w, x, length=64, width=128, heads=4):
    """Two encoder layers."""
    x = x.reshape(-1, width)
    for layer in range(2):
        q, k, v = (
            _linear(nn, w, x, f"{layer}.{name}", width, width).reshape(
                -1, length, heads, width // heads
            )
            for name in "qkv"
        )
        attended = nn.attention(q, k, v, (width // heads) ** -0.5).reshape(-1, width)
        x = x + _linear(nn, w, attended, f"{layer}.o", width, width)
        x = nn.layer_norm(x, w(f"{layer}.gain1", width), w(f"{layer}.shift1", width))
        hidden = nn.swish(_linear(nn, w, x, f"{layer}.up", width, 4 * width))
        x = x + _linear(nn, w, hidden, f"{layer}.down", 4 * width, width)
        x = nn.layer_norm(x, w(f"{layer}.gain2", width), w(f"{layer}.shift2", width))
    return nn.softmax(
        _linear(nn, w, nn.mean(x.reshape(-1, length, width), (1,)), "head", width, 10)
    )


def loop(nn, w, x):
    """A thousand passes of one small layer."""
    weights, bias = w("w", 32, 32), w("b", 32)
    return nn.repeat(1000, lambda y: nn.tanh(nn.dense(y, weights, bias) * 0.5 + x), x)
