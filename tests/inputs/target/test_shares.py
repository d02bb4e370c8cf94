import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ucreg import AmbiguousInputError, InputError, Marginal

from ...simulate import real

LEVELS = (np.arange(20_000) + 0.5) / 20_000
FIFTHS = np.array([7.0, 12, 17, 23, 41])


def slope(quantiles):
    """The slope on a normal feature that sets the rank."""
    return quantiles @ stats.norm.ppf(LEVELS) / len(LEVELS)


@pytest.mark.parametrize("size", [4, 5, 10, 100])
@pytest.mark.parametrize(
    "truth", [stats.lognorm(0.8, scale=30), stats.pareto(3), stats.norm(-50, 10)]
)
def test_group_means_recover_the_distribution(truth, size):
    values = truth.ppf(LEVELS)
    means = values.reshape(size, -1).mean(axis=1)
    found = Marginal.from_shares(means, mean=means.mean()).ppf(LEVELS)
    assert_allclose(found.reshape(size, -1).mean(axis=1), means, rtol=0.01)
    assert slope(found) == pytest.approx(slope(values), rel=0.01)


@pytest.mark.parametrize("name", ["wage1", "401ksubs", "nettfa"])
def test_decile_shares_of_real_data(name):
    frame, _, column = real(name)
    values = np.quantile(frame[column], LEVELS, method="inverted_cdf")
    shares = 100 * values.reshape(10, -1).sum(axis=1) / values.sum()
    marginal = Marginal.from_shares(shares, mean=values.mean())
    assert marginal.mean() == pytest.approx(values.mean())
    assert slope(marginal.ppf(LEVELS)) == pytest.approx(slope(values), rel=0.02)


@pytest.mark.parametrize(
    "shares",
    [
        FIFTHS,
        [0, 0, 10, 30, 60],
        [0, 5, 15, 30, 50],
        [-3, 0, 8, 25, 70],
        [10, 20, 20, 25, 25],
    ],
)
def test_zeros_debts_and_equal_shares_keep_their_means(shares):
    marginal = Marginal.from_shares(shares, mean=20)
    found = marginal.ppf(LEVELS)
    assert_allclose(found.reshape(5, -1).mean(axis=1), shares, rtol=0.01, atol=0.01)
    assert (np.diff(found) >= -1e-9).all() and (found[0] < 0) == (shares[0] < 0)


def test_fractions_means_and_a_labelled_total_are_the_same():
    labelled = pd.Series([100, *FIFTHS], ["Total", *"abcde"])
    expected = Marginal.from_shares(FIFTHS, mean=300, n=500)
    assert "5 class means of 500" in repr(expected) and "assumed" not in repr(expected)
    for shares in (FIFTHS / 100, 15 * FIFTHS, labelled):
        found = Marginal.from_shares(shares, mean=300)
        assert_allclose(found.ppf(LEVELS), expected.ppf(LEVELS), rtol=1e-6)


@pytest.mark.parametrize(
    ("shares", "mean", "message"),
    [
        (FIFTHS[::-1], 300, "poorest class to the richest"),
        ([*FIFTHS, 18], 300, "top 5%"),
        (FIFTHS.cumsum(), 300, "cumulative"),
        ([*FIFTHS, 100], 300, "total"),
        ([40, 60], 300, "three or more"),
        ([10, None, 60], 300, "finite"),
        (FIFTHS, -300, "impossible"),
        (FIFTHS, None, "mean must be"),
    ],
)
def test_bad_shares(shares, mean, message):
    with pytest.raises(InputError, match=message):
        Marginal.from_shares(shares, mean=mean)


def test_a_missing_group_is_suspected():
    with pytest.raises(AmbiguousInputError, match="adds up to 59"):
        Marginal.from_shares(FIFTHS[:-1], mean=300)
