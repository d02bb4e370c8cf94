import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

import ucreg

from ..simulate import (
    FORMULA,
    fielded,
    findings,
    linked,
    people,
    point,
    slope_error,
)


def grouped(sizes):
    group = np.repeat(np.arange(len(sizes)), sizes)
    return pd.DataFrame({"group": group}, index=[f"p{k}" for k in range(len(group))])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 40), st.integers(1, 60), st.integers(2, 40), st.integers(0, 9))
def test_lists_are_balanced_and_hold_no_row_twice(n_rows, n_lists, size, seed):
    data, size = grouped([n_rows]), min(size, n_rows)
    lists = ucreg.design_lists(data, n_lists, size, rng=seed)
    assert list(lists) == ["list_id", "position", "item"]
    assert (lists.groupby("list_id")["item"].nunique() == size).all()
    assert lists["position"].tolist() == [*range(1, size + 1)] * n_lists
    assert np.ptp(lists["item"].value_counts().reindex(data.index, fill_value=0)) <= 1


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(1, 12), min_size=2, max_size=6),
    st.integers(1, 80),
    st.integers(2, 6),
    st.sampled_from([0, 0.1, 0.5, 1]),
)
def test_the_share_across_groups_is_exact(sizes, n_lists, size, across):
    assume(
        min(sizes) >= size
        or (across and round(across * n_lists) and max(sizes) >= size)
    )
    data = grouped(sizes)
    lists = ucreg.design_lists(
        data, n_lists, size, groups="group", across=across, rng=0
    )
    spans = lists.join(data, on="item").groupby("list_id").nunique()
    assert (spans["item"] == size).all()
    assert len(spans) == n_lists
    assert (spans["group"] > 1).sum() == round(across * n_lists)


def test_groups_of_any_size_are_asked_about_equally_often():
    data = grouped([7, 30, 120, 9] * 10)
    lists = ucreg.design_lists(data, 1700, 5, groups="group", across=0.2, rng=0)
    assert set(lists["item"].value_counts().reindex(data.index)) <= {4, 5, 6}


def test_partners_and_positions_are_random_and_pairs_are_not_repeated():
    rows = ucreg.design_lists(people(60), 600, rng=0)["item"].to_numpy().reshape(-1, 2)
    assert len(np.unique(np.sort(rows), axis=0)) > 590  # Independent draws give 510.
    assert abs(np.corrcoef(rows.T)[0, 1]) < 0.1
    assert stats.binomtest(int(np.sum(rows[:, 0] < rows[:, 1])), 600).pvalue > 0.01


def test_two_designs_share_no_id_and_a_seed_repeats_one():
    data = people(50)
    first, second = (ucreg.design_lists(data, 40, rng=seed) for seed in (0, 1))
    assert not set(first["list_id"]) & set(second["list_id"])
    other = ucreg.design_lists(data.set_index(data.index + 50), 40, rng=0)
    assert not set(first["list_id"]) & set(other["list_id"])
    pd.testing.assert_frame_equal(first, ucreg.design_lists(data, 40, rng=0))


@pytest.mark.parametrize("method", ["ra", "latent"])
def test_answers_come_back_through_a_csv_file(method):
    frame = people(500)
    sent = ucreg.design_lists(frame, 600, 4, rng=0).to_csv(index=False)
    pairs = fielded(pd.read_csv(io.StringIO(sent)), frame.y, 0, 0)
    model = ucreg.UncoupledOLS.from_formula(FORMULA, frame, frame.y, pairs)
    fit = point(model, method)
    assert slope_error(fit.params, linked(frame), frame) < 0.12
    assert not findings(fit)


def test_rows_that_no_list_can_hold_are_named():
    data = grouped([8, 2, 3]).astype(float).replace(2.0, np.nan)
    with pytest.warns(ucreg.InputWarning, match="the 5 rows with no group"):
        lists = ucreg.design_lists(data, 10, 3, groups="group", rng=0)
    assert set(lists["item"]) == set(data.index[:8])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 1}, "size"),
        ({"size": 11}, "more than the 10 rows"),
        ({"n_lists": 0}, "n_lists"),
        ({"n_lists": 10**10}, "over the limit"),
        ({"across": 0.2}, "give groups="),
        ({"across": 20, "groups": "group"}, "from 0 to 1"),
        ({"across": 0.5, "groups": np.zeros(10)}, "two groups"),
        ({"size": 6, "groups": "group"}, "No group has 6"),
        ({"groups": "village"}, "village"),
        ({"data": pd.DataFrame({"x": [1, 2]}, index=[0, 0])}, "index"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ucreg.InputError, match=message):
        ucreg.design_lists(**{"data": grouped([5, 5]), "n_lists": 4} | options)


def test_the_count_is_exact_when_groups_are_due_equal_fractions():
    for seed in range(30):
        assert (
            len(ucreg.design_lists(grouped([4, 6, 8, 6]), 3, groups="group", rng=seed))
            == 6
        )
