"""Codes for "not ranked" in simulated lists."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from ucreg import AmbiguousInputError, DroppedDataWarning, InputError

from .test_rankings import pairs

RNG = np.random.default_rng(0)
PLACES = RNG.random((60, 8)).argsort(axis=1) + 1
SKIPPED = RNG.random(PLACES.shape) < 0.2


def lists(ranks):
    rater, item = np.indices(ranks.shape).reshape(2, -1)
    return pd.DataFrame({"rater": rater, "id": item, "rank": ranks.ravel()})


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("code", [0, -1, -9, -99, 99, 98, 88, 999, 9999])
@pytest.mark.parametrize(
    "where", [SKIPPED, PLACES > 3, np.arange(480).reshape(60, 8) == 7]
)
def test_a_code_is_noticed(where, code, direction):
    with pytest.raises(AmbiguousInputError, match=rf"not ranked.*unranked=\[{code}\]"):
        pairs(lists(np.where(where, code, PLACES)), larger_rank_is=direction)


@pytest.mark.parametrize(
    ("ranks", "codes"),
    [
        (np.where(SKIPPED, 9, PLACES), "9"),
        (np.where(SKIPPED, -1, PLACES - 1), "-1"),
        (np.where(SKIPPED, -99, -PLACES), "-99"),
        (np.where(SKIPPED, 0, (PLACES + 1) // 2), "0"),
        (np.where(SKIPPED, 999, PLACES * 7.3), "999"),
        (np.where(SKIPPED, np.where(PLACES > 4, -99, 0), PLACES), "-99, 0"),
        (np.where(PLACES > 1, 0, 1), "0"),
    ],
)
def test_codes_among_other_kinds_of_rank(ranks, codes):
    with pytest.raises(AmbiguousInputError, match=rf"unranked=\[{codes}\]"):
        pairs(lists(ranks))


@pytest.mark.parametrize(
    "ranks",
    [
        PLACES,
        PLACES - 1,
        -PLACES,
        PLACES - 4,
        (PLACES - 1) // 2,
        RNG.random((3, 99)).argsort(axis=1) + 1,
        RNG.integers(0, 11, (60, 4)),
        RNG.integers(0, 100, (200, 4)),
        RNG.integers(-2, 3, (60, 4)),
        RNG.integers(0, 2, (60, 4)),
        RNG.poisson(0.7, (60, 5)),
        RNG.normal(size=(60, 4)),
    ],
)
def test_places_ratings_and_scores_raise_no_alarm(ranks):
    assert len(pairs(lists(ranks), larger_rank_is="higher"))


@pytest.mark.parametrize(
    ("code", "unranked", "dtype"),
    [
        (0, 0, int),
        (-99, [0, -99], "Int64"),
        (-99, "-99", float),
        (99, 99, "uint8[pyarrow]"),
        ("Not ranked", "not ranked", str),
        ("-", ["-"], pd.CategoricalDtype(["-", *range(1, 9)], ordered=True)),
    ],
)
def test_declared_codes_are_skipped(code, unranked, dtype):
    coded = lists(np.where(SKIPPED, code, PLACES.astype(object))).astype(
        {"rank": dtype}
    )
    with pytest.warns(DroppedDataWarning, match=f"{SKIPPED.sum()} ranked items"):
        found = pairs(coded, unranked=unranked)
    assert_frame_equal(found, pairs(lists(PLACES)[~SKIPPED.ravel()]))


def test_an_empty_list_says_that_all_are_ranks():
    assert len(pairs(lists(np.where(SKIPPED, 0, PLACES)), unranked=[])) == 60 * 28


def test_a_code_in_words():
    frame = lists(np.where(SKIPPED, "Not ranked", PLACES.astype(object)))
    with pytest.raises(InputError, match="unranked=.*'Not ranked'"):
        pairs(frame)
    order = pd.CategoricalDtype(["Not ranked", *range(1, 9)], ordered=True)
    with pytest.raises(AmbiguousInputError, match=r"unranked=\['Not ranked'\]"):
        pairs(frame.astype({"rank": order}))
