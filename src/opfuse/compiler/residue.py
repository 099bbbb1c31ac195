"""What compiling leaves in the process, and no cache of ours counts: maps, traces and modules."""

import ctypes
import gc
import platform
from pathlib import Path
from typing import Any

import jax

from opfuse_lowering.versions import BEFORE_JAX_0_12

_MAX_SHARE_OF_MAPS = 0.75


def map_count() -> int:
    """The memory maps of this process, on Linux."""
    return Path("/proc/self/maps").read_bytes().count(b"\n")


def is_short_of_maps() -> bool:
    """Each CPU kernel takes about three maps, and XLA aborts the process when Linux refuses one."""
    try:
        limit = int(Path("/proc/sys/vm/max_map_count").read_bytes())
        return map_count() > limit * _MAX_SHARE_OF_MAPS
    except OSError:  # another system, which has no such limit
        return False


def return_free_memory() -> None:
    """XLA compiles on any of its threads, and glibc keeps for each the most that it ever held."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def forget_lowering(jitted: Any) -> None:
    """Drop the trace and MLIR of a jitted function, and keep its machine code.

    Before JAX 0.12 they take 1.3 MB, seven times as much. Another `jit` of the function shares
    them but not the calls it has seen, so only a new kind of argument must compile again.
    """
    if BEFORE_JAX_0_12:
        twin: Any = jax.jit(jitted.__wrapped__, inline=True)
        twin.clear_cache()


def forget_library_traces(jitted_class: Any) -> None:
    """Drop the traces that JAX's own functions, such as `jnp.add`, keep for every shape for ever.

    `jax.clear_caches` would also make the caller's functions compile again.
    """
    for function in gc.get_referrers(jitted_class):
        if type(function) is jitted_class and str(function.__module__).startswith("jax."):
            function.clear_cache()
