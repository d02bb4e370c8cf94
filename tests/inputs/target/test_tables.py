"""Labelled tables. The counts are made up; the labels follow offices' styles."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import ucreg
from ucreg import (
    AmbiguousInputError,
    DroppedDataWarning,
    InputError,
    Marginal,
)

from ...simulate import people

INF = np.inf
EDGES = [0, 10_000, 20_000, 35_000, 50_000, 100_000, INF]
COUNTS = np.array([70, 160, 290, 240, 190, 50])
STYLES = [
    ("Less than ${:,}", "${:,} to ${:,}", "${:,} or more", 1),
    ("Estimate!!Total:!!Less than ${:,}", "Total:!!${:,} to ${:,}", "${:,}+", 1),
    ("  Under ${:,} (including loss)", "  ${:,} to ${:,}", "${:,} and over (5)", 1),
    ("$1 to ${:,} or loss", "${:,}–${:,}", "${:,} or more*", 1),
    ("Under £{:,} a year", "£{:,} but less than £{:,}", "£{:,} & above¹", 0),
    ("Less than {} euro", "From {} to {} euro", "{} euro or over", 1),
    ("EUR_LT{}", "EUR{}-{}", "EUR_GE{}", 1),
    ("< {:,}", "{:,} to under {:,}", "≥ {:,}", 0),
    ("{:,} or less", "Over {:,} but not over {:,}", "More than {:,}", 0),
    ("Below {:,.2f}", "{:,.2f} — {:,.2f}", "{:,.2f} -", 0.01),
    ("[0, {})", "[{}, {})", "[{}, inf)", 0),
]


def styled(bottom, middle, top, gap, edges=EDGES):
    inner = zip(edges[1:-2], edges[2:-1], strict=True)
    ranges = [middle.format(low, high - gap) for low, high in inner]
    return [bottom.format(edges[1]), *ranges, top.format(edges[-2])]


LABELS = styled(*STYLES[0])
TABLE = pd.Series(COUNTS, LABELS)


def assert_same(marginal, edges=EDGES, counts=COUNTS, **options):
    expected, levels = (
        Marginal.from_brackets(edges, counts, **options),
        np.arange(1, 50),
    )
    assert_allclose(marginal.ppf(levels / 50), expected.ppf(levels / 50))
    assert marginal.mean() == pytest.approx(expected.mean())


def plus(table, rows):
    return pd.concat([pd.Series(rows), table])


@pytest.mark.parametrize(
    "labels",
    [
        *(styled(*style) for style in STYLES),
        [label.replace(",", "\u202f") for label in LABELS],
        [label.replace(",", "'") for label in LABELS],
        [x.translate(str.maketrans(",.", ".,")) for x in styled(*STYLES[-2])],
        ["<10k", "10-20k", "20k–35K", "35 to 50 thousand", "50k-0.1 million", "100k+"],
        ["<$10k", "$10k-$19k", "$20k-$34k", "$35k-$49k", "$50k-$99k", "$0.1m plus"],
        [
            f"{a + 1:,}-{b:,}" if a else f"Up to {b}"
            for a, b in zip(EDGES, EDGES[1:-1], strict=False)
        ]
        + ["Above 1,00,000"],
        pd.IntervalIndex.from_breaks(EDGES),
        pd.CategoricalIndex(LABELS),
        pd.MultiIndex.from_arrays([EDGES[:-1], [*EDGES[1:-1], np.nan]]),
    ],
)
def test_labels_are_read_in_any_order(labels):
    table = pd.Series(COUNTS, labels).iloc[[3, 5, 0, 2, 4, 1]]
    assert_same(Marginal.from_table(table, mean=44_000), mean=44_000)
    assert_same(
        Marginal.from_brackets(EDGES, table)
        if table.index.nlevels == 1
        else Marginal.from_table(table)
    )


@pytest.mark.parametrize(
    ("labels", "edges"),
    [
        (["0-9", "10-19", "20-29"], [0, 10, 20, 30]),
        (["1-10", "11-20", "21-30"], [1, 10, 20, 30]),
        (["Below -10", "−10 to −5", "-5-5", "over 5"], [-INF, -10, -5, 5, INF]),
        (["0-0,5", "0,5-1,5", "1,5+"], [0, 0.5, 1.5, INF]),
        (["Under 1 year", "1 to 4", "5 years and over"], [0, 1, 5, INF]),
        (["Under 5 m", "5-10 m", "10 m+"], [0, 5, 10, INF]),
        (["Under 5 cows", "5-9 cows", "10 cows or more"], [0, 5, 10, INF]),
        (["Loss", "Under $500", "$500-$999", "$1,000+"], [-INF, 0, 500, 1000, INF]),
    ],
)
def test_edges(labels, edges):
    counts = [20, 50, 25, 5][: len(labels)]
    assert_same(Marginal.from_table(pd.Series(counts, labels)), edges, counts)


def test_losses_nil_and_unstated_rows():
    table = {
        "Negative income": 2,
        "Nil income": 8,
        "$1-$149 ($1-$7,799)": 20,
        "$150-$299 ($7,800-$15,599)": 45,
        "$300 or more ($15,600 or more)": 25,
        "Partial income stated": 4,
        "All incomes not stated": 3,
        "Total": 107,
    }
    with pytest.warns(DroppedDataWarning, match="Dropped 7 .*'Partial income stated'"):
        marginal = Marginal.from_table(pd.Series(table))
    assert_allclose(marginal.cdf([-1e-9, 0, 150, 300]), [0.02, 0.1, 0.3, 0.75], 1e-6)


def test_totals_and_subtotals_are_checked_and_not_counted():
    rows = {
        "Total - Income groups in 2020 - 100% data": 1005,
        "With total income": 1000,
        "$50,000 and over": 240,
        "Median income (dollars)": 34_000,
    }
    assert_same(Marginal.from_table(plus(TABLE, rows)))
    assert_same(Marginal.from_table(plus(TABLE / 10, {"Total": 129_000_000})))
    with pytest.raises(
        AmbiguousInputError, match="add up to 950, but its total is 1,000"
    ):
        Marginal.from_table(plus(TABLE[:-1], {"Total:": 1000}))
    with pytest.raises(InputError, match="overlap"):
        Marginal.from_table(plus(TABLE, {"$50,000 and over": 100}))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["Under 1.000", "1.000-1.999", "2.000+"], "thousands or decimals"),
        (["Under 10,000", "10,000-19,99", "20,000+"], "must hold brackets.*19,99"),
        (["Under 6 months", "6-11 months", "12 years or more"], "mix units"),
        (["Under $10", "£10-£19", "$20+"], "mix units"),
        (["1 to 5k", "5k to 10k", "10k+"], "must hold brackets.*'1 to 5k'"),
        (["Under 10", "10-19", "30+"], "gap"),
        (["0-1", "1-2", "3-4"], "gap"),
        (["0 to under 1", "2 to under 3", "3+"], "gap"),
        (["0-10", "5-20", "20+"], "overlap"),
        (["0-10", "0-10", "10+"], "overlap"),
        (["Under 10", "Under 20", "Under 30"], "cumulative=True"),
        (["0-10", "10-20", "not over"], "must hold brackets"),
        (["0-10", "10-20", "20+ (thousands)"], "must hold brackets"),
        (["0-10", "20-10", "20+"], "must hold brackets"),
        (["low", "middle", "high"], "must hold brackets"),
        ([10, 20, 30], "must hold brackets"),
        (["Total", "Not stated", "Mean"], "no brackets"),
    ],
)
def test_what_has_no_sure_reading_is_refused(labels, message):
    with pytest.raises(InputError, match=message):
        Marginal.from_table(pd.Series([20, 50, 30], labels))


def test_counts_must_be_labelled_and_present():
    with pytest.raises(InputError, match="one column"):
        Marginal.from_table(TABLE.reset_index())
    with pytest.raises(InputError, match="nan in row 'Less than"):
        Marginal.from_table(TABLE.where(TABLE != 70))


JUNK = "0159,.-–' kmeo$€+<([#%_²٣\n\0"


@settings(max_examples=200)
@given(st.data())
def test_damaged_labels_give_the_right_table_or_our_error(data):
    labels = styled(*data.draw(st.sampled_from(STYLES)))
    for _ in range(data.draw(st.integers(1, 2))):
        # An outer edge has no neighbour to confirm it, so inner labels are damaged.
        k = data.draw(st.integers(1, len(labels) - 2))
        start = data.draw(st.integers(0, len(labels[k])))
        stop = start + data.draw(st.sampled_from([0, 1, 2, 5, 99]))
        junk = data.draw(st.text(JUNK, max_size=2))
        labels[k] = labels[k][:start] + junk + labels[k][stop:]
    try:
        marginal = Marginal.from_table(pd.Series(COUNTS, labels))
    except InputError:
        return
    assert_allclose(marginal.ppf(COUNTS.cumsum()[:-1] / 1000), EDGES[1:-1], atol=1.01)


@settings(max_examples=50)
@given(
    st.lists(
        st.sampled_from(LABELS) | st.text(JUNK) | st.floats() | st.none(), max_size=5
    )
)
def test_any_labels_give_a_finite_mean_or_our_error(labels):
    table = pd.Series(COUNTS[: len(labels)], pd.Index(labels, dtype=object))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ucreg.UcregWarning)
        try:
            assert np.isfinite(Marginal.from_table(table).mean())
        except InputError as error:
            assert "counts" in str(error) or "table" in str(error)


RISING, FALLING = COUNTS.cumsum(), COUNTS[::-1].cumsum()[::-1]
UNDER = [f"Under ${edge:,}" for edge in EDGES[1:-1]]
OVER = [f"Persons with income of ${edge:,} and over" for edge in EDGES[1:-1]]


@pytest.mark.parametrize(
    "table",
    [
        pd.Series(RISING, LABELS),
        pd.Series(FALLING / 10, LABELS),
        pd.Series(RISING, [*UNDER, "Total"]),
        pd.Series(RISING / 10, [*UNDER, LABELS[-1]]),
        pd.Series([*RISING[:-1], 50], [*UNDER, LABELS[-1]]),
        pd.Series(FALLING, ["Total persons with income", *OVER]),
        pd.Series(FALLING, ["$0 and over", *OVER]),
        pd.Series([1000, 70, *FALLING[1:]], ["Total", UNDER[0], *OVER]),
    ],
)
def test_cumulative_tables(table):
    assert_same(Marginal.from_table(table.sort_index(), cumulative=True))


def test_cumulative_tables_must_accumulate_to_a_known_whole():
    with pytest.raises(InputError, match="must include all"):
        Marginal.from_table(TABLE, cumulative=True)
    with pytest.raises(InputError, match="above the last bracket"):
        Marginal.from_table(pd.Series(RISING[:-1] / 10, UNDER), cumulative=True)


@pytest.mark.parametrize("counts", [RISING, RISING / 10, RISING / 1000, FALLING / 10])
def test_cumulative_counts_are_suspected(counts):
    with pytest.raises(AmbiguousInputError, match="cumulative"):
        Marginal.from_brackets(EDGES, counts)
    with pytest.raises(AmbiguousInputError, match="cumulative=True"):
        Marginal.from_table(pd.Series(counts, LABELS))


def test_rising_counts_that_add_up_to_everyone_are_not_suspected():
    counts = np.sort(COUNTS)
    assert_same(Marginal.from_brackets(EDGES, counts, n=1000), counts=counts / 10)


def test_from_brackets_notices_labels():
    with pytest.raises(InputError, match="'Total'.*Leave out any total"):
        Marginal.from_brackets([-1, *EDGES], plus(TABLE, {"Total": 1000}))
    with pytest.raises(AmbiguousInputError, match="1,000, the sum of the others"):
        Marginal.from_brackets([*EDGES[:-1], 200_000, INF], [*COUNTS, 1000])
    with pytest.raises(InputError, match="increasing.*nan"):
        Marginal.from_brackets([*EDGES[:-1], None], TABLE)
    with pytest.raises(AmbiguousInputError, match="labels of counts meet at"):
        Marginal.from_brackets([*EDGES[1:-1], 110_000, INF], TABLE)
    foreign = TABLE.set_axis(styled("unter {}", "{} bis {}", "ab {}", 1))
    assert_same(Marginal.from_brackets(EDGES, foreign))
    with pytest.raises(AmbiguousInputError, match="rising order"):
        Marginal.from_brackets(EDGES, foreign.sort_index())
    thousands = np.array(EDGES) / 1000
    assert_same(Marginal.from_brackets(thousands, TABLE.sort_index()), thousands)


DATA, _, PAIRS = ucreg.uncouple(people(40).assign(g=0), "y", 100, rng=0)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (TABLE, {}, "from_table"),
        (plus(TABLE, {"Total": 1000}).to_frame(), {}, "from_table"),
        (TABLE.reset_index(), {}, "one column"),
        (TABLE.to_dict(), {}, "must be a Series"),
        ({0: TABLE}, {"target_by": "g"}, "target of 0 .*from_table"),
        (np.repeat(LABELS, COUNTS), {}, "must hold numbers"),
        ([Marginal.from_table(TABLE)] * 2, {}, "must hold numbers"),
    ],
)
def test_a_table_is_not_taken_for_a_sample(target, options, message):
    with pytest.raises(InputError, match=message):
        ucreg.UncoupledOLS.from_formula("y ~ x1", DATA, target, PAIRS, **options)


@pytest.mark.parametrize(
    "labels", [LABELS[:3] * 2, [f"{year}-{year - 1999}" for year in range(2010, 2016)]]
)
def test_a_sample_may_have_labels_like_brackets(labels):
    assert Marginal.from_sample(pd.Series(COUNTS, labels)).mean() == pytest.approx(
        1000 / 6
    )


@pytest.mark.parametrize("top", [100_001, 105_000, 120_000])
def test_a_top_closed_by_convention(top):
    edges = [*EDGES[:-1], top]
    with pytest.raises(AmbiguousInputError, match="top bracket holds 5.0%"):
        Marginal.from_brackets(edges, COUNTS)
    with pytest.raises(
        InputError, match="closed only by convention.*cumulative.*units"
    ):
        Marginal.from_brackets(edges, COUNTS, mean=60_000)


@pytest.mark.parametrize(
    "counts", [[10, 20, 40, 20, 10], [20] * 5, [8, 4, 3, 15, 70], [50, 25, 13, 8, 4]]
)
def test_a_top_that_is_really_closed(counts):
    assert Marginal.from_brackets(range(6), counts).ppf(1) == pytest.approx(5)


def test_a_mean_that_needs_everyone_near_an_edge():
    with pytest.raises(AmbiguousInputError, match="mean=19.5 is far from the 15"):
        Marginal.from_brackets([0, 10, 20, 30], [30, 40, 30], mean=19.5)


def test_labels_that_begin_with_their_code():
    coded = [f"{k + 1}. {label}" for k, label in enumerate(LABELS)]
    assert_same(Marginal.from_table(pd.Series(COUNTS, coded)))


@pytest.mark.parametrize("edges", [[0, 15, 25, 35, 50, 85], [0, 20, 30, 45, 60]])
def test_a_wide_top_bracket_that_is_crowded(edges):
    y = stats.lognorm(0.6, scale=35)
    with pytest.raises(AmbiguousInputError, match="leave the end open"):
        Marginal.from_brackets(edges, np.diff(y.cdf([*edges[:-1], INF])))


def test_a_long_tail_s_strays_do_not_crowd_its_last_bracket():
    counts = [900, 80, 12, 3, 0, 1, 0, 2]
    assert Marginal.from_brackets(range(9), counts).ppf(1) == pytest.approx(8)


@pytest.mark.parametrize("inner", [[50, 100, 250], [40, 80, 120], [20, 35, 60]])
def test_the_exact_mean_of_a_coarse_table_leaves_its_spread_right(inner):
    y, edges = stats.lognorm(0.6, scale=35), [0, *inner, INF]
    table = Marginal.from_brackets(edges, np.diff(y.cdf(edges)), mean=y.mean())
    assert table._distribution.sd == pytest.approx(y.std(), rel=0.1)


def test_a_mean_that_is_a_little_high_is_shared_among_the_brackets():
    y, edges = stats.lognorm(0.6, scale=35), [0, 15, 25, 35, 50, 75, 100, 150, INF]
    table = Marginal.from_brackets(edges, np.diff(y.cdf(edges)), mean=1.03 * y.mean())
    assert table.ppf(0.6) > 1.01 * y.ppf(0.6)
    assert table._distribution.sd < 1.25 * y.std()


def test_labels_with_thousands_points_give_the_order():
    labels = ["<10.000", "10.000-19.999", "20.000-49.999", "50.000+"]
    counts = pd.Series([10, 40, 30, 20], labels).iloc[[1, 0, 2, 3]]
    table = Marginal.from_brackets([0, 1e4, 2e4, 5e4, INF], counts)
    assert table.cdf(1e4) == pytest.approx(0.1)


def test_partly_read_labels_must_rise():
    edges = [0, 500, 1000, 2000, INF]
    counts = pd.Series([10, 40, 30, 20], ["poor", "500-1k", "1k-2k", "2k+"])
    assert Marginal.from_brackets(edges, counts).cdf(1000) == pytest.approx(0.5)
    with pytest.raises(AmbiguousInputError, match="rising order"):
        Marginal.from_brackets(edges, counts.iloc[[0, 2, 1, 3]])


def test_a_total_under_only_five_brackets():
    with pytest.raises(AmbiguousInputError, match="1,013, the sum"):
        Marginal.from_brackets([*range(6), INF], [121, 343, 310, 157, 82, 1013])
