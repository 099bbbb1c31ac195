from dataclasses import replace

import numpy as np
import pytest

import opfuse as of
from opfuse.compiler import executable as cache
from opfuse.compiler.donation import donate
from opfuse.compiler.program import ProgramBuilder
from opfuse.compiler.types import SCALAR_TYPES, ArrayType
from opfuse_lowering import registry
from opfuse_lowering.binding import bind

VECTOR = ArrayType((4,), np.dtype("float32"))


def binding(name, **static):
    arrays = {key: np.ones(1) for key, p in registry.find(name).parameters.items() if p.required}
    return bind(registry.find(name), arrays | static)[0]


def build(type=VECTOR, last="abs", location=None):
    builder = ProgramBuilder()
    x, scalar = builder.input(type), builder.input(SCALAR_TYPES[float])
    total = builder.call(binding("add"), [x, scalar], location).outputs
    builder.call(binding("exp"), [x])
    return builder.finish(builder.call(binding(last), total).outputs)


def test_a_program_keeps_only_what_its_outputs_need():
    assert str(build(location="here")) == (
        "program(%0: float32[4], %1: float64 scalar):\n"
        "  %2: float32[4] = add(%0, %1)  # here\n"
        "  %4: float32[4] = abs(%2)\n"
        "  return %4"
    )


def test_equal_programs_share_an_executable_whatever_their_locations():
    executable = cache.executable(build(location="a"))
    assert cache.executable(build(location="b")) is executable
    (result,), _ = executable([np.float32([1, -2, 3, -4])], [1.0])
    assert result.tolist() == [2, 1, 4, 3]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda p: {"calls": p.calls[::-1]}, "used before it is defined"),
        (lambda p: {"calls": p.calls + p.calls}, "defined twice"),
        (lambda p: {"outputs": (3,)}, "never defined"),
        (lambda p: {"types": p.types[:2]}, "has no type"),
        (lambda p: {"types": (VECTOR._replace(shape=(5,)), *p.types[1:])}, "types differ"),
        (lambda p: {"outputs": (1,), "donated": 1}, "donated array differs"),
    ],
)
def test_the_verifier_refuses(damage, cause):
    program = build()
    with pytest.raises(of.OpError, match=cause):
        cache.executable(replace(program, **damage(program)))


def test_the_cache_drops_the_least_recently_used(monkeypatch):
    monkeypatch.setattr(cache, "MAX_EXECUTABLES", 2)
    monkeypatch.setattr(cache, "_cache", type(cache._cache)())
    first, second, third = (build(VECTOR._replace(shape=(size,))) for size in (1, 2, 3))
    for program in (first, second, first, third):
        cache.executable(program)
    assert list(map(cache.is_compiled, (first, second, third))) == [True, False, True]


def test_a_dead_input_is_donated_only_to_work_that_can_be_done_in_place():
    large = VECTOR._replace(shape=(1024, 1024))
    assert donate(build(large), dead=[0]).arrays == (0,)
    assert donate(build(large), dead=[]).arrays == (large, 0)
    assert donate(build(large, "transpose"), dead=[0]).arrays == (large, 0)
    assert donate(build(), dead=[0]).program.donated == 0
