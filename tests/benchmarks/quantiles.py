"""Quantiles and shares: distance from the linked fit, coverage and speed."""

import time
import warnings

import numpy as np
import statsmodels.formula.api as smf

import ucreg

from ..simulate import (
    FORMULA,
    REAL,
    draw,
    findings,
    linked,
    people,
    real,
    slope_error,
    villages,
)
from .common import arguments, repeat, rms, show

#: Quantiles, and as a negative number the share under a quantile.
ESTIMANDS = (0.1, 0.5, 0.9, -0.2)
REPLICATES = 199


def formula_of(formula, population, estimand):
    column, right = formula.split(" ~ ")
    if estimand > 0:
        return formula
    return f"I(1.0 * ({column} < {population[column].quantile(-estimand)})) ~ {right}"


def linked_fit(frame, formula, estimand):
    if estimand < 0:
        return linked(frame, formula)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its iterations are slow to stop.
        return smf.quantreg(formula, frame).fit(q=estimand).params


def uncoupled_fit(formula, parts, estimand, rng, **options):
    running = {"n_boot": REPLICATES, "rng": rng, "progress": False}
    if estimand < 0:
        model = ucreg.UncoupledOLS.from_formula(formula, *parts, **options)
        return model.fit("latent", **running)
    model = ucreg.UncoupledQuantReg.from_formula(formula, *parts, **options)
    return model.fit(estimand, **running)


def covered(fit, truth):
    ends = fit.conf_int().iloc[1:]
    return ((ends[0] <= truth[ends.index]) & (truth[ends.index] <= ends[1])).to_numpy()


def income(rng, estimand, formula, truth):
    frame, _, column = draw("401ksubs", 2000, rng)
    parts = ucreg.uncouple(frame, column, 10_000, rng=rng)
    fit = uncoupled_fit(formula, parts, estimand, rng, same_units=True)
    error = slope_error(fit.params, linked_fit(frame, formula, estimand), frame)
    return error, *covered(fit, truth)


def survey(rng, case, estimand, formula, truth):
    def sample():
        return villages(80, 10, rng) if case == "clusters" else people(800, rng)

    frame, other = sample(), sample()
    raters = {"noise": 0.4, "misjudge": {"x2": 0.3} if case == "measured" else None}
    data, _, pairs = ucreg.uncouple(frame, "y", 3000, rng=rng, **raters)
    target = other.groupby("x3").y if case == "target by group" else other.y
    options = {
        "measured": {"known": frame.y.iloc[:200]},
        "target by group": {"target_by": "x3"},
        "clusters": {"groups": "group"},
    }.get(case, {})
    fit = uncoupled_fit(formula, (data, target, pairs), estimand, rng, **options)
    return covered(fit, truth)


def misfit(rng, name, estimand, truth):
    frame, formula, column = draw(name, 500, rng)
    parts = ucreg.uncouple(frame, column, 1000, rng=rng)
    fit = uncoupled_fit(formula, parts, estimand, rng, same_units=True)
    return "index-misfit" in findings(fit), *covered(fit, truth)


def with_few_pairs(options, name, estimand):
    population, formula, _ = real(name) if name in REAL else draw(name, 100_000, 0)
    truth = linked_fit(population, formula, estimand)
    fired, *slopes = np.mean(repeat(options, misfit, name, estimand, truth), axis=0)
    return {
        "population": name,
        "estimand": label(estimand),
        "coverage": np.mean(slopes),
        "worst slope": min(slopes),
        "index-misfit": fired,
    }


def label(estimand):
    return f"quantile {estimand}" if estimand > 0 else f"share under {-estimand:.0%}"


def speed(seed):
    frame, formula, column = draw("401ksubs", 5000, np.random.default_rng(seed))
    parts = ucreg.uncouple(frame, column, 25_000, rng=seed)
    model, start = (
        ucreg.UncoupledQuantReg.from_formula(formula, *parts),
        time.process_time(),
    )
    model.fit(rng=seed, progress=False)
    ours, other = time.process_time() - start, smf.quantreg(formula, frame)
    start = time.process_time()
    for _ in range(27):
        other.fit()
    theirs = 999 / 27 * (time.process_time() - start)
    return {"rows": 5000, "999 replicates over 999 QuantReg fits": ours / theirs}


def main():
    options, rows = arguments(__doc__, 200), []
    population, plain, _ = real("401ksubs")
    for estimand in ESTIMANDS:
        formula = formula_of(plain, population, estimand)
        truth = linked_fit(population, formula, estimand)
        runs = np.array(repeat(options, income, estimand, formula, truth))
        slopes = runs[:, 1:].mean(axis=0)
        rows.append(
            {"estimand": label(estimand), "slope error %": 100 * rms(runs[:, 0])}
            | {"coverage": slopes.mean(), "worst slope": slopes.min()}
        )
    show(rows, title="401ksubs income: 2,000 rows, 10,000 pairs")
    population, rows = people(200_000, options.seed), []
    for estimand in (0.75, -0.2):
        formula = formula_of(FORMULA, population, estimand)
        truth, row = (
            linked_fit(population, formula, estimand),
            {"estimand": label(estimand)},
        )
        for case in ("measured", "target by group", "clusters"):
            row[case] = np.mean(repeat(options, survey, case, estimand, formula, truth))
        rows.append(row)
    show(rows, title="Coverage in simulated surveys: 800 rows, 3,000 noisy pairs")
    cases = ("heteroskedastic", 0.9), ("wage1", 0.1)
    rows = [with_few_pairs(options, *case) for case in cases]
    show(rows, title="Where the model misfits: 500 rows, 1,000 pairs")
    show([speed(options.seed)], 2)


if __name__ == "__main__":
    main()
