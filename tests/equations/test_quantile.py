import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import ucreg
from ucreg._numerics import pinball

from ..simulate import (
    FORMULA,
    all_pairs,
    fielded,
    findings,
    people,
    sampled_by_outcome,
    slope_error,
)

QuantReg = ucreg.UncoupledQuantReg


def linked(frame, q, formula=FORMULA):
    return smf.quantreg(formula, frame).fit(q=q, p_tol=1e-9, max_iter=9999).params


def model_of(frame, n_pairs, target=None, raters=None, **options):
    data, own, pairs = ucreg.uncouple(frame, "y", n_pairs, rng=0, **raters or {})
    target = own if target is None else target
    return QuantReg.from_formula(FORMULA, data, target, pairs, **options)


@pytest.mark.parametrize("tau", [0.05, 0.5, 0.8])
def test_the_solver_matches_a_linear_programme(tau):
    rng = np.random.default_rng(0)
    x, w = np.c_[np.ones(61), rng.normal(size=(61, 2))], rng.exponential(size=61)
    y = x[:, 1] + rng.standard_t(2, (3, 61))
    unit, weights = sparse.eye(y.size), np.tile(w, 3)
    direct = optimize.linprog(
        np.r_[0, 0, 0, tau * weights, (1 - tau) * weights],
        A_eq=sparse.hstack([np.tile(x, (3, 1)), unit, -unit]),
        b_eq=y.ravel(),
        bounds=[(None, None)] * 3 + [(0, None)] * (2 * y.size),
    )
    coef, found = pinball.minimise(x, y, w, tau, np.zeros(3))
    assert found
    assert_allclose(coef, direct.x[:3], atol=1e-7)


@pytest.mark.parametrize(
    ("shape", "q"),
    [("lognormal", 0.11), ("lognormal", 0.51), ("normal", 0.89), ("count", 0.77)],
)
def test_all_pairs_give_the_linked_fit(shape, q):
    frame = people(81, 0, shape)
    fit = QuantReg.from_formula(FORMULA, frame, frame.y, all_pairs(frame.y)).fit(
        q, cov_type="none"
    )
    assert_allclose(fit.params, linked(frame, q), atol=1e-4)


def test_the_ends_spread_as_they_do_in_linked_data():
    frame = people(1500, 0, "lognormal")
    model = model_of(frame, 7500)
    for q in (0.1, 0.9):
        fit = model.fit(q, cov_type="none")
        assert slope_error(fit.params, linked(frame, q), frame) < 0.1


def test_measured_rows_undo_raters_bias_and_test_for_it():
    frame, raters = people(2000, 2), {"misjudge": {"x2": 0.5}}
    model = model_of(frame, 8000, raters=raters, known=frame.y[::4])
    fit, truth = model.fit(0.75, n_boot=99, rng=0), linked(frame, 0.75)
    table = fit.diagnostics.table
    assert table.loc["x2", "uncorrected"] > truth["x2"] + 0.4
    assert abs(fit.params["x2"] - truth["x2"]) < 0.1
    assert "rater-bias" in findings(fit)
    assert fit.diagnostics.rater_pvalue < 0.001


def test_measuring_everyone_gives_the_linked_fit():
    frame = people(201)
    fit = model_of(frame, 300, known=frame.y).fit(0.3, cov_type="none")
    assert_allclose(fit.params, linked(frame, 0.3), atol=1e-4)


def test_weights_give_the_population_s_quantile():
    population = people(20_000)
    frame = sampled_by_outcome(population, 2000, np.random.default_rng(0))
    fit = model_of(frame, 10_000, population.y, weights="w").fit(cov_type="none")
    assert_allclose(fit.params, [0, 0.8, -0.4, 0.6], atol=0.15)
    assert linked(frame, 0.5)["Intercept"] > 0.35


def test_rounds_go_to_rows_near_the_fitted_quantile():
    frame = people(600, 0)
    pairs = fielded(ucreg.design_lists(frame, 1800, rng=0), frame.y, 0, 0)
    fit = QuantReg.from_formula(FORMULA, frame, frame.y, pairs).fit(
        0.9, cov_type="none"
    )
    residuals = (frame.y - fit.predict()).abs()
    assert residuals[fit.next_lists(300, rng=0)["item"]].mean() < residuals.mean() / 2


def test_a_fit_saves_and_names_its_quantile(tmp_path):
    frame = people(300)
    fit = model_of(frame, 900).fit(0.25, n_boot=49, rng=0)
    fit.save(tmp_path / "fit")
    again = ucreg.load(tmp_path / "fit")
    assert again.q == 0.25
    assert again.summary().as_text() == fit.summary().as_text()
    assert "0.25 quantile" in fit.summary().as_text()
    assert_allclose(again.predict(frame), fit.model.exog @ fit.params)
    assert not findings(fit)


def test_lumps_and_thin_tails_are_findings():
    frame = people(600).assign(y=lambda f: np.maximum(f.y, -0.5))
    model = model_of(frame, 1800)
    assert "-0.5" in findings(model.fit(0.2, cov_type="none"))["fragile-quantile"]
    assert "6 values" in findings(model.fit(0.99, cov_type="none"))["fragile-quantile"]
    assumed = {"cov_type": "none", "shape": "normal"}
    assert "3 pairs" in findings(model.fit(0.9, **assumed))["fragile-quantile"]
    assert "fragile-quantile" not in findings(model.fit(0.9, cov_type="none"))
    assert "fragile-quantile" not in findings(model.fit(0.75, **assumed))
    dense = model_of(frame, 3000).fit(0.9, **assumed)
    assert "fragile-quantile" not in findings(dense)


@pytest.mark.parametrize(
    ("options", "fit", "message"),
    [
        ({}, {"q": 50}, "between 0 and 1"),
        ({}, {"q": "ra"}, "finite number"),
        ({}, {"method": "ra"}, "method='latent'"),
        ({"absorb": "x3"}, {}, "absorb= cannot be combined with quantiles"),
        ({"family": "poisson"}, {}, "no option 'family'"),
    ],
)
def test_refusals(options, fit, message):
    with pytest.raises(ucreg.InputError, match=message):
        model_of(people(300), 600, **options).fit(**fit)


def test_a_floor_on_the_left_side_is_a_lump():
    parts = ucreg.uncouple(people(300), "y", 900, rng=0)
    fit = QuantReg.from_formula("np.maximum(y, 0) ~ x1", *parts).fit(
        0.15, cov_type="none"
    )
    assert "lump" in findings(fit)["fragile-quantile"]


def test_a_corrected_fit_does_not_depend_on_the_units():
    frame = people(400)
    small, large = (
        model_of(
            frame.assign(y=unit * frame.y),
            1200,
            known=unit * frame.y[::4],
            target_by="x3",
        )
        .fit(cov_type="none")
        .params
        / unit
        for unit in (1e-9, 1e6)
    )
    assert_allclose(small, large, atol=1e-3)


@pytest.mark.usefixtures("unwarned")
def test_a_corrected_fit_is_continuous_in_a_measured_value():
    frame = people(400)
    known, fits = frame.y[::4].copy(), []
    centre = 0.8 * frame.x1[0] - 0.4 * frame.x2[0] + 0.6 * frame.x3[0]
    for known[0] in centre + np.linspace(
        -0.6, 0.6, 25
    ):  # It crosses the fitted median.
        model = model_of(frame, 1200, known=known)
        fits.append(model.fit(cov_type="none", correction="full").params)
    steps = np.abs(np.diff(fits, axis=0)).sum(axis=1)
    assert steps.sum() > 0.01
    assert steps.max() < 0.25 * steps.sum()


def test_a_guessed_tail_matters_only_to_a_quantile_that_reaches_it():
    frame = people(500, 0, "lognormal")
    table = ucreg.Marginal.from_quantiles(
        frame.y.quantile([0.02, 0.25, 0.5, 0.75, 0.97]).to_dict()
    )
    model = model_of(frame.assign(x1=frame.x3 * frame.x2), 1500, table)
    assert "assumed-tail" not in findings(model.fit(0.5, cov_type="none"))
    assert "assumed-tail" in findings(model.fit(0.95, cov_type="none"))


@pytest.mark.parametrize(
    ("shape", "n_pairs", "fires"),
    [
        ("heteroskedastic", 2000, True),
        ("heteroskedastic", 9000, False),
        ("lognormal", 2000, False),
    ],
)
def test_a_spread_that_the_model_lacks_is_a_finding_unless_answers_overrule_it(
    shape, n_pairs, fires
):
    fit = model_of(people(1000, 0, shape), n_pairs).fit(
        0.9, cov_type="none", shape="normal"
    )
    assert ("spread varies" in findings(fit).get("index-misfit", "")) == fires
