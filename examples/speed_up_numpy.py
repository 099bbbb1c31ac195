"""A NumPy wave simulation, made faster by changing only its constructors."""

import time

import numpy as np

import opfuse as of


def ripple(height, speed, steps):
    for _ in range(steps):
        around = height[2:, 1:-1] + height[:-2, 1:-1] + height[1:-1, 2:] + height[1:-1, :-2]
        speed[1:-1, 1:-1] += 0.2 * (around - 4 * height[1:-1, 1:-1])
        speed *= 0.999
        height += speed
    return float(np.abs(height).max())


peaks = []
for library in (np, of):
    height, speed = (library.zeros((1024, 1024), "float32") for _ in range(2))
    height[500:524, 500:524] = 1
    for lap in ("first 100 steps", "next 100 steps", "100 more"):  # opfuse compiles as it starts
        start = time.perf_counter()
        peak = ripple(height, speed, 100)
        print(f"{library.__name__}, {lap}: {time.perf_counter() - start:.3f} s")
    peaks.append(peak)

np.testing.assert_allclose(*peaks, rtol=1e-3)
