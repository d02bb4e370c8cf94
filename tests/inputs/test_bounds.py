"""The forms of `bounds`, and the mistakes in them that are refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ucreg
from ucreg import InputError
from ucreg._inputs.bounds import read_bounds

from ..simulate import FORMULA, confirmed, in_brackets, model_of, own_answers, people

INF = np.inf
FRAME = (
    people(600, 0, "lognormal").assign(y=lambda f: 30_000 * f.y).rename("p{}".format)
)
DATA, Y = FRAME.drop(columns="y"), FRAME.y
EDGES = np.array([0, 20_000, 35_000, 60_000, INF])
BOUNDS = in_brackets(Y, EDGES)


def model(bounds=BOUNDS, target=Y, data=DATA, **options):
    return ucreg.UncoupledOLS.from_formula(
        FORMULA, data, target, bounds=bounds, **options
    )


def ends(values):
    bounds = read_bounds(values, pd.DataFrame(index=range(len(values))))
    return np.c_[bounds.lower, bounds.upper]


def test_every_form_gives_the_same_answers():
    labels = ["$0 to $19,999", "$20,000 to $34,999", "$35,000 to $59,999", "$60,000+"]
    intervals = pd.cut(Y, EDGES, right=False)
    data = DATA.assign(
        low=BOUNDS.lower, high=BOUNDS.upper.replace(INF, np.nan), cut=intervals
    )
    for form in (
        ("low", "high"),
        [BOUNDS.lower, BOUNDS.upper.to_numpy()],
        BOUNDS[::-1],
        BOUNDS.astype("Float64"),
        BOUNDS.to_numpy(),
        "cut",
        intervals.astype(object)[::-1],
        pd.cut(Y, EDGES, right=False, labels=labels).astype(str),
    ):
        bounds = read_bounds(form, data)
        assert_array_equal(np.c_[bounds.lower, bounds.upper], BOUNDS)


def test_labels_keep_the_sides_that_they_state():
    above = np.nextafter(5, INF)
    found = ends(["up to 5", "over 5", "Refused", None, " ", "none"])
    assert_array_equal(found, [[0, above], [above, INF], *[[-INF, INF]] * 3, [0, 0]])
    # Nobody chose the bracket between these.
    assert_array_equal(
        ends(["10-19", "30-39", "under 10"]), [[10, 20], [30, 40], [-INF, 10]]
    )
    closed = ends([pd.Interval(0, 5), pd.Interval(5, 5, "both"), pd.Interval(-INF, 0)])
    assert_array_equal(closed, [[5e-324, above], [5, 5], [-INF, 5e-324]])


def test_a_value_on_an_edge_belongs_to_the_bracket_that_closes_there():
    frame = people(500, 0, "ratings")
    for right in True, False:
        bounds = pd.cut(frame.y, [0, 2, 4, 6], right=right)
        fit = model(bounds, frame.y, frame).fit(cov_type="none")
        drawn = fit.impute(1, rng=0)[0]
        assert pd.cut(drawn, [0, 2, 4, 6], right=right).equals(bounds.rename(0))


def changed(lower, upper):
    bounds = BOUNDS.copy()
    bounds.loc["p7"] = lower, upper
    return bounds


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        (changed(9, 3), "lower end first.*'p7'"),
        (changed(INF, INF), "lower end first"),
        (changed(-500, -500), "far outside"),
        (changed(1e8, INF), "far outside"),
        (BOUNDS / 1000, "same units"),
        (12 * BOUNDS, "same units"),
        (np.log(own_answers(Y, "the rich refuse", 0).clip(lower=1)), "same units"),
        (BOUNDS[1:], "needs each row's label"),
        (BOUNDS.add_prefix("my_"), "no column 'lower'"),
        (BOUNDS.lower, "name their column twice"),
        (pd.Series(["rich", "poor"] * 300, Y.index), "labels of brackets.*'rich'"),
        (BOUNDS.where(Y.nlargest(5).min() < Y, axis=0), "4 usable answers"),
        (BOUNDS.assign(upper=INF), "allows the same values"),
        (BOUNDS.assign(flip_rate=0.1), "no column 'n_brackets'"),
        (BOUNDS.assign(flip_rate=0.8, n_brackets=4), "under 1 - 1 / n_brackets"),
        (BOUNDS.mask(DATA.x3 == 1, axis=0), "'x3' never differs among the rows"),
    ],
)
def test_mistakes_are_refused(bounds, message):
    with pytest.raises(InputError, match=message):
        model(bounds)


def test_an_answer_outside_a_table_or_the_rows_own_values_is_an_error():
    table = ucreg.Marginal.from_brackets(
        [0, 2e4, 3.5e4, 6e4, 4e5], [0.22, 0.35, 0.29, 0.14]
    )
    for options in {"target": table}, {"same_units": True}:
        with pytest.raises(InputError, match="the target cannot have"):
            model(changed(5e5, 6e5), **options)


def test_randomised_brackets_in_other_units_are_refused():
    bounds = ucreg.randomize_brackets(Y, EDGES, 2, rng=0)
    assert model(bounds).fit(cov_type="none").converged
    with pytest.raises(InputError, match="same units"):
        model(bounds, Y / 1000)


def test_answers_that_no_refusers_could_reconcile_are_ambiguous():
    frame = people(3000, 1, "lognormal")
    bounds = own_answers(frame.y, "five brackets", 0)
    richer = 1.3 * frame.y
    unlike = confirmed("could reconcile", lambda: model(bounds, richer, frame))
    assert "unlike-target" in unlike.fit(cov_type="none").summary().as_text()
    # The same target is possible, if enough people refused.
    model(bounds.mask(frame.index.to_series() % 2 == 0, axis=0), richer, frame)


def test_rounded_answers_and_a_small_target_are_not_refused():
    frame = people(3000, 1, "lognormal").assign(y=lambda f: 30_000 * f.y)
    rounded = frame.y.round(-3).where(frame.y < 40_000, (frame.y / 5000).round() * 5000)
    for target in frame.y, 30_000 * people(100, 2, "lognormal").y:
        fit = model((rounded, rounded), target, frame).fit(cov_type="none")
        assert_allclose(fit.fittedvalues.mean(), rounded.mean())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: model(None), "needs pairs, or"),
        (lambda: model_of(FRAME, 900, target=None), "needs a target"),
        (lambda: model().fit("ra"), "cannot be combined with bounds="),
        (lambda: model().fit(noise=0.3), "noise= describes raters"),
        (lambda: model(between_share=0.3), "so it needs pairs"),
        (
            lambda: model(own_answers(Y, "five brackets", 0) * 0 + 1, None),
            "Give a target",
        ),
        (
            lambda: model(in_brackets(Y, EDGES[[0, 2, 4]]).replace(0, -INF), None),
            "Give a target",
        ),
        (lambda: model_of(FRAME, 900, known=Y.nlargest(100)), "bounds= instead"),
    ],
)
def test_what_cannot_go_together(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_numbers_among_labels_are_exact_values():
    assert_array_equal(ends(["0", 2, "3-5", "6+"]), [[0, 0], [2, 2], [3, 6], [6, INF]])


@pytest.mark.parametrize("code", [-9, 99, 999_999])
def test_a_code_among_brackets_is_ambiguous(code):
    with pytest.raises(ucreg.AmbiguousInputError, match="looks like a code"):
        model(BOUNDS.mask(DATA.x1 > 1.3, code, axis=0), None)
    with pytest.raises(ucreg.AmbiguousInputError, match="looks like a code"):
        model(BOUNDS.replace(INF, 9_999_999), None)


def test_randomised_ends_never_lose_their_marks():
    told = ucreg.randomize_brackets(Y, EDGES, 2, rng=0)
    data = DATA.join(told).assign(low=BOUNDS.lower, high=BOUNDS.upper)
    assert read_bounds((told.lower, told.upper), data).flips.all()
    assert not read_bounds(("low", "high"), data).flips.any()
    renamed = data.drop(columns=["lower", "upper"])
    for bounds, frame in (told[["lower", "upper"]], DATA), (("low", "high"), renamed):
        with pytest.raises(ucreg.AmbiguousInputError, match="pass the whole frame"):
            model(bounds, data=frame)
