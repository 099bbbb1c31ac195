"""Assertions for the tests of code that uses opfuse."""

from opfuse.diagnostics.explain.assertions import (
    assert_fused,
    assert_max_kernels,
    assert_no_recompile,
)

__all__ = ["assert_fused", "assert_max_kernels", "assert_no_recompile"]
