"""NumPy code gives NumPy's values and dtypes when its inputs are NDArrays."""

import copy
import inspect
import pickle
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from opfuse.runtime.numpy_dialect import indexing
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
    z.real + 0; z[::-1].imag[1:] * 2; z.sum().real; a.imag + 0
    z.conj().sum(); np.exp(1j * s); np.sqrt(i); np.sqrt(u); np.arctan2(a, v)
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
    big.argmax(); big.argmin(1); big.T.argmax(0, keepdims=True); a[0, 0].argmax(); np.diag(a, 1) + 0
    np.take(v, [True, False]); np.take(v, []); np.take(a, 1, -1); np.broadcast_to(v, (2, 4)).T + 0
    a.reshape(2, 3, 2).diagonal(0, 2, 0) + 0; np.atleast_3d(v, a)[1] + 0; a.copy('F').ravel('K') + 0
    np.rot90(a) + 0; np.rot90(a, 2) + 0; np.rot90(a, -1) + 0; np.rot90(a, 5, (1, 0)) + 0
    big.T.flat[::2].reshape(3, -1).ravel() + 0; i.astype('f4', order='F').ravel('A') + 0
"""
ON_HOST = """
    np.median(a, axis=0); np.linalg.solve(s, v); np.histogram(a, 3)[0]; np.unique(i)
    np.nonzero(a > 0)[1]; np.sum(a, where=a > 0); np.add(a, 1, dtype='f4'); np.modf(a)[0]
    np.fft.fft(z); a[:, v > 0]; a[a > 0]; np.pad(v, 1); np.add.accumulate(a); np.ones(4)[i[0]]
    np.bincount(i[0]); np.diff(a, 2); a[True]; i.choose([0, 5, 6, 7]); a.compress([0, 1], axis=0)
    np.shares_memory(a, a[0]); np.shares_memory(a, a.copy()); np.shares_memory(a[:, 0], a[:, 1])
    np.may_share_memory(a[:, 0], a.T[1]); np.median(a, overwrite_input=True)
    np.random.RandomState(0).permutation(v[1:]); np.shares_memory(np.asarray(a), a)
    v.argpartition(1)[1]; np.repeat(v, i[0]); a.repeat([2, 0, 1], axis=0)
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
    z.real = v; z.imag *= -1; z[1:].imag[::2] = 5; z.real[v > 0] = 0; z.real.reshape(2, 2).T[0] += 1
    np.exp(z.imag, out=z.real); v.real = 2; s.T[1:].copy('F').T.ravel()[0] = 9
    np.rot90(a)[0] = 9; np.hsplit(a, 2)[1][0] = 9; np.vsplit(a, [1])[1][0] = 9
    np.hsplit(v, 2)[1][0] = 9
    np.dsplit(a[None], 2)[1][0] = 9; np.unstack(a, axis=1)[2][1] = 9; np.atleast_2d(v)[0, 1] = 9
    np.rollaxis(a, 1)[0] = 9; np.matrix_transpose(a)[0] = 9; np.reshape(a, 12, copy=False)[0] = 9
    a.reshape(12, copy=True)[0] = 9; v.put([0, 2], 7); v.sort(kind='stable'); v.partition([0, 1, 2])
    np.einsum('ii->i', s)[:] = 9; np.einsum('ij->ji', a)[0] = 9
    np.einsum('ii->i', s.T[1:, :3])[1] = 9
    np.round(a, 1, a); np.take(a, i[0], None, v); np.mean(a, 0, None, v); a.max(0, v, False)
    np.trim_zeros(v)[1:] = 9; np.linalg.matrix_transpose(a[::-1])[0] = 9
    np.trim_zeros(z.imag)[1:] = 9; np.trim_zeros(z.real[::-1])[0] = 9
    np.broadcast_arrays(a[1:], v)[0][0] = 9; np.einsum('ij->i', a)[0] = 9
"""
REFUSED = """
    a.astype("f4", casting="safe")
    a + v[:3]; i.__iadd__(0.5); v.__iadd__(a); u + 300; a[3]; a[0, 0, 0]; a[0.5]; a[v > 0]
    a.sum(2); a.reshape(5); a @ a; a[:0].max(); (a > 0) - (a > 0); a << 1; a.transpose(0)
    np.concatenate([a, v]); a.__setitem__(0, v[:3]); u.__setitem__(0, 256); a[[0, 1], [0, 1, 2]]
    len(a.sum()); bool(a); a[::0]; np.take(a, 0, axis=2); np.split(a, 2, axis=3); v.diagonal()
    s.diagonal().fill(0); np.broadcast_to(v, (2, 4))[0].__iadd__(1); np.broadcast_to(v, 3)
    np.lib.stride_tricks.sliding_window_view(v, 2).fill(0); np.einsum('ii->i', a); np.einsum('i', a)
    a.T.reshape(12, copy=False); a.copy('Z'); a.imag.fill(1); np.vsplit(v, 2)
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
    for name in "asviz":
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
    full(5000, 2**63, 'u8'); linspace(0, 1, 3, retstep=True)[0]; array([1], ndmin=3, copy=None)
    array([[1, 2], [3, 4]], order='F').ravel('K'); full((2, 2), [1, 2], order='F').ravel('A')
    """),
)
def test_constructors(code):
    assert_same(eval(f"of.{code}"), eval(f"np.{code}"))


@pytest.mark.parametrize(
    "code",
    statements("""
    xp.zeros((2, 3), 'f4'); xp.ones((70, 80), order='F'); xp.empty_like(a, order='F'); a.T
    xp.eye(2, 3, order='F'); xp.asarray(a.T, order='C'); xp.asarray(a, order='F'); z.imag
    np.broadcast_to(v, (2, 4)); a.astype(jnp.bfloat16)[:, ::2]; a[a > 0]; a[::-1, 1]; s.diagonal()
    """),
)
def test_strides_and_flags_are_numpys(code):
    ours, theirs = (eval(code, scope(xp.array) | {"xp": xp, "jnp": jnp}) for xp in (of, np))
    assert ours.strides == theirs.strides
    for name in ("C_CONTIGUOUS", "F_CONTIGUOUS", "WRITEABLE"):
        assert ours.flags[name] == getattr(ours.flags, name.lower()) == theirs.flags[name]


def test_a_constructor_copies_unless_told_not_to():
    x = of.ones((2, 3))
    assert of.array(x, copy=None) is of.array(x, "f8", copy=False) is of.asarray(x, order="C") is x
    of.asarray(x, copy=True)[...] = 0
    assert x.all()
    for data, options in ((np.ones(2), {}), (x, {"dtype": "f4"}), (x, {"order": "F"})):
        with pytest.raises(ValueError, match="copy=False"):
            of.array(data, copy=False, **options)


@pytest.mark.parametrize(
    "code",
    statements("""
    z.real; z.imag; z.reshape(2, 2).diagonal(); np.broadcast_to(z, (2, 4)); z.view('f8')
    np.einsum('ii->i', z.reshape(2, 2))
    np.broadcast_arrays(z[::-1], a)[0]; np.lib.stride_tricks.sliding_window_view(z[1:], 2).T
    """),
)
def test_a_view_follows_its_base(code):
    seen = []
    for create in (of.array, np.array):
        names = scope(create)
        view = eval(code, names)
        names["z"] *= 2j
        seen.append(view)
    assert_same(*seen)


@pytest.mark.parametrize("dtype", ["i4", "u1", "i8", "c8"])
@pytest.mark.parametrize("part", [lambda x: x, lambda x: x[::2, 2:]])
def test_a_view_of_another_dtype_shares_the_bytes(dtype, part):
    def run(x):
        seen = part(x).view(dtype)
        x *= 2
        seen[1] = seen[0]
        return x, seen, seen + 0

    data = np.arange(1, 13, dtype="f4").reshape(3, 4)
    for got, expected in zip(run(of.array(data)), run(data), strict=True):
        np.testing.assert_array_equal(np.asarray(got), expected, strict=True)
        assert (got.dtype, got.strides) == (expected.dtype, expected.strides)


def test_a_view_of_another_size_needs_a_last_axis_that_fits():
    with pytest.raises(ValueError, match=r"view: .*last axis"):
        of.ones((2, 3), "f4").view("f8")


def test_complex_parts_are_views_under_jit():
    @of.jit
    def step(z, part):
        part *= 2
        z += 1
        return z.real

    z = of.array([1 + 1j, 2 + 3j])
    step(z, z.imag)[0] = 7
    assert z.tolist() == [7 + 2j, 3 + 6j]


@pytest.mark.parametrize("key", ["k", "1:, k", "None, k, None, ::2", "k, ..., k - 3"])
def test_a_computed_index_gives_a_view_under_jit(key):
    def step(x, scores):
        row = x[eval(f"np.s_[{key}]", {"np": np, "k": scores.argmax()})]
        x += 1
        row[1:] *= 2
        row[:1] = 0
        return row

    data, jitted = np.arange(27.0).reshape(3, 3, 3), of.jit(step)
    x = of.array(data)
    for scores in np.eye(3):
        assert_same(jitted(x, of.array(scores)), step(data, scores))
        assert_same(x, data)


def test_a_computed_index_out_of_range_is_refused_under_jit():
    with pytest.raises(of.OpError, match="out of bounds"):
        np.asarray(of.jit(lambda x, k: x[k.sum()])(of.ones((2, 2)), of.array([2])))


@pytest.mark.parametrize("key", ["r,", "all, r", "r, all, r % 3 - 3", "r[:, None], ..., r, all"])
def test_a_device_that_writes_in_any_order_is_sent_only_the_last_write(key):
    key = eval(key, {"r": np.array([2, 0, 2, -1, 0]), "all": indexing._ALL})
    expected = np.zeros((3, 3, 3), "f4")
    value = RNG.normal(size=expected[key].shape).astype("f4")
    expected[key] = value
    adding = mock.MagicMock(shape=expected.shape)  # it would show every write that it is sent
    adding.at.__getitem__ = lambda _, key: mock.Mock(set=jnp.zeros((3, 3, 3)).at[key].add)
    assert_same(indexing._set_last(adding, key, value), expected)


def test_a_list_of_arrays_makes_an_array_under_jit():
    slope = of.jit(lambda y: of.array([[y[1], -y[0]], [0, 1]]))
    assert slope(of.array([1.5, 2.0])).tolist() == [[2, -1.5], [0, 1]]
    assert slope(of.array([3.0, 4.0])).tolist() == [[4, -3], [0, 1]]


def test_nan_to_num_in_place():
    x = of.array([1.0, np.nan])
    assert np.isnan(x[1]) and np.nan_to_num(x) is not x
    assert np.nan_to_num(x, copy=False) is x
    assert x.tolist() == [1, 0]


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
