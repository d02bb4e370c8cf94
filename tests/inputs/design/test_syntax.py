"""Formulas in other programs' habits, patsy's corners, and the limits on size."""

import math
import pickle
import re

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

import ucreg
from ucreg import InputError, UncoupledOLS
from ucreg._inputs.design.formula import left_text, parse
from ucreg._inputs.design.right_side import RightSide

from ...simulate import confirmed, people, point

N = 120
DATA, TARGET, PAIRS = ucreg.uncouple(people(N, 0, "lognormal"), "y", 500, rng=0)
DATA["age"] = np.random.default_rng(1).integers(18, 70, N)
DATA["firm"], DATA["b"], DATA["c"] = DATA.index % 7, DATA["x3"] > 0, DATA["x2"] > 0
DATA["odd name"] = DATA["x2"]


def model(formula, data=DATA, **scope):
    return UncoupledOLS.from_formula(formula, data, TARGET, PAIRS, eval_env=scope)


def params(formula, **scope):
    return point(model(formula, **scope)).params


@pytest.mark.parametrize(
    ("right", "shown"),
    [
        ("age + age**2", "I(age**2)"),
        ("(age) ** 3 + x1", "I(age**3)"),
        ("age + age*age", "I(age**2)"),
        ("age + b:age:age", "I(age**2)"),
        ("x1 * np.log(age)**2", "I(np.log(age)**2)"),
    ],
)
def test_a_lost_power_is_shown(right, shown):
    found = confirmed(re.escape(shown), lambda: model(f"y ~ {right}"))
    assert found.exog_names == patsy.dmatrix(right, DATA).design_info.column_names


@pytest.mark.parametrize(
    "right",
    [
        "(x1 + x2)**2 + age**1",
        "(x1 + x2) * (x1 + age)",
        "x1 * b + x1:age",
        "x1 + x2 + x1 - x2 + age + 0 + x2",
        "-1 + x1 + (x2 + 1) + b / age",
        "b | c",
        "I(~b) + np.where(~c, 1, 0)",
        "Q(name) + np.exp(Q(names[0])) + C(Q(names[1]))",
        "I(Q('x' + str(1)) ** 2)",
    ],
)
def test_as_in_patsy_and_in_silence(right):
    scope = {"name": "odd name", "names": ["x1", "firm"], "np": np}
    matrix = patsy.dmatrix(right, DATA, patsy.EvalEnvironment([scope]))
    found = pickle.loads(pickle.dumps(point(model(f"y ~ {right}", **scope))))
    assert list(found.params.index) == matrix.design_info.column_names
    assert_allclose(found.predict(DATA), matrix @ found.params.to_numpy())


@pytest.mark.parametrize(
    ("formula", "left"),
    [("I(~b) + x", ""), ("Q('a~b') ~ I(~b)", "Q('a~b')"), ("~ x", ""), (" y~x", "y")],
)
def test_the_left_side_ends_at_the_formulas_own_tilde(formula, left):
    assert left_text(formula) == left


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x1 | firm", "absorb='firm'"),
        ("y ~ x1 + age | firm + b", "absorb='firm'"),
        ("y ~ b | firm", "absorb='firm'"),
        ("y ~ C(b) | firm | age", "absorb='firm'"),
        ("y ~ x1 + (1 | firm)", "absorb='firm'"),
        ("y ~ (x1 + x2) | firm", "absorb="),
        ("y ~ x1 || firm", "absorb="),
        ("log(y) ~ x1", r"np\.log\("),
        ("ln(y) ~ x1", r"np\.log\("),
        ("y ~ sqrt(age)", r"np\.sqrt\("),
        ("y ~ math.log(age)", r"np\.log"),
        ("y ~ exp(x1)", r"np\.exp"),
        ("y ~ age + age^2", r"I\(x\*\*2\)"),
        ("y ~ I(age^power)", r"I\(x\*\*2\)"),
        ("y ~ Q(name)", "no column 'agee'.*'age'"),
        ("y ~ Q(left)", "'y' names the target"),
    ],
)
def test_another_programs_habit_is_explained(formula, message):
    with pytest.raises(InputError, match=message):
        model(formula, math=math, exp=math.exp, power=2, name="agee", left="y")


def test_eval_env_none_is_the_callers_frame():
    limit = 40
    made = UncoupledOLS.from_formula(
        "I(age > limit)", DATA, TARGET, PAIRS, eval_env=None
    )
    assert_allclose(point(made).params, params(f"I(age > {limit})"))


def test_hundreds_of_plain_terms():
    data = pd.DataFrame(np.random.default_rng(0).random((700, 600))).add_prefix("v")
    right = RightSide.of("y ~ 0 + " + " + ".join(data), data, {}, "y")
    design, matrix = right.build(data, np.ones(700, dtype=bool))
    assert design.names == list(data)
    assert_allclose(matrix, data)


@pytest.mark.parametrize(("sign", "name", "times"), [("+", "x1", 600), ("|", "b", 1)])
def test_hundreds_of_operations(sign, name, times):
    right = RightSide.of(f"I({sign.join([name] * 600)})", DATA, {}, "y")
    assert_allclose(
        right.build(DATA, np.ones(N, dtype=bool))[1][:, 1], times * DATA[name]
    )


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("bs(x1, df=100000)", "5,000 columns"),
        ("cr(x1, many)", "5,000 columns"),
        ("cc(x1, df=4000)", "4,000 columns for only 120 rows"),
        ("bs(x1, knots=np.linspace(-1, 1, many))", "5,000 columns"),
        ("patsy.bs(x1, df=many)", "5,000 columns"),
        ("bs(x1, df=30, degree=30)", "degree is at most 19"),
        ("te(bs(x1, 99), bs(x2, 99), bs(age, 99))", "5,000 columns"),
        ("bs(x1, 99):bs(x2, 99):bs(age, 99)", "5,000 columns"),
        (":".join(f"I(age > {k})" for k in range(20, 60)), "5,000 columns"),
        (":".join(f"v{k}" for k in range(2000)), "100 factors"),
        (f"I({'+'.join(['x1'] * 1500)})", "too long"),
        (f"I({'+'.join(['x1'] * 5000)})", "too long"),
        (f"I({'+'.join(['x1'] * 50000)})", "limit is 100,000"),
    ],
    ids=lambda text: text[:20],
)
def test_too_large_a_term_is_refused(right, message):
    with pytest.raises(InputError, match=message) as caught:
        model(f"y ~ {right}", many=100_000, patsy=patsy)
    assert len(str(caught.value)) < 500


@pytest.mark.parametrize("form", ["{product}", "({total})**20", "({total})**99999999"])
def test_too_many_terms_are_refused_before_they_are_listed(form):
    names = [f"v{j}" for j in range(40)]
    with pytest.raises(InputError, match="5,000 columns"):
        parse(form.format(product="*".join(names), total="+".join(names)))


def test_a_pickled_model_names_the_true_cause():
    kept = DATA[["x1"]]
    for formula, lost in [("age", "age"), ("square(x1)", "square"), ("id", "id")]:
        with pytest.raises(InputError, match=f"'{lost}'.*pickled.*'x1'"):
            RightSide.of(formula, kept, {}, "y", pickled=True)
    assert RightSide.of("np.exp(x1)", kept, {}, "y", pickled=True).variables == ["x1"]
