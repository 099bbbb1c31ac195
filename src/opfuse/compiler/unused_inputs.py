"""Keeping an input that is there only to lend its buffer, or to say which devices to run on.

JAX drops an input that nothing reads. Its own `keep_unused` makes JAX 0.12 hold on to the
executable for good.
"""

from collections.abc import Sequence

from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import mlir

FIRST = Primitive("first")
FIRST.def_abstract_eval(lambda first, *others: first)
mlir.register_lowering(FIRST, lambda context, first, *others: [first])


def seeming_to_read(result: Array, inputs: Sequence[Array]) -> Array:
    """`result`. XLA sees no trace of this."""
    return FIRST.bind(result, *inputs)
