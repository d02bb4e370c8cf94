"""Lists that are sorted into piles."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import ucreg
from ucreg._data.lists import Chains
from ucreg._data.piles import are_by_value
from ucreg._estimators.latent.cells import Cells, normalised
from ucreg._estimators.latent.factors.cuts import Cuts, CutsByValue
from ucreg._estimators.latent.factors.model import AnswerModel
from ucreg._estimators.latent.factors.piles import PileFactor
from ucreg._estimators.latent.parameters import PARAMETERS

from ..simulate import (
    FORMULA,
    Groups,
    findings,
    in_piles,
    linked,
    people,
    point,
    slope_error,
    slope_ratio,
)

pytestmark = pytest.mark.usefixtures("unwarned")
CELLS = Cells(0.5, np.full(6, 1 / 6), np.arange(6), np.zeros(6))
MODEL = AnswerModel(CELLS, dict.fromkeys(PARAMETERS, 0.0), (), 1, 1, 0)
#: One list of three piles, from the top down.
PILES = np.array([0, 0, 1, 1, 1, 2])
CHAINS = Chains(np.arange(6), np.ones(5, bool), np.diff(PILES) == 0)


def model_with(frame, pairs, **options):
    return ucreg.UncoupledOLS.from_formula(
        FORMULA, frame, frame.y, pairs, same_units=True, **options
    )


def sampled(cavities, size=1_000_000):
    """Draw the looks' cells, and their ranks within those."""
    rng = np.random.default_rng(0)
    cell = np.column_stack([rng.choice(6, size, p=own) for own in cavities])
    return cell, (cell + rng.random(cell.shape)) / 6


def in_order(ranks):
    return np.all(
        [
            ranks[:, k == PILES].min(axis=1) > ranks[:, k + 1 == PILES].max(axis=1)
            for k in range(2)
        ],
        axis=0,
    )


@pytest.mark.parametrize("by_value", [False, True])
def test_messages_match_sampling(by_value):
    cavities = np.random.default_rng(1).dirichlet(np.full(6, 3), 6)
    cavities = normalised(cavities * np.exp(np.outer(1 - PILES, CELLS.scores)))
    cuts = CutsByValue(CHAINS, np.ones(6)) if by_value else Cuts()
    cell, ranks = sampled(cavities)
    kept = in_order(ranks)
    if by_value:  # Draw the rater's cuts, and keep those that give these piles.
        edges = cuts.edges[1:-1]
        made = np.random.default_rng(2).random((len(ranks), 39)) < cuts._chances
        under = np.c_[np.zeros(len(made), np.int8), made.cumsum(1, np.int8)]
        ranges = np.take_along_axis(under, np.searchsorted(edges, ranks), 1)
        kept &= ((np.diff(ranges) == 0) == CHAINS.tied).all(axis=1)
    exact = [np.bincount(own, minlength=6) / len(own) for own in cell[kept].T]
    found = cavities * PileFactor(CHAINS, cuts).update(cavities, MODEL, 1).messages
    assert_allclose(found, exact, atol=0.02)


def test_links_give_the_covariances_between_piles():
    cavities = np.random.default_rng(1).dirichlet(np.full(6, 20), 6)
    cell, ranks = sampled(cavities)
    scores = CELLS.scores[cell[in_order(ranks)]]
    first = (CELLS.scores - scores.mean(axis=0)[:, None]) / scores.std(axis=0)[:, None]
    i, j, r = PileFactor(CHAINS, Cuts()).links(cavities, MODEL, np.array([first] * 2))
    exact = np.corrcoef(scores.T)
    assert_allclose(r[0, 1], exact[i, j], atol=0.04)
    precision = np.linalg.inv(exact)[i, j]
    assert_allclose(r[0, 0] / (1 - r[0, 0] ** 2), -precision, atol=0.05)


@pytest.mark.parametrize(("size", "n_piles"), [(10, 2), (10, 5), (30, 3), (50, 10)])
@pytest.mark.parametrize("by", ["count", "value"])
def test_the_way_of_cutting_is_told_from_the_sizes(size, n_piles, by):
    frame = people(1500)
    pairs = in_piles(frame.y, size, n_piles, by, 0, 0, times=1)
    # Some people are not found, which moves the cuts by count a little.
    with pytest.warns(ucreg.DroppedDataWarning):
        model = model_with(frame.iloc[100:], pairs, unknown_ids="drop")
    assert are_by_value(model._inputs.problem.lists.chains) == (by == "value")


@pytest.mark.parametrize(
    ("size", "n_piles", "by", "noise"),
    [
        (10, 2, "count", 0.5),
        (10, 2, "value", 0),
        (10, 5, "value", 0.5),
        (30, 3, "count", 0),
        (200, 3, "count", 0.5),
        (200, 10, "value", 0),
    ],
)
def test_slopes_are_those_of_the_linked_fit(size, n_piles, by, noise):
    frame = people(4000, 1)
    pairs = in_piles(frame.y, size, n_piles, by, noise, 1, times=2)
    fit = point(model_with(frame, pairs), "latent", shape="normal")
    assert slope_ratio(fit.params, linked(frame), frame) == pytest.approx(1, abs=0.03)
    assert fit.converged and fit._checks._study.latent.noise == pytest.approx(
        noise, abs=0.1
    )


@pytest.mark.parametrize(
    ("shape", "size", "by", "noise"),
    [
        ("half zeros", 50, "count", 0),
        ("half zeros", 10, "value", 0.5),
        ("ratings", 20, "count", 0),
    ],
)
def test_piles_are_found_among_as_many_ties_as_the_target_has(shape, size, by, noise):
    frame = people(3000, 0, shape)
    if shape == "half zeros":
        frame["y"] = frame["y"].clip(0.3)
    model = model_with(frame, in_piles(frame.y, size, 5, by, noise, 0, times=2))
    assert not model._inputs.problem.excess_ties
    params = point(model, "latent").params
    assert slope_ratio(params, linked(frame), frame) == pytest.approx(1, abs=0.05)


def test_raters_may_each_have_their_own_ranges():
    frame, rng = people(3000, 2), np.random.default_rng(2)
    rows = np.concatenate([rng.permutation(3000) for _ in range(2)])
    cuts = np.repeat(rng.normal(0.2, 0.6, (300, 1)), 20, axis=0) + np.array([-0.7, 0.7])
    piles = 1 + (frame.y.to_numpy()[rows, None] > cuts).sum(axis=1)
    lists = pd.DataFrame({"rater": np.arange(6000) // 20, "id": rows, "pile": piles})
    how = {"item": "id", "rank": "pile", "by": "rater", "larger_rank_is": "higher"}
    fit = point(model_with(frame, ucreg.pairs_from_rankings(lists, **how)), "latent")
    assert slope_ratio(fit.params, linked(frame), frame) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("options", [{}, {"noise": 0}])
def test_one_list_of_everyone_is_not_taken_for_a_whole_order(options):
    frame = people(1000, 3)
    pairs = in_piles(frame.y, 1000, 3, "value", 0, 3, times=1)
    fit = model_with(frame, pairs).fit(cov_type="sandwich", **options)
    assert slope_ratio(fit.params, linked(frame), frame) == pytest.approx(1, abs=0.08)
    assert "pile, which has no order" in findings(fit)["excess-ties"]


def test_villages_that_are_each_sorted_into_fixed_ranges():
    frame = Groups(50, 0).sample(20, 0)
    piles = np.digitize(frame.y, special.ndtri([0.25, 0.5, 0.75]) * frame.y.std())
    lists = frame.assign(id=frame.index, pile=piles + 1)
    how = {"item": "id", "rank": "pile", "by": "group", "larger_rank_is": "higher"}
    means = {"target_by": "group", "group_means": frame.groupby("group").y.mean()}
    model = model_with(frame, ucreg.pairs_from_rankings(lists, **how), **means)
    assert slope_error(point(model, "latent").params, linked(frame), frame) < 0.04


def test_a_list_that_contradicts_all_others_stays_finite():
    frame = people(300)
    pairs = in_piles(frame.y, 50, 2, "value", 0, 0, times=4)
    upside_down = pairs[pairs.rater == 0].assign(list_id=-1)
    upside_down[["higher", "lower"]] = upside_down[["lower", "higher"]].to_numpy()
    fit = model_with(frame, pd.concat([pairs, upside_down])).fit(cov_type="sandwich")
    assert np.isfinite([fit.params, fit.bse]).all()


def test_full_rankings_beside_piles_stay_rankings():
    frame = people(2000)
    piles = in_piles(frame.y, 8, 2, "value", 0, 0, times=2)
    rankings = in_piles(frame.y, 8, 8, "count", 0, 1, times=2)
    pairs = pd.concat([piles, rankings.assign(list_id=-1 - rankings["list_id"])])
    fit = point(model_with(frame, pairs), "latent")
    assert fit._checks._study.latent.noise < 0.05
    assert slope_error(fit.params, linked(frame), frame) < 0.025
