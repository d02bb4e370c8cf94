import re
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special

import ucreg
from ucreg._estimators.latent import propagate
from ucreg._estimators.latent.posterior import Posterior

from ..simulate import (
    FORMULA,
    all_pairs,
    answer,
    assert_exact_posterior,
    linked,
    model_of,
    people,
    point,
    real,
    slope_error,
)


@pytest.mark.parametrize("error_rate", [0.0, 0.1])
def test_posterior_matches_exact_sampling(error_rate):
    data = pd.DataFrame({"x": [-1.0, 0.3, 0.8, -0.2, 1.5, 0.0, -0.7]})
    pairs = np.array([(1, 0), (2, 1), (3, 2), (4, 3), (4, 5), (5, 0), (6, 1), (4, 2)])
    model = ucreg.UncoupledOLS.from_formula("x", data, np.arange(7.0), pairs)

    def likelihood(z, _):
        agrees = z[:, pairs[:, 0]] > z[:, pairs[:, 1]]
        return np.where(agrees, 1 - error_rate, error_rate).prod(axis=1)

    fit = point(model, "latent", error_rate=error_rate, noise=0)
    assert_exact_posterior(fit, likelihood, 0.04)  # These pairs form loops.


def test_posterior_with_ties_matches_exact_sampling():
    data = pd.DataFrame({"x": [-1.0, 0.3, 0.8, -0.2, 1.5, 0.0]})
    pairs = pd.DataFrame(
        {"higher": [1, 2, 3, 4, 4], "lower": [0, 1, 2, 3, 5], "tie": [0, 1, 1, 0, 0]}
    )
    model = ucreg.UncoupledOLS.from_formula(
        "x", data, np.repeat([0, 1, 2], [5000, 3000, 2000]), pairs
    )

    def likelihood(z, _):
        y = np.searchsorted(special.ndtri([0.5, 0.8]), z)
        signs = np.sign(y[:, pairs.higher] - y[:, pairs.lower])
        return (signs == 1 - pairs.tie.to_numpy()).all(axis=1)

    fit = point(model, "latent", error_rate=0, noise=0)
    assert_exact_posterior(fit, likelihood, 0.03)


@pytest.mark.parametrize("shape", ["lognormal", "heteroskedastic", "binary", "count"])
def test_all_pairs_give_the_linked_fit(shape):
    frame = people(100, 0, shape)
    assert_allclose(
        point(model_of(frame, None), "latent").params, linked(frame), atol=0.005
    )


@pytest.mark.parametrize(
    ("shape", "error_rate"),
    [("lognormal", 0), ("lognormal", 0.25), ("count", 0), ("count", 0.1)],
)
def test_error_rate_is_recovered(shape, error_rate):
    frame = people(400, 0, shape)
    fit = point(model_of(frame, 8000, error_rate=error_rate), "latent")
    assert fit.diagnostics.error_rate == pytest.approx(error_rate, abs=0.02)
    assert slope_error(fit.params, linked(frame), frame) < 0.1


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("shape", ["binary", "lognormal"])
def test_sparse_pairs_give_no_shrinkage(shape):
    frame = people(30_000, 0, shape)
    assert (
        slope_error(
            point(model_of(frame, 12_000), "latent").params, linked(frame), frame
        )
        < 0.05
    )


def test_it_beats_ra_on_real_data():
    errors, (population, formula, _) = [], real("401ksubs")
    for seed in range(4):
        frame = population.sample(2000, random_state=seed)
        model, truth = model_of(frame, 10_000, seed, formula), linked(frame, formula)
        fits = point(model, "latent"), point(model, "ra")
        errors.append([slope_error(fit.params, truth, frame) for fit in fits])
    assert np.divide(*np.mean(errors, axis=0)) < 0.6


@ucreg.confirm("nonrandom-pairs")
def test_pairs_chosen_by_features_do_not_bias_it():
    frame = people(4000).sort_values("x1", ignore_index=True)
    rng = np.random.default_rng(0)
    first = rng.integers(3000, size=16_000)
    pairs = answer(frame.y, first, first + rng.integers(1, 1000, size=16_000))
    model = ucreg.UncoupledOLS.from_formula(FORMULA, frame, frame.y, pairs)
    assert slope_error(point(model, "latent").params, linked(frame), frame) < 0.06
    assert slope_error(point(model).params, linked(frame), frame) > 0.3


def test_conditional_mean_is_the_true_curve():
    fit = point(model_of(people(20_000, 0, "lognormal"), 60_000), "latent")
    new = people(200, 1)
    truth = np.exp(0.5 * (0.8 * new.x1 - 0.4 * new.x2 + 0.6 * new.x3) + 0.125)
    errors = np.abs(fit.predict(new, which="mean") / truth - 1)
    assert errors.quantile(0.95) < 0.03
    assert errors.max() < 0.1  # In the far tails the prior flattens it.
    assert np.abs(fit.predict(new) / truth - 1).max() > 0.3


@pytest.mark.usefixtures("unwarned")
def test_conditional_mean_of_a_two_valued_target():
    fit = point(model_of(people(20_000, 0, "binary"), 60_000), "latent")
    new = people(200, 1)
    assert_allclose(
        fit.predict(new, which="mean"),
        special.ndtr(0.8 * new.x1 - 0.4 * new.x2 + 0.6 * new.x3 - 0.7),
        atol=0.03,
    )


def test_index_formula_reaches_predictions():
    frame = people(3000).assign(y=lambda f: f.y + f.x1**2)
    fit = point(model_of(frame, 9000), "latent", index_formula="I(x1**2)")
    assert list(fit.params.index) == ["Intercept", "x1", "x2", "x3"]
    truth = 0.8 * frame.x1 - 0.4 * frame.x2 + 0.6 * frame.x3 + frame.x1**2
    assert (fit.predict(which="mean") - truth).abs().mean() < 0.1
    assert_allclose(fit.predict(frame, which="mean"), fit.predict(which="mean"))


@cache
def hard_cases():
    frame, rng = people(300), np.random.default_rng(0)
    pairs = ucreg.uncouple(frame, "y", 900, rng=0)[2]
    order = frame.y.argsort().to_numpy()
    noiseless, separated = people(300, noise=1e-6), people(300, 0, "binary", noise=1e-6)
    ends = rng.integers(150, size=900), rng.integers(150, 300, size=900)
    big = people(4000)
    return {
        "nearly noiseless": (FORMULA, noiseless, answer(noiseless.y, *ends), 0.03),
        "separated and two-valued": (
            FORMULA,
            separated,
            answer(separated.y, *ends),
            0.05,
        ),
        "pure noise": (FORMULA, frame.assign(y=rng.permutation(frame.y)), None, None),
        "random answers": (
            FORMULA,
            frame,
            np.c_[ends].ravel()[rng.permuted(np.arange(1800).reshape(-1, 2), axis=1)],
            None,
        ),
        "all contradicted": (
            FORMULA,
            frame,
            pd.concat(
                [pairs, pairs.rename(columns={"higher": "lower", "lower": "higher"})]
            ),
            None,
        ),
        "complete ranking": (FORMULA, frame[:120], all_pairs(frame.y[:120]), 0.01),
        "one chain": (FORMULA, frame, np.c_[order[1:], order[:-1]], None),
        "one row in every pair": (
            FORMULA,
            big,
            answer(big.y, np.zeros(3999, int), np.arange(1, 4000)),
            "3 se",
        ),
        "most rows in no pair": (
            FORMULA,
            big,
            ucreg.uncouple(big, "y", 150, rng=0)[2],
            "3 se",
        ),
        "intercept only": ("y ~ 1", frame, pairs, None),
        "intercept only with ties": ("y ~ 1", people(300, 0, "count"), None, None),
        "no intercept": ("y ~ 0 + x1 + x2 + x3", frame, pairs, None),
    }


@ucreg.confirm("nonrandom-pairs")
@pytest.mark.parametrize("name", hard_cases())
def test_hard_cases_end_in_finite_numbers(name):
    formula, frame, pairs, tolerance = hard_cases()[name]
    pairs = ucreg.uncouple(frame, "y", 900, rng=0)[2] if pairs is None else pairs
    model = ucreg.UncoupledOLS.from_formula(formula, frame, frame.y, pairs)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ucreg.ConvergenceWarning)
        fit = model.fit("latent", n_boot=99, rng=0)
    assert fit.converged != bool(caught)
    assert np.isfinite(fit.conf_int()).all(axis=None)
    assert np.isfinite(fit.predict(which="mean")).all()
    for summary in (fit.summary(), model.fit("ra", cov_type="sandwich").summary()):
        assert not re.search(r"\bnan\b", summary.as_text())
    truth = linked(frame, formula)
    if tolerance == "3 se":
        assert (abs(fit.params - truth) < 3 * fit.bse).all()
    elif tolerance:
        assert slope_error(fit.params, truth, frame) < tolerance
    elif "intercept" in name:
        assert_allclose(fit.params, truth, atol=1e-4 if "only" in name else 0.15)
    elif name != "pure noise":
        assert "wrong-answers" in [finding.code for finding in fit.diagnostics.findings]


def test_stopping_early_is_reported(monkeypatch):
    monkeypatch.setattr(propagate, "MAX_SWEEPS", 3)
    model = model_of(people(300), 900)
    with pytest.warns(ucreg.ConvergenceWarning):
        assert not point(model, "latent").converged
    assert "did not converge" in point(model).summary().as_text()


@pytest.mark.parametrize("shape", ["lognormal", "count"])
def test_the_stopping_rule_leaves_little_undone(shape):
    fit = model_of(people(500, 0, shape), 2500, error_rate=0.05).fit(
        "latent", n_boot=99, rng=0
    )
    study = fit._checks._study
    state = propagate.propagate(study.latent.state.copy(), 0.01)
    imputed = Posterior(replace(study.latent, state=state), study.problem).expected
    basis = study.problem.basis
    later = basis.to_params(imputed @ basis.q / 500)
    assert (np.abs(later - fit.params) < 0.12 * fit.bse).all()


def asked_again(pairs, times, slips, rng):
    pairs = pd.concat([pairs] * times, ignore_index=True)
    flip = np.random.default_rng(rng).random(len(pairs)) < slips
    pairs.loc[flip, ["higher", "lower"]] = pairs.loc[flip, ["lower", "higher"]].values
    return pairs


@pytest.mark.parametrize(("shape", "count"), [("lognormal", 10**7), ("count", 2)])
def test_copies_of_an_answer_are_no_new_evidence(shape, count):
    data, target, pairs = ucreg.uncouple(
        people(600, 0, shape), "y", 3000, error_rate=0.12, rng=0
    )
    once, copied = (
        point(ucreg.UncoupledOLS.from_formula(FORMULA, data, target, p), "latent")
        for p in (pairs, pairs.assign(count=count))
    )
    assert_allclose(copied.params, once.params, atol=0.005)
    assert copied.diagnostics.error_rate == pytest.approx(0.12, abs=0.025)


@pytest.mark.parametrize(("shared", "slips"), [(0, 0.15), (0.08, 0.083)])
def test_repeats_that_disagree_are_worth_more_than_one_answer(shared, slips):
    frame = people(600, 0, "lognormal")
    data, target, pairs = ucreg.uncouple(frame, "y", 3000, error_rate=shared, rng=0)
    thrice, once = (
        ucreg.UncoupledOLS.from_formula(
            FORMULA, data, target, asked_again(pairs, times, slips, 1)
        )
        for times in (3, 1)
    )
    fit = point(thrice, "latent")
    assert fit.diagnostics.error_rate == pytest.approx(0.15, abs=0.02)
    assert slope_error(fit.params, linked(frame), frame) < 0.1
    errors = [
        (
            point(model, "latent", error_rate=0.15)._checks._study.posterior.expected
            - frame.y
        ).std()
        for model in (thrice, once)
    ]
    assert errors[0] < 0.95 * errors[1]


def test_ties_broken_at_random_are_not_slips():
    frame = people(300, 0, "count")
    pairs = ucreg.uncouple(frame, "y", 20_000, rng=0)[2][["higher", "lower"]]
    fit = point(
        ucreg.UncoupledOLS.from_formula(FORMULA, frame, frame.y, pairs), "latent"
    )
    assert fit.diagnostics.n_contradictions > 100
    assert fit.diagnostics.slip_rate < 0.02


def with_an_empty_category(shape):
    frame = people(600, 0, shape).assign(x3=lambda f: 1.0 * (f.index % 12 == 0))
    return frame.assign(y=frame.y * (1 - frame.x3))


@pytest.mark.parametrize("shape", ["binary", "count"])
def test_a_category_wholly_at_the_bottom_level_has_a_usable_interval(shape):
    frame = with_an_empty_category(shape)
    fit = model_of(frame, 500, same_units=True).fit("latent", n_boot=199, rng=0)
    low, high = fit.conf_int().loc["x3"]
    assert low < linked(frame)["x3"] < high < low / 3


@pytest.mark.parametrize(
    ("shape", "family"), [("binary", "binomial"), ("count", "poisson")]
)
def test_such_a_category_has_no_finite_glm(shape, family):
    model = model_of(with_an_empty_category(shape), 800, family=family)
    with pytest.warns(ucreg.ConvergenceWarning, match="rare category"):
        assert not point(model, "latent").converged


def test_a_few_contested_pairs_do_not_set_the_rate_for_all():
    frame = people(800)
    pairs = ucreg.uncouple(frame, "y", 2000, rng=0)[2]
    contested = pairs.head(10).rename(columns={"higher": "lower", "lower": "higher"})
    model = ucreg.UncoupledOLS.from_formula(
        FORMULA, frame, frame.y, pd.concat([pairs, contested])
    )
    fit = point(model, "latent")
    assert fit.diagnostics.slip_rate < 0.02
    assert slope_error(fit.params, linked(frame), frame) < 0.1


def test_saturated_outliers_are_not_separation():
    rng = np.random.default_rng(0)
    x = np.exp(1.5 * rng.standard_normal(1000))
    frame = pd.DataFrame({"x": x, "y": 1.0 * (x - 1.5 + rng.logistic(size=1000) > 0)})
    fit = point(model_of(frame, 5000, formula="y ~ x", family="binomial"), "latent")
    assert fit.converged
    assert_allclose(fit.params, smf.logit("y ~ x", frame).fit(disp=0).params, rtol=0.08)
