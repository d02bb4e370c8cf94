"""Input that would give a wrong number in silence is read rightly, or pointed out."""

from collections import Counter, defaultdict, namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import ucreg
from ucreg import (
    AmbiguousInputError,
    InputError,
    Marginal,
    SavedFileError,
    UncoupledOLS,
)

from ...simulate import people, point

N = 240
LINKED = people(N).assign(age=20 + np.arange(N) % 45)
DATA, TARGET, PAIRS = ucreg.uncouple(LINKED, "y", 600, rng=0)
LISTS = pd.DataFrame({"id": DATA.index, "list": np.arange(N) // 4})
LISTS["rank"] = LINKED["y"].groupby(LISTS["list"]).rank()
COUNTS = pd.Series({"Under 10": 30.2, "10 to 19": 40.1, "20 to 49": 28.2})


def fit(formula="x1", data=DATA, target=TARGET, pairs=PAIRS, **options):
    return point(UncoupledOLS.from_formula(formula, data, target, pairs, **options))


def ranked(frame, **options):
    how = {"item": "id", "rank": "rank", "by": "list", "larger_rank_is": "higher"}
    return ucreg.pairs_from_rankings(frame, **how | options)


@pytest.mark.parametrize("code", [101, 32741, 2147483621, -4321])
def test_any_value_repeated_far_out(code):
    coded = DATA["age"].mask(DATA.index < 6, code)
    with pytest.raises(AmbiguousInputError, match=rf"has {code} \(6 times\)"):
        fit("age", DATA.assign(age=coded))
    with pytest.raises(AmbiguousInputError, match=rf"has {code} \(6 times\)"):
        Marginal.from_sample(coded)


@pytest.mark.parametrize("code", [-np.finfo(float).max, 8.99e307, 1.7e38])
def test_the_largest_floats_are_refused(code):
    with pytest.raises(InputError, match="missing.value"):
        fit(target=np.r_[TARGET, code])
    with pytest.raises(InputError, match="missing.value"):
        fit("x1", DATA.assign(x1=DATA["x1"].mask(DATA.index == 3, code)))


@pytest.mark.parametrize(
    "labels",
    [
        ["unter 900", "900 bis unter 1.300", "1.300 bis unter 2.000", "2.000 und mehr"],
        ["de 1 000 à 1 499 €", "de 500 à 999 €", "de 1 500 à 1 999 €", "autres"],
        ["100～199万円", "200～299万円", "300～399万円", "400万円以上"],
    ],
)
def test_a_table_in_any_language_is_no_sample(labels):
    with pytest.raises(AmbiguousInputError, match="from_table.*from_brackets"):
        Marginal.from_sample(pd.Series([310, 420, 180, 90], labels))


@pytest.mark.parametrize(
    "labels",
    [
        ["Bottom 50%", "Middle 40%", "Top 10%"],
        ["p0p50", "p50p90", "p90p100"],
        ["0-40 per cent", "40-80 per cent", "80-100 per cent"],
    ],
)
def test_shares_of_unequal_groups_are_refused(labels):
    with pytest.raises(InputError, match="equal classes"):
        Marginal.from_shares(pd.Series([14, 31, 55], labels), mean=10)


@pytest.mark.parametrize(
    "labels",
    [
        ["Lowest 25%", "Second 25%", "Third 25%", "Top 25%"],
        ["25%", "50%", "75%", "75%+"],
    ],
)
def test_labels_of_equal_groups_change_nothing(labels):
    shares = [10, 18, 27, 45]
    found = Marginal.from_shares(pd.Series(shares, labels), mean=10)
    assert found.ppf(0.3) == Marginal.from_shares(shares, mean=10).ppf(0.3)


@pytest.mark.parametrize("row", [{"Total": 100}, {"All higher incomes": 1.5}])
def test_every_total_is_checked(row):
    with pytest.raises(AmbiguousInputError, match=f"add up to 98.5.*{next(iter(row))}"):
        Marginal.from_table(pd.concat([COUNTS, pd.Series(row)]))


def test_a_note_beside_no_income():
    means = {
        Marginal.from_table(pd.concat([pd.Series({nil: 5}), COUNTS])).mean()
        for nil in ("No earnings (including losses on a farm)", "Nil")
    }
    assert len(means) == 1


def test_a_household_for_each_imputation():
    stacked = np.repeat(TARGET.to_numpy(), 5)
    stacked[:300] += np.linspace(0, 0.1, 300)
    with pytest.raises(AmbiguousInputError, match=f"5 times.*n={N}"):
        Marginal.from_sample(stacked)
    Marginal.from_sample(stacked, n=N)
    Marginal.from_sample(np.arange(500) % 100)  # Percentile ranks are no copies.


def test_ranks_in_words():
    words = ["poor", "modest", "comfortable", "rich"]
    named = LISTS["rank"].map(dict(enumerate(words, 1)))
    right = LISTS.assign(rank=pd.Categorical(named, words, ordered=True))
    assert_frame_equal(ranked(right), ranked(LISTS))
    with pytest.raises(AmbiguousInputError, match="'comfortable', 'modest'.*alphabet"):
        ranked(LISTS.assign(rank=pd.Categorical(named, ordered=True)))
    gone = named.mask(LISTS.index % 7 < 2, "verzogen")
    with pytest.raises(AmbiguousInputError, match="'verzogen' is often tied"):
        ranked(LISTS.assign(rank=pd.Categorical(gone, [*words, "verzogen"], True)))


def test_an_infinite_rank_is_refused():
    with pytest.raises(InputError, match="found inf"):
        ranked(LISTS.assign(rank=LISTS["rank"].replace(4, np.inf)))


def test_several_lists_of_one_rater():
    long = LISTS.assign(rater=LISTS["list"] // 2, page=LISTS["list"] % 2)
    with pytest.raises(AmbiguousInputError, match="'page'.*by="):
        ranked(long.drop(columns="list"), by="rater")


def test_ties_in_a_column_of_their_own():
    asked = pd.DataFrame(
        {"a": [1, 3], "b": [2, 4], "l": [2, 0], "r": 1, "draws": [0, 3]}
    )
    with pytest.raises(AmbiguousInputError, match="'draws'.*third of wins="):
        ucreg.pairs_from_outcomes(asked, "a", "b", wins=("l", "r"))
    pairs = ucreg.pairs_from_outcomes(asked, "a", "b", wins=("l", "r", "draws"))
    assert pairs.drop(columns="higher_first").to_numpy().tolist() == [
        [1, 2, False, 2],
        [2, 1, False, 1],
        [4, 3, False, 1],
        [3, 4, True, 3],
    ]


def test_blank_text_names_no_list():
    def latent(blank):
        pairs = PAIRS.assign(list_id=["first"] + [blank] * (len(PAIRS) - 1))
        model = UncoupledOLS.from_formula("x1", DATA, TARGET, pairs)
        return model.fit("latent", cov_type="none").params

    assert_series_equal(latent(" "), latent(None))


def test_a_formula_cannot_fill_missing_values():
    data = DATA.assign(z=DATA["x2"].mask(DATA.index < 9))
    with pytest.raises(AmbiguousInputError, match="before the formula runs"):
        fit("z.fillna(0) + z.isna()", data)


def test_polars_levels_do_not_follow_the_rows():
    data = DATA[["x1"]].assign(g=np.array(["m", "z", "a"])[DATA.index % 3])
    table = pl.from_pandas(data).with_columns(pl.col("g").cast(pl.Categorical))
    assert_series_equal(fit("C(g, Poly)", table).params, fit("C(g, Poly)", data).params)


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
def test_long_ids_beside_a_null_stay_exact(table):
    ids = [2**60 + 1, 2**60 + 2, 2**60 + 3, None]
    lists = table({"id": ids, "rank": [3, 2, 1, 4], "list": [0] * 4})
    with pytest.warns(ucreg.DroppedDataWarning):
        assert ranked(lists)["lower"].tolist() == [ids[1], ids[2], ids[2]]


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("s")])
def test_arrow_times(kind):
    days = pd.Series(pd.date_range("2021-01-01", periods=N), DATA.index)
    arrow = pd.Series(pa.array(days).cast(kind), DATA.index, pd.ArrowDtype(kind))
    expected = fit("day.dt.month", DATA.assign(day=days))
    found = fit("day.dt.month", DATA.assign(day=arrow))
    assert_series_equal(found.params, expected.params)
    assert_allclose(found.predict(DATA.assign(day=days)), expected.fittedvalues)


def test_zoned_bins_survive_a_file(tmp_path):
    times = pd.date_range("2021-01-01", periods=N, tz="Europe/Lisbon")
    data = DATA.assign(season=pd.qcut(times, 3))
    results = fit("season", data)
    results.save(tmp_path / "fit.json")
    assert_allclose(
        ucreg.load(tmp_path / "fit.json").predict(data), results.fittedvalues
    )


@pytest.mark.parametrize(
    ("formula", "constant"),
    [
        ("age.map(c)", Counter({20: 1})),
        ("age.map(c)", defaultdict(float, {20: 1.0})),
        ("I(age > c.low)", namedtuple("Limits", "low")(30)),
    ],
)
def test_what_would_not_survive_a_file_is_refused(formula, constant, tmp_path):
    with pytest.raises(SavedFileError):
        fit(formula, eval_env={"c": constant}).save(tmp_path / "fit.json")
    assert not list(tmp_path.iterdir())
