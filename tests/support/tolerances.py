"""How close is equal, which is op validation's own rule, and what each platform cannot do."""

from opfuse.diagnostics.tolerances import FINITE_DIFFERENCE, RELATIVE, assert_close

__all__ = ["FINITE_DIFFERENCE", "ND4J_FLOOR", "RELATIVE", "assert_close"]

ND4J_FLOOR = 1e-5  # ND4J rounds constants and arguments to float32 in many float64 kernels

# What a test can ask for with `@pytest.mark.needs`, and why a platform lacks it.
LIMITS = {
    "kernel counts": dict.fromkeys(("gpu", "tpu"), "it counts the kernels of XLA's CPU back end"),
    "host memory": dict.fromkeys(("gpu", "tpu"), "it needs buffers that NumPy reads in place"),
}
# By the platform's name in `jax.export`, the ops that do not lower for it, and why.
NOT_LOWERED = {
    platform: {"print_variable": "it calls back into Python, which needs the real device"}
    for platform in ("cuda", "tpu")
}
