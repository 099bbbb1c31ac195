"""Textbook numerical kernels, in the idioms of scientific NumPy code, run unedited on NDArrays."""

import numpy as np
import pytest

import opfuse as of

RNG = np.random.default_rng(0)
KERNELS = {}


def kernel(*inputs):
    """Each input is an array, or the shape of a random one."""
    arrays = [RNG.uniform(0.5, 1.5, x) if isinstance(x, tuple) else x for x in inputs]
    return lambda function: KERNELS.setdefault(function.__name__, (function, arrays))


POSITIVE_DEFINITE = np.eye(4) * 4 + 1


@kernel(POSITIVE_DEFINITE)
def cholesky(a):
    for i in range(a.shape[0]):
        for j in range(i):
            a[i, j] -= np.dot(a[i, :j], a[j, :j])
            a[i, j] /= a[j, j]
        a[i, i] = np.sqrt(a[i, i] - a[i, :i] @ a[i, :i])


@kernel(POSITIVE_DEFINITE)
def cholesky_by_library(a):
    a[:] = np.linalg.cholesky(a) + np.triu(a, k=1)


@kernel((4,))
def levinson(r):
    y = np.empty_like(r)
    alpha, beta = -r[0], 1.0
    y[0] = alpha
    for k in range(1, r.shape[0]):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


@kernel((5, 5))
def gauss_seidel(a):
    for i in range(1, 4):
        a[i, 1:-1] += a[i - 1, :-2] + a[i, 2:] + a[i + 1, 1:-1]
        for j in range(1, 4):
            a[i, j] += a[i, j - 1]
            a[i, j] /= 5.0


@kernel((6, 3))
def correlation(data):
    deviation = np.std(data, axis=0)
    deviation[deviation <= 0.2] = 1.0
    data -= np.mean(data, axis=0)
    data /= np.sqrt(np.float64(6)) * deviation
    result = np.eye(3, dtype=data.dtype)
    for i in range(2):
        result[i + 1 :, i] = result[i, i + 1 :] = data[:, i] @ data[:, i + 1 :]
    return result


@kernel(RNG.integers(1, 99, (5, 5)).astype(np.int32))
def shortest_paths(path):
    for k in range(path.shape[0]):
        path[:] = np.minimum(path[:], np.add.outer(path[:, k], path[k, :]))


@kernel((5, 3), (5, 1))
def gravity(position, mass):
    dx, dy = (position[:, k : k + 1].T - position[:, k : k + 1] for k in (0, 1))
    inverse = dx**2 + dy**2
    inverse[inverse > 0] = inverse[inverse > 0] ** (-1.5)
    energy = np.sum(np.sum(np.triu(-(mass * mass.T) * inverse, 1)))
    return np.hstack(((dx * inverse) @ mass, (dy * inverse) @ mass)), energy


@kernel((6,), (5,))
def mandelbrot(x, y):
    c = (x - 1.5) + (y[:, None] - 1) * 1j
    count, z = np.zeros(c.shape, dtype=np.int64), np.zeros(c.shape, dtype=np.complex128)
    for n in range(4):
        inside = np.less(abs(z), 2.0)
        count[inside] = n
        z[inside] = z[inside] ** 2 + c[inside]
    return z, count


@kernel(np.uint32([0, 2, 2, 4]), np.uint32([0, 2, 1, 2]), (4,), (3,))
def sparse_product(rows, columns, values, x):
    y = np.empty(rows.size - 1, values.dtype)
    for i in range(rows.size - 1):
        y[i] = values[rows[i] : rows[i + 1]] @ x[columns[rows[i] : rows[i + 1]]]
    return y


@kernel(np.uint8([3, 200]))
def checksum(data):
    crc = 0xFFFF
    for byte in data:
        current = 0xFF & int(byte)
        current ^= byte >> 1
        for _ in range(3):
            crc = (crc >> 1) ^ 0x8408 if (crc & 1) ^ (current & 1) else crc >> 1
            current >>= 1
    return crc


@kernel(RNG.integers(0, 4, 5).astype(np.int32))
def pairing(sequence):
    table = np.zeros((5, 5), np.int32)
    for i in range(4, -1, -1):
        for j in range(i + 1, 5):
            bonus = 1 if sequence[i] + sequence[j] == 3 else 0
            table[i, j] = max(table[i, j - 1], table[i + 1, j - 1] + bonus, sequence[j] - 2)
    return table


@kernel((2, 4, 4, 2), (2, 2, 2, 3))
def convolution(x, weights):
    out = np.empty((2, 3, 3, 3), dtype=np.float32)
    for i, j in np.ndindex(3, 3):
        patch = x[:, i : i + 2, j : j + 2, :, np.newaxis]
        out[:, i, j, :] = np.sum(patch * weights[np.newaxis], axis=(1, 2, 3))
    shifted = np.exp(out - np.max(x, axis=(1, 2, 3), keepdims=True))
    return shifted / np.sum(shifted, axis=-1, keepdims=True)


@kernel((50,), (50,))
def radial_average(data, radius):
    edges = (radius.max() * 1.01 * np.arange(4) / 3)[1:]
    means = np.zeros(2)
    for i in range(2):
        means[i] = data[np.logical_and(edges[i] <= radius, radius < edges[i + 1])].mean()
    return means, np.histogram(radius, 3, weights=data)[0] / np.histogram(radius, 3)[0]


@kernel(RNG.normal(size=8) + 0j, np.zeros(8, complex))
def fft_pass(x, y):
    y[:] = x[:]
    halves = np.transpose(np.reshape(y, (2, 2, 2)), axes=(1, 0, 2))
    twiddled = np.reshape(halves, (8,)) * np.repeat(np.exp(-0.5j * np.pi * np.arange(4)), 2)
    y[:] = np.reshape(np.array([[1, 1], [1, -1]]) @ np.reshape(twiddled, (2, 4)), (8,))


@kernel((3, 2, 4), (4, 4), np.int32([[1, 0], [2, 1]]))
def batched_updates(a, c, neighbours):
    a[:] = np.reshape(np.reshape(a, (3, 2, 1, 4)) @ c, (3, 2, 4))
    a[0, 1] += a[neighbours[1, 0], 0] @ c
    trace = 0.0
    for i in range(4):
        trace += np.tanh(c[i, i])
    previous = c.copy()
    c[:, -1] = c[:, -2]
    while np.sum(c) > 2 * np.sum(previous[0]):
        c *= 0.5
    return a + trace


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_gives_numpys_answer(name):
    function, inputs = KERNELS[name]

    def run(create):
        arrays = list(map(create, inputs))
        results = function(*arrays)
        results = results if isinstance(results, tuple) else () if results is None else (results,)
        return [np.asarray(array) for array in (*arrays, *results)]

    for actual, expected in zip(run(of.array), run(np.array), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12, strict=True)
