"""NumPy's ufuncs as ops: NumPy chooses the dtypes, and `jax.numpy` computes."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from opfuse.runtime.numpy_dialect.calls import convert, dialect_op, promotion_key
from opfuse_lowering import check, elementary, numerics
from opfuse_lowering.comparison import compare_exactly
from opfuse_lowering.dtypes import FLOATS, INTS
from opfuse_lowering.op import Op

COMPARISONS = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}


def _dividing(function: Callable[[Array, Array], Array], x: Array, y: Array) -> Array:
    if x.dtype in INTS:
        check(jnp.broadcast_arrays(x, y)[1] != 0, "divisor", "integer division by zero")
    return function(x, y)


def _floor_divide(x: Array, y: Array) -> Array:
    quotient = jnp.floor_divide(x, y)
    return quotient if x.dtype in INTS else jnp.where(y == 0, x / y, quotient)


def _divide(x: Array, y: Array) -> Array:
    return numerics.true_divide(x, y) if x.dtype in FLOATS else x / y


def _power(x: Array, y: Any) -> Array:
    if x.dtype in FLOATS:
        return elementary.float_power(x, y)
    if x.dtype in INTS:
        check(y >= 0, "exponent", "an integer cannot be raised to a negative power")
        return numerics.integer_power(x, y)
    return jnp.power(x, y)


_VECTORISED = "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"

# Where `jax.numpy`'s function of the same name would be slow, or not give NumPy's answer.
_OWN: dict[np.ufunc, Callable[..., Array]] = {
    np.divide: _divide,
    np.floor_divide: partial(_dividing, _floor_divide),
    np.remainder: partial(_dividing, elementary.floor_mod),
    np.fmod: partial(_dividing, elementary.fmod),
    np.power: _power,
    np.maximum: numerics.maximum,
    np.minimum: numerics.minimum,
    **{getattr(np, name): getattr(elementary, name) for name in _VECTORISED},
    np.exp: numerics.exp,
    np.log: numerics.log,
    np.sqrt: numerics.sqrt,
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / numerics.opaque(x),
    **{ufunc: partial(compare_exactly, compare) for ufunc, compare in COMPARISONS.items()},
}

_SCREENS = {np.isnan, np.isinf, np.isfinite, np.fmax, np.fmin}  # NaN is what these are for

# By the name of a ufunc of SciPy's, which is recognised without importing SciPy.
_SPECIAL = {"erf", "erfc", "erfinv", "expit", "logit", "ndtr", "gammaln"}


@cache
def ufunc_op(ufunc: np.ufunc) -> Op | None:
    """The op for `ufunc`, if it can be queued."""
    name = ufunc.__name__
    if getattr(np, name, None) is ufunc:
        function = _OWN.get(ufunc) or getattr(jnp, name, None)
    else:
        from jax.scipy import special

        function = getattr(special, name) if name in _SPECIAL else None
    if function is None or ufunc.nout != 1 or (ufunc.signature and ufunc is not np.matmul):
        return None

    def body(*operands: Array, exponent: float | None = None) -> Array:
        keys = [*map(promotion_key, operands), *([] if exponent is None else [type(exponent)])]
        *inputs, output = ufunc.resolve_dtypes((*keys, None))
        converted: list[Any] = list(map(convert, operands, inputs))
        if not ufunc.signature:
            np.broadcast_shapes(*(operand.shape for operand in operands))
        return convert(function(*converted, *([] if exponent is None else [exponent])), output)

    return dialect_op(
        name, body, elementwise=not ufunc.signature, accepts_nonfinite=ufunc in _SCREENS
    )


CAST = dialect_op("cast", lambda x, dtype: convert(x, dtype), elementwise=True)
