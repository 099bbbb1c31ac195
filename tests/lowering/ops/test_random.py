"""The distributions of the random ops, and how their draws follow seeds and keys."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy import stats

import opfuse as of
from opfuse_lowering import registry

N = 20_000
UNLIKELY = 1e-4  # the p-value that fails a test, whose draws are fixed by the seed


@pytest.fixture(autouse=True)
def seeded():
    of.seed(0)


def run(name, *arguments, **options):
    return np.asarray(of.execute(name, *arguments, **options)[0])


def legacy(name, *extra, x=None, y=None, dtype="float32"):
    z = of.array(np.full(N, np.nan, dtype))
    assert of.execute_legacy("random", name, x, y, z, extra=extra) is z
    return np.asarray(z)


def assert_drawn_from(draws, distribution):
    draws = np.asarray(draws, np.float64).ravel()
    if hasattr(distribution, "pmf"):
        # Spreading each count over its step of the CDF makes it uniform.
        assert (distribution.pmf(draws) > 0).all()
        spread = np.random.default_rng(0).random(draws.size) * distribution.pmf(draws)
        draws, distribution = distribution.cdf(draws) - spread, stats.uniform()
    assert stats.kstest(draws, distribution.cdf).pvalue > UNLIKELY


def categorical(*weights):
    return stats.rv_discrete(values=(range(len(weights)), weights))


def range_of(count):
    return np.arange(count, dtype="float32")


SIZE, ONES = np.array([N]), np.ones(N, "float32")
LOGITS = np.array([[900, -np.inf, 900 + np.log(3)]])

DRAWS = {
    "uniform": (lambda: run("randomuniform", [SIZE], targs=[-1, 3]), stats.uniform(-1, 4)),
    "uniform by default": (lambda: of.ops.randomuniform(N), stats.uniform()),
    "integers": (lambda: run("randomuniform", [SIZE], [9], [-2, 5]), stats.randint(-2, 5)),
    "unbounded": (lambda: run("randomuniform", [SIZE], [7]), stats.randint(0, 127)),
    "normal": (lambda: run("random_normal", [SIZE], targs=[1, 2]), stats.norm(1, 2)),
    "bernoulli": (lambda: run("random_bernoulli", [SIZE], targs=[0.3]), stats.bernoulli(0.3)),
    "exponential": (lambda: run("random_exponential", [SIZE], targs=[4]), stats.expon(0, 0.25)),
    "gamma": (lambda: run("random_gamma", [SIZE, [9.0, 0.5], 2.0])[:, 1], stats.gamma(0.5, 0, 0.5)),
    "poisson": (lambda: run("random_poisson", [SIZE, [3.0]]), stats.poisson(3)),
    "large poisson": (lambda: run("random_poisson", [SIZE, [900.0]]), stats.poisson(900)),
    "classes": (lambda: run("random_multinomial", [LOGITS, N], [0]), categorical(0.25, 0, 0.75)),
    "columns": (lambda: run("random_multinomial", [LOGITS.T, N]), categorical(0.25, 0, 0.75)),
    "dropout": (lambda: run("dropout", [ONES], [0], [0.25]) / 4, stats.bernoulli(0.25)),
}
# The extra arguments, the operands and the distribution.
LEGACY = {
    "UniformDistribution": ((-1, 3), {}, stats.uniform(-1, 4)),
    "DropOut": ((0.25,), {"x": ONES}, stats.bernoulli(0.25)),
    "DropOutInverted": ((0.25,), {"x": ONES / 4}, stats.bernoulli(0.25)),
    "ProbablisticMerge": ((0.3,), {"x": 0 * ONES, "y": ONES}, stats.bernoulli(0.3)),
    "Choice": ((), {"x": [2.0, 1.0, 0.0], "y": [0.25, 0.25, 0]}, categorical(0.5, 0.25, 0.25)),
    "GaussianDistribution": ((1, 2), {}, stats.norm(1, 2)),
    "BernoulliDistribution": ((0.3,), {}, stats.bernoulli(0.3)),
    "BinomialDistribution": ((6, 0.3), {}, stats.binom(6, 0.3)),
    "BinomialDistributionEx": ((500, 0.7), {}, stats.binom(500, 0.7)),
    "LogNormalDistribution": ((1, 0.5), {}, stats.lognorm(0.5, 0, np.e)),
    "TruncatedNormalDistribution": ((1, 2), {}, stats.truncnorm(-2, 2, 1, 2)),
    "AlphaDropOut": ((0.3, 0.25, 0.75, -3), {"x": ONES}, stats.bernoulli(0.3)),
    "ExponentialDistribution": ((4,), {}, stats.expon(0, 0.25)),
    "ExponentialDistributionInv": ((4,), {}, stats.expon(0, 0.25)),
    "PoissonDistribution": ((3,), {}, stats.poisson(3)),
    "GammaDistribution": ((2, 4), {}, stats.gamma(2, 0, 0.25)),
}
DRAWS |= {
    name: (partial(legacy, name, *extra, **operands), distribution)
    for name, (extra, operands, distribution) in LEGACY.items()
}


def test_every_legacy_form_is_tested():
    names = {place.name for place in registry.legacy_forms() if place.family == "random"}
    assert names == {*LEGACY, "Linspace"}


@pytest.mark.parametrize("name", DRAWS)
def test_distribution_freshness_and_repetition(name):
    draw, distribution = DRAWS[name]
    first = np.asarray(draw())
    assert_drawn_from(first, distribution)
    compiles = of.stats().compiles
    assert (first != np.asarray(draw())).any()
    of.seed(0)
    with of.eager():
        np.testing.assert_array_equal(draw(), first)
    assert of.stats().compiles == compiles


def test_queued_draws_are_those_of_an_eager_run():
    def draws():
        of.seed(3)
        results = [of.ops.random_normal(4), of.ops.random_shuffle(range_of(9))]
        results.append(of.ops.dropout(of.ops.random_normal(4), 0.5))
        return np.concatenate([np.asarray(x) for x in results])

    with of.eager():
        expected = draws()
    for _ in range(3):  # a chain is fused when it repeats
        np.testing.assert_allclose(draws(), expected, rtol=1e-6)


def test_a_callers_jit_takes_a_key():
    draw = jax.jit(lambda key: of.ops.random_normal(N, key=key))
    first = draw(jax.random.key(1))
    assert_drawn_from(first, stats.norm())
    np.testing.assert_array_equal(draw(jax.random.key(1)), first)
    assert (draw(jax.random.key(2)) != first).any()
    with pytest.raises(of.OpError, match="needs a key"):
        jax.jit(lambda x: of.ops.dropout(x, 0.5))(ONES)


SEEDED = {
    "randomuniform": lambda seed: ([[50]], [5, seed], [0, 1]),
    "random_gamma": lambda seed: ([[50], 2.0], [seed]),
    "random_poisson": lambda seed: ([[50], 9.0], [seed]),
    "random_shuffle": lambda seed: ([range_of(50)], [seed]),
    "random_crop": lambda seed: ([range_of(N), [2]], [seed]),
    "dropout": lambda seed: ([range_of(50)], [seed], [0.5]),
}


@pytest.mark.parametrize("name", SEEDED)
def test_an_ops_own_seed_repeats_its_draw_without_compiling(name):
    first = run(name, *SEEDED[name](7))
    compiles = of.stats().compiles
    np.testing.assert_array_equal(run(name, *SEEDED[name](7)), first)
    assert (run(name, *SEEDED[name](8)) != first).any()
    assert (run(name, *SEEDED[name](0)) != run(name, *SEEDED[name](0))).any()
    assert of.stats().compiles == compiles


@pytest.mark.parametrize("seed", [7, -3, 2**40 + 5])
def test_set_seed_and_get_seed_reach_the_stream(seed):
    of.seed(seed)
    expected = np.asarray(of.ops.random_normal(4))
    of.seed(1)
    of.execute("set_seed", iargs=[seed])
    assert run("get_seed") == seed
    np.testing.assert_array_equal(of.ops.random_normal(4), expected)


def test_set_seed_is_refused_while_recording():
    with pytest.raises(of.OpError, match="only once"):
        of.jit(lambda x: of.ops.set_seed(1))(of.array(ONES))


def test_dropout_gradients_have_the_forward_mask():
    x, gradient = np.zeros(50, "float32"), range_of(50)
    mask = run("dropout", [x + 1], [7], [0.5])
    np.testing.assert_array_equal(run("dropout_bp", [x, gradient], [7], [0.5]), mask * gradient)
    np.testing.assert_array_equal(run("dropout_bp", [x, gradient], [7], [1.0]), gradient)
    by_alpha = run("alpha_dropout_bp", [x, gradient], [7], [0.5, 2, 1, -3])
    np.testing.assert_array_equal(by_alpha, mask * gradient)


def test_dropout_shares_its_mask_along_the_noise_shape():
    result = run("dropout", [np.ones((40, 3)), [40, 1]], [0], [0.5])
    assert {tuple(row) for row in result} == {(0, 0, 0), (2, 2, 2)}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_rounding_does_not_reach_the_upper_bound(dtype):
    assert legacy("UniformDistribution", 0, 1, dtype=dtype).max() < 1


def test_shuffle_and_crop_reach_every_arrangement_evenly():
    x, keys = range_of(12).reshape(3, 4), jax.random.split(jax.random.key(0), 3000)
    shuffled = np.asarray(jax.vmap(lambda key: of.ops.random_shuffle(x, key=key))(keys))
    assert (np.sort(shuffled, axis=1) == x).all()
    cropped = np.asarray(jax.vmap(lambda key: of.ops.random_crop(x, (2, 2), key=key))(keys))
    assert (cropped - cropped[:, :1, :1] == x[:2, :2]).all()
    for results in (shuffled, cropped):
        _, counts = np.unique(results, axis=0, return_counts=True)
        assert len(counts) == 6
        assert stats.chisquare(counts).pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("name", "extra", "operands", "distribution"),
    [
        ("GaussianDistribution", (0, 2), {"x": ONES, "y": 5 * ONES}, stats.norm(5, 2)),
        ("LogNormalDistribution", (0, 2), {"y": ONES}, stats.lognorm(2, 0, np.e)),
        ("TruncatedNormalDistribution", (0, 1), {"y": 5 * ONES}, stats.truncnorm(-2, 2, 5)),
        ("BernoulliDistribution", (0.9,), {"x": ONES / 5}, stats.bernoulli(0.2)),
        ("BinomialDistributionEx", (6, 0.9), {"y": ONES / 5}, stats.binom(6, 0.2)),
        ("BinomialDistribution", (2, 0), {"y": [0.25, 1.0, 1.0]}, categorical(0, 0.75, 0.25)),
    ],
)
def test_legacy_parameters_from_an_operand(name, extra, operands, distribution):
    assert_drawn_from(legacy(name, *extra, **operands), distribution)


def test_z_as_every_operand_is_not_read():
    z = of.array(ONES * np.nan)
    of.execute_legacy("random", "GaussianDistribution", z, z, z, extra=[1, 2])
    assert_drawn_from(z, stats.norm(1, 2))


SPAN = np.linspace(-0.5, 0.9, N)


@pytest.mark.parametrize(
    ("name", "extra", "x", "expected"),
    [
        ("Linspace", (1, 3, 0), None, np.linspace(1, 3, N)),
        ("Linspace", (1, 1, 0.5), None, 1 + np.arange(N) / 2),
        ("ExponentialDistribution", (4,), SPAN, SPAN.clip(0) / 4),
        ("ExponentialDistributionInv", (4,), abs(SPAN), stats.expon(0, 0.25).ppf(abs(SPAN))),
        ("PoissonDistribution", (3,), 9 * SPAN, stats.poisson(3).cdf(np.floor(9 * SPAN) - 1)),
        ("GammaDistribution", (2, 4), SPAN, stats.gamma(2, 0, 0.25).cdf(SPAN)),
    ],
)
def test_legacy_forms_that_draw_nothing(name, extra, x, expected):
    np.testing.assert_allclose(legacy(name, *extra, x=x, dtype="float64"), expected, rtol=1e-9)


@pytest.mark.parametrize("rate", [1.1e4, 1e8, 1e12])
def test_poisson_at_a_high_rate(rate):
    draws = np.asarray(of.ops.random_poisson([20_000], np.array(rate)))
    assert (draws % 1 == 0).all()
    assert abs(draws.mean() - rate) < 0.03 * rate**0.5
    assert draws.var() == pytest.approx(rate, rel=0.04)


def test_binomial_of_many_trials():
    draws = np.asarray(of.ops.distribution_binomial(np.zeros(20_000, np.float32), 1e10, 0.5))
    assert draws.var(dtype=float) == pytest.approx(1e10 / 4, rel=0.04)
