import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_index_equal, assert_series_equal

import ucreg
from ucreg import DroppedDataWarning, InputError, UncoupledOLS

from ...simulate import people, point

N = 120
DATA, TARGET, PAIRS = ucreg.uncouple(people(N), "y", 500, rng=0)
DATA["age"] = np.random.default_rng(1).integers(18, 70, N)
DATA["g"] = np.random.default_rng(2).choice(["a", "b", "c"], N).astype(object)
DATA["k"], DATA["b"] = DATA["age"] % 3, DATA["x3"] > 0
DATA["c"] = pd.Categorical(np.where(DATA["x2"] > 0, "up", "down"), ["up", "down"])
FORMULA = "y ~ center(x1) * g + bs(age, df=4) + C(k) + b + c"
EXOG = DATA[["x1", "x2"]].assign(const=1.0)


def fit(formula=FORMULA, data=DATA):
    return point(UncoupledOLS.from_formula(formula, data, TARGET, PAIRS))


@pytest.fixture(scope="module")
def results():
    return fit()


@pytest.fixture(scope="module")
def expected(results):
    return smf.ols(FORMULA, DATA.assign(y=0.0)).exog @ results.params.to_numpy()


def test_own_rows(results, expected):
    assert_allclose(results.fittedvalues, expected)
    assert_allclose(results.predict(DATA), expected)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 7, 7, 7]),
        pd.Index([3, 0, 2, 1]),
        pd.Index(["z", None, "a", "z"]),
        pd.MultiIndex.from_arrays([[1, 1, 0, 0], list("aabb")]),
    ],
)
def test_rows_are_aligned_by_position(results, expected, index):
    found = results.predict(DATA.iloc[[9, 2, 9, 50]].set_axis(index))
    assert_index_equal(found.index, index)
    assert_allclose(found, expected[[9, 2, 9, 50]])


@pytest.mark.parametrize("column", ["x1", "g", "age", "k", "b", "c"])
@pytest.mark.parametrize("rows", [[1], [0, 1, 2]])
def test_a_row_with_a_gap_gets_nan(results, expected, column, rows):
    new, gap = DATA[:3].set_axis([5, 5, 5]), np.isin(range(3), rows)
    found = results.predict(new.assign(**{column: new[column].mask(gap)}))
    assert_allclose(found, np.where(gap, np.nan, expected[:3]))


def test_fitted_values_keep_dropped_rows():
    data = DATA.assign(x1=DATA["x1"].mask(DATA.index == 4))[::-1]
    with pytest.warns(DroppedDataWarning):
        results = fit(data=data)
    assert list(data.index[results.fittedvalues.isna()]) == [4]
    assert_series_equal(results.fittedvalues, results.predict(data))


@pytest.mark.parametrize(
    ("new", "rows"),
    [
        (DATA[:3].to_dict("list"), [0, 1, 2]),
        (DATA[:3].to_dict("series"), [0, 1, 2]),
        (DATA[:3].to_dict("records"), [0, 1, 2]),
        (DATA.iloc[4].to_dict(), [4]),
        (DATA.iloc[4], [4]),
        (DATA[4:5], [4]),
        (DATA[:0], []),
        (DATA[:3].iloc[:, ::-1].assign(extra="text"), [0, 1, 2]),
        (DATA[:3].convert_dtypes(), [0, 1, 2]),
        (DATA[:3].astype(object), [0, 1, 2]),
        (
            DATA[:3].astype({"k": float, "b": int, "age": "int8", "c": str}),
            [0, 1, 2],
        ),
        (DATA[:3].astype({"k": "category", "g": "category"}), [0, 1, 2]),
        (DATA.assign(c=DATA["c"].cat.set_categories(["down", "x", "up"])), range(N)),
        (DATA[DATA["g"] == "c"], np.flatnonzero(DATA["g"] == "c")),
    ],
)
def test_forms_of_new_rows(results, expected, new, rows):
    assert_allclose(results.predict(new), expected[list(rows)])


def test_a_series_is_the_column_of_a_model_with_one():
    results = fit("y ~ x1")
    assert_series_equal(results.predict(DATA["x1"]), results.fittedvalues)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("g", "z", "'g'.*'z'.*'a', 'b', 'c'"),
        ("g", "A", "'g'.*'A'"),
        ("c", "flat", "'c'.*'flat'"),
        ("k", 7, r"'C\(k\)'.*value 7"),
        ("k", 1.5, r"'C\(k\)'.*value 1.5"),
        ("b", 2, "'b'.*found 2"),
        ("b", "False", "'b'.*'False'"),
        ("age", 99, "age = 99.*outside"),
        ("age", 3, "age = 3.*outside"),
        ("x1", "1,5", "'x1' must hold numbers.*'1,5'"),
        ("x1", np.inf, "x1 = inf"),
    ],
)
def test_a_value_that_cannot_be_predicted_is_named(results, column, value, message):
    with pytest.raises(InputError, match=message):
        results.predict(DATA[:2].assign(**{column: value}))


@pytest.mark.parametrize("inner", ["np.log(age)", "center(age)", "age / 10"])
def test_only_values_outside_a_spline_of_a_function_are_named(inner):
    with pytest.raises(InputError, match="age = 99.*outside"):
        fit(f"y ~ bs({inner}, df=4)").predict({"age": [30, 99, 40]})


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (DATA.rename(columns={"age": "Age"}), "no column 'age'.*'Age'"),
        (DATA.to_numpy(), "exog must be a DataFrame"),
        ({"x1": [1, 2], "age": [1]}, "exog cannot be read as a table"),
    ],
)
def test_bad_tables(results, new, message):
    with pytest.raises(InputError, match=message):
        results.predict(new)


@pytest.mark.parametrize("given", [EXOG, EXOG.to_numpy()])
@pytest.mark.parametrize(
    ("new", "rows"),
    [
        (EXOG[["const", "x2", "x1"]][:2], [0, 1]),
        (EXOG[:2].to_dict("records"), [0, 1]),
        (EXOG.iloc[1][::-1], [1]),
        (EXOG.iloc[1].to_dict(), [1]),
        (EXOG.to_numpy()[:2], [0, 1]),
        (EXOG.to_numpy()[1], [1]),
        (EXOG.to_numpy()[1].tolist(), [1]),
    ],
)
def test_array_models_match_by_name_or_else_by_position(given, new, rows):
    results = point(UncoupledOLS(TARGET, given, PAIRS))
    assert_allclose(results.predict(new), EXOG.to_numpy()[rows] @ results.params.values)


def test_records_are_matched_by_name():
    results = point(UncoupledOLS(TARGET, EXOG, PAIRS))
    records = EXOG[["x2", "const", "x1"]].to_dict("records")
    assert_allclose(results.predict(records), results.fittedvalues)


def test_array_models_refuse_other_columns():
    results = point(UncoupledOLS(TARGET, EXOG, PAIRS))
    with pytest.raises(InputError, match="2 columns, but the model has 3"):
        results.predict(np.ones((4, 2)))
    with pytest.raises(InputError, match="no column 'const'"):
        results.predict(EXOG.rename(columns={"const": "one"}))
    assert list(results.predict([[np.nan, 0, 1], [0, 0, 1]]).isna()) == [True, False]
