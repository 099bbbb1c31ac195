"""Timing contenders side by side: in turns, with their results checked against each other."""

import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

import numpy as np

SAMPLE_SECONDS = 0.06
_PAUSE_SECONDS = 0.015


@dataclass
class Contender:
    """One way to run a workload, after its first call."""

    name: str
    sample: Callable[[], float]  # seconds per call
    result: np.ndarray | None  # of the first call; None for a yardstick that computes no answer
    first_seconds: float | None = None  # that call's time, compiling included
    samples: list[float] = field(default_factory=list)

    @property
    def seconds(self):
        return statistics.median(self.samples)


def duration(seconds):
    seconds = float(f"{seconds:.3g}")  # first, or 999.7 ms would print as 1e+03
    unit, name = (1e-6, "us") if seconds < 1e-3 else (1e-3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds / unit:.3g} {name}"


def settle():
    """Wait for the last contender's threads to stop spinning, as PyTorch's do for 0.2 s."""
    for _ in range(40):
        start = time.process_time()
        time.sleep(_PAUSE_SECONDS)
        if time.process_time() - start < _PAUSE_SECONDS / 10:
            return


def contender(name, run, read=np.array, scope=nullcontext, is_batched=False) -> Contender:
    """`run` does the work and waits for it. `read` turns what it returns into a NumPy array.

    It runs inside `scope()`. If `is_batched`, `run(n)` does the work n times.
    """
    with scope():
        start = time.perf_counter()
        output = run()
        first_seconds = time.perf_counter() - start
        result = read(output)
        del output
        for _ in range(3):
            start = time.perf_counter()
            run()
        batch = max(4, int(SAMPLE_SECONDS / (time.perf_counter() - start))) if is_batched else 1
    timed = partial(run, batch) if is_batched else run

    def sample():
        with scope():
            # The first calls after a pause find cold caches and sleeping threads.
            for seconds in (SAMPLE_SECONDS / 4, SAMPLE_SECONDS):
                calls, start = 0, time.perf_counter()
                while (elapsed := time.perf_counter() - start) < seconds:
                    timed()
                    calls += batch
        return elapsed / calls

    return Contender(name, sample, result, first_seconds)


def race(contenders: list[Contender], rounds: int, tolerance: float = 1e-3) -> None:
    """Fill in each contender's samples. Raises if one disagrees with the first."""
    reference, *others = (each for each in contenders if each.result is not None)
    scale = float(np.abs(reference.result[np.isfinite(reference.result)]).max(initial=0))
    for other in others:
        message = f"{other.name} disagrees with {reference.name}"
        np.testing.assert_allclose(
            other.result, reference.result, tolerance, tolerance * scale / 10, err_msg=message
        )
    for _ in range(rounds):
        for each in contenders:
            settle()
            each.samples.append(each.sample())
