"""Tables by domain, against the statistics' definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ucreg
from ucreg._equations.quantile import Quantile
from ucreg._inputs.domains import read_domains

from ..simulate import all_pairs, pairs_inside, regions, statistics

ALL = ["mean", "total", "median", "poverty_rate", "poverty_gap", "gini"]
SMOOTH = [name for name in ALL if name != "median"]


@pytest.fixture(scope="module")
def frame():
    rows = regions(200, 0)
    weights = 10 + 7 * np.sin(rows.index) ** 2
    return rows.assign(
        w=weights, line=300.0 + 50 * (rows.index % 3), psu=rows.index // 5
    )


def model_of(frame, pairs=None, left="np.log(y)", target=None, **options):
    if isinstance(pairs, int):
        pairs = ucreg.uncouple(frame, "y", pairs, rng=0)[2]
    if target is None:
        weights = frame.w if "weights" in options else None
        target = ucreg.Marginal.from_sample(frame.y, weights=weights)
    return ucreg.UncoupledOLS.from_formula(
        f"{left} ~ x1 + x2",
        frame.drop(columns="y"),
        target,
        all_pairs(frame.y) if pairs is None else pairs,
        same_units=True,
        **options,
    )


def direct(frame, index, weighted=False):
    cells = {
        level: statistics(own.y, own.line.to_numpy(), own.w if weighted else None)
        for level, own in frame.groupby("region")
    }
    return pd.concat(cells).reindex(index)


@pytest.mark.parametrize(
    ("left", "measured"),
    [("np.log(y / line)", False), ("y", True), ("I(y < 400)", True)],
)
def test_all_pairs_or_all_measured_give_the_statistics(frame, left, measured):
    frame = frame if measured else frame[:140]
    options = {"pairs": 400, "known": frame.y} if measured else {}
    model = model_of(frame, left=left, weights="w", **options)
    table = model.tabulate(ALL, "region", line="line")
    assert_allclose(table.estimate, direct(frame, table.index, True), rtol=1e-4)
    assert list(table.columns) == ["estimate", "std_err", "lower", "upper", "cv", "n"]
    assert_allclose(table.cv, table.std_err / table.estimate)
    assert (
        table.n.xs("gini", level=1).tolist() == frame.groupby("region").size().tolist()
    )


@pytest.mark.usefixtures("unwarned")
def test_errors_are_those_of_derivatives_or_a_jackknife_by_cluster(frame):
    """That tests the Gini's influence, and a total's through its domain's size."""
    frame = frame.assign(region=frame.region % 2)
    measured, ranked = (
        model_of(frame, weights="w", groups="psu", **options).tabulate(
            SMOOTH, "region", line="line"
        )
        for options in ({"pairs": 400, "known": frame.y}, {})
    )

    def each_cluster_with(factor, others):
        weights = (
            frame.w * np.where(frame.psu == k, factor, others) for k in range(40)
        )
        return [direct(frame.assign(w=w), measured.index, True) for w in weights]

    slopes = np.array(each_cluster_with(1 + 1e-6, 1)) / 1e-6
    assert_allclose(measured.std_err**2, 40 * slopes.var(axis=0, ddof=1), rtol=1e-3)
    # With no measured rows the errors allow for leverage, roughly as a jackknife does.
    left_out = np.array(each_cluster_with(0, 40 / 39))
    assert_allclose(ranked.std_err, np.sqrt(39 * left_out.var(axis=0)), rtol=0.15)


def test_a_few_pairs_show_which_regions_are_unequal():
    frame = regions(2500, 1).assign(line=300)
    table = model_of(frame, 7500).tabulate([*ALL, 0.9], "region", line=300)
    gaps = (table.estimate - direct(frame, table.index)) / table.std_err
    assert gaps.abs().max() < 2.5
    assert table.estimate[4, "gini"] > 1.8 * table.estimate[2, "gini"]
    assert_allclose(table.estimate.xs("total", level=1).sum(), frame.y.sum())
    assert table.estimate[1, 0.9] == pytest.approx(
        frame.y[frame.region == 1].quantile(0.9), rel=0.1
    )


def test_intervals_stay_in_range(frame):
    table = model_of(frame[:140]).tabulate(ALL, "region", line=110, alpha=0.001)
    shares = table[table.index.isin(ALL[3:], level=1)]
    assert (table.lower >= 0).all() and (shares.upper <= 1).all()
    assert (table.lower <= table.estimate).all() and (
        table.estimate <= table.upper
    ).all()
    nobody = shares[shares.estimate == 0]
    assert len(nobody) and (nobody.upper > 3 / nobody.n).all()


def test_rows_that_lack_a_feature_count_and_others_leave(frame):
    frame = frame[:100]
    holes = frame.assign(x1=frame.x1.where(frame.y > 250))
    with pytest.warns(ucreg.DroppedDataWarning, match="'x1'"):
        model = model_of(holes, subset=frame.region < 3)
    table = model.tabulate(SMOOTH, line="line")
    expected = direct(frame[frame.region < 3].assign(region="all"), table.index)
    assert_allclose(table.estimate, expected, rtol=1e-4)


def test_no_row_describes_fewer_than_ten_people(frame):
    model = model_of(frame, 600)
    by = pd.Series(np.repeat(["a", "b", "c", "d", None], [100, 84, 6, 7, 3]))
    with pytest.warns(ucreg.DroppedDataWarning) as caught:
        assert model.tabulate("mean", by).n.tolist() == [100, 84, 13]
        assert model.tabulate("mean", by.replace("d", "b")).n.tolist() == [100, 91]
    said = " ".join(str(warning.message) for warning in caught)
    assert (
        "pooled as 'other levels'" in said and "left out" in said and "3 rows" in said
    )
    with pytest.raises(ucreg.InputError, match="at least 10 measured rows"):
        model_of(frame, 600, known=frame.y[:9]).tabulate("mean")


@ucreg.confirm("nonrandom-pairs")
def test_groups_means_are_met_and_their_spread_is_a_finding(frame):
    frame = frame.assign(village=frame.index // 10, region=frame.index // 100)
    means = frame.groupby("village").y.mean()
    pairs = pairs_inside(frame, 600, 0, by="village")
    model = model_of(frame, pairs, target_by="village", group_means=means)
    assert_allclose(model.tabulate("mean", "village").estimate, means)
    with pytest.warns(ucreg.InferenceWarning, match="group-spread"):
        table = model.tabulate(SMOOTH, "region", line="line")
    assert (abs(table.estimate - direct(frame, table.index)) < 2 * table.std_err).all()
    with pytest.raises(ucreg.InputError, match="of by= never differs within a pair"):
        model_of(frame, pairs).tabulate("mean", "region")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stats": "ginni"}, "stats takes"),
        ({"stats": [90]}, "between 0 and 1"),
        ({"stats": []}, "stats takes"),
        ({"stats": "poverty_gap"}, "needs line="),
        ({"stats": "poverty_rate", "line": 5.7}, "below every value"),
        ({"stats": "poverty_rate", "line": -1}, "positive"),
        ({"stats": "mean", "by": "regoin"}, "'region'"),
        ({"stats": "mean", "by": ["region", "x3"]}, "by takes one column"),
        ({"stats": "mean", "alpha": 5}, "alpha"),
        ({"stats": "mean", "lines": 3}, "'line'"),
    ],
)
def test_bad_requests(frame, arguments, message):
    with pytest.raises(ucreg.InputError, match=message):
        model_of(frame, 300).tabulate(**arguments)


@pytest.mark.filterwarnings("ignore:.*group-spread")
@pytest.mark.parametrize("told", ["values", "means"])
def test_groups_do_not_move_a_heap_across_the_line(frame, told):
    frame = frame.assign(y=frame.y.round(-2).clip(100), village=frame.index // 10)
    by_village, pairs = (
        frame.groupby("village").y,
        ucreg.uncouple(frame, "y", 600, rng=0)[2],
    )
    given = (
        {"target": by_village}
        if told == "values"
        else {"group_means": by_village.mean()}
    )
    model = model_of(frame, pairs, target_by="village", **given)
    poor = frame.y < 400
    assert_allclose(
        model.tabulate("poverty_rate", line=400).estimate, poor.mean(), atol=1e-3
    )
    if told == "values":
        table = model.tabulate("poverty_rate", "village", line=400)
        assert_allclose(table.estimate, poor.groupby(frame.village).mean())


def test_a_table_warns_as_a_fit_does_and_not_more(frame):
    pairs = ucreg.uncouple(frame, "y", 2000, error_rate=0.2, rng=0)[2]
    with pytest.warns(ucreg.InferenceWarning, match="wrong-answers"):
        model_of(frame, pairs).tabulate("mean", "region", error_rate=0, noise=0)
    measured = model_of(frame, 600, known=frame.y[::3])
    assert len(measured.tabulate(["gini", "poverty_rate"], line=400)) == 2
    with pytest.warns(ucreg.InferenceWarning, match="zero and means nothing"):
        measured.tabulate("poverty_rate", line=frame.y[::3].min())


@pytest.mark.parametrize("level", [0.1, 0.5])
def test_a_domain_s_quantile_is_that_of_the_linear_programme(frame, level):
    inputs = model_of(frame, 600, weights="w")._inputs
    equation = read_domains(inputs, "region", None).quantile(level)
    totals = np.random.default_rng(0).lognormal(size=(4, 200)) * equation.weights
    assert_allclose(
        equation.solve(totals).coef, Quantile.solve(equation, totals).coef, rtol=1e-6
    )
