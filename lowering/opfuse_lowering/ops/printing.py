"""Printing an array from inside a computation."""

import jax
import jax.numpy as jnp
import numpy as np

from opfuse_lowering import Array, declare
from opfuse_lowering.checks import may_call_host


@declare(
    "print_variable", inputs="x message", sargs="message", in_place=True, accepts_nonfinite=True
)
def print_variable(x: Array, message: str = "") -> Array:
    """Print x, after `message`, when the op runs. The result is an int32 zero."""
    prefix = f"{message}: " if message else ""
    if may_call_host():
        jax.debug.callback(lambda value: print(f"{prefix}{np.asarray(value)}"), x)
    return jnp.zeros((), np.int32)
