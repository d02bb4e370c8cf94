import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import ucreg
from ucreg import AmbiguousInputError, DroppedDataWarning, InputError

from ...simulate import FORMULA, people, point

ASKED = pd.DataFrame({"a": [10, 30, 50], "b": [20, 40, 60]})
EXPECTED = [[10, 20, False, 1], [40, 30, False, 1], [50, 60, True, 1]]


def pairs(outcome, kind="winner", frame=ASKED, **options):
    frame = frame.assign(said=outcome)
    before = frame.copy()
    found = ucreg.pairs_from_outcomes(frame, "a", "b", **{kind: "said"}, **options)
    assert_frame_equal(frame, before)
    assert list(found) == ["higher", "lower", "tie", "count", "higher_first"]
    assert (found["higher"].isin(frame["a"]) | ~found["higher_first"]).all()
    return found.drop(columns="higher_first")


def rows(found):
    return found.astype(object).to_numpy().tolist()


@pytest.mark.parametrize(
    "dtype", [int, float, "Int64", "int64[pyarrow]", "category", object]
)
@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ([10, 40, "tie"], {}),
        (["10", "40.0", " Tie"], {}),
        (pd.Categorical(["10", "40", "TIE"]), {}),
        ([10, 40, 0], {"tie": 0}),
        (pd.array([10, 40, -1], dtype="Int64"), {"tie": [-1, "same"]}),
    ],
)
def test_the_winners_id(outcome, options, dtype):
    assert rows(pairs(outcome, frame=ASKED.astype(dtype), **options)) == EXPECTED


@pytest.mark.parametrize(
    "label", ["{:04}".format, "p{}".format, lambda i: 2**60 + i, lambda i: ("v", i)]
)
def test_ids_of_any_kind_are_kept_exactly(label):
    frame = pd.DataFrame({k: [label(i) for i in v.tolist()] for k, v in ASKED.items()})
    found = pairs(pd.Series([label(10), label(40), "tie"], dtype=object), frame=frame)
    assert rows(found) == [[label(a), label(b), *rest] for a, b, *rest in EXPECTED]


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ([1, 0, 0.5], {}),
        (["1", "0", "0.5"], {}),
        ([True, False, "tie"], {}),
        (pd.array([1, 0, 0.5], dtype="Float64"), {}),
        ([1, 0, 2], {"tie": 2}),
    ],
)
def test_a_score(outcome, options):
    frame = ASKED.set_axis([4, 4, 1])
    assert rows(pairs(outcome, "score", frame, **options)) == EXPECTED


def test_win_counts():
    frame = ASKED.assign(m=[3, 0, 0], n=[1, 2, 0])
    with pytest.warns(DroppedDataWarning, match="1 question"):
        found = ucreg.pairs_from_outcomes(frame, "a", "b", wins=("m", "n"))
    assert found.pop("higher_first").tolist() == [True, False, False]
    assert rows(found) == [[10, 20, False, 3], [20, 10, False, 1], [40, 30, False, 2]]


@pytest.mark.parametrize("count", [-1, 0.5, np.inf, "2"])
def test_bad_win_counts(count):
    with pytest.raises(InputError, match=str(count)):
        ucreg.pairs_from_outcomes(ASKED.assign(m=count, n=1), "a", "b", wins=["m", "n"])


@pytest.mark.parametrize(("kind", "known"), [("winner", [10, 40]), ("score", [1, 0])])
@pytest.mark.parametrize(
    ("unsure", "options"),
    [
        ("don't know", {}),
        ("Don’t Know ", {}),
        (None, {}),
        (pd.NA, {}),
        (-9, {"dont_know": -9}),
        ("-9", {"dont_know": [-8, -9]}),
    ],
)
def test_dont_know_is_left_out_and_counted(kind, known, unsure, options):
    with pytest.warns(DroppedDataWarning, match="Dropped 1 question"):
        found = pairs([*known, unsure], kind, **options)
    assert rows(found) == EXPECTED[:2] and found.attrs["n_skipped"] == 1


def test_a_question_with_no_id_is_left_out():
    with pytest.warns(DroppedDataWarning, match="1 question"):
        found = pairs([10, 40, 50], frame=ASKED.assign(b=[20, 40, None]))
    assert rows(found) == EXPECTED[:2]


@pytest.mark.parametrize(
    ("kind", "outcome", "shown"),
    [
        ("winner", [10, 40, 20], "20"),
        ("winner", [10, 40, "same"], "'same'"),
        ("score", [1, -1, 0], "-1"),
        ("score", [1, 2, 1], "2"),
        ("score", ["1", "0", "0,5"], "'0,5'"),
    ],
)
def test_an_unknown_outcome_is_shown(kind, outcome, shown):
    with pytest.raises(InputError, match=f"'said'.*tie=.*found {shown} in row"):
        pairs(outcome, kind)


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        ([10, 40, 50], {"tie": 10}, "one meaning; found 10"),
        ([1, 0, 0], {"kind": "score", "tie": 0}, "one meaning; found 0"),
        ([10, 40, "tie"], {"dont_know": "tie"}, "one meaning; found 'tie'"),
    ],
)
def test_a_code_with_two_meanings_is_refused(outcome, options, message):
    with pytest.raises(InputError, match=message):
        pairs(outcome, **options)


@pytest.mark.parametrize(
    ("right", "options", "message"),
    [
        ("b", {}, "exactly one"),
        ("b", {"winner": "a", "score": "a"}, "exactly one"),
        ("b", {"wins": "ab"}, "two columns"),
        ("B", {"winner": "a"}, "It has .*'b'"),
        ("a", {"winner": "a"}, "different columns"),
    ],
)
def test_bad_arguments(right, options, message):
    with pytest.raises(InputError, match=message):
        ucreg.pairs_from_outcomes(ASKED, "a", right, **options)


def test_outcomes_fit_like_the_pairs_behind_them():
    data, target, truth = ucreg.uncouple(people(80, shape="count"), "y", 300, rng=0)
    swap = np.arange(len(truth)) % 2 == 1
    asked = pd.DataFrame(
        {
            "a": np.where(swap, truth["lower"], truth["higher"]),
            "b": np.where(swap, truth["higher"], truth["lower"]),
        }
    )
    read = pairs(np.where(truth["tie"], 0.5, ~swap), "score", asked)
    found, expected = (
        point(ucreg.UncoupledOLS.from_formula(FORMULA, data, target, given)).params
        for given in (read, truth)
    )
    assert_series_equal(found, expected)


@pytest.mark.parametrize(
    ("outcome", "sides"),
    [
        (["left", "Right ", "tie"], ("left", "right")),
        (pd.Categorical(["model_a", "model_b", "tie"]), ["model_a", "model_b"]),
        (["1", "2.0", "tie"], (1, 2)),
        ([20, 10, "tie"], (20, 10)),
        ([True, False, "tie"], (True, False)),
        (["much more", "less", "tie"], (["more", "much more"], "less")),
    ],
)
def test_a_winner_named_by_side(outcome, sides):
    assert rows(pairs(outcome, sides=sides)) == EXPECTED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sides": "ab"}, "two codes"),
        ({"sides": ("b", "a")}, "reverse of the columns"),
        ({"sides": ("a", ["A", "b"])}, "one meaning; found 'a'"),
        ({"sides": ("a", "c")}, r"one of sides=\('a', 'c'\).*'b'"),
        ({"sides": ("a", "b"), "tie": "b"}, "one meaning"),
        ({"sides": ("a", "b"), "kind": "score"}, "needs that column"),
    ],
)
def test_bad_sides(options, message):
    with pytest.raises(InputError, match=message):
        pairs(["a", "b", "a"], **options)


@pytest.mark.parametrize(
    ("by", "expected"),
    [("rater", ["ann", "-", "bo"]), (["n", "rater"], ["7|ann", "-", "8|bo"])],
)
def test_by_names_the_lists_and_a_blank_is_a_single_pair(by, expected):
    frame = ASKED.assign(rater=["ann", None, "bo"], n=[7, 7, 8], said=[10, 40, "tie"])
    frame = frame.drop(columns=[] if "n" in by else "n").set_axis([5, 5, 0])
    found = ucreg.pairs_from_outcomes(frame, "a", "b", winner="said", by=by)
    assert rows(found.iloc[:, :4]) == EXPECTED
    assert list(found["list_id"].fillna("-")) == expected


def test_a_column_of_frequencies_is_not_dropped_silently():
    with pytest.raises(AmbiguousInputError, match="'Freq' looks like a count"):
        pairs([10, 40, "tie"], frame=ASKED.assign(Freq=[3, 1, 2]))
