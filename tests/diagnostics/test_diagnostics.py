import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ucreg
from ucreg._diagnostics.pairing import _pvalue

from ..simulate import (
    FORMULA,
    answer,
    findings,
    linked,
    model_of,
    people,
    point,
    real,
    text_of,
)


def fitted(frame, pairs, method="ra", **options):
    return point(
        ucreg.UncoupledOLS.from_formula(FORMULA, frame, frame.y, pairs, **options),
        method,
    )


@pytest.mark.parametrize("method", ["ra", "latent"])
def test_a_clean_study_has_no_findings(method, capsys):
    fit = point(model_of(people(800), 2000), method)
    assert fit.diagnostics.findings == []
    assert "No findings." in fit.diagnostics.summary().as_text()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("method", ["ra", "tt"])
def test_estimated_bias_tracks_the_gap_to_the_linked_fit(method):
    frame = people(3000, 0, "lognormal")
    fit = model_of(frame, 40_000).fit(method, cov_type="sandwich")
    table = fit.diagnostics.table
    assert_allclose(table["bias"], fit.params - linked(frame), atol=0.02)
    assert_allclose(table["bias_in_se"], table["bias"] / fit.bse)
    worst = table["bias"][table["bias_in_se"][1:].abs().idxmax()]
    assert f"{worst:+.3g}" in findings(fit)["approximation-bias"]
    assert 'method="latent"' in findings(fit)["approximation-bias"]


def test_real_wages_are_called_skewed():
    frame, formula, _ = real("wage1")
    fit = point(model_of(frame, 2000, formula=formula))
    assert fit.diagnostics.rank_linearity == pytest.approx(0.73, abs=0.005)
    assert "skewed" in findings(fit)["approximation-bias"]


def test_bound_is_the_cauchy_schwarz_formula():
    frame = people(200, 0, "lognormal")
    x, u = np.c_[np.ones(200), frame[["x1", "x2", "x3"]]], frame.y.rank()
    dual = x @ np.linalg.inv(x.T @ x / 200)
    left = [v - np.polyval(np.polyfit(u, v, 1), u) for v in (frame.y, *dual.T)]
    bound = point(model_of(frame, None)).diagnostics.table["bias_bound"]
    assert_allclose(bound, [np.std(left[0]) * np.std(v) for v in left[1:]], rtol=0.02)


def test_concordance_counts_untied_answers():
    frame = people(200, 0, "count")
    pairs = ucreg.uncouple(frame, "y", 900, rng=0)[2]
    fit = fitted(frame, pairs)
    f, untied = fit.fittedvalues.to_numpy(), pairs[~pairs.tie]
    assert fit.diagnostics.concordance == pytest.approx(
        np.mean(f[untied.higher] > f[untied.lower])
    )


@pytest.mark.parametrize("design", ["sparse", "dense", "lists"])
def test_the_pairing_test_has_its_size_over_permutations_of_the_rows(design):
    n_rows, n_pairs, size = {
        "sparse": (500, 150, 2),
        "dense": (60, 1500, 2),
        "lists": (600, 80, 8),
    }[design]
    frame = people(n_rows).assign(x2=lambda f: np.exp(f.x2))
    parts = ucreg.uncouple(frame, "y", n_pairs, list_size=size, rng=0)
    problem = ucreg.UncoupledOLS.from_formula(FORMULA, *parts)._inputs.problem
    columns = problem.basis.standard[1:].T
    rng, times = np.random.default_rng(0), np.ones(len(problem.pairs))
    pvalues = [
        _pvalue(rng.permutation(columns), problem.pairs, times)[0] for _ in range(600)
    ]
    assert 0.025 <= np.mean(np.less(pvalues, 0.05)) <= 0.08


@ucreg.confirm("nonrandom-pairs")
@pytest.mark.parametrize("fault", ["alike", "high", "extreme"])
def test_nonrandom_pairs_name_the_term(fault):
    frame, rng = people(1000), np.random.default_rng(0)
    a, b = rng.integers(500, size=4000), rng.integers(500, 1000, size=4000)
    x = frame.x2.to_numpy()
    keep = {
        "alike": abs(x[a] - x[b]) < 1,
        "high": x[a] > 0,
        "extreme": abs(x[a]) > 0.7,
    }[fault]
    message = findings(fitted(frame, answer(frame.y, a[keep], b[keep])))[
        "nonrandom-pairs"
    ]
    assert "in 'x2'." in message


def test_a_repeated_pair_counts_once_in_the_pairing_test():
    frame = people(300)
    pairs = ucreg.uncouple(frame, "y", 600, rng=0)[2]
    once, often = (
        fitted(frame, p).diagnostics.pairing_pvalue
        for p in (pairs, pairs.assign(count=9))
    )
    assert once == often


def test_wrong_answers_fire_unless_allowed_for():
    model = model_of(people(400), 6000, error_rate=0.15)
    assert "shrinks the slopes" in findings(point(model))["wrong-answers"]
    assert "allows for" in findings(point(model, "latent"))["wrong-answers"]
    assert (
        "assumes 0%" in findings(point(model, "latent", error_rate=0))["wrong-answers"]
    )
    assert "wrong-answers" not in findings(point(model, error_rate=0.15))
    low, high = point(model).diagnostics.error_rate_interval
    assert 0.12 < low < high < 0.18


def test_a_share_that_the_repeats_prove_has_no_interval_of_no_width():
    frame = people(300)
    pairs = ucreg.uncouple(frame, "y", 3000, rng=0)[2]
    ranks = frame.y.rank()
    close = abs(ranks[pairs.higher].to_numpy() - ranks[pairs.lower].to_numpy()) < 20
    reversed_ = pairs[close].rename(columns={"higher": "lower", "lower": "higher"})
    fit = fitted(frame, pd.concat([pairs, reversed_]))
    share = close.sum() / (3000 + close.sum())
    assert f"at least {share:.1%} of the answers conflict;" in text_of(fit)


def test_contradictions_are_counted():
    frame = people(300)
    pairs = answer(frame.y, np.arange(150), np.arange(150, 300))
    assert "the answers say little of this" in fitted(frame, pairs).summary().as_csv()
    reversed_ = pairs.head(7).rename(columns={"higher": "lower", "lower": "higher"})
    assert (
        fitted(frame, pd.concat([pairs, reversed_])).diagnostics.n_contradictions == 7
    )


@ucreg.confirm("nonrandom-pairs")
def test_unreported_ties():
    frame = people(400, 0, "count")
    pairs = ucreg.uncouple(frame, "y", 1500, rng=0)[2]
    assert "unreported-ties" not in findings(fitted(frame, pairs))
    dropped = findings(fitted(frame, pairs[~pairs.tie]))
    assert "back with tie=True" in " ".join(dropped.values())
    assert (
        "dropped, or broken at random?"
        in findings(fitted(frame, pairs[["higher", "lower"]]))["unreported-ties"]
    )


def test_few_pairs():
    assert (
        "Only 25 distinct pairs"
        in findings(point(model_of(people(300), 25)))["few-pairs"]
    )


@pytest.mark.parametrize("mean", [None, 1.5])
def test_assumed_tail(mean):
    frame = people(500, 0, "lognormal")
    target = ucreg.Marginal.from_sample(
        frame.y.clip(upper=2.5), top_code=2.5, mean=mean
    )
    assert ("assumed-tail" in findings(point(model_of(frame, 900, target=target)))) == (
        mean is None
    )


@pytest.mark.parametrize(
    ("term", "n_pairs"), [("I(x1**2)", 1000), ("np.log(x1)", 10_000)]
)
def test_misfit_fires_and_index_formula_clears_it(term, n_pairs):
    frame = people(1500)
    frame = (
        frame.assign(y=frame.y + 0.5 * frame.x1**2)
        if "**" in term
        else frame.assign(x1=np.exp(frame.x1))
    )
    model = model_of(frame, n_pairs)
    found = map(str, point(model, "latent", index="linear").diagnostics.findings)
    assert any("index-misfit" in text and "'x1'" in text for text in found)
    mended = point(model, "latent", index="linear", index_formula=term)
    assert "index-misfit" not in findings(mended)
    assert "index-misfit" not in findings(point(model, "latent"))


@pytest.mark.parametrize("per_row", [2, 10, 50])
def test_disclosure_matches_what_an_intruder_achieves(per_row):
    frame = people(1000, 0, "lognormal")
    fit = point(model_of(frame, 500 * per_row), "latent")
    guesses = fit._checks._study.posterior.expected
    assert fit.diagnostics.disclosure == pytest.approx(
        np.mean(abs(guesses / frame.y - 1) <= 0.1), abs=0.05
    )
    assert ("disclosure" in findings(fit)) == (per_row == 50)


def test_disclosure_is_about_the_untransformed_target():
    parts = ucreg.uncouple(people(500, 0, "lognormal"), "y", 2000, rng=0)
    shares = [
        point(
            ucreg.UncoupledOLS.from_formula(f"{left} ~ x1 + x2", *parts)
        ).diagnostics.disclosure
        for left in ("y", "np.log(y)")
    ]
    assert shares[0] == pytest.approx(shares[1])


def test_uneven_numbers_of_answers_matter_only_if_they_are_not_random():
    frame = people(800)
    pairs = ucreg.uncouple(frame, "y", 8000, rng=0)[2]
    close = frame.y.to_numpy()[pairs.higher] - frame.y.to_numpy()[pairs.lower] < 0.7
    chosen = pairs.assign(count=1 + 5 * close)
    assert "number of answers" in findings(fitted(frame, chosen))["nonrandom-pairs"]
    assert "nonrandom-pairs" not in findings(fitted(frame, chosen, "latent"))
    at_random = pairs.assign(count=1 + 5 * np.random.default_rng(0).permutation(close))
    assert "nonrandom-pairs" not in findings(fitted(frame, at_random))


@pytest.mark.parametrize("shape", ["normal", "count"])
def test_excess_ties(shape):
    frame = people(800, 0, shape)
    pairs = ucreg.uncouple(frame, "y", 2500, rng=0)[2]
    assert "excess-ties" not in findings(fitted(frame, pairs))
    unsure = pairs.assign(tie=pairs.tie | (pairs.index % 4 == 0))
    assert "about the same" in findings(fitted(frame, unsure))["excess-ties"]
