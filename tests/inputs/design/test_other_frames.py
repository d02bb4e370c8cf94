"""Tables of other libraries fit and predict as the same pandas frame does."""

import io

import numpy as np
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


def dictionary(*chunks):
    return pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks))


@pytest.mark.parametrize("term", ["C(stage, Poly)", "I(stage > 'low')", "code"])
def test_arrow_dictionaries_are_categories(term):
    data = arrow_table(DATA).to_pandas(types_mapper=pd.ArrowDtype)
    before = list(data.dtypes)
    found, expected = fit(term, data), fit(term)
    assert_series_equal(found.params, expected.params)
    assert_allclose(expected.predict(data), expected.fittedvalues)
    assert list(data.dtypes) == before


def test_dictionaries_in_chunks_or_with_a_null_label():
    codes = np.arange(N // 2) % 3
    halves = [
        pa.DictionaryArray.from_arrays(codes, labels)
        for labels in (["z", "a", "m"], ["a", None, "z"])
    ]
    labels = pd.Categorical(pa.chunked_array(halves).to_pylist(), ["z", "a", "m"])
    with pytest.warns(DroppedDataWarning):
        found = fit("g", DATA.assign(g=dictionary(*halves)))
        assert_series_equal(found.params, fit("g", DATA.assign(g=labels)).params)


@pytest.mark.parametrize(
    "convert", [arrow_table, lambda f: arrow_table(f).to_batches()[0], polars_frame]
)
def test_a_formula_reads_any_table(convert):
    formula, table = "x1 + C(stage, Poly)", convert(DATA)
    found, expected = fit(formula, table), fit(formula)
    assert_series_equal(found.params, expected.params)
    assert_allclose(expected.predict(table), expected.fittedvalues)


def test_a_lazy_frame_is_explained():
    with pytest.raises(InputError, match="collect"):
        fit("x1", polars_frame(DATA).lazy())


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


@pytest.mark.parametrize(
    ("written", "read", "shown"),
    [(";", ",", "';'"), ("\t", ",", r"'\\t'"), (",", ";", "','"), (" ", ",", "' '")],
)
def test_the_wrong_separator_with_an_index_column(written, read, shown):
    text = EXOG.rename_axis("id").to_csv(sep=written)
    data = pd.read_csv(io.StringIO(text), sep=read, index_col=0)
    for use in (
        lambda: fit("x1", data),
        lambda: fit("x1").predict(data),
        lambda: UncoupledOLS(TARGET, data, PAIRS),
    ):
        with pytest.raises(InputError, match=f"no columns.*sep={shown}"):
            use()
