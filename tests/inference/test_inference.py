"""Standard errors against the actual spread of estimates in simulations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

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
    ("tt", {"link": "logistic", "lam": 0.3}),
]


def honesty(fits):
    """Give the mean standard error over the estimates' standard deviation."""
    return np.mean([f.bse for f in fits], axis=0) / np.std(
        [f.params for f in fits], axis=0, ddof=1
    )


@pytest.mark.parametrize(
    ("n_rows", "n_pairs", "n_target"),
    [(800, 400, 800), (250, 4000, 250), (800, 4000, 60)],
)
def test_sandwich_matches_the_sampling_spread(n_rows, n_pairs, n_target):
    rng = np.random.default_rng(0)
    models = [
        model_of(
            people(n_rows, rng, "lognormal"),
            n_pairs,
            rng,
            target=people(n_target, rng, "lognormal").y,
        )
        for _ in range(150)
    ]
    for method, options in KINDS[:3]:
        fits = [model.fit(method, cov_type="sandwich", **options) for model in models]
        assert_allclose(honesty(fits), 1, atol=0.2)


def test_sandwich_is_the_formula_written_out():
    data, target, pairs = ucreg.uncouple(people(200), "y", 1500, rng=0)
    fit = ucreg.UncoupledOLS.from_formula(FORMULA, data, target, pairs).fit(
        w=(3, -1), cov_type="sandwich"
    )
    x = np.c_[np.ones(200), data]
    by_node = x * (1 - x @ fit.params.to_numpy())[:, None] / 200
    by_node -= by_node.mean(axis=0)
    by_pair = (x[pairs.higher] - x[pairs.lower]) / 1500
    by_pair -= by_pair.mean(axis=0)
    links = {}
    for a, b, influence in zip(pairs.higher, pairs.lower, by_pair, strict=True):
        by_node[[a, b]] += influence
        links[frozenset((a, b))] = links.get(frozenset((a, b)), 0) + influence
    bread = np.linalg.inv(x.T @ x / 200)
    meat = by_node.T @ by_node - sum(np.outer(p, p) for p in links.values())
    assert_allclose(fit.cov_params(), bread @ meat @ bread, atol=1e-12)


@pytest.mark.parametrize(("method", "options"), KINDS)
@pytest.mark.parametrize(
    "design",
    [{}, {"groups": "group"}, {"weights": "w"}, {"groups": "group", "weights": "w"}],
)
def test_bootstrap_agrees_with_the_sandwich(method, options, design):
    frame = villages(200, 5, 0).assign(w=lambda f: 1 + f.x3 + (f.y > 0))
    model = model_of(frame, 4000, target=people(150).y, **design)
    sandwich = model.fit(method, cov_type="sandwich", **options)
    assert_allclose(
        model.fit(method, n_boot=600, rng=0, **options).bse, sandwich.bse, rtol=0.12
    )


@pytest.mark.parametrize(
    ("shape", "n_pairs", "same_units", "error_rate"),
    [
        ("normal", 300, False, 0),
        ("lognormal", 2000, True, 0.1),
        ("binary", 300, True, 0),
        ("count", 1500, False, 0),
    ],
)
def test_latent_intervals_cover_the_linked_fit(shape, n_pairs, same_units, error_rate):
    rng, truth, hits = np.random.default_rng(1), linked(people(400_000, 0, shape)), []
    for _ in range(60):
        frame = people(400, rng, shape)
        target = (frame if same_units else people(400, rng, shape)).y
        model = model_of(
            frame,
            n_pairs,
            rng,
            error_rate=error_rate,
            target=target,
            same_units=same_units,
        )
        hits.append(covers(model.fit("latent", n_boot=149, rng=rng), truth))
    assert 0.88 <= np.mean(hits) <= 0.99


@pytest.mark.parametrize("method", ["ra", "latent"])
def test_clusters_need_groups(method):
    rng, fits = np.random.default_rng(0), {"group": [], None: []}
    for seed in range(60):
        frame = villages(40, 15, rng)
        for groups, found in fits.items():
            model = model_of(frame, 3000, seed, groups=groups, same_units=True)
            found.append(model.fit(method, n_boot=60, rng=rng))
    ratios = honesty(fits["group"])
    assert_allclose(ratios[1:], 1.05, atol=0.3)
    # RA takes the target as independent of the rows, which widens its intercept.
    assert 0.8 < ratios[0] < (2 if method == "ra" else 1.35)
    assert honesty(fits[None])[0] < 0.7 * ratios[0]


def test_a_cluster_for_each_row_changes_nothing():
    frame = people(300)
    alone = model_of(frame, 900, groups=np.arange(300)).fit(cov_type="sandwich")
    plain = model_of(frame, 900).fit(cov_type="sandwich")
    assert_allclose(alone.bse, plain.bse * np.sqrt(300 / 299))


def test_few_clusters_warn():
    with pytest.warns(ucreg.InferenceWarning, match="only 8 clusters"):
        fit = model_of(villages(8, 30, 0), 900, groups="group").fit(n_boot=99, rng=0)
    assert "only 8 clusters" in fit.summary().as_text()


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_weights_recover_the_population(method):
    population = people(50_000, 1, "lognormal")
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


def test_failed_replicates_are_counted_and_shown():
    frame = people(200).assign(x3=lambda f: 1.0 * (f.index < 3))
    with pytest.warns(ucreg.InferenceWarning, match=r"\d+ of 199") as caught:
        fit = model_of(frame, 300).fit("tt", link="logistic", n_boot=199, rng=0)
    assert str(caught[0].message).startswith(f"{fit.n_failed} of")
    assert len(fit.bootstrap_params) == 199 - fit.n_failed
    assert np.isfinite(fit.bse).all()
    assert f"{fit.n_failed} more failed" in fit.summary().as_text()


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
