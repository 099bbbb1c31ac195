"""XLA options for our own launches. They change speed and memory, and never an answer."""

from functools import cache
from typing import Any

import jax
import numpy as np

# Not `xla_cpu_prefer_vector_width`: at 512 bits, JAX 0.10 computes atan wrongly.
_WANTED = {
    # Running independent kernels side by side keeps all their temporaries alive at once.
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
}


@cache
def tuning() -> dict[str, Any]:
    """The options, unless this XLA does not know them all: they are no stable interface."""
    try:
        with jax.core.eval_context():
            jax.jit(lambda x: x, compiler_options=_WANTED).lower(np.float32(0)).compile()
    except jax.errors.JaxRuntimeError:
        return {}
    return _WANTED
