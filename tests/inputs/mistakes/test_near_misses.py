"""Plausible mistakes get a message that leads to the right call."""

import numpy as np
import pandas as pd
import pytest

import ucreg

from ...simulate import FORMULA, people, point

FRAME = people(300, 0, "lognormal")
DATA, TARGET, PAIRS = ucreg.uncouple(FRAME, "y", 900, rng=0)
EDGES = [0, 0.5, 1, 2, np.inf]


def make(data=DATA, target=TARGET, pairs=PAIRS, **options):
    return ucreg.UncoupledOLS.from_formula(FORMULA, data, target, pairs, **options)


@pytest.mark.parametrize(
    "table",
    [
        pd.cut(TARGET, EDGES).value_counts(),
        TARGET.value_counts(bins=5, normalize=True),
    ],
)
def test_a_table_of_counts_is_not_a_sample(table):
    with pytest.raises(ucreg.InputError, match="from_brackets"):
        make(target=table)


def test_bracket_counts_sorted_by_size():
    labels = ["low", "lower middle", "upper middle", "top"]
    counts = pd.cut(TARGET, EDGES, labels=labels).astype(str).value_counts()
    with pytest.raises(ucreg.AmbiguousInputError, match="rising order"):
        ucreg.Marginal.from_brackets(EDGES, counts)
    table = ucreg.Marginal.from_brackets(EDGES, counts.reindex(labels))
    assert table.cdf(1) == pytest.approx((TARGET <= 1).mean())


@pytest.mark.parametrize("option", ["groups", "weights"])
def test_a_value_for_each_pair(option):
    with pytest.raises(ucreg.InputError, match="each of the pairs"):
        make(**{option: pd.Series(PAIRS.index % 40)})


def test_rankings_as_pairs():
    with pytest.raises(ucreg.InputError, match="pairs_from_rankings"):
        make(pairs=pd.DataFrame({"rater": 1, "id": [3, 4, 5], "rank": [1, 2, 3]}))


def test_dropping_unknown_ids_after_a_reset_index():
    data = DATA[DATA.x3 == 0].reset_index(drop=True)
    with (
        pytest.raises(ucreg.AmbiguousInputError, match="wrong rows"),
    ):
        ucreg.UncoupledOLS.from_formula("x1", data, TARGET, PAIRS, unknown_ids="drop")


def test_weighted_rows_with_their_unweighted_values():
    weights = 1 + DATA.x3
    with pytest.raises(ucreg.AmbiguousInputError, match="different populations"):
        make(weights=weights)
    assert point(make(target=TARGET[:200], weights=weights)).n_target == 200
