"""Every comparison of floats in the op tests is op validation's own."""

from opfuse.diagnostics.tolerances import FINITE_DIFFERENCE, RELATIVE, assert_close

__all__ = ["FINITE_DIFFERENCE", "ND4J_FLOOR", "RELATIVE", "assert_close"]

ND4J_FLOOR = 1e-5  # ND4J rounds constants and arguments to float32 in many float64 kernels
