import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import ucreg

from ..simulate import FORMULA, model_of, people, point, real, slope_error

FAMILIES = {
    "poisson": ("count", sm.families.Poisson()),
    "binomial": ("binary", sm.families.Binomial()),
    "gamma": ("lognormal", sm.families.Gamma(sm.families.links.Log())),
}


def oracle(frame, family, formula=FORMULA):
    return smf.glm(formula, frame, family=FAMILIES[family][1]).fit(cov_type="HC0")


@pytest.mark.parametrize("family", FAMILIES)
def test_latent_with_all_pairs_is_the_linked_glm(family):
    frame = people(120, 0, FAMILIES[family][0])
    fit = model_of(frame, None, family=family, same_units=True).fit(
        "latent", n_boot=499, rng=0
    )
    linked = oracle(frame, family)
    assert_allclose(fit.params, linked.params, atol=0.005)
    assert_allclose(fit.bse, linked.bse, rtol=0.2)
    assert_allclose(fit.predict(frame), linked.predict(frame), rtol=0.02)
    assert_allclose(
        fit.predict(which="linear"), linked.predict(frame, which="linear"), atol=0.02
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_ra_is_exact_for_a_two_valued_target(family):
    frame = people(400, 0, "binary").assign(y=lambda f: 0.2 + 0.6 * f.y)
    assert_allclose(
        point(model_of(frame, None, family=family)).params,
        oracle(frame, family).params,
        atol=0.004,
    )


def test_poisson_on_real_arrests():
    frame, formula, _ = real("crime1")
    fit = point(
        model_of(frame, 10 * len(frame), 0, formula, family="poisson"), "latent"
    )
    assert (
        slope_error(fit.params, oracle(frame, "poisson", formula).params, frame) < 0.15
    )
    assert list(fit.diagnostics.table) == ["bias", "bias_in_se"]


@pytest.mark.parametrize(
    ("family", "shape"),
    [("poisson", "normal"), ("binomial", "count"), ("gamma", "count")],
)
def test_a_target_outside_the_support(family, shape):
    with pytest.raises(ValueError, match=f"{family}.*support"):
        model_of(people(100, 0, shape), 300, family=family)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_a_risk_with_no_minimum(family):
    frame = people(500, 0, "lognormal").assign(
        y=lambda f: f.y**3, x3=lambda f: 1.0 * (f.y.rank() < 50)
    )
    model = model_of(frame, 5000, family=family)
    with pytest.raises(ucreg.EstimationError, match="no minimum.*latent"):
        point(model)
    assert np.isfinite(point(model, "latent").params).all()


def test_families_and_methods_are_listed():
    data, target, pairs = ucreg.uncouple(people(100, 0, "count"), "y", 300, rng=0)
    for options in ({}, {"family": "gaussian"}, {"family": sm.families.Poisson()}):
        with pytest.raises(ValueError, match="'poisson', 'binomial', 'gamma'"):
            ucreg.UncoupledGLM.from_formula(FORMULA, data, target, pairs, **options)
    with pytest.raises(ValueError, match="'ra', 'latent'"):
        ucreg.UncoupledGLM(target, data, pairs, family="poisson").fit("tt")
