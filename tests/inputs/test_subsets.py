"""Everyone is ranked, and only some rows are regressed on."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import ucreg
from ucreg import DroppedDataWarning, InputError, Marginal

from ..simulate import FORMULA, all_pairs, linked, people, point, slope_error, text_of

FRAME = people(120, 0, "lognormal").assign(firm=lambda f: f.index % 6)
POOR, EVERY_PAIR = FRAME.x1 < 0.2, all_pairs(FRAME.y)
LARGE = people(3000, 0, "lognormal")
PAIRS = ucreg.uncouple(LARGE, "y", 15_000, rng=0)[2]


def model(frame, pairs, formula=FORMULA, kind=ucreg.UncoupledOLS, **options):
    target = options.pop("target", frame.y.to_numpy())
    return kind.from_formula(formula, frame.drop(columns="y"), target, pairs, **options)


def codes(fit):
    return {finding.code for finding in fit.diagnostics.findings}


POISSON = {"kind": ucreg.UncoupledGLM, "family": "poisson"}
WITH_FIRMS = f"{FORMULA} + C(firm)"


def poisson(formula):
    return smf.glm(formula, FRAME[POOR], family=sm.families.Poisson()).fit().params


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, lambda: linked(FRAME[POOR])),
        ({"absorb": "firm"}, lambda: linked(FRAME[POOR], WITH_FIRMS)),
        (POISSON, lambda: poisson(FORMULA)),
        (POISSON | {"absorb": "firm"}, lambda: poisson(WITH_FIRMS)),
        (
            {"kind": ucreg.UncoupledQuantReg},
            lambda: smf.quantreg(FORMULA, FRAME[POOR]).fit(p_tol=1e-9).params,
        ),
    ],
)
@pytest.mark.filterwarnings(
    "ignore::statsmodels.tools.sm_exceptions.IterationLimitWarning"
)
def test_all_pairs_give_the_subset_s_linked_fit(options, expected):
    made = model(FRAME, EVERY_PAIR, subset=POOR, same_units=True, **options)
    fit = made.fit(method="latent", cov_type="sandwich")
    assert_allclose(fit.params, expected()[fit.params.index], atol=0.01)
    assert fit.nobs == len(made.exog) == POOR.sum()
    assert (fit.predict().notna() == POOR).all()
    assert fit.predict().mean() == pytest.approx(FRAME.y[POOR].mean(), rel=0.15)
    assert f"{POOR.sum()} rows in the regression, of 120 ranked" in text_of(fit)


def test_all_pairs_give_the_subset_s_robust_errors():
    made = model(FRAME, EVERY_PAIR, subset=POOR, same_units=True)
    expected = smf.ols(FORMULA, FRAME[POOR]).fit(cov_type="HC3").bse
    assert_allclose(made.fit("latent", cov_type="sandwich").bse, expected, rtol=0.06)


def test_ra_regresses_the_subset_s_ranks_among_all_rows():
    frame = people(120, 0, "even")
    fit = point(model(frame, all_pairs(frame.y), subset=POOR))
    assert_allclose(fit.params, linked(frame[POOR]), rtol=0.02)


@pytest.mark.parametrize("method", ["ra", "tt"])
def test_ra_and_tt_report_their_bias_in_a_subset_s_mean(method):
    rich = LARGE.x1 > 1.3
    fit = model(LARGE, PAIRS, "y ~ 1", subset=rich).fit(method, cov_type="sandwich")
    expected = fit.params.iloc[0] - LARGE.y[rich].mean()
    assert fit.diagnostics.table["bias"].iloc[0] == pytest.approx(expected, abs=0.08)
    assert "approximation-bias" in codes(fit)


def test_a_feature_that_is_missing_for_the_poor_gives_the_complete_rows_fit():
    frame = LARGE.assign(x1=LARGE.x1.mask(LARGE.y < LARGE.y.quantile(0.3)))
    with pytest.warns(DroppedDataWarning, match="900 rows.*still ranked"):
        fit = point(model(frame, PAIRS, same_units=True), "latent")
    assert slope_error(fit.params, linked(frame), frame.dropna()) < 0.07
    assert fit.predict().mean() == pytest.approx(frame.dropna().y.mean(), rel=0.01)


@ucreg.confirm("zero-weights")
def test_a_zero_weight_that_is_confirmed_is_a_subset():
    part = LARGE.x1 < 0
    with pytest.warns(DroppedDataWarning, match="zero weight"):
        weighted = point(model(LARGE, PAIRS, weights=1.0 * part))
    assert_allclose(weighted.params, point(model(LARGE, PAIRS, subset=part)).params)


@pytest.mark.filterwarnings("ignore::ucreg.DroppedDataWarning")
@pytest.mark.parametrize("how", ["missing", "subset", "weights", "by group"])
def test_a_target_of_the_regressed_rows_alone_ranks_only_those(how):
    frame, options = FRAME, {"target": FRAME.y[POOR].to_numpy(), "same_units": True}
    if how == "missing":
        frame = FRAME.assign(x2=FRAME.x2.where(POOR))
    elif how == "weights":
        target = Marginal.from_sample(FRAME.y, weights=1.0 * POOR)
        options = {"target": target, "weights": 1.0 * POOR}
    else:
        options["subset"] = POOR
    if how == "by group":
        options |= {"target": {True: FRAME.y[POOR]}, "target_by": POOR}
        options["same_units"] = False
    fit = point(model(frame, EVERY_PAIR, **options), "latent")
    assert_allclose(fit.params, linked(FRAME[POOR]), atol=0.012)
    assert "ranked" not in fit.summary().tables[0].as_text()


def test_the_formula_need_not_be_defined_outside_the_subset():
    frame = FRAME.assign(hours=np.exp(FRAME.x1) * POOR, job=np.where(POOR, "a", "none"))
    frame.loc[POOR & (FRAME.x3 > 0), "job"] = "b"
    formula = "y ~ np.log(hours) + job"
    made = model(
        frame.assign(x2=frame.x2.where(POOR)), EVERY_PAIR, formula, subset=POOR
    )
    fit = point(made, "latent", index_formula="x2")
    assert_allclose(fit.params, linked(frame[POOR], formula), atol=0.01)
    assert_allclose(
        fit.predict(which="mean")[POOR], fit.predict(frame[POOR], which="mean")
    )


def test_an_exposure_need_not_be_positive_outside_the_subset():
    exposure = np.exp(FRAME.x2) * POOR
    made = model(FRAME, EVERY_PAIR, subset=POOR, exposure=exposure, **POISSON)
    expected = poisson(FORMULA) - [0, 0, 1, 0]
    assert_allclose(point(made, "latent").params, expected, atol=0.01)


def test_the_conditional_mean_is_that_of_the_subset():
    part = LARGE.x2 + np.random.default_rng(0).standard_normal(3000) > 0.5
    made = model(LARGE, PAIRS, "y ~ x1 + x3", subset=part)
    means = made.fit("latent", cov_type="sandwich").predict(which="mean")
    assert means.mean() == pytest.approx(LARGE.y[part].mean(), rel=0.04)


@pytest.mark.parametrize("kind", [ucreg.UncoupledOLS, ucreg.UncoupledQuantReg])
def test_rows_measured_inside_or_outside_the_subset_correct_it(kind):
    part, fifth = LARGE.x2 > 0, LARGE.index % 5 == 0
    fits = [
        model(LARGE, PAIRS, kind=kind, subset=part, known=LARGE.y[rows]).fit(
            method="latent", cov_type="sandwich", noise=0
        )
        for rows in (fifth, fifth & part)
    ]
    assert (abs(fits[0].params - fits[1].params) < 0.5 * fits[0].bse).all()
    assert_allclose(fits[0].bse, fits[1].bse, rtol=0.15)
    assert "measured-not-random" not in codes(fits[0]) | codes(fits[1])


def test_a_subset_that_no_pair_places_is_refused():
    apart = EVERY_PAIR[POOR[EVERY_PAIR.higher].values == POOR[EVERY_PAIR.lower].values]
    with pytest.raises(InputError, match="No pair links subset="):
        model(FRAME, apart, subset=POOR)
    by_group = {"target": FRAME.y.groupby(POOR), "target_by": POOR, "same_units": True}
    fit = point(model(FRAME, apart, subset=POOR, **by_group), "latent")
    assert_allclose(fit.params, linked(FRAME[POOR]), atol=0.012)


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        (FRAME.index[:50], "50 values for 120 rows"),
        (FRAME.firm, "True or False.*found 2"),
        ("x1 < 0", "no column 'x1 < 0'"),
        (POOR[1:], "to data.index"),
        (FRAME.x1 > 9, "0 usable rows.*outside subset="),
    ],
)
def test_bad_subsets_are_refused(subset, message):
    with pytest.raises(InputError, match=message):
        model(FRAME, EVERY_PAIR, subset=subset)


def test_a_subset_may_be_a_name_or_in_another_order_or_have_gaps():
    expected = point(model(FRAME, EVERY_PAIR, subset=POOR.to_numpy())).params
    for subset in ("poor", POOR[::-1], POOR.astype(int).tolist()):
        found = point(model(FRAME.assign(poor=POOR), EVERY_PAIR, subset=subset))
        assert_allclose(found.params, expected)
    with pytest.warns(DroppedDataWarning, match="missing values in 'subset='"):
        gaps = model(
            FRAME, EVERY_PAIR, subset=POOR.astype("boolean").where(POOR, pd.NA)
        )
    assert_allclose(point(gaps).params, expected)


def test_errors_about_filtered_rows_point_to_subset():
    with pytest.raises(InputError, match="data lacks.*subset="):
        model(FRAME[POOR], EVERY_PAIR)
    among = all_pairs(FRAME.y[POOR])
    with pytest.raises(InputError, match="120 values for.*subset="):
        model(FRAME[POOR], among, target=FRAME.y, same_units=True)


def test_a_saved_fit_keeps_its_subset_and_design(tmp_path):
    made = model(FRAME, EVERY_PAIR, subset=POOR, strata="firm", fpc=0.1)
    fit = made.fit("latent", cov_type="sandwich")
    fit.save(tmp_path / "fit")
    assert ucreg.load(tmp_path / "fit").summary().as_text() == fit.summary().as_text()


def test_a_group_with_neither_features_nor_target_values_is_left_out():
    gone = FRAME.firm == 5
    frame = FRAME.assign(x1=FRAME.x1.mask(gone), y=FRAME.y.mask(gone))
    by_firm = {"target": frame.groupby("firm").y, "target_by": "firm"}
    with pytest.warns(DroppedDataWarning):
        fit = point(model(frame, EVERY_PAIR, **by_firm), "latent")
    assert "20 rows (missing" in fit.summary().tables[0].as_text()
    assert fit.nobs == 100 and "ranked" not in fit.summary().tables[0].as_text()
