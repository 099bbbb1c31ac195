"""Counts of launches and compiles, which tests assert in place of timings."""

from contextlib import contextmanager
from types import SimpleNamespace

import opfuse as of


@contextmanager
def counting():
    """What the block launched and compiled, with whatever it left queued."""
    of.sync()
    before, counts = of.stats(), SimpleNamespace()
    yield counts
    of.sync()
    counts.launches = of.stats().launches - before.launches
    counts.compiles = of.stats().compiles - before.compiles
