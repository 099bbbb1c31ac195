"""The one place that calls `jax.jit`, and the bounded cache of what it compiles."""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import ref

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import find_top_trace

from opfuse.compiler.buffers import on_device
from opfuse.compiler.inspection import Compilation
from opfuse.compiler.lowering import inline
from opfuse.compiler.program import Fingerprint, Program
from opfuse_lowering.binding import weaken
from opfuse_lowering.checks import collect_checks

MAX_EXECUTABLES = 1024

with jax.core.eval_context():
    _NO_TRACE = find_top_trace(())


def under_trace() -> bool:
    """Whether a caller's `jit`, `grad` or `vmap` is tracing this thread."""
    return find_top_trace(()) is not _NO_TRACE


@dataclass
class Counters:
    launches: int = 0
    compiles: int = 0


counters = Counters()

_launched: deque[ref[jax.Array]] = deque(maxlen=256)


def wait_for_launches() -> None:
    """Wait for the latest outputs that anything still holds. A device runs launches in order."""
    for reference in tuple(_launched):
        output = reference()
        if output is not None and not output.is_deleted():
            output.block_until_ready()
    _launched.clear()


class FixedScalars(tuple[float, ...]):
    """Scalars that many launches of one Program share, and so are sent to the device only once."""

    packs: list[jax.Array] | None = None


class Executable:
    """A Program as one jitted function. It compiles at its first call."""

    def __init__(self, program: Program) -> None:
        program.verify()
        self._traced = traced = list[bool]()
        self._can_fail = any(call.op.checks for call in program.calls)
        types = [program.types[value] for value in program.scalars]
        # Each argument costs a transfer, so the scalars travel as one array for each kind.
        self._packs = [
            (positions, np.dtype(dtype))
            for dtype, kinds in (("float64", "f"), ("int64", "ib"))
            if (positions := [i for i, type in enumerate(types) if type.dtype.kind in kinds])
        ]
        packs, count, can_fail = self._packs, len(program.arrays), self._can_fail

        def opfuse_program(*arguments: jax.Array) -> list[jax.Array]:
            counters.compiles += 1
            traced.append(True)
            scalars: list[Any] = [None] * len(types)
            for (positions, _), pack in zip(packs, arguments[count:], strict=True):
                for index, position in enumerate(positions):
                    scalars[position] = weaken(pack[index].astype(types[position].dtype))
            with collect_checks(()) as findings:
                outputs = inline(program, arguments[:count], scalars, located=False)
            return [*outputs, jnp.stack(findings.passed)] if can_fail else outputs

        # A donated array may be there only to lend its buffer.
        self.function = jax.jit(
            opfuse_program, donate_argnums=range(program.donated), keep_unused=program.donated > 0
        )

    def pack(self, scalars: Sequence[float]) -> list[Any]:
        """The arguments that follow the arrays."""
        if isinstance(scalars, FixedScalars):
            scalars.packs = scalars.packs or list(map(on_device, self.pack(tuple(scalars))))
            return scalars.packs
        if len(self._packs) == 1:
            return [np.array(scalars, self._packs[0][1])]
        return [np.array([scalars[i] for i in places], dtype) for places, dtype in self._packs]

    def prepare(self, arrays: Sequence[Any], scalars: Sequence[float]) -> bool:
        """Compile now, so that the first launch can be timed. Returns whether that was needed."""
        if self._traced:
            return False
        with jax.core.eval_context(), jax.enable_x64(True):
            self.function.lower(*arrays, *(self.pack(scalars) if scalars else ())).compile()
        return True

    def inspect(self, arrays: Sequence[Any]) -> Compilation:
        """What XLA makes of the Program, for arrays of these types."""
        packs = [jax.ShapeDtypeStruct((len(places),), dtype) for places, dtype in self._packs]
        with jax.enable_x64(True):
            return Compilation(self.function.trace(*arrays, *packs))

    def __call__(
        self, arrays: Sequence[Any], scalars: Sequence[float]
    ) -> tuple[list[jax.Array], list[bool]]:
        """The outputs, and whether each check passed. Only checks make it wait for the device."""
        if find_top_trace(()) is not _NO_TRACE:
            with jax.core.eval_context():
                return self(arrays, scalars)
        with jax.enable_x64(True):
            outputs = (
                self.function(*arrays, *self.pack(scalars)) if scalars else self.function(*arrays)
            )
        counters.launches += 1
        _launched.extend(map(ref, outputs))
        return outputs, np.asarray(outputs.pop()).tolist() if self._can_fail else []


_cache: OrderedDict[Fingerprint, Executable] = OrderedDict()
_cache_lock = threading.Lock()


def executable(program: Program) -> Executable:
    """The cached executable of `program`. The least recently used one makes room for a new one."""
    key = program.fingerprint
    with _cache_lock:
        if key in _cache:
            _cache.move_to_end(key)
            return _cache[key]
        if len(_cache) >= MAX_EXECUTABLES:
            _cache.popitem(last=False)
        return _cache.setdefault(key, Executable(program))


def is_compiled(program: Program) -> bool:
    return program.fingerprint in _cache


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A JAX function, compiled with 64-bit types as a Program is."""
    jitted = jax.jit(function)

    def call(*arguments: Any) -> Any:
        with jax.enable_x64(True):
            return jitted(*arguments)

    return call
