import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import LinearSVC

import ucreg
from ucreg.baselines import SVMRank

from .simulate import FORMULA, people


@pytest.mark.parametrize("cost", [0.001, 1.0])
@pytest.mark.parametrize("shape", ["normal", "count"])
def test_direction_matches_scikit_learn(shape, cost):
    data, target, pairs = ucreg.uncouple(people(300, 0, shape), "y", 900, rng=0)
    gaps = data.loc[pairs.higher].to_numpy() - data.loc[pairs.lower].to_numpy()
    oracle = LinearSVC(C=cost, fit_intercept=False, dual=False, tol=1e-10).fit(
        np.r_[gaps, gaps],
        np.repeat([1, -1], 900),
        np.r_[1 - pairs.tie / 2, pairs.tie / 2] + 1e-15,
    )
    fit = SVMRank.from_formula(FORMULA, data, target, pairs).fit(C=cost)
    assert_allclose(fit.params, [0, *oracle.coef_[0]], atol=1e-6)


def test_predictions_are_quantiles_at_the_scores_ranks():
    frame = people(200, 0, "lognormal", noise=0.001)
    data, target, pairs = ucreg.uncouple(frame, "y", 3000, rng=0)
    fit = SVMRank(target, data, pairs).fit()
    assert_allclose(np.sort(fit.predict()), np.sort(target))
    assert np.corrcoef(fit.predict(data), frame.y)[0, 1] > 0.999
    assert fit.predict(data.head(2).assign(x1=[np.nan, 99])).tolist() == pytest.approx(
        [np.nan, target.max()], nan_ok=True
    )
    with pytest.raises(ValueError, match="positive"):
        fit.model.fit(C=0)
