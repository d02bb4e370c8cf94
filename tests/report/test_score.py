import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ucreg

from ..simulate import all_pairs, model_of, people, point

ROWS = pd.DataFrame({"x1": [0, 1, 1, 2, np.nan], "w": [1, 2, 3, 4, 0]}, list("abcde"))
PAIRS = pd.DataFrame(
    [("b", "a", 0, 5), ("a", "d", 0, 2), ("b", "c", 0, 1), ("a", "c", 1, 9)],
    columns=["higher", "lower", "tie", "count"],
)


@pytest.fixture(scope="module")
def fit():
    return point(model_of(people(200), 600, formula="y ~ x1"))


def test_all_held_out_pairs_give_somers_d(fit, tmp_path):
    new = people(60, 1, "count")
    expected = (1 + stats.somersd(new.y, new.x1).statistic) / 2
    fit.save(tmp_path / "fit")
    for each in (fit, ucreg.load(tmp_path / "fit")):
        assert each.score(new, all_pairs(new.y)) == pytest.approx(expected)


def test_counts_ties_and_weights(fit):
    assert fit.score(ROWS, PAIRS) == pytest.approx(5.5 / 8)
    assert fit.score(ROWS, PAIRS, weights="w") == pytest.approx((10 + 3) / (10 + 8 + 6))


def test_its_own_pairs_give_the_diagnostic(any_fit, survey):
    assert any_fit.score(survey.data, survey.pairs) == pytest.approx(
        any_fit.diagnostics.concordance
    )


def test_arrays_are_named_by_position():
    data, target, pairs = ucreg.uncouple(people(200), "y", 600, rng=0)
    fit = point(ucreg.UncoupledOLS(target, np.c_[np.ones(200), data.x1], pairs))
    assert fit.score(
        np.c_[[1, 1, 1], [0, 1, 2]], [(2, 1), (1, 0), (0, 2)]
    ) == pytest.approx(2 / 3)


def test_unusable_pairs_are_reported(fit):
    with pytest.warns(ucreg.DroppedDataWarning, match="1 pair .dropped row"):
        assert fit.score(ROWS, [("b", "a"), ("e", "a")]) == 1
    with pytest.raises(ValueError, match="'z'"):
        fit.score(ROWS, [("a", "b"), ("z", "a")])
    with pytest.warns(ucreg.DroppedDataWarning, match="unknown id"):
        assert fit.score(ROWS, [("a", "b"), ("z", "a")], unknown_ids="drop") == 0
    with pytest.raises(ValueError, match="weight is zero"):
        fit.score(ROWS, PAIRS, weights=[0, 0, 1, 1, 1])


def test_a_left_side_that_does_not_rise_is_refused():
    data, target, pairs = ucreg.uncouple(people(100), "y", 300, rng=0)
    model = ucreg.UncoupledOLS.from_formula("I(y < 0) ~ x1", data, target, pairs)
    with pytest.raises(ValueError, match="rise with the target"):
        point(model, "latent", noise=0, index="linear").score(data, pairs)
