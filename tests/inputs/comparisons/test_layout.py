"""Tables of pairs with other columns than the usual ones."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import ucreg
from ucreg import AmbiguousInputError, InputError

from .test_pairs import DATA, PAIRS, N, assert_plain, fit

TIMES = 1 + PAIRS.index % 7
HIGHER, LOWER = PAIRS["higher"], PAIRS["lower"]
EXTRA = pd.DataFrame(
    {"judgement_id": PAIRS.index, "judge": PAIRS.index % N, "g": TIMES}
)


@pytest.mark.parametrize("name", ["Freq", "Weights", "n", "n_votes", "survey_wt"])
def test_a_column_of_frequencies_is_not_ignored_silently(name):
    with pytest.raises(AmbiguousInputError, match=f"'{name}' looks like a count"):
        assert_plain(fit(PAIRS.assign(**{name: TIMES}, list_id=PAIRS.index)))


def test_columns_that_lose_nothing_raise_no_alarm():
    assert_plain(fit(PAIRS.assign(weight=1.0, n="north", name=TIMES, number_a=TIMES)))
    assert fit(PAIRS.assign(Freq=TIMES, count=TIMES)).n_pairs == sum(TIMES)


@pytest.mark.parametrize("by", ["n", ["wave", "n"]])
def test_a_key_that_was_carried_along_is_no_frequency(by):
    frame = PAIRS.assign(n=PAIRS.index, wave="w1")
    pairs = ucreg.pairs_from_orderings(frame, list(PAIRS), first_is="higher", by=by)
    assert "n" in pairs
    assert_plain(fit(pd.read_csv(io.StringIO(pairs.to_csv(index=False)))))


def test_a_blank_count_is_quoted():
    pairs = pd.concat([PAIRS[:498].assign(count=2), PAIRS[498:]])
    with pytest.raises(InputError, match=r"'count'.*nan in row 498, nan in row 499"):
        fit(pairs)


def in_polars(frame):
    return pytest.importorskip("polars").from_pandas(frame)


@pytest.mark.parametrize("table", [in_polars, pa.Table.from_pandas])
def test_other_libraries_tables(table):
    frame = PAIRS.assign(tie=TIMES == 1)[["lower", "higher", "tie"]]
    assert_series_equal(fit(table(frame)).params, fit(frame).params)
    long = PAIRS.reset_index().melt("index").assign(rank=np.repeat([1, 2], len(PAIRS)))
    for read, given, options in (
        (
            ucreg.pairs_from_orderings,
            PAIRS,
            {"columns": list(PAIRS), "first_is": "higher"},
        ),
        (
            ucreg.pairs_from_outcomes,
            PAIRS,
            {"left": "lower", "right": "higher", "winner": "higher"},
        ),
        (
            ucreg.pairs_from_rankings,
            long,
            {"item": "value", "rank": "rank", "by": "index", "larger_rank_is": "lower"},
        ),
    ):
        assert_frame_equal(read(table(given), **options)[list(PAIRS)], PAIRS)
    parts = DATA[:60], DATA[60:90], DATA.iloc[90:, ::-1]
    data, _ = ucreg.pairs_from_features(
        *(table(p.reset_index(drop=True)) for p in parts)
    )
    assert_frame_equal(data, DATA)


@pytest.mark.parametrize("n_repeated", [0, 5])
def test_a_tally_s_counts_are_noticed_under_any_name(n_repeated):
    turned = PAIRS[:100].rename(columns={"higher": "lower", "lower": "higher"})
    tally = pd.concat([PAIRS, turned]).drop_duplicates(["higher", "lower"])
    tally = pd.concat([tally, tally[:n_repeated]], ignore_index=True)
    with pytest.raises(AmbiguousInputError, match="'people' looks like"):
        fit(tally.assign(people=1 + tally.index % 9))
