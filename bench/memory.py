"""The memory that each program needs beyond its inputs, once compiled. For Linux with glibc."""

import ctypes
import re
from pathlib import Path

import numpy as np

import opfuse as of
from bench.workloads.programs import programs
from opfuse.compiler import buffers


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def peak_of(function, *arguments):
    """The growth of the resident set during a warm call, from a heap with nothing to reuse."""
    for _ in range(4):
        buffers._pool.clear()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = megabytes("VmRSS")
        result = function(*arguments)
        of.sync()
        peak = megabytes("VmHWM") - before
        del result
    return peak


def many_ops(x):
    for step in range(50_000):
        x *= 0.5
        x += step


if __name__ == "__main__":
    for work in programs(lambda size: size):
        inputs = work.inputs()
        ours, theirs = (peak_of(work.function, np, *map(xp.array, inputs)) for xp in (of, np))
        print(f"{work.name:42} opfuse {ours:4.0f} MB   NumPy {theirs:4.0f} MB", flush=True)
    x = of.zeros(1 << 20, "float32")
    print(f"{'100,000 ops on 1M elements':42} opfuse {peak_of(many_ops, x):4.0f} MB")
