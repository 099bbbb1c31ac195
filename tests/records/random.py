"""Random ops have no reference: tests/lowering/ops/test_random.py tests their distributions."""

import numpy as np

from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, Sample, record

difference(
    "Random streams",
    nd4j="An op whose seed argument is 0 may draw the same at every call, `dropout` among them. "
    "`set_seed` has no lasting effect.",
    ours="The numbers are JAX's. Only a non-zero seed or the same `key` repeats a draw, so "
    "`dropout_bp` needs one of them to get `dropout`'s mask. `set_seed` is `of.seed`.",
)
difference(
    "`dropout`, `dropout_bp` and `alpha_dropout_bp`",
    nd4j="With a noise shape, adds 1 to the mask. The gradients are 0 at a probability of 1; "
    "`dropout_bp` is 0 where x is, and `alpha_dropout_bp` multiplies by the forward result.",
    ours="The mask is broadcast as it is, and the gradients are those of the forward ops.",
)
difference(
    "`random_crop`",
    nd4j="Moves only along the last axis, and mixes rows when an inner axis is cropped too.",
    ours="Takes a block from anywhere, with every place as likely.",
)
difference(
    "Legacy `PoissonDistribution`, `GammaDistribution` and `TruncatedNormalDistribution`",
    nd4j="With no x, the first two give only 0 and 1. The third truncates about its scalar mean "
    "even when each element has its own. With x, the first gives 1 between 0 and 1, and the "
    "second falls away from 1 for large x.",
    ours="They draw from the distributions that they are named for, and give true probabilities.",
)
SCALAR = difference("`random_shuffle` of a scalar", nd4j="Fails.", ours="Gives the scalar.")
GIVEN_DTYPE = difference(
    "`random_normal`, `random_bernoulli` and `random_exponential` with a dtype argument",
    nd4j="Gives float32.",
    ours="Gives that dtype.",
)


def ints(*values):
    return np.array(values, "int32")


def shaped(*targs):
    return lambda draw: [
        Sample([ints(draw.n, 2)], targs=targs),
        Sample([ints(2)], targs=targs, dargs=["float64"], nd4j_differs=GIVEN_DTYPE),
    ]


def too_few_targs(draw):
    return [Sample([ints(2)], error="targs: expected at least")]


ONE_DTYPE = {"dtypes": ("float32",)}
record("random_normal", None, shaped(1.0, 2.0), bad=too_few_targs, **ONE_DTYPE)
record("random_bernoulli", None, shaped(0.3), bad=too_few_targs, **ONE_DTYPE)
record("random_exponential", None, shaped(2.0), bad=too_few_targs, **ONE_DTYPE)
record(
    "randomuniform",
    None,
    lambda draw: [
        Sample([ints(draw.n, 2), np.array(1, "float32"), np.array(3, "float32")]),
        Sample([ints(2)], [6, 7], [1.0, 2.0]),
        Sample([ints(2), np.array(1), np.array(9)], [10]),
        Sample([ints(2)], [9]),
        Sample([ints(2)]),
    ],
    bad=lambda draw: [Sample([ints(2), np.array(0.0), np.array(1.0)], error="low: expected the")],
    **ONE_DTYPE,
)
record(
    "random_gamma",
    None,
    lambda draw: [
        Sample([ints(draw.n), draw.positive(2, 1), draw.positive(3)]),
        Sample([ints(2, 2), draw.positive()], [5]),
    ],
    bad=lambda draw: [Sample([ints(2), draw(2), draw(3)], error="beta: expected to broadcast")],
    gaps={"gradient": "rejection sampling is not smooth in alpha for a fixed key"},
)
record(
    "random_poisson",
    None,
    lambda draw: [
        Sample([ints(draw.n), draw.positive(2)]),
        Sample([ints(2, 2), draw.positive()], [5], dargs=["float64"]),
    ],
)
record(
    "random_multinomial",
    None,
    lambda draw: [
        Sample([draw(4, draw.n or 1), np.array(5, "int32")]),
        Sample([draw(2, 3), ints(4)], [0, 9]),
    ],
    bad=lambda draw: [
        Sample([draw(3), ints(2)], error="logits: expected rank 2"),
        Sample([draw(2, 3), ints(0)], error="count: expected 1 or more"),
    ],
)
record(
    "random_shuffle",
    None,
    lambda draw: [
        Sample([draw(draw.n, 2)]),
        Sample([draw(3)], [3]),
        Sample([draw()], nd4j_differs=SCALAR),
    ],
    dtypes=ALL_DTYPES,
)
record(
    "random_crop",
    None,
    lambda draw: [Sample([draw(draw.n, 5), ints(draw.n // 2, 2)], [4])],
    bad=lambda draw: [Sample([draw(2, 3), ints(2, 4)], error="shape: expected to fit")],
)
record(
    "set_seed",
    None,
    lambda draw: [Sample([], [7]), Sample([np.array(7)])],
    bad=lambda draw: [Sample([], error="seed: a value is required")],
    **ONE_DTYPE,
)
record("get_seed", None, lambda draw: [Sample([])], **ONE_DTYPE)


def masking(name, count, *targs):
    def arrays(draw, *shape):
        return [draw(*shape) for _ in range(count)]

    record(
        name,
        None,
        lambda draw: [
            Sample(arrays(draw, draw.n, 4), [0], [0.7, *targs]),
            Sample(
                [*arrays(draw, 4, 4), ints(4, 1).astype(draw.dtype if targs else int)],
                [3],
                [0.7, *targs],
            ),
        ],
        bad=lambda draw: [
            Sample(arrays(draw, 4), [0], [1.5, *targs], error="keep_probability: expected above 0")
        ],
    )


masking("dropout", 1)
masking("dropout_bp", 2)
masking("alpha_dropout_bp", 2, 2.0, 1.0, -1.5)


def legacy(name, *targs, operands=1, **details):
    def samples(draw):
        arrays = [draw(draw.n, 4, low=0.05, high=0.95) for _ in range(operands)]
        return [Sample(arrays, targs=targs)]

    record(name, None, samples, extra=targs, **details)


legacy("dropout_unscaled", 0.7)
legacy("alpha_dropout", 0.7, 2.0, 1.0, -1.5)
legacy("probablistic_merge", 0.3, operands=2)
legacy("choice", operands=2, gaps={"empty": "there is nothing to choose from"})
legacy("linspace_random", 1.0, 3.0, 0.0)
legacy("distribution_uniform", 1.0, 3.0)
legacy("distribution_gaussian", 1.0, 2.0, operands=2)
legacy("distribution_lognormal", 1.0, 0.5)
legacy("distribution_truncated", 1.0, 2.0)
legacy("distribution_bernoulli", 0.3)
legacy("distribution_binomial", 5.0, 0.3)
legacy("distribution_binomial_ex", 5.0, 0.3, operands=2)
legacy("distribution_exponential", 2.0)
legacy("distribution_exponential_inv", 2.0)
legacy("distribution_poisson", 2.0)
legacy("distribution_gamma", 2.0, 3.0)
