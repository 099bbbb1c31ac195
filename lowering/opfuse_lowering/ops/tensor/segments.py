"""Reductions over the rows that share a segment id."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse_lowering import (
    FLOATS,
    INTS,
    NUMERIC,
    Array,
    check,
    declare,
    measured,
    numerics,
    require,
)
from opfuse_lowering.accumulation import add_rows
from opfuse_lowering.backprop import pull_back
from opfuse_lowering.dtypes import DTypes, available, counter
from opfuse_lowering.ops.tensor.arguments import is_vector
from opfuse_lowering.positions import as_indices, checked_indices, multiply_rows, take

# From rows, a vector of checked ids and the number of segments, to a row for each segment.
Reduce = Callable[[Array, Array, int], Array]


def _sum(x: Array, ids: Array, count: int) -> Array:
    return add_rows(jnp.zeros((count, *x.shape[1:]), x.dtype), ids, x)


def _product(x: Array, ids: Array, count: int) -> Array:
    return multiply_rows(jnp.ones((count, *x.shape[1:]), x.dtype), ids, x)


def _sizes(x: Array, ids: Array, count: int) -> Array:
    """The number of rows in each segment, shaped to broadcast against the result."""
    return _sum(jnp.ones((len(x), *(1,) * (x.ndim - 1)), counter(len(x))), ids, count)


def _mean(x: Array, ids: Array, count: int) -> Array:
    sizes = jnp.maximum(_sizes(x, ids, count), 1)
    if x.dtype in FLOATS:
        return numerics.true_divide(_sum(x, ids, count), sizes)
    wide = available(np.int64 if x.dtype.kind == "i" else np.uint64)
    return lax.div(_sum(x.astype(wide), ids, count), sizes.astype(wide)).astype(x.dtype)


def _sum_over_root(x: Array, ids: Array, count: int) -> Array:
    sizes = jnp.maximum(_sizes(x, ids, count), 1).astype(x.dtype)
    return numerics.true_divide(_sum(x, ids, count), jnp.sqrt(sizes))


def _extreme(x: Array, ids: Array, count: int, largest: bool, empty_is_zero: bool) -> Array:
    limit = (jnp.finfo if x.dtype in FLOATS else np.iinfo)(x.dtype).max
    far = (0 if x.dtype.kind == "u" else -limit) if largest else limit
    filler = np.array(0 if empty_is_zero else far, x.dtype)
    extremes = (_float_extremes if x.dtype in FLOATS else _extremes)(x, ids, count, largest)
    return jnp.where(_sizes(x, ids, count) > 0, extremes, filler)


def _extremes(x: Array, ids: Array, count: int, largest: bool) -> Array:
    return (jax.ops.segment_max if largest else jax.ops.segment_min)(x, ids, count)


_float_extremes = jax.custom_jvp(_extremes, nondiff_argnums=(2, 3))


@_float_extremes.defjvp
def _every_tie_takes_the_gradient(
    count: int, largest: bool, primals: Any, tangents: Any
) -> tuple[Array, Array]:
    x, ids = primals
    result = _float_extremes(x, ids, count, largest)
    return result, _sum(jnp.where(x == take(result, ids), tangents[0], 0), ids, count)


def _reduce(reduce: Reduce, x: Array, ids: Array, count: int | None, ascending: bool) -> Array:
    """Check the ids, and reduce. They may also span any number of x's leading axes."""
    spans_axes = ids.shape == x.shape[: ids.ndim]
    fits = spans_axes or (is_vector(ids) and x.shape[:1] == (ids.size,))
    require(fits, "segment_ids", f"expected one for each row of {x.shape}, got shape {ids.shape}")
    x = x.reshape(ids.size, *x.shape[ids.ndim if spans_axes else 1 :])
    ids = as_indices(ids.ravel())
    if ascending:
        check(ids[:-1] <= ids[1:], "segment_ids", "they are not in ascending order")
    if count is None:
        count = measured(jnp.max(ids, initial=-1)) + 1
    require(count >= 0, "num_segments", f"expected 0 or more, got {count}")
    return reduce(x, checked_indices(ids, count, "segment_ids"), count)


def _gradient(reduce: Reduce, x: Array, ids: Array, count: int, gradient: Array) -> Array:
    """As in ND4J, the ids may be in any order here."""
    # A linear reduction has one gradient everywhere, which a NaN in x must not spoil.
    at = jnp.zeros_like(x) if reduce in (_sum, _mean, _sum_over_root) else x
    return pull_back(lambda x: _reduce(reduce, x, ids, count, False), [at], [gradient])[0]


def _declare_pair(
    name: str, forward: Callable[..., Array], backward: Callable[..., Any], **options: Any
) -> None:
    allowed: DTypes = options.pop("allowed")
    options["widen"] = not name.endswith(("max", "min"))  # these fill with their dtype's limit
    declare(name, dtypes={"x": allowed, "segment_ids": INTS}, **options)(forward)
    inputs = options["inputs"].replace("segment_ids", "segment_ids gradient")
    doc = f"The gradient of `{name}` with respect to x, and a stand-in for that of the ids."
    dtypes = {"x": FLOATS, "segment_ids": INTS, "gradient": NUMERIC}
    options.update(inputs=inputs, doc=doc, dtypes=dtypes)
    declare(f"{name}_bp", **options)(backward)


def _declare_sorted(kind: str, what: str, reduce: Reduce, empty: int = 0) -> None:
    def forward(x: Array, segment_ids: Array, num_segments: int | None = None) -> Array:
        return _reduce(reduce, x, segment_ids, num_segments, True)

    def backward(x: Array, segment_ids: Array, gradient: Array) -> tuple[Array, Array]:
        require(gradient.ndim, "gradient", "expected a row for each segment, got a scalar")
        result = _gradient(reduce, x, segment_ids, len(gradient), gradient)
        return result, jnp.zeros_like(segment_ids) if kind == "sum" else segment_ids

    doc = (
        f"The {what} of the rows with each of the ascending ids; {empty} for an id with none. "
        "Without `num_segments` the shape depends on data."
    )
    options = {"inputs": "x segment_ids", "doc": doc, "allowed": NUMERIC}
    _declare_pair(f"segment_{kind}", forward, backward, **options)


def _declare_unsorted(
    kind: str, what: str, reduce: Reduce, empty: str = "0", allowed: DTypes = NUMERIC
) -> None:
    def forward(x: Array, segment_ids: Array, num_segments: int) -> Array:
        return _reduce(reduce, x, segment_ids, num_segments, False)

    def backward(
        x: Array, segment_ids: Array, gradient: Array, num_segments: int
    ) -> tuple[Array, Array]:
        return _gradient(reduce, x, segment_ids, num_segments, gradient), jnp.zeros_like(
            segment_ids
        )

    _declare_pair(
        f"unsorted_segment_{kind}",
        forward,
        backward,
        inputs="x segment_ids | num_segments",
        iargs="| num_segments",
        doc=f"The {what} of the rows with each id below `num_segments`; {empty} for one with none.",
        allowed=allowed,
    )


_declare_sorted("sum", "sum", _sum)
_declare_sorted("mean", "mean", _mean)
_declare_sorted("prod", "product", _product, 1)
_declare_unsorted("sum", "sum", _sum)
_declare_unsorted("mean", "mean", _mean)
_declare_unsorted("prod", "product", _product, "1")
_declare_unsorted("sqrt_n", "sum over the root of the count", _sum_over_root, allowed=FLOATS)
for _kind, _what, _far in (("max", "maximum", "minus "), ("min", "minimum", "")):
    _pick = partial(_extreme, largest=_kind == "max")
    _declare_sorted(_kind, _what, partial(_pick, empty_is_zero=True))
    _empty = f"{_far}the dtype's largest value"
    _declare_unsorted(_kind, _what, partial(_pick, empty_is_zero=False), _empty)
