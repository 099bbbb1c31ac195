"""Every op with a static shape, and every saved graph, lowers for the accelerators."""

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse.compiler.executable import executable
from opfuse.compiler.typed_op import infer
from opfuse.compiler.types import type_of
from opfuse.runtime.launch import single_call
from opfuse_lowering.binding import SCALARS, bind
from opfuse_lowering.parameters import Role
from tests.records import RECORDS
from tests.support.models import FIXTURE_CASES, SHARED_CASES
from tests.support.records import Draw
from tests.support.tolerances import NOT_LOWERED

pytestmark = pytest.mark.sweep

CASES = FIXTURE_CASES | SHARED_CASES


def lower(function, arguments, platform):
    """`jax.export` also refuses a call of the host, or of a library that only the CPU has."""
    text = jax.export.export(function, platforms=[platform])(*arguments).mlir_module()
    assert "lapack_" not in text


@pytest.mark.parametrize("name", sorted(RECORDS))
def test_an_op_lowers(name):
    record = RECORDS[name]
    keys = [key for key, parameter in record.op.parameters.items() if parameter.role is Role.KEY]
    sample = record.samples(Draw(record.dtypes[0]))[0]
    named = record.named(sample) | dict.fromkeys(keys, np.zeros(2, np.uint32))
    binding, operands = bind(record.op, named)
    op = infer(binding, tuple(map(type_of, operands)))
    if op.needs_size:
        pytest.skip("its shape depends on data")
    compiled = executable(single_call(op))
    scalars = [x for x in operands if type(x) in SCALARS]
    arguments = [*(x for x in operands if type(x) not in SCALARS), *compiled.pack(scalars)]
    with jax.enable_x64(True):
        for platform, gaps in NOT_LOWERED.items():
            if name not in gaps:
                lower(compiled.function, arguments, platform)
                continue
            with pytest.raises((NotImplementedError, ValueError)):
                lower(compiled.function, arguments, platform)
            with of.unchecked():
                lower(jax.jit(lambda *xs: getattr(of.ops, name)(*xs)), sample.inputs[:1], platform)


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"dtype_string"}))
def test_a_graph_lowers(name):
    case = CASES[name]
    graph = case.load()
    pure, feeds = graph.function(list(case.arrays("expected"))), case.arrays("inputs")
    # An integer feed may be a shape or an axis, which cannot be traced.
    traced = {key: x for key, x in feeds.items() if x.dtype.kind != "i"}
    function = jax.jit(lambda variables, given: pure(variables, feeds | given))
    with jax.enable_x64(True), of.unchecked():
        for platform in NOT_LOWERED:
            lower(function, (dict(graph.variables), traced), platform)
