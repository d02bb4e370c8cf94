import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

import ucreg
from ucreg import (
    AmbiguousInputError,
    DroppedDataWarning,
    InputError,
    UncoupledOLS,
)

from ...simulate import FORMULA, answer, people, point

N = 120
FRAME = people(N)
DATA, TARGET, PAIRS = ucreg.uncouple(FRAME, "y", 500, rng=0)
PAIRS = PAIRS[["higher", "lower"]]
TIE = np.arange(len(PAIRS)) % 5 == 0


def fit(pairs=PAIRS, data=DATA, formula=FORMULA, method="ra", **options):
    model = UncoupledOLS.from_formula(formula, data, TARGET, pairs, **options)
    return point(model, method)


def relabelled(label):
    labels = pd.Index([label(i) for i in range(N)])
    pairs = {side: list(labels[ids]) for side, ids in PAIRS.items()}
    return pd.DataFrame(pairs), DATA.set_axis(labels)


def plus(*rows):
    return pd.DataFrame([*PAIRS.to_numpy().tolist(), *rows], columns=list(PAIRS))


def assert_plain(results):
    assert_series_equal(results.params, fit().params)
    assert results.n_pairs == len(PAIRS)


def test_higher_means_a_larger_target():
    assert list(np.sign(fit().params[1:])) == [1, -1, 1]


@pytest.mark.parametrize(
    "pairs",
    [
        PAIRS[["lower", "higher"]],
        PAIRS.set_axis(["winner", "loser"], axis=1).iloc[:, ::-1],
        PAIRS.set_axis(["Plus", "MINUS"], axis=1).iloc[:, ::-1],
        PAIRS.set_axis([" Higher", "Lower "], axis=1),
        PAIRS.assign(rater="ann", weight=-1, notes=np.nan),
        pd.concat([PAIRS[:250], PAIRS[250:].reset_index(drop=True)]).assign(notes=None),
        PAIRS[::-1].set_axis([0] * len(PAIRS)),
        PAIRS.to_numpy(),
        PAIRS.to_numpy().tolist(),
        list(zip(PAIRS["higher"], PAIRS["lower"], strict=True)),
        pd.MultiIndex.from_frame(PAIRS),
        PAIRS[["lower", "higher"]].to_dict("list"),
        PAIRS[["lower", "higher"]].to_dict("records"),
        PAIRS[["lower", "higher"]].to_records(index=False),
        list(PAIRS[["lower", "higher"]].itertuples(index=False)),
        *(
            PAIRS.astype(dtype)
            for dtype in (float, "int8", "uint64", "Int64", "Float64", "int32[pyarrow]")
        ),
        PAIRS.astype(object),
        PAIRS.astype("category"),
    ],
)
def test_forms_of_pairs(pairs):
    assert_plain(fit(pairs))


@pytest.mark.parametrize(
    "names", [["a", "b"], ["left", "right"], [0, 1], ["higher", "b"]]
)
def test_the_direction_is_never_guessed(names):
    with pytest.raises(InputError, match=f"'higher' and 'lower'.*has {names[0]!r}"):
        fit(PAIRS.set_axis(names, axis=1))


@pytest.mark.parametrize(
    "pairs",
    [
        3,
        "pairs.csv",
        [1, 2],
        [(1, 2, 3)],
        [{1, 2}],
        PAIRS.T.values,
        PAIRS["lower"],
    ],
)
def test_other_shapes_are_refused(pairs):
    with pytest.raises(InputError, match="pairs must be a DataFrame"):
        fit(pairs)


def test_a_doubled_column_is_refused():
    with pytest.raises(InputError, match="more than one column 'higher'"):
        fit(PAIRS.assign(Higher=0))


@pytest.mark.parametrize(
    "label",
    [
        lambda i: i + 1,
        lambda i: N - 1 - i,
        lambda i: i - 1,
        lambda i: 2**60 + i,
        float,
        lambda i: f"{i:05}",
        lambda i: (i // 10, f"p{i % 10}"),
        lambda i: i if i % 2 else f"p{i}",
        lambda i: pd.Timestamp("2020-01-01") + pd.Timedelta(days=i),
    ],
)
def test_ids_are_labels_in_any_row_order(label):
    pairs, data = relabelled(label)
    data = data.sample(frac=1, random_state=0)
    assert_plain(fit(pairs, data))
    assert_plain(fit(list(pairs.itertuples(index=False, name=None)), data))


@pytest.mark.parametrize("dtype", ["string", "string[pyarrow]", "category"])
def test_text_ids_of_another_dtype_than_the_index(dtype):
    pairs, data = relabelled("p{}".format)
    assert_plain(fit(pairs.astype(dtype), data))
    assert_plain(fit(pairs, data.set_axis(data.index.astype(dtype))))


@pytest.mark.parametrize("unknown", [-1, 999, 2.5, "x"])
def test_an_unknown_id_is_listed_or_dropped(unknown):
    pairs = plus([unknown, 3], [4, unknown])
    with pytest.raises(InputError, match=f"1 id that data lacks: {unknown!r}.*'drop'"):
        fit(pairs)
    with pytest.warns(DroppedDataWarning, match=r"2 pairs \(unknown id\)"):
        assert_plain(fit(pairs, unknown_ids="drop"))


@pytest.mark.parametrize("unknown_ids", ["raise", "drop"])
def test_ids_of_another_type_are_shown_beside_the_index(unknown_ids):
    data = relabelled("{:03}".format)[1]
    with pytest.raises(InputError, match=f"lacks: {PAIRS.iloc[0, 0]}, .*'000', '001'"):
        fit(PAIRS, data, unknown_ids=unknown_ids)


def test_one_based_positions_are_pointed_out_even_when_dropping():
    with pytest.raises(InputError, match="data lacks: 120"):
        fit(PAIRS + 1)
    with pytest.raises(AmbiguousInputError, match="1-based"):
        fit(PAIRS + 1, unknown_ids="drop")


@pytest.mark.parametrize("name", ["id", "person_no", "hhid", None])
def test_ids_that_happen_to_match_the_row_numbers_are_pointed_out(name):
    data = DATA.sample(frac=1, random_state=0).rename_axis(name).reset_index()
    with pytest.raises(AmbiguousInputError, match=rf"set_index\('{name or 'index'}'\)"):
        fit(PAIRS, data)


@pytest.mark.parametrize(
    "data",
    [
        DATA.assign(id=DATA.index),
        DATA.assign(id=DATA.index + 500),
        DATA.assign(household_id=DATA.index // 2),
        DATA.assign(id=DATA.index[::-1]).rename_axis("person"),
    ],
)
def test_other_id_columns_raise_no_alarm(data):
    assert_plain(fit(PAIRS, data))


@pytest.mark.parametrize(("start", "dtype"), [(2**53, "float64"), (2**24, "float32")])
def test_ids_that_floats_have_rounded_are_refused(start, dtype):
    pairs, data = relabelled(lambda i: start + i)
    with pytest.raises(InputError, match="ids that are exact"):
        fit(pairs.astype(dtype), data)


def test_lists_are_no_ids():
    with pytest.raises(InputError, match="text or tuples"):
        fit([([0, "a"], [1, "b"])])


def test_a_repeated_index_is_refused():
    with pytest.raises(InputError, match="must be unique.*repeats 7"):
        fit(data=pd.concat([DATA, DATA[7:8]]))


@pytest.mark.parametrize("dtype", [float, "Int64", object, "category"])
def test_a_missing_id_is_dropped_or_refused(dtype):
    pairs = plus([None, 3], [4, None], [None, None]).astype(dtype)
    with pytest.warns(DroppedDataWarning, match=r"3 pairs \(missing id\)"):
        assert_plain(fit(pairs))
    with pytest.raises(InputError, match="missing id.*row 500"):
        fit(pairs, missing="raise")


def test_a_row_paired_with_itself_is_dropped_and_counted():
    with pytest.warns(DroppedDataWarning, match=r"2 pairs \(row paired with itself\)"):
        results = fit(plus([3, 3], [9, 9]))
    assert_plain(results)
    assert "2 pairs (row paired with itself)" in results.summary().as_text()


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_repeats_equal_a_count(method):
    pairs = plus(*PAIRS.to_numpy()[:30, ::-1].tolist())
    count = np.arange(len(pairs)) % 4
    counted = fit(pairs.assign(Count=count), method=method)
    repeated = fit(pairs.loc[pairs.index.repeat(count)], method=method)
    assert_series_equal(counted.params, repeated.params)
    assert counted.n_pairs == repeated.n_pairs == count.sum()


def test_a_contradiction_weighs_like_two_ties():
    contradicted = fit(plus(*PAIRS.to_numpy()[TIE, ::-1].tolist()))
    assert_series_equal(
        contradicted.params, fit(PAIRS.assign(tie=TIE, count=1 + TIE)).params
    )


@pytest.mark.parametrize("count", [-1, 0.5, np.inf, np.nan, "2"])
def test_a_bad_count_is_shown(count):
    with pytest.raises(InputError, match=f"'count' of pairs.*{count}"):
        fit(PAIRS.assign(count=[count] + [1] * (len(PAIRS) - 1)))


@pytest.mark.parametrize(
    "tie",
    [
        1 * TIE,
        1.0 * TIE,
        pd.array(TIE, dtype="boolean"),
        pd.array(1 * TIE, dtype="Int8"),
        pd.Categorical(TIE),
        TIE.astype(object),
        TIE.astype(str),
        np.where(TIE, "TRUE ", "false"),
        np.where(TIE, "1", "0"),
    ],
)
def test_forms_of_tie(tie):
    found = fit(PAIRS.assign(tie=tie))
    assert_series_equal(found.params, fit(PAIRS.assign(tie=TIE)).params)
    assert "(100 tied)" in found.summary().as_text()


@pytest.mark.parametrize("value", ["no", 2, -1, 0.5])
def test_other_values_of_tie_are_refused(value):
    with pytest.raises(InputError, match=f"'tie' of pairs.*found {value!r}"):
        fit(PAIRS.assign(tie=value))


def test_a_blank_tie_is_no_tie():
    pairs = PAIRS.assign(tie=pd.array([True if t else None for t in TIE], "boolean"))
    assert_series_equal(fit(pairs).params, fit(PAIRS.assign(tie=TIE)).params)
    with pytest.raises(InputError, match="<NA> in row 1.*397 more"):
        fit(pairs, missing="raise")


@pytest.mark.parametrize("name", ["ties", "Tied", "is_tie", "counts"])
def test_a_nearly_named_column_is_not_ignored_silently(name):
    with pytest.raises(AmbiguousInputError, match=f"'{name}' looks like"):
        fit(PAIRS.assign(**{name: 1}))


@pytest.mark.parametrize(
    ("pairs", "reason"),
    [
        ([], "0 answers"),
        (PAIRS[:0], "0 answers"),
        ([(1, 1)], "paired with itself"),
        ([(1, None)], "missing id"),
        (PAIRS.assign(tie=True), "500 answers"),
        (PAIRS.assign(count=0), "0 answers"),
    ],
)
def test_no_usable_pairs(pairs, reason):
    with pytest.raises(InputError, match=f"no usable pairs.*{reason}"):
        fit(pairs)


@pytest.mark.parametrize("term", ["v", "C(v)"])
def test_a_term_that_never_differs_within_a_pair_is_named(term):
    pairs = PAIRS[PAIRS["higher"] % 3 == PAIRS["lower"] % 3]
    with pytest.raises(InputError) as caught:
        fit(pairs, DATA.assign(v=DATA.index % 3), f"y ~ x1 + {term}")
    assert f"The term {term!r} never differs within a pair" in str(caught.value)


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_a_perfect_order_gives_finite_estimates_or_a_warning(method):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ucreg.ConvergenceWarning)
        results = fit(answer(DATA["x1"], *PAIRS.to_numpy().T), method=method)
    assert bool(caught) != results.converged
    assert np.isfinite(results.params).all() and results.params["x1"] > 0


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_rows_in_no_pair_and_a_disconnected_graph(method):
    pairs = answer(FRAME["y"], np.arange(50), np.arange(50, 100))
    results = fit(pairs, formula="y ~ x1", method=method)
    assert (results.nobs, results.n_pairs) == (N, 50)
    assert_allclose(results.params["x1"], 0.8, atol=0.45)


def test_long_whole_ids_stay_exact_beside_a_blank():
    pairs, data = relabelled(lambda i: 2**60 + i)
    blank = pd.DataFrame({"higher": [None], "lower": [2**60]}, dtype=object)
    pairs = pd.concat([pairs.astype(object), blank], ignore_index=True)
    with pytest.warns(DroppedDataWarning, match="missing id"):
        assert_plain(fit(pairs, data))
