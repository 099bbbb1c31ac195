"""A traceable function as StableHLO that runs wherever JAX does, with its checks as a status."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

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
        return results, _status(findings)

    jitted = jax.jit(opfuse_export)
    try:
        if jitted.trace(*types).jaxpr.effects:
            raise NotImplementedError("it prints, or has some other effect on the host")
        return jax.export.export(jitted, platforms=platforms)(*types)
    except (NotImplementedError, ValueError, jax.errors.InconclusiveDimensionOperation) as error:
        cause = "JAX cannot export it: " + str(error).partition("\n")[0]
        raise OpError(cause, status=OpStatus.BAD_GRAPH, op="export") from error


def _status(findings: Findings) -> jax.Array:
    if not findings.checks:
        return jnp.int32(OpStatus.OK)
    passed = jnp.stack(findings.passed)
    codes = jnp.array([check.status for check in findings.checks], jnp.int32)
    return jnp.where(passed.all(), jnp.int32(OpStatus.OK), codes[passed.argmin()])
