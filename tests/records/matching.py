import numpy as np

from tests.support.binary import binary, few_values, operands
from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, Sample, record

difference(
    "A condition's value and epsilon",
    nd4j="Casts both to the array's dtype, so that on integers `lessThan(2.5)` misses 2. The Java "
    "class `MatchCondition` ignores the condition's own epsilon.",
    ours="Compares integers with the value exactly, and uses the epsilon given.",
)
difference(
    "`CompareAndSet` and `CompareAndReplace` in modes 12 to 15",
    nd4j="Changes nothing for `isFinite` and `notFinite`. With a y, modes 12 and 13 of "
    "`CompareAndSet` test x, where every other mode tests y.",
    ours="All 16 modes work alike.",
)
difference(
    "The legacy `MatchCondition`, `And`, `Or` and `Xor` along dimensions",
    nd4j="Drops the extra arguments, and `MatchCondition` then crashes the JVM.",
    ours="Uses them, as the other forms do.",
    ops="match_condition_pairwise",
    families="scalar_bool broadcast_bool",
)


def meets(x, mode, value, eps=1e-5):
    x = np.asarray(x, float)
    return {
        "eps_equals": abs(x - value) <= eps,
        "eps_not_equals": abs(x - value) > eps,
        "less_than": x < value,
        "greater_than": x > value,
        "less_than_or_equal": x <= value,
        "greater_than_or_equal": x >= value,
        "abs_less_than": abs(x) < value,
        "abs_greater_than": abs(x) > value,
        "is_infinite": np.isinf(x),
        "is_nan": np.isnan(x),
        "equals": x == value,
        "not_equals": x != value,
        "abs_greater_than_or_equal": abs(x) >= value,
        "abs_less_than_or_equal": abs(x) <= value,
        "is_finite": np.isfinite(x),
        "not_finite": ~np.isfinite(x),
    }[mode]


ABOVE = [0.5, 1e-5, 3]  # value, eps, mode
SET_NEAR = [0.5, 7, 0.75, 0]  # value, replacement, eps, mode


def bad_mode(*leading, inputs=1):
    return lambda draw: [
        Sample([draw(2)] * inputs, targs=[*leading, 16], error="mode: expected one of")
    ]


def along_axes(draw):
    n = draw.n
    return [
        Sample([draw(n, 5)], iargs=[1], targs=ABOVE),
        Sample([few_values(draw, (3, 2, 4))]),
        Sample([draw(3, 2, 4)], iargs=[-1, 0], targs=[0.5, 0.25, 0], bargs=[True]),
        Sample([draw(3, 4), np.array([0], np.int32)], targs=[9, 0, 3]),
    ]


def count(x, mode, value, eps, axis, keepdims):
    return np.count_nonzero(meets(x, mode, value, eps), axis=axis or None, keepdims=keepdims)


def search(which):
    def reference(x, mode, value, eps, axis, keepdims):
        axes = sorted({a % x.ndim for a in axis}) or list(range(x.ndim))
        mask = np.moveaxis(meets(x, mode, value, eps), axes, range(-len(axes), 0))
        found = np.full(mask.shape[: -len(axes)], -1)
        for index in np.ndindex(found.shape):
            if mask[index].any():
                found[index] = np.flatnonzero(mask[index])[which]
        return np.expand_dims(found, axes) if keepdims else found

    return reference


def bad_searches(draw):
    return [*bad_mode(0, 0)(draw), Sample([draw(2, 0)], iargs=[1], error="x: cannot search along")]


def compare_and_set(x, y, mode, value, replacement, eps):
    if y is None:
        return np.where(meets(x, mode, value, eps), x.dtype.type(replacement), x)
    return np.where(meets(y, mode, value, eps), y, x)


def choose(x, y, mode, value):
    if y is not None:
        x, value = (y, x.item()) if x.size == 1 else (x, y.ravel())
    chosen = x.ravel()[meets(x.ravel(), mode, value)]
    return chosen, chosen.size


record(
    "match_condition_transform",
    meets,
    lambda draw: [Sample([draw(draw.n, 4)], targs=ABOVE), Sample([few_values(draw, [9])])],
    bad=bad_mode(0, 0),
    dtypes=ALL_DTYPES,
    extra=ABOVE,
)
binary(
    "match_condition_pairwise",
    lambda x, y, mode, eps: meets(x, mode, y, eps),
    operands(targs=[0, 0.75, 1]),
    dtypes=ALL_DTYPES,
    extra=[0, 0.75, 1],
)
record("match_condition", count, along_axes, bad=bad_mode(0, 0), dtypes=ALL_DTYPES, extra=ABOVE)
record("first_index", search(0), along_axes, bad=bad_searches, dtypes=ALL_DTYPES, extra=ABOVE)
record("last_index", search(-1), along_axes, bad=bad_searches, dtypes=ALL_DTYPES, extra=ABOVE)
binary(
    "cas",
    compare_and_set,
    lambda draw: [*operands(targs=SET_NEAR)(draw)[:3], Sample([draw(9)], targs=SET_NEAR)],
    dtypes=ALL_DTYPES,
    extra=SET_NEAR,
)
binary(
    "car",
    lambda x, y, mode, value, eps: np.where(meets(x, mode, value, eps), y, x),
    operands(targs=SET_NEAR),
    dtypes=ALL_DTYPES,
    extra=SET_NEAR,
)
record(
    "choose",
    choose,
    lambda draw: [
        Sample([draw(draw.n, 4)], iargs=[3], targs=[0.25]),
        Sample([draw(2, 4), draw(2, 4)], iargs=[2]),
        Sample([draw(2, 4), draw(1, 1)], iargs=[7]),
        Sample([draw(), draw(2, 4)], iargs=[5]),
        Sample([draw(4)], iargs=[3], targs=[9]),
    ],
    bad=lambda draw: [
        Sample([draw(3)], targs=[1], error="iargs: expected at least 1"),
        Sample([draw(3)], iargs=[3], error="value: expected y or a value"),
        Sample([draw(3), draw(2)], iargs=[3], error="y: expected one element or as many"),
        Sample([draw.ints(3)], iargs=[3], targs=[1], error="x: expected floating"),
    ],
)
