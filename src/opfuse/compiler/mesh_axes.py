"""Meshes with explicit axes, which `jax.make_mesh` gives.

JAX makes their shardings part of each type, and refuses a step whose result could have several. Ops
leave that choice to XLA, so they see the same buffers on a mesh with automatic axes.
"""

from collections.abc import Callable, Iterable
from typing import Any

import jax
from jax.sharding import AxisType, Mesh, NamedSharding


def refuse_explicit(tracers: Iterable[jax.Array]) -> None:
    if any(AxisType.Explicit in jax.typeof(x).sharding.mesh.axis_types for x in tracers):
        raise ValueError("a Program is traced on a mesh with automatic axes")


def explicit_mesh(arguments: Iterable[Any]) -> Any:
    """The first such mesh among those of these arrays, or None."""
    meshes = (getattr(getattr(x, "sharding", None), "mesh", None) for x in arguments)
    return next((mesh for mesh in meshes if mesh and AxisType.Explicit in mesh.axis_types), None)


def automatic(mesh: Mesh) -> Mesh:
    return Mesh(mesh.devices, mesh.axis_names)


def automatic_sharding(sharding: Any) -> Any:
    if isinstance(sharding, NamedSharding) and AxisType.Explicit in sharding.mesh.axis_types:
        return sharding.update(mesh=automatic(sharding.mesh))  # type: ignore[arg-type]
    return sharding


def with_automatic_axes(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` on arrays, or their types. Resulting arrays are on the caller's mesh."""
    mesh = explicit_mesh(arguments)
    if mesh is None:
        return function(*arguments)
    given = [
        _relabelled(x, automatic_sharding(x.sharding)) if explicit_mesh([x]) else x
        for x in arguments
    ]
    with jax.set_mesh(inner := automatic(mesh)):
        results = function(*given)
    if not isinstance(results, list):
        return results
    return [
        _relabelled(x, x.sharding.update(mesh=mesh))
        if getattr(x.sharding, "mesh", None) == inner
        else x
        for x in results
    ]


def _relabelled(x: Any, sharding: NamedSharding) -> Any:
    if isinstance(x, jax.ShapeDtypeStruct):
        return x.update(sharding=sharding)
    return jax.device_put(x, sharding)
