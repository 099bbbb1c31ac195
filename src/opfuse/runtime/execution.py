"""ND4J's own ways to call an op: by lists of arguments, and by legacy family and number."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from opfuse.runtime import destinations, dispatch, queue
from opfuse.runtime.list_calls import recipe_for
from opfuse.runtime.ndarray import NDArray
from opfuse.runtime.value import Cell
from opfuse_lowering import registry
from opfuse_lowering.binding import SCALARS, Conform
from opfuse_lowering.convention import Arguments
from opfuse_lowering.op import Op
from opfuse_lowering.status import OpError, OpStatus

_LISTS = frozenset((list, tuple))


def execute(
    name: str,
    inputs: Sequence[Any] = (),
    iargs: Sequence[int] = (),
    targs: Sequence[float] = (),
    bargs: Sequence[bool] = (),
    dargs: Sequence[Any] = (),
    sargs: Sequence[str] = (),
    outputs: Sequence[NDArray] | None = None,
    in_place: bool = False,
) -> list[NDArray]:
    """Run an op as ND4J's `DynamicCustomOp` does. A failure raises `OpError` and writes nothing.

    Args:
        outputs: Arrays for the leading results, of just the inferred shapes and dtypes.
        in_place: Write result i to input i, if the op allows that.
    """
    op = registry.find(name)
    arguments = Arguments(
        inputs, iargs, targs, bargs, dargs, sargs, () if outputs is None else outputs
    )
    if not _LISTS.issuperset(map(type, arguments)):
        _require_lists(op, arguments)
    if in_place and (outputs or not op.in_place):
        cause = "give outputs or in_place, not both" if outputs else "this op cannot run in place"
        raise OpError(cause, "in_place", OpStatus.BAD_ARGUMENTS, op.name)
    results = _run(
        op, arguments, in_place or (op.writes_input and not outputs), destinations.exactly
    )
    return list(results) if isinstance(results, tuple) else [results]


def _require_lists(op: Op, arguments: Arguments) -> None:
    for argument, entries in zip(Arguments._fields, arguments, strict=True):
        if argument in ("inputs", "outputs") and not isinstance(entries, list | tuple):
            cause = f"expected a list of arrays, got {type(entries).__name__}"
            raise OpError(cause, argument, OpStatus.BAD_INPUT, op.name)
        if not hasattr(entries, "__len__") or isinstance(entries, str):
            raise OpError(
                f"expected a list, got {entries!r}", argument, OpStatus.BAD_PARAMS, op.name
            )


def execute_status(name: str, *arguments: Any, **options: Any) -> OpStatus:
    """`execute`, with the status returned in place of the results or an `OpError`."""
    queue.flush()  # an earlier op's failure is not this one's status
    try:
        execute(name, *arguments, **options)
    except OpError as error:
        return error.status
    return OpStatus.OK


def execute_legacy(
    family: str,
    op: str | int,
    x: Any = None,
    y: Any = None,
    z: NDArray | None = None,
    dimensions: int | Sequence[int] | None = None,
    keepdims: bool = False,
    extra: Sequence[float] = (),
    *,
    bias_corrected: bool = True,
    all_distances: bool = False,
) -> NDArray:
    """Run a legacy op, given by its number or name within `family`. Returns z, or a new array.

    Args:
        y: The second operand; for the scalar families, the scalar or one for each sub-array.
        z: An array for the result, of its dtype and length. Pass x to run in place.
        extra: The op's extra arguments, such as a condition's value, epsilon and mode.
    """
    arguments = Arguments(
        inputs=[array for array in (x, y) if array is not None],
        iargs=() if dimensions is None else np.ravel(dimensions).tolist(),
        targs=extra,
        bargs=(keepdims, bias_corrected, all_distances),
        outputs=() if z is None else (z,),
    )
    return _run(registry.find_legacy(family, op), arguments, False, destinations.by_length)


def verify(name: str, *inputs: Any) -> bool:
    """The verdict of a boolean op."""
    verdict, *others = execute(name, inputs)
    if others or verdict.shape != () or verdict.dtype != bool:
        cause = f"not a boolean op: it gives {verdict.dtype}{list(verdict.shape)}"
        raise OpError(cause, status=OpStatus.BAD_OUTPUT, op=registry.find(name).name)
    return bool(verdict)


def _run(op: Op, arguments: Arguments, in_place: bool, conform: Conform) -> Any:
    out = arguments.inputs[: op.in_place or 1] if in_place else arguments.outputs
    checks_before = queue.checks_queued()
    if recipe := recipe_for(op, arguments):
        results = recipe.run(arguments, out, conform)
    else:
        inputs = [_with_shape(op, index, array) for index, array in enumerate(arguments.inputs)]
        named = op.decode(arguments._replace(inputs=inputs))
        results = dispatch.call(op, named, out, conform, raw=True)
    if queue.checks_queued() not in (0, checks_before):
        queue.flush()
    return results


def _with_shape(op: Op, index: int, array: Any) -> Any:
    """Decoders look at shapes, which a nested list does not have."""
    if isinstance(array, Cell | jax.Array) or array.__class__ in SCALARS:
        return array
    cause = "expected an array, got None"
    if array is not None:
        try:
            return np.asarray(array)
        except ValueError as error:
            cause = f"not an array: {error}"
    raise OpError(cause, f"input {index}", OpStatus.BAD_INPUT, op.name)
