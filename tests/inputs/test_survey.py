from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

import ucreg
from ucreg import (
    AmbiguousInputError,
    DroppedDataWarning,
    InputError,
    UncoupledOLS,
)

from ..simulate import FORMULA, villages

DATA, TARGET, PAIRS = ucreg.uncouple(villages(50, 3, 0), "y", 600, rng=0)
DATA["w"] = np.random.default_rng(1).integers(1, 5, len(DATA))
POPULATION = villages(400, 1, 1)["y"]
GONE = DATA.index.isin([3, 40])
BOTH = {"groups": "group", "weights": "w"}


def fit(data=DATA, target=POPULATION, pairs=PAIRS, **options):
    model = UncoupledOLS.from_formula(FORMULA, data, target, pairs, **options)
    return model.fit(cov_type="sandwich")


@cache
def by_name(argument):
    return fit(**{argument: BOTH[argument]})


def assert_same(found, expected):
    assert_series_equal(found.params, expected.params)
    assert_series_equal(found.bse, expected.bse)


STAGES = DATA.assign(home=DATA.index.astype(str))


@pytest.mark.parametrize(
    "groups",
    [
        ["group", "home"],
        ("home", "group"),
        ["group"],
        ["group", "group"],
        ["group", STAGES["home"][::-1]],
        STAGES[["group", "home"]][::-1],
    ],
)
def test_a_sample_s_stages_are_clustered_on_the_first(groups):
    assert_same(fit(STAGES, groups=groups), fit(groups="group"))


def test_a_gap_in_any_cluster_column_drops_the_row():
    data = STAGES.assign(home=STAGES["home"].mask(GONE))
    with pytest.warns(DroppedDataWarning, match="2 rows"):
        found = fit(data, groups=["group", "home"])
    assert_same(found, fit(subset=~GONE, groups="group"))


@pytest.mark.parametrize("few", [DATA.index % 3, DATA["group"] // 10])
def test_a_column_of_few_levels_may_be_the_strata(few):
    with pytest.raises(AmbiguousInputError, match="'few' has only . levels.*strata="):
        fit(DATA.assign(few=few), groups=["group", "few"])


def test_groups_change_only_the_errors_and_weights_the_estimate():
    plain, grouped = fit(), fit(groups="group")
    assert_series_equal(grouped.params, plain.params)
    assert not np.allclose(grouped.bse, plain.bse, rtol=0.01)
    assert "150 rows in 50 clusters" in grouped.summary().as_text()
    assert not np.allclose(fit(weights="w").params, plain.params, rtol=0.01)
    assert_same(fit(weights=np.full(len(DATA), 7)), plain)


@pytest.mark.parametrize(("argument", "column"), BOTH.items())
@pytest.mark.parametrize(
    "form",
    [
        lambda s: s,
        lambda s: s.sample(frac=1, random_state=0),
        lambda s: s[::-1].to_frame(),
        lambda s: pd.concat([pd.Series([9], [999]), s]),
        lambda s: s.to_numpy(),
        lambda s: s.to_numpy()[:, None],
        lambda s: s.tolist(),
        lambda s: s.astype("Int8"),
        lambda s: s.astype("int64[pyarrow]"),
        lambda s: s.astype("category"),
        lambda s: s * 1e12,
        lambda s: s * 1e-12,
    ],
)
def test_a_series_goes_by_label_and_an_array_by_position(argument, column, form):
    assert_same(fit(**{argument: form(DATA[column])}), by_name(argument))


@pytest.mark.parametrize(
    "groups",
    [
        DATA["group"].map("v{}".format),
        [(g // 7, g % 7) for g in DATA["group"]],
        pd.MultiIndex.from_arrays([DATA["group"] // 7, DATA["group"] % 7]),
        pd.Categorical(DATA["group"], range(-5, 99)),
    ],
)
def test_any_labels_name_groups(groups):
    assert_same(fit(groups=groups), fit(groups="group"))


def test_groups_may_be_a_level_of_the_index():
    data = DATA.set_index("group", append=True)
    pairs = {side: list(data.index[PAIRS[side]]) for side in ("higher", "lower")}
    assert_same(fit(data, pairs=pairs, groups="group"), fit(groups="group"))


@pytest.mark.parametrize(
    ("column", "named"), [("x1", "x1"), ("w", "weights="), ("group", "groups=")]
)
def test_a_dropped_row_is_ranked_but_not_regressed_on(column, named):
    data = DATA.assign(**{column: DATA[column].mask(GONE)})
    with pytest.warns(DroppedDataWarning, match=f"2 rows .missing values in '{named}'"):
        found = fit(data, **BOTH)
    expected = fit(data.fillna({"w": data.w.mean(), "group": 0}), subset=~GONE, **BOTH)
    assert_series_equal(found.params, expected.params)
    assert_series_equal(found.bse, expected.bse, rtol=0.03)
    with pytest.raises(InputError, match=f"'{named}'.*3, 40"):
        fit(data, missing="raise", **BOTH)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": -DATA["w"]}, "not negative; found -2"),
        ({"weights": DATA["w"] * np.inf}, "finite.*found inf"),
        ({"weights": DATA["w"].astype(str)}, "weights must hold numbers"),
        ({"weights": DATA["w"] * 0}, "zero weight"),
        ({"weights": 2.0}, "weights must be a Series"),
        ({"weights": np.ones(600)}, "600 values for 150 rows"),
        ({"weights": DATA["w"][1:]}, "to data.index.*check 0"),
        ({"weights": pd.concat([DATA["w"]] * 2)}, "label once"),
        ({"groups": "Group"}, "groups.*It has .*'group'"),
        ({"groups": ["group", "W"]}, "no column 'W'"),
        ({"groups": ["a", "b"] * 20}, "no column 'a'"),
        ({"weights": DATA[["group", "w"]]}, "one column"),
        ({"groups": [[1, 2]] * len(DATA)}, "one column"),
        ({"groups": [1, 2] * 20}, "40 values for 150 rows"),
        ({"groups": []}, "must have a column"),
        ({"strata": DATA[[]]}, "must have a column"),
        ({"groups": np.ones(len(DATA))}, "only one cluster"),
        ({"same_units": "no"}, "True or False"),
        ({"missing": "none"}, "'drop', 'raise'"),
        ({"unknown_ids": "ignore"}, "'raise', 'drop'"),
        ({"cluster": "group"}, "no option 'cluster'.*'groups'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        fit(**options)


def test_groups_spelt_in_two_ways_are_pointed_out():
    with pytest.raises(AmbiguousInputError, match="'V1', 'v1'"):
        fit(groups=DATA["group"].map("v{}".format).mask(GONE, "V1"))


def test_same_units_changes_only_the_errors():
    same, apart = (
        fit(target=TARGET, groups="group", same_units=s) for s in (True, False)
    )
    assert_series_equal(same.params, apart.params)
    assert not np.allclose(same.bse, apart.bse, rtol=0.01)
    assert "these rows' own" in same.summary().as_text()


def test_same_units_needs_a_value_for_each_row():
    with pytest.raises(InputError, match="100 values for 150 rows"):
        fit(target=TARGET[:100], same_units=True)
    for target in (TARGET, TARGET[2:], TARGET.mask(GONE)):
        with pytest.warns(DroppedDataWarning):
            results = fit(
                DATA.assign(x1=DATA["x1"].mask(GONE)), target, same_units=True
            )
        assert results.n_target == target.count()


def test_a_jackknife_may_name_as_many_columns_as_there_are_rows():
    size = len(DATA)
    columns = pd.DataFrame((1 - np.eye(size)) * size / (size - 1)).add_prefix("r")
    data, scale = pd.concat([DATA, columns], axis=1), (size - 1) / size
    by_name = fit(data=data, replicate_weights=list(columns), replicate_scale=scale)
    assert_series_equal(
        by_name.bse, fit(replicate_weights=columns, replicate_scale=scale).bse
    )
