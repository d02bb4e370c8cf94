"""Data that cannot be distributed with the package."""

import numpy as np
import pandas as pd
import pytest

import ucreg

from .benchmarks import paper_table, real_brackets, villages


@pytest.mark.parametrize("method", ["ra", "tt", "latent"])
def test_villages(real_data, method):
    with pytest.warns(ucreg.DroppedDataWarning, match="only one item"):
        households, pairs = villages.read(real_data / "villages")
    unknown = ~(
        pairs.higher.isin(households.index) & pairs.lower.isin(households.index)
    )
    with pytest.warns(
        ucreg.DroppedDataWarning, match=f"{unknown.sum():,} pairs .unknown id"
    ):
        model = villages.model_for(households, pairs)
    text = model.fit(method, n_boot=50, rng=0).summary().as_text()
    assert "nonrandom-pairs in pairs" in text and "only one item" in text
    assert "[wrong-answers]" in text


def test_the_papers_experiment_on_one_set(real_data):
    frame = pd.read_csv(real_data / "uci" / "airfoil.csv")
    mse = pd.DataFrame(
        [paper_table.trial(np.random.default_rng(seed), frame) for seed in range(5)]
    ).mean()
    linked, ra, tt = paper_table.PAPER["airfoil"]
    assert (
        mse[["ra", "tt", "latent"]] / mse["linked"]
        < [ra / linked + 0.05, tt / linked + 0.05, 1.01]
    ).all()


def test_the_noise_does_not_hang_on_one_rater_of_films(real_data):
    items = pd.read_csv(real_data / "movies" / "items.csv", index_col="id")
    answers = pd.read_csv(real_data / "movies" / "answers.csv")
    for rater in answers["rater"].value_counts().index[:6]:
        parts = items, items["stars"], answers[answers["rater"] != rater]
        model = ucreg.UncoupledOLS.from_formula("stars ~ vader + negation", *parts)
        assert 0.2 < model.fit("latent", cov_type="none").diagnostics.noise < 0.34


def test_five_brackets_of_real_incomes_agree_with_twenty_five(real_data):
    people, bounds, merged = real_brackets.read_gss(real_data / "gss")
    formula = f"np.log(income) ~ {real_brackets.TERMS}"
    fine, coarse = (
        ucreg.UncoupledOLS.from_formula(formula, people, bounds=own).fit(rng=0)
        for own in (bounds, merged)
    )
    assert (abs(coarse.params - fine.params) < 2 * coarse.bse).all()
