"""Where arrays are: naming a device, moving a buffer, and the place that a type carries.

As in JAX, an array that was put somewhere is committed, and work on it runs there. Any other array
has no place, and follows the arrays that it meets or else the default device.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding, make_single_device_sharding

from opfuse_lowering.status import OpError, OpStatus

Device = Any  # a `jax.Device`, which has no static type
# A name such as "cpu" or "cuda:1", a device, a sharding, or a mesh to hold a copy on each device.
Target = str | Device | Sharding | Mesh


class Place(NamedTuple):
    devices: tuple[Device, ...]
    sharding: Sharding | None  # None for a result that XLA will lay out on the devices

    @property
    def is_spread(self) -> bool:
        return len(self.devices) > 1

    @property
    def suits_any_shape(self) -> bool:
        return not (self.is_spread or isinstance(self.sharding, NamedSharding))

    def __str__(self) -> str:
        return ", ".join(map(name_of, self.devices))


def name_of(device: Device) -> str:
    return f"{device.platform}:{device.id}"


def find_device(device: str | Device) -> Device:
    """The device of this process with a name such as "cpu", "gpu", "cuda:1" or "tpu:0"."""
    if isinstance(device, jax.Device):
        return device
    parts = re.fullmatch(r"([a-z]+)(?::(\d+))?", device) if isinstance(device, str) else None
    if not parts:
        raise _refusal(f'expected a device, or a name such as "cpu" or "cuda:1", got {device!r}')
    platform, index = parts[1], int(parts[2] or 0)
    found = _local_devices(platform)
    if index < len(found):
        return found[index]
    known = dict.fromkeys((*_local_devices(None), *_local_devices("cpu")))
    extra = not found and {"gpu": "cuda", "cuda": "cuda", "tpu": "tpu"}.get(platform)
    cure = f'; if the machine has one, `pip install "opfuse[{extra}]"`' if extra else ""
    raise _refusal(f"there is no {device!r}; JAX sees {', '.join(map(name_of, known))}{cure}")


@cache
def _local_devices(platform: str | None) -> list[Device]:
    try:
        return jax.local_devices(backend=platform)
    except RuntimeError:
        if platform is None:
            raise
        return []


def default_device() -> Device:
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return _local_devices(chosen)[0] if chosen is None or isinstance(chosen, str) else chosen


def host_device() -> Device | None:
    """The default device of the process, if it is one that reads NumPy's memory in place."""
    first = _local_devices(None)[0]
    return first if first.platform == "cpu" else None


def sharding_for(target: Target) -> Sharding:
    if isinstance(target, Sharding):
        return target
    if isinstance(target, Mesh):
        return NamedSharding(target, PartitionSpec())
    return make_single_device_sharding(find_device(target))


def place_of(buffer: Any) -> Place | None:
    return place_for(buffer.sharding) if getattr(buffer, "committed", False) else None


@lru_cache(maxsize=1024)
def place_for(sharding: Sharding) -> Place:
    if isinstance(sharding, NamedSharding):
        return Place(tuple(sharding.mesh.devices.flat), sharding)
    return Place(tuple(sorted(sharding.device_set, key=lambda device: device.id)), sharding)


def replicated(sharding: Sharding) -> Sharding:
    """A whole copy on each of the sharding's devices."""
    return sharding_for(sharding.mesh) if isinstance(sharding, NamedSharding) else sharding


def common_place(places: Iterable[tuple[str, Place | None]], op: str | None = None) -> Place | None:
    """The place of the first of these named arrays that has one. Refuses a mix of devices."""
    placed = [(name, place) for name, place in places if place]
    for name, place in placed[1:]:
        if place.devices != placed[0][1].devices:
            cause = f"it is on {place}, but {placed[0][0]} is on {placed[0][1]}; move one with `to`"
            raise OpError(cause, name, OpStatus.BAD_INPUT, op)
    return placed[0][1] if placed else None


def require_fit(sharding: Sharding, shape: tuple[int, ...], argument: str = "device") -> None:
    try:
        if isinstance(sharding, NamedSharding):
            sharding.check_compatible_aval(shape)
        sharding.shard_shape(shape)
    except Exception as error:  # JAX's class for it is private
        cause = f"an array of shape {shape} cannot be split so: {error}"
        raise OpError(cause, argument, OpStatus.BAD_SHAPE) from None


def put(buffer: Any, sharding: Sharding, may_alias: bool | None = None) -> jax.Array:
    """`buffer` with this sharding. For one that spans processes, each must pass the same data."""
    require_fit(sharding, buffer.shape)
    with jax.core.eval_context(), jax.enable_x64(True):
        if sharding.is_fully_addressable != getattr(buffer, "is_fully_addressable", True):
            return jax.make_array_from_callback(
                buffer.shape, sharding, np.asarray(buffer).__getitem__
            )
        return jax.device_put(buffer, sharding, may_alias=may_alias)


def put_like(buffer: Any, model: Any) -> Any:
    """`buffer` laid out as `model` is, if that has a place and `buffer` has none."""
    return put(buffer, model.sharding) if place_of(model) and not place_of(buffer) else buffer


def _refusal(cause: str) -> OpError:
    return OpError(cause, "device", OpStatus.BAD_ARGUMENTS)
