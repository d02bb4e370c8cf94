"""Ties that mean "about the same"."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import ucreg
from ucreg._estimators.latent.simulate import random_lists

from ..simulate import FORMULA, about_the_same, linked, people, slope_ratio

MARGIN = np.sqrt(2) * special.ndtri(0.6)


def fit_of(frame, pairs, method="latent", **options):
    model = ucreg.UncoupledOLS.from_formula(
        FORMULA, frame, frame.y, pairs, same_units=True
    )
    return model.fit(method, cov_type="sandwich", **options)


def ties_finding(fit):
    return next(f for f in fit.diagnostics.findings if f.code == "excess-ties")


@pytest.mark.parametrize(
    ("shape", "size", "noise", "options"),
    [
        ("lognormal", 2, 0, {}),
        ("lognormal", 2, 0, {"noise": 0, "shape": "normal"}),
        ("lognormal", 2, 0.5, {}),
        ("lognormal", 4, 0.3, {}),
        ("zeros", 2, 0, {}),
    ],
)
def test_the_margin_and_the_slopes_are_found(shape, size, noise, options):
    rng = np.random.default_rng(0)
    frame = people(800, rng, shape)
    lists = random_lists(800, 8000 // size**2 * 2, size, rng)
    fit = fit_of(frame, about_the_same(frame, lists, noise, rng), **options)
    latent = fit._checks._study.latent
    assert fit.converged and ties_finding(fit).severity == "note"
    # Over seeds the margin has an sd of 3%, and the noise of 0.02.
    assert 0.9 < latent.margin / (MARGIN * np.hypot(1, noise)) < 1.15
    assert latent.noise == pytest.approx(noise, abs=0.06)
    assert (abs(fit.params - linked(frame)) < 2 * fit.bse).all()


@pytest.mark.parametrize(("shape", "noise"), [("lognormal", 0.3), ("zeros", 0)])
def test_neighbours_that_share_a_rank_are_a_small_pile(shape, noise):
    rng = np.random.default_rng(0)
    frame, lists = people(800, rng, shape), random_lists(800, 640, 5, rng)
    fit = fit_of(frame, about_the_same(frame, lists, noise, rng, kind="ranks"))
    assert fit.converged and "pile" in ties_finding(fit).message
    assert (abs(fit.params - linked(frame)) < 2 * fit.bse).all()


def test_ties_that_mean_nothing_are_as_good_as_left_out():
    rng = np.random.default_rng(0)
    frame, lists = people(800, rng), random_lists(800, 3000, 2, rng)
    pairs = about_the_same(frame, lists, 0, rng, kind="don't know")
    kept, dropped = fit_of(frame, pairs), fit_of(frame, pairs[~pairs.tie])
    assert (abs(kept.params - dropped.params) < 0.2 * kept.bse).all()
    assert "don't know" in ties_finding(kept).message
    assert ties_finding(fit_of(frame, pairs, "ra")).severity == "warning"


def test_strict_lists_beside_vague_pairs_keep_no_margin():
    rng = np.random.default_rng(1)
    frame = people(600, rng)
    vague = about_the_same(frame, random_lists(600, 2000, 2, rng), 0, rng, 0.4)
    strict = about_the_same(frame, random_lists(600, 300, 4, rng), 0, rng, 0)
    pairs = pd.concat([vague, strict.assign(list_id=-1 - strict.list_id)])
    assert fit_of(frame, pairs).diagnostics.noise < 0.1


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("size", [2, 4])
def test_chosen_rounds_converge(size):
    rng = np.random.default_rng(0)
    frame, pairs = people(500, rng), None
    lists = ucreg.design_lists(frame, 1200 // size, size, rng=rng)
    for _ in range(3):
        rows, ids = lists.item.to_numpy().reshape(-1, size), lists.list_id.unique()
        answers = about_the_same(frame, rows, 0, rng)
        pairs = pd.concat([pairs, answers.assign(list_id=ids[answers.list_id])])
        fit = fit_of(frame, pairs)
        lists = fit.next_lists(1200 // size, size, rng=rng)
    assert fit.converged and pairs.tie.mean() > 0.3
    assert slope_ratio(fit.params, linked(frame), frame) == pytest.approx(1, abs=0.03)
