import re

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

import ucreg
from ucreg import InputError, UncoupledOLS

from ...simulate import people, point

N = 120
DATA, TARGET, PAIRS = ucreg.uncouple(people(N), "y", 500, rng=0)
DATA["age"] = np.random.default_rng(1).integers(18, 70, N)
DATA["g"] = np.random.default_rng(2).choice(["a", "b", "c"], N).astype(object)
DATA["k"] = DATA["age"] % 4
SCOPE = {
    "np": np,
    "pd": pd,
    "cut": 40,
    "knots": [30, 50],
    "order": ["c", "a", "b"],
    "score": {"a": 1.0, "b": 4.0, "c": 2.0},
    "lookup": pd.Series({"a": 1.0, "b": 4.0, "c": 2.0}),
    "ragged": [[1], [2, 3]],
    "double": lambda x: 2 * x,
}


def fit(formula, data=DATA, target=TARGET, **scope):
    return point(
        UncoupledOLS.from_formula(formula, data, target, PAIRS, eval_env=SCOPE | scope)
    )


@pytest.mark.parametrize(
    "right",
    [
        "1",
        "x1 + x2 - 1",
        "0 + g + x1",
        "x1 * g + x2:x3",
        "(x1 + x2 + x3) ** 2",
        "g / x1",
        "C(k) + k:x1",
        "C(age // 20)",
        "C(g, Sum) + C(k, Poly)",
        "C(g, Treatment(reference='b'))",
        "C(g, levels=order)",
        "C(g, [[1, 0], [0, 1], [-1, -2]])",
        "bs(age, knots=knots, degree=2)",
        "cr(age, df=3, constraints='center')",
        "center(np.log(age)) + standardize(x1)",
        "I(age > cut) + np.maximum(age - cut, 0)",
        "I(np.log(age) * cut + 1)",
        "np.power(np.abs(x1) + cut + 1, 2)",
        "I(age * ragged[1][0] / np.pi)",
        "double(x1) + abs(x2)",
        "g.map(score)",
        "g.map(lookup)",
        "g.isin(order[:1])",
        "I(g == 'a') + np.where(x1 > 0, 'up', 'down')",
        "pd.cut(age, [0, 30, 50, 99])",
        "np.column_stack([x1, x2])",
        "x1 +\n x2",
    ],
)
def test_the_design_is_patsys(right):
    matrix = patsy.dmatrix(right, DATA, patsy.EvalEnvironment([SCOPE]))
    expected = point(UncoupledOLS(TARGET, np.asarray(matrix), PAIRS))
    found = fit(f"y ~ {right}")
    assert list(found.params.index) == matrix.design_info.column_names
    assert_allclose(found.params, expected.params, atol=1e-9)
    assert_allclose(found.predict(DATA[5:8]), expected.fittedvalues[5:8], atol=1e-9)


@pytest.mark.parametrize("formula", ["x1 + x2", "~ x1 + x2", "anything ~ x1 + x2"])
def test_the_left_side_is_optional(formula):
    assert_series_equal(fit(formula).params, fit("y ~ x1 + x2").params)


def test_names_come_from_the_calling_frame_or_one_above():
    def wrapper(formula):
        return UncoupledOLS.from_formula(formula, DATA, TARGET, PAIRS, eval_env=1)

    limit = 40
    formula, expected = "y ~ I(age > limit)", fit(f"y ~ I(age > {limit})").params
    direct = UncoupledOLS.from_formula(formula, DATA, TARGET, PAIRS)
    assert_allclose(point(direct).params, expected)
    assert_allclose(point(wrapper(formula)).params, expected)


def test_a_bad_eval_env():
    with pytest.raises(InputError, match="eval_env"):
        UncoupledOLS.from_formula("y ~ x1", DATA, TARGET, PAIRS, eval_env="here")


def test_columns_and_patsy_come_before_the_callers_variables():
    formula = "y ~ C(g) + center(x1)"
    assert_series_equal(fit(formula, x1=3, C=1.0, center=5).params, fit(formula).params)


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_later_changes_to_a_constant_do_not_reach_predictions(kind):
    score, knots = kind(SCOPE["score"]), [30, 50]
    results = fit("y ~ g.map(score) + I(age > knots[0])", score=score, knots=knots)
    score["a"], knots[0] = 99.0, 60
    assert_allclose(results.predict(DATA), results.fittedvalues)


@pytest.mark.parametrize("term", ["z", "np.exp(z)", "I(x1 * z)"])
@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_rows_from_outside_the_data_are_refused(term, kind):
    with pytest.raises(InputError, match="'z' is a variable.*Add it to data"):
        fit(f"y ~ {term}", z=kind(DATA["x2"]))


@pytest.mark.parametrize(
    "name", ["years of school", "educ.years", "2nd", "class", "a-b"]
)
def test_odd_names_work_in_q(name):
    data = DATA.rename(columns={"x1": name})
    assert_allclose(fit(f"y ~ Q('{name}')", data).params, fit("y ~ x1").params)


@pytest.mark.parametrize("term", ["Age", "np.log(agee)", "Q('age ')"])
def test_a_misspelt_name_is_shown_beside_the_columns(term):
    with pytest.raises(InputError, match="It has .*'age'"):
        fit(f"y ~ {term}")


@pytest.mark.parametrize("term", ["type", "C(type)", "x1:id", "cut", "double", "scale"])
def test_a_builtin_or_constant_is_no_column(term):
    with pytest.raises(InputError, match="data has no column"):
        fit(f"y ~ {term}")


def test_a_column_called_c():
    data = DATA.rename(columns={"x1": "C"})
    assert_allclose(fit("y ~ C", data).params, fit("y ~ x1").params)
    assert_series_equal(fit("y ~ C(k)", data).params, fit("y ~ C(k)").params)
    with pytest.raises(InputError, match="not callable"):
        fit("y ~ C + C(k)", data)


@pytest.mark.parametrize(
    "term",
    [
        "I(x1 - x1.mean())",
        "I(x1 / np.std(x1))",
        "I(age / age.max())",
        "I(x1 > x1.median())",
        "x1.rank()",
        "np.cumsum(x1)",
        "pd.qcut(x1, 3)",
        "pd.qcut(x1, 3, labels=False)",
        "x1.groupby(g).transform('mean')",
    ],
)
def test_predict_refuses_terms_of_the_whole_column(term):
    results = fit(f"y ~ x2 + {term}")
    with pytest.raises(InputError, match=r"whole column.*center\(x\)"):
        results.predict(DATA[:3])


def test_a_term_of_the_whole_column_fits_rightly():
    results = fit("y ~ I(x1 - x1.mean())")
    assert_allclose(results.fittedvalues, fit("y ~ center(x1)").fittedvalues)


def test_the_target_is_never_read_from_the_data_or_the_scope():
    found = fit("y ~ x1", DATA.assign(y=np.nan), y=np.arange(N))
    assert_series_equal(found.params, fit("y ~ x1").params)


@pytest.mark.parametrize(
    "formula", ["y ~ x1 + y", "np.exp(y) ~ x1:y", "y ~ I(Q('y')**2)", "x1 + y"]
)
def test_the_target_is_no_feature(formula):
    with pytest.raises(InputError, match="'y' names the target"):
        fit(formula, DATA.assign(y=DATA["x2"]))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (None, "must be a string"),
        ("", "must be a string"),
        ("y ~ age.map(lambda v: v)", "Lambda"),
        ("y ~", "cannot read"),
        ("y ~ 0", "no term"),
        ("y ~ x1 +", "cannot read"),
        ("y ~ (x1", "cannot read"),
        ("y ~ x1 x2", "cannot read"),
        ("y ~ x1, x2", "121 columns"),
        ("y ~ .", "cannot read"),
        ("y ~ x1 ~ x2", "cannot read"),
        ("y ~ log(age)", "'log' is not defined"),
        ("y ~ np.logg(age)", "np.logg"),
        ("y ~ I(age^2)", re.escape("I(x**2)")),
        ("y ~ np.log(g)", re.escape("np.log(g)")),
        ("y ~ I(cut)", "one value for each row"),
        ("y ~ x1[:5]", "one value for each row"),
        ("y ~ C(g, Treatment('z'))", "'z'"),
        ("y ~ C(g, levels=['a', 'b'])", "'c'"),
        ("y ~ C(g, [[1, 0], [0, 1]])", "Cannot evaluate"),
        ("y ~ bs(age, df=4, lower_bound=30)", "bs.age"),
        ("y ~ pd.cut(age, [20, 40, 99])", "have a level.*found 19"),
        ("y ~ g.map({'a': 'p', 'b': 'q'})", "have a level.*found 'c'"),
        ("y ~ C(g.map({'a': 1, 'b': 2}))", "have a level.*found 'c'"),
        ("y ~ C(age):g:x1", "columns for 120 rows"),
    ],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(InputError, match=message):
        fit(formula)


def test_data_must_be_a_frame_with_distinct_names():
    with pytest.raises(InputError, match="data must be a DataFrame"):
        fit("y ~ x1", DATA.to_numpy())
    with pytest.raises(InputError, match="more than one column 'x1'"):
        fit("y ~ x1", DATA.rename(columns={"x2": "x1"}))
