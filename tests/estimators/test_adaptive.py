"""The adaptive correction by measured rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import ucreg
from ucreg._estimators.corrected import mean_precision

from ..simulate import FORMULA, linked, people, point, slope_error


def model_of(bias, seed=0, kind=ucreg.UncoupledOLS, formula=FORMULA, n=70, **options):
    frame = people(700, seed, "lognormal")
    seen = frame.assign(y=np.log(frame.y) + bias * frame.x2)
    data, _, pairs = ucreg.uncouple(seen, "y", 2500, rng=seed)
    options |= {"same_units": True, "known": frame.y[:n]}
    return kind.from_formula(formula, data, frame.y, pairs, **options), frame


def both(model, **options):
    return [
        model.fit(cov_type="sandwich", correction=correction, **options)
        for correction in ("full", "adaptive")
    ]


def test_one_slope_has_the_posterior_mean_of_a_direct_integral():
    own, full, errors = 1.0, 0.7, 0.02

    def weight(t):
        spread = np.sqrt(errors + (t * own) ** 2)
        return stats.halfcauchy.pdf(t, 0, 0.25) * stats.norm.pdf(own - full, 0, spread)

    total = integrate.quad(weight, 0, np.inf)[0]
    mean = integrate.quad(lambda t: weight(t) / (errors + t * t), 0, np.inf)[0] / total
    found = mean_precision(np.array([own]), np.array([full]), np.array([[errors]]), 0)
    assert_allclose(found, mean, rtol=1e-3)


def test_good_raters_are_trusted_and_bad_ones_are_not():
    errors = []
    for seed in range(4):
        model, frame = model_of(0, seed)
        fits = both(model, method="latent", shape="normal")
        errors.append([slope_error(fit.params, linked(frame), frame) for fit in fits])
    assert np.mean(errors, axis=0)[1] < 0.8 * np.mean(errors, axis=0)[0]
    full, wary = both(model_of(1.5)[0], method="latent")
    assert wary.diagnostics.trust < 0.15 < fits[1].diagnostics.trust
    assert (abs(wary.params - full.params) < 0.5 * full.bse).all()
    assert wary.diagnostics.rater_pvalue == full.diagnostics.rater_pvalue
    assert np.isnan(full.diagnostics.trust)


@pytest.mark.parametrize(
    ("kind", "options", "method"),
    [
        (ucreg.UncoupledOLS, {}, "ra"),
        (ucreg.UncoupledOLS, {}, "tt"),
        (ucreg.UncoupledGLM, {"family": "gamma"}, "latent"),
        (ucreg.UncoupledQuantReg, {}, "latent"),
        (ucreg.UncoupledIV, {"formula": "y ~ x3 + [x1 ~ I(x1 + x2)]"}, "latent"),
    ],
)
@ucreg.confirm("endogenous-parts")
def test_every_model_takes_it_and_counts_its_shift(kind, options, method, tmp_path):
    full, adaptive = both(model_of(0.1, kind=kind, **options)[0], method=method)
    shift = adaptive.params - full.params
    assert shift.abs().max() > 1e-3
    assert_allclose(adaptive.cov_params(), full.cov_params() + np.outer(shift, shift))
    adaptive.save(tmp_path / "fit")
    text = str(ucreg.load(tmp_path / "fit").summary())
    assert f"{adaptive.diagnostics.trust:.0%} weight on the uncorrected slopes" in text


def test_it_changes_nothing_with_every_row_measured_or_no_slope():
    model, frame = model_of(0.5, n=700)
    assert_allclose(model.fit(correction="adaptive").params, linked(frame))
    full, adaptive = both(model_of(0, formula="y ~ 1")[0])
    assert adaptive.params.equals(full.params) and adaptive.diagnostics.trust == 0


def test_a_table_takes_it():
    model = model_of(0)[0]
    full, adaptive = (
        model.tabulate("mean", "x3", correction=c).estimate
        for c in ("full", "adaptive")
    )
    assert not np.allclose(full, adaptive) and np.allclose(full, adaptive, rtol=0.1)


def test_without_measured_rows_there_is_nothing_to_correct(survey):
    parts = survey.formula, survey.data, survey.target, survey.pairs
    model = ucreg.UncoupledOLS.from_formula(*parts)
    adaptive, full = (
        point(model, "latent", correction=c) for c in ("adaptive", "full")
    )
    assert adaptive.params.equals(full.params)
    with pytest.raises(ucreg.InputError, match="'adaptive'"):
        model.fit(correction="adaptve")
