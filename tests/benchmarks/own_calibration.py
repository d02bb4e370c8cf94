"""Standard errors and coverage with own answers, for each estimand and design."""

import functools

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special

import ucreg

from ..simulate import (
    FORMULA,
    edges_at,
    own_answers,
    people,
    sampled_by_outcome,
    statistics,
    villages,
)
from .common import headline, repeat, show

REPEATS = 80
N_ROWS, LINE = 1000, 0.8
STATISTICS = ["mean", "median", "poverty_rate", "gini"]
#: The answers, and where the target comes from.
SURVEYS = (
    ("five brackets", "a sample"),
    ("five brackets", "the same units"),
    ("the rich refuse", "a sample"),
    ("the rich refuse", "the same units"),
    ("refusal by features", "not given"),
    ("one threshold", "not given"),
    ("randomised", "a sample"),
    ("a fifth, and pairs", "the same units"),
)
ESTIMANDS = "logs", "poisson", "quantile", "table", "weights", "clusters", "imputed"


def rows_of(estimand, n, rng):
    if estimand == "clusters":
        frame = villages(n // 10, 10, rng)
        return frame.assign(y=np.exp(0.5 * frame.y))
    if estimand == "weights":
        return sampled_by_outcome(people(20 * n, rng, "lognormal"), n, rng, "smooth")
    return people(n, rng, "lognormal")


@functools.cache
def truth_of(estimand):
    frame = people(400_000, 0, "lognormal")
    if estimand == "table":
        cells = [statistics(y, LINE)[STATISTICS] for _, y in frame.groupby("x3").y]
        return np.concatenate(cells)
    if estimand == "poisson":
        return smf.glm(FORMULA, frame, family=sm.families.Poisson()).fit().params.values
    slopes = 0.5 * np.array([0, 0.8, -0.4, 0.6])
    return slopes + [0.5 * special.ndtri(0.75) * (estimand == "quantile"), 0, 0, 0]


def answers_of(frame, design, rng):
    everyone, y = people(20_000, 0, "lognormal").y, frame.y
    if design == "randomised":
        edges = edges_at(everyone, [1 / 3, 2 / 3])
        return ucreg.randomize_brackets(y, edges, 2, rng=rng), None
    if design == "refusal by features":
        refused = rng.random(len(y)) < special.expit(frame.x1 - 1)
        return pd.DataFrame({"lower": y, "upper": y}).mask(refused), None
    if design == "a fifth, and pairs":
        bounds = own_answers(y, "five brackets", rng, everyone)
        pairs = ucreg.uncouple(frame, "y", 2 * len(y), noise=0.3, rng=rng)[2]
        return bounds.mask(pd.Series(rng.random(len(y)) < 0.8)), pairs
    return own_answers(y, design, rng, everyone), None


def trial(rng, design, source, estimand):
    """Give the estimates and their standard errors."""
    frame = rows_of(estimand, N_ROWS, rng)
    bounds, pairs = answers_of(frame, design, rng)
    target = {
        "a sample": people(N_ROWS, rng, "lognormal").y,
        "the same units": ucreg.Marginal.from_sample(frame.y, weights=frame.get("w")),
        "not given": None,
    }[source]
    options = {
        "bounds": bounds,
        "same_units": source == "the same units",
        "weights": frame.get("w"),
        "groups": frame.get("group"),
    }
    formula, data = FORMULA.replace("y", "np.log(y)"), frame.drop(columns="y")
    if estimand == "poisson":
        given = FORMULA, data, target, pairs
        model = ucreg.UncoupledGLM.from_formula(*given, family="poisson", **options)
    elif estimand == "quantile":
        given = formula, data, target, pairs
        model = ucreg.UncoupledQuantReg.from_formula(*given, **options)
    else:  # Imputations must find x3 among the columns for themselves.
        own = formula.replace(" + x3", "") if estimand == "imputed" else formula
        model = ucreg.UncoupledOLS.from_formula(own, data, target, pairs, **options)
    if estimand == "table":
        return model.tabulate(STATISTICS, "x3", line=LINE)[["estimate", "std_err"]].T
    level = {"q": 0.75} if estimand == "quantile" else {}
    fit = model.fit(**level, cov_type="sandwich", progress=False)
    if estimand == "imputed":
        drawn = fit.impute(10, rng=rng).items()
        fit = ucreg.pool(smf.ols(formula, data.assign(y=y)).fit() for _, y in drawn)
    return fit.params, fit.bse


def line(options, design, source, estimand):
    slow = "pairs" in design or estimand == "imputed"
    runs = repeat(options.scaled(0.4 if slow else 1), trial, design, source, estimand)
    values, se = np.array(runs).transpose(1, 0, 2)
    gaps = values - truth_of(estimand)
    ratios = np.sqrt(np.mean(se**2, axis=0)) / gaps.std(axis=0, ddof=1)
    return {
        "estimand": estimand,
        "bias": np.abs(gaps.mean(axis=0) / se.mean(axis=0)).max(),
        "lowest s.e. ratio": ratios.min(),
        "highest": ratios.max(),
        "coverage": np.mean(np.abs(gaps) < 1.96 * se),
    }


def run(options):
    for design, source in SURVEYS:
        rows = [line(options, design, source, estimand) for estimand in ESTIMANDS]
        table = show(rows, 2, f"{design.capitalize()}; the target is {source}")
        headline("Own answers, for other estimands", coverage=table["coverage"])
