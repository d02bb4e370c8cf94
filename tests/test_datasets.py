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


def test_true_params_are_what_a_huge_survey_finds():
    survey = ucreg.datasets.salary_survey(150_000, 450_000, rng=0)
    model = ucreg.UncoupledOLS.from_formula(
        survey.formula, survey.data, survey.target, survey.pairs
    )
    assert_allclose(point(model, "latent").params, survey.true_params, rtol=0.07)
    assert survey.target.skew() > 1
