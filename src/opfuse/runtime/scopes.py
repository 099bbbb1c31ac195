"""Context managers that change this thread's modes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from opfuse.compiler.panic import Panic
from opfuse.compiler.placement import Device, find_device
from opfuse.runtime import queue, reasons, sites
from opfuse.runtime.audience import Audience, as_names
from opfuse.runtime.hooks import Hooks
from opfuse.runtime.listener import Listener, Operation
from opfuse.runtime.modes import current, jax_settings
from opfuse_lowering.precision import LEVELS
from opfuse_lowering.status import OpError, OpStatus


@contextmanager
def mode_scope(**changes: Any) -> Iterator[None]:
    """Change some modes. Queued ops run under the modes that they were called in."""
    outer = current.modes
    try:
        queue.change_modes(outer._replace(**changes))
        yield
    except BaseException as error:
        try:
            queue.change_modes(outer, even_on_failure=True)
        except Exception as queued:  # must not hide what ended the block
            error.add_note(f"An op that was still queued also failed: {queued}")
        raise
    queue.change_modes(outer, even_on_failure=True)


def eager() -> AbstractContextManager[None]:
    """Within this scope each op is launched at its call, and nothing is fused."""
    return mode_scope(eager=True)


def unchecked() -> AbstractContextManager[None]:
    """Within this scope, ops under a caller's trace neither check nor print, for `jax.export`."""
    return mode_scope(unchecked=True)


def default_device(device: str | Device) -> AbstractContextManager[None]:
    """Within this scope, arrays are made and ops run on `device`, unless an operand has a place.

    Args:
        device: A `jax.Device`, or a name such as "cpu", "gpu" or "cuda:1".
    """
    return _jax_scope(device=find_device(device))


def precision(level: str) -> AbstractContextManager[None]:
    """Within this scope, float32 products and convolutions trade precision for speed.

    Args:
        level: "highest" is full precision, as outside any scope. "high" is TF32 on a GPU and three
            bfloat16 passes on a TPU; "default" is TF32, and one pass.
    """
    if level not in LEVELS:
        cause = f"expected one of {', '.join(map(repr, LEVELS))}, got {level!r}"
        raise OpError(cause, "level", OpStatus.BAD_ARGUMENTS, "precision")
    return _jax_scope(precision=level)


@contextmanager
def _jax_scope(**changes: Any) -> Iterator[None]:
    _refuse_while_recording("a default device and a precision")
    queue.flush(reasons.MODES)
    with jax_settings(current.modes._replace(**changes), current.modes), mode_scope(**changes):
        yield


def _refuse_while_recording(what: str) -> None:
    if queue.thread.batch.is_recording:
        cause = f"{what} apply to whole calls; enter the block around the call"
        raise OpError(cause, op="jit", location=sites.here())


def current_hooks() -> Hooks:
    return current.modes.hooks or Hooks()


@contextmanager
def hooks_scope(**changes: Any) -> Iterator[None]:
    """Change some of what watches launches."""
    _refuse_while_recording("panic, listeners and profiles")
    hooks = replace(current_hooks(), **changes)
    with mode_scope(hooks=None if hooks == Hooks() else hooks):
        yield


def panic(
    nan: bool = True, inf: bool = True, exempt: str | Iterable[str] = ()
) -> AbstractContextManager[None]:
    """Raise `PanicError` at the first op that meets or makes NaN or infinity.

    Ops still fuse, so the error comes when a value is read, and at the latest on leaving. An inner
    block replaces the outer one's settings.

    Args:
        exempt: The names of ops, or of a graph's nodes, whose arrays are not checked.
    """
    return hooks_scope(panic=Panic(nan, inf, as_names(exempt)) if nan or inf else None)


@contextmanager
def listen(*listeners: Listener) -> Iterator[None]:
    """Tell the listeners of the ops in this block, and of the graphs that it runs or trains."""
    everyone = with_enclosing(listeners)
    with (
        announced(Audience(listeners, Operation.ARRAYS)),
        hooks_scope(listeners=everyone, audience=Audience(everyone, Operation.ARRAYS)),
    ):
        yield


def with_enclosing(listeners: Sequence[Listener]) -> tuple[Listener, ...]:
    """The listeners of the enclosing blocks, then these; each only once."""
    for listener in listeners:
        if not isinstance(listener, Listener):
            cause = f"expected an instance of of.Listener, got {listener!r}"
            raise OpError(cause, "listeners", OpStatus.BAD_ARGUMENTS)
    return tuple({id(each): each for each in (*current_hooks().listeners, *listeners)}.values())


@contextmanager
def announced(audience: Audience) -> Iterator[None]:
    """Tell the audience when its operation starts, and when it ends for whatever reason."""
    if audience.listeners:
        queue.flush("an operation with listeners began")
    try:
        audience.tell("operation_start", audience.at.operation)
        yield
    finally:
        audience.tell("operation_end", audience.at.operation)
