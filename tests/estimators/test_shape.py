"""The shape of the target, given the features."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import ucreg

from ..simulate import (
    all_pairs,
    answer,
    draw,
    findings,
    linked,
    model_of,
    pairs_inside,
    people,
    point,
    slope_error,
    text_of,
)


def found(fit):
    return fit._checks["shape"].values["found"]


@pytest.fixture(scope="module")
def unequal():
    frame = people(5000, 0, "unequal")
    model = model_of(frame, 15_000, same_units=True)
    fits = (point(model, "latent", noise=0, shape=s) for s in ("auto", "normal"))
    return frame, *fits


def test_unequal_spread_no_longer_biases_the_gap(unequal):
    frame, auto, normal = unequal
    assert normal.params["x3"] / linked(frame)["x3"] < 0.93
    assert auto.params["x3"] == pytest.approx(linked(frame)["x3"], rel=0.05)


def test_the_summary_says_what_was_found_or_warns_of_what_was_assumed(unequal):
    _, auto, normal = unequal
    assert "spread differs by 'x3'" in text_of(auto)
    assert "index-misfit" not in findings(auto)
    assert found(normal) == "assumed normal"
    assert 'shape="auto"' in findings(normal)["index-misfit"]


def test_the_conditional_mean_follows_the_spread(unequal):
    frame, auto, normal = unequal
    index = 0.8 * frame.x1 - 0.4 * frame.x2 + 0.6 * frame.x3
    truth = np.exp(0.4 * index + (0.4 * (0.8 + 0.5 * frame.x3)) ** 2 / 2)
    errors = [(f.predict(frame, which="mean") - truth).std() for f in (auto, normal)]
    assert errors[0] < 0.8 * errors[1]


def test_zeros_from_another_process_do_not_shrink_the_slopes():
    frame = people(4000, 0, "zeros")
    model = model_of(frame, 8000, same_units=True)
    auto, normal = (
        point(model, "latent", noise=0, shape=s) for s in ("auto", "normal")
    )
    assert slope_error(normal.params, linked(frame), frame) > 0.2
    assert slope_error(auto.params, linked(frame), frame) < 0.1


def test_the_conditional_mean_keeps_rising_where_zeros_go_against_the_amounts():
    frame, rng = people(2000, 0), np.random.default_rng(0)
    works = rng.random(2000) > np.where(frame.x3, 0.6, 0.2)
    amounts = np.exp(0.3 * frame.x1 + 0.6 * frame.x3)
    frame["y"] = amounts * np.exp(0.4 * rng.standard_normal(2000)) * works
    fit = model_of(frame, 4000).fit("latent", cov_type="sandwich", noise=0)
    found = fit.get_prediction(frame, which="mean").summary_frame()
    truth = amounts * np.exp(0.08) * np.where(frame.x3, 0.4, 0.8)
    assert truth.between(found.mean_ci_lower, found.mean_ci_upper).mean() > 0.8
    assert (found.mean_se / truth).between(0.01, 0.5).mean() > 0.99


def test_a_normal_truth_costs_little():
    frame = people(1500, 0, "lognormal")
    model = model_of(frame, 3000, same_units=True)
    auto, normal = (
        model.fit("latent", cov_type="sandwich", shape=s) for s in ("auto", "normal")
    )
    assert found(auto) == "no clear departure from normal"
    assert (abs(auto.params - normal.params) < 0.6 * normal.bse).all()
    assert (auto.bse / normal.bse).between(0.95, 1.25).all()


def test_a_shape_that_was_not_fitted_is_not_called_normal():
    fit = point(model_of(people(600, 0, noise=0.01), 3000), "latent")
    assert found(fit) == "assumed normal"


def test_intervals_carry_a_shape_that_sparse_pairs_cannot_show():
    model = model_of(people(6000, 0, "lognormal"), 3000, same_units=True)
    stated = {"cov_type": "sandwich", "noise": 0, "error_rate": 0}
    auto, normal = (model.fit("latent", shape=s, **stated) for s in ("auto", "normal"))
    assert (auto.bse > 1.15 * normal.bse).iloc[1:].all()
    few = point(model_of(people(1000, 0, "lognormal"), 250), "latent")
    assert found(few) == "too few answers to tell from normal"


def test_the_far_tails_widen_intervals_only_while_they_are_unsettled():
    def share_of_variance(population, n_rows, n_pairs):
        frame, formula, _ = draw(population, n_rows, np.random.default_rng(0))
        model = model_of(frame, n_pairs, formula=formula)
        fit = model.fit("latent", cov_type="sandwich", noise=0)
        study = fit._checks.study("this test")
        effects = study.estimate.influence(study.inputs.sampling).others["prior"]
        effects = effects[study.latent.state.prior.blocks == "far tails"]
        variances = (study.problem.basis.to_params(effects) ** 2).sum(axis=0)
        return (variances / fit.bse**2).mean()

    assert share_of_variance("lognormal", 5000, 10_000) < 0.04
    assert share_of_variance("assets", 5000, 10_000) > 0.06
    assert share_of_variance("assets", 150, None) < 0.002


@pytest.mark.usefixtures("unwarned")
def test_quirks_of_the_bulk_do_not_decide_the_tails():
    """A small population, drawn many times over, has a very lumpy distribution."""
    frame, formula, _ = draw("wages", 100_000, np.random.default_rng(0))
    model = model_of(frame, 200_000, formula=formula, same_units=True)
    fit = point(model, "latent", noise=0, error_rate=0)
    assert slope_error(fit.params, linked(frame, formula), frame) < 0.045


@pytest.mark.parametrize(
    ("kind", "noise"), [("heavy", 0), ("normal", 0.5), ("heavy", 0.5)]
)
def test_raters_noise_and_heavy_tails_are_told_apart(kind, noise):
    parts = ucreg.uncouple(people(4000, 0, kind), "y", 16_000, noise=noise, rng=0)
    fit = point(ucreg.UncoupledOLS.from_formula("y ~ x1 + x2 + x3", *parts), "latent")
    assert fit.diagnostics.noise == pytest.approx(noise, abs=0.1)
    assert fit._checks["answers"].values["slip_rate"] < 0.01
    assert ("tails differ" in found(fit)) == (kind == "heavy")


def test_close_pairs_that_are_called_equal_still_count():
    """With one dummy and one pair a row, only chance can order such a pair."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.integers(2, size=6000)})
    frame["y"] = 0.75 * frame.x + rng.standard_normal(6000)
    pairs = answer(frame.y, np.arange(3000), np.arange(3000, 6000))
    pairs["tie"] = np.abs(frame.y.to_numpy()[:3000] - frame.y.to_numpy()[3000:]) < 0.3
    model = ucreg.UncoupledOLS.from_formula("y ~ x", frame, frame.y, pairs)
    fit = point(model, "latent", noise=0, error_rate=0)
    assert fit.params["x"] == pytest.approx(0.75, abs=0.09)


def test_the_conditional_mean_of_a_dummy_is_each_group_s_mean():
    frame = people(500, 0, "unequal").assign(y=lambda f: f.y * (1 + f.x3))
    model, rows = model_of(frame, 2500, formula="y ~ x3"), pd.DataFrame({"x3": [0, 1]})
    fits = [
        model.fit("latent", cov_type="sandwich", shape=s) for s in ("auto", "normal")
    ]
    auto, normal = (fit.get_prediction(rows, which="mean") for fit in fits)
    assert_allclose(auto.predicted_mean, fits[0].predict(rows), rtol=0.03)
    assert_allclose(auto.se_mean, normal.se_mean, rtol=0.1)


@pytest.mark.parametrize("shape", ["auto", "normal"])
def test_all_pairs_give_the_linked_fit_when_ties_are_few(shape):
    frame = people(60, 0, "unequal").round({"y": 1})
    model = ucreg.UncoupledOLS.from_formula(
        "y ~ x1 + x2 + x3", frame.drop(columns="y"), frame.y, all_pairs(frame.y)
    )
    fit = point(model, "latent", shape=shape)
    assert_allclose(fit.params, linked(frame), atol=1e-3)


@pytest.mark.parametrize(
    ("left", "across", "measured", "fires"),
    [
        ("np.log(y)", 0, False, True),
        ("np.log(y)", 0.3, False, False),
        ("np.log(y)", 0, True, False),
        ("I(y / 10)", 0, False, False),
    ],
)
def test_converting_groups_means_is_a_finding_unless_spreads_show(
    left, across, measured, fires
):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=600), "group": np.arange(600) // 20})
    frame["rural"] = frame.group % 2
    e = rng.normal(0, 0.65 - 0.3 * frame.rural)
    frame["y"] = np.exp(0.3 * frame.x - 0.3 * frame.rural + e)
    formula, means = f"{left} ~ x + rural", frame.groupby("group").y.mean()
    model = ucreg.UncoupledOLS.from_formula(
        formula,
        frame.drop(columns="y"),
        frame.y,
        pairs_inside(frame, 1800, rng, across),
        target_by="group",
        group_means=means,
        same_units=True,
        known=frame.y if measured else None,
    )
    fit = point(model, "latent")
    assert ("group-spread" in findings(fit)) == fires
    if measured:
        assert_allclose(fit.params, smf.ols(formula, frame).fit().params)


@pytest.mark.parametrize(
    ("method", "shape", "message"),
    [("latent", "skewed", "'auto', 'normal'"), ("ra", "auto", "no option 'shape'")],
)
def test_bad_shapes_are_refused(method, shape, message):
    with pytest.raises(ucreg.InputError, match=message):
        model_of(people(50), 100).fit(method, shape=shape)
