"""Which JAX this is, where that changes what is quick or what is kept in memory."""

import jax

from opfuse_lowering.checks import is_own_launch

BEFORE_JAX_0_12 = jax.__version_info__ < (0, 12)


def barriers_hold() -> bool:
    """Whether an optimization barrier stops fusion. Before JAX 0.12, that takes an option."""
    return not BEFORE_JAX_0_12 or is_own_launch()
