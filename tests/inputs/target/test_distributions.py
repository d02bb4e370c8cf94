import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from ucreg import InputError, Marginal
from ucreg._inputs.target.reading import as_marginal

LEVELS = (np.arange(20_000) + 0.5) / 20_000
PRICES = stats.rv_discrete(values=([9.99, 19.99, 29.99], [0.2, 0.3, 0.5]))
POISSON = np.exp(-3) * 3.0 ** np.arange(9) / special.factorial(np.arange(9))
new_style = pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="old scipy")


@pytest.mark.parametrize(
    ("distribution", "values", "mass", "mean"),
    [
        (PRICES, PRICES.xk, PRICES.pk, 22.99),
        (PRICES(loc=0.1), PRICES.xk + 0.1, PRICES.pk, 23.09),
        (stats.poisson(3, loc=0.1), np.arange(9) + 0.1, POISSON, 3.1),
        (stats.poisson(3, -0.7), np.arange(9) - 0.7, POISSON, 2.3),
        (
            stats.zipf(2.5),
            np.arange(1, 9),
            np.arange(1, 9) ** -2.5 / special.zeta(2.5),
            special.zeta(1.5) / special.zeta(2.5),
        ),
    ],
)
def test_each_value_has_its_mass(distribution, values, mass, mean):
    marginal = Marginal.from_distribution(distribution)
    assert_allclose(marginal.cdf(values + 1e-6) - marginal.cdf(values - 1e-6), mass)
    assert marginal.mean() == pytest.approx(mean, rel=1e-9)


@pytest.mark.parametrize(
    "truth",
    [
        stats.geom(1e-7),
        stats.randint(0, 10**9),
        stats.poisson(1e7),
        stats.exponnorm(2),  # Its quantiles take a search.
        stats.rv_histogram(([5, 0, 1], [0, 1, 500, 501]), density=False),
    ],
)
def test_wide_slow_and_gapped_distributions(truth):
    marginal = Marginal.from_distribution(truth)
    assert marginal.mean() == pytest.approx(truth.mean(), abs=1e-6 * truth.std())
    assert marginal._distribution.sd == pytest.approx(truth.std(), rel=1e-3)


def test_a_circular_distribution():
    marginal = Marginal.from_distribution(stats.vonmises(2, loc=1))
    assert_allclose(marginal.cdf([0, 1, 3]), stats.vonmises.cdf([-1, 0, 2], 2), 1e-4)


@new_style
def test_new_style_distributions():
    normal = stats.Normal(mu=5, sigma=2)
    for new, old in (
        (normal, stats.norm(5, 2)),
        (stats.exp(normal / 4), stats.lognorm(0.5, scale=np.exp(1.25))),
        (stats.truncate(normal, lb=5), stats.halfnorm(5, 2)),
        (stats.Binomial(n=10, p=0.3), stats.binom(10, 0.3)),
    ):
        marginal = as_marginal(new)
        assert marginal.mean() == pytest.approx(old.mean())
        assert_allclose(marginal.ppf(LEVELS), old.ppf(LEVELS), atol=1e-4)
    parts = [stats.Normal(), stats.Normal(mu=1000)]
    mixture = as_marginal(stats.Mixture(parts, weights=[0.99, 0.01]))._distribution
    assert_allclose([mixture.mean, mixture.sd], [10, np.sqrt(9901)], rtol=1e-3)
    with pytest.raises(InputError, match="no finite mean"):
        as_marginal(1 / stats.Uniform(a=0, b=1))
    with pytest.raises(InputError, match="frozen"):
        as_marginal(stats.Normal)


class Halves(stats.rv_discrete):
    def _pmf(self, k):
        return 0.5**k


class Doubled(stats.rv_continuous):
    def _cdf(self, x):
        return 2 * x

    def _stats(self):
        return 0.25, None, None, None


class WrongMean(type(stats.expon)):
    def _stats(self):
        return 2.0, 1.0, 2.0, 6.0


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        (stats.invweibull(0.8), "no finite mean"),
        (stats.invweibull(0.4), "no finite mean"),
        (stats.zipf(1.5), "no finite mean"),
        (stats.betabinom(10**7, 2, 3), "too many values"),
        (Halves(a=0, b=50), "total mass of 2,"),
        (Doubled(a=0, b=1), "total mass of 2,"),
        (WrongMean(a=0), r"mean of 1\.0\d*, not 2"),
    ],
)
def test_distributions_that_fail_a_check(distribution, message):
    with pytest.raises(InputError, match=message):
        Marginal.from_distribution(distribution)
