"""The correction by a few measured rows."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import ucreg

from ..simulate import (
    FORMULA,
    linked,
    model_of,
    people,
    point,
    slope_error,
    villages,
)

METHODS = ["ra", "tt", "latent"]
FAMILIES = {
    "poisson": ("count", sm.families.Poisson()),
    "binomial": ("binary", sm.families.Binomial()),
    "gamma": ("lognormal", sm.families.Gamma(sm.families.links.Log())),
}


def misjudged(frame, rng=0, formula=FORMULA, **options):
    parts = ucreg.uncouple(frame, "y", 4 * len(frame), misjudge={"x2": 0.6}, rng=rng)
    return ucreg.UncoupledOLS.from_formula(formula, *parts, **options)


def codes(fit):
    return [finding.code for finding in fit.diagnostics.findings]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("clusters", [None, "group"])
def test_every_row_measured_gives_the_linked_fit(method, clusters):
    frame = villages(60, 8, 0).assign(w=lambda f: 1 + f.index % 3)
    sample = ucreg.Marginal.from_sample(frame.y, weights=frame.w)
    model = model_of(
        frame, 900, known=frame.y, weights="w", groups=clusters, target=sample
    )
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": frame.group}}
    oracle = smf.wls(FORMULA, frame, weights=frame.w).fit(
        **robust if clusters else {"cov_type": "HC3"}
    )
    fit = model.fit(method, n_boot=999, rng=0)
    assert_allclose(fit.params, oracle.params)
    assert_allclose(fit.bse, oracle.bse, rtol=0.12)


@pytest.mark.parametrize("method", ["ra", "latent"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_same_holds_for_each_family(method, family):
    shape, oracle = FAMILIES[family]
    frame = people(500, 0, shape)
    model = model_of(frame, 1500, known=frame.y, family=family)
    fit = model.fit(method, cov_type="sandwich")
    oracle = smf.glm(FORMULA, frame, family=oracle).fit(cov_type="HC0")
    assert_allclose(fit.params, oracle.params, atol=1e-4)
    assert_allclose(fit.bse, oracle.bse * np.sqrt(500 / 499), rtol=1e-3)
    assert "nan" not in fit.summary().as_text()


@pytest.mark.parametrize("method", METHODS)
def test_biased_raters_are_corrected_and_reported(method):
    frame = people(3000, 0, "lognormal")
    known = frame.y.sample(300, random_state=0)
    fit = misjudged(frame, known=known).fit(method, n_boot=199, rng=0)
    table, truth = fit.diagnostics.table, linked(frame)
    assert slope_error(fit.params, truth, frame) < 0.15
    assert slope_error(table["uncorrected"], truth, frame) > 0.5
    assert_allclose(table["uncorrected"], point(misjudged(frame), method).params)
    assert_allclose(table["measured_alone"], linked(frame.loc[known.index]))
    assert codes(fit) == ["rater-bias"]
    assert "x2" in fit.diagnostics.findings[0].message
    assert all(word in fit.summary().as_text() for word in ("uncorrected", "Pairs add"))


@pytest.mark.parametrize("method", METHODS)
def test_a_method_s_own_bias_is_not_blamed_on_the_raters(method):
    frame = people(3000, 0, "lognormal")
    fit = point(
        model_of(frame, 9000, known=frame.y.sample(900, random_state=0)), method
    )
    assert codes(fit) == []


def test_pairs_add_precision_to_the_measured_rows():
    frame = people(2000)
    fit = misjudged(frame, known=frame.y.head(200)).fit("latent", cov_type="sandwich")
    alone = smf.ols(FORMULA, frame.head(200)).fit(cov_type="HC3").bse
    assert_allclose(fit.diagnostics.table["measured_alone_se"], alone, rtol=0.1)
    assert (fit.bse < 0.8 * alone).all()


def test_groups_that_the_design_holds_do_not_hide_the_residuals():
    frame = people(2000)
    plain, named = (
        misjudged(frame, known=frame.y.head(100), target_by=by).fit("latent", rng=0)
        for by in (None, "x3")
    )
    assert_allclose(named.bse, plain.bse, rtol=0.1)


@ucreg.confirm("measured-not-random")
def test_known_weights_undo_a_choice_by_the_target():
    frame = people(6000)
    chance = pd.Series(np.where(frame.y.abs() > 1.5, 0.4, 0.05), frame.index)
    known = frame.y.where(np.random.default_rng(0).random(6000) < chance)
    plain, weighted = (
        point(misjudged(frame, known=known, known_weights=w))
        for w in (None, 1 / chance)
    )
    assert slope_error(plain.params, linked(frame), frame) > 0.15
    assert slope_error(weighted.params, linked(frame), frame) < 0.08


def test_values_are_on_the_target_s_own_scale_in_any_form():
    frame = people(400, 0, "lognormal").rename(index="p{}".format)
    known, formula = frame.y.iloc[::5], "np.log(y) ~ x1 + x2 + x3"
    padded = known.reindex(frame.index)
    forms = (
        known,
        known.iloc[::-1],
        padded,
        padded.to_numpy(),
        known.to_dict(),
        "measured",
    )
    fits = [
        point(misjudged(frame.assign(measured=padded), 0, formula, known=k))
        for k in forms
    ]
    for fit in fits:
        assert_allclose(fit.params, fits[0].params)
    assert slope_error(fits[0].params, linked(frame, formula), frame) < 0.2


def test_the_conditional_mean_is_corrected_too():
    frame = people(1500, 0, "lognormal")
    fit = point(misjudged(frame, known=frame.y.head(400)), "latent")
    projected = linked(frame.assign(y=fit.predict(which="mean")))
    assert_allclose(projected, fit.params, atol=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_file_holds_no_measured_value(method, tmp_path):
    frame = people(200, 0, "lognormal").rename(index="person-{}".format)
    known = frame.y.head(40) + 1.234567e-5
    fit = misjudged(frame, known=known).fit(method, n_boot=50, rng=0)
    fit.save(tmp_path / "fit")
    text = (tmp_path / "fit").read_text()
    saved = np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", text), dtype=float)
    assert "person-" not in text
    assert np.abs(saved[:, None] - known.to_numpy()).min() > 1e-9
    assert json.loads(text)["fit"]["account"]["n_known"] == 40
    assert ucreg.load(tmp_path / "fit").summary().as_text() == fit.summary().as_text()


FRAME, COUNTS = people(300, 0, "lognormal"), people(300, 0, "count")
SOME = FRAME.y.head(40)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME, {"known": SOME.rename({3: 999})}, "1 id that data lacks: 999"),
        (FRAME, {"known": SOME.rename(str)}, "lacks: '0'.*int64"),
        (
            FRAME,
            {"known": pd.concat([SOME, SOME.head(1)])},
            "more than one value for 0",
        ),
        (FRAME, {"known": SOME.head(6)}, "too few for 4 coefficients"),
        (FRAME, {"known": SOME * np.nan}, "0 usable measured rows"),
        (FRAME, {"known": SOME[FRAME.x3.head(40) == 0]}, "effect of 'x3'"),
        (FRAME, {"known": SOME.astype(str)}, "must hold numbers"),
        (FRAME, {"known": SOME.to_numpy()}, "40 values for 300 rows"),
        (FRAME, {"known": SOME.replace(SOME[0], np.inf)}, "inf in row 0"),
        (FRAME, {"known": SOME * 1000}, "cannot have"),
        (FRAME, {"known": np.log(SOME)}, "own scale"),
        (
            FRAME,
            {"known": SOME.replace(SOME[0], 99), "same_units": True},
            "cannot have: 99",
        ),
        (COUNTS, {"known": COUNTS.y.head(40) + 0.5}, "cannot have"),
        (
            people(300, 0, "binary"),
            {"known": 1.0 * (SOME > 1) + (SOME.index == 0) * 2},
            "cannot have",
        ),
        (FRAME, {"known": SOME.replace(SOME[0], 0), "family": "gamma"}, "known has 0"),
        (FRAME, {"known_weights": SOME}, "needs known="),
        (FRAME, {"known": SOME, "known_weights": SOME.head(39)}, "nan in row 39"),
        (FRAME, {"known": SOME, "groups": FRAME.index // 20}, "too few clusters"),
    ],
)
def test_bad_measurements_are_refused(frame, options, message):
    with pytest.raises(ucreg.InputError, match=message):
        model_of(frame, 600, **options)


@pytest.mark.parametrize("code", [-9, 9999])
def test_a_code_among_the_measurements_is_named(code):
    with pytest.raises(ucreg.AmbiguousInputError, match=str(code)):
        model_of(FRAME, 600, known=SOME.replace(SOME[0], code))


def test_the_logistic_link_is_refused_by_name():
    with pytest.raises(ucreg.InputError, match="logistic.*known"):
        point(model_of(FRAME, 600, known=SOME), "tt", link="logistic")


def test_measured_rows_that_are_dropped_are_counted():
    gapped = FRAME.assign(x1=FRAME.x1.mask(FRAME.index < 3))
    with pytest.warns(ucreg.DroppedDataWarning):
        model = model_of(gapped, 600, known=SOME, target=FRAME.y[3:], same_units=True)
    assert "3 measured values" in point(model).summary().tables[0].as_csv()


def test_a_rare_outcome_needs_measured_cases():
    frame = people(1000, 0, "rare")
    zeros, ones = frame.y[frame.y == 0].head(60), frame.y[frame.y == 1].head(4)
    with pytest.raises(ucreg.InputError, match="is 0 in all 60 measured rows"):
        model_of(frame, 2000, known=zeros)
    fit = point(model_of(frame, 2000, known=pd.concat([zeros, ones])))
    assert "only 4 of the measured rows" in str(fit.diagnostics.findings[-2:])
