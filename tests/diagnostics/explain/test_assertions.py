"""`of.testing`."""

import threading

import jax
import numpy as np
import pytest

import opfuse as of
from opfuse.testing import assert_fused, assert_max_kernels, assert_no_recompile


def broken(x):
    y = np.tanh(np.tanh(x) + 1)
    np.asarray(y)
    return np.exp(y).reshape(2, 2).copy()


def test_kernel_count():
    report = of.explain(broken, of.ones(4))
    assert_max_kernels(report, 2)
    with pytest.raises(AssertionError, match=r"(?s)at most 1 kernels, got 2.*read on the host"):
        assert_max_kernels(report, 1)


def test_ops_that_fuse(s):
    report = of.explain(broken, of.ones(4))
    assert_fused(report, "tanh", "add", "tanh")
    for ops, message in [
        (["add", "exp"], "no kernel holds add, exp\n"),
        (["add", "add"], "no kernel holds add x2"),
        (["add", "sin"], "'sin' did not run"),
        (["exp", "view"], "'view' was folded away"),
    ]:
        with pytest.raises(AssertionError, match=message):
            assert_fused(report, *ops)
    s.op("exp", s.op("tanh", s.placeholder("x"), name="inner"), name="outer")
    assert_fused(s.graph().explain({"x": [1.0]}), "inner", "exp")


def test_they_do_not_pass_on_nothing():
    with pytest.raises(AssertionError, match="launched nothing"):
        assert_max_kernels(of.explain(lambda: None), 1)
    with pytest.raises(of.OpError, match="two or more"):
        assert_fused(of.explain(broken, of.ones(4)))
    with pytest.raises(of.OpError, match="what `explain` returns"):
        assert_max_kernels(broken, 1)


def test_no_recompile():
    step, own = of.jit(lambda x, rate: np.cosh(x * rate)), jax.jit(lambda x: x + 1)
    step(np.ones(3), 0.1), own(np.ones(3))
    with assert_no_recompile():
        step(np.ones(3), 0.2), own(np.ones(3))
        other = threading.Thread(target=lambda: (step(np.ones(331), 0.2), own(np.ones(331))))
        other.start()
        other.join()
    with pytest.raises(AssertionError, match="multiply, cosh at test_a"), assert_no_recompile():
        step(np.ones(337), 0.2)
    with pytest.raises(AssertionError, match="lambda"), assert_no_recompile():
        own(np.ones(337))
    x = of.array(np.ones(347))
    with pytest.raises(AssertionError, match="cosh"), assert_no_recompile():
        _ = np.cosh(x)  # still queued when the block ends
