"""Factors whose levels the answers say little of."""

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

import ucreg

from ..simulate import covers, linked, model_of, point, small_regions, text_of

pytestmark = pytest.mark.usefixtures("unwarned")
FORMULA = "np.log(y) ~ x + C(region)"


def model_with(frame, pairs, formula=FORMULA, **options):
    return ucreg.UncoupledOLS.from_formula(
        formula, frame, frame.y, pairs, same_units=True, **options
    )


def test_weak_answers_give_wide_intervals_and_leave_the_slope():
    ratios, errors, covered = [], [], []
    for seed in range(8):
        frame, pairs, _ = small_regions(40, 50, 2, seed)
        model, truth = model_with(frame, pairs), linked(frame, FORMULA)
        fit, free = (
            model.fit(cov_type="sandwich"),
            point(model, "latent", index="linear"),
        )
        ratios.append(fit.params["x"] / truth["x"])
        errors.append([np.std((f.params - truth)[1:-1]) for f in (fit, free)])
        covered.append(covers(fit, truth).mean())
    assert "40 levels of 'C(region)' partly pooled" in text_of(fit)
    assert np.mean(ratios) == pytest.approx(1, abs=0.07) and np.mean(covered) > 0.92
    pooled, unpooled = np.mean(errors, axis=0)
    assert pooled < 0.85 * unpooled


def test_a_table_of_small_regions_covers_their_means():
    frame, pairs, effects = small_regions(60, 30, 1, 0)
    table = model_with(frame, pairs, "y ~ x").tabulate("mean", by="region")
    means = np.exp(effects + (0.4**2 + 0.6**2) / 2)
    assert ((table["lower"] < means) & (means < table["upper"])).mean() > 0.9
    assert np.std(table["estimate"] - means) < 1.3 * np.std(means)


def test_levels_that_the_answers_determine_are_not_shrunk():
    frame, _, _ = small_regions(40, 50, 1, 0)
    formula = "y ~ x + C(region)"
    frame["y"] = np.log(frame.y)
    fit = point(model_of(frame, 6000, formula=formula, same_units=True), "latent")
    truth = linked(frame, formula)
    assert not fit._checks._study.latent.pooled
    assert np.polyfit(truth[1:-1], fit.params[1:-1], 1)[0] == pytest.approx(1, abs=0.07)


def test_the_slope_is_that_within_the_levels():
    frame, _, _ = small_regions(100, 30, 2, 0)
    level = np.random.default_rng(0).normal(size=100)[frame.region]
    frame = frame.assign(x=frame.x + level)  # Between regions, x now has no effect.
    fit = point(model_of(frame, 1500, formula="y ~ x + C(region)"), "latent")
    assert fit._checks._study.latent.pooled
    assert fit.params["x"] == pytest.approx(
        linked(frame, "y ~ x + C(region)")["x"], 0.2
    )


@ucreg.confirm("far-out-values")  # As an array, a Helmert contrast looks like a code.
@pytest.mark.parametrize(
    "term", ["C(region, Sum)", "C(region, Helmert)", "0 + C(region)"]
)
def test_the_coding_of_the_factor_does_not_matter(term):
    frame, pairs, _ = small_regions(20, 40, 1, 0)
    exog = np.asarray(patsy.dmatrix(f"{term} + x", frame))
    model = ucreg.UncoupledOLS(np.log(frame.y), exog, pairs, same_units=True)
    found, expected = (
        point(own, "latent").fittedvalues for own in (model, model_with(frame, pairs))
    )
    assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("options", [{"weights": "w"}, {"absorb": "year"}])
def test_levels_are_pooled_beside_weights_and_absorbed_effects(options):
    frame, pairs, _ = small_regions(30, 40, 2, 0)
    frame = frame.assign(w=1 + frame.index // 30 % 2, year=frame.index // 30 % 4)
    with ucreg.confirm("unweighted-target"):
        fit = model_with(frame, pairs, **options).fit(cov_type="sandwich")
    assert len(fit._checks._study.latent.pooled) == 1
    assert covers(fit, linked(frame, FORMULA)[fit.params.index]).mean() > 0.9


def test_a_heavy_row_does_not_run_away_with_its_level():
    rng = np.random.default_rng(0)
    x1, x2, e = rng.standard_normal((3, 4000))
    level = rng.integers(150, size=4000)
    z = 0.8 * (x1 + x1**2) - 0.4 * x2 + 0.5 * rng.standard_normal(150)[level] + e
    frame = pd.DataFrame({"x1": x1, "x2": x2, "level": level, "y": np.exp(0.3 * z)})
    frame["w"] = np.exp(0.7 * rng.standard_normal(4000))
    frame.loc[:2, "w"] = 20
    with ucreg.confirm("unweighted-target"):
        model = model_of(frame, 4000, formula="y ~ x1 + x2 + C(level)", weights="w")
        fit = point(model, "latent")
    assert fit.converged
    assert abs(fit._checks._study.latent.state.prior.index).max() < 12


@pytest.mark.parametrize("right", ["C(rare) + C(region) + x", "C(region) + rare + x"])
def test_a_rare_dummy_beside_the_factor_is_not_pooled_with_it(right):
    frame, pairs, _ = small_regions(60, 10, 2, 0)
    frame["rare"] = 1 * ((frame.region > 30) & (frame.index < 60))
    fit = point(model_with(frame, pairs, f"np.log(y) ~ {right}"), "latent")
    ((factor, columns),) = fit._checks._study.latent.pooled
    assert len(factor) == 60 and all("region" in fit.params.index[j] for j in columns)
