import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.svm import LinearSVC

import ucreg
from ucreg.baselines import QuantileMatching, SVMRank

from .simulate import FORMULA, people


@pytest.mark.parametrize("cost", [0.001, 1.0])
@pytest.mark.parametrize("shape", ["normal", "count"])
def test_direction_matches_scikit_learn(shape, cost):
    data, target, pairs = ucreg.uncouple(people(300, 0, shape), "y", 900, rng=0)
    gaps = data.loc[pairs.higher].to_numpy() - data.loc[pairs.lower].to_numpy()
    oracle = LinearSVC(C=cost, fit_intercept=False, dual=False, tol=1e-10).fit(
        np.r_[gaps, gaps],
        np.repeat([1, -1], 900),
        np.r_[1 - pairs.tie / 2, pairs.tie / 2] + 1e-15,
    )
    fit = SVMRank.from_formula(FORMULA, data, target, pairs).fit(C=cost)
    assert_allclose(fit.params, [0, *oracle.coef_[0]], atol=1e-6)


def test_predictions_are_quantiles_at_the_scores_ranks():
    frame = people(200, 0, "lognormal", noise=0.001)
    data, target, pairs = ucreg.uncouple(frame, "y", 3000, rng=0)
    fit = SVMRank(target, data, pairs).fit()
    assert_allclose(np.sort(fit.predict()), np.sort(target))
    assert np.corrcoef(fit.predict(data), frame.y)[0, 1] > 0.999
    assert fit.predict(data.head(2).assign(x1=[np.nan, 99])).tolist() == pytest.approx(
        [np.nan, target.max()], nan_ok=True
    )
    with pytest.raises(ValueError, match="positive"):
        fit.model.fit(C=0)


SCORES = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
GRID = np.array([-1.5, -0.5, 0, 1, 2])


@pytest.mark.parametrize("noise", [None, 0])
@pytest.mark.parametrize("sign", [1, -1])
def test_matching_with_no_noise_recovers_each_rows_value(sign, noise):
    x = pd.Series(np.random.default_rng(0).normal(size=50), np.arange(50)[::-1])
    y = np.exp(sign * x)
    fit = QuantileMatching(np.sort(y), x, increasing=sign > 0, noise=noise).fit()
    pd.testing.assert_series_equal(fit.predict(), y)
    assert_allclose(fit.predict([-9 * sign, 9 * sign]), [y.min(), y.max()])


def test_equal_features_share_the_mean_of_their_values():
    fit = QuantileMatching([1, 2, 6, 10], [0, 0, 0, 1, 0, 0, 0, 1]).fit()
    assert_allclose(fit.predict([0, 0.5, 1]), [3, 6.5, 10])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("target", "noise", "signal"),
    [
        (stats.norm(1e6, 5), 4, stats.norm(1e6, 3)),
        (stats.norm(0, 5), None, stats.norm(0, 5)),
        # Skewed noise, whose mean of 2 counts as part of the function.
        (stats.gamma(5), stats.gamma(2), stats.gamma(3, loc=2)),
        (
            ucreg.Marginal.from_distribution(stats.gamma(5)),
            ucreg.Marginal.from_sample(stats.gamma(2).ppf(stats.norm.cdf(SCORES))),
            stats.gamma(3, loc=2),
        ),
        (stats.lognorm(1.2), 0.001, stats.lognorm(1.2)),
    ],
)
def test_deconvolution_matches_known_sums(target, noise, signal, sign):
    fit = QuantileMatching(target, SCORES, increasing=sign > 0, noise=noise).fit()
    truth = signal.ppf(stats.norm.cdf(sign * GRID))
    assert_allclose(fit.predict(GRID), truth, rtol=0, atol=0.02 * signal.std())


@pytest.mark.parametrize(
    ("function", "noise", "tolerance"),
    [(lambda x: np.exp(1.5 * x), 0.5, 0.2), (lambda x: 3.0 * (x > 0.5), 1e-4, 1e-3)],
)
def test_deconvolution_of_a_sample_with_a_long_tail_or_a_gap(
    function, noise, tolerance
):
    y = function(SCORES) + np.random.default_rng(0).normal(0, noise, len(SCORES))
    fit = QuantileMatching(y, SCORES, noise=noise).fit()
    assert_allclose(fit.predict(GRID), function(GRID), atol=tolerance)
    assert fit.predict().mean() == pytest.approx(y.mean(), rel=0.02)


def test_matching_drops_missing_values_and_reads_new_rows_by_name():
    x = pd.Series([1, None, 2, 3], list("abcd"), name="age")
    with pytest.warns(
        ucreg.DroppedDataWarning, match="1 (row|target value) .missing"
    ) as caught:
        fit = QuantileMatching([30, 10, np.nan, 20], x).fit()
    assert len(caught) == 2
    x[:] = 0
    assert_allclose(fit.predict(), [10, np.nan, 20, 30])
    rows = pd.DataFrame({"other": 0, "age": [2.5]}, index=["z"])
    assert fit.predict(rows).to_dict() == {"z": pytest.approx(25)}
    assert_allclose([fit.predict({"age": 2}), fit.predict(2)], 20)
    with pytest.raises(ucreg.InputError, match="no column 'age'"):
        fit.predict(rows[["other"]])
    assert repr(fit).endswith(
        "(model=<QuantileMatching: 3 rows, increasing, no noise>)"
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"noise": 2}, "leaves nothing for x"),
        ({"noise": -1}, "0 or more"),
        ({"noise": [0.1, -0.1]}, "a Marginal"),
        ({"noise": "auto"}, "finite number"),
        ({"noise": stats.cauchy()}, "no finite mean"),
        ({"increasing": "no"}, "True or False"),
        ({"x": np.ones((5, 2))}, "one column"),
        ({"x": [1, 1, np.nan]}, "two different"),
        ({"x": [1, 2, np.inf]}, "inf in row 2"),
        ({"x": ["a", "b"]}, "must hold numbers"),
    ],
)
def test_matching_refuses_bad_input(given, message):
    with pytest.raises(ucreg.InputError, match=message):
        QuantileMatching(**{"target": SCORES, "x": SCORES} | given)
