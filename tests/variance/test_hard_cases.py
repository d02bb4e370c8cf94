"""Cases in which a plain interval or test would be confidently wrong."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import ucreg
from ucreg._estimators.latent.prior import shares

from ..simulate import (
    FORMULA,
    answer,
    findings,
    linked,
    model_of,
    people,
    point,
    sampled_by_outcome,
    slope_error,
)


def fitted(frame, pairs, method, **options):
    model = ucreg.UncoupledOLS.from_formula(FORMULA, frame, frame.y, pairs)
    return point(model, method, **options)


def with_the_sample_s_shares(model, monkeypatch):
    monkeypatch.setattr(shares, "_SMALL_SAMPLE", np.inf)
    return point(model, "latent", noise=0)


@pytest.mark.parametrize(("ones", "noise"), [(25, "auto"), (55, 0)])
def test_well_known_levels_are_not_mixed_to_fit_a_small_sample(
    ones, noise, monkeypatch
):
    frame = people(2000, 0, "rare")  # One in ten is a one.
    sample = 1.0 * (np.arange(400) < ones)
    fit = model_of(frame, 8000, target=sample).fit(n_boot=99, rng=0, noise=noise)
    mixed = with_the_sample_s_shares(model_of(frame, 8000, target=sample), monkeypatch)
    errors = [slope_error(f.params, linked(frame), frame) for f in (fit, mixed)]
    assert errors[0] < 0.5 * errors[1]
    assert (abs(fit.bootstrap_params.mean() - fit.params) < 0.5 * fit.bse).all()


def test_a_sample_that_misses_rare_counts_still_goes_by_rank(monkeypatch):
    frame = people(600, 0, "count")
    sample = frame.y.clip(upper=3).sample(200, random_state=0)
    model = model_of(frame, 20_000, target=sample)
    default = point(model, "latent")
    by_rank = with_the_sample_s_shares(model, monkeypatch)
    assert slope_error(default.params, by_rank.params, frame) < 0.1


@pytest.mark.parametrize("method", ["ra", "latent"])
def test_a_wide_joint_test_allows_for_the_noise_of_the_covariance(method):
    """A covariance that subtracts the pairs' part is noisier, by up to four times."""
    frame = people(1200).assign(level=lambda f: f.index % 61)
    model = model_of(frame, 3600, formula=FORMULA + " + C(level)")
    test = (
        model.fit(method, cov_type="sandwich").wald_test_terms().table.loc["C(level)"]
    )
    inflation = np.array([2, 8]) * 64 / 1200
    df = 60 / inflation
    low, high = stats.f.sf(test.statistic * (df - 59) / (60 * df), 60, df - 59)
    assert stats.chi2.sf(test.statistic, 60) < low <= test.pvalue <= high


def test_joint_tests_say_what_they_would_need():
    frame = people(1200).assign(
        level=lambda f: f.index % 40, cluster=lambda f: f.index // 30
    )
    formula = FORMULA + " + C(level)"
    with pytest.raises(ucreg.InputError, match="replicates"):
        model_of(frame, 4000, formula=formula).fit(n_boot=60, rng=0).wald_test_terms()
    clustered = model_of(frame, 4000, formula=formula, groups="cluster")
    with pytest.raises(ucreg.InputError, match="times as many clusters"):
        clustered.fit(cov_type="sandwich").wald_test_terms()


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_everyone_compared_with_one_person(method):
    frame = people(500)
    pairs = answer(frame.y, np.zeros(499, int), np.arange(1, 500))
    assert (
        "100% of the answers" in findings(fitted(frame, pairs, method))["dominant-rows"]
    )


def test_one_huge_count_matters_only_where_answers_are_counted():
    frame = people(500)
    pairs = ucreg.uncouple(frame, "y", 1500, rng=0)[2].assign(count=[2000] + [1] * 1499)
    assert "dominant-rows" in findings(fitted(frame, pairs, "ra"))
    assert "dominant-rows" not in findings(fitted(frame, pairs, "latent"))


def test_a_pareto_target_is_flagged_and_its_logarithm_is_not():
    frame = people(1000).assign(y=lambda f: (1.0005 - f.y.rank(pct=True)) ** (-1 / 1.5))
    assert "extreme-values" in findings(point(model_of(frame, 3000), "latent"))
    model = ucreg.UncoupledOLS.from_formula(
        "np.log(y) ~ x1", *ucreg.uncouple(frame, "y", 3000, rng=0)
    )
    assert "extreme-values" not in findings(point(model, "latent"))


@pytest.mark.parametrize("method", ["ra", "latent"])
def test_pairs_that_rank_the_amount_behind_a_threshold(method):
    amounts = people(2000)
    pairs = ucreg.uncouple(amounts, "y", 6000, rng=0)[2]
    frame = amounts.assign(y=1.0 * (amounts.y > 0.7))
    fit = fitted(frame, pairs, method)
    assert "finer-ranking" in findings(fit)
    assert "harmless" not in fit.summary().as_text()
    assert method == "ra" or slope_error(fit.params, linked(frame), frame) < 0.07
    at_random = ucreg.uncouple(frame, "y", 6000, rng=0)[2].drop(columns="tie")
    assert "finer-ranking" not in findings(fitted(frame, at_random, method))


@pytest.mark.parametrize("options", [{"method": "ra"}, {}])
def test_a_guessed_tail_widens_the_intervals(options):
    frame = people(4000, 0, "lognormal")
    edges = np.r_[0, frame.y.quantile([0.2, 0.4, 0.6, 0.8]), np.inf]
    guessed = ucreg.Marginal.from_brackets(edges, np.ones(5))
    told = ucreg.Marginal.from_brackets(edges, np.ones(5), mean=guessed.mean())
    wide, narrow = (
        model_of(frame, 16_000, target=t).fit(n_boot=99, rng=0, **options)
        for t in (guessed, told)
    )
    assert wide.params["x1"] == pytest.approx(narrow.params["x1"])
    assert wide.bse["x1"] > 1.3 * narrow.bse["x1"]


def test_an_interval_reaches_the_fit_with_the_longest_likely_tail():
    frame = people(4000, 0, "lognormal")
    edges = np.r_[0, frame.y.quantile([0.2, 0.4, 0.6, 0.8]), np.inf]
    guessed = ucreg.Marginal.from_brackets(edges, np.ones(5))
    ranks = (np.arange(100_000) + 0.5) / 100_000
    excess = guessed.mean() - np.minimum(guessed.ppf(ranks), edges[-2]).mean()
    longest = guessed.mean() + excess * np.expm1(1.96 * 0.4)
    told = ucreg.Marginal.from_brackets(edges, np.ones(5), mean=longest)
    wide, far = (
        model_of(frame, 16_000, target=t).fit(cov_type="sandwich")
        for t in (guessed, told)
    )
    reach = wide.conf_int().loc["x1", 1] - wide.params["x1"]
    assert reach == pytest.approx(far.params["x1"] - wide.params["x1"], rel=0.15)


@pytest.mark.parametrize("source", ["named", "means", "tables"])
def test_a_guessed_tail_widens_them_with_groups_too(source):
    frame = people(1200, 0, "lognormal").assign(group=np.arange(1200) % 3)
    levels = [0.1, 0.25, 0.5, 0.75, 0.9]
    table = ucreg.Marginal.from_quantiles(frame.y.quantile(levels).to_dict())
    options = {"target_by": "group", "target": table}
    if source == "means":
        options["group_means"] = dict.fromkeys(range(3), table.mean())
    elif source == "tables":
        options["target"] = dict.fromkeys(range(3), table)
    plain, grouped = (
        model_of(frame, 4800, **given).fit("latent", cov_type="sandwich")
        for given in ({"target": table}, options)
    )
    assert_allclose(grouped.bse["x1"], plain.bse["x1"], rtol=0.05)


def test_a_constraint_of_zeros_is_refused():
    s = ucreg.datasets.salary_survey(rng=0)
    fit = ucreg.UncoupledOLS.from_formula(
        "salary ~ education", s.data, s.target, s.pairs
    ).fit(rng=0)
    with pytest.raises(ucreg.InputError, match="zero"):
        fit.wald_test(np.array([[0, 1], [0, 0]]))


def test_weights_that_give_the_target_away_still_get_intervals():
    seeds = np.random.SeedSequence([0, *b"['smooth', 10000]"]).spawn(42)
    rng = np.random.default_rng(seeds[-1])
    frame = sampled_by_outcome(people(100_000, 1, "lognormal"), 2000, rng, "smooth")
    target = ucreg.Marginal.from_sample(frame["y"], weights=frame["w"])
    model = model_of(frame, 10_000, rng, target=target, weights="w", same_units=True)
    fit = model.fit("latent", cov_type="sandwich")
    weighted = smf.wls(FORMULA, frame, weights=frame["w"]).fit(cov_type="HC1")
    assert_allclose(fit.params, weighted.params, atol=0.015)
    assert (fit.bse / weighted.bse).between(0.8, 1.15).all(), fit.bse / weighted.bse
