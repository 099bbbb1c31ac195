"""PyTorch, eager and under `torch.compile`."""

import torch
import torch.nn.functional as F

from bench.peers.expressions import chain_function
from bench.timing import contender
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
    relu, sigmoid, tanh = map(staticmethod, (torch.relu, torch.sigmoid, torch.tanh))

    @staticmethod
    def softmax(x):
        return torch.softmax(x, -1)

    @staticmethod
    def dense(x, weights, bias):
        return F.linear(x, weights.T, bias)

    @staticmethod
    def conv(x, kernel, bias):
        return F.conv2d(x, kernel, bias)

    @staticmethod
    def max_pool(x):
        return F.max_pool2d(x, 2)


def _parameter(array):
    """Kernels are stored in PyTorch's own order, channels last, so that no call rearranges them."""
    tensor = torch.tensor(array, device=DEVICE)
    if tensor.ndim == 4:
        return tensor.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return tensor


def network(work):
    if work.panic:
        return
    weights = {name: _parameter(array) for name, array in work.weights().items()}
    x = work.feeds()["in"]
    for name, forward in _forms(lambda x: work.forward(Layers, weights, x)).items():
        if DEVICE.type == "cuda":
            yield contender(name, lambda f=forward: f(torch.from_numpy(x).to(DEVICE)).cpu().numpy())
        else:
            yield contender(name, lambda f=forward: f(torch.from_numpy(x)).numpy())
