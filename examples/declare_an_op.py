"""Declare a new op, validate it, see it fuse, and export it."""

import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import opfuse as of
from opfuse_lowering import FLOATS, Array


@of.declare("snake", dtypes=FLOATS, targs="frequency", elementwise=True)
def snake(x: Array, frequency: float = 1.0) -> Array:
    """A periodic activation."""
    return x + jnp.sin(frequency * x) ** 2 / frequency


x = np.linspace(-2, 2, 12, dtype=np.float32).reshape(3, 4)
report = of.validate_op("snake", [x], targs=[3.0], expected=[x + np.sin(3 * x) ** 2 / 3])
print("validated:", *report.passed)


def layer(x):
    return of.ops.add(of.ops.snake(of.ops.multiply(x, 2.0), frequency=3.0), 1.0)


explanation = of.explain(layer, x)
print(explanation)
assert any({"multiply", "snake", "add"} <= set(kernel.ops) for kernel in explanation.kernels)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "layer.jaxexport"
    of.export(layer, x, path=path, batch=0)
    result, status = jax.export.deserialize(bytearray(path.read_bytes())).call(x[:2])
np.testing.assert_allclose(result, layer(x[:2]), rtol=1e-5)
print("exported, and run at another batch size with status", status)
