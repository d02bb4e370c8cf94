"""Own answers: against linked fits, a direct likelihood, and a jackknife."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import ucreg

from ..simulate import (
    FORMULA,
    edges_at,
    findings,
    in_brackets,
    interval_regression,
    linked,
    own_answers,
    pairs_inside,
    people,
    slope_error,
    statistics,
    text_of,
    villages,
)

LOGS = FORMULA.replace("y", "np.log(y)")
LOGNORMAL = stats.lognorm(0.5 * np.sqrt(0.8 + 0.36 * 0.24 + 1), scale=np.exp(0.12))


def fit_of(frame, target, bounds, pairs=None, formula=LOGS, **options):
    model = ucreg.UncoupledOLS.from_formula(
        formula, frame.drop(columns="y"), target, pairs, bounds=bounds, **options
    )
    return model.fit(cov_type="sandwich")


@pytest.mark.parametrize("target", [None, "same", "other"])
@pytest.mark.parametrize("with_pairs", [False, True])
def test_exact_values_give_statsmodels_fit(target, with_pairs):
    frame = villages(60, 8, 0).assign(w=lambda f: 1 + f.index % 3)
    exact, same = (frame.y, frame.y), target == "same"
    pairs = ucreg.uncouple(frame, "y", 500, noise=1, rng=0)[2] if with_pairs else None
    target = target and (frame.y if same else villages(300, 2, 1).y)
    fit = fit_of(frame, target, exact, pairs, FORMULA, same_units=same)
    oracle = smf.ols(FORMULA, frame).fit(cov_type="HC0")
    assert_allclose(fit.params, oracle.params)
    assert_allclose(fit.bse, oracle.bse * np.sqrt(480 / 479))

    with ucreg.confirm("unweighted-target"):
        fit = fit_of(frame, target, exact, pairs, FORMULA, weights="w", groups="group")
    clusters = {"groups": frame.group, "use_correction": False}
    oracle = smf.wls(FORMULA, frame, weights=frame.w).fit("pinv", "cluster", clusters)
    assert_allclose(fit.params, oracle.params)
    assert_allclose(fit.bse, oracle.bse * np.sqrt(60 / 59))


def test_so_they_do_for_other_estimands():
    frame = people(500, 0, "poisson").assign(v=people(500, 0, "lognormal").y)
    glm = ucreg.UncoupledGLM.from_formula(
        FORMULA, frame, bounds=("y", "y"), family="poisson"
    )
    fit, oracle = (
        glm.fit(cov_type="sandwich"),
        smf.glm(FORMULA, frame, family=sm.families.Poisson()).fit(cov_type="HC0"),
    )
    assert_allclose([fit.params, fit.bse], [oracle.params, oracle.bse], rtol=2e-3)

    formula = FORMULA.replace("y", "v")
    model = ucreg.UncoupledQuantReg.from_formula(formula, frame, bounds=("v", "v"))
    assert_allclose(
        model.fit(0.7).params, smf.quantreg(formula, frame).fit(0.7).params, atol=2e-3
    )
    names = ["mean", "total", "poverty_rate", "poverty_gap", "gini"]
    table = model.tabulate(names, "x3", line=0.8)["estimate"]
    for level, values in frame.groupby("x3").v:
        assert_allclose(table[level], statistics(values, 0.8)[names], rtol=1e-6)


@pytest.mark.parametrize("design", ["five brackets", "ten brackets", "one threshold"])
@pytest.mark.parametrize("target", [LOGNORMAL, None])
def test_a_lognormal_target_agrees_with_interval_regression(design, target):
    frame = people(4000, 1, "lognormal")
    bounds = own_answers(frame.y, design, 0)
    with np.errstate(divide="ignore"):
        ends = np.log(bounds.clip(lower=0).to_numpy().T)
    direct = interval_regression(patsy.dmatrix("x1 + x2 + x3", frame), *ends)[0]
    fit = fit_of(frame, target, bounds)
    direct = pd.Series(direct, fit.params.index)
    if design != "one threshold":  # There the direct fit's own scale is too unsure.
        assert slope_error(fit.params, direct, frame) < (0.03 if target else 0.05)
        assert (abs(fit.params - direct) < 1.5 * fit.bse).all()
    assert (abs(fit.params - [0, 0.4, -0.2, 0.3]) < 2.5 * fit.bse).all()


def test_a_top_code_agrees_with_tobit():
    frame = people(3000, 2)
    lower, upper = frame.y.clip(upper=1.2), frame.y.where(frame.y < 1.2, np.inf)
    x = patsy.dmatrix("x1 + x2 + x3", frame)
    fit = fit_of(frame, frame.y, (lower, upper), formula=FORMULA, same_units=True)
    tobit = interval_regression(x, lower.to_numpy(), upper.to_numpy())[0]
    assert (abs(fit.params - tobit) < 0.6 * fit.bse).all()


def test_thresholds_may_all_differ():
    frame = people(3000, 2, "lognormal")
    asked = LOGNORMAL.rvs(len(frame), random_state=0)
    bounds = np.where(frame.y >= asked, [asked, asked + np.inf], [0 * asked, asked]).T
    for target in LOGNORMAL, None:
        fit = fit_of(frame, target, bounds)
        assert (abs(fit.params - linked(frame, LOGS)) < 2.5 * fit.bse).all()


def test_the_target_corrects_for_who_refuses():
    frame = people(6000, 3, "lognormal")
    bounds = own_answers(frame.y, "the rich refuse", 0)
    refused, truth = bounds["lower"].isna(), linked(frame)
    fit, alone = (fit_of(frame, t, bounds, formula=FORMULA) for t in (LOGNORMAL, None))
    assert abs(fit.fittedvalues.mean() / LOGNORMAL.mean() - 1) < 0.01
    assert alone.fittedvalues.mean() < 0.96 * frame.y.mean()
    assert (
        slope_error(fit.params, truth, frame)
        < 0.04
        < slope_error(alone.params, truth, frame)
    )
    inferred = fit._checks["own"].values["means"]
    assert_allclose(inferred, frame.y.groupby(~refused).mean(), rtol=0.05)
    text, without = (text_of(f) for f in (fit, alone))
    assert (
        f"{refused.sum():,} with no answer" in text
        and "together matches the target" in text
    )
    assert "assumed to be like others with the same features" in without


def test_with_no_target_refusal_may_depend_on_the_features():
    frame, rng = people(5000, 4, "lognormal"), np.random.default_rng(0)
    values = frame.y.mask(rng.random(len(frame)) < special.expit(1.5 * frame.x1 - 0.5))
    fit = fit_of(frame, None, (values, values))
    assert np.log(values).mean() < np.log(frame.y).mean() - 0.1
    assert abs(fit.fittedvalues.mean() - np.log(frame.y).mean()) < 0.015


def test_refusers_who_must_all_be_rich_are_a_warning():
    frame = people(3000, 4, "lognormal")
    values = frame.y.mask(frame.y > frame.y.quantile(0.9))
    assert "extreme-refusers" in findings(fit_of(frame, frame.y, (values, values)))


@pytest.mark.parametrize("source", ["same", "other", None])
def test_the_influences_agree_with_a_jackknife(unwarned, source):
    """The model is kept plain, as a jackknife cannot see the doubt about its shape."""
    frame, other = people(1200, 5, "lognormal"), people(1200, 6, "lognormal").y
    bounds = own_answers(frame.y, "the rich refuse", 0)

    def fit(rows, sampled):
        target = {"same": frame.y[rows], "other": other[sampled], None: None}[source]
        return ucreg.UncoupledOLS.from_formula(
            LOGS, frame[rows], target, bounds=bounds[rows], same_units=source == "same"
        ).fit(cov_type="sandwich", shape="normal", index="linear")

    every, parts = np.ones(1200, bool), np.arange(1200) % 30
    whole = fit(every, every)
    # With the parts as clusters, the sandwich and the jackknife share their noise.
    target = {"same": frame.y, "other": ucreg.Marginal.from_sample(other, groups=parts)}
    clustered = ucreg.UncoupledOLS.from_formula(
        LOGS,
        frame,
        target.get(source),
        bounds=bounds,
        same_units=source == "same",
        groups=parts,
    ).fit(cov_type="sandwich", shape="normal", index="linear")
    assert_allclose(clustered.params, whole.params)
    left_out = [[fit(parts != k, every).params for k in range(30)]]
    if source == "other":
        left_out.append([fit(every, parts != k).params for k in range(30)])
    assert_allclose(
        clustered.bse, np.sqrt(29 * np.var(left_out, axis=1).sum(axis=0)), rtol=0.15
    )


@given(st.integers(0, 99), st.sampled_from([1e-3, 1e5]), st.booleans())
def test_neither_units_nor_the_order_of_rows_matter(seed, unit, has_target):
    frame = people(300, seed, "lognormal")
    bounds = own_answers(frame.y, "the rich refuse", seed)
    first = fit_of(frame, frame.y if has_target else None, bounds, formula=FORMULA)
    target = unit * frame.y if has_target else None
    second = fit_of(frame[::-1], target, unit * bounds, formula=FORMULA)
    assert_allclose(second.params / unit, first.params, atol=0.02 * first.bse.min())
    assert_allclose(second.bse / unit, first.bse, rtol=0.02)


class TestBesideRaters:
    frame = people(2500, 7, "lognormal")
    truth, brackets = linked(frame, LOGS), own_answers(frame.y, "five brackets", 0)
    fifth = brackets.mask(frame.index.to_series() % 5 > 0, axis=0)

    def fit(self, bounds, seen=None):
        ranked = None if seen is None else self.frame.assign(y=seen)
        pairs = None if seen is None else ucreg.uncouple(ranked, "y", 5000, rng=0)[2]
        return fit_of(self.frame, self.frame.y, bounds, pairs, same_units=True)

    def error(self, fit):
        return slope_error(fit.params, self.truth, self.frame)

    def test_good_raters_help(self):
        alone, both = self.fit(self.fifth), self.fit(self.fifth, self.frame.y)
        assert both.diagnostics.trust > 0.5 and "trusted as unbiased" in str(
            both.summary()
        )
        assert (both.bse[1:] < 0.9 * alone.bse[1:]).all()
        assert self.error(both) < 0.7 * self.error(alone)
        assert both.model.fit(correction="full", cov_type="none").diagnostics.trust == 0

    @pytest.mark.parametrize("bounds", [brackets, fifth])
    def test_biased_raters_are_overruled(self, bounds):
        fit = self.fit(bounds, self.frame.y * np.exp(0.4 * self.frame.x2))
        assert fit.diagnostics.trust < 0.02 and "rater-bias" in findings(fit)
        assert (abs(fit.params - self.truth) < 2 * fit.bse).all()
        assert self.error(fit) < 1.1 * self.error(self.fit(bounds))

    def test_raters_who_know_nothing_are_left_out(self):
        fit = self.fit(self.brackets, np.random.default_rng(0).random(2500))
        assert (abs(fit.params - self.fit(self.brackets).params) < 0.25 * fit.bse).all()
        assert "left out" in str(fit.summary())

    def test_a_question_on_the_tails_checks_only_gross_bias(self):
        bounds = in_brackets(
            self.frame.y, edges_at(self.frame.y, [0.01, 0.05, 0.95, 0.99])
        )
        good = self.fit(bounds, self.frame.y)
        assert good.diagnostics.trust == 1 and "few-answers" not in findings(good)
        biased = self.fit(bounds, self.frame.y * np.exp(0.6 * self.frame.x2))
        assert biased.diagnostics.trust == 0 and "few-answers" in findings(biased)
        with pytest.warns(ucreg.InferenceWarning, match="few-answers"):
            self.fit(bounds).model.tabulate("median", "x3")

    def test_pairs_inside_villages_are_not_refused_and_still_help(self):
        frame = villages(250, 10, 0)
        bounds = own_answers(frame.y, "five brackets", 0)
        bounds = bounds.mask(frame.index.to_series() % 4 > 0, axis=0)
        alone, both = (
            fit_of(frame, frame.y, bounds, pairs, FORMULA, same_units=True)
            for pairs in (None, pairs_inside(frame, 7000, 0))
        )
        assert both.diagnostics.trust == 0 and (both.bse[1:] < alone.bse[1:]).all()
        assert (abs(both.params - linked(frame)) < 2.5 * both.bse).all()


def test_a_fit_without_pairs_reports_plots_and_discloses():
    frame = people(1000, 8, "lognormal")
    fits = {
        design: fit_of(frame, frame.y, own_answers(frame.y, design, 0))
        for design in ("one threshold", "five brackets", "the rich refuse")
    }
    shares = [fit.diagnostics.disclosure for fit in fits.values()]
    assert shares == sorted(shares) and shares[-1] > 2 / 3
    # The guess is each row's posterior median, which the imputations' median is near.
    guess = fits["five brackets"].impute(25, rng=0).median(axis=1)
    assert abs(np.mean(abs(guess / frame.y - 1) <= 0.1) - shares[1]) < 0.05
    fit = fits["the rich refuse"]
    assert fit.n_pairs == 0 and np.isnan(fit.diagnostics.concordance)
    titles = [axes.get_title() for axes in ucreg.plot_diagnostics(fit)]
    assert titles[1] == "How people answered"
    curve = fit.get_prediction(frame[:50], which="mean").summary_frame()
    truth = 0.5 * (0.8 * frame.x1 - 0.4 * frame.x2 + 0.6 * frame.x3)[:50]
    assert (abs(curve["mean"] - truth) < 3.5 * curve["mean_se"]).all()


@pytest.mark.parametrize("has_target", [True, False])
@pytest.mark.parametrize("exact_share", [0, 0.08])
def test_those_who_have_nothing_are_not_in_the_lowest_bracket(has_target, exact_share):
    frame, rng = people(3000, 9, "zeros"), np.random.default_rng(0)
    bounds = in_brackets(frame.y, np.array([0, 0.6, 1, 2, np.inf]))
    exact = (frame.y == 0) | (rng.random(3000) < exact_share)
    bounds.loc[exact] = np.c_[frame.y, frame.y][exact]
    bounds = bounds.mask(pd.Series(rng.random(3000) < 0.3))
    fit = fit_of(frame, frame.y if has_target else None, bounds, formula="I(y > 0) ~ 1")
    assert abs(fit.params.iloc[0] - (frame.y > 0).mean()) < 0.015
    assert (fit.impute(1, rng=0)[0][bounds.upper > 0] > 0).all()


def test_a_bracket_that_is_chosen_like_the_others_keeps_its_zeros():
    frame = people(3000, 9, "zeros")
    bounds = in_brackets(frame.y, np.array([0, 0.6, 1, 2, np.inf]))
    bounds[::2] = np.c_[frame.y, frame.y][::2]
    fit = fit_of(frame, None, bounds, formula="I(y > 0) ~ 1")
    assert abs(fit.params.iloc[0] - (frame.y > 0).mean()) < 0.015


def test_exact_values_shape_a_tables_brackets():
    frame, edges = people(2000, 10, "lognormal"), [0, 0.6, 1, 2, np.inf]
    table = ucreg.Marginal.from_brackets(edges, np.histogram(frame.y, edges)[0])
    values = frame.y.mask(frame.index % 10 == 0)
    fit, oracle = fit_of(frame, table, (values, values)), smf.ols(LOGS, frame).fit()
    assert (abs(fit.params - oracle.params) < oracle.bse).all()
    assert_allclose(fit.bse[1:], oracle.bse[1:] / np.sqrt(0.9), rtol=0.1)
    assert_allclose(
        fit._checks["own"].values["means"][0], frame.y[::10].mean(), rtol=0.05
    )
    assert_allclose(fit_of(frame, table, (frame.y, frame.y)).params, oracle.params)


def test_a_top_code_stays_open_among_brackets_that_all_differ():
    frame = people(3000, 11, "lognormal")
    bounds = pd.DataFrame({"lower": frame.y, "upper": frame.y})
    bounds[::2] *= [0.9, 1.1]
    bounds.loc[frame.y >= 4] = 4, np.inf
    fit = fit_of(frame, None, bounds, formula=FORMULA)
    assert (abs(fit.params - linked(frame)) < fit.bse).all()


def test_an_end_that_leaves_out_zero_needs_no_target():
    frame = people(2000, 12)
    fit = fit_of(
        frame, None, pd.cut(frame.y, [-np.inf, 0, 1, 2, np.inf]), formula=FORMULA
    )
    assert (abs(fit.params - linked(frame)) < 1.5 * fit.bse).all()
