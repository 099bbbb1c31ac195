import ml_dtypes
import numpy as np

from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, INT_DTYPES, Sample, record

difference(
    "Casting NaN, or a float too large for int32 or int64, to an integer",
    nd4j="The result depends on the processor.",
    ours="NaN gives 0, and other values the nearest limit. Shorter integers wrap from int32.",
)
BY_DARGS = difference(
    "`cast` and `bitcast` with the dtype in `dargs`",
    nd4j="1.0.0-M2.1 casts to float32 whatever it is, and refuses `bitcast`.",
    ours="Takes it as it does a dtype code in `iargs`.",
)
difference(
    "`to_uint32` and `to_uint64`",
    nd4j="Always fail, since each refuses its own output dtype.",
    ours="Cast to that dtype.",
    ops="to_uint32 to_uint64",
)
LEAST_INT64 = difference(
    "`min_max_datatype` for the minimum of int64", nd4j="Gives 1.", ours="Gives -2**63."
)


def convert(x, dtype):
    if x.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        whole = np.nan_to_num(x, posinf=0, neginf=0).astype(np.int64).astype(dtype)
        lowest = np.array(-(2 ** (limits.bits - 1))).astype(dtype)
        return np.where(x == np.inf, limits.max, np.where(x == -np.inf, lowest, whole))
    return x.astype(dtype)


def casts(draw):
    x = draw(draw.n, 4, low=-9, high=9)
    return [
        *(Sample([x], iargs=[code]) for code in (6, 1, 3, 7, 9, 11, 13)),
        Sample([draw()], dargs=[np.dtype("int64")], nd4j_differs=BY_DARGS),
    ]


def bad_dtypes(draw):
    return [
        Sample([draw(2)], error="dtype: a value is required"),
        Sample([draw(2)], iargs=[99], error="dtype: 99 is not the code"),
    ]


record("cast", convert, casts, bad=bad_dtypes, dtypes=ALL_DTYPES)

for name in ("double", "float16", "float32", "int32", "int64", "uint32", "uint64"):
    narrows = name in ("float16", "float32")
    record(
        f"to_{name}",
        lambda x, name=name: convert(x, np.dtype(name)),
        lambda draw, low=0 if name == "uint64" else -9: [
            Sample([draw(draw.n, 4, low=low, high=9)]),
            Sample([draw(low=-9, high=-1)]),
        ],
        dtypes=ALL_DTYPES,
        gaps={"gradient": "rounding swamps a finite difference"} if narrows else {},
    )


def bitcast(x, dtype):
    ratio = x.itemsize / dtype.itemsize
    shape = (*x.shape, int(ratio)) if ratio > 1 else x.shape if ratio == 1 else x.shape[:-1]
    return np.frombuffer(x.tobytes(), dtype).reshape(shape)


record(
    "bitcast",
    bitcast,
    lambda draw: [
        Sample([draw(draw.n, 2)], iargs=[11]),
        Sample([draw.ints(3, 2)], iargs=[10]),
        Sample([draw.ints(3, low=2**30, high=2**30 + 2**24)], iargs=[5]),
        Sample([draw.bools(2, 4)], iargs=[9]),
    ],
    bad=lambda draw: [
        Sample([draw.ints(2, 3)], iargs=[10], error=r"x: .* last axis of length 2.*\(2, 3\)"),
        *bad_dtypes(draw),
    ],
    dtypes=INT_DTYPES,
)


def limit_of(dtype, limit):
    if dtype.kind == "b":
        return limit == "max"
    if dtype.kind == "f" and limit == "min":
        return np.finfo(dtype).smallest_normal
    return getattr(np.iinfo(dtype) if dtype.kind in "iu" else ml_dtypes.finfo(dtype), limit)


record(
    "min_max_datatype",
    limit_of,
    lambda draw: [
        Sample(
            [], iargs=[code, limit], nd4j_differs=LEAST_INT64 if (code, limit) == (10, 0) else None
        )
        for code in (5, 1, 3, 7, 10, 14, 17)
        for limit in (0, 1)
    ],
    bad=lambda draw: [Sample([], iargs=[5], error="iargs: expected at least 2")],
    dtypes=["float32"],
)
