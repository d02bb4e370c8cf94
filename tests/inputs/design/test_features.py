from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import ucreg
from ucreg import (
    AmbiguousInputError,
    DroppedDataWarning,
    InputError,
    UncoupledOLS,
)

from ...simulate import FORMULA, people, point, text_of

N = 120
DATA, TARGET, PAIRS = ucreg.uncouple(people(N), "y", 500, rng=0)
DATA["k"] = np.random.default_rng(1).integers(10, 100, N)
DATA["g"] = np.random.default_rng(2).choice(["a", "b", "c"], N).astype(object)
DATA["b"] = DATA["x3"] > 0
GONE = [3, 40]
REST = ~DATA.index.isin(GONE)


def model(formula=FORMULA, data=DATA, pairs=PAIRS, **options):
    return UncoupledOLS.from_formula(formula, data, TARGET, pairs, **options)


def params(*args, **options):
    return point(model(*args, **options)).params


def with_gaps(column, dtype=None):
    values = DATA[column] if dtype is None else DATA[column].astype(dtype)
    return DATA.assign(**{column: values.mask(DATA.index.isin(GONE))})


def cycled(labels):
    return DATA.assign(v=[labels[i % len(labels)] for i in range(N)])


def test_a_missing_value_leaves_the_regression_with_one_warning():
    with pytest.warns(DroppedDataWarning) as caught:
        results = point(model(data=with_gaps("x1")))
    assert len(caught) == 1 and caught[0].filename == __file__
    assert_series_equal(results.params, params(FORMULA, subset=REST))
    assert (results.nobs, results.n_pairs) == (N - 2, len(PAIRS))
    for text in (str(caught[0].message), text_of(results)):
        assert "2 rows (missing values in 'x1')" in text
        assert "ranked" in text


def test_missing_raise_names_the_column_and_rows():
    with pytest.raises(InputError, match="'x1'.*2 rows: 3, 40"):
        model(data=with_gaps("x1"), missing="raise")


def test_unused_columns_may_hold_anything():
    data = DATA.assign(blank=np.nan, huge=np.inf, notes=[[]] * N, text="3,5")
    assert_series_equal(params(data=data, missing="raise"), params())


def test_a_wholly_missing_column_is_named():
    with pytest.raises(InputError, match="0 usable rows.*'x1'"):
        model(data=DATA.assign(x1=np.nan))


@pytest.mark.parametrize(
    "term",
    ["center(x1)", "standardize(x1)", "bs(x1, df=4)", "cr(x1, df=3) - 1", "I(x1 > 0)"],
)
def test_rows_are_dropped_before_transforms(term):
    with pytest.warns(DroppedDataWarning):
        found = params(f"y ~ {term}", with_gaps("x1"))
    assert_series_equal(found, params(f"y ~ {term}", subset=REST))


def test_nan_inside_a_nullable_float_is_missing():
    values = with_gaps("x1")["x1"].to_numpy(copy=True)
    data = DATA.assign(x1=pd.arrays.FloatingArray(values, np.zeros(N, dtype=bool)))
    with pytest.warns(DroppedDataWarning, match="2 rows"):
        found = params("y ~ I(x1 > 0)", data)
    assert_series_equal(found, params("y ~ I(x1 > 0)", subset=REST))


DTYPES = [
    *[("x1", t) for t in ("Float64", "float64[pyarrow]", object, "Sparse[float]")],
    *[("k", t) for t in ("int8", "uint8", "Int8", "UInt16", "int8[pyarrow]", object)],
    *[("k", t) for t in ("float16", "float32")],
    *[("b", t) for t in ("boolean", "bool[pyarrow]", object)],
    *[("g", t) for t in ("string", "string[pyarrow]", "category")],
]
EVERY_KIND = "y ~ x1 + k + I(k**2) + b + g + x2:g"


@pytest.mark.parametrize(("column", "dtype"), DTYPES)
def test_dtypes_fit_like_plain_columns(column, dtype):
    data = DATA.astype({column: dtype})
    assert_series_equal(params(EVERY_KIND, data), params(EVERY_KIND))


@pytest.mark.parametrize(("column", "dtype"), DTYPES)
def test_each_dtypes_missing_value_is_dropped(column, dtype):
    with pytest.warns(DroppedDataWarning, match=f"2 rows .*'{column}'"):
        found = params(EVERY_KIND, with_gaps(column, dtype))
    assert_series_equal(found, params(EVERY_KIND, subset=REST))


def test_a_frame_of_arrow_columns():
    data = DATA.convert_dtypes(dtype_backend="pyarrow")
    assert_series_equal(params(EVERY_KIND, data), params(EVERY_KIND))


@pytest.mark.parametrize("blank", [None, pd.NA, np.nan, pd.NaT])
def test_any_null_in_an_object_column_is_missing(blank):
    values = [blank if i in GONE else v for i, v in enumerate(DATA["x1"])]
    with pytest.warns(DroppedDataWarning):
        found = params(data=DATA.assign(x1=pd.Series(values, dtype=object)))
    assert_series_equal(found, params(FORMULA, subset=REST))


def test_integers_do_not_overflow_when_they_also_name_levels():
    data = DATA.assign(k=DATA["k"] * 10**9)
    formula = "y ~ C(k > 5e10) + I(k**2)"
    assert_series_equal(
        params(formula, data), params(formula, data.astype({"k": float}))
    )


@pytest.mark.parametrize("term", ["g", "C(g)"])
def test_unused_levels_go_and_the_order_stays(term):
    data = DATA.assign(g=pd.Categorical(DATA["g"], ["z", "c", "q", "a", "b"]))
    found = params(f"y ~ {term}", data)
    assert list(found.index) == ["Intercept", f"{term}[T.a]", f"{term}[T.b]"]
    assert_allclose(found, params("y ~ C(g, Treatment('c'))"))


@pytest.mark.parametrize("dtype", [object, "category"])
def test_levels_emptied_by_dropped_rows_go(dtype):
    data = with_gaps("x1")
    data["g"] = data["g"].mask(data["x1"].isna(), "rare").astype(dtype)
    with pytest.warns(DroppedDataWarning):
        found = params("y ~ x1 + g", data)
    assert_series_equal(found, params("y ~ x1 + g", subset=REST))


def test_intervals_are_levels():
    data = DATA.assign(band=pd.cut(DATA["k"], [0, 50, 100, 200]))
    assert_allclose(params("y ~ band", data), params("y ~ I(k > 50)"))


@pytest.mark.parametrize("kind", [int, float, Decimal, Fraction, np.float32])
def test_python_numbers_are_numbers(kind):
    data = DATA.assign(k=pd.Series([kind(k) for k in DATA["k"].tolist()], dtype=object))
    assert_series_equal(params("y ~ k", data), params("y ~ k"))


@pytest.mark.parametrize(
    ("term", "spelling"),
    [("v:x1", "{}"), ("np.log(v)", "{},5"), ("center(v)", "1,2{}"), ("I(v > 2)", "{}")],
)
def test_numbers_as_text_are_refused_in_any_term(term, spelling):
    with pytest.raises(InputError, match="'v'.*reads as numbers"):
        model(f"y ~ {term}", cycled([spelling.format(i) for i in range(10, 40)]))


@pytest.mark.parametrize(
    "spelling",
    ["${}", "{} €", "{}%", " {} ", "1 0{}", "({})", "−{}", "USD {}", "R$ {}", "{} kg"],
)
def test_dressed_numbers_are_refused(spelling):
    with pytest.raises(InputError, match=r"'v'.*numbers.*C\(\)"):
        model("y ~ v", cycled([spelling.format(i) for i in range(10, 40)]))


@pytest.mark.parametrize("others", [["1", "2", "3"], [1.5, 2.5, 3.5]])
def test_a_stray_code_is_shown_first(others):
    with pytest.raises(InputError, match=r"such as '\.a'"):
        model("y ~ v", cycled([*others, ".a"]))


def test_many_categories_that_are_amounts_are_refused():
    amounts = cycled([f"{i},5" for i in range(30)]).astype({"v": "category"})
    with pytest.raises(InputError, match="reads as numbers"):
        model("y ~ v", amounts)
    codes = cycled([f"{i:03}" for i in range(30)]).astype({"v": "category"})
    assert_allclose(params("y ~ v", codes), params("y ~ C(v)", codes))


def test_cells_that_hold_lists_are_refused():
    with pytest.raises(InputError, match=r"'v' must hold.*found \[1\]"):
        model("y ~ C(v)", cycled([[1], [2]]))


def test_a_level_both_as_number_and_as_text_is_pointed_out():
    with pytest.raises(AmbiguousInputError, match=r"\[1, '1'\]"):
        model("y ~ C(v)", cycled([1, "1", 2]))


def test_half_converted_numbers_are_refused():
    data = cycled([f"{i},5" for i in range(30)])
    with pytest.raises(InputError, match="reads as numbers"):
        model("y ~ v.str.replace(',', '.')", data)


DAYS = pd.date_range("2020-01-01", periods=12, freq="17D")


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.tz_localize("UTC"),
        DAYS.date,
        DAYS.to_period("M"),
        DAYS - DAYS[0],
        *(DAYS.strftime(f) for f in ("%Y-%m-%d", "%d.%m.%Y", "%b %d, %Y", "%m:%d")),
    ],
)
def test_dates_are_refused_outside_c(dates):
    with pytest.raises(InputError, match="'v' holds dates"):
        model("y ~ v", cycled(dates))
    assert len(params("y ~ C(v)", cycled(dates))) == len(set(dates))


@pytest.mark.parametrize(
    ("labels", "term"),
    [
        (DAYS, "v.dt.day_of_year"),
        (DAYS, "I((v - pd.Timestamp('2019-12-31')).dt.days)"),
        (DAYS.strftime("%Y-%m-%d"), "pd.to_datetime(v).dt.day_of_year"),
        (DAYS.day_of_year.astype(str), "pd.to_numeric(v)"),
        (DAYS.day_of_year.astype(str), "v.astype(float)"),
    ],
)
def test_a_formula_may_convert_text_and_dates(labels, term):
    expected = params("y ~ v", cycled(DAYS.day_of_year))
    assert_allclose(params(f"y ~ {term}", cycled(labels)), expected)


@pytest.mark.parametrize(
    "labels",
    [
        ["18-24", "25-34", "65+"],
        ["<18", "18 to 64", ">64"],
        ["Q1", "Q2", "Q3"],
        ["2020Q1", "2020Q2", "2021Q1"],
        ["2019-20", "2020-21", "2021-22"],
        ["SEC1", "SEC2", "SEC3"],
        ["1st", "2nd", "3rd"],
        ["1 room", "2 rooms", "3 rooms"],
        ["$0-$10", "$10-$20", "$20+"],
        ["May", "June", "July"],
        [f"V{i:03}" for i in range(25)],
    ],
)
def test_labels_with_digits_are_levels(labels):
    codes = [sorted(labels).index(label) for label in labels]
    assert_allclose(params("y ~ v", cycled(labels)), params("y ~ C(v)", cycled(codes)))


def test_c_makes_levels_of_numeric_text():
    found = params("y ~ C(v)", cycled(["01", "02", "03"]))
    assert_allclose(found, params("y ~ C(v)", cycled([1, 2, 3])))


@pytest.mark.parametrize("term", ["v", "C(v)", "I(v == 'north')"])
@pytest.mark.parametrize(
    "other", ["North", "north ", "\xa0north", "north.", "north\u200b", "\uff4eorth"]
)
def test_lookalike_levels_are_named(term, other):
    with pytest.raises(AmbiguousInputError, match="case or spaces") as caught:
        model(f"y ~ {term}", cycled(["north", other, "south"]))
    assert repr(["north", other]) in str(caught.value)


def test_lookalikes_that_the_formula_merges_pass():
    found = params("y ~ v.str.lower()", cycled(["n", "N", "s"]))
    assert_allclose(found, params("y ~ v", cycled(["n", "n", "s"])))


@pytest.mark.parametrize("blank", ["", " ", "."])
def test_blank_text_is_pointed_out(blank):
    with pytest.raises(AmbiguousInputError, match="'v' has blank text"):
        model("y ~ v", cycled(["n", blank, "s"]))


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("k", np.inf),
        ("k", -np.inf),
        ("np.log(k)", 0),
        ("np.sqrt(k)", -1),
        ("I(1 / k)", 0),
        ("np.exp(k)", 1000),
        ("k:x1", np.inf),
    ],
)
def test_an_infinite_term_is_named_with_its_row(term, value):
    data = DATA.assign(k=DATA["k"].astype(float).mask(DATA.index == 7, value))
    with pytest.raises(InputError) as caught:
        model(f"y ~ x2 + {term}", data)
    assert f"{term!r} is infinite or undefined in 1 row: 7" in str(caught.value)


@pytest.mark.parametrize("term", ["center(k)", "standardize(k)", "bs(k, df=4)"])
def test_inf_inside_a_stateful_transform_is_quoted(term):
    data = DATA.assign(k=DATA["k"].astype(float).mask(DATA.index == 7, np.inf))
    with pytest.raises(InputError, match="given inf"):
        model(f"y ~ {term}", data)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_collinear_columns_are_named_at_any_scale(scale):
    data = DATA.assign(v=scale * (DATA["x1"] - 2 * DATA["x3"]))
    with pytest.raises(InputError, match=r"'v' is a linear function of 'x1', 'x3'\."):
        model(FORMULA + " + v", data)


@pytest.mark.parametrize(("value", "reason"), [(0.1, "'Intercept'"), (0, "zero")])
def test_a_constant_column_is_named(value, reason):
    with pytest.raises(InputError, match=f"'v' is .*{reason}"):
        model("y ~ x1 + v", DATA.assign(v=value))


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_scale_and_a_huge_mean_only_rescale_the_fit(method):
    data = DATA.assign(x1=DATA["x1"] * 1e12, x2=DATA["x2"] * 1e-12, x3=DATA["x3"] + 1e9)
    found, plain = (point(model(data=d), method) for d in (data, DATA))
    assert_allclose(found.params[1:] * [1e12, 1e-12, 1], plain.params[1:], rtol=1e-4)
    assert_allclose(found.fittedvalues, plain.fittedvalues, atol=1e-4)


@pytest.mark.parametrize(
    "term", ["name", "C(number)", "name:x1", "C(name.str.upper())"]
)
def test_an_id_is_refused_as_a_factor_before_any_matrix_is_built(term):
    numbers = np.arange(100_000)
    data = pd.DataFrame({"number": numbers, "x1": 1.0})
    data["name"] = [f"p{i}" for i in numbers]
    with pytest.raises(InputError, match="100,000 levels.*looks like an id"):
        model(f"y ~ {term}", data)


EXOG = DATA[["x1", "x2", "x3"]].assign(const=1.0)[["const", "x1", "x2", "x3"]]


@pytest.mark.parametrize(
    "exog",
    [
        EXOG,
        EXOG.convert_dtypes(),
        EXOG.astype({"x3": bool, "const": "int8"}),
        EXOG.to_dict("list"),
        EXOG.to_numpy(),
        EXOG.to_numpy(dtype=object),
        EXOG.to_numpy().tolist(),
    ],
)
def test_exog_as_given_fits_like_the_formula(exog):
    found = point(UncoupledOLS(TARGET, exog, PAIRS)).params
    assert list(found.index) == list(EXOG)
    assert_allclose(found, params())


def test_masked_exog_is_missing():
    exog = np.ma.array(EXOG.to_numpy(copy=True))
    exog[GONE, 1] = np.ma.masked
    with pytest.warns(DroppedDataWarning, match="2 rows"):
        found = point(UncoupledOLS(TARGET, exog, PAIRS)).params
    assert_allclose(found, params(FORMULA, subset=REST))


@pytest.mark.parametrize(
    ("exog", "message"),
    [
        (DATA, "'g' of exog must hold numbers"),
        (EXOG.assign(x1=np.inf), "'x1' is infinite"),
        (EXOG.assign(x1=1j), "'x1' of exog must hold numbers"),
        (EXOG.assign(x1=DAYS[0]), "'x1' of exog must hold numbers"),
        (EXOG.rename(columns={"x2": "x1"}), "more than one column 'x1'"),
        (EXOG.assign(y=0.5), "names the target"),
        (EXOG[[]], "0 columns"),
        ("y ~ x1", "rows by columns"),
        (None, "exog must be a DataFrame"),
        (np.ones((N, 2, 2)), "rows by columns"),
    ],
)
def test_bad_exog(exog, message):
    with pytest.raises(InputError, match=message):
        UncoupledOLS(TARGET, exog, PAIRS)


@pytest.mark.filterwarnings("ignore::ucreg.DroppedDataWarning")
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.filterwarnings("ignore:The rows are weighted")
def test_the_callers_frames_are_neither_changed_nor_relied_on(gaps):
    data = (with_gaps("x1") if gaps else DATA).assign(w=DATA["k"] / 7)
    data["g"] = pd.Categorical(data["g"], ["a", "b", "c", "unused"])
    given = [data, TARGET.to_frame().copy(), PAIRS.assign(count=2)]
    before = [frame.copy() for frame in given]
    made = UncoupledOLS.from_formula("y ~ x1 + g", *given, weights="w")
    first = point(made, "latent", index_formula="x2")
    fitted = first.fittedvalues
    first.predict(data)
    for frame, original in zip(given, before, strict=True):
        assert_frame_equal(frame, original)
        frame.iloc[:] = original.iloc[::-1].reset_index(drop=True)
        frame.index = frame.index + 1
    second = point(made, "latent", index_formula="x2")
    assert_series_equal(second.params, first.params)
    assert_series_equal(second.fittedvalues, fitted)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.filterwarnings("ignore:The rows are weighted")
def test_the_callers_arrays_are_neither_changed_nor_relied_on(order):
    originals = [TARGET, EXOG, PAIRS[["higher", "lower"]], DATA["k"] / 7, DATA["k"]]
    given = [np.array(part, order=order) for part in originals]
    made = UncoupledOLS(*given[:3], weights=given[3], groups=given[4])
    first = point(made, "latent", index_formula="I(x1**2)").params
    for array, original in zip(given, originals, strict=True):
        np.testing.assert_array_equal(array, original)
        array[:] = 0
    assert_series_equal(point(made, "latent", index_formula="I(x1**2)").params, first)
