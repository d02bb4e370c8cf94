"""Rows, measured rows and the target must describe the same people."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import ucreg
from ucreg import AmbiguousInputError, Marginal

from ...simulate import (
    FORMULA,
    confirmed,
    linked,
    model_of,
    people,
    point,
    sampled_by_outcome,
    slope_error,
    trial_of_villages,
)

FRAME = people(1000, 0, "lognormal")
DATA, TARGET, PAIRS = ucreg.uncouple(FRAME, "y", 3000, rng=0)


def model(data=DATA, target=TARGET, **options):
    return ucreg.UncoupledOLS.from_formula(FORMULA, data, target, PAIRS, **options)


def error_of(made, frame=FRAME):
    return slope_error(point(made, "latent").params, linked(frame), frame)


@pytest.mark.filterwarnings("ignore::ucreg.DroppedDataWarning")
def test_rows_that_the_user_filtered_are_tested_against_the_rest():
    poorer, drop = DATA[DATA.x1 < 0.8], {"unknown_ids": "drop"}
    with pytest.raises(AmbiguousInputError, match="subset="):
        model(poorer, **drop)
    assert error_of(model(DATA[DATA.index % 3 > 0], **drop)) < 0.15
    own = FRAME.loc[poorer.index]
    assert error_of(model(poorer, own.y.to_numpy(), same_units=True, **drop), own) < 0.1


def test_measured_rows_must_be_like_the_target_or_be_weighted():
    chance = np.where(FRAME.y > 1.2, 0.4, 0.1)
    chosen = FRAME.y[np.random.default_rng(0).random(1000) < chance]
    with pytest.raises(AmbiguousInputError, match="mean rank.*known_weights="):
        model(known=chosen)
    with pytest.raises(AmbiguousInputError, match="too few lie in its tails"):
        model(known=FRAME.y[FRAME.y.rank(pct=True).between(0.25, 0.75)][::4])
    assert error_of(model(known=chosen, known_weights=1 / chance)) < 0.15
    assert error_of(model(known=FRAME.y[::7])) < 0.15


@pytest.mark.parametrize("design", ["top", "smooth", "both tails"])
def test_weighted_rows_need_their_own_values_weighted_too(design):
    everyone = people(50_000, 1, "lognormal")
    frame = sampled_by_outcome(everyone, 2000, np.random.default_rng(0), design)
    with pytest.raises(AmbiguousInputError, match="different populations"):
        model_of(frame, 6000, weights="w")
    with pytest.raises(AmbiguousInputError, match="different populations"):
        model_of(frame, 6000, weights="w", target=frame.y[100:].to_numpy())
    target = Marginal.from_sample(frame.y, weights=frame.w)
    assert error_of(model_of(frame, 6000, weights="w", target=target), everyone) < 0.12


def test_weights_that_are_unrelated_to_the_target_change_nothing():
    assert error_of(model(weights=1 + DATA.index % 3)) < 0.1


@pytest.mark.filterwarnings("ignore::ucreg.DroppedDataWarning")
def test_rows_of_zero_weight_may_be_out_of_scope():
    with pytest.raises(AmbiguousInputError, match="out of scope"):
        model(target=TARGET[:900], weights=1.0 * (DATA.x1 > -0.5))
    assert (
        error_of(model(target=TARGET[:900], weights=1.0 * (DATA.index % 9 > 0))) < 0.15
    )


@pytest.mark.parametrize("share", [0.05, 0.25])
def test_a_heap_at_the_maximum_may_be_a_top_code(share):
    top = FRAME.y.quantile(1 - share)
    capped = TARGET.clip(upper=top)
    flat = confirmed("top_code=", lambda: model(target=capped))
    stated = model(target=Marginal.from_sample(capped, top_code=top))
    assert error_of(stated) < 0.55 * error_of(flat)


def test_a_top_code_that_differs_by_year_is_found_at_its_lowest():
    capped = TARGET.clip(upper=3) * np.resize([1, 1.02, 1.05], len(TARGET))
    for target in (capped, np.r_[TARGET.clip(upper=3), 3.2]):
        with pytest.raises(AmbiguousInputError, match=r"top_code=3\)"):
            model(target=target)


@pytest.mark.parametrize("step", [0.5, 1])
def test_heaps_at_round_values_are_no_top_code(step):
    rounded = TARGET.mask(TARGET.index % 3 > 0, step * (TARGET / step).round())
    assert error_of(model(target=rounded)) < 0.1


def test_ties_show_that_a_ceiling_is_real():
    frame = FRAME.assign(y=FRAME.y.clip(upper=FRAME.y.quantile(0.8)))
    assert error_of(model_of(frame, 3000), frame) < 0.06


@ucreg.confirm("nonrandom-pairs")  # The arms' own targets give their difference.
@pytest.mark.parametrize("same_units", [True, False])
def test_a_trial_of_villages_needs_its_target_s_clusters(same_units):
    frame, pairs = trial_of_villages(120, 8, 0)
    arms, formula = frame.groupby("treated"), "np.log(y) ~ treated"
    options = {"target_by": "treated", "groups": "village", "same_units": same_units}

    def errors(target):
        made = ucreg.UncoupledOLS.from_formula(
            formula, frame.drop(columns="y"), target, pairs, **options
        )
        return made.fit(cov_type="sandwich").bse

    told = {k: Marginal.from_sample(arm.y, groups=arm.village) for k, arm in arms}
    for target in (arms.y, told | {1: arms.get_group(1).y}):
        with pytest.raises(AmbiguousInputError, match="clustering of the target"):
            errors(target)
    by_village = {"cov_type": "cluster", "cov_kwds": {"groups": frame.village}}
    assert_allclose(errors(told), smf.ols(formula, frame).fit(**by_village).bse, 0.1)
