"""Where a graph's arrays and feeds go: one device, or a mesh for data parallelism."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from opfuse.compiler import placement
from opfuse.compiler.buffers import private_copy
from opfuse.graph.feeds import unknown_name
from opfuse.graph.model import Kind, Model
from opfuse.graph.stager import is_array
from opfuse_lowering import OpError, OpStatus

Shardings = Mapping[str, Sharding | PartitionSpec]


class Layout(NamedTuple):
    whole: Sharding  # a copy on each device
    chosen: dict[str, Sharding]

    def stored(self, name: str, array: Any) -> Any:
        """A variable or a constant. One that is on these devices already stays as it is."""
        if not is_array(array) or (name not in self.chosen and self._holds(array)):
            return array
        return self._put(name, array, self.whole)

    def fed(self, name: str, array: Any) -> Any:
        """A feed. Its rows are split over a mesh's first axis, if they go into it evenly."""
        place, here = placement.place_of(array), placement.place_for(self.whole)
        if not is_array(array) or (name not in self.chosen and self._holds(array)):
            return array
        if not here.is_spread:
            placement.common_place([("the graph", here), (repr(name), place)])
        sharding = self.whole
        if isinstance(sharding, NamedSharding) and array.ndim:
            axis, count = next(iter(sharding.mesh.shape.items()))
            sharding = sharding if len(array) % count else sharding.update(spec=PartitionSpec(axis))
        if isinstance(array, np.ndarray):  # a device may read the caller's memory in place
            array = private_copy(array, array.dtype)
        return self._put(name, array, sharding)

    def _holds(self, array: Any) -> bool:
        place = placement.place_of(array)
        return place is not None and place.devices == placement.place_for(self.whole).devices

    def _put(self, name: str, array: Any, otherwise: Sharding) -> Any:
        sharding = self.chosen.get(name, otherwise)
        placement.require_fit(sharding, array.shape, repr(name))
        return placement.put(array, sharding)


def layout_for(
    model: Model, target: placement.Target | None, shardings: Shardings | None, old: Layout | None
) -> Layout:
    """With no `target`, the devices are those of the shardings, or else of the `old` layout."""
    shardings = dict(shardings or {})
    if target is None:
        given = (placement.replicated(x) for x in shardings.values() if isinstance(x, Sharding))
        target = next(given, old and old.whole)
    if target is None:
        raise _refusal("mesh", "it is needed, unless `shardings` has a NamedSharding")
    whole = placement.sharding_for(target)
    if not whole.is_fully_replicated:
        raise _refusal("device", "expected a device or a mesh; name arrays in `shardings`")
    known = [name for name, each in model.variables.items() if each.kind is not Kind.ARRAY]
    chosen: dict[str, Sharding] = {}
    for name, sharding in shardings.items():
        if name not in known:
            raise unknown_name(name, "variable or placeholder", known)
        chosen[name] = _sharding(name, sharding, whole)
        pair = ("the mesh", whole), (repr(name), chosen[name])
        placement.common_place((label, placement.place_for(each)) for label, each in pair)
    return Layout(whole, chosen)


def require_mesh(mesh: Any) -> None:
    if not isinstance(mesh, Mesh | None):
        raise _refusal("mesh", f"expected a jax.sharding.Mesh, got {mesh!r}")


def _sharding(name: str, given: Any, whole: Sharding) -> Sharding:
    if isinstance(given, Sharding):
        return given
    if not (isinstance(given, PartitionSpec) and isinstance(whole, NamedSharding)):
        cause = f"expected a sharding, or a PartitionSpec and a mesh, got {given!r}"
        raise _refusal(repr(name), cause)
    try:
        return whole.update(spec=given)
    except ValueError as error:
        raise _refusal(repr(name), str(error)) from None


def _refusal(argument: str, cause: str) -> OpError:
    return OpError(cause, argument, OpStatus.BAD_ARGUMENTS)
