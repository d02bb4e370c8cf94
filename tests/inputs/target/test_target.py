from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal
from scipy import special, stats

import ucreg
from ucreg import DroppedDataWarning, InputError, UncoupledOLS

from ...simulate import all_pairs, linked, people, point

N = 120
DATA, TARGET, PAIRS = ucreg.uncouple(people(N, shape="lognormal"), "y", 500, rng=0)
WHOLE = (10 * TARGET).round() + 1


def fit(target, left="y", pairs=PAIRS, data=DATA, **options):
    formula = f"{left} ~ x1 + x2 + x3"
    return point(UncoupledOLS.from_formula(formula, data, target, pairs, **options))


@pytest.mark.parametrize(
    "target",
    [
        WHOLE.tolist(),
        tuple(WHOLE),
        WHOLE.to_numpy(),
        WHOLE.to_numpy()[:, None],
        [[value] for value in WHOLE],
        WHOLE.to_frame(),
        pd.Index(WHOLE),
        WHOLE.convert_dtypes().array,
        WHOLE.sort_values(),
        WHOLE.set_axis([7] * N),
        WHOLE.set_axis(pd.date_range("2020-01-01", periods=N)),
        WHOLE.set_axis(pd.MultiIndex.from_product([range(N // 2), range(2)])),
        WHOLE.set_axis([f"p{i}" for i in range(N)]),
        WHOLE.rename(2019),
        WHOLE.rename("2019"),
        pd.concat([WHOLE] * 3),
        WHOLE.map(Decimal),
        *(
            WHOLE.astype(dtype)
            for dtype in ("int8", "uint8", "float32", "Int64", "double[pyarrow]")
        ),
        WHOLE.astype(object),
        WHOLE.astype("category"),
    ],
)
def test_any_container_order_index_or_dtype(target):
    results = fit(target)
    assert_series_equal(results.params, fit(WHOLE).params)
    assert results.n_target == len(target)


@ucreg.confirm("repeated-values")
@pytest.mark.parametrize("top", [10, 100])
@pytest.mark.parametrize(
    "rearrange",
    [
        lambda s: s.sample(frac=0.1, random_state=0),
        lambda s: s.sample(frac=0.1, random_state=0).sort_index(),
        lambda s: s[:200].sample(1000, replace=True, random_state=0),
        lambda s: pd.concat([s[:100]] * 4),
        lambda s: pd.concat([s[:100]] * 4).sample(frac=1, random_state=0),
        lambda s: s[500:700].repeat(3),
        lambda s: s[:400].set_axis(np.arange(400) // 4 + 1001),
    ],
)
def test_even_scores_on_a_rearranged_index_raise_no_alarm(top, rearrange):
    scores = pd.Series(np.random.default_rng(0).integers(top, size=2000), name="score")
    target = rearrange(scores)
    assert_series_equal(fit(target).params, fit(target.to_numpy()).params)


@pytest.mark.parametrize(
    "target",
    [
        [*WHOLE, None, np.nan],
        [pd.NA, *WHOLE, pd.NA],
        pd.array([*WHOLE, None, None], dtype="Int64"),
        np.ma.masked_equal([*WHOLE, -9, -9], -9),
    ],
)
def test_missing_values_are_dropped_and_counted(target):
    with pytest.warns(DroppedDataWarning, match="2 target values"):
        results = fit(target)
    assert_series_equal(results.params, fit(WHOLE).params)
    assert results.n_target == N
    assert "2 target values (missing)" in results.summary().as_text()
    with pytest.raises(InputError, match="no missing value"):
        fit(target, missing="raise")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ([1, 2, np.inf], "finite numbers; found inf"),
        ([1, 2, -np.inf], "finite numbers; found -inf"),
        (["1", "2", "3"], "must hold numbers.*'1'"),
        ([1, "2", "refused"], "must hold numbers; found 'refused'"),
        (pd.Categorical(["low", "high"], ordered=True), "must hold numbers"),
        (pd.date_range("2020-01-01", periods=3), "must hold numbers"),
        (pd.to_timedelta([1, 2], unit="D"), "must hold numbers"),
        (np.array([1j, 2]), "must hold numbers"),
        ([3, 3, 3], "constant at 3"),
        ([3], "at least two"),
        ([], "at least two"),
        ([np.nan, np.nan, 1], "at least two"),
        (3.0, "Series, array or list"),
        ({0.1: 3, 0.9: 7}, "Series, array or list"),
        ("y", "got 'y'"),
        (DATA, "one column; it has 'x1'"),
        (np.ones((3, 2, 2)), "Series, array or list"),
    ],
)
def test_unusable_targets(target, message):
    with pytest.raises(InputError, match=f"target.*{message}"):
        fit(target)


@pytest.mark.parametrize(
    ("left", "function"),
    [
        ("np.log(y)", np.log),
        ("np.log(Q('net pay') + 1)", np.log1p),
        ("I(y / 1000)", lambda y: y / 1000),
        ("I(-1 / y)", lambda y: -1 / y),
        ("I(y ** np.pi)", lambda y: y**np.pi),
        ("special.boxcox(y, 0.5)", lambda y: special.boxcox(y, 0.5)),
        ("np.log(y.astype(float))", np.log),
        ("np.log(x)", np.log),
        ("np.log(fit)", np.log),
    ],
)
def test_the_left_side_transforms_the_target(left, function):
    results = fit(TARGET, left)
    assert_series_equal(results.params, fit(function(TARGET)).params)
    assert results.model.endog_names == left


@pytest.mark.parametrize(
    ("left", "message"),
    [
        ("I(-y)", "not increasing"),
        ("I((y - 1) ** 2)", "not increasing"),
        ("np.minimum(y, 2)", "not increasing"),
        ("I(y > 1)", "not increasing"),
        ("np.log(y - 1)", "undefined"),
        ("np.sqrt(y - 1)", "undefined"),
        ("center(y)", "stateful"),
        ("standardize(y)", "stateful"),
        ("I(y / y.mean())", "stateful"),
        ("y.rank()", "stateful"),
        ("stats.zscore(y)", "stateful"),
        ("I(y / x9)", "'x9'"),
        ("y + x1", "in one term"),
        ("y - 1", r"inside I\(\)"),
        ("-y", "left side|cannot read"),
        ("y / 1000", "left side|cannot read"),
        ("log(y)", "'log'"),
        ("C(y)", "one number for each"),
        ("y.mean()", "one number for each"),
    ],
)
def test_a_bad_left_side_says_why(left, message):
    with pytest.raises(InputError, match=message):
        fit(TARGET, left, eval_env={"stats": stats})


def test_a_table_of_counts_is_not_taken_for_a_sample_silently():
    table = WHOLE.value_counts()
    with pytest.raises(ucreg.AmbiguousInputError, match="value_counts"):
        fit(table)
    advised = ucreg.Marginal.from_sample(table.index, weights=table)
    assert_series_equal(fit(advised).params, fit(WHOLE).params)


def ratings(n, levels):
    frame = people(n)
    return frame.assign(y=pd.qcut(frame["y"], levels, labels=False).astype(float))


@pytest.mark.parametrize("levels", [2, 3, 5])
def test_equal_values_are_exact_through_mid_ranks(levels):
    frame = ratings(300, levels)
    results = fit(frame["y"], pairs=all_pairs(frame["y"]), data=frame)
    # Among n rows, a row meets n - 1 others but has its rank among n.
    assert_allclose(results.params[1:] * 299 / 300, linked(frame)[1:], rtol=1e-6)


def test_a_boolean_target_is_zero_and_one():
    assert_series_equal(fit(TARGET > 1).params, fit(1.0 * (TARGET > 1)).params)


def test_ties_that_the_target_implies_but_pairs_lack_are_a_finding():
    data, target, pairs = ucreg.uncouple(ratings(N, 3), "y", 500, rng=0)

    def message(pairs):
        findings = fit(target, pairs=pairs, data=data).diagnostics.findings
        return "".join(f.message for f in findings if f.code == "unreported-ties")

    assert message(pairs) == ""
    assert "only 0% are marked" in message(pairs[~pairs["tie"]])
    assert "dropped, or broken at random?" in message(pairs.drop(columns="tie"))
