"""Printing an array from inside a computation."""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np

from opfuse_lowering import Array, declare


def _read_text(value: Any) -> str:
    texts = np.asarray(value).ravel().tolist()
    if len(texts) != 1 or not isinstance(texts[0], str | bytes):
        raise ValueError(f"expected one string, got {value!r}")
    return texts[0] if isinstance(texts[0], str) else texts[0].decode(errors="replace")


@declare(
    "print_variable", inputs="x message", sargs="message", in_place=True, accepts_nonfinite=True
)
def print_variable(x: Array, message: Annotated[str, _read_text] = "") -> Array:
    """Print x, after `message`, when the op runs. The result is an int32 zero."""
    prefix = f"{message}: " if message else ""
    jax.debug.callback(lambda value: print(f"{prefix}{np.asarray(value)}"), x)
    return jnp.zeros((), np.int32)
