"""Randomised answers: the guarantee, the fits, the plans, and what files reveal."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import ucreg
from ucreg import _checks

from .simulate import FORMULA, answer, fielded, findings, linked, people, slope_ratio

GRAPHS = {
    "a repeated pair": [(0, 1), (0, 1), (1, 2)],
    "a triangle with a tail": [(0, 1), (1, 2), (0, 2), (2, 3)],
}


class Scripted:
    """A generator that keeps the order, and whose uniform numbers are given."""

    def __init__(self, uniforms):
        self.draws = iter([np.arange(len(uniforms)), np.array(uniforms, dtype=float)])

    def random(self, size):
        return next(self.draws)[:size]


def first_wins(pairs, first, epsilon):
    """Find the exact chance that each first row is called higher, by bisection.

    Each answer's direction is a step function of its own uniform number.
    """

    def at(uniforms):
        out = ucreg.randomize_answers(pairs, epsilon, rng=Scripted(uniforms))
        return out.higher.to_numpy() == first

    low, high = np.zeros(len(pairs)), np.ones(len(pairs))
    start = at(low)
    for _ in range(24):
        middle = (low + high) / 2
        same = at(middle) == start
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return np.where(start, low, 1 - low)


@pytest.mark.parametrize("graph", GRAPHS)
def test_no_change_of_one_value_moves_any_outputs_chance_by_more(graph, monkeypatch):
    monkeypatch.setattr(_checks.options, "generator", lambda rng: rng)
    (first, second), epsilon = np.transpose(GRAPHS[graph]), 1.3
    n_people = second.max() + 1
    outputs = np.array(list(itertools.product([False, True], repeat=len(first))))
    by_answers, chances = {}, {}
    for values in itertools.product(range(3), repeat=n_people):
        pairs = answer(pd.Series(values), first, second)
        if (key := str(pairs.to_numpy())) not in by_answers:
            wins = first_wins(pairs, first, epsilon)
            by_answers[key] = np.where(outputs, wins, 1 - wins).prod(axis=1)
        chances[values] = by_answers[key]
    worst = max(
        np.log(chances[a] / chances[(*a[:k], new, *a[k + 1 :])]).max()
        for a, k, new in itertools.product(chances, range(n_people), range(3))
    )
    assert worst == pytest.approx(epsilon, abs=1e-5)  # It is met, and not wasted.


def test_nothing_but_the_flipped_direction_depends_on_the_truth():
    first, second = np.arange(0, 400, 2), np.arange(1, 400, 2)

    def output(seed):
        y = pd.Series(np.random.default_rng(seed).integers(5, size=400))
        pairs = answer(y.rename("p{}".format), first, second)
        pairs = pairs.astype({"higher": "category", "lower": "category"})
        pairs = pairs.assign(gap=abs(y[first].to_numpy() - y[second].to_numpy()))
        return ucreg.randomize_answers(pairs.set_index(pairs.gap), 1, rng=0)

    one, other = output(1), output(2)
    assert list(one) == ["higher", "lower", "flip_rate"]
    assert one.index.equals(pd.RangeIndex(200)) and one.dtypes.equals(other.dtypes)
    assert not isinstance(one.higher.dtype, pd.CategoricalDtype)
    ends = [np.sort(frame.iloc[:, :2].to_numpy()) for frame in (one, other)]
    assert (ends[0] == ends[1]).all() and one.flip_rate.equals(other.flip_rate)


def test_the_order_and_the_ids_of_lists_forget_the_inputs():
    """The input is sorted and numbered by its true answers."""
    up = np.arange(4000) < 2000
    pairs = pd.DataFrame(
        {"higher": 2 * np.arange(4000) + up, "list_id": np.arange(4000)}
    )
    out = ucreg.randomize_answers(pairs.assign(lower=pairs.higher ^ 1), 1, rng=0)
    truth = up[out.higher // 2]
    assert abs(np.corrcoef(out.index, truth)[0, 1]) < 0.05 and "list_id" not in out
    assert np.mean(out.higher % 2 != truth) == pytest.approx(
        special.expit(-1), abs=0.025
    )
    unseeded = [
        ucreg.randomize_answers(pairs.assign(lower=pairs.higher ^ 1), 1) for _ in "ab"
    ]
    assert not unseeded[0].higher.equals(unseeded[1].higher)


def test_no_id_shows_which_side_it_came_from():
    big, ours = 2**53 + np.array([1, 3, 5, 7]), "random-0123abcd-"
    sides = [
        pd.array(ids, "Int64") for ids in ([big[0], big[1], 1], [big[2], big[3], None])
    ]
    with pytest.warns(ucreg.DroppedDataWarning, match="1 pair"):
        out = ucreg.randomize_answers(
            dict(zip(["higher", "lower"], sides, strict=True)), 1
        )
    assert sorted([*out.higher, *out.lower]) == big.tolist()
    pairs = {"higher": pd.Series([1, 3], dtype=object), "lower": [5.0, 9.0]}
    out = ucreg.randomize_answers(pairs | {"list_id": [f"{ours}1_left", f"{ours}2"]}, 1)
    assert out.higher.dtype == out.lower.dtype == np.int64
    assert set(out.list_id) == {f"{ours}1", f"{ours}2"}


def test_the_converters_pass_flip_rates_on():
    asked = pd.DataFrame(
        {"a": [1, 3], "b": [2, 4], "won": [2, 3], "flip_rate": [0.1, 0.2]}
    )
    long = (
        asked.reset_index()
        .melt(["index", "flip_rate"], ["a", "b"])
        .assign(rank=[1, 1, 2, 2])
    )
    for pairs in (
        ucreg.pairs_from_outcomes(asked, "a", "b", winner="won"),
        ucreg.pairs_from_orderings(asked, ["a", "b"], first_is="higher"),
        ucreg.pairs_from_rankings(
            long, item="value", rank="rank", by="index", larger_rank_is="higher"
        ),
    ):
        assert pairs.flip_rate.tolist() == [0.1, 0.2]
    frame = people(50)
    pairs = ucreg.uncouple(frame, "y", 99, rng=0)[2].assign(flip_probability=0.1)
    with pytest.raises(ucreg.AmbiguousInputError, match="like a column 'flip_rate'"):
        model_of(frame, pairs)


def test_counts_are_flipped_one_by_one_and_spend_epsilon():
    pairs = pd.DataFrame(
        {"winner": ["a", "c"], "loser": ["b", "b"], "count": [300, 100]}
    )
    out = ucreg.randomize_answers(pairs, 400, rng=0)
    assert len(out) == 400 and np.allclose(out.flip_rate, special.expit(-1))
    assert (out.higher == "b").mean() == pytest.approx(0.27, abs=0.07)


@pytest.mark.parametrize("epsilon", [0, -1, np.inf, np.nan, "2", None, True])
def test_epsilon_must_be_positive_and_finite(epsilon):
    with pytest.raises(ucreg.InputError, match="epsilon must be"):
        ucreg.randomize_answers([(0, 1)], epsilon)


def test_what_cannot_be_randomised():
    lists = ucreg.uncouple(people(30), "y", 10, list_size=3, rng=0)[2]
    for pairs, message in [
        (lists, "10 ranked lists"),
        (ucreg.randomize_answers([(0, 1)], 1), "already randomised"),
        (pd.DataFrame({"higher": ["1"], "lower": [2]}), "the same type"),
    ]:
        with pytest.raises(ucreg.InputError, match=message):
            ucreg.randomize_answers(pairs, 1)


@pytest.fixture(scope="module")
def study():
    frame = people(2500, 0)
    return frame, ucreg.uncouple(frame, "y", 10_000, rng=0)[2]


def model_of(frame, pairs):
    return ucreg.UncoupledOLS.from_formula(
        FORMULA, frame, frame.y, pairs, same_units=True
    )


def flipped(pairs, rates, seed=0):
    swap = np.random.default_rng(seed).random(len(pairs)) < rates
    ends = np.where(swap, [pairs.lower, pairs.higher], [pairs.higher, pairs.lower])
    return pd.DataFrame({"higher": ends[0], "lower": ends[1], "flip_rate": rates})


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_every_method_undoes_rates_that_differ_by_pair(study, method):
    frame, pairs = study
    rates = np.where(
        frame.x1.to_numpy()[[pairs.higher, pairs.lower]].max(0) > 1, 0.3, 0.1
    )
    fit = model_of(frame, flipped(pairs, rates)).fit(method, cov_type="sandwich")
    plain = model_of(frame, pairs).fit(method, cov_type="sandwich")
    assert (abs(fit.params - plain.params) < 2.5 * fit.bse).all()
    assert 1.1 < (fit.bse / plain.bse)[1:].mean() < 2
    assert fit.diagnostics.error_rate < 0.02 and "wrong-answers" not in findings(fit)
    assert fit.diagnostics.disclosure < plain.diagnostics.disclosure


def test_flips_add_the_variance_of_theory_to_ra(study):
    frame, pairs = study
    rates = np.where(pairs.index % 3, 0.1, 0.3)
    plain, fit = (
        model_of(frame, p).fit("ra", cov_type="sandwich")
        for p in (pairs, flipped(pairs, rates))
    )
    x, rise = plain.model.exog, plain.diagnostics.w1 - plain.diagnostics.w2
    gaps = (x[pairs.higher] - x[pairs.lower]) @ np.linalg.inv(x.T @ x / len(x))
    added = ((1 - 2 * rates) ** -2 - 1) @ (rise * gaps / (4 * len(pairs))) ** 2
    assert_allclose(fit.bse, np.sqrt(plain.bse**2 + added), rtol=0.05)


def test_one_rate_is_ras_error_rate(study):
    frame, pairs = study[0], flipped(study[1], 0.2)
    stated = model_of(frame, pairs.drop(columns="flip_rate")).fit(
        "ra", error_rate=0.2, rng=0
    )
    fit = model_of(frame, pairs).fit("ra", rng=0)
    assert_allclose([fit.params, fit.bse], [stated.params, stated.bse])


@pytest.mark.parametrize("repeats", [1, 3])
def test_slips_are_estimated_on_top(study, repeats):
    frame, pairs = study[0], pd.concat([study[1][: 12_000 // repeats]] * repeats)
    fit = model_of(frame, flipped(flipped(pairs, 0.1, 1), 0.15)).fit("latent")
    assert fit.diagnostics.error_rate == pytest.approx(0.1, abs=0.03)
    assert slope_ratio(fit.params, linked(frame), frame) == pytest.approx(1, abs=0.07)


def test_the_summary_adds_up_the_rounds(tmp_path):
    frame = people(600, 0, "count")
    first = fielded(ucreg.design_lists(frame, 600, rng=0), frame.y, 0, 0)
    pairs = ucreg.randomize_answers(first, 3, rng=0)
    fit = model_of(frame, pairs).fit("latent", cov_type="none")
    assert fit.diagnostics.epsilon == pytest.approx(3)
    assert "unreported-ties" not in findings(fit)
    second = fielded(fit.next_lists(300, rng=0), frame.y, 0, 0)
    both = pd.concat([pairs, ucreg.randomize_answers(second, 1.5, rng=0)])
    fit = model_of(frame, both).fit("latent", cov_type="none")
    fit.save(tmp_path / "fit")
    text = str(ucreg.load(tmp_path / "fit").summary())
    assert "epsilon = 4.5 at most" in text and "300 of them chosen" in text
    with pytest.raises(ucreg.InputError, match="0 if not randomised"):
        model_of(frame, pd.concat([pairs, second]))
    mixed = model_of(frame, pd.concat([pairs, first.assign(flip_rate=0)])).fit()
    assert (
        "no guarantee" in str(mixed.summary()) and mixed.diagnostics.epsilon == np.inf
    )


@pytest.mark.parametrize("rate", [0.5, -0.1, 12])
def test_impossible_rates(study, rate):
    with pytest.raises(ucreg.InputError, match=f"under 0.5.*found {rate} in row 0"):
        model_of(study[0], study[1].assign(flip_rate=rate))


def test_a_plan_says_how_many_people_a_guarantee_needs():
    frame = people(400)
    parts = FORMULA, frame, frame.y, {"x1": 0.3}
    plan = ucreg.plan_survey(*parts, 200, epsilon=[1, 6], method="ra", n_sim=4, rng=0)
    rows = plan[plan.term == "x1"].set_index("epsilon")
    assert (rows.pairs_each == 1).all() and plan.n_needed.isna().sum() == 4
    assert rows.std_err[1] / rows.std_err[6] == pytest.approx(
        1 / np.tanh(0.5), rel=0.15
    )
    assert_allclose(rows.n_needed, 400 * (2.8016 * rows.std_err / 0.3) ** 2, atol=1.1)
    with pytest.raises(ucreg.InputError, match="ranked lists"):
        ucreg.plan_survey(*parts, 200, epsilon=1, list_size=3)


def test_a_weight_that_links_a_value_to_its_row_gets_a_warning():
    frame = people(300).assign(w=lambda f: 1 + (f.index < 100) * (1 + f.index) / 7)
    pairs = ucreg.uncouple(frame, "y", 100, rng=0)[2]

    def model(weights):
        target = ucreg.Marginal.from_sample(frame.y, weights=weights)
        return ucreg.UncoupledOLS.from_formula(
            FORMULA, frame, target, pairs, weights="w"
        )

    with pytest.warns(ucreg.InputWarning, match="not anonymous: for 100 rows"):
        exposed = model(frame.w / 3).fit().diagnostics.disclosure
    assert exposed > 1 / 3 > model(frame.w // 3 + 1).fit().diagnostics.disclosure


@ucreg.confirm("far-out-values")
@pytest.mark.filterwarnings("ignore::ucreg.InputWarning")
@pytest.mark.parametrize("weight", [1, 150])
@pytest.mark.parametrize("kind", ["latent", "logistic", "quantile", "own group", "n"])
def test_no_file_gives_the_top_earner_away(kind, weight, tmp_path):
    frame = people(500, 0, "lognormal").assign(w=1.0, group=lambda f: f.index // 5)
    frame.loc[frame.y.idxmax(), ["y", "w"]] = 98.7654, weight
    size = 500 if kind == "n" else None
    target = ucreg.Marginal.from_sample(frame.y, weights=frame.w, n=size)
    pairs, options = ucreg.uncouple(frame, "y", 1500, rng=0)[2], {"weights": "w"}
    model, fit = ucreg.UncoupledOLS, {"method": "latent"}
    if kind == "logistic":
        fit = {"method": "tt", "link": "logistic"}
    elif kind == "quantile":
        model, fit = ucreg.UncoupledQuantReg, {"q": 0.999}
        options["known"] = frame.y.drop(frame.y.idxmax())[::3]
    elif kind == "own group":
        options["target_by"] = "group"
        target = {
            level: ucreg.Marginal.from_sample(own.y, weights=own.w)
            for level, own in frame.groupby("group")
        }
    right = "1" if kind == "quantile" else "x1 + x2"
    made = model.from_formula(f"y ~ {right}", frame, target, pairs, **options)
    made.fit(cov_type="none", **fit).save(tmp_path / "fit")
    text = (tmp_path / "fit").read_text()
    saved = np.array(re.findall(r"\d+\.\d+", text), dtype=float)
    assert np.abs(saved / 98.7654 - 1).min() > 1e-5
    if kind != "quantile":
        which = None if kind == "logistic" else "mean"
        guess = ucreg.load(tmp_path / "fit").predict({"x1": 99, "x2": -99}, which=which)
        assert guess.item() < 0.5 * 98.7654


HIGHER, LOWER = 2 * np.arange(300), 2 * np.arange(300) + 1


@pytest.mark.parametrize(
    ("higher", "lower"),
    [
        ([f"p{k}" for k in HIGHER], [f" p{k}" for k in LOWER]),
        ([f"p{k}" for k in HIGHER], [f"P{k}" for k in LOWER]),
        ([f"{k}" for k in HIGHER], [f"{k}.0" for k in LOWER]),
        ([f"{k}" for k in HIGHER], [f"{k:05}" for k in LOWER]),
        (10**17 + 1001 * HIGHER, (10**17 + 1001 * LOWER).astype(float)),
        (10**11 + 7919**2 * HIGHER, (10**11 + 7919**2 * LOWER).round(-6)),
        (10**9 + 7919 * HIGHER + HIGHER // 2, (10**9 + 7919 * LOWER) // 64 * 64),
    ],
    ids=["space", "case", "point", "zeros", "floats", "decimal", "binary"],
)
def test_ids_whose_spelling_shows_their_side_are_refused(higher, lower):
    with pytest.raises(ucreg.InputError):
        ucreg.randomize_answers(pd.DataFrame({"higher": higher, "lower": lower}), 1)


def test_whole_floats_on_one_side_come_out_as_integers():
    pairs = pd.DataFrame({"higher": HIGHER, "lower": 1.0 * LOWER})
    assert ucreg.randomize_answers(pairs, 1).dtypes.iloc[:2].tolist() == ["int64"] * 2


def test_flips_come_from_the_operating_system(monkeypatch):
    pairs = pd.DataFrame({"higher": HIGHER, "lower": LOWER})
    for byte, winners in ((b"\x00", LOWER), (b"\xff", HIGHER)):
        monkeypatch.setattr("os.urandom", byte.__mul__)
        assert set(ucreg.randomize_answers(pairs, 1).higher) == set(winners)


@pytest.mark.parametrize(
    ("n_chiefs", "measured"), [(1, True), (1, False), (12, True)], ids=str
)
def test_no_file_has_a_coefficient_that_rests_on_one_person(
    n_chiefs, measured, tmp_path
):
    frame = people(600).assign(chief=lambda f: 1.0 * (f.index < n_chiefs))
    known = frame.y[n_chiefs - 1 : 100] if measured else None
    pairs = ucreg.uncouple(frame, "y", 3000, rng=0)[2]
    made = ucreg.UncoupledOLS.from_formula(
        "y ~ x1 + chief", frame, frame.y, pairs, known=known
    )
    with pytest.raises(ucreg.AmbiguousInputError, match="give away the value of 1 row"):
        made.fit(cov_type="none").save(tmp_path / "fit")
    assert not list(tmp_path.iterdir())


EDGES = [-np.inf, -0.5, 0.2, 0.9, np.inf]


@pytest.mark.parametrize("rng", [None, 0])
def test_no_value_makes_a_bracket_more_likely_than_epsilon_allows(rng):
    size, values = 100_000, [-3, -0.5, 0.5, 9]
    told = ucreg.randomize_brackets(np.repeat(values, size), EDGES, 1.0, rng=rng)
    shares = pd.crosstab(np.repeat(values, size), told["lower"]).to_numpy() / size
    expected = np.where(np.eye(4), np.e, 1) / (np.e + 3)
    np.testing.assert_allclose(shares, expected, atol=0.01)  # Over six standard errors.
    # Nothing else in a row depends on its value.
    assert len(told.drop_duplicates()) == 4
    np.testing.assert_allclose(told["flip_rate"], 1 - expected[0, 0])


def test_randomised_brackets_keep_refusals_and_quote_no_value():
    values = pd.Series([0.3, np.nan, 12345.0], list("abc"))
    told = ucreg.randomize_brackets(values, EDGES, 2)
    assert told["lower"].isna().equals(values.isna())
    for edges in [0, 1, 2], [0, 1], [2, 1, 3]:
        with pytest.raises(ucreg.InputError, match="edges") as caught:
            ucreg.randomize_brackets(values, edges, 2)
        assert "12" not in str(caught.value)


def test_a_fit_allows_for_randomised_brackets_and_states_their_epsilon():
    frame = people(4000, 0)
    told = ucreg.randomize_brackets(frame.y, EDGES, 1.5, rng=0)
    true = ucreg.uncouple(frame, "y", 500, rng=0)[2]

    def fit(pairs=None, data=frame, bounds=told):
        model = ucreg.UncoupledOLS.from_formula(
            FORMULA, data, frame.y, pairs, bounds=bounds
        )
        return model.fit(cov_type="sandwich")

    alone = fit()
    assert (abs(alone.params - linked(frame)) < 2.5 * alone.bse).all()
    assert "epsilon = 1.5 at most" in alone.summary().as_text()
    assert alone.params.equals(fit(None, frame.join(told), ("lower", "upper")).params)
    assert alone.diagnostics.disclosure < 0.15
    assert fit(true).diagnostics.epsilon == np.inf
    flipped = ucreg.randomize_answers(true, 1, rng=0)
    assert fit(flipped).diagnostics.epsilon == pytest.approx(2.5)
