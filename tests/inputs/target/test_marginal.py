import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal
from scipy import stats

import ucreg
from ucreg import DroppedDataWarning, InputError, Marginal, UncoupledOLS

from ...simulate import people, point

INF = np.inf
DATA, SAMPLE, PAIRS = ucreg.uncouple(people(150, shape="lognormal"), "y", 600, rng=0)
EDGES, COUNTS = [0, 20, 40, 80, INF], [210, 420, 290, 80]
QUANTILES = {0.1: 14.0, 0.25: 21.0, 0.5: 33.0, 0.75: 50.0, 0.9: 71.0}
LEVELS = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95])
LOGNORMAL = stats.lognorm(0.6, scale=30)
TRUTHS = [LOGNORMAL, stats.pareto(3, scale=10), stats.uniform(5, 20), stats.norm(-3, 2)]


def fit(target, left="y", cov_type="none", **options):
    model = UncoupledOLS.from_formula(f"{left} ~ x1 + x2 + x3", DATA, target, PAIRS)
    return model.fit(cov_type=cov_type, **options)


def codes(target):
    return [finding.code for finding in fit(target).diagnostics.findings]


def grid(truth, n=20_000):
    return truth.ppf((np.arange(n) + 0.5) / n)


def brackets(truth, **options):
    cuts = np.r_[0, LEVELS, 1]
    return Marginal.from_brackets(truth.ppf(cuts), np.diff(cuts), **options)


def quantiles(truth, **options):
    return Marginal.from_quantiles(pd.Series(truth.ppf(LEVELS), LEVELS), **options)


def top_coded(truth, **options):
    top = truth.ppf(0.95)
    return Marginal.from_sample(np.minimum(grid(truth), top), top_code=top, **options)


TABLES = [brackets, quantiles, top_coded]


def test_a_sample_has_its_own_mean_cdf_and_quantiles():
    values = [5, 1, 2, 2, 9]
    marginal, levels = Marginal.from_sample(values), np.arange(21) / 20
    assert marginal.mean() == pytest.approx(3.8)
    assert_allclose(marginal.cdf([0, 1, 1.5, 2, 9, 10]), [0, 0.2, 0.2, 0.6, 1, 1])
    expected = np.quantile(values, levels, method="inverted_cdf")
    assert_allclose(marginal.ppf(levels), expected)
    assert repr(marginal) == "Marginal: sample of 5; mean 3.8"
    assert_series_equal(fit(Marginal.from_sample(SAMPLE)).params, fit(SAMPLE).params)


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_sample_weights_act_like_repeats(scale):
    repeats = np.arange(len(SAMPLE)) % 4
    weighted = Marginal.from_sample(SAMPLE, weights=scale * repeats)
    # Repeats are also ties, at which the cells are cut a little differently.
    assert_allclose(
        fit(weighted).params, fit(SAMPLE.repeat(repeats)).params, atol=0.003
    )


def test_missing_values_and_weights_are_counted_once():
    with pytest.warns(DroppedDataWarning, match="2 target values"):
        marginal = Marginal.from_sample([1, None, 3, 8], weights=[1, 1, 3, None])
    assert marginal.mean() == pytest.approx(2.5)
    assert fit(marginal).n_target == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, "must have the length"),
        ({"weights": SAMPLE[::-1]}, "any labels"),
        ({"weights": SAMPLE[::-1].to_frame()}, "any labels"),
        ({"weights": -SAMPLE}, "not negative"),
        ({"weights": 0 * SAMPLE}, "at least two"),
        ({"mean": 2}, "needs top_code"),
        ({"top_code": 99}, "values at or above"),
        ({"top_code": 0}, "two different ones below"),
        ({"top_code": "2"}, "finite number"),
        ({"top_code": 2, "mean": 0.5}, "impossible"),
    ],
)
def test_bad_samples(options, message):
    with pytest.raises(InputError, match=message):
        Marginal.from_sample(SAMPLE, **options)


def test_values_above_the_top_code_count_only_as_above_it():
    raw, coded = (
        Marginal.from_sample(s, top_code=2) for s in (SAMPLE, SAMPLE.clip(0, 2))
    )
    assert raw.mean() == pytest.approx(coded.mean())
    assert coded.mean() > SAMPLE.clip(0, 2).mean()
    assert coded.cdf(1.5) == pytest.approx((SAMPLE <= 1.5).mean())


@pytest.mark.parametrize("make", TABLES)
@pytest.mark.parametrize("truth", TRUTHS)
def test_a_true_table_and_mean_recover_the_distribution(make, truth):
    marginal = make(truth, mean=truth.mean())
    assert marginal.mean() == pytest.approx(truth.mean(), rel=1e-9)
    assert_allclose(marginal.cdf(truth.ppf(LEVELS)), LEVELS, atol=2e-4)
    between = (LEVELS[1:] + LEVELS[:-1]) / 2
    assert_allclose(marginal.ppf(between), truth.ppf(between), atol=0.02 * truth.std())
    assert_allclose(fit(marginal).params[1:], fit(truth).params[1:], rtol=0.025)


@pytest.mark.parametrize("make", TABLES)
@pytest.mark.parametrize("truth", TRUTHS)
def test_a_guessed_tail_comes_close(make, truth):
    assert_allclose(fit(make(truth)).params[1:], fit(truth).params[1:], rtol=0.03)


@pytest.mark.parametrize("make", [brackets, top_coded])
def test_a_pareto_tail_gets_its_index_from_the_mean(make):
    truth = stats.pareto(2.5)
    marginal = make(truth, mean=truth.mean())
    assert "Pareto above 3.31445 (exponent 2." in repr(marginal)
    assert_allclose(marginal.ppf([0.99, 0.999]), truth.ppf([0.99, 0.999]), rtol=0.01)


@pytest.mark.parametrize("make", TABLES)
def test_a_tail_is_stated_and_is_a_finding_without_a_mean(make):
    guessed, matched = make(LOGNORMAL), make(LOGNORMAL, mean=LOGNORMAL.mean())
    assert "tail of 5.0%: Pareto above" in repr(guessed)
    assert repr(guessed).endswith("assumed") and "assumed-tail" in codes(guessed)
    assert repr(matched).endswith("to the mean") and "assumed-tail" not in codes(
        matched
    )
    assert "Pareto above" in fit(matched).summary().as_text()


@pytest.mark.parametrize("make", TABLES)
def test_a_mean_in_other_units_is_pointed_out(make):
    with pytest.raises(ucreg.AmbiguousInputError, match="same units"):
        make(LOGNORMAL, mean=12 * LOGNORMAL.mean())


def test_closed_tables_assume_no_tail():
    for marginal in (
        Marginal.from_brackets([0, 1, 2, INF], [1, 1, 0]),
        Marginal.from_quantiles({0: 0, 0.5: 1, 1: 2}),
    ):
        assert_allclose(marginal.ppf([0, 0.25, 1]), [0, 0.5, 2], atol=1e-9)
        assert "assumed-tail" not in codes(marginal)


@pytest.mark.parametrize("make", [*TABLES, Marginal.from_distribution])
def test_the_left_side_transforms_each_kind(make):
    expected = fit(stats.norm(np.log(30), 0.6)).params
    assert_allclose(fit(make(LOGNORMAL), "np.log(y)").params, expected, rtol=0.015)


def test_the_log_of_a_table_that_reaches_below_zero_is_refused():
    with pytest.raises(InputError, match="undefined"):
        fit(Marginal.from_brackets([-5, 0, 10], [1, 9]), "np.log(y)")


ODD_BRACKETS = [
    (EDGES, COUNTS),
    ([0, 1, 2, 3, 4, INF], [5, 0, 0, 4, 1]),
    ([0, 1, 2, 3, 4, INF], [0, 5, 4, 0, 1]),
    ([0, 1, 2, 3, 4, 5], [1, 0, 9, 0, 1]),
    ([0, 1, 2, 3, 4, 5], [0, 0, 9, 0, 0]),
    ([0, 10, INF], [7, 3]),
    ([0, 10, 20], [1, 1]),
    ([0, 10], [4]),
    ([-INF, -10, 0, 10, INF], [1, 3, 4, 2]),
    ([-INF, 10, 20, INF], [2, 5, 3]),
    ([-INF, 0, 20, INF], [2, 5, 3]),
    ([-30, -20, -10, INF], [3, 5, 2]),
    ([0, 1e-3, 1, 1e3, 1e6, INF], [1, 5, 10, 5, 1]),
    ([0, 1, 2, INF], [1e9, 1, 1]),
    ([0, 1, 2, INF], [1, 1, 50]),
    (1e9 + np.arange(6), [1, 2, 3, 2, 1]),
]


@pytest.mark.parametrize(("edges", "counts"), ODD_BRACKETS)
def test_brackets_keep_their_shares_and_reach_a_mean(edges, counts):
    free = Marginal.from_brackets(edges, counts)
    step = 0.02 * (free.ppf(0.9) - free.ppf(0.1))
    shares = np.r_[0, np.cumsum(counts)] / sum(counts)
    for mean in (None, free.mean() - step, free.mean() + step):
        marginal = Marginal.from_brackets(edges, counts, mean=mean)
        assert marginal.mean() == pytest.approx(mean or free.mean(), abs=1e-4 * step)
        assert_allclose(marginal.cdf(edges), shares, atol=1e-9)
        assert (np.diff(marginal.ppf(np.linspace(0, 1, 200))) >= 0).all()
    assert fit(marginal).fittedvalues.mean() == pytest.approx(marginal.mean())


@ucreg.confirm("table-mean")
@pytest.mark.parametrize(
    "table",
    [
        QUANTILES,
        dict(reversed(QUANTILES.items())),
        {0.25: 1, 0.75: 3},
        {0.1: -40, 0.5: -2, 0.9: 30},
        {0.1: 0, 0.25: 0, 0.5: 3, 0.9: 10},
        {0: 0, 0.3: 0, 0.5: 3, 0.9: 10},
        {0.1: 1, 0.4: 5, 0.6: 5, 0.9: 9},
        {0.1: 1, 0.5: 4, 0.9: 9, 0.95: 9},
        {0: 1, 0.5: 4, 0.9: 9, 1: 9},
        {0.5: 30, 0.9: 70, 0.99: 200, 0.999: 900},
    ],
)
def test_quantiles_are_kept_and_reach_a_mean(table):
    free = Marginal.from_quantiles(table)
    step = 0.02 * np.ptp(list(table.values()))
    for mean in (None, free.mean() - step / 10, free.mean() + step):
        marginal = Marginal.from_quantiles(table, mean=mean)
        assert marginal.mean() == pytest.approx(mean or free.mean(), abs=1e-9)
        assert_allclose(marginal.ppf(list(table)), list(table.values()), atol=1e-6)
    assert fit(marginal).fittedvalues.mean() == pytest.approx(marginal.mean())


def test_a_lowest_quantile_of_zero_is_a_floor():
    marginal = Marginal.from_quantiles({0.1: 0, 0.25: 0, 0.5: 3, 0.9: 10})
    assert_allclose(marginal.cdf([-1e-9, 0]), [0, 0.25], atol=1e-9)
    assert "none below 0" in repr(marginal)


@pytest.mark.parametrize("truth", [stats.lognorm(0.9), stats.norm(50, 10)])
@pytest.mark.parametrize("levels", [[0.01, 0.5, 0.99], [0.1, 0.5, 0.9, 0.99, 0.999]])
def test_wide_gaps_between_quantiles_keep_the_shape(truth, levels):
    marginal = Marginal.from_quantiles(pd.Series(truth.ppf(levels), levels))
    assert_allclose(fit(marginal).params[1:], fit(truth).params[1:], rtol=0.02)


def test_a_repeated_quantile_is_a_point_mass():
    marginal = Marginal.from_quantiles({0.1: 1, 0.4: 5, 0.6: 5, 0.9: 9})
    assert_allclose(marginal.cdf([5 - 1e-9, 5]), [0.4, 0.6], atol=1e-6)


@pytest.mark.parametrize(("total", "n"), [(1, None), (100, None), (1000, 1000)])
def test_whole_counts_give_their_total_as_n_and_shares_are_exact(total, n):
    counts = np.array(COUNTS) * total / np.sum(COUNTS)
    found, stated = (
        fit(Marginal.from_brackets(EDGES, given, n=size), cov_type="sandwich")
        for given, size in ((counts, None), (counts / total, n))
    )
    assert_series_equal(found.params, stated.params)
    assert_series_equal(found.bse, stated.bse)
    assert found.n_target == n


@pytest.mark.parametrize("labels", [None, ["low", "middle", "high", "top"]])
def test_value_counts_are_put_in_bracket_order(labels):
    values = pd.Series(np.repeat([10, 30, 60, 99], COUNTS))
    counts = pd.cut(values, EDGES, labels=labels).value_counts()
    assert_allclose(Marginal.from_brackets(EDGES, counts).cdf([20, 40]), [0.21, 0.63])


@pytest.mark.parametrize("make", [brackets, quantiles])
@pytest.mark.parametrize("cov_type", ["sandwich", "bootstrap"])
def test_n_adds_the_noise_of_a_sample_of_that_size(make, cov_type):
    truth, options = stats.norm(5, 2), {"cov_type": cov_type, "n_boot": 400, "rng": 0}
    noisy, exact = (fit(make(truth, n=n), **options) for n in (50, None))
    assert_series_equal(noisy.params, exact.params)
    assert noisy.n_target == 50 and exact.n_target is None
    centre = np.r_[1, DATA.mean()]
    added = centre @ (noisy.cov_params() - exact.cov_params()) @ centre
    assert added == pytest.approx(truth.var() / 50, rel=0.25)


@pytest.mark.parametrize(
    ("edges", "counts", "options", "message"),
    [
        ([0, 40, 20], [1, 1], {}, "increasing; got 0.0, 40.0, 20.0"),
        ([0, 20, 20], [1, 1], {}, "increasing"),
        ([0, np.nan, 20], [1, 1], {}, "increasing"),
        ([0, 20], [1, 1], {}, "one more edge"),
        (["0", "20+"], [1], {}, "edges must hold numbers"),
        ([0, 1, 2], [1, -1], {}, "not negative; found -1"),
        ([0, 1, 2], [1, np.nan], {}, "finite"),
        ([0, 1, 2], [0, 0], {}, "all zero"),
        ([0, INF], [1], {}, "two different finite edges"),
        ([-INF, 0, INF], [1, 1], {}, "two different finite edges"),
        ([0, 1, 2], [1, 1], {"mean": 1.6}, "impossible.*suggests 1"),
        (EDGES, COUNTS, {"mean": 20}, "impossible"),
        (EDGES, COUNTS, {"mean": np.nan}, "mean must be a finite"),
        (EDGES, COUNTS, {"n": 0.5}, "n must be a whole number"),
    ],
)
def test_bad_brackets(edges, counts, options, message):
    with pytest.raises(InputError, match=message):
        Marginal.from_brackets(edges, counts, **options)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([1, 2, 3], "must map"),
        ({0.5: 3}, "at least two"),
        ({10: 1, 90: 5}, "0.9 for the 90th"),
        ({"10%": 1, "90%": 5}, "keys of quantiles"),
        (pd.Series([1, 2], [0.5, 0.5]), "different probabilities"),
        ({0.1: 5, 0.9: 1}, "not decrease"),
        ({0.1: 5, 0.9: np.nan}, "finite"),
        ({0.1: 5, 0.9: 5}, "two different"),
    ],
)
def test_bad_quantiles(table, message):
    with pytest.raises(InputError, match=message):
        Marginal.from_quantiles(table)


@pytest.mark.parametrize(
    "truth",
    [
        *TRUTHS,
        stats.pareto(1.2),
        stats.t(3, loc=1),
        stats.beta(0.5, 0.5),
        stats.gamma(0.3),
        stats.gumbel_l(),
    ],
)
def test_a_continuous_distribution(truth):
    marginal = Marginal.from_distribution(truth)
    assert marginal.mean() == pytest.approx(truth.mean(), rel=1e-6)
    assert_allclose(marginal.ppf(LEVELS), truth.ppf(LEVELS), rtol=1e-3, atol=1e-5)
    assert_allclose(marginal.cdf(truth.ppf(LEVELS)), LEVELS, atol=1e-4)
    assert repr(marginal).startswith(f"Marginal: {truth.dist.name} distribution")
    assert fit(truth).n_target is None


@pytest.mark.parametrize(
    "truth",
    [
        stats.poisson(3),
        stats.bernoulli(0.3),
        stats.binom(5, 0.4, loc=-2),
        stats.rv_discrete(values=([1, 2.5, 7], [0.2, 0.5, 0.3])),
    ],
)
def test_a_discrete_distribution(truth):
    marginal = Marginal.from_distribution(truth)
    assert marginal.mean() == pytest.approx(truth.mean(), abs=1e-9)
    assert_allclose(marginal.cdf(range(-3, 9)), truth.cdf(range(-3, 9)), atol=1e-9)
    assert_allclose(fit(marginal).params, fit(grid(truth)).params, atol=1e-3)


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        (stats.lognorm, "frozen"),
        ([1, 2], "frozen"),
        (stats.cauchy(), "no finite mean"),
        (stats.norm(0, -1), "parameters"),
        (stats.norm([0, 1]), "arrays as parameters"),
    ],
)
def test_bad_distributions(distribution, message):
    with pytest.raises(InputError, match=message):
        Marginal.from_distribution(distribution)


def test_misuse_is_explained():
    with pytest.raises(InputError, match="from_sample"):
        Marginal(SAMPLE)
    with pytest.raises(InputError, match="from 0 to 1; got 50"):
        Marginal.from_sample(SAMPLE).ppf(50)


def test_the_callers_arrays_are_neither_changed_nor_relied_on():
    edges, counts = np.array([0.0, 1, 3, 9]), np.array([4.0, 3, 1])
    made = [
        Marginal.from_brackets(edges, counts),
        Marginal.from_sample(counts, weights=edges[1:]),
    ]
    assert edges.tolist() == [0, 1, 3, 9] and counts.tolist() == [4, 3, 1]
    before = [marginal.ppf(LEVELS) for marginal in made]
    edges[:] = counts[:] = 0
    assert_allclose([marginal.ppf(LEVELS) for marginal in made], before)


@pytest.mark.parametrize("left", ["y", "np.log(y)"])
@pytest.mark.parametrize("edges", [[0, 15, 25, 40, 1000], [0, 10, 20, 30, 50, np.inf]])
def test_nominal_outer_edges_do_not_stretch_the_target(edges, left):
    frame = people(20_000, 0, "lognormal").assign(y=lambda f: 20 * f.y)
    data, sample, pairs = ucreg.uncouple(frame, "y", 20_000, rng=0)
    table = Marginal.from_brackets(
        edges, np.histogram(sample, edges)[0], mean=sample.mean()
    )
    slopes = [
        point(ucreg.UncoupledOLS.from_formula(f"{left} ~ x1", data, t, pairs)).params[
            "x1"
        ]
        for t in (table, sample)
    ]
    assert slopes[0] == pytest.approx(slopes[1], rel=0.05)


INCOMES = np.random.default_rng(0).lognormal(3.55, 0.62, 50_000)


@pytest.mark.parametrize("bottom", [0, -100, -9999])
@pytest.mark.parametrize("top", [1000, 9_999_999])
def test_distant_outer_edges_give_the_samples_mean(bottom, top):
    edges = [bottom, 15, 25, 35, 50, 75, 100, top]
    counts = np.histogram(INCOMES, edges)[0]
    table = Marginal.from_brackets(edges, counts)
    assert table.mean() == pytest.approx(INCOMES.mean(), rel=0.02)
    assert "assumed" in repr(table)
    matched = Marginal.from_brackets(edges, counts, mean=44)
    assert matched.mean() == pytest.approx(44)
    assert bottom <= matched.ppf(0) and matched.ppf(1) <= top
    assert_allclose(matched.cdf(edges[1:]), counts.cumsum() / counts.sum(), atol=1e-9)


@pytest.mark.parametrize("floor", [0, 15])
def test_a_maximum_beside_a_point_mass(floor):
    values = pd.Series(np.where(INCOMES < 18, floor, INCOMES))
    table = Marginal.from_quantiles(values.quantile([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]))
    assert table.mean() == pytest.approx(values.mean(), rel=0.04)
