"""The loop over epochs and batches."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from opfuse.graph.training.config import ConfigLike
from opfuse.graph.training.interrupts import Shield
from opfuse.graph.training.progress import LossCurve, Progress, mean
from opfuse.graph.training.trainer import Trainer
from opfuse_lowering import OpError, OpStatus

Feeds = Mapping[str, Any]
Batches = Iterable[Feeds] | Feeds


def fit(
    trainer: Trainer,
    batches: Batches,
    epochs: int,
    config: ConfigLike | None,
    validation: Batches | None,
) -> LossCurve:
    """Train. However this ends, the model is as some whole number of steps left it."""
    if not isinstance(epochs, numbers.Integral) or epochs < 0:
        raise _refusal("epochs", f"expected a count, got {epochs!r}")
    training = _repeatable(batches, "batches", epochs)
    held_out = None if validation is None else _repeatable(validation, "validation", epochs)
    if config is not None:
        trainer.configure(config)
    losses = trainer.plan().losses
    shield = Shield()
    try:
        with shield.installed(), closing(Progress(training, epochs)) as progress:
            for epoch in range(epochs):
                for batch in training:
                    with shield:
                        loss = trainer.step(batch)
                    progress.step_done(loss)
                if not progress.epoch_done():
                    raise _refusal("batches", f"there were none in epoch {epoch + 1}")
                trainer.end_epoch()
                if held_out is not None:
                    progress.validated(_validate(trainer, held_out, losses))
            return progress.curve()
    except BaseException:
        trainer.publish()
        raise
    finally:
        trainer.release_spares()


def _validate(trainer: Trainer, batches: Iterable[Feeds], losses: tuple[str, ...]) -> float:
    results = (trainer.session.run(batch, losses) for batch in batches)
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
