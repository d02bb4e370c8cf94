"""Raters who favour the row that is shown first."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

import ucreg

from ..simulate import (
    FORMULA,
    assert_exact_posterior,
    linked,
    normal_scores,
    people,
    point,
    shown_in_order,
    sides_of,
    slope_ratio,
)

pytestmark = pytest.mark.usefixtures("unwarned")


def model_with(frame, pairs, **options):
    return ucreg.UncoupledOLS.from_formula(
        FORMULA, frame, frame.y, pairs, same_units=True, **options
    )


def study(design, effect=0.5, noise=0.3, shape="normal"):
    frame, rng = people(1000, 0, shape), np.random.default_rng(1)
    return frame, shown_in_order(
        frame, *sides_of(frame, 5000, design, rng), effect, noise, rng
    )


@pytest.mark.parametrize("design", ["random", "by a feature", "both ways"])
@pytest.mark.parametrize("effect", [-0.3, 0, 0.5])
def test_the_effect_is_found_and_leaves_the_slopes_alone(design, effect):
    frame, pairs = study(design, effect)
    fit = model_with(frame, pairs).fit(cov_type="sandwich")
    low, high = fit.diagnostics.order_effect_interval
    assert abs(fit.diagnostics.order_effect - effect) < high - low < 0.2
    assert (abs(fit.params - linked(frame)) < 1.5 * fit.bse).all()
    found = fit.diagnostics.order_effect
    side = "lower" if found < 0 else "higher"
    line = dict(fit.summary().tables[2].data)["Shown first"]
    assert f"{abs(found):.2f} sd {side} than it is (95% interval {abs(low):.2f}" in line


def test_ignoring_the_order_would_pass_it_off_as_a_feature():
    frame, pairs = study("by a feature")
    fit = point(model_with(frame, pairs.drop(columns="higher_first")), "latent")
    assert fit.params["x3"] > linked(frame)["x3"] + 0.3
    assert np.isnan(fit.diagnostics.order_effect) and "Shown" not in str(fit.summary())


@pytest.mark.parametrize("options", [{}, {"noise": 0}])
def test_the_order_may_be_known_for_only_some_answers(options):
    frame, pairs = study("by a feature", noise=0)
    plain = ucreg.uncouple(frame, "y", 1000, rng=0)[2].assign(count=1)
    fit = point(model_with(frame, pd.concat([pairs, plain])), "latent", **options)
    assert fit.diagnostics.order_effect == pytest.approx(0.5, abs=0.05)


def test_it_holds_in_a_raters_list_of_pairs_and_beside_a_margin():
    frame, rng = people(900), np.random.default_rng(0)
    rows = rng.permuted(np.tile(np.arange(900), (4, 1)), axis=1).reshape(-1, 3)
    seen = normal_scores(frame.y).to_numpy()[rows] + rng.normal(0, 0.3, rows.shape)
    gaps = (seen - np.roll(seen, 1, axis=1)).ravel() + 0.4
    asked = pd.DataFrame({"a": rows.ravel(), "b": np.roll(rows, 1, axis=1).ravel()})
    asked["won"] = np.where(abs(gaps) < 0.3, 0.5, gaps > 0)
    asked["rater"] = asked.index // 3
    pairs = ucreg.pairs_from_outcomes(asked, "a", "b", score="won", by="rater")
    fit = point(model_with(frame, pairs), "latent")
    assert fit.diagnostics.order_effect == pytest.approx(0.4, abs=0.06)
    assert slope_ratio(fit.params, linked(frame), frame) == pytest.approx(1, abs=0.05)


def test_the_posterior_matches_exact_sampling():
    data = pd.DataFrame({"x": [-1.0, 0.3, 0.8, -0.2, 1.5, 0.0, -0.7]})
    pairs = pd.DataFrame({"higher": [4, 1, 2, 2, 3, 6], "lower": [1, 2, 0, 3, 5, 1]})
    pairs["higher_first"] = [True, True, True, True, True, False]
    model = ucreg.UncoupledOLS.from_formula("x", data, np.arange(7.0), pairs)
    fit = point(model, "latent", noise=0.5, error_rate=0)
    shifts = fit._checks._study.latent.order_effect * (2 * pairs.higher_first - 1)
    assert abs(shifts[0]) > 0.3

    def likelihood(z, rng):
        gaps = z[:, pairs.higher] - z[:, pairs.lower] + shifts.to_numpy()
        return (gaps + np.sqrt(0.5) * rng.standard_normal(gaps.shape) > 0).all(axis=1)

    assert_exact_posterior(fit, likelihood, 0.05)


@pytest.mark.parametrize("first", [True, False])
def test_columns_that_hold_the_winner_and_the_loser_are_no_order(first):
    frame = people(300)
    pairs = ucreg.uncouple(frame, "y", 600, rng=0)[2]
    found, expected = (
        point(model_with(frame, own), "latent").params
        for own in (pairs.assign(higher_first=first), pairs)
    )
    assert_series_equal(found, expected)


def test_sides_that_nearly_always_follow_the_answers_are_ambiguous():
    frame, pairs = study("random", 0)
    pairs["higher_first"] = pairs.index % 20 > 0
    with pytest.raises(ucreg.AmbiguousInputError, match="first wins 95% of the pairs"):
        model_with(frame, pairs)


@ucreg.confirm("nonrandom-pairs")
def test_one_group_that_is_always_first_is_ambiguous():
    frame, rng = people(600), np.random.default_rng(0)
    sides = (rng.choice(np.flatnonzero(frame.x3 == k), 1500) for k in (1, 0))
    pairs = shown_in_order(frame, *sides, 0, 0, rng)
    with pytest.raises(ucreg.AmbiguousInputError, match="first follows 'x3'") as error:
        model_with(frame, pairs)
    with ucreg.confirm(error.value.code):
        fit = point(model_with(frame, pairs), "latent")
    unordered = point(model_with(frame, pairs.drop(columns="higher_first")), "latent")
    assert_series_equal(fit.params, unordered.params)
    assert model_with(frame, pairs, known=frame.y[:100])


def test_the_column_is_checked():
    frame, pairs = study("random")
    with pytest.raises(ucreg.InputError, match=r"'higher_first'.*found 'left'"):
        model_with(frame, pairs.assign(higher_first="left"))
    with pytest.raises(ucreg.AmbiguousInputError, match="'winner_first'"):
        model_with(frame, pairs.rename(columns={"higher_first": "winner_first"}))


def test_randomising_keeps_an_order_that_matters_once_it_is_confirmed():
    frame, pairs = study("by a feature")
    with pytest.raises(ucreg.AmbiguousInputError, match="would reveal answers"):
        ucreg.randomize_answers(pairs, 40)
    with ucreg.confirm("order-before-answers"):
        told = ucreg.randomize_answers(pairs, 40, rng=0)
    fit = model_with(frame, told).fit(cov_type="sandwich")
    assert fit.diagnostics.order_effect == pytest.approx(0.5, abs=0.1)
    assert (abs(fit.params - linked(frame)) < 2 * fit.bse).all()
    for plain in study("random", 0)[1], pairs.assign(higher_first=True):
        assert "higher_first" not in ucreg.randomize_answers(plain, 40)
