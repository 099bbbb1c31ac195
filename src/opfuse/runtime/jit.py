"""`of.jit`: a function on NDArrays that is recorded once, and is then one launch a call."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from opfuse.runtime import queue
from opfuse.runtime.ndarray import NDArray, wrap
from opfuse.runtime.numpy_dialect.views import View, is_computed, view
from opfuse.runtime.recording import Recording
from opfuse.runtime.traced_float import Tape, resolve
from opfuse.runtime.value import Cell, capture
from opfuse_lowering.status import OpError, OpStatus

_MAX_SIGNATURES = 256
_MAX_VARIANTS = 8  # of one signature, for floats whose values the function branches on
_PLAIN = {NDArray, float, int, bool, str, type(None)}


class _Array(NamedTuple):
    """An array among the arguments or results: which base it is, and how it is seen."""

    base: int
    windows: Any = None
    kind: Any = NDArray


class _Variant(NamedTuple):
    recording: Recording
    results: list[Any]
    structure: Any
    closure_ids: frozenset[int]


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Record `function` at its first call, and run it from then on as one launch.

    It may write to its NDArray arguments and to NDArrays that it closes over, but not read their
    values. It is recorded again for other shapes, dtypes, ints or strings, and for another float
    only if it used that float's value in Python. Its other effects happen only on recording.
    """
    jitted = Jitted(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return jitted.call(args, kwargs)

    return call


class Jitted:
    """`by_call_site` reports a failure at the caller's line, and not at the function's own."""

    def __init__(self, function: Callable[..., Any], by_call_site: bool = False) -> None:
        self._function, self._by_call_site = function, by_call_site
        self._variants: dict[Any, list[_Variant]] = {}

    def call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if queue.thread.batch.is_recording:
            return self._function(*args, **kwargs)
        leaves, structure = args, None
        if kwargs or not _PLAIN.issuperset(map(type, args)):
            leaves, structure = jax.tree.flatten((args, kwargs), _is_array)
        cells: list[Cell] = []
        places: dict[int, int] = {}
        floats = []
        signature: list[Any] = [structure]
        for leaf in leaves:
            if isinstance(leaf, NDArray):
                base, windows = leaf._source if isinstance(leaf, View) else (leaf, None)
                if places.setdefault(id(base), len(cells)) == len(cells):
                    cells.append(base)
                signature.append((NDArray, places[id(base)], base._value.type, windows))
            elif leaf.__class__ is float:
                floats.append(leaf)
                signature.append(float)
            elif isinstance(leaf, jax.core.Tracer):
                return self._function(*args, **kwargs)
            elif isinstance(leaf, np.ndarray | np.generic | jax.Array):
                cells.append(wrap(capture(leaf)))
                kind = jax.Array if isinstance(leaf, jax.Array) else type(leaf)
                signature.append((kind, len(cells) - 1, cells[-1]._value.type, None))
            else:
                signature.append((type(leaf), leaf))
        key = tuple(signature)
        variant = self._find(key, floats) or self._record(key, cells, floats)
        if not variant.closure_ids.isdisjoint(places):
            # An argument is also closed over, which the record treats as two arrays.
            return self._function(*args, **kwargs)
        recording = variant.recording
        cells += recording.closure
        floats = recording.tape.replay(floats) if floats else floats
        return _results(variant, cells, recording.replay(cells, floats), floats)

    def _find(self, key: tuple[Any, ...], floats: Sequence[float]) -> _Variant | None:
        try:
            variants = self._variants.get(key, ())
        except TypeError as error:
            cause = f"an argument is an array, a container or a hashable constant: {error}"
            raise OpError(cause, status=OpStatus.BAD_ARGUMENTS, op="jit") from None
        for variant in variants:
            if not floats or variant.recording.tape.fits(floats):
                return variant
        return None

    def _record(self, key: tuple[Any, ...], cells: list[Cell], floats: list[float]) -> _Variant:
        structure, *signature = key
        arrays = [entry for entry in signature if entry is not float and len(entry) == 4]
        gives_jax = bool(arrays) and all(entry[0] is jax.Array for entry in arrays)
        tape = Tape(floats)
        outline: list[Any] = []

        def body(stand_ins: list[NDArray]) -> list[NDArray]:
            traced = iter(tape.arguments)
            leaves = [
                next(traced)
                if entry is float
                else _seen(stand_ins[entry[1]], entry[3])
                if len(entry) == 4
                else entry[1]
                for entry in signature
            ]
            args, kwargs = structure.unflatten(leaves) if structure else (leaves, {})
            results, result_structure = jax.tree.flatten(self._function(*args, **kwargs), _is_array)
            bases: dict[int, NDArray] = {}
            for position, result in enumerate(results):
                if isinstance(result, NDArray):
                    result = result.copy() if is_computed(result) else result
                    base, windows = result._source if isinstance(result, View) else (result, None)
                    bases.setdefault(id(base), base)
                    _ = base._value  # a selection has to become an array, or fail to
                    kind = jax.Array if gives_jax else type(base)
                    results[position] = _Array(list(bases).index(id(base)), windows, kind)
            outline.extend((results, result_structure))
            return list(bases.values())

        types = [cell._value.type for cell in cells]
        recording = Recording(body, types, tape, self._by_call_site)
        written = {index for index, _ in recording.writes}
        if any(entry[0] is np.ndarray and entry[1] in written for entry in arrays):
            cause = "the function writes to an argument that is a NumPy array; pass an NDArray"
            raise OpError(cause, status=OpStatus.BAD_OUTPUT, op="jit")
        variant = _Variant(recording, outline[0], outline[1], frozenset(map(id, recording.closure)))
        if len(self._variants) >= _MAX_SIGNATURES:
            self._variants.clear()
        self._variants[key] = [variant, *self._variants.get(key, ())][:_MAX_VARIANTS]
        return variant


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, NDArray)


def _seen(base: NDArray, windows: Any) -> NDArray:
    return view(base, windows) if windows else base


def _results(variant: _Variant, cells: list[Any], values: list[Any], floats: list[float]) -> Any:
    bases: dict[int, NDArray] = {}
    results = []
    for result in variant.results:
        if result.__class__ is not _Array:
            results.append(resolve(result, floats))
            continue
        index, windows, kind = result
        if index not in bases:
            place = variant.recording.result_places[index]
            cls = NDArray if kind is jax.Array else kind
            bases[index] = wrap(values[index], cls) if place is None else cells[place]
        array = _seen(bases[index], windows)
        results.append(array.jax() if kind is jax.Array else array)
    return variant.structure.unflatten(results)
