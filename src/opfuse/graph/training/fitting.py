"""The loop over epochs and batches."""

import numbers
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from opfuse.graph.listening import attended, differentiating, heard_by, run_heard
from opfuse.graph.training.batches import Batches, Feeds, refusal, repeatable
from opfuse.graph.training.config import ConfigLike
from opfuse.graph.training.interrupts import Shield
from opfuse.graph.training.progress import LossCurve, Progress, mean
from opfuse.graph.training.trainer import Trainer
from opfuse.runtime.audience import Audience
from opfuse.runtime.listener import At, ListenerResponse, Operation
from opfuse.runtime.panic import PanicError
from opfuse_lowering import OpError


def fit(
    trainer: Trainer,
    batches: Batches,
    epochs: int,
    config: ConfigLike | None,
    validation: Batches | None,
    batch_size: int | None,
    audience_for: Callable[[Operation], Audience],
) -> LossCurve:
    """Train. However this ends, the model is as some whole number of steps left it."""
    if not isinstance(epochs, numbers.Integral) or epochs < 0:
        raise refusal("epochs", f"expected a count, got {epochs!r}")
    training = repeatable(batches, "batches", epochs, batch_size)
    held_out = None
    if validation is not None:
        size = batch_size if isinstance(validation, Mapping) else None
        held_out = repeatable(validation, "validation", epochs, size)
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
                for number, batch in enumerate(training):
                    try:
                        loss = step_heard(batch) if audience.listeners else step(batch)
                    except (OpError, PanicError) as error:
                        _note_step(error, trainer, number)
                        raise
                    progress.step_done(loss)
                    idle = time.perf_counter()
                if not progress.epoch_done():
                    raise refusal("batches", f"there were none in epoch {epoch + 1}")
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


def _note_step(error: Exception, trainer: Trainer, number: int) -> None:
    iteration, epoch = trainer.counts
    error.add_note(f"At iteration {iteration}: batch {number} of epoch {epoch}, counting from 0.")


def _milliseconds_since(start: float) -> float:
    return (time.perf_counter() - start) * 1e3


def _validate(
    trainer: Trainer, batches: Iterable[Feeds], losses: tuple[str, ...], audience: Audience
) -> float:
    with heard_by(audience):
        results = (run_heard(trainer.session, audience, batch, losses) for batch in batches)
        totals = [sum(float(np.asarray(x, np.float64).sum()) for x in each) for each in results]
    if not totals:
        raise refusal("validation", "it has no batches")
    return mean(totals)
