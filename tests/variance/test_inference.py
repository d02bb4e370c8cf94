"""The sandwich, the bootstrap, and the intervals and tests that they give."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import ucreg

from ..simulate import (
    FORMULA,
    covers,
    linked,
    model_of,
    people,
    point,
    sampled_by_outcome,
    slope_error,
    villages,
)

KINDS = [
    ("ra", {}),
    ("ra", {"lam": 0}),
    ("tt", {}),
    ("latent", {}),
    ("tt", {"link": "logistic", "lam": 0.3}),
]


def test_sandwich_is_the_formula_written_out():
    data, target, pairs = ucreg.uncouple(people(200), "y", 1500, rng=0)
    fit = ucreg.UncoupledOLS.from_formula(FORMULA, data, target, pairs).fit(
        "ra", w=(3, -1), cov_type="sandwich"
    )
    x = np.c_[np.ones(200), data]
    by_row = x * (1 - x @ fit.params.to_numpy())[:, None] / 200
    by_row -= by_row.mean(axis=0)
    by_pair = (x[pairs.higher] - x[pairs.lower]) / 1500
    by_pair -= by_pair.mean(axis=0)
    links = {}
    for a, b, influence in zip(pairs.higher, pairs.lower, by_pair, strict=True):
        by_row[[a, b]] += influence
        links[frozenset((a, b))] = links.get(frozenset((a, b)), 0) + influence
    bread = np.linalg.inv(x.T @ x / 200)
    twice = sum(np.outer(p, p) for p in links.values())
    meat = by_row.T @ by_row - twice * 199 / 200
    # The correction for leverage is the root of a map that is symmetric under x'x.
    leverage = np.einsum("ij,jk,ik->i", x, bread, x) / 200
    widen = linalg.sqrtm(bread @ (x.T * (1 - leverage) ** -2) @ x / 200) @ bread
    assert_allclose(fit.cov_params(), widen @ meat @ widen.T, atol=1e-12)


@pytest.mark.parametrize(("method", "options"), KINDS)
@pytest.mark.parametrize("design", [{}, {"groups": "group", "weights": "w"}])
def test_bootstrap_agrees_with_the_sandwich(method, options, design):
    frame = villages(200, 5, 0).assign(w=lambda f: 1 + f.x3 + (f.y > 0))
    model = model_of(frame, 4000, target=people(150).y, **design)
    sandwich = model.fit(method, cov_type="sandwich", **options)
    assert_allclose(
        model.fit(method, n_boot=600, rng=0, **options).bse, sandwich.bse, rtol=0.12
    )


@pytest.mark.parametrize("cov_type", ["bootstrap", "sandwich"])
@pytest.mark.parametrize("design", ["sparse", "clusters", "measured"])
def test_intervals_tests_and_margins_agree(design, cov_type):
    frame = villages(32, 10, 0)
    options = {"clusters": {"groups": "group"}, "measured": {"known": frame.y[::16]}}
    model = model_of(frame, 60, **options.get(design, {}))
    fit = model.fit("latent", cov_type=cov_type, rng=0)
    assert fit.use_t == (design != "sparse")
    law = {"sparse": stats.norm, "clusters": stats.t(31), "measured": stats.t(15)}
    assert_allclose(fit.pvalues, 2 * law[design].sf(abs(fit.params / fit.bse)))
    for name in ("x2", "x3"):  # The interval whose level is the p-value ends at zero.
        ends = fit.conf_int(fit.pvalues[name]).loc[name]
        assert ends.abs().min() == pytest.approx(0, abs=1e-8)
        assert fit.wald_test(name).pvalue == pytest.approx(fit.pvalues[name])
    tests, margins = fit.t_test(np.eye(4)), fit.get_margeff()
    assert_allclose(tests.conf_int(), fit.conf_int())
    assert_allclose(tests.pvalue, fit.pvalues)
    assert_allclose(margins.conf_int(), fit.conf_int().iloc[1:], rtol=1e-5)
    assert_allclose(margins.pvalues, fit.pvalues.iloc[1:], rtol=1e-4)
    origin = fit.get_prediction({"x1": 0, "x2": 0, "x3": 0})
    assert_allclose(origin.conf_int()[0], fit.conf_int().loc["Intercept"])
    for method in ("percentile", "basic") if cov_type == "bootstrap" else ():
        gaps = (fit.conf_int(method=method) - fit.conf_int()).div(fit.bse, axis=0)
        assert gaps.abs().max(axis=None) < 0.3


def test_use_t_chooses_the_reference_distribution():
    frame = villages(32, 10, 0)
    clustered = model_of(frame, 600, groups="group").fit(
        cov_type="sandwich", use_t=False
    )
    assert_allclose(clustered.pvalues, 2 * stats.norm.sf(abs(clustered.tvalues)))
    plain = model_of(frame, 600).fit(cov_type="sandwich", use_t=True)
    assert_allclose(plain.pvalues, 2 * stats.t(316).sf(abs(plain.tvalues)))
    assert "t on 316 df" in plain.summary().as_text()
    z_test = plain.t_test("x3", use_t=False)
    assert z_test.pvalue == pytest.approx(2 * stats.norm.sf(plain.tvalues["x3"]))


@pytest.mark.parametrize("n_pairs", [3000, 30_000])
def test_clustered_own_values_give_the_mean_its_clustered_error(n_pairs):
    """Its estimate is the rows' own mean, however little the answers show of that."""
    frame = villages(400, 10, 0)
    model = model_of(frame, n_pairs, formula="y ~ 1", groups="group", same_units=True)
    expected = frame.groupby("group").y.mean().sem()
    assert expected > 1.8 * frame.y.sem()
    assert_allclose(model.fit("latent", cov_type="sandwich").bse, expected, rtol=0.1)


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_a_cluster_for_each_row_changes_nothing(method):
    frame = people(900)
    alone, plain = (
        model_of(frame, 1800, groups=groups).fit(method, cov_type="sandwich")
        for groups in (np.arange(900), None)
    )
    assert_allclose(alone.bse, plain.bse, rtol=0.04 if method == "latent" else 1e-3)


def test_few_clusters_warn():
    with pytest.warns(ucreg.InferenceWarning, match="only 8 clusters"):
        fit = model_of(villages(8, 30, 0), 900, groups="group").fit(n_boot=99, rng=0)
    assert "only 8 clusters" in fit.summary().as_text()


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_weights_recover_the_population(method):
    population = people(50_000, 1, "lognormal")
    truth = linked(population)
    if method != "latent":
        truth = point(model_of(population, 200_000), method).params
    frame = sampled_by_outcome(population, 12_000, np.random.default_rng(0))
    target = ucreg.Marginal.from_sample(frame.y, weights=frame.w)
    model = model_of(frame, 40_000, target=target, weights="w")
    weighted = model.fit(method, n_boot=99, rng=0, progress=False)
    assert ((weighted.params - truth).abs() < 3.5 * weighted.bse).all()
    assert slope_error(weighted.params, truth, population) < 0.1
    assert (
        slope_error(point(model_of(frame, 40_000), method).params, truth, population)
        > 0.15
    )


def test_rare_category_never_gives_nan():
    frame = people(150).assign(x3=lambda f: 1.0 * (f.index == f.y.argmax()))
    model = model_of(frame, 600)
    for method in ("ra", "latent"):
        fit = model.fit(method, n_boot=99, rng=0)
        assert np.isfinite(fit.conf_int()).all(axis=None)
        assert (
            "'x3'" in {f.code: f.message for f in fit.diagnostics.findings}["few-pairs"]
        )


def test_bias_aware_intervals_reach_the_linked_fit():
    frame = people(20_000, 0, "lognormal")
    fit, truth = model_of(frame, 200_000).fit("tt", cov_type="sandwich"), linked(frame)
    wide = fit.conf_int(bias_aware=True)
    assert not covers(fit, truth).any()
    assert ((wide[0] < truth) & (truth < wide[1])).all()
    pd.testing.assert_series_equal(
        wide[1] - fit.conf_int()[1],
        fit.diagnostics.table["bias_bound"],
        check_names=False,
    )
