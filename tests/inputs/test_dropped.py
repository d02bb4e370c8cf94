"""Whatever is left out is counted, in a warning and in the summary."""

import numpy as np
import pandas as pd
import pytest

import ucreg
from ucreg import DroppedDataWarning

from ..simulate import FORMULA, Groups, against_anchors, anchors_of, point, text_of

FRAME = Groups(6, 0).sample(80, 1)
PAIRS = ucreg.uncouple(FRAME, "y", 1000, rng=0)[2]


def summary_of(target, pairs=PAIRS, **options):
    model = ucreg.UncoupledOLS.from_formula(FORMULA, FRAME, target, pairs, **options)
    return text_of(point(model, "latent"))


def test_tables_that_drop_alike_are_each_counted():
    def table(y):
        counts = np.histogram(y, [-np.inf, -1, 0, 1, np.inf])[0] + 1
        labels = "Under 10", "10 to under 20", "20 to under 30", "30 or more"
        table = pd.Series([*counts, 12], [*labels, "Not stated"])
        return ucreg.Marginal.from_table(table)

    with pytest.warns(DroppedDataWarning):
        tables = {level: table(y) for level, y in FRAME.groupby("group").y}
    assert "6 times" in summary_of(tables, target_by="group")


def test_pairs_of_two_anchors_are_counted():
    anchors = anchors_of(FRAME.y)
    low, *others = anchors
    pairs = pd.DataFrame({"higher": others, "lower": low, "tie": False})
    pairs = pd.concat([PAIRS, against_anchors(FRAME.y, anchors, 0), pairs])
    with pytest.warns(DroppedDataWarning, match=r"2 pairs \(two anchors\)"):
        assert "2 pairs (two anchors)" in summary_of(FRAME.y, pairs, anchors=anchors)


def test_target_values_of_no_group_are_counted():
    target = FRAME.y.groupby(FRAME.group.where(FRAME.index % 80 > 0))
    with pytest.warns(DroppedDataWarning, match="6 target values"):
        text = summary_of(target, target_by="group")
    assert "6 target values (missing group)" in text
