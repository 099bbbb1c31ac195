"""Which JAX this is, where that changes what is quick or what is kept in memory."""

import jax

BEFORE_JAX_0_12 = jax.__version_info__ < (0, 12)
