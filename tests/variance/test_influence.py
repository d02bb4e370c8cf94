"""Influences against numerical derivatives, a jackknife, and the linked fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import ucreg
from ucreg._estimators.latent import propagate
from ucreg._estimators.latent.linearised import influence as latent_influence
from ucreg._estimators.latent.posterior import Posterior

from ..simulate import (
    FORMULA,
    Groups,
    against_anchors,
    all_pairs,
    anchors_of,
    pairs_inside,
    people,
)

pytestmark = pytest.mark.usefixtures("unwarned")

SHARE = "I(y < 1.1) ~ x1 + x2 + x3"
#: A model class, its formula and its options.
ESTIMANDS = {
    "mean": (ucreg.UncoupledOLS, FORMULA, {}),
    "poisson": (ucreg.UncoupledGLM, FORMULA, {"family": "poisson"}),
    "quantile": (ucreg.UncoupledQuantReg, FORMULA, {}),
    "share": (ucreg.UncoupledOLS, SHARE, {}),
}
#: With these the answer model has nothing to estimate, so refits differ only in g.
STATED = {"method": "latent", "noise": 0, "error_rate": 0, "index": "linear"}
STATED |= {"shape": "normal", "correction": "full"}


def fitted(estimand, frame, target, pairs, fit=STATED, cov_type="none", **options):
    kind, formula, own = ESTIMANDS[estimand]
    model = kind.from_formula(formula, frame, target, pairs, **own, **options)
    return model.fit(cov_type=cov_type, **fit)


def influence_of(fit):
    """Return the rows' effects on the coefficients, and the others by their source."""
    study = fit._checks.study("")
    influence, to_params = (
        study.estimate.influence(study.sampling),
        study.problem.basis.to_params,
    )
    return to_params(influence.rows), {
        k: to_params(v) for k, v in influence.others.items()
    }


def assert_alike(found, expected, tolerance):
    """Bound the root mean square error of each column, as a fraction of its size."""
    errors = np.linalg.norm(np.asarray(found) - expected, axis=0)
    assert (errors <= tolerance * np.linalg.norm(expected, axis=0)).all(), (
        errors / np.linalg.norm(expected, axis=0)
    )


def tighten(monkeypatch, factor):
    """Sweep on until refits differ by the data, and not by where they stopped."""
    monkeypatch.setattr(propagate, "TOLERANCE", propagate.TOLERANCE / factor)


@pytest.fixture
def tight(monkeypatch):
    tighten(monkeypatch, 30)


PAPER = [
    ("mean", {"method": "ra"}, {}),
    ("mean", {"method": "ra", "lam": 0, "error_rate": 0.1}, {}),
    ("mean", {"method": "ra"}, {"absorb": "level", "groups": "level"}),
    ("poisson", {"method": "ra"}, {}),
    ("poisson", {"method": "ra"}, {"absorb": "level", "groups": "level"}),
    ("mean", {"method": "tt"}, {}),
    ("mean", {"method": "tt", "link": "logistic", "lam": 0.3}, {}),
]


@pytest.mark.parametrize(("estimand", "fit", "options"), PAPER)
def test_ra_and_tt_influences_are_derivatives_in_the_rows_weights(
    estimand, fit, options
):
    frame = people(300, 0, "lognormal").assign(level=np.arange(300) % 30)
    frame["y"] += 1
    pairs = ucreg.uncouple(frame, "y", 3000, rng=0)[2]
    # A pair inside a cluster has that cluster's weight once, and not its square.
    pairs = pairs[pairs.higher % 30 != pairs.lower % 30]
    target = ucreg.Marginal.from_sample(frame.y, weights=np.ones(300))
    weights = 1.0 + np.arange(300) % 2

    def refit(step):
        changed = weights * (1 + step)
        return fitted(estimand, frame, target, pairs, fit, weights=changed, **options)

    rows = influence_of(refit(0))[0]
    for level in range(3):
        step = 1e-4 * (frame.level == level).to_numpy()
        slope = (refit(step).params - refit(-step).params) / 2e-4
        assert_allclose(rows[frame.level == level].sum(axis=0), slope, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "estimand", "fit", "tolerance"),
    [
        ("lognormal", "mean", {"method": "ra"}, 0.001),
        ("lognormal", "mean", {"method": "tt"}, 0.08),  # Its bandwidth moves too.
        ("lognormal", "mean", STATED | {"shape": "auto"}, 0.01),
        ("lognormal", "poisson", STATED, 0.01),
        ("lognormal", "quantile", STATED, 0.07),
        ("lognormal", "share", STATED, 0.04),
        ("lognormal", "mean", STATED | {"shared_noise": 0.4}, 0.01),
        ("ratings", "mean", STATED, 0.12),
    ],
)
def test_target_influences_are_derivatives_in_its_weights(
    shape, estimand, fit, tolerance, tight, monkeypatch
):
    monkeypatch.setattr(latent_influence, "as_few", np.asarray)
    frame, values = people(800, 0, shape), np.sort(people(800, 1, shape).y)
    pairs, atoms = (
        ucreg.uncouple(frame, "y", 600, rng=0)[2],
        np.unique(values, return_counts=True),
    )

    def refit(weights):
        target = ucreg.Marginal.from_sample(values, weights=weights)
        return fitted(estimand, frame, target, pairs, fit)

    # An effect is that of one sd of an atom's mass: of the root of its count of values.
    by_atom = (
        influence_of(refit(np.ones(800)))[1]["target"] / np.sqrt(atoms[1])[:, None]
    )
    by_value = np.repeat(by_atom, atoms[1], axis=0)
    step = 0.3 if estimand == "quantile" else 0.02
    changes = [step * (values <= top) for top in np.quantile(values, [0.2, 0.5, 0.8])]
    found = [(refit(1 + c).params - refit(1 - c).params) / 2 for c in changes]
    expected = [change / (1 - change.mean() ** 2) @ by_value for change in changes]
    assert_alike(np.ravel(found), np.ravel(expected), tolerance)


@pytest.mark.parametrize(
    ("shape", "estimand", "fit", "step", "tolerance"),
    [
        ("lognormal", "mean", STATED, 1, 0.04),
        ("lognormal", "poisson", STATED, 1, 0.04),
        ("lognormal", "share", STATED, 1, 0.08),
        ("lognormal", "mean", STATED | {"error_rate": 0.1}, 1, 0.08),
        ("lognormal", "mean", STATED | {"shared_noise": 0.4}, 1, 0.06),
        ("ratings", "mean", STATED, 1, 0.08),
    ],
)
def test_the_effect_of_the_index_is_a_derivative_in_its_prior(
    shape, estimand, fit, step, tolerance, monkeypatch
):
    tighten(monkeypatch, 300)
    frame = people(1500, 0, shape)
    pairs = ucreg.uncouple(frame, "y", 900, error_rate=fit["error_rate"], rng=0)[2]
    result = fitted(estimand, frame, frame.y, pairs, fit)
    study = result._checks.study("")
    latent, prior = study.latent, study.latent.state.prior

    def with_precision(precision):
        changed = prior.changed(variances={"linear": 1 / precision})
        state = replace(latent.state.copy(), prior=changed)
        refit = replace(latent, state=propagate.propagate(state, held=True))
        coef = Posterior(refit, latent.problem).solve(study.equation).coef
        return study.problem.basis.to_params(coef)

    errors = influence_of(result)[1]["prior"]
    kappa = errors / prior.shrinkage[:, None]
    found = (with_precision(1.0 + step) - with_precision(1.0)) / step
    assert_alike(found[1:], (-prior.coef @ kappa)[1:], tolerance)


def jackknife(refit, frame, pairs, groups):
    """Return the change in the coefficients from adding each group last."""
    whole, changes = refit(frame, pairs).params, []
    for group in groups:
        kept = frame[frame.group != group]
        inside = pairs.higher.isin(kept.index) & pairs.lower.isin(kept.index)
        changes.append(whole - refit(kept, pairs[inside]).params)
    return np.array(changes)


@ucreg.confirm("nonrandom-pairs")
@pytest.mark.parametrize(
    ("estimand", "source"),
    [
        *[(estimand, "no groups") for estimand in ("mean", "share")],
        *[("mean", source) for source in ("values", "samples", "census")],
        ("mean", "ratings"),
        ("poisson", "absorbed"),
        ("share", "census"),
        ("mean", "measured"),
        ("poisson", "measured"),
    ],
)
def test_clusters_influences_match_a_jackknife(estimand, source, tight):
    groups = Groups(150, 0, shape="ratings" if source == "ratings" else "skewed")
    frame, census = (groups.sample(size, size).eval("y = y ** 0.5") for size in (8, 80))
    if source in ("no groups", "ratings", "measured"):
        frame = frame.assign(group=np.arange(1200) % 150)
    pairs = pairs_inside(frame, 1800, 2)

    def refit(rows, pairs):
        kept, target, options = rows.group.unique(), census.y, {}
        if source in ("values", "absorbed"):
            target, options = rows.groupby("group").y, {"same_units": True}
        elif source == "samples":
            target = (
                census[census.group.isin(kept)]
                .groupby("group")
                .head(12)
                .groupby("group")
                .y
            )
        elif source == "census":
            options = {"group_means": census.groupby("group").y.mean()[kept]}
        if source == "measured":
            options = {"known": rows.y[rows.index % 7 < 3]}
        elif source not in ("no groups", "ratings"):
            options |= {
                "target_by": "group",
                "absorb": "group" if source == "absorbed" else None,
            }
        return fitted(estimand, rows, target, pairs, groups="group", **options)

    n_left_out = 10 if source == "ratings" else 4
    tolerance = 0.12 if source in ("ratings", "absorbed") else 0.08
    rows = pd.DataFrame(influence_of(refit(frame, pairs))[0])
    expected = rows.groupby(frame.group).sum().iloc[:n_left_out]
    assert_alike(
        jackknife(refit, frame, pairs, range(n_left_out)).ravel(),
        expected.to_numpy().ravel(),
        tolerance,
    )


@pytest.mark.parametrize(
    ("estimand", "shape"),
    [("mean", "lognormal"), ("share", "lognormal"), ("poisson", "count")],
)
def test_all_pairs_give_the_linked_fit_s_standard_errors(estimand, shape):
    frame = people(200, 0, shape)
    fit = fitted(
        estimand,
        frame,
        frame.y,
        all_pairs(frame.y),
        cov_type="sandwich",
        same_units=True,
    )
    formula = "I(1.0 * (y < 1.1)) ~ x1 + x2 + x3" if estimand == "share" else FORMULA
    family = sm.families.Poisson() if estimand == "poisson" else sm.families.Gaussian()
    linked = smf.glm(formula, frame, family=family).fit(cov_type="HC0")
    assert (fit.bse / linked.bse).between(0.97, 1.1).all()  # HC0 ignores leverage.


def test_a_measured_median_has_the_standard_error_of_theory():
    frame = people(4000, 0)
    pairs = ucreg.uncouple(frame, "y", 4000, rng=0)[2]
    options = {"same_units": True, "known": frame.y.iloc[20:]}
    fit = fitted("quantile", frame, frame.y, pairs, cov_type="sandwich", **options)
    x = fit.model.exog
    assert_allclose(
        fit.bse, np.sqrt(np.pi / 2 * np.diag(np.linalg.inv(x.T @ x))), rtol=0.12
    )


@pytest.mark.parametrize("known", [False, True])
def test_a_median_s_error_follows_its_own_group_s_spread(known):
    frame = people(3000).eval("y = exp(3 * x3 + 0.8 * x1)")
    parts = ucreg.uncouple(frame, "y", 3000 if known else 60_000, rng=0)
    options = {"known": frame.y.iloc[20:]} if known else {}
    fit = ucreg.UncoupledQuantReg.from_formula(
        "y ~ 0 + C(x3)", *parts, same_units=True, **options
    ).fit(cov_type="sandwich", **STATED)
    theory = 0.8 * np.exp([0, 3]) * np.sqrt(np.pi / 2 / frame.groupby("x3").size())
    assert_allclose(fit.bse, theory, rtol=0.15)


@pytest.mark.parametrize("same_units", [False, True])
@pytest.mark.parametrize("left", ["I(y < 0.3)", "I((y > 0.5) & (y < 0.6))"])
def test_an_overall_share_has_the_binomial_error(left, same_units):
    parts = ucreg.uncouple(people(1000), "y", 1000, rng=0)
    model = ucreg.UncoupledOLS.from_formula(
        f"{left} ~ 1", *parts, same_units=same_units
    )
    fit = model.fit("latent", cov_type="sandwich")
    assert_allclose(fit.bse, np.sqrt(fit.params * (1 - fit.params) / 1000), rtol=0.03)


@pytest.mark.parametrize("shape", ["skewed", "counts"])
def test_sampled_groups_own_values_give_the_mean_its_clustered_error(shape):
    frame = Groups(60, 0, shape=shape).sample(10, 1)
    options = {"target_by": "group", "groups": "group", "same_units": True}
    fit = ucreg.UncoupledOLS.from_formula(
        "y ~ 1", frame, frame.groupby("group").y, pairs_inside(frame, 900, 2), **options
    ).fit("latent", cov_type="sandwich")
    assert_allclose(fit.bse, frame.groupby("group").y.mean().sem(), rtol=0.03)


def test_absorbing_a_coarser_factor_too_changes_nothing():
    frame = people(400).assign(pair=np.arange(400) // 2, four=np.arange(400) // 4)
    pairs = ucreg.uncouple(frame, "y", 2000, rng=0)[2]
    errors = [
        fitted(
            "mean", frame, frame.y, pairs, {"method": "ra"}, "sandwich", absorb=absorb
        ).bse
        for absorb in ("pair", ["four", "pair"], ["pair", -frame["pair"]])
    ]
    assert_allclose(errors[1:], [errors[0]] * 2, rtol=1e-6)


def test_refits_settle_where_the_answers_parameters_set_the_error(monkeypatch):
    frame = people(800, 0, "lognormal")
    anchors = anchors_of(frame.y)
    parts = FORMULA, frame, frame.y, against_anchors(frame.y, anchors, 0)

    def errors():
        model = ucreg.UncoupledOLS.from_formula(*parts, anchors=anchors)
        return model.fit(cov_type="sandwich").bse

    usual = errors()
    tighten(monkeypatch, 20)
    assert_allclose(usual, errors(), rtol=0.08)
