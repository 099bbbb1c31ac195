"""The loop over epochs and batches."""

import numbers
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from opfuse.graph.listening import attended, differentiating, heard_by, run_heard
from opfuse.graph.training.config import ConfigLike
from opfuse.graph.training.interrupts import Shield
from opfuse.graph.training.progress import LossCurve, Progress, mean
from opfuse.graph.training.trainer import Trainer
from opfuse.runtime.audience import Audience
from opfuse.runtime.listener import At, ListenerResponse, Operation
from opfuse_lowering import OpError, OpStatus

Feeds = Mapping[str, Any]
Batches = Iterable[Feeds] | Feeds


def fit(
    trainer: Trainer,
    batches: Batches,
    epochs: int,
    config: ConfigLike | None,
    validation: Batches | None,
    audience_for: Callable[[Operation], Audience],
) -> LossCurve:
    """Train. However this ends, the model is as some whole number of steps left it."""
    if not isinstance(epochs, numbers.Integral) or epochs < 0:
        raise _refusal("epochs", f"expected a count, got {epochs!r}")
    training = _repeatable(batches, "batches", epochs)
    held_out = None if validation is None else _repeatable(validation, "validation", epochs)
    audience, examiners = map(audience_for, (Operation.TRAINING, Operation.TRAINING_VALIDATION))
    if config is not None:
        trainer.configure(config)
    losses = trainer.plan().losses
    shield = Shield()

    def step(batch: Feeds) -> Any:
        with shield:
            return trainer.step(batch)

    def step_heard(batch: Feeds) -> Any:
        _advance(audience, trainer)
        audience.tell("iteration_start", audience.at, batch, _milliseconds_since(idle))
        with differentiating(trainer.session, audience, batch, losses):
            loss = step(batch)
        audience.tell("iteration_done", audience.at, batch, float(np.asarray(loss)))
        return loss

    def is_stopped(callback: str, *arguments: Any) -> bool:
        return ListenerResponse.STOP in audience.tell(callback, audience.at, *arguments)

    try:
        with (
            attended(audience),
            shield.installed(),
            closing(Progress(training, epochs)) as progress,
        ):
            for epoch in range(epochs):
                _advance(audience, trainer)
                audience.tell("epoch_start", audience.at)
                started = idle = time.perf_counter()
                for batch in training:
                    progress.step_done(step_heard(batch) if audience.listeners else step(batch))
                    idle = time.perf_counter()
                if not progress.epoch_done():
                    raise _refusal("batches", f"there were none in epoch {epoch + 1}")
                trainer.end_epoch()
                if audience.listeners and is_stopped(
                    "epoch_end", progress.curve(), _milliseconds_since(started)
                ):
                    break
                if held_out is not None:
                    started = time.perf_counter()
                    examiners.at = audience.at._replace(operation=Operation.TRAINING_VALIDATION)
                    progress.validated(_validate(trainer, held_out, losses, examiners))
                    if is_stopped("validation_done", _milliseconds_since(started)):
                        break
            return progress.curve()
    except BaseException as error:
        trainer.recover(error)
        raise
    finally:
        trainer.release_spares()


def _advance(audience: Audience, trainer: Trainer) -> None:
    iteration, epoch = trainer.counts
    audience.at = At(Operation.TRAINING, epoch, iteration)


def _milliseconds_since(start: float) -> float:
    return (time.perf_counter() - start) * 1e3


def _validate(
    trainer: Trainer, batches: Iterable[Feeds], losses: tuple[str, ...], audience: Audience
) -> float:
    with heard_by(audience):
        results = (run_heard(trainer.session, audience, batch, losses) for batch in batches)
        totals = [sum(float(np.asarray(x, np.float64).sum()) for x in each) for each in results]
    if not totals:
        raise _refusal("validation", "it has no batches")
    return mean(totals)


def _repeatable(batches: Batches, argument: str, epochs: int) -> Iterable[Feeds]:
    if isinstance(batches, Mapping):
        return [batches]
    if not isinstance(batches, Iterable) and not hasattr(batches, "__getitem__"):
        raise _refusal(argument, f"expected feed dicts, got {type(batches).__name__}")
    if isinstance(batches, Iterator) and epochs > 1:
        cause = f"an iterator can be read only once, not for {epochs} epochs; pass a list"
        raise _refusal(argument, f"{cause}, or an object whose `__iter__` starts afresh")
    return batches


def _refusal(argument: str, cause: str) -> OpError:
    return OpError(cause, argument, OpStatus.BAD_PARAMS, "fit")
