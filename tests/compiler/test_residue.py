"""Shapes that never repeat must not use up memory or memory maps."""

import gc
import itertools
import sys
import weakref
from collections import OrderedDict, deque

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import Jaxpr

import opfuse as of
from bench import soak
from opfuse.compiler import executable, residue
from opfuse.compiler.typed_op import infer
from opfuse.runtime import trie
from opfuse.runtime.numpy_dialect.calls import binding_for
from opfuse_lowering.versions import BEFORE_JAX_0_12


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setattr(executable, "_cache", OrderedDict())
    monkeypatch.setattr(executable, "_misses", itertools.count(1))


def live_executables():
    return len(jax.devices()[0].client.live_executables())


def negate(length):
    assert np.asarray(-of.array(np.ones(length, "f4"))).sum() == -length


def test_no_door_keeps_an_executable_that_the_cache_has_dropped(monkeypatch):
    monkeypatch.setattr(executable, "MAX_EXECUTABLES", 2)
    doors, functions = soak.doors(), weakref.WeakSet()
    for door, shape in zip([*doors, doors[0]], soak.shapes(), strict=False):
        door(np.ones(shape, "f4"))
        functions.update(each.function.__wrapped__ for each in executable._cache.values())
    gc.collect()
    assert len(functions) == 2


@pytest.mark.parametrize("device", [None, "cpu"])
def test_an_executable_with_unused_inputs_is_freed_when_the_cache_drops_it(device):
    gc.collect()
    before = live_executables()
    x = of.array(np.ones(600_001, "f4"), device=device)
    for _ in range(2):
        x += 1
        y = x * 2  # large enough to be lent a spare buffer
        assert np.asarray(y)[0] == 2 * np.asarray(x)[0]
    executable._cache.clear()
    gc.collect()
    assert live_executables() <= before


def test_older_executables_run_on_without_their_lowering(monkeypatch):
    monkeypatch.setattr(executable, "_KEPT_LOWERINGS", 1)
    monkeypatch.setattr(executable, "_SLIMMED_AT_ONCE", 1)
    monkeypatch.setattr(executable, "_unslimmed", deque())
    lengths = range(8001, 8005)
    for length in lengths:
        negate(length)
    gc.collect()
    ours = [x for x in gc.get_objects() if type(x) is Jaxpr and len(x.invars) == 1]
    ours = [x for x in ours if x.debug_info.func_name == "opfuse_program"]
    kept = {x.invars[0].aval.size for x in ours}.intersection(lengths)
    assert kept == set(lengths[-1:] if BEFORE_JAX_0_12 else lengths)
    compiles = of.stats().compiles
    for length in lengths:
        negate(length)
    assert of.stats().compiles == compiles


def test_a_loop_that_outgrows_the_memos_still_stops_compiling():
    def sweep():
        for memo in (infer, binding_for):
            memo.cache_clear()
        x = of.ones(8021)
        for length in (3, 4):
            x[:length] *= 2
        assert x.sum() == 8021 + 10

    sweep(), sweep()
    compiles, launches = of.stats().compiles, of.stats().launches
    sweep()
    assert of.stats().compiles == compiles and of.stats().launches <= launches + 2


def test_the_trie_holds_only_so_many_plans(monkeypatch):
    monkeypatch.setattr(trie, "MEMO_SIZE", 2)
    monkeypatch.setattr(trie, "_planned", deque())
    plans = weakref.WeakSet()
    for length in range(8011, 8018):
        negate(length)
        plans.update(trie._planned[-1][0].plans.values())
    assert len(plans) == 2
    roots = [node.type for node in trie.ROOT.children.values() if node.type]
    assert {type.size for type in roots} & {*range(8011, 8018)} == {8016, 8017}


def test_a_path_that_leads_to_no_plan_leaves_the_trie():
    assert of.jit(lambda x: x * 2 + 1)(of.array(np.ones(8031, "f4")))[0] == 3
    x = of.array(np.ones(8032, "f4"))
    with pytest.raises(of.OpError):
        x @ x[:3].copy().jax()
    of.sync()
    ends, roots = [], trie.ROOT.children.values()
    nodes = [node for node in roots if node.type and node.type.size in (8031, 8032)]
    while nodes:
        node = nodes.pop()
        nodes += node.children.values()
        ends += [] if node.children else [node]
    assert ends and all(node.plans for node in ends)


def test_the_traces_of_jax_functions_are_released_and_the_callers_are_not(monkeypatch):
    traces = []
    callers = jax.jit(lambda x: traces.append(x) or jnp.sin(x))
    callers(1.0)
    monkeypatch.setattr(executable, "MAX_EXECUTABLES", 2)

    def shapes_traced():
        gc.collect()
        jaxprs = [each for each in gc.get_objects() if type(each) is Jaxpr]
        return {v.aval.shape for each in jaxprs for v in each.invars if hasattr(v.aval, "shape")}

    lengths = range(7001, 7007)
    for length in lengths:
        negate(length)
    assert (lengths[-1],) in shapes_traced()
    assert (lengths[0],) not in shapes_traced()
    callers(1.0)
    assert len(traces) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits them")
def test_maps_are_short_beyond_a_share_of_the_limit(monkeypatch):
    assert not residue.is_short_of_maps()
    monkeypatch.setattr(residue, "_MAX_SHARE_OF_MAPS", 0)
    assert residue.is_short_of_maps()


def test_executables_are_freed_when_maps_run_short(monkeypatch):
    gc.collect()
    limit = live_executables() + 6
    monkeypatch.setattr(residue, "is_short_of_maps", lambda: live_executables() > limit)
    for length in range(9000, 9008):
        x = of.array(np.ones(length, "f4")) + 1
        of.sync()
        x += 1
        assert np.asarray(x)[0] == 3
        assert live_executables() <= limit + 4


@pytest.mark.parametrize(("rise", "is_flat"), [(0, True), (0.1, True), (5, False)])
def test_the_soak_looks_at_the_last_third(rise, is_flat):
    sizes = [30 * t if t < 19 else 570 + rise * (t - 19) for t in range(30)]
    samples = [soak.Sample(t, 0, 0, size, 0) for t, size in enumerate(sizes)]
    assert (soak.growth(samples, "megabytes") <= soak.FLAT) == is_flat
