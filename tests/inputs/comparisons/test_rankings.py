import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import ucreg
from ucreg import DroppedDataWarning, InputError, InputWarning

from ...simulate import FORMULA, all_pairs, people, point

LISTS = pd.DataFrame(
    {"rater": ["ann"] * 3 + ["bo"] * 2, "id": list("abcca"), "rank": [1, 5, 5, 2, 10]}
)
IMPLIED = [("a", "b", False), ("a", "c", False), ("b", "c", True), ("c", "a", False)]


def pairs(frame=LISTS, **options):
    given = {"item": "id", "rank": "rank", "by": "rater", "larger_rank_is": "lower"}
    return ucreg.pairs_from_rankings(frame, **given | options)


def answers(found):
    rows = found[["higher", "lower", "tie"]].itertuples(index=False)
    return sorted((*(sorted((a, b)) if tie else (a, b)), tie) for a, b, tie in rows)


def test_gaps_equal_ranks_and_partial_lists():
    before = LISTS.copy()
    found = pairs()
    assert answers(found) == IMPLIED
    assert list(found["rater"]) == ["ann", "ann", "ann", "bo"]
    assert found.attrs["n_skipped"] == 0
    assert_frame_equal(LISTS, before)


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("seed", range(3))
def test_every_implied_pair_is_listed(direction, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        rng.integers(0, [3, 2, 12, 5], (50, 4)), columns=["rater", "wave", "id", "rank"]
    ).drop_duplicates(["rater", "wave", "id"])
    expected = []
    for _, one in frame.groupby(["rater", "wave"]):
        one = one.sort_values("rank", ascending=direction == "lower")
        for (a, r), (b, s) in combinations(one[["id", "rank"]].to_numpy(), 2):
            expected.append({"higher": a, "lower": b, "tie": r == s})
    found = pairs(frame, by=["rater", "wave"], larger_rank_is=direction)
    assert answers(found) == answers(pd.DataFrame(expected))


@pytest.mark.parametrize(
    "frame",
    [
        LISTS[::-1].set_axis([0] * 5),
        LISTS.convert_dtypes(),
        LISTS.convert_dtypes(dtype_backend="pyarrow"),
        LISTS.astype("category"),
        LISTS.astype({"rank": "uint8"}),
        LISTS.assign(rank=LISTS["rank"] / 2 - 3),
        LISTS.assign(
            rank=pd.Categorical(
                ["top", "mid", "mid", "top", "low"], ["top", "mid", "low"], ordered=True
            )
        ),
        LISTS.to_dict("list"),
    ],
)
def test_forms_of_the_table(frame):
    assert answers(pairs(frame)) == IMPLIED


@pytest.mark.parametrize("column", ["rater", "id", "rank"])
def test_a_row_with_a_gap_is_skipped_and_counted(column):
    extra = {"rater": "ann", "id": "z", "rank": 3} | {column: None}
    with pytest.warns(DroppedDataWarning, match="1 ranked item"):
        found = pairs(pd.DataFrame([*LISTS.to_dict("records"), extra]))
    assert answers(found) == IMPLIED and found.attrs["n_skipped"] == 1


@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_rows_imply_no_pair(rows):
    with pytest.warns(InputWarning, match="no pairs"):
        assert answers(pairs(LISTS[:rows])) == []


def test_an_item_twice_in_one_list():
    with pytest.raises(InputError, match="only once; found 'c' in row 4"):
        pairs(LISTS.assign(id=list("abccc")))


def test_a_list_spelt_in_two_ways_is_pointed_out():
    with (
        pytest.raises(ucreg.AmbiguousInputError, match="'ann', 'Ann'"),
    ):
        pairs(LISTS.assign(rater=["ann", "ann", "Ann", "bo", "bo"]))


def test_too_many_pairs_are_refused_before_they_are_built():
    numbers = np.arange(100_000)
    with pytest.raises(InputError, match="4,999,950,000 pairs.*50,000,000"):
        pairs(pd.DataFrame({"rater": 1, "id": numbers, "rank": numbers}))
    with pytest.raises(InputError, match="4 pairs, over max_pairs=3"):
        pairs(max_pairs=3)
    assert len(pairs(max_pairs=4)) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"larger_rank_is": "richer"}, "'higher', 'lower'"),
        ({"rank": "Rank"}, "It has .*'rank'"),
        ({"item": ["id"]}, "no column"),
        ({"by": "id"}, "different columns"),
        ({"by": []}, "different columns"),
        ({"frame": LISTS.assign(rank=["1", "2=", "2=", "1", "2"])}, "'rank'.*'2='"),
        ({"frame": LISTS.assign(rank=pd.Categorical(list("abcab")))}, "hold numbers"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        pairs(**options)


def test_the_direction_has_no_default():
    with pytest.raises(TypeError, match="larger_rank_is"):
        ucreg.pairs_from_rankings(LISTS, item="id", rank="rank", by="rater")


@pytest.mark.parametrize("by", ["rater", "count", "Tie"])
def test_one_full_list_fits_like_all_pairs(by):
    frame = people(40)
    lists = pd.DataFrame({by: 7, "id": frame.index, "rank": frame["y"].rank()})
    found, expected = (
        point(ucreg.UncoupledOLS.from_formula(FORMULA, frame, frame["y"], given))
        for given in (
            pairs(lists, by=by, larger_rank_is="higher"),
            all_pairs(frame["y"]),
        )
    )
    assert_series_equal(found.params, expected.params)
    assert found.n_pairs == expected.n_pairs


def test_list_ids_come_from_the_keys_and_survive_a_csv_file():
    lists = pd.DataFrame(
        {
            "a": ["x|y", "x"] * 2,
            "b": ["z", "y|z"] * 2,
            "id": [1, 1, 2, 2],
            "rank": [1, 2, 2, 1],
        }
    )
    how = {"item": "id", "rank": "rank", "by": ["a", "b"], "larger_rank_is": "lower"}
    whole = ucreg.pairs_from_rankings(lists, **how)
    parts = [ucreg.pairs_from_rankings(lists.iloc[k::2], **how) for k in (0, 1)]
    again = pd.read_csv(io.StringIO(pd.concat(parts).to_csv()))
    assert whole["list_id"].nunique() == 2
    assert again["list_id"].tolist() == whole["list_id"].tolist()
