"""Patsy's corners, and syntax that it would misread in silence."""

import pickle
import re

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

import ucreg
from ucreg import InputError, UncoupledOLS
from ucreg._inputs.design.formula import left_text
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
        ("y ~ x1 | firm", "bitwise.*absorb="),
        ("y ~ x1 + age | firm + b", "bitwise.*absorb="),
        ("y ~ b | firm", "bitwise.*absorb="),
        ("y ~ C(b) | firm | age", "bitwise.*absorb="),
        ("y ~ x1 + (1 | firm)", "bitwise.*absorb="),
        ("y ~ age + age^2", r"I\(x\*\*2\)"),
        ("y ~ I(age^power)", r"I\(x\*\*2\)"),
        ("y ~ Q(name)", "no column 'agee'.*'age'"),
        ("y ~ Q(left)", "'y' names the target"),
    ],
)
def test_what_python_would_misread_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        model(formula, power=2, name="agee", left="y")


def test_eval_env_none_is_the_callers_frame():
    limit = 40
    made = UncoupledOLS.from_formula(
        "I(age > limit)", DATA, TARGET, PAIRS, eval_env=None
    )
    assert_allclose(point(made).params, params(f"I(age > {limit})"))


def test_hundreds_of_plain_terms():
    data = pd.DataFrame(np.random.default_rng(0).random((700, 600))).add_prefix("v")
    right = RightSide.of("y ~ 0 + " + " + ".join(data), data, {}, "y")
    design, matrix = right.build(np.ones(700, dtype=bool))
    assert design.names == list(data)
    assert_allclose(matrix, data)


@pytest.mark.parametrize(("sign", "name", "times"), [("+", "x1", 600), ("|", "b", 1)])
def test_hundreds_of_operations(sign, name, times):
    right = RightSide.of(f"I({sign.join([name] * 600)})", DATA, {}, "y")
    assert_allclose(right.build(np.ones(N, dtype=bool))[1][:, 1], times * DATA[name])


@pytest.mark.parametrize(
    "term", ["bs(x1, df=30, degree=30)", "patsy.bs(x1, 30, None, 25)"]
)
def test_a_spline_that_would_end_the_process_is_refused(term):
    with pytest.raises(InputError, match="degree is at most 19"):
        model(f"y ~ {term}", patsy=patsy)
