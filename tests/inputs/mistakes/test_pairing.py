"""Pairs that are not a random draw are refused, and random ones are not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import ucreg
from ucreg import AmbiguousInputError, InputError
from ucreg.sklearn import UncoupledRegressor

from ...simulate import (
    FORMULA,
    Groups,
    answer,
    fielded,
    linked,
    pairs_inside,
    people,
    point,
    slope_error,
    within,
)

VILLAGES = Groups(100, 0).sample(20, 1).drop(columns="z")


def model(frame, pairs, without=(), **options):
    data, target = frame.drop(columns=["y", *without]), frame.y.to_numpy()
    return ucreg.UncoupledOLS.from_formula(
        FORMULA, data, target, pairs, same_units=True, **options
    )


def neighbours(frame, rng=0):
    """Pair people along a street that is sorted by a noisy copy of the target."""
    noise = np.random.default_rng(rng).normal(size=len(frame))
    street = np.argsort(frame.y.to_numpy() + noise)
    return answer(frame.y, street[1:], street[:-1])


@pytest.mark.parametrize("dtype", [int, str, "category"])
@pytest.mark.parametrize(("n_pairs", "across"), [(300, 0), (6000, 0), (6000, 0.5)])
def test_pairs_inside_the_levels_of_any_column(dtype, n_pairs, across):
    frame = VILLAGES.astype({"group": dtype})
    with pytest.raises(AmbiguousInputError, match="groups of 'group'") as caught:
        model(frame, pairs_inside(frame, n_pairs, 0, across))
    assert caught.value.code == "nonrandom-pairs"


def test_the_remedy_in_the_message_gives_the_right_slopes():
    means = VILLAGES.groupby("group").y.mean()
    pairs = pairs_inside(VILLAGES, 6000, 0)
    fit = point(model(VILLAGES, pairs, target_by="group", group_means=means), "latent")
    assert slope_error(fit.params, linked(VILLAGES), VILLAGES) < 0.06


@pytest.mark.parametrize("across", [0, 0.03, 0.3])
def test_groups_that_no_column_names_and_no_feature_shows(across):
    frame = people(2000).assign(group=np.arange(2000) // 20)
    with pytest.raises(AmbiguousInputError, match="100 separate groups|other partners"):
        model(frame, pairs_inside(frame, 6000, 0, across), without=["group"])


@pytest.mark.parametrize("size", [3, 6])
def test_random_lists_need_not_be_marked_as_lists(size):
    frame = people(2000)
    pairs = ucreg.uncouple(frame, "y", 1000, list_size=size, rng=0)[2]
    assert point(model(frame, pairs.drop(columns="list_id"))).n_pairs == len(pairs)


def test_neighbours_are_too_alike():
    frame = people(2000)
    with pytest.raises(AmbiguousInputError, match="more alike in 'x1'"):
        model(frame, neighbours(frame))


def test_a_learner_s_neighbours_are_too_alike():
    frame = people(2000)
    with pytest.raises(AmbiguousInputError, match="more alike"):
        UncoupledRegressor(LinearRegression()).fit(
            frame.drop(columns="y"), frame.y.to_numpy(), pairs=neighbours(frame)
        )


def test_each_year_against_the_last_is_too_alike_within_its_group():
    frame = VILLAGES.assign(x2=VILLAGES.index % 20)
    later = np.flatnonzero(frame.x2 > 0)
    told = {"target_by": "group", "group_means": frame.groupby("group").y.mean()}
    with pytest.raises(AmbiguousInputError, match="'x2'.*even within groups"):
        model(frame, answer(frame.y, later, later - 1), **told)


def test_pairs_without_their_close_calls_are_too_unlike():
    frame = people(2000)
    pairs = ucreg.uncouple(frame, "y", 6000, rng=0)[2]
    gaps = frame.y[pairs.higher].to_numpy() - frame.y[pairs.lower].to_numpy()
    with pytest.raises(AmbiguousInputError, match="less alike.*tie=True"):
        model(frame, pairs[gaps > 1])


@pytest.mark.parametrize("size", [2, 5, 30])
def test_designed_lists_are_not_refused(size):
    lists = ucreg.design_lists(VILLAGES.drop(columns="y"), 4000 // size, size, rng=0)
    pairs = fielded(lists, VILLAGES.y, 0, 0)
    assert point(model(VILLAGES, pairs)).n_pairs == len(pairs)


@pytest.mark.parametrize(("n_groups", "n_pairs"), [(2, 3000), (2, 900), (100, 1200)])
def test_random_pairs_inside_groups_with_levels_are_not_refused(n_groups, n_pairs):
    frame = Groups(n_groups, 0).sample(2000 // n_groups, 1).drop(columns="z")
    told = {"target_by": "group", "group_means": frame.groupby("group").y.mean()}
    made = model(frame, pairs_inside(frame, n_pairs, 2), absorb="group", **told)
    assert slope_error(point(made, "latent").params, within(frame), frame) < 0.2


@pytest.mark.parametrize(("stated", "true"), [(0.25, 0.125), (0.1, 0)])
def test_answers_cannot_be_more_consistent_than_their_flips_allow(stated, true):
    frame = people(2000, noise=0.5)
    pairs = ucreg.uncouple(frame, "y", 6000, error_rate=true, rng=0)[2]
    with pytest.raises(InputError, match="more consistent than their flip_rate"):
        model(frame, pairs.assign(flip_rate=stated))


@pytest.mark.parametrize("rate", [0.02, 0.3])
def test_true_flip_rates_pass_even_if_features_give_the_order(rate):
    frame = people(2000, noise=0.01)
    pairs = ucreg.uncouple(frame, "y", 6000, error_rate=rate, rng=0)[2]
    fit = point(model(frame, pairs.assign(flip_rate=rate)))
    assert slope_error(fit.params, linked(frame), frame) < 0.15


@pytest.mark.parametrize("name", ["id", "person"])
def test_ids_that_were_left_in_a_column(name):
    frame = people(1500)
    pairs = ucreg.uncouple(frame, "y", 4500, rng=0)[2]
    shuffled = frame.rename_axis(name).sample(frac=1, random_state=0).reset_index()
    with pytest.raises(AmbiguousInputError, match=f"set_index\\('{name}'\\)"):
        model(shuffled, pairs)
    pd.testing.assert_series_equal(
        point(model(shuffled.set_index(name), pairs)).params,
        point(model(frame, pairs)).params,
    )


def test_a_column_of_ids_is_no_matter_if_the_pairs_hold_the_index():
    frame = people(1500).assign(id=np.random.default_rng(0).permutation(1500))
    fit = point(model(frame, ucreg.uncouple(frame, "y", 4500, rng=0)[2]))
    assert slope_error(fit.params, linked(frame), frame) < 0.15
