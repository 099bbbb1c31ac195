"""Plain array programs. `xp` is NumPy or PyTorch, which spell all of this alike."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Program:
    name: str
    function: Callable  # of `xp` and the arrays, which it may write to
    inputs: Callable[[], tuple]


def slice_update(xp, x):
    for start in range(100, 1100, 100):
        x[start : start + 100] += 1
    return x


def heat(xp, u):
    for _ in range(20):
        middle = u[1:-1, 1:-1]
        u[1:-1, 1:-1] += 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * middle
        )
    return u


def n_body(xp, position, velocity, mass):
    dx, dy, dz = (position[None, :, k] - position[:, None, k] for k in range(3))
    pull = mass / (dx * dx + dy * dy + dz * dz + 0.01) ** 1.5
    for k, distance in enumerate((dx, dy, dz)):
        velocity[:, k] += 1e-4 * (distance * pull).sum(axis=1)
    position += 1e-4 * velocity
    return velocity


def black_scholes(xp, spot, strike, years):
    def normal_cdf(d):
        k = 1 / (1 + 0.2316419 * abs(d))
        terms = 0.31938153 + k * (
            -0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))
        )
        tail = 0.3989422804 * xp.exp(-0.5 * d * d) * k * terms
        return xp.where(d > 0, 1 - tail, tail)

    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    return spot * normal_cdf(d1) - strike * xp.exp(-rate * years) * normal_cdf(d1 - spread)


def k_means(xp, points, centres):
    for _ in range(5):
        labels = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2).argmin(axis=1)
        for k in range(len(centres)):
            centres[k] = points[labels == k].mean(axis=0)
    return centres


def sgd(xp, x, y, w1, w2):
    for step, start in enumerate(range(0, len(x) - 255, 256)):
        rows, rate = slice(start, start + 256), 0.01 / (1 + step)
        hidden = xp.tanh(x[rows] @ w1)
        error = (hidden @ w2 - y[rows]) / 256
        w1 -= rate * (x[rows].T @ ((error @ w2.T) * (1 - hidden * hidden)))
        w2 -= rate * (hidden.T @ error)
    return w1


def _uniform(*shapes, low=-1.0):
    rng = np.random.default_rng(0)
    return lambda: tuple(rng.uniform(low, 1, shape).astype(np.float32) for shape in shapes)


def _clusters(count, features, k):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 5, (k, features)).astype(np.float32)
    points = centres[rng.integers(k, size=count)] + rng.normal(size=(count, features))
    return lambda: (points.astype(np.float32), centres + 0.5)


def programs(scale):
    side, bodies, options, rows = scale(2048), scale(2048), scale(1 << 22), scale(16384)
    yield Program(
        "10 x `x[i:i+100] += 1`, 4096 x 4096", slice_update, _uniform((4096, scale(4096)))
    )
    yield Program("heat stencil, 2048 x 2048, 20 steps", heat, _uniform((side, side)))
    yield Program("n-body step, 2048 bodies", n_body, _uniform((bodies, 3), (bodies, 3), bodies))
    yield Program("Black-Scholes, 4M options", black_scholes, _uniform(*[options] * 3, low=0.2))
    yield Program("k-means, 100k x 16, k = 8, 5 steps", k_means, _clusters(scale(100_000), 16, 8))
    yield Program(
        "SGD, 64-256-8 network, 64 steps", sgd, _uniform((rows, 64), (rows, 8), (64, 256), (256, 8))
    )
