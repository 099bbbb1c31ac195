"""NumPy code gives NumPy's values and dtypes when its inputs are NDArrays."""

import copy
import inspect
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from tests.support.tolerances import assert_close

RNG = np.random.default_rng(0)
ARRAYS = {
    "a": RNG.normal(size=(3, 4)),
    "s": RNG.normal(size=(4, 4)).astype(np.float32),
    "v": RNG.normal(size=4),
    "i": RNG.integers(1, 4, (3, 4)).astype(np.int32),
    "u": np.array([0, 7, 200, 255], np.uint8),
    "h": np.tile(np.float16([1, 3]), 50_000),
    "z": RNG.normal(size=4) + 1j * RNG.normal(size=4),
    "big": RNG.normal(size=(3, 5000)),
}

QUEUED = """
    i / 2; i // -2; -i % 3; i ** 2; i ** (i * 30); 2 ** i; i * 1.5; s * 2.5; s + v; s * i[0]; u + u
    u - 1; u < 300; u > -1; u / 1000; i << 3; ~u; (a > 0) & (i > 1); abs(a) ** 0.5; a ** -3
    abs(a) ** 1.7; a // 0.0; a % 0.3; divmod(i, 2)[1]; s @ s; a @ v; v @ v; i @ i.T
    s * np.float64(2); [1, 2, 3, 4] - v; u.astype('u8') > -i[0].astype('i8'); z * z + 1j; abs(z)
    z.real; z.imag; z.conj().sum(); np.exp(1j * s); np.sqrt(i); np.sqrt(u); np.arctan2(a, v)
    np.isnan(a); np.hypot(a, 2); np.sign(a); np.floor(i); np.add.outer(v, v); np.maximum.reduce(a)
    np.logical_not(i); np.square(u); np.float_power(i, 2); u.sum(); i.sum(0); i.mean(); i.std(1)
    a.var(ddof=1); h.var(); h.mean(); i.prod(1); (a > 0).sum(); a.max((0, 1), keepdims=True)
    a.argmin(0); a.argmax(); u.cumsum(); a.cumprod(1); np.sum(s, dtype='f8'); (a > 0).any(1)
    np.all(i); np.count_nonzero(a > 0, axis=0); a[i[:, 0] > 0].mean(0); a[a > 0].sum()
    np.where(a > 0, a, 0); np.where(a > 0, 1, 2.5); np.where(i > 1, i, s[0]); a.clip(-0.5, 0.5)
    u.clip(3, 999); np.concatenate([a, i]); np.stack([v, v], axis=1); np.hstack((a, a))
    np.vstack([a, np.ones(4)]); np.sort(a); np.sort(a, None); np.argsort(i, 0, stable=True)
    np.sort(big); np.argsort(big, axis=0); np.zeros_like(big); np.full_like(big, 2.5, dtype='f4')
    np.dot(a, s); np.outer(v, i); np.dot(2, s); np.tensordot(a, s, axes=([1], [0]))
    np.einsum('ij,kj->ik', a, i); np.linalg.norm(a, axis=1); np.trace(s); np.tile(v, (2, 1))
    np.repeat(a, 2, axis=0); np.roll(a, 1, 1); np.triu(s, k=1); np.diag(v); np.diff(a); a.round(2)
    np.take(a, i[0]); np.moveaxis(a[None], 0, -1) + 0; np.flip(a, 1) + 0; np.split(v, 2)[1] + 0
    a.T.reshape(2, -1) + 0; a.reshape(4, 3, order='F') + 0; a.T.ravel('K') + 0
    np.expand_dims(a, 1).squeeze() + 0; a[[0, 2], [1, -1]]; a[:, i[0]]; a[None, 1, [0, 1]]
    a[i - 1, 1:]; a[..., None][[0], :, [0]]; a[1, 2]; a[[]]
"""
ON_HOST = """
    np.median(a, axis=0); np.linalg.solve(s, v); np.histogram(a, 3)[0]; np.unique(i)
    np.nonzero(a > 0)[1]; np.sum(a, where=a > 0); np.add(a, 1, dtype='f4'); np.modf(a)[0]
    np.fft.fft(z); a[:, v > 0]; a[a > 0]; np.pad(v, 1); np.add.accumulate(a); np.ones(4)[i[0]]
    np.bincount(i[0]); np.diff(a, 2); a[True]
"""
WRITES = """
    a.T.flat[::5] = 9; s.flat = 3
    a[v[:3].argmax()].fill(7); a[1:, i[0, 0]].__imul__(2)
    a[1:, ::-2] = v[:2]; a[0] = [1, 2, 3, 4]; i[:] = a * 3; i[0, 0] = 2.9; a[[0, 2]] += 1
    a[:, [1]] = [[5]]; a[a > 0] = 0; a[a > 0] = np.arange((a > 0).sum()); a[v[:3] > 0] = v
    a[:, v > 0] *= 2; s += s.T; s @= s; a.T[1] **= 2; a.ravel()[::5] = 9; a.T.ravel()[0] = 9
    a[:, :2].reshape(-1)[0] = 9; a[1:].reshape(2, 2, 2)[1] = 0; np.add(a, 1, out=a)
    np.multiply(v, v, v); np.negative(v, out=a); a.sum(0, out=v); np.add.at(v, i, a)
    np.maximum.at(v, i, a); np.fill_diagonal(s, 0); np.copyto(a, v); a.sort(0)
    np.clip(a, 0, 1, out=a); np.matmul(a[:2, :2], v[:2], out=s.T[0, :2]); np.cumsum(v, out=v)
    np.divmod(a, 2, out=(a, s[:3])); a.fill(2); v[0], v[1] = v[1], v[0]; v[:] = np.ones((1, 1, 4))
    next(iter(a)).fill(1); s += v
"""
REFUSED = """
    a.astype("f4", casting="safe")
    a + v[:3]; i.__iadd__(0.5); v.__iadd__(a); u + 300; a[3]; a[0, 0, 0]; a[0.5]; a[v > 0]
    a.sum(2); a.reshape(5); a @ a; a[:0].max(); (a > 0) - (a > 0); a << 1; a.transpose(0)
    np.concatenate([a, v]); a.__setitem__(0, v[:3]); u.__setitem__(0, 256); a[[0, 1], [0, 1, 2]]
    len(a.sum()); bool(a); a[::0]
"""


def statements(text):
    return [
        statement.strip()
        for line in text.split("\n")
        for statement in line.split(";")
        if line.strip()
    ]


def scope(create):
    return {"np": np, **{name: create(array) for name, array in ARRAYS.items()}}


def assert_same(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.dtype == expected.dtype
    if actual.dtype.kind == "c":
        np.testing.assert_allclose(actual, expected, rtol=1e-5)
    else:
        assert_close(actual, expected)


@pytest.mark.parametrize("code", statements(QUEUED))
def test_it_stays_in_the_queue(code):
    launches = of.stats().launches
    result = eval(code, scope(of.array))
    assert isinstance(result, of.NDArray)
    assert of.stats().queued
    assert of.stats().launches == launches
    with np.errstate(all="ignore"):
        expected = eval(code, scope(np.array))
    # NumPy's own float16 variance overflows.
    assert_same(result, np.float16(1) if code == "h.var()" else expected)


@pytest.mark.parametrize("code", statements(ON_HOST))
def test_the_rest_still_works(code):
    assert_same(eval(code, scope(of.array)), eval(code, scope(np.array)))


@pytest.mark.parametrize("code", statements(WRITES))
def test_writes(code):
    ours, theirs = scope(of.array), scope(np.array)
    exec(code, ours)
    exec(code, theirs)
    for name in "asvi":
        assert isinstance(ours[name], of.NDArray)
        assert_same(ours[name], theirs[name])


@pytest.mark.parametrize("code", statements(REFUSED))
def test_what_numpy_refuses_is_refused_alike(code):
    with pytest.raises((TypeError, ValueError, IndexError, OverflowError)) as theirs:
        eval(code, scope(np.array))
    kinds = [kind for kind in inspect.getmro(theirs.type) if kind.__module__ == "builtins"]
    with pytest.raises(kinds[0]):
        eval(code, scope(of.array))


@pytest.mark.parametrize(
    "code",
    statements("""
    zeros((2, 3)); ones(5000, 'i1'); full(3, 7); full((100, 100), 7); full((2, 2), [1.5, 2])
    arange(5); linspace(0, 1, 3); eye(2, dtype='f4'); identity(2); array([[1, 2]]); array(2.5)
    asarray([True]); zeros(5000, bool); ones_like([1, 2]); array(np.ones(2, '>f4'), 'f4')
    full(5000, 2**63, 'u8')
    """),
)
def test_constructors(code):
    assert_same(eval(f"of.{code}"), eval(f"np.{code}"))


def test_a_scalar_result_is_not_changed_in_place():
    x = of.array([1, 2])
    total = alias = x.sum()
    total /= 2
    assert (total.item(), alias.item(), {3: "found"}[alias]) == (1.5, 3, "found")


def test_a_numpy_array_can_take_an_ndarray_in_place():
    target = alias = np.ones(2)
    target += of.array([1.0, 2.0])
    assert target is alias
    assert target.tolist() == [2, 3]


def test_python_protocols():
    x = of.arange(6).reshape(2, 3) + 1
    assert repr(x) == "NDArray([[1, 2, 3],\n         [4, 5, 6]])"
    assert (str(x[0]), f"{x.mean():.2f}", 5 in x, "abcd"[x[0, 1]]) == ("[1 2 3]", "3.50", True, "c")
    assert [row.tolist() for row in x] == x.tolist()
    for clone in (pickle.loads(pickle.dumps(x.T)), copy.deepcopy(x.T), of.from_dlpack(x.T)):
        clone += 1
        assert clone.tolist() == (x.T + 1).tolist()


def test_jax_functions_take_an_ndarray():
    x = of.array([1.0, 2.0], "float32") * 2
    assert jnp.sum(x[::-1]) == jax.jit(jnp.sum)(x) == 6
    assert jax.grad(lambda y: (y * y).sum())(x).tolist() == [4, 8]
    assert jax.vmap(lambda y: (x * y).sum())(x).tolist() == [12, 24]
