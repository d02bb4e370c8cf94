"""Formulas give what pandas and patsy give on the caller's own frame."""

import pickle

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ucreg
from ucreg import AmbiguousInputError, InputError, InputWarning
from ucreg._inputs.design.right_side import RightSide

from ...simulate import people, point

N = 90
RNG = np.random.default_rng(0)
STAGES = ["low", "middle", "high"]
PLAIN = pd.DataFrame(
    {
        "x": RNG.choice([2.0, 2.3, 2.7, 3.3, 3.7, 0.1], N),
        "k": RNG.integers(1, 12, N),
        "b": RNG.random(N) < 0.5,
        "g": pd.Series(RNG.choice(list("abc"), N), dtype=object),
        "stage": pd.Categorical(RNG.choice(STAGES, N), STAGES, ordered=True),
    }
)
SCOPE = {"np": np, "pd": pd, "table": np.arange(12.0) ** 0.5, "limit": np.float64(2.3)}
TERMS = [
    *["x", "I(x >= 2.3)", "I(x == 2.7)", "I(x >= limit)", "np.floor(x * 10)", "C(x)"],
    *["x.isin([2.3, 3.3])", "pd.cut(x, [0, 2.3, 4])", "np.log(x)", "center(x)"],
    *["k", "I(k & 1)", "I(k | 4)", "I(k ^ 1)", "I(k // 3)", "C(k % 3)", "table[k]"],
    *["k.astype(str).str.len()", "np.right_shift(k, 1)", "I(k * x > 9.2)", "bs(k, 4)"],
    *["b", "I(~b)", "I(b & (k > 4))", "I(b * k)", "g", "I(g == 'a')", "C(g, Sum)"],
    *["stage", "stage.cat.codes", "I(stage > 'low')", "I(stage.cat.codes ** 2)"],
]


def design(formula, data, keep=None, **scope):
    keep = np.ones(len(data), dtype=bool) if keep is None else keep
    return RightSide.of(formula, data, SCOPE | scope, None).build(keep)


def patsys(formula, data):
    environment = patsy.EvalEnvironment([SCOPE])
    return patsy.dmatrix(formula, data, environment, return_type="dataframe")


def gapped(*empty_at):
    levels = list(STAGES)
    for j in empty_at:
        levels.insert(j, f"empty{j}")
    return PLAIN.assign(stage=PLAIN["stage"].cat.set_categories(levels))


@settings(max_examples=40)
@given(
    terms=st.lists(st.sampled_from(TERMS), min_size=1, max_size=3, unique=True),
    cross=st.booleans(),
    floats=st.sampled_from(["float32", "float64"]),
    integers=st.sampled_from(["int8", "uint8", "int32", "int64", "uint64"]),
    empty_at=st.sets(st.integers(1, 3)),
    storage=st.sampled_from([None, "numpy_nullable", "pyarrow"]),
)
def test_mixed_dtypes_give_patsys_columns(
    terms, cross, floats, integers, empty_at, storage
):
    formula = " + ".join([*terms, ":".join(terms[:2])] if cross else terms)
    frame = gapped(*sorted(empty_at)).astype({"x": floats, "k": integers})
    expected = patsys(formula, frame)
    expected = expected.loc[:, ~expected.columns.str.contains("empty")]
    if storage:
        frame = frame.convert_dtypes(dtype_backend=storage).assign(stage=frame["stage"])
    found, matrix = design(formula, frame)
    assert found.names == list(expected)
    assert_allclose(matrix, expected, rtol=1e-6, atol=1e-6)
    again = pickle.loads(pickle.dumps(found))
    assert_allclose(again.transform(frame[7:9])[0], expected[7:9], rtol=1e-6, atol=1e-6)


def cube(k):
    return k * k * k / 2


BIG = [10**9 * int(k) + int(k) ** 2 for k in PLAIN["k"]]


@pytest.mark.parametrize(
    ("term", "exact"),
    [
        ("I(k ** 3)", lambda k: k**3),
        ("I(k ** -1)", lambda k: 1 / k),
        ("np.log(k * k * k)", lambda k: 3 * np.log(k)),
        ("I((k & 1) * k ** 3)", lambda k: (k & 1) * k**3),
        ("I((k | 1) ** 3)", lambda k: (k | 1) ** 3),
        ("I(np.where(k > 0, k, 0) ** 3)", lambda k: k**3),
        ("np.power(k, 3)", lambda k: k**3),
        ("k.pow(other=3)", lambda k: k**3),
        ("np.prod([k, k, k], axis=0)", lambda k: k**3),
        ("cube(k)", lambda k: k**3 / 2),
        ("I(k ** 3 > 2e29)", lambda k: k**3 > 2e29),
        ("I(k * 10**8 % 7)", lambda k: k * 10**8 % 7),
        ("I((k * 10**8 + k) % 7)", lambda k: (k * 10**8 + k) % 7),
        ("k.map(digits)", lambda k: len(str(k))),
    ],
)
def test_integers_give_what_pythons_own_would(term, exact):
    scope = {"cube": cube, "digits": lambda k: len(str(k))}
    matrix = design(term, PLAIN.assign(k=BIG), **scope)[1]
    assert_allclose(matrix[:, 1], [float(exact(k)) for k in BIG], rtol=1e-12)


def test_new_rows_do_not_overflow_where_the_fitted_ones_did_not():
    found = design("I(k ** 3) + I(k & 1)", PLAIN)[0]
    assert_allclose(found.transform({"k": [10**9 + 1]})[0], [[1, (1e9 + 1) ** 3, 1]])


def test_small_codes_and_narrow_floats_do_not_overflow():
    data = PLAIN.assign(year=np.float32(2000 + PLAIN["k"]))
    matrix = design("I(stage.cat.codes ** 9) + I(year ** 3)", data)[1]
    assert_array_equal(matrix[:, 1], PLAIN["stage"].cat.codes.astype(int) ** 9)
    assert_array_equal(matrix[:, 2], (2000 + PLAIN["k"]) ** 3)


@pytest.mark.parametrize("fitted", ["float32", "float64"])
@pytest.mark.parametrize("new", ["float32", "float64"])
def test_a_threshold_holds_for_new_rows_of_either_width(fitted, new):
    found = design("I(x >= 2.3)", PLAIN.astype({"x": fitted}))[0]
    matrix = found.transform(PLAIN.astype({"x": new}))[0]
    assert_array_equal(matrix[:, 1], PLAIN["x"] >= 2.3)


def test_times_keep_their_unit():
    days = pd.Series(PLAIN["k"].to_numpy().astype("datetime64[D]").astype("M8[s]"))
    found, matrix = design("t.astype('int64')", PLAIN.assign(t=days))
    assert_array_equal(matrix[:, 1], PLAIN["k"] * 86400)
    assert_array_equal(found.transform({"t": days.dt.as_unit("ns")})[0], matrix)


@pytest.mark.parametrize(
    ("coding", "same"),
    [
        ("Treatment(1)", "Treatment('low')"),
        ("Treatment(-2)", "Treatment('high')"),
        ("Treatment", "Treatment('low')"),
        ("Sum(2)", "Sum('middle')"),
        ("Poly([0, 1, 2, 7, 8])", "Poly([1, 2, 7])"),
        ("[[9], [1], [2], [4], [9]]", "[[1], [2], [4]]"),
    ],
)
def test_positions_in_a_contrast_count_empty_levels(coding, same):
    matrix = design(f"C(stage, {coding})", gapped(0, 4))[1]
    assert_allclose(matrix, patsys(f"C(stage, {same})", PLAIN))


def test_positions_count_text_levels_whose_rows_were_dropped():
    data = PLAIN.assign(g=PLAIN["g"].mask(PLAIN.index < 3, "Z"))
    expected = patsys("C(g, Treatment(2))", data)[3:]
    found, matrix = design("C(g, Treatment(2))", data, PLAIN.index >= 3)
    assert_array_equal(matrix, expected[found.names])


def test_an_empty_level_is_neither_a_reference_nor_predicted():
    with pytest.raises(InputError, match="reference level.*'empty1'.*no usable row"):
        design("C(stage, Treatment(1))", gapped(1))
    with pytest.raises(InputError, match="the fit saw.*found 'empty1'"):
        design("C(stage, Sum)", gapped(1))[0].transform({"stage": "empty1"})


def labelled(values, labels):
    return PLAIN.assign(v=pd.Categorical(values).rename_categories(labels))


@pytest.mark.parametrize("labels", [{40: "40 or over"}, {0: "none", 40: "Refused"}])
@pytest.mark.parametrize("term", ["v", "v:x", "np.log(v)"])
def test_a_stata_number_with_labelled_values_is_refused(labels, term, tmp_path):
    PLAIN[["x"]].assign(v=np.arange(N) % 41).to_stata(
        tmp_path / "v.dta", value_labels={"v": labels}
    )
    data = pd.read_stata(tmp_path / "v.dta")
    with pytest.raises(InputError, match=f"{labels[40]}"):
        design(term, data)
    assert len(design("C(v)", data)[0].names) == 41


@pytest.mark.parametrize(
    "values", [PLAIN["k"], [str(k % 30 + 1) for k in range(N)]], ids=["few", "text"]
)
def test_what_may_be_such_a_number_gets_a_warning(values):
    with pytest.raises(AmbiguousInputError, match="'Refused'"):
        design("v", labelled(values, {1: "Refused", "1": "Refused"}))


def test_a_scale_that_is_mostly_labelled_is_a_factor():
    data = labelled(PLAIN["k"] % 3, {0: "never", 2: "often"})
    assert design("v", data)[0].names == ["Intercept", "v[T.1]", "v[T.often]"]


def test_margins_hold_other_variables_in_their_own_dtypes():
    rows, target, pairs = ucreg.uncouple(people(N), "y", 400, rng=0)
    data = PLAIN.astype({"x": "float32"}).assign(z=np.float32(rows["x1"]))
    formula = "I(z ** 2) + I(z * (x >= 2.3)) + I(Q(name) * (k & 1))"
    model = ucreg.UncoupledOLS.from_formula(
        formula, data, target, pairs, eval_env={"name": "z"}
    )
    _, a, b, c = point(model).params
    slopes = 2 * a * rows["x1"] + b * (PLAIN["x"] >= 2.3) + c * (PLAIN["k"] % 2)
    with pytest.warns(InputWarning, match="left out"):
        found = point(model).get_margeff().margeff
    assert_allclose(found, [slopes.mean()], rtol=1e-5)


def test_a_saved_fit_reads_dtypes_as_it_did(tmp_path):
    _, target, pairs = ucreg.uncouple(people(N), "y", 400, rng=0)
    data = gapped(1).astype({"x": "float32"})
    formula = "I(x >= limit) + I(x >= 3.3) + I(k & 1) + stage.cat.codes"
    fit = point(
        ucreg.UncoupledOLS.from_formula(formula, data, target, pairs, eval_env=SCOPE)
    )
    fit.save(tmp_path / "fit")
    expected = patsys(formula, data) @ fit.params
    assert_allclose(ucreg.load(tmp_path / "fit").predict(data), expected)
