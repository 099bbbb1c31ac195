"""A traceable function as StableHLO that runs wherever JAX does, with its checks as a status."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from opfuse_lowering.checks import Findings, collect_checks
from opfuse_lowering.status import OpError, OpStatus

PLATFORMS = ("cpu", "cuda", "tpu")
_KNOWN_PLATFORMS = (*PLATFORMS, "rocm")


def exported(
    function: Callable[..., Any], types: Sequence[Any], platforms: str | Sequence[str]
) -> jax.export.Exported:
    """A module that gives `(results, status)`: 0, or the `OpStatus` of the first failed check."""
    platforms = tuple(dict.fromkeys([platforms] if isinstance(platforms, str) else platforms))
    if not platforms or not set(platforms).issubset(_KNOWN_PLATFORMS):
        cause = f"expected some of {', '.join(_KNOWN_PLATFORMS)}, got {list(platforms)}"
        raise OpError(cause, "platforms", OpStatus.BAD_ARGUMENTS, "export")

    def opfuse_export(*arguments: Any) -> tuple[Any, jax.Array]:
        with collect_checks(()) as findings:
            results = function(*arguments)
        if not findings.checks:
            return results, jnp.int32(OpStatus.OK)
        status = _status(findings)
        return jax.tree.map(partial(_spoiled_unless, status == OpStatus.OK), results), status

    jitted = jax.jit(opfuse_export)
    try:
        if jitted.trace(*types).jaxpr.effects:
            raise NotImplementedError("it prints, or has some other effect on the host")
        return jax.export.export(jitted, platforms=platforms)(*types)
    except (NotImplementedError, ValueError, jax.errors.InconclusiveDimensionOperation) as error:
        cause = "JAX cannot export it: " + str(error).partition("\n")[0]
        raise OpError(cause, status=OpStatus.BAD_GRAPH, op="export") from error


def _status(findings: Findings) -> jax.Array:
    passed = jnp.stack(findings.passed)
    codes = jnp.array([check.status for check in findings.checks], jnp.int32)
    return jnp.where(passed.all(), jnp.int32(OpStatus.OK), codes[passed.argmin()])


def _spoiled_unless(is_sound: jax.Array, result: Any) -> jax.Array:
    """StableHLO cannot raise, so no result of a failed run may pass for an answer."""
    result = jnp.asarray(result)
    if jnp.issubdtype(result.dtype, jax.dtypes.prng_key):  # any key is as good as another
        return result
    if result.dtype.kind in "iu":
        limits = jnp.iinfo(result.dtype)
        return jnp.where(is_sound, result, np.array(limits.min or limits.max, result.dtype))
    return jnp.where(is_sound, result, False if result.dtype == bool else jnp.nan)
