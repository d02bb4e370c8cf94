import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ucreg

from .simulate import people, point


def test_uncouple_breaks_the_link_and_answers_truly():
    frame = people(300, 0, "count").set_axis([f"p{k}" for k in range(300)])
    data, target, pairs = ucreg.uncouple(frame, "y", 5000, rng=0)
    pd.testing.assert_frame_equal(data, frame.drop(columns="y"))
    assert sorted(target) == sorted(frame.y)
    assert abs(np.corrcoef(target, frame.y)[0, 1]) < 0.2
    assert list(target.index) == list(range(300))
    gaps = frame.y[pairs.higher].to_numpy() - frame.y[pairs.lower].to_numpy()
    assert (np.sign(gaps) == 1 - pairs.tie).all()
    assert (pairs.higher != pairs.lower).all()


def test_uncouple_flips_answers_at_the_rate():
    frame = people(300)
    pairs = ucreg.uncouple(frame, "y", 20_000, error_rate=0.2, rng=0)[2]
    assert np.mean(
        frame.y[pairs.higher].to_numpy() < frame.y[pairs.lower].to_numpy()
    ) == pytest.approx(0.2, abs=0.01)


def test_uncouple_checks_its_input():
    frame = people(10)
    with pytest.warns(ucreg.DroppedDataWarning, match="1 row"):
        assert len(ucreg.uncouple(frame.assign(y=frame.y.shift()), "y", 5)[0]) == 9
    for args, message in [
        ((frame, "Y", 5), "'y'"),
        ((frame, "y", 0), "n_pairs"),
        ((frame.set_axis([0] * 10), "y", 5), "unique"),
    ]:
        with pytest.raises(ValueError, match=message):
            ucreg.uncouple(*args)


@pytest.mark.usefixtures("unwarned")
def test_true_params_are_what_a_huge_survey_finds():
    survey = ucreg.datasets.salary_survey(150_000, 450_000, rng=0)
    model = ucreg.UncoupledOLS.from_formula(
        survey.formula, survey.data, survey.target, survey.pairs
    )
    fit = point(model, "latent", shape="normal")
    assert_allclose(fit.params, survey.true_params, rtol=0.07)
    assert survey.target.skew() > 1


@pytest.mark.parametrize("size", [2, 5])
def test_lists_hold_different_rows_chosen_evenly(size):
    frame = people(7)
    pairs = ucreg.uncouple(frame, "y", 7000, list_size=size, rng=0)[2]
    assert (frame.y[pairs.higher].to_numpy() > frame.y[pairs.lower].to_numpy()).all()
    asked = pairs.value_counts(["higher", "lower"])
    assert len(asked) == 21
    assert np.abs(asked / asked.mean() - 1).max() < 0.2
    assert ("list_id" in pairs) == (size > 2)


def test_simulated_noise_makes_the_share_of_errors_that_theory_gives():
    frame = people(3000, 0, "lognormal")
    pairs = ucreg.uncouple(frame, "y", 5000, list_size=4, noise=0.5, rng=0)[2]
    wrong = frame.y[pairs.higher].to_numpy() < frame.y[pairs.lower].to_numpy()
    assert wrong.mean() == pytest.approx(np.arctan(0.5) / np.pi, abs=0.01)
    assert not pairs.tie.any()


def test_noisy_raters_of_a_tied_target_report_its_share_of_ties():
    frame = people(2000, 0, "count")
    pairs = ucreg.uncouple(frame, "y", 9000, noise=0.5, rng=0)[2]
    implied = (frame.y.value_counts(normalize=True) ** 2).sum()
    assert pairs.tie.mean() == pytest.approx(implied, abs=0.02)


def test_the_salary_survey_has_raters_who_misjudge():
    slopes = []
    for misjudge in (None, {"education": 0.5}):
        s = ucreg.datasets.salary_survey(
            1000, 500, list_size=5, noise=0.3, misjudge=misjudge, rng=0
        )
        model = ucreg.UncoupledOLS.from_formula(s.formula, s.data, s.target, s.pairs)
        slopes.append(
            point(model, "latent").params["education"] / s.true_params["education"]
        )
    assert slopes[0] == pytest.approx(1, abs=0.15)
    assert slopes[1] > 1.3


@pytest.mark.parametrize(
    "options",
    [
        {"list_size": 1},
        {"list_size": 99},
        {"noise": -1},
        {"misjudge": {"x9": 1}},
        {"misjudge": ["x1"]},
    ],
)
def test_bad_raters_are_refused(options):
    with pytest.raises(ucreg.InputError, match=next(iter(options))):
        ucreg.uncouple(people(20), "y", 10, **options)
