"""What compiling leaves in the process, and no cache of ours can count: memory maps and traces."""

import gc
from pathlib import Path
from typing import Any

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


def forget_library_traces(jitted_class: Any) -> None:
    """Drop the traces that JAX's own functions, such as `jnp.add`, keep for every shape for ever.

    `jax.clear_caches` would also make the caller's functions compile again.
    """
    for function in gc.get_referrers(jitted_class):
        if type(function) is jitted_class and str(function.__module__).startswith("jax."):
            function.clear_cache()
