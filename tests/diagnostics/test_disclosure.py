import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ucreg

from ..simulate import findings, model_of, people, point


@pytest.fixture(scope="module")
def study():
    frame = people(3000, 0, "lognormal")
    frame["unit"] = np.repeat(["a", "b", "c", "d"], [2000, 980, 14, 6])
    return frame, point(model_of(frame, 12_000), "latent")


@pytest.mark.parametrize("tolerance", [0.05, 0.25])
def test_the_table_matches_guesses_checked_against_the_truth(study, tolerance):
    frame, fit = study
    mean, variance = fit._checks.study("").latent.state.moments
    ranks = stats.norm.cdf(mean / np.sqrt(mean.var() + variance.mean()) - mean.mean())
    placed = (frame.y.quantile(ranks).to_numpy() / frame.y - 1).abs() <= tolerance
    table = fit.diagnostics.disclosure_table(tolerance, by="x3")["disclosure"]
    assert table["all"] == pytest.approx(placed.mean(), abs=0.03)
    assert_allclose(table.filter(like="x3"), placed.groupby(frame.x3).mean(), atol=0.04)
    deciles = placed.groupby(np.ceil(10 * frame.y.rank(pct=True))).mean()
    assert_allclose(table.filter(like="decile"), deciles, atol=0.08)
    surest = placed.to_numpy()[np.argsort(variance)[:300]].mean()
    se = np.sqrt(0.25 / 300)
    assert table["most exposed tenth"] == pytest.approx(surest, abs=3 * se)


def test_the_table_agrees_with_the_summary_and_names_no_small_group(study):
    _, fit = study
    table = fit.diagnostics.disclosure_table(by="unit")
    assert table.loc["all", "disclosure"] == pytest.approx(fit.diagnostics.disclosure)
    # Pooling only the group of six would give it away, so the next smallest joins it.
    assert table["rows"].iloc[12:].to_dict() == {
        "unit = a": 2000,
        "unit = b": 980,
        "other groups": 20,
    }
    assert len(fit.diagnostics.disclosure_table(by=np.arange(3000))) == 13


def test_a_small_study_has_no_tenths():
    fit = point(model_of(people(60), 300))
    assert list(fit.diagnostics.disclosure_table().index) == ["all"]


def test_a_high_level_is_a_finding_even_if_the_features_show_most_of_it():
    fit = point(model_of(people(800, 0, "lognormal", noise=0.2), 1200), "latent")
    share, baseline = fit.diagnostics.disclosure_table().iloc[0, 1:]
    assert share > 0.67 and share - baseline < 0.15
    assert "disclosure" in findings(fit)


@pytest.mark.parametrize("tolerance", [10, -0.1, "10%"])
def test_bad_tolerances(study, tolerance):
    with pytest.raises(ucreg.InputError, match="tolerance"):
        study[1].diagnostics.disclosure_table(tolerance)


def test_large_groups_own_values_expose_about_as_many_as_the_pooled_ones():
    frame = people(1200, 0, "lognormal").assign(wave=np.arange(1200) % 2)
    data, target, pairs = ucreg.uncouple(frame, "y", 3600, rng=0)
    pooled, by_wave = (
        ucreg.UncoupledOLS.from_formula(
            "x1 + x2", data, given, pairs, same_units=True, **by
        )
        .fit("latent", cov_type="none")
        .diagnostics.disclosure
        for given, by in [
            (target, {}),
            (frame.groupby("wave").y, {"target_by": "wave"}),
        ]
    )
    assert by_wave == pytest.approx(pooled, abs=0.05)
