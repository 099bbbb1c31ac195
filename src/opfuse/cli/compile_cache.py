"""The command keeps what it compiles in JAX's persistent cache, in a folder of the user's own.

That takes JAX's global settings, so only the command does it, in its own process.
"""

import os
import stat
import warnings

import jax
import platformdirs

MAX_BYTES = 1 << 28


def keep_compiled_programs() -> None:
    """A cache holds machine code, so a folder that anyone else can write to is left unused."""
    # An entry cut short by Ctrl-C or a full disk only means compiling again.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] or not settings["jax_enable_compilation_cache"]:
        return
    folder = platformdirs.user_cache_path("opfuse") / "compiled"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.lstat()
    except OSError:  # a home that is read-only, as in many containers
        return
    is_private = stat.S_IMODE(status.st_mode) == 0o700 and stat.S_ISDIR(status.st_mode)
    if os.name != "posix" or (is_private and status.st_uid == os.getuid()):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
