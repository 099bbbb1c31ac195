"""PyTorch, eager and under `torch.compile`."""

import torch
import torch.nn.functional as F

from bench.peers.expressions import chain_function
from bench.timing import contender
from bench.workloads.architectures import loop
from bench.workloads.networks import LEARNING_RATE
from opfuse.compiler.placement import default_device

_OURS = default_device()
DEVICE = torch.device(f"cuda:{_OURS.local_hardware_id}" if _OURS.platform == "gpu" else "cpu")
torch.backends.cudnn.allow_tf32 = False  # opfuse convolves in full precision


def _finished(function, *arguments):
    def on_gpu():
        result = function(*arguments)
        torch.cuda.synchronize(DEVICE)
        return result

    return on_gpu if DEVICE.type == "cuda" else lambda: function(*arguments)


def _read(tensor):
    return tensor.detach().cpu().numpy().copy()


def _method(op, operand, overwrites):
    name = "clamp_min" if op == "maximum" else op
    return f"x.{name}{'_' * overwrites}({'' if operand is None else operand})"


def _forms(function):
    torch.compiler.reset()
    return {"PyTorch": function, "torch.compile": torch.compile(function, dynamic=False)}


def chain(work):
    if work.panic:
        return
    for name, function in _forms(chain_function(work, torch, _method, True, "amax")).items():
        x, y = (torch.tensor(array, device=DEVICE) for array in work.inputs())
        yield contender(name, _finished(function, x, y), _read)


def program(work, inputs):
    arrays = [torch.tensor(array, device=DEVICE) for array in inputs]
    yield contender("PyTorch", _finished(work.function, torch, *arrays), _read)


class Layers:
    swish = staticmethod(F.silu)
    relu, sigmoid, tanh = map(staticmethod, (torch.relu, torch.sigmoid, torch.tanh))

    @staticmethod
    def softmax(x):
        return torch.softmax(x, -1)

    @staticmethod
    def dense(x, weights, bias):
        return F.linear(x, weights.T, bias)

    @staticmethod
    def conv(x, kernel, bias, stride=1, padding=0):
        return F.conv2d(x, kernel, bias, stride, padding)

    @staticmethod
    def depthwise(x, kernel, bias, stride):
        return F.conv2d(x, kernel.transpose(0, 1), bias, stride, 1, groups=x.shape[1])

    @staticmethod
    def max_pool(x):
        return F.max_pool2d(x, 2)

    @staticmethod
    def mean(x, axes):
        return x.mean(axes)

    @staticmethod
    def layer_norm(x, gain, shift):
        return F.layer_norm(x, gain.shape, gain, shift, eps=0.0)

    @staticmethod
    def attention(q, k, v, scale):
        heads = (x.transpose(1, 2) for x in (q, k, v))
        return F.scaled_dot_product_attention(*heads, scale=scale).transpose(1, 2)

    @staticmethod
    def repeat(count, body, x):
        for _ in range(count):
            x = body(x)
        return x


def _parameter(array):
    """Kernels are stored in PyTorch's own order, channels last, so that no call rearranges them."""
    tensor = torch.tensor(array, device=DEVICE)
    if tensor.ndim == 4:
        return tensor.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return tensor


def _tensor(array):
    return torch.from_numpy(array) if DEVICE.type == "cpu" else torch.from_numpy(array).to(DEVICE)


def _forward(work):
    weights = {name: _parameter(array) for name, array in work.weights().items()}
    return weights, lambda x: work.forward(Layers, lambda name, *shape: weights[name], x)


def network(work):
    if work.panic:
        return
    x, forms = work.feeds()["in"], _forms(_forward(work)[1])
    if work.forward is loop:
        del forms["torch.compile"]  # it unrolls every pass, and compiles for minutes
    for name, forward in forms.items():
        yield contender(name, lambda f=forward: f(_tensor(x)).numpy(force=True))


def training(work):
    if work.panic:
        return
    for name in ("PyTorch", "torch.compile"):
        yield _trainer(work, name)


def _trainer(work, name):
    (weights, forward), feeds = _forward(work), work.feeds()
    optimizer = torch.optim.SGD(
        [w.requires_grad_() for w in weights.values()], LEARNING_RATE, fused=True
    )
    loss = _forms(lambda x, label: F.binary_cross_entropy(forward(x), label))[name]

    def step():
        optimizer.zero_grad()
        loss(_tensor(feeds["in"]), _tensor(feeds["label"])).backward()
        optimizer.step()

    def update(_):
        return work.update(
            {k: _read(w.permute(2, 3, 1, 0) if w.ndim == 4 else w) for k, w in weights.items()}
        )

    return contender(name, _finished(step), update)
