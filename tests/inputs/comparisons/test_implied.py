"""What rankings and orderings share: counts of lists, and the lists' names."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

import ucreg
from ucreg import AmbiguousInputError, InputError, InputWarning

from ...simulate import FORMULA, people, point

FRAME = people(60)
RNG = np.random.default_rng(0)
SHOWN = RNG.random((50, 60)).argsort(axis=1)[:, :4]
SEEN = FRAME["y"].to_numpy()[SHOWN] + 0.6 * RNG.standard_normal(SHOWN.shape)
WIDE = pd.DataFrame(np.take_along_axis(SHOWN, SEEN.argsort(axis=1), 1).astype(float))
WIDE.loc[::5, [2, 3]] = np.nan
TIMES = np.arange(50) % 4


def orderings(frame, **options):
    return ucreg.pairs_from_orderings(frame, range(4), first_is="lower", **options)


def rankings(frame, by="row", **options):
    others = [name for name in frame if isinstance(name, str)]
    long = frame.assign(row=range(len(frame))).melt([*others, "row"], var_name="place")
    long = long.dropna(subset="value")
    return ucreg.pairs_from_rankings(
        long, item="value", rank="place", by=by, larger_rank_is="higher", **options
    )


def fit(pairs, method):
    model = ucreg.UncoupledOLS.from_formula(FORMULA, FRAME, FRAME["y"], pairs)
    return point(model, method)


@pytest.mark.parametrize("method", ["ra", "latent"])
def test_a_count_equals_that_many_lists(method):
    expected = fit(orderings(WIDE.loc[WIDE.index.repeat(TIMES)].reset_index()), method)
    for read in (orderings, rankings):
        found = fit(read(WIDE.assign(n=TIMES), count="n"), method)
        assert_series_equal(found.params, expected.params)
        assert found.n_pairs == TIMES @ np.where(WIDE[3].isna(), 1, 6)


@pytest.mark.parametrize("read", [orderings, rankings])
class TestEitherLayout:
    @pytest.mark.parametrize("name", ["n", "Freq", "count", "weight", "num_voters"])
    def test_an_unused_count_is_pointed_out(self, read, name):
        with pytest.raises(AmbiguousInputError, match=f"pass count='{name}'"):
            read(WIDE.assign(**{name: TIMES}))

    @pytest.mark.parametrize(
        ("times", "message"),
        [(np.nan, "found nan"), (-1, "negative"), (0.5, "whole"), (1e18, "max_pairs")],
    )
    def test_bad_counts(self, read, times, message):
        with pytest.raises(InputError, match=message):
            read(WIDE.assign(n=[times] + [1] * 49), count="n")

    def test_counts_of_zero_leave_no_pairs(self, read):
        with pytest.warns(InputWarning, match="no pairs"):
            assert read(WIDE.assign(n=0), count="n").empty

    @pytest.mark.parametrize("count", [None, "times"])
    @pytest.mark.parametrize("by", [["name"], ["rater", "name"]])
    def test_a_lists_name_holds_its_keys(self, read, by, count):
        frame = WIDE[1:3].assign(rater="a|b\\", name=["chosen-2-0017", "x|1"])
        pairs = read(frame.assign(times=2 if count else 1), by=by, count=count)
        assert pairs["list_id"].nunique() == (4 if count else 2)
        for key in by:
            assert all(map(str.__contains__, pairs["list_id"], pairs[key]))


def test_a_count_that_changes_within_a_list():
    long = pd.DataFrame({"rater": 1, "id": [1, 2], "rank": [1, 2], "weight": [70, 82]})
    how = {"item": "id", "rank": "rank", "by": "rater", "larger_rank_is": "lower"}
    assert len(ucreg.pairs_from_rankings(long, **how)) == 1
    with pytest.raises(InputError, match="one count throughout.*82 in row 1"):
        ucreg.pairs_from_rankings(long, **how, count="weight")
