"""Tables of other libraries fit and predict as the same pandas frame does."""

import io

import pandas as pd
import patsy
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

import ucreg
from ucreg import DroppedDataWarning, InputError, UncoupledOLS

from ...simulate import people, point

N = 120
DATA, TARGET, PAIRS = ucreg.uncouple(people(N), "y", 500, rng=0)
STAGES = ["low", "middle", "high"]
DATA["stage"] = pd.cut(DATA["x2"], [-9, -0.5, 0.5, 9], labels=STAGES)
DATA["code"] = pd.Categorical(DATA.index % 3 * 10, [20, 0, 10])
EXOG = DATA[["x1", "x2"]].assign(const=1.0)


def fit(formula, data=DATA, **options):
    return point(UncoupledOLS.from_formula(formula, data, TARGET, PAIRS, **options))


def arrow_table(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def polars_frame(frame):
    pl = pytest.importorskip("polars")
    columns = {name: column.tolist() for name, column in frame.items()}
    types = {"stage": pl.Enum(STAGES)} if "stage" in frame else None
    return pl.DataFrame(columns, schema_overrides=types)


def design_matrix(frame):
    return patsy.dmatrix("0 + " + " + ".join(frame), frame)


@pytest.mark.parametrize("term", ["C(stage, Poly)", "I(stage > 'low')", "code"])
def test_arrow_dictionaries_are_categories(term):
    data = arrow_table(DATA).to_pandas(types_mapper=pd.ArrowDtype)
    before = list(data.dtypes)
    found, expected = fit(term, data), fit(term)
    assert_series_equal(found.params, expected.params)
    assert_allclose(expected.predict(data), expected.fittedvalues)
    assert list(data.dtypes) == before


@pytest.mark.parametrize(
    "convert", [arrow_table, lambda f: arrow_table(f).to_batches()[0], polars_frame]
)
def test_a_formula_reads_any_table(convert):
    formula, table = "x1 + C(stage, Poly)", convert(DATA)
    found, expected = fit(formula, table), fit(formula)
    assert_series_equal(found.params, expected.params)
    assert_allclose(expected.predict(table), expected.fittedvalues)


@pytest.mark.parametrize("convert", [arrow_table, polars_frame, design_matrix])
def test_exog_keeps_its_names_and_is_matched_by_them(convert):
    found = point(UncoupledOLS(TARGET, convert(EXOG), PAIRS))
    assert_series_equal(found.params, point(UncoupledOLS(TARGET, EXOG, PAIRS)).params)
    turned = convert(EXOG[["x2", "const", "x1"]])
    assert_allclose(found.predict(turned), EXOG @ found.params)
    with pytest.raises(InputError, match="no column 'x2'"):
        found.predict(convert(EXOG.rename(columns={"x2": "other"})))


def test_a_record_array_is_matched_by_name():
    found = point(UncoupledOLS(TARGET, EXOG, PAIRS))
    turned = EXOG[["x2", "const", "x1"]].to_records(index=False)
    assert_allclose(found.predict(turned), EXOG @ found.params)


@pytest.mark.parametrize("convert", [arrow_table, polars_frame])
def test_their_columns_are_read_in_row_order(convert):
    data = DATA.assign(firm=DATA.index // 2)[::-1]

    def errors(groups):
        model = UncoupledOLS.from_formula("x1", data, TARGET, PAIRS, groups=groups)
        return model.fit(cov_type="sandwich").bse

    assert_series_equal(errors(convert(data)["firm"]), errors("firm"))


def test_the_wrong_separator_with_an_index_column_shows_the_header():
    text = EXOG.rename_axis("id").to_csv(sep=";")
    with pytest.raises(InputError, match="no column 'x1'.*'id;x1;x2;const'"):
        fit("x1", pd.read_csv(io.StringIO(text), index_col=0))


def test_integers_beside_nulls_stay_exact():
    big = [2**60 + k % 3 for k in range(N - 1)]
    table = arrow_table(DATA).append_column("k", pa.array([*big, None]))
    with pytest.warns(DroppedDataWarning, match="1 row"):
        names = fit("C(k)", table).params.index
    assert list(names[1:]) == [f"C(k)[T.{k}]" for k in big[1:3]]
