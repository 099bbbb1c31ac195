import numpy as np

from tests.support.records import Sample, record


def quantize(x, low, high, num_bits, narrow_range):
    steps = 2**num_bits - 1 - narrow_range
    scale = (high - low) / steps
    below_zero = np.clip(np.floor(0.5 - low / scale), 0, steps)
    return scale * np.clip(np.floor(x / scale + 0.5), -below_zero, steps - below_zero)


def channel_ranges(draw):
    return [np.array(bounds, draw.dtype) for bounds in ([-1, 0.25, -3], [0.875, 2.125, -1.125])]


# The typical ranges have steps of 1/8, so that a value near a tie rounds alike in any dtype.
record(
    "fake_quant_with_min_max_vars",
    quantize,
    lambda draw: [
        Sample([draw(draw.n, 4)], iargs=[4], targs=[-1, 0.875]),
        Sample([draw(3, 4), draw(low=-2, high=-1), draw.positive(1)], bargs=[True]),
    ],
    bad=lambda draw: [
        Sample([draw(3)], error="low: a value is required"),
        Sample([draw(3)], iargs=[17], targs=[0, 1], error="num_bits: expected 2 to 16, got 17"),
    ],
)
record(
    "fake_quant_with_min_max_vars_per_channel",
    quantize,
    lambda draw: [
        Sample([draw(draw.n, 3), *channel_ranges(draw)], iargs=[4]),
        Sample([draw(2, 2, 3), *channel_ranges(draw)], bargs=[True]),
    ],
    bad=lambda draw: [
        Sample([draw(3, 2), *channel_ranges(draw)], error=r"low: expected shape \(2,\)"),
        Sample([draw(3), *channel_ranges(draw)], iargs=[1], error="num_bits: expected 2 to 16"),
    ],
)
