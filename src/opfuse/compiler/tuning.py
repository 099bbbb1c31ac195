"""XLA options for our own launches. They change speed and memory, and never an answer."""

import os
import sys
from functools import cache
from typing import Any

import jax
import numpy as np

from opfuse.compiler.program import Program
from opfuse.compiler.types import ArrayType
from opfuse_lowering.versions import BEFORE_JAX_0_12

# Not `xla_cpu_prefer_vector_width`: at 512 bits, JAX 0.10 computes atan wrongly.
_ALWAYS = (
    # Running independent kernels side by side keeps all their temporaries alive at once.
    ("xla_cpu_enable_concurrency_optimized_scheduler", False),
)
_BEFORE_0_12 = (
    # That pass removes the barriers before fusion, which is what they are there to stop.
    ("xla_disable_hlo_passes", "cse_barrier_expander"),
    # Not YNNPACK's convolutions, which take up to three times as long as Eigen's.
    (
        "xla_cpu_experimental_ynn_fusion_type",
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE",
    ),
)
# XLA's loops over short rows are not vectorised if threads get unequal shares. Its older emitter's
# are, but it fails to vectorise some long chains, so only such programs take it.
_OLD_EMITTER = (("xla_cpu_use_fusion_emitters", False),)
_MIN_SHARED_SIZE, _MIN_LONG_ROW = 1 << 16, 64
# malloc recycles blocks below 32 MB. A larger block of temporaries page-faults at every launch.
HEAP_BYTES = 28 << 20
_IN_HEAPS = (("xla_multiheap_size_constraint_per_heap", HEAP_BYTES),)
_HEAP_MARGIN = 3  # XLA widens and pads some arrays, and logs each that then outgrows a heap


def tuning(program: Program) -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return {}
    options = _ALWAYS + _BEFORE_0_12 * BEFORE_JAX_0_12
    old_emitter = _OLD_EMITTER * BEFORE_JAX_0_12
    if not _known(options + old_emitter + _IN_HEAPS):
        return {}
    sizes = [call.op.largest_nbytes for call in program.calls]
    sizes += [program.types[value].nbytes for value in program.arrays]
    fits_heaps = max(sizes, default=0) * _HEAP_MARGIN <= HEAP_BYTES
    is_uneven = any(_has_uneven_short_rows(type) for type in program.types)
    return dict(options + old_emitter * is_uneven + _IN_HEAPS * fits_heaps)


def _has_uneven_short_rows(type: ArrayType) -> bool:
    if len(type.shape) < 2 or type.size < _MIN_SHARED_SIZE:
        return False
    rows = type.shape[0]
    return rows % _thread_count() != 0 and type.size < rows * _MIN_LONG_ROW


@cache
def _thread_count() -> int:
    """XLA's: one for each core that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _known(options: tuple[tuple[str, Any], ...]) -> bool:
    """Whether this XLA takes them all: they are no stable interface."""
    try:
        with jax.core.eval_context():
            jax.jit(lambda x: x, compiler_options=dict(options)).lower(np.float32(0)).compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True
