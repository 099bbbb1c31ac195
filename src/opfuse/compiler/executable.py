"""The one place that calls `jax.jit`, and the bounded cache of what it compiles."""

import itertools
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import ref

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import find_top_trace

from opfuse.compiler import mesh_axes, residue
from opfuse.compiler.buffers import is_donated, on_device
from opfuse.compiler.inspection import Compilation
from opfuse.compiler.lowering import inline
from opfuse.compiler.placement import common_place, place_of, put, replicated
from opfuse.compiler.program import Fingerprint, Program
from opfuse.compiler.tuning import tuning
from opfuse.compiler.unused_inputs import seeming_to_read
from opfuse_lowering.binding import weaken
from opfuse_lowering.checks import collect_checks

MAX_EXECUTABLES = 1024
_MAP_COUNT_INTERVAL = 4  # new executables; this many of the longest fit in the maps left over
_TRIM_INTERVAL = 64
_KEPT_LOWERINGS = 32  # the newest executables are the ones that may yet meet new kinds of argument
_SLIMMED_AT_ONCE = 8
_POLLS = range(300)  # some 50 microseconds
_MAX_POLLED_BYTES = 1 << 19  # a larger launch wants every core, the polling one too

with jax.core.eval_context():
    _NO_TRACE = find_top_trace(())


def under_trace() -> bool:
    """Whether a caller's `jit`, `grad` or `vmap` is tracing this thread."""
    return find_top_trace(()) is not _NO_TRACE


@dataclass
class Counters:
    launches: int = 0
    compiles: int = 0
    last_large_launch: int = -1


counters = Counters()

_launched: deque[ref[jax.Array]] = deque(maxlen=256)


def finished(output: Any) -> Any:
    """`output`, once it is computed. Going to sleep and waking takes longer than a small launch."""
    for _ in () if counters.last_large_launch == counters.launches else _POLLS:
        if output.is_ready():
            break
    return output.block_until_ready()


def wait_for_launches() -> None:
    """Wait for the latest outputs that anything still holds. A device runs launches in order."""
    outputs = [reference() for reference in tuple(_launched)]
    _launched.clear()  # first, so that a launch that failed is reported once
    for output in outputs:
        try:
            if output is not None and not output.is_deleted():
                finished(output)
        except RuntimeError:
            if not is_donated(output):  # by another thread, during the wait
                raise


class FixedScalars(tuple[float, ...]):
    """Scalars that many launches of one Program share, and so are sent to the device only once."""

    packs: list[jax.Array] | None = None
    sharding: Any = None  # where to keep them, if neither the Program nor the default device says


class Executable:
    """A Program as one jitted function. It compiles at its first call."""

    def __init__(self, program: Program) -> None:
        program.verify()
        self._traced = traced = list[bool]()
        self._can_fail = program.can_fail
        self._has_effects = any(call.op.has_effects for call in program.calls)
        touched = (program.types[value].nbytes for value in (*program.arrays, *program.outputs))
        self._is_large = sum(touched) > _MAX_POLLED_BYTES
        types = [program.types[value] for value in program.scalars]
        # Each argument costs a transfer, so the scalars travel as one array for each kind.
        self._packs = [
            (positions, np.dtype(dtype))
            for dtype, kinds in (("float64", "f"), ("int64", "ib"))
            if (positions := [i for i, type in enumerate(types) if type.dtype.kind in kinds])
        ]
        packs, count, can_fail = self._packs, len(program.arrays), self._can_fail
        inputs = [place for value in program.arrays if (place := program.types[value].place)]

        def opfuse_program(*arguments: jax.Array) -> list[jax.Array]:
            mesh_axes.refuse_explicit(arguments)
            counters.compiles += 1
            traced.append(True)
            scalars: list[Any] = [None] * len(types)
            for (positions, _), pack in zip(packs, arguments[count:], strict=True):
                for index, position in enumerate(positions):
                    scalars[position] = weaken(pack[index].astype(types[position].dtype))
            with collect_checks((), may_call_host=True, is_own_launch=True) as findings:
                outputs = inline(program, arguments[:count], scalars, located=False)
            if outputs and (program.donated or inputs):
                outputs[0] = seeming_to_read(outputs[0], arguments)
            return [*outputs, jnp.stack(findings.passed)] if can_fail else outputs

        results = [program.types[value].place for value in program.outputs] + [None] * can_fail
        layouts = [place and mesh_axes.automatic_sharding(place.sharding) for place in results]
        self.function = jax.jit(
            opfuse_program,
            out_shardings=layouts if any(layouts) else None,
            donate_argnums=range(program.donated),
            keep_unused=not program.outputs,
            compiler_options=tuning(program),
        )
        self._launch: Callable[..., list[jax.Array]] = self.function
        self._sharding = next((place.sharding for place in inputs if place.sharding), None)
        self._op_name = program.calls[0].op.name if len(program.calls) == 1 else None

    def pack(self, scalars: Sequence[float]) -> list[Any]:
        """The arguments that follow the arrays."""
        if isinstance(scalars, FixedScalars):
            scalars.packs = scalars.packs or self._sent(scalars)
            return scalars.packs
        if len(self._packs) == 1:
            return [np.array(scalars, self._packs[0][1])]
        return [np.array([scalars[i] for i in places], dtype) for places, dtype in self._packs]

    def _sent(self, scalars: FixedScalars) -> list[jax.Array]:
        packs, sharding = self.pack(tuple(scalars)), scalars.sharding or self._sharding
        if sharding is None:
            return list(map(on_device, packs))
        return [put(pack, mesh_axes.automatic_sharding(replicated(sharding))) for pack in packs]

    def prepare(self, arrays: Sequence[Any], scalars: Sequence[float]) -> bool:
        """Compile now, so that the first launch can be timed. Returns whether that was needed."""
        if self._traced:
            return False
        with jax.core.eval_context(), jax.enable_x64(True):
            arguments = *arrays, *(self.pack(scalars) if scalars else ())
            mesh_axes.with_automatic_axes(self.function.lower, *arguments).compile()
        return True

    def slim(self) -> None:
        """Keep only what a launch needs. With effects, that is everything."""
        if not self._has_effects:
            residue.forget_lowering(self.function)

    def inspect(self, arrays: Sequence[Any]) -> Compilation:
        """What XLA makes of the Program, for arrays of these types."""
        packs = [jax.ShapeDtypeStruct((len(places),), dtype) for places, dtype in self._packs]
        with jax.enable_x64(True):
            return Compilation(mesh_axes.with_automatic_axes(self.function.trace, *arrays, *packs))

    def __call__(
        self, arrays: Sequence[Any], scalars: Sequence[float]
    ) -> tuple[list[jax.Array], list[bool]]:
        """The outputs, and whether each check passed. Only checks make it wait for the device."""
        if find_top_trace(()) is not _NO_TRACE:
            with jax.core.eval_context():
                return self(arrays, scalars)
        try:
            with jax.enable_x64(True):
                outputs = (
                    self._launch(*arrays, *self.pack(scalars)) if scalars else self._launch(*arrays)
                )
        except ValueError:
            common_place(((f"array {i}", place_of(x)) for i, x in enumerate(arrays)), self._op_name)
            if self._launch is not self.function or not mesh_axes.explicit_mesh(arrays):
                raise
            self._launch = partial(mesh_axes.with_automatic_axes, self.function)
            return self(arrays, scalars)
        counters.launches += 1
        if self._is_large:
            counters.last_large_launch = counters.launches
        _launched.extend(map(ref, outputs))
        return outputs, np.asarray(finished(outputs.pop())).tolist() if self._can_fail else []


_cache: OrderedDict[Fingerprint, Executable] = OrderedDict()
_cache_lock = threading.Lock()
_misses = itertools.count(1)
_unslimmed: deque[ref[Executable]] = deque()


def executable(program: Program) -> Executable:
    """The cached executable of `program`. The least recently used one makes room for a new one."""
    key = program.fingerprint
    try:
        _cache.move_to_end(key)
        return _cache[key]
    except KeyError:
        pass
    with _cache_lock:
        new, misses = Executable(program), next(_misses)
        _keep_newest(MAX_EXECUTABLES - 1)
        if misses % _MAP_COUNT_INTERVAL == 0 and residue.is_short_of_maps():
            _keep_newest(len(_cache) * 3 // 4)
            if residue.is_short_of_maps():  # the caller's own functions take them too
                jax.clear_caches()
        if misses % MAX_EXECUTABLES == 0:
            residue.forget_library_traces(type(new.function))
        if misses % _TRIM_INTERVAL == 0:
            residue.return_free_memory()
        _slim_older_than(new)
        return _cache.setdefault(key, new)


def _keep_newest(count: int) -> None:
    while len(_cache) > count:
        _cache.popitem(last=False)


def _slim_older_than(new: Executable) -> None:
    """In groups, since each time also empties a cache that speeds up JAX's tracing."""
    _unslimmed.append(ref(new))
    if len(_unslimmed) >= _KEPT_LOWERINGS + _SLIMMED_AT_ONCE:
        for _ in range(_SLIMMED_AT_ONCE):
            if old := _unslimmed.popleft()():
                old.slim()


def is_compiled(program: Program) -> bool:
    return program.fingerprint in _cache


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A JAX function, compiled with 64-bit types as a Program is."""
    jitted = jax.jit(function)

    def call(*arguments: Any) -> Any:
        with jax.enable_x64(True):
            return jitted(*arguments)

    return call
