"""Missing-value codes and Total rows."""

import re

import numpy as np
import pandas as pd
import pytest

import ucreg
from ucreg import AmbiguousInputError, Marginal
from ucreg._inputs.mistakes.codes import check_codes_in_features

from ...simulate import REAL, confirmed, people, real

RNG = np.random.default_rng(0)
CLEAN = {
    "pay": RNG.lognormal(10.3, 0.6, 600).round(),
    "wage": RNG.lognormal(2.5, 0.5, 600).round(2),
    "age": RNG.integers(18, 86, 600),
    "rating": RNG.integers(1, 6, 600),
    "children": RNG.geometric(0.45, 600) - 1,
    "dummy": RNG.integers(0, 2, 600),
    "change": RNG.normal(0, 3, 600),
}


@pytest.mark.parametrize(
    ("name", "codes", "times"),
    [
        ("pay", [9999999], 1),
        ("pay", [999998, 999999], 3),
        ("pay", [99998, 99999], 6),  # Within the range of the real values.
        ("pay", [999], 6),
        ("pay", [-9, -8, -1], 2),
        ("pay", [-1, 9999999], 1),
        ("pay", [-666666666], 1),
        ("pay", [2147483647], 1),
        ("wage", [-1], 1),
        ("wage", [999.99], 1),
        ("wage", [9999999.99], 2),
        ("age", [97, 98, 99], 8),
        ("age", [-1], 20),
        ("age", [777, 888], 1),
        ("rating", [8, 9], 10),
        ("rating", [7, 9], 10),
        ("rating", [-1], 20),
        ("rating", [99], 1),
        ("children", [-1], 40),
        ("dummy", [9], 4),
        ("dummy", [7], 20),
        ("age", [999], 700),
        ("change", [-999.9, 999.9], 2),
        ("change", [-99], 1),
    ],
)
def test_each_code_is_named_and_is_kept_once_confirmed(name, codes, times):
    values = np.r_[CLEAN[name], np.repeat(codes, times)]
    listed = ", ".join(f"{c} ({times} time{'s' * (times > 1)})" for c in sorted(codes))
    marginal = confirmed(re.escape(listed), lambda: Marginal.from_sample(values))
    assert marginal.mean() == pytest.approx(values.mean())


def test_a_code_that_changes_nothing_is_taken_as_it_stands():
    values = np.r_[CLEAN["age"], 99]
    assert Marginal.from_sample(values).mean() == pytest.approx(values.mean())


@pytest.mark.parametrize(
    "values",
    [
        *CLEAN.values(),
        np.arange(1, 1000),
        np.repeat([-1, 0, 1], [20, 300, 40]),
        np.repeat([-2, -1, 1, 2], 50),
        np.repeat([-2, 0, 1], 50),
        [2.5, -2.1, 1.9, -1.2, 2.2, -0.7, 0.5, 3.1],  # The last is the sum of the rest.
        np.repeat([3, 4, 5, 6, 8], [4, 200, 3, 80, 100]),
        np.repeat([9.99, 19.99, 29.99, 49.99, 99.99], 30),
        np.repeat([199, 249, 299, 399, 999], 30),
        RNG.integers(0, 100, 600),
        RNG.normal(10, 4, 2000).round(),
        RNG.pareto(1.1, 600),
        [0] * 50 + [1, 1, 2],
    ],
)
def test_values_that_only_look_like_codes(values):
    assert Marginal.from_sample(values).mean() == pytest.approx(np.mean(values))


def test_a_declared_top_code_is_not_suspect_but_a_code_above_it_is():
    values = np.r_[CLEAN["pay"].clip(0, 99999), [99999] * 30]
    Marginal.from_sample(values, top_code=99999)
    with pytest.raises(AmbiguousInputError, match=r"has 9999999 \(2 times\), unlike"):
        Marginal.from_sample(np.r_[values, 9999999, 9999999], top_code=99999)


def test_a_code_in_a_table_of_counts_or_in_float32():
    with pytest.raises(AmbiguousInputError, match=r"9 \(40 times\)"):
        Marginal.from_sample([1, 2, 3, 4, 5, 9], weights=[50, 90, 200, 120, 60, 40])
    with pytest.raises(AmbiguousInputError, match=r"999\.9 \(1 time\)"):
        Marginal.from_sample(np.float32([*CLEAN["wage"], 999.9]))


@pytest.mark.parametrize("name", ["pay", "wage", "children"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_total_is_named(name, sign):
    values = sign * CLEAN[name]
    total = round(values.sum())
    with pytest.raises(AmbiguousInputError, match=f"has {total}, the sum"):
        Marginal.from_sample(np.r_[total, values])


def test_a_total_with_subtotals_or_only_a_label():
    pay = CLEAN["pay"]
    with pytest.raises(AmbiguousInputError, match=f"has {pay.sum():.0f}, the sum"):
        Marginal.from_sample(np.r_[pay, pay.reshape(6, -1).sum(axis=1), pay.sum()])
    with pytest.raises(AmbiguousInputError, match="labelled 'Total:'"):
        Marginal.from_sample(pd.Series({"North": 3.1, "South": 4.5, "Total:": 3.9}))


@pytest.mark.parametrize(
    ("extra", "message"),
    [(lambda y: -9, r"-9 \(3 times\)"), (np.sum, "group's target has .* the sum")],
)
def test_targets_by_group_are_checked_together(extra, message):
    frame = people(90, shape="lognormal").assign(g=np.arange(90) % 3)
    data, _, pairs = ucreg.uncouple(frame, "y", 300, rng=0)
    target = {g: [*y, extra(y)] for g, y in frame.groupby("g")["y"]}
    with pytest.raises(AmbiguousInputError, match=message):
        ucreg.UncoupledOLS.from_formula("y ~ x1", data, target, pairs, target_by="g")


@pytest.mark.parametrize("dtype", ["int16", "Int64", "float32", object])
def test_features_are_checked_where_they_are_used_as_numbers(dtype):
    data = pd.DataFrame({"age": np.r_[999, CLEAN["age"]], "town": "A"})
    data, keep = data.astype({"age": dtype}), np.ones(601, dtype=bool)
    for formula in (None, "y ~ age", "y ~ C(age) + age", "y ~ C(age // 10)"):
        with pytest.raises(AmbiguousInputError, match="Column 'age' has 999"):
            check_codes_in_features(data, list(data), keep, formula)
    check_codes_in_features(data, list(data), keep, "y ~ C(age, Sum) + town")
    check_codes_in_features(data, list(data), np.arange(601) > 0)


def silent(frame):
    check_codes_in_features(frame, list(frame), np.ones(len(frame), dtype=bool))


@pytest.mark.parametrize("name", REAL)
def test_the_benchmarks_public_data_is_silent(name):
    silent(real(name)[0])


def test_the_data_folder_is_silent(real_data):
    for path in real_data.glob("*/*.csv"):
        silent(pd.read_csv(path))
