"""Raters who see with noise, in pairs and in lists."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ucreg
from ucreg._data.lists import Lists
from ucreg._data.pairs import Answered

from ..simulate import (
    FORMULA,
    assert_exact_posterior,
    findings,
    linked,
    people,
    point,
    ranked,
    slope_ratio,
    with_latent,
)


def model_with(frame, pairs, **options):
    return ucreg.UncoupledOLS.from_formula(FORMULA, frame, frame.y, pairs, **options)


def frame_of(lists):
    """Give every pair that some orders imply, each from the highest down."""
    rows = [
        (*p, k)
        for k, order in enumerate(lists)
        for p in itertools.combinations(order, 2)
    ]
    return pd.DataFrame(rows, columns=["higher", "lower", "list_id"])


@pytest.mark.parametrize("partial", [False, True])
def test_posterior_matches_exact_sampling(partial):
    data = pd.DataFrame({"x": [-1.0, 0.3, 0.8, -0.2, 1.5, 0.0, -0.7]})
    pairs = frame_of([(4, 1, 2, 0), (2, 3, 5), (6, 1), (5, 0)])
    pairs = pairs.drop(3) if partial else pairs  # Leaves 1 and 2 unordered.
    model = ucreg.UncoupledOLS.from_formula("x", data, np.arange(7.0), pairs)

    def likelihood(z, rng):
        agrees = np.ones(len(z), dtype=bool)
        for _, answers in pairs.groupby("list_id"):
            seen = z + 0.6 * rng.standard_normal(z.shape)
            agrees &= (seen[:, answers.higher] > seen[:, answers.lower]).all(axis=1)
        return agrees

    fit = point(model, "latent", noise=0.6, error_rate=0)
    assert_exact_posterior(fit, likelihood, 0.04)


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize(
    ("target", "n_lists", "size"),
    [
        ("skewed", 2000, 6),
        ("skewed", 12_000, 2),
        ("skewed", 40, 300),
        ("ratings", 2000, 6),
    ],
)
def test_noise_is_recovered_and_no_longer_shrinks_slopes(target, n_lists, size):
    frame = with_latent(4000, 0, target)
    model = model_with(frame, ranked(frame.z, n_lists, size, 0.7, 1))
    fit = point(model, "latent")
    assert fit.diagnostics.noise == pytest.approx(0.7, abs=0.1)
    assert slope_ratio(fit.params, linked(frame), frame) == pytest.approx(1, abs=0.04)
    if size == 6:
        ignoring = point(model, "latent", noise=0)
        assert slope_ratio(ignoring.params, linked(frame), frame) < 0.93


@pytest.mark.parametrize(("target", "sees"), [("ratings", "z"), ("counts", "y")])
def test_lists_with_ties(target, sees):
    frame = with_latent(3000, 0, target)
    values = frame.z if sees == "z" else frame.z.groupby(frame.y).transform("mean")

    def report(seen):
        return np.quantile(frame.y, pd.Series(seen).rank(pct=True), method="lower")

    pairs = ranked(values, 1500, 6, 0.6, 1, report=report)
    fit = point(model_with(frame, pairs), "latent")
    assert slope_ratio(fit.params, linked(frame), frame) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("target", "fault"),
    [
        ("skewed", "flipped"),
        ("skewed", "partial"),
        ("ratings", "flipped"),
        ("ratings", "mixed"),
    ],
)
def test_lists_that_form_no_single_order(target, fault):
    frame = with_latent(1500, 0, target)
    pairs = ranked(frame.z, 800, 5, 0.5, 1)
    chosen = np.random.default_rng(2).random(len(pairs)) < 0.1
    if fault == "flipped":
        sides = pairs.loc[chosen, ["lower", "higher"]].to_numpy()
        pairs.loc[chosen, ["higher", "lower"]] = sides
    elif fault == "partial":  # Only the top two of each list were put in order.
        pairs = pairs[np.arange(len(pairs)) % 10 < 7]
    else:
        single = ranked(frame.z, 1500, 2, 0.5, 3).drop(columns="list_id")
        pairs = pd.concat([pairs[~(chosen & (pairs.rater < 300))], single])
    fit = point(model_with(frame, pairs), "latent")
    assert fit.diagnostics.noise == pytest.approx(0.5, abs=0.13)
    assert fit.diagnostics.slip_rate == pytest.approx(
        0.1 * (fault == "flipped"), abs=0.025
    )
    assert slope_ratio(fit.params, linked(frame), frame) == pytest.approx(1, abs=0.06)


def sorted_lists(answers):
    higher, lower, tie, lists = np.array(answers).T
    answered = replace(Answered.plain(higher, lower), tie=tie == 1, lists=lists)
    return Lists.of(answered, 10)


def test_answers_are_sorted_by_the_order_that_they_form():
    path = [(7, 2, 0, 0), (9, 0, 0, 0), (2, 5, 1, 0), (5, 9, 0, 0)]
    fork, pair = [(1, 2, 0, 1), (1, 3, 0, 1)], [(4, 6, 0, 2), (3, 8, 0, -1)]
    lists = sorted_lists(path + fork + pair)
    assert lists.chains.rows.tolist() == [7, 2, 5, 9, 0]
    assert lists.chains.tied.tolist() == [False, True, False, False]
    assert lists.graphs.rows.tolist() == [1, 2, 3]
    assert (len(lists.singles), lists.n_lists) == (2, 2)
    assert sorted_lists([(1, 2, 0, 0), (2, 3, 0, 0), (3, 1, 0, 0)]).chains is None


@pytest.mark.parametrize("target", ["skewed", "ratings"])
def test_one_long_list_gives_the_linked_fit(target):
    frame = with_latent(600, 0, target)
    fit = point(model_with(frame, ranked(frame.y, 1, 600, 0, 1)), "latent")
    assert_allclose(fit.params, linked(frame), atol=0.01)
    assert fit.diagnostics.noise_interval[1] > 0.7  # One look at each row shows none.


@pytest.mark.parametrize("target", ["skewed", "ratings"])
def test_list_names_and_the_order_of_answers_do_not_matter(target):
    frame = with_latent(400, 0, target)
    pairs = ranked(frame.z, 200, 5, 0.5, 1)
    other = pairs.sample(frac=1, random_state=0).assign(
        list_id=lambda p: "L" + p.rater.astype(str)
    )
    first, second = (point(model_with(frame, p), "latent") for p in (pairs, other))
    # Messages are kept in single precision, which rounds at about 1e-7.
    assert_allclose(first.params, second.params, atol=1e-5)


def test_noise_zero_ignores_lists():
    frame = with_latent(300, 0, "skewed")
    pairs = ranked(frame.z, 150, 5, 0.5, 1)
    with_ids, without = (
        point(model_with(frame, p), "latent", noise=0)
        for p in (pairs, pairs.drop(columns="list_id"))
    )
    assert_allclose(with_ids.params, without.params)


def test_rows_in_one_list_each_widen_the_intervals_and_say_why():
    frame = with_latent(2400, 0, "normal")
    order = frame.z.to_numpy().reshape(-1, 6).argsort(axis=1)[:, ::-1]
    model = model_with(frame, frame_of(order + np.arange(0, 2400, 6)[:, None]))
    unsure, stated = (
        model.fit("latent", n_boot=199, rng=0, noise=s) for s in ("auto", 0.01)
    )
    assert unsure.bse["x1"] > 1.5 * stated.bse["x1"]
    assert_allclose(unsure.params, stated.params, atol=0.01)
    assert "Too few rows" in findings(unsure)["noisy-answers"]
    assert "Note: [noisy-answers]" in unsure.summary().as_text()


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_fits_that_ignore_noise_are_told_so(method):
    frame = with_latent(1000, 0, "normal")
    options = {"noise": 0} if method == "latent" else {}
    fit = point(model_with(frame, ranked(frame.z, 500, 6, 0.6, 1)), method, **options)
    low, high = fit.diagnostics.noise_interval
    assert low < 0.6 < high
    assert "assumes none" in findings(fit)["noisy-answers"]
    assert "inconsistent with the others" in findings(fit)["wrong-answers"]


def test_the_share_of_inconsistent_answers_counts_noise():
    frame = with_latent(1000, 0, "normal")
    pairs = ranked(frame.z, 500, 6, 0.6, 1)
    wrong = np.mean(frame.y[pairs.higher].to_numpy() < frame.y[pairs.lower].to_numpy())
    diagnostics = point(model_with(frame, pairs), "latent").diagnostics
    assert diagnostics.error_rate == pytest.approx(wrong, abs=0.02)
    assert diagnostics.slip_rate == 0


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize(
    ("target", "clusters"), [("skewed", "cluster"), ("ratings", None)]
)
def test_shared_noise_undoes_what_it_states(target, clusters):
    frame = with_latent(3000, 0, target).assign(cluster=lambda f: f.index // 10)
    shared = frame.z + 0.7 * np.random.default_rng(1).standard_normal(3000)
    pairs = ranked(shared, 1500, 6, 0.3, 2)
    model, truth = model_with(frame, pairs, groups=clusters), linked(frame)
    plain, stated = (
        model.fit("latent", n_boot=60, rng=0, shared_noise=c) for c in (0, 0.7)
    )
    assert slope_ratio(plain.params, truth, frame) < 0.9
    assert slope_ratio(stated.params, truth, frame) == pytest.approx(1, abs=0.06)
    assert stated.diagnostics.noise == pytest.approx(0.3, abs=0.1)
    assert_allclose((stated.bse / plain.bse).iloc[1:], np.hypot(1, 0.7), rtol=0.12)
    assert (abs(stated.bootstrap_params.mean() - stated.params) < stated.bse).all()
    assert stated.predict(which="mean").std() > 1.1 * plain.predict(which="mean").std()
    tiny = point(model, "latent", shared_noise=0.01)
    assert_allclose(tiny.params, plain.params, atol=0.005)


@pytest.mark.parametrize(
    ("method", "options", "error", "message"),
    [
        ("latent", {"noise": -1}, ucreg.InputError, "from 0 to 5"),
        ("latent", {"noise": 5000}, ucreg.InputError, "not in the target's units"),
        ("latent", {"noise": "yes"}, ucreg.InputError, "'auto' or a number"),
        ("latent", {"shared_noise": "auto"}, ucreg.InputError, "finite number"),
        ("latent", {"shared_noise": 3}, ucreg.EstimationError, "must be under about"),
        ("ra", {"noise": 0}, ucreg.InputError, "no option 'noise'"),
        ("tt", {"noise": "auto"}, ucreg.InputError, "no option 'noise'"),
        ("ra", {"shared_noise": 0.5}, ucreg.InputError, "no option"),
    ],
)
def test_bad_noises_are_refused(method, options, error, message):
    frame = people(200)
    with pytest.raises(error, match=message):
        point(model_with(frame, ranked(frame.y, 100, 4, 0, 0)), method, **options)


def test_repeated_looks_at_a_pair_are_each_noisy():
    frame, rng = with_latent(1000, 0, "normal"), np.random.default_rng(0)
    rows = np.repeat(
        ranked(frame.z, 2000, 2, 0, 1)[["higher", "lower"]].to_numpy(), 5, 0
    )
    seen = frame.z.to_numpy()[rows] + 0.7 * rng.standard_normal(rows.shape)
    pairs = frame_of(np.where(seen[:, :1] > seen[:, 1:], rows, rows[:, ::-1]))
    for noise in ("auto", 0.7):
        fit = point(model_with(frame, pairs), "latent", noise=noise)
        assert slope_ratio(fit.params, linked(frame), frame) == pytest.approx(
            1, abs=0.06
        )
    assert fit.diagnostics.noise_interval == pytest.approx((0.7, 0.7), abs=0.15)
    with pytest.raises(ucreg.InputError, match="own list_id"):
        point(model_with(frame, pairs.drop(columns="list_id")), "latent", noise=0.7)


def test_ties_that_form_loops_across_lists_stay_finite():
    frame = people(100)
    pairs = ranked(frame.y, 150, 5, 0, 0)
    pairs["tie"] = np.tile([0, 0, 0, 0, 1, 1, 0, 1, 0, 0], 150)
    model = ucreg.UncoupledOLS.from_formula(FORMULA, frame, frame.y, pairs)
    assert np.isfinite(model.fit("latent", n_boot=49, rng=0).bse).all()
