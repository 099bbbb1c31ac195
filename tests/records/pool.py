from dataclasses import replace

import numpy as np

from tests.support.differences import difference
from tests.support.records import (
    ALL_DTYPES,
    NUMERIC_DTYPES,
    RECORDS,
    Sample,
    record,
    record_backprop,
)
from tests.support.windows import distinct, in_format, steps, windows

ARGMAX = difference(
    "`max_pool_with_argmax` with a window or stride above 1",
    nd4j="Gives both results the input's shape, always pools as NCHW, and merely counts up in "
    "place of the positions.",
    ours="Pools as `maxpool2d` does, and gives each maximum's flat position in its image.",
)
PNORM_SAME = difference(
    "`pnormpool2d_bp` in the same padding mode",
    nd4j="Omits the padding that `pnormpool2d` adds, so it is not that op's gradient.",
    ours="Is the gradient of `pnormpool2d`.",
)
difference(
    "Max pooling of -inf, and p-norm pooling of zeros or large values",
    nd4j="Gives the lowest finite number for a window of -inf. A p-norm's powers overflow, and a"
    " window of zeros has a NaN gradient.",
    ours="Gives -inf, the norm and a zero gradient.",
)
difference(
    "`maxpool2d` of booleans",
    nd4j="Has no kernel for them.",
    ours="Takes every dtype.",
    ops="maxpool2d",
    dtypes=("bool",),
)
difference(
    "`maxpool3dnew` of integers and booleans",
    nd4j="Has kernels only for floats.",
    ours="Takes every dtype.",
    ops="maxpool3dnew",
    dtypes=("int32", "int64", "bool"),
)


def lowest(x):
    return -np.inf if x.dtype.kind == "f" else x.min(initial=0)


def max_pool(x, **placement):
    return in_format(windows(x, fill=lowest(x), **placement).max(-2), placement["data_format"])


def max_and_argmax(x, *, dtype, **placement):
    numbers = np.broadcast_to(np.arange(np.prod(x.shape[1:])).reshape(x.shape[1:]), x.shape)
    winners = windows(x.astype(float), fill=-np.inf, **placement).argmax(-2, keepdims=True)
    positions = np.take_along_axis(windows(numbers, **placement), winners, -2)[..., 0, :]
    return max_pool(x, **placement), in_format(positions, placement["data_format"])


def average_pool(x, *, divisor, **placement):
    counted = windows(np.ones_like(x), fill=divisor == "include_padding", **placement).sum(-2)
    y = windows(x, **placement).sum(-2) / (1 if divisor == "none" else counted)
    return in_format(y, placement["data_format"])


def norm_pool(x, *, p, **placement):
    return in_format(np.linalg.norm(windows(x, **placement), p, -2), placement["data_format"])


def samples_2d(extra=0, other=0):
    def samples(draw):
        return [
            Sample([distinct(draw, draw.n, 2, 5, 4)], [*steps([3, 2], 2, [1, 0]), extra]),
            Sample(
                [distinct(draw, 1, 4, 5, 2)], [*steps([2, 3], [1, 2], 0, [2, 1], mode=1), other, 1]
            ),
            Sample([distinct(draw, 1, 2, 4, 5)], [*steps([2, 2], 2), extra]),
            Sample([distinct(draw, 2, 2, 3, 2)], [*steps([2, 3]), other, 1]),
            Sample([distinct(draw, 1, 1, 10, 11)], [*steps([9, 9], 1, [1, 0]), extra]),
        ]

    return samples


def samples_3d(draw):
    return [
        Sample([distinct(draw, draw.n, 1, 3, 3, 4)], [*steps([2, 1, 3], [1, 2, 2], [0, 0, 1]), 0]),
        Sample(
            [distinct(draw, 1, 3, 3, 2, 2)],
            [*steps([2, 2, 2], [2, 1, 1], 0, [1, 2, 1], mode=1), 1, 1],
        ),
    ]


def bad_windows(rank):
    def bad(draw):
        x, kernel = draw(1, 1, *[3] * rank), [2] * rank
        return [
            Sample([x[0]], [*steps(kernel), 1], error=f"x: expected rank {rank + 2}"),
            Sample([x], [*steps(kernel, dilation=0), 1], error="dilation: expected at least 1"),
            Sample([x], steps(kernel)[:-1], error="iargs: expected at least"),
        ]

    return bad


def samples_argmax(draw):
    return [
        *(replace(sample, nd4j_differs=ARGMAX) for sample in samples_2d()(draw)),
        Sample([draw(2, 2, 3, 2)], steps([1, 1], mode=1), dargs=[np.dtype("int32")]),
    ]


def samples_max(draw):
    return [*samples_2d()(draw), Sample([distinct(draw, 1, 1, 3, 3)], [*steps([2, 2], mode=2), 0])]


def samples_average(draw):
    return [*samples_2d(0, 1)(draw), Sample([draw(1, 1, 3, 3)], [*steps([2, 2]), 2])]


def samples_norm_bp(draw):
    forward = RECORDS["pnormpool2d"]
    return [
        replace(
            s,
            inputs=[*s.inputs, draw(*forward.expected(s)[0].shape)],
            targs=[1e-8],
            nd4j_differs=PNORM_SAME if s.iargs[8] else None,
        )
        for s in forward.samples(draw)
    ]


record("maxpool2d", max_pool, samples_max, bad=bad_windows(2), dtypes=ALL_DTYPES)
record("maxpool3dnew", max_pool, samples_3d, bad=bad_windows(3), dtypes=ALL_DTYPES)
record(
    "max_pool_with_argmax",
    max_and_argmax,
    samples_argmax,
    bad=lambda draw: bad_windows(2)(draw)[::2],
    dtypes=NUMERIC_DTYPES,
)
record("avgpool2d", average_pool, samples_average, bad=bad_windows(2))
record("avgpool3dnew", average_pool, samples_3d, bad=bad_windows(3))
record("pnormpool2d", norm_pool, samples_2d(2, 3), bad=bad_windows(2))

for forward in ("maxpool2d", "maxpool3dnew", "avgpool2d", "avgpool3dnew"):
    record_backprop(f"{forward}_bp")
record_backprop("pnormpool2d_bp", samples=samples_norm_bp)
