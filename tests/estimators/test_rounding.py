"""Units, the order of the inputs and their last bits change nothing but rounding."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ucreg
from ucreg._equations.sparsity import Sparsity

from ..simulate import FORMULA, Groups, pairs_inside, ranked


def study_of(design, seed):
    shape = "ratings" if "tied" in design else "skewed"
    frame = Groups(24, seed, shape=shape).sample(10, seed).drop(columns="z")
    frame["x2"] = frame.x2.round()  # Rows then share some features.
    pairs = pairs_inside(frame, 600, seed, 1.0)
    if "lists" in design:
        size = 24 if "long" in design else 6
        report = np.round if "tied" in design else lambda seen: seen.round(1)
        pairs = ranked(frame.y, 480 // size, size, 0.5, seed, report=report)
    elif "means" in design or design in ("across", "samples"):
        pairs = pairs_inside(frame, 600, seed, 0.3 * (design == "across"))
    return frame, pairs


def fitted(design, estimand, frame, pairs, unit):
    target, options = frame.y, {}
    if "means" in design:
        means = frame.groupby("group").y.mean()
        options["group_means"] = means.iloc[:: 2 if design == "some means" else 1]
    if "means" in design or design in ("across", "samples", "measured"):
        options |= {"target_by": "group", "groups": "group"}
    if design == "samples":
        target = frame.groupby("group").y
    if design == "measured":
        options["known"] = frame.y[frame.index % 3 == 0]
    kind, formula = ucreg.UncoupledOLS, FORMULA
    if estimand == "quantile":
        kind = ucreg.UncoupledQuantReg
    elif estimand == "share":
        formula = f"I(y < {1.3 * unit}) ~ x1 + x2 + x3"
    elif estimand == "poisson":
        kind, options = ucreg.UncoupledGLM, options | {"family": "poisson"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ucreg.InferenceWarning)
        model = kind.from_formula(formula, frame, target, pairs, **options)
        extra = {"shared_noise": 0.3} if design == "shared noise" else {}
        fit = model.fit(method="latent", cov_type="sandwich", **extra)
    scale = unit if estimand in ("mean", "quantile") else 1
    return pd.DataFrame([fit.params, fit.bse]).drop(columns="Intercept") / scale


DESIGNS = (
    *("pairs", "lists", "shared noise", "measured", "across", "samples"),
    *("means", "some means"),
)
CASES = [(design, "mean") for design in DESIGNS]
CASES += [(design, "quantile") for design in ("lists", "measured", "samples", "means")]
CASES += [("measured", "share"), ("measured", "poisson"), ("means", "share")]
CASES += [
    (f"tied {kind}", "mean") for kind in ("pairs", "lists", "long lists", "means")
]


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize(("design", "estimand"), CASES)
@settings(max_examples=2)
@given(st.integers(1, 10_000), st.floats(-9, 6), st.floats(-4, 4))
def test_estimates_and_standard_errors_stay(design, estimand, seed, of_y, of_x):
    frame, pairs = study_of(design, seed)
    plain = fitted(design, estimand, frame, pairs, 1.0)
    rng, y_unit, x_unit = np.random.default_rng(seed), 10**of_y, 10**of_x
    last_bits = 1 + 1e-15 * rng.standard_normal(len(frame))
    frame = frame.assign(x1=x_unit * (frame.x1 + 3) * last_bits, y=y_unit * frame.y)
    shuffled = (part.sample(frac=1, random_state=seed) for part in (frame, pairs))
    moved = fitted(design, estimand, *shuffled, y_unit) * [x_unit, 1, 1]
    assert_allclose(moved, plain, rtol=0, atol=1e-3 * plain.iloc[1].min())


def test_rounding_cannot_move_a_value_across_its_equals():
    points = np.repeat(np.arange(12.0), 50)[None]
    rounded = points * (1 + 1e-15 * np.random.default_rng(0).standard_normal(600))
    exact, moved = (
        Sparsity(values, np.full(600, 5.5), np.full(600, 1 / 600), 0.5, 600).densities()
        for values in (points, rounded)
    )
    assert_allclose(moved, exact, rtol=1e-6)


@pytest.mark.parametrize("shape", ["skewed", "ratings"])
def test_seeded_standard_errors_do_not_depend_on_eigenvectors_signs(shape, monkeypatch):
    frame = Groups(60, 0, shape=shape).sample(10, 0)
    frame["x1"] = np.sinh(frame.x1)  # The index then chooses curves.
    pairs, eigh = pairs_inside(frame, 1800, 0, 1.0), np.linalg.eigh

    def errors():
        model = ucreg.UncoupledOLS.from_formula(FORMULA, frame, frame.y, pairs)
        return [model.fit(method, n_boot=99, rng=0).bse for method in ("ra", "latent")]

    def flipped(matrix):
        sizes, axes = eigh(matrix)
        return sizes, axes * (-1) ** np.arange(len(sizes))

    expected = errors()
    monkeypatch.setattr(np.linalg, "eigh", flipped)
    assert_allclose(errors(), expected, rtol=1e-8)
