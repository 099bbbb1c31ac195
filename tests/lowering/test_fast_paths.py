"""Small inputs sent down the paths that are meant for large ones give the same answers."""

import jax
import numpy as np
import pytest

from opfuse.diagnostics import tolerances
from opfuse_lowering import fast_paths
from opfuse_lowering.binding import bind
from opfuse_lowering.checks import SizeNeeded, collect_checks
from opfuse_lowering.parameters import Role
from tests.records import RECORDS
from tests.support.records import Draw, is_floating

pytestmark = pytest.mark.sweep


@pytest.fixture(params=sorted(RECORDS))
def record(request):
    return RECORDS[request.param]


def traced_call(record, sample):
    """The call as a function of its floating arrays, as our own launches trace it; and those."""
    binding, operands = bind(record.op, record.op.decode(sample.arguments))
    roles = [parameter.role for parameter in binding.operands]
    operands = [np.ones(2, np.uint32) if x is None else x for x in operands]
    varied = [i for i, x in enumerate(operands) if is_floating(x) and roles[i] is Role.ARRAY]

    def lowered(arrays, sizes):
        given = dict(enumerate(operands)) | dict(zip(varied, arrays, strict=True))
        with collect_checks(sizes, is_own_launch=True):
            return jax.tree.leaves(binding.lower(*map(jax.numpy.asarray, given.values())))

    def size_needed(arrays):
        try:
            lowered(arrays, sizes)
        except SizeNeeded as stop:
            return stop.size

    sizes, arrays = [], [operands[i] for i in varied]
    while jax.eval_shape(lambda a: size_needed(a), arrays) is not None:
        sizes.append(int(jax.jit(lambda a: size_needed(a))(arrays)))
    return lambda arrays: lowered(arrays, sizes), arrays, bool(sizes)


def with_gradient(function):
    def both(arrays):
        results, pull_back = jax.vjp(function, arrays)
        return results, pull_back(jax.tree.map(_seed, results))

    return both


def _seed(result):
    values = np.random.default_rng(0).uniform(0.5, 1, result.shape)
    is_float = jax.numpy.issubdtype(result.dtype, np.floating)
    return values.astype(result.dtype) if is_float else np.zeros(result.shape, jax.dtypes.float0)


def planted(arrays):
    for special in (np.nan, np.inf):
        first = arrays[0].copy()
        first.flat[first.size // 2] = special
        yield [first, *arrays[1:]]


@pytest.mark.parametrize("lowest", [1024, 0], ids=["sizes", "every threshold"])
def test_forced_fast_paths(record, lowest, monkeypatch):
    changed = []

    def forced(size, threshold):
        if size < threshold and threshold >= lowest:
            changed.append(threshold)
            return True
        return size >= threshold

    def under(reaches, function):
        def patched(arrays):
            with monkeypatch.context() as patch, collect_checks((), is_own_launch=True):
                patch.setattr(fast_paths, "reaches", reaches)
                return jax.tree.leaves(function(arrays))

        return jax.jit(patched)

    compared = 0
    for sample in record.samples(Draw(record.dtypes[0])):
        changed.clear()
        with jax.enable_x64(True):
            function, arrays, is_sized_by_data = traced_call(record, sample)
            under(forced, function).trace(arrays)
            if not changed or (lowest == 0 and min(changed) >= 1024):
                continue
            has_gradient = arrays and not record.op.forward and "gradient" not in record.gaps
            full = with_gradient(function) if has_gradient else function
            fast, plain = under(forced, full), under(fast_paths.reaches, full)
            floor = max(record.tolerance, 1e-5)
            tolerances.assert_all_close(fast(arrays), plain(arrays), floor)
            if arrays and arrays[0].size and not (is_sized_by_data or record.op.forward):
                count = len(jax.eval_shape(function, arrays))
                for special in planted(arrays):
                    results = fast(special)[:count], plain(special)[:count]
                    if record.name.endswith("_bp"):  # whether inf meets 0 depends on the order
                        results = jax.tree.map(lambda x: np.where(np.isinf(x), np.nan, x), results)
                    tolerances.assert_all_close(*results, floor)
            compared += 1
    if not compared:
        pytest.skip("it has no such path")
