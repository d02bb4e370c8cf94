"""Functions of the target that do not rise with it."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import ucreg

from ..simulate import all_pairs, findings, linked, people, point, slope_error

RIGHT = " ~ x1 + x2 + x3"


def as_number(left):
    return f"I(1.0 * {left})" + RIGHT


def model_of(left, frame, n_pairs, target=None, **options):
    data, own, pairs = ucreg.uncouple(frame, "y", n_pairs, rng=0)
    target = own if target is None else target
    return ucreg.UncoupledOLS.from_formula(left + RIGHT, data, target, pairs, **options)


@pytest.mark.parametrize(
    ("left", "shape"),
    [
        ("I(y < 1.5)", "ratings"),
        ("I(-y)", "lognormal"),
        ("I((y - 2) ** 2)", "ratings"),
        ("np.minimum(y, 2)", "lognormal"),
    ],
)
def test_all_pairs_give_the_linked_fit(left, shape):
    frame = people(50, 0, shape)
    model = ucreg.UncoupledOLS.from_formula(
        left + RIGHT, frame, frame.y, all_pairs(frame.y)
    )
    assert_allclose(
        point(model, "latent").params, linked(frame, as_number(left)), atol=1e-4
    )


def test_all_pairs_give_the_linked_logit_and_its_margins():
    frame = people(90, 0, "lognormal")
    fit = ucreg.UncoupledGLM.from_formula(
        "I(y < 0.8)" + RIGHT, frame, frame.y, all_pairs(frame.y), family="binomial"
    ).fit("latent", n_boot=49, rng=0)
    logit = smf.glm(as_number("(y < 0.8)"), frame, family=sm.families.Binomial()).fit()
    assert_allclose(fit.params, logit.params, atol=1e-5)
    assert_allclose(
        fit.get_margeff().margeff[:2], logit.get_margeff().margeff[:2], atol=1e-5
    )


def test_a_share_and_its_complement_mirror_each_other():
    frame = people(800, 0, "lognormal")
    under, over = (
        model_of(left, frame, 3000).fit("latent", cov_type="sandwich")
        for left in ("I(y < 0.7)", "I(y >= 0.7)")
    )
    assert_allclose(under.params + over.params, [1, 0, 0, 0], atol=1e-9)
    assert_allclose(under.bse, over.bse)
    assert (
        slope_error(under.params, linked(frame, as_number("(y < 0.7)")), frame) < 0.12
    )
    assert under.diagnostics.concordance == over.diagnostics.concordance > 0.7
    assert under.diagnostics.disclosure == over.diagnostics.disclosure
    assert not findings(under)
    assert "on the scale of I(y < 0.7)" in under.summary().as_text()


def test_the_conditional_mean_is_the_chance_of_being_under_the_line():
    frame = people(3000)
    fit = point(model_of("I(y < -0.5)", frame, 15_000), "latent")
    truth = stats.norm.cdf(-0.5 - 0.8 * frame.x1 + 0.4 * frame.x2 - 0.6 * frame.x3)
    assert np.std(fit.predict(which="mean") - truth) < 0.02


def test_each_group_s_own_target_gives_its_share_with_binomial_noise():
    frame, other = people(2000, 0), people(600, 1)
    data, _, pairs = ucreg.uncouple(frame, "y", 4000, rng=0)
    fit = ucreg.UncoupledOLS.from_formula(
        "I(y < -0.5) ~ 0 + C(x3)", data, other.groupby("x3").y, pairs, target_by="x3"
    ).fit("latent", n_boot=399, rng=0)
    shares = (other.y < -0.5).groupby(other.x3)
    assert_allclose(fit.params, shares.mean(), atol=0.01)
    assert_allclose(fit.bse, shares.sem(), rtol=0.15)


def test_measured_rows_go_through_the_left_side():
    frame = people(300)
    fit = point(model_of("I(y < 0)", frame, 600, known=frame.y), "latent")
    assert_allclose(fit.params, linked(frame, as_number("(y < 0)")))


@pytest.mark.parametrize("method", ["ra", "tt"])
def test_the_paper_s_methods_name_latent(method):
    with pytest.raises(ucreg.InputError, match="not increasing.*method='latent'"):
        model_of("I(y > 0)", people(100), 300).fit(method)


@pytest.mark.parametrize(
    ("left", "message"),
    [("I(y < 250)", "is 1 for every"), ("I(y < y.median())", "stateful")],
)
def test_bad_left_sides(left, message):
    with pytest.raises(ucreg.InputError, match=message):
        model_of(left, people(100), 300)


def test_a_huge_mean_changes_nothing():
    frame = people(200)
    plain = point(model_of("I(y < 0)", frame, 600), "latent")
    moved = point(
        model_of("I(y < 1e10)", frame.assign(y=frame.y + 1e10), 600), "latent"
    )
    assert_allclose(moved.params, plain.params, atol=1e-3)


def test_a_share_can_be_planned():
    frame = people(300)
    plan = ucreg.plan_survey(
        "I(y < 0) ~ x1", frame, frame.y, {"x1": -0.2}, 900, n_sim=3, rng=0
    )
    assert plan["power"].iloc[0] > 0.99
    assert abs(plan["bias"].iloc[0]) < 0.03
