"""Findings on whom the target describes, and on its own sampling error."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import ucreg
from ucreg import Marginal

from ..simulate import FORMULA, linked, people, point, trial_of_villages

FRAME = people(1000, 0, "lognormal")
DATA, TARGET, PAIRS = ucreg.uncouple(FRAME, "y", 3000, rng=0)


def finding(check, data=DATA, target=TARGET, formula=FORMULA, **options):
    model = ucreg.UncoupledOLS.from_formula(formula, data, target, PAIRS, **options)
    found = point(model)._checks[check].finding
    return found and found.code


@pytest.mark.filterwarnings("ignore::ucreg.DroppedDataWarning")
def test_rows_that_the_user_filtered_are_tested_against_the_rest():
    poorer, drop = DATA[DATA.x1 < 0.8], {"unknown_ids": "drop"}
    assert finding("population", poorer, **drop) == "other-population"
    assert not finding("population", DATA[DATA.index % 3 > 0], **drop)
    own = FRAME.y[poorer.index].to_numpy()
    assert not finding("population", poorer, own, same_units=True, **drop)


def test_measured_rows_must_be_like_the_target_or_be_weighted():
    chance = np.where(FRAME.y > 1.2, 0.4, 0.1)
    chosen = FRAME.y[np.random.default_rng(0).random(1000) < chance]
    assert finding("measured", known=chosen) == "measured-not-random"
    assert not finding("measured", known=chosen, known_weights=1 / chance)
    assert not finding("measured", known=FRAME.y[::7])
    middle = FRAME.y[FRAME.y.rank(pct=True).between(0.25, 0.75)][::4]
    assert finding("measured", known=middle) == "measured-not-random"


def test_a_small_target_is_a_finding_however_it_is_small():
    few_clusters = Marginal.from_sample(FRAME.y, groups=FRAME.index % 8)
    for target in (TARGET[:30], Marginal.from_sample(TARGET, n=50), few_clusters):
        assert finding("target_size", target=target) == "small-target"
    assert not finding("target_size", target=TARGET[:150])


@pytest.mark.parametrize("same_units", [True, False])
def test_a_trial_of_villages_needs_its_target_s_clusters(same_units):
    frame, pairs = trial_of_villages(120, 8, 0)
    arms, formula = frame.groupby("treated"), "np.log(y) ~ treated"
    told = {k: Marginal.from_sample(arm.y, groups=arm.village) for k, arm in arms}
    options = {"target_by": "treated", "groups": "village", "same_units": same_units}
    plain, clustered = (
        ucreg.UncoupledOLS.from_formula(
            formula, frame.drop(columns="y"), target, pairs, **options
        ).fit("latent", cov_type="sandwich")
        for target in (arms.y, told)
    )
    assert plain._checks["target_clusters"].finding.code == "target-clustering"
    assert not clustered._checks["target_clusters"].finding
    by_village = {"cov_type": "cluster", "cov_kwds": {"groups": frame.village}}
    expected = smf.ols(formula, frame).fit(**by_village)
    assert_allclose(clustered.bse, expected.bse, rtol=0.1)


def test_only_clusters_or_a_size_for_every_target_lift_that_finding():
    frame, pairs = trial_of_villages(40, 8, 0)
    control, treated = (arm for _, arm in frame.groupby("treated"))

    def found(target):
        by = "treated" if isinstance(target, dict) else None
        options = {"target_by": by, "groups": "village", "same_units": True}
        model = ucreg.UncoupledOLS.from_formula(
            "y ~ x1", frame, target, pairs, **options
        )
        return bool(point(model, "latent", noise=0)._checks["target_clusters"].finding)

    told = Marginal.from_sample(control.y, groups=control.village)
    assert found(frame.y)
    assert found({0: told, 1: Marginal.from_sample(treated.y, strata=treated.x3)})
    assert not found({0: told, 1: Marginal.from_sample(treated.y, n=40)})


def test_a_logarithm_s_intervals_allow_for_the_lowest_bracket():
    frame = FRAME.assign(y=FRAME.y + 0.5)
    edges = [0, 1.5, 1.8, 2.2, 3, np.inf]
    counts = np.histogram(frame.y, edges)[0]
    table = Marginal.from_brackets(edges, counts, mean=frame.y.mean())
    logged = f"np.log(y) ~{FORMULA.split('~')[1]}"
    fit = ucreg.UncoupledOLS.from_formula(logged, DATA, table, PAIRS).fit(
        "latent", rng=0
    )
    assert linked(frame, logged).between(*fit.conf_int().to_numpy().T).all()
    assert "lowest bracket" in fit._checks["tails"].finding.message
    assert not finding("tails", target=table)


def test_a_left_side_need_not_be_defined_beyond_a_guessed_bottom():
    table = Marginal.from_quantiles({0.1: -1, 0.3: 0, 0.5: 0.6, 0.9: 2})
    shift = 0.5 - table._distribution.values[0]
    formula = f"np.log(y + {shift}) ~ x1"
    assert finding("tails", target=table, formula=formula) == "assumed-tail"
