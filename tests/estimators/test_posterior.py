"""One posterior for each model, and its proper imputations."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ucreg
from ucreg._estimators.latent import posteriors as module
from ucreg._estimators.latent.linearised.influence import influence
from ucreg._variance.sandwich import Sandwich

from ..simulate import FORMULA, Groups, draw, model_of, pairs_inside, people, point


def study_of(model, **options):
    return point(model, "latent", **options)._checks.study("")


def draws_of(study, count):
    rng = np.random.default_rng(0)
    return np.array([study.posterior.draw(rng) for _ in range(count)])


def spread_and_error(study, count):
    """Give the spread of the imputations' coefficients, and the estimate's error."""
    parts = study.posterior, study.equation, study.estimate.coef, study.sampling
    errors = Sandwich.of(influence(*parts, given_rows=True), study.sampling)
    coefficients = draws_of(study, count) @ study.problem.basis.q / study.problem.n_rows
    return coefficients.std(axis=0), np.sqrt(np.diag(errors.covariance))


def test_a_model_fits_its_posterior_once(monkeypatch):
    solved, solve = [], module.solve
    monkeypatch.setattr(module, "solve", lambda *a: solved.append(a[1]) or solve(*a))
    parts = ucreg.uncouple(people(300), "y", 900, rng=0)
    model = ucreg.UncoupledQuantReg.from_formula(FORMULA, *parts)
    fits = [model.fit(q, cov_type="sandwich") for q in (0.25, 0.5, 0.75)]
    fits[0].summary()
    assert len(solved) == 1
    for options in (
        {"noise": 0},
        {"index_formula": "I(x1**2)"},
        {"index_formula": "I(x2**2)"},
    ):
        model.fit(cov_type="none", **options)
    assert len(solved) == 4
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).fit(0.5).params, fits[1].params
    )
    assert len(solved) == 5  # A pickle holds no posterior.


@pytest.mark.parametrize("shape", ["lognormal", "count"])
def test_imputations_are_of_the_raw_target_and_centre_on_the_estimate_s(shape):
    frame = people(300, 0, shape)
    parts = ucreg.uncouple(frame, "y", 600, rng=0)
    model = ucreg.UncoupledOLS.from_formula(
        "np.log1p(y) ~ x1 + x2", *parts, same_units=True
    )
    study = study_of(model)
    draws = draws_of(study, 40)
    assert_array_equal(np.sort(draws), np.tile(np.sort(frame.y), (40, 1)))
    gaps = np.log1p(draws).mean(axis=0) - study.posterior.expected
    assert gaps.std() < 1.5 * np.sqrt(np.log1p(draws).var(axis=0).mean() / 40)


@pytest.mark.parametrize(
    ("target", "same_units", "shape"),
    [("normal", True, "normal"), ("ratings", True, "auto"), ("normal", False, "auto")],
)
def test_imputations_vary_as_much_as_the_estimate_errs(target, same_units, shape):
    """With the parameters held, they would vary half as much with so few pairs."""
    model = model_of(people(600, 0, target), 200, same_units=same_units)
    study = study_of(model, noise=0, error_rate=0, shape=shape)
    spread, error = spread_and_error(study, 300)
    assert_allclose(spread[1:], error[1:], rtol=0.25)
    assert np.mean(spread[1:] / error[1:]) == pytest.approx(1, abs=0.12)
    assert (spread[0] > 0.02) != same_units


def test_imputations_carry_the_doubt_about_a_long_tail():
    frame, formula, _ = draw("assets", 5000, np.random.default_rng(0))
    model = model_of(frame, 10_000, formula=formula, same_units=True)
    spread, error = spread_and_error(study_of(model, noise=0, error_rate=0), 100)
    assert np.mean(spread[1:] / error[1:]) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("source", ["values", "means", "samples", "across"])
def test_imputations_keep_what_is_known_of_the_groups(source):
    groups = Groups(5, 0)
    frame = groups.sample(70, 1)
    target, options = frame.y, {"target_by": "group", "same_units": source != "samples"}
    if source in ("values", "samples"):
        target = frame.groupby("group").y
    elif source == "means":
        options["group_means"] = frame.groupby("group").y.mean()
    pairs = pairs_inside(frame, 700, 2, 0.3 * (source == "across"))
    model = ucreg.UncoupledOLS.from_formula(FORMULA, frame, target, pairs, **options)
    means = draws_of(study_of(model, noise=0), 10).reshape(10, 5, 70).mean(axis=2)
    errors = np.sqrt(
        np.mean((means - frame.y.to_numpy().reshape(5, 70).mean(axis=1)) ** 2)
    )
    low, high = {"values": (0, 1e-12), "means": (0, 0.04)}.get(source, (0.05, 0.25))
    assert low <= errors < high
