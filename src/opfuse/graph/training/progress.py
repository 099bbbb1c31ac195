"""The losses of a `fit`: gathered without waiting for the device, and shown on a terminal."""

import math
import sys
from collections import deque
from collections.abc import Iterable, Sized
from typing import Any

import numpy as np

_STEPS_IN_FLIGHT = 32  # a loss this old is read at no cost, and reading it bounds the backlog


class LossCurve(list[float]):
    """The mean loss of each epoch, without regularisation.

    `steps` has the loss of each batch, and `validation` the mean validation loss of each epoch.
    """

    def __init__(self) -> None:
        self.steps: list[float] = []
        self.validation: list[float] = []


class Progress:
    def __init__(self, batches: Iterable[Any], epochs: int) -> None:
        self._curve = LossCurve()
        self._pending: deque[Any] = deque()
        self._epoch_ends = [0]
        self._epochs = epochs
        self._bar = None
        if sys.stderr is not None and sys.stderr.isatty():
            from tqdm import tqdm

            total = len(batches) * epochs if isinstance(batches, Sized) else None
            self._bar = tqdm(total=total, unit="batch", desc=f"epoch 1/{epochs}")

    def step_done(self, loss: Any) -> None:
        self._pending.append(loss)
        self._read(0 if self._bar is not None and loss.is_ready() else _STEPS_IN_FLIGHT)
        if self._bar is not None:
            self._show()
            self._bar.update()

    def epoch_done(self) -> bool:
        """Whether the epoch had any step."""
        steps = len(self._curve.steps) + len(self._pending)
        if steps == self._epoch_ends[-1]:
            return False
        self._epoch_ends.append(steps)
        return True

    def validated(self, loss: float) -> None:
        self._curve.validation.append(loss)

    def curve(self) -> LossCurve:
        """The curve so far. This waits for the steps in flight."""
        self._read(0)
        curve, ends = self._curve, self._epoch_ends
        for epoch in range(len(curve), len(ends) - 1):
            curve.append(mean(curve.steps[ends[epoch] : ends[epoch + 1]]))
        return curve

    def close(self) -> None:
        if self._bar is not None:
            self._show()
            self._bar.close()

    def _read(self, left: int) -> None:
        while len(self._pending) > left:
            self._curve.steps.append(np.asarray(self._pending.popleft()).item())

    def _show(self) -> None:
        assert self._bar is not None
        epoch = min(len(self._epoch_ends), self._epochs)
        self._bar.set_description_str(f"epoch {epoch}/{self._epochs}", refresh=False)
        latest = {"loss": self._curve.steps, "validation": self._curve.validation}
        self._bar.set_postfix({key: x[-1] for key, x in latest.items() if x}, refresh=False)


def mean(losses: list[float]) -> float:
    return sum(losses) / len(losses) if losses else math.nan
