import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import ucreg

from ..simulate import FORMULA, all_pairs, findings, people, point, slope_error


def visits(n):
    """Counts over a time that goes with x1, so that omitting it biases that slope."""
    frame, rng = people(n), np.random.default_rng(1)
    frame["years"] = np.exp(0.3 * frame.x1 + 0.5 * rng.standard_normal(n))
    rate = np.exp(1 + 0.3 * frame.x1 - 0.2 * frame.x2 + 0.3 * frame.x3)
    return frame.assign(y=rng.poisson(rate * frame.years), shift=0.1 * frame.x2**2)


def glm(frame, pairs, family="poisson", **options):
    return ucreg.UncoupledGLM.from_formula(
        FORMULA, frame, frame.y, pairs, family=family, **options
    )


def linked(frame, **options):
    return smf.glm(FORMULA, frame, family=sm.families.Poisson(), **options).fit()


def test_all_pairs_give_the_linked_fit_and_its_predictions(tmp_path):
    frame = visits(70)
    model = glm(frame, all_pairs(frame.y), exposure="years", offset="shift")
    fit = model.fit("latent", n_boot=49, rng=0)
    other = linked(frame, exposure=frame.years, offset=frame["shift"])
    assert_allclose(fit.params, other.params, atol=3e-3)
    assert_allclose(fit.fittedvalues, other.fittedvalues, rtol=5e-3)
    fit.save(tmp_path / "fit")
    assert_allclose(ucreg.load(tmp_path / "fit").predict(frame), fit.fittedvalues)
    assert_allclose(fit.get_prediction(frame).predicted, fit.fittedvalues)
    rates = fit.predict(frame, exposure=1, offset=0)
    assert_allclose(rates, np.exp(model.exog @ fit.params))
    slopes = fit.params[["x1", "x2"]] * fit.fittedvalues.mean()
    assert_allclose(fit.get_margeff().margeff[:2], slopes, rtol=1e-5)
    assert "exposure" in fit.summary().as_text()


def test_the_latent_index_uses_the_exposure():
    frame = visits(2000)
    pairs = ucreg.uncouple(frame, "y", 4000, rng=0)[2]
    truth = linked(frame, exposure=frame.years).params
    for options in ({}, {"index_formula": "I(x1**2)"}):
        fit = point(glm(frame, pairs, exposure=frame.years), "latent", **options)
        assert slope_error(fit.params, truth, frame) < 0.15
    assert slope_error(point(glm(frame, pairs), "latent").params, truth, frame) > 0.5
    assert "nonrandom-pairs" not in findings(fit)


@pytest.mark.parametrize(
    ("method", "cov_type", "measured"),
    [
        ("ra", "sandwich", 0),
        ("ra", "bootstrap", 0),
        ("latent", "bootstrap", 0),
        ("ra", "sandwich", 100),
    ],
)
def test_an_offset_in_a_feature_only_moves_its_slope(method, cov_type, measured):
    frame = visits(500)
    pairs = ucreg.uncouple(frame, "y", 3000, rng=0)[2]
    known = frame.y[:measured] if measured else None
    plain, moved = (
        glm(frame, pairs, known=known, **options).fit(
            method, cov_type=cov_type, n_boot=49, rng=0
        )
        for options in ({}, {"offset": 2 + 0.5 * frame.x2})
    )
    assert_allclose(plain.params - moved.params, [2, 0, 0.5, 0], atol=1e-4)
    assert_allclose(plain.bse, moved.bse, rtol=0.01)


def test_new_rows_need_an_exposure_that_had_no_name():
    frame = visits(50)
    fit = point(
        glm(frame, all_pairs(frame.y), exposure=frame.years.to_numpy()), "latent"
    )
    with pytest.raises(ucreg.InputError, match="exposure="):
        fit.predict(frame)
    assert_allclose(fit.predict(frame, exposure=frame.years), fit.fittedvalues)
    with pytest.raises(ucreg.InputError, match="no offset"):
        fit.predict(frame, exposure=1, offset=1)


def test_missing_and_impossible_exposures():
    frame = visits(50)
    pairs = all_pairs(frame.y)
    with pytest.warns(
        ucreg.DroppedDataWarning, match="1 row .missing values in 'exposure="
    ):
        glm(frame, pairs, exposure=frame.years.mask(frame.index == 3))
    with pytest.raises(ucreg.InputError, match="positive.*0.0 in row 3"):
        glm(frame, pairs, exposure=frame.years.mask(frame.index == 3, 0))
    with pytest.raises(ucreg.InputError, match="log link"):
        glm(frame.assign(y=frame.y > 2), pairs, "binomial", exposure="years")
