"""Bias, standard errors and coverage, by survey design and estimand."""

import functools
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize

import ucreg

from ..simulate import linked, point, within
from .common import headline, repeat
from .designs import APPROXIMATE, DESIGNS

REPEATS = 50
QUANTILES, POOR = {"quantile": 0.75, "q 0.1": 0.1, "q 0.9": 0.9}, 0.3
REPLICATES = 199
#: The findings cost as much as a fit, so only one study in so many is checked.
CHECKED_EVERY = 3


def formula_of(design, estimand, line):
    column, right = design.formula.split(" ~ ")
    if estimand == "share":
        return f"I(1.0 * ({column} <= {line})) ~ {right}"
    if estimand == "gap":
        return f"I(np.maximum(1 - {column} / {line}, 0)) ~ {right}"
    return design.formula


def poisson_within(population):
    """Maximise the Poisson likelihood, given each group's total."""
    x, y, group = population[["x1", "x2", "x3"]], population.y, population.group

    def loss(slopes):
        totals = np.exp(x @ slopes).groupby(group).transform("sum")
        return (y * (np.log(totals) - x @ slopes)).mean()

    return pd.Series(optimize.minimize(loss, np.zeros(3)).x, x.columns)


def truth_of(population, formula, estimand):
    """Give the linked fit of a population, or for RA and TT their own limit in it."""
    if estimand in ("ra", "tt"):
        parts = ucreg.uncouple(population, "y", 10 * len(population), rng=0)
        return point(ucreg.UncoupledOLS.from_formula(formula, *parts), estimand).params
    if estimand == "glm":
        return smf.glm(formula, population, family=sm.families.Poisson()).fit().params
    if estimand == "abs. glm":
        return poisson_within(population)
    if estimand in QUANTILES:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Its iterations are slow to stop.
            return (
                smf.quantreg(formula, population)
                .fit(q=QUANTILES[estimand], p_tol=1e-5)
                .params
            )
    return within(population) if estimand == "absorbed" else linked(population, formula)


def fitted(design, study, formula, estimand, rng):
    parts = formula, study.data, study.target, study.pairs
    running = {"n_boot": REPLICATES, "rng": rng, "progress": False}
    if estimand in ("ra", "tt"):
        model = ucreg.UncoupledOLS.from_formula(*parts, **study.options)
        return model.fit(estimand, **running)
    kind, own = {
        "glm": (ucreg.UncoupledGLM, {"family": "poisson"}),
        **dict.fromkeys(QUANTILES, (ucreg.UncoupledQuantReg, {})),
        "abs. glm": (ucreg.UncoupledGLM, {"family": "poisson", "absorb": "group"}),
        "absorbed": (ucreg.UncoupledOLS, {"absorb": "group"}),
    }.get(estimand, (ucreg.UncoupledOLS, {}))
    if estimand in QUANTILES:
        running["q"] = QUANTILES[estimand]
    model = kind.from_formula(*parts, **study.options, **own)
    return model.fit(method="latent", **running, **design.fit_options or {})


def has_warning(fit):
    """RA and TT are held to their own limits here, so their bias does not count."""
    codes = {f.code for f in fit.diagnostics.findings if f.severity == "warning"}
    return bool(codes - {"approximation-bias"})


def trial(rng, name, formulas, truths):
    """Give each estimand's errors, standard errors and hits, by coefficient.

    A fourth row says whether it carries a warning, or is NaN if it was not checked.
    """
    design, found = DESIGNS[name], {}
    checked = rng.bit_generator.seed_seq.spawn_key[-1] % CHECKED_EVERY == 0
    study = design.draw(rng)
    for estimand in design.estimands:
        formula, truth = formulas[estimand], truths[estimand]
        if study.population is not None:
            truth = truth_of(study.population, formula, estimand)
        try:
            fit = fitted(design, study, formula, estimand, rng)
        except ucreg.InputError:
            continue
        low, high = fit.conf_int().to_numpy().T
        warned = np.full(len(low), has_warning(fit) if checked else np.nan)
        found[estimand] = [
            fit.params - truth,
            fit.bse,
            truth.between(low, high),
            warned,
        ]
    return found


@functools.cache
def truths_of(name):
    design, truths = DESIGNS[name], {}
    population = design.population()
    line = population[design.formula.split()[0]].quantile(POOR)
    measured = "known" in design.draw(np.random.default_rng(0)).options
    formulas = {e: formula_of(design, e, line) for e in design.estimands}
    for estimand, formula in formulas.items():
        aim = "mean" if measured and estimand in ("ra", "tt") else estimand
        truths[estimand] = truth_of(population, formula, aim)
    return formulas, truths


def studies(options, name):
    """Give each estimand's results, by study, kind of result and coefficient."""
    runs = repeat(options, trial, name, *truths_of(name))
    return {
        estimand: np.array([one[estimand] for one in runs if estimand in one], float)
        for estimand in DESIGNS[name].estimands
    }


def measures(runs):
    """Give the worst bias, the mean ratio and coverage, and then the extreme ratios."""
    errors, reported, hits, _ = np.moveaxis(runs, 1, 0)
    spread = errors.std(axis=0, ddof=1)
    bias, ratios = errors.mean(axis=0) / spread, reported.mean(axis=0) / spread
    return np.abs(bias).max(), ratios.mean(), hits.mean(), ratios.min(), ratios.max()


def line_of(name, estimand, runs):
    """Format a cell, with Monte Carlo errors from resampling its studies."""
    label = f"{name:<22}{estimand:<9}"
    if not len(runs):
        return f"{label}refused"
    resamples = np.random.default_rng(0).integers(len(runs), size=(200, len(runs)))
    bias, ratio, coverage, low, high = measures(runs)
    mc = np.std([measures(runs[rows]) for rows in resamples], axis=0)
    return (
        f"{label}{bias:.2f} ({mc[0]:.2f})  {ratio:.2f} ({mc[1]:.2f})  "
        f"{low:.2f}-{high:.2f}  {coverage:.3f} ({mc[2]:.3f})"
        f"  {np.nanmean(runs[:, 3]):.2f}"
    )


def run(options):
    print(
        "design                estimand bias         s.e. ratio   range      coverage"
        "       warned"
    )
    warned = {True: [], False: []}
    for name in DESIGNS:
        if name == next(iter(APPROXIMATE)):
            print("\nWhere the latent model is only an approximation")
        for estimand, runs in studies(options, name).items():
            print(line_of(name, estimand, runs), flush=True)
            if len(runs):
                bias, _, coverage, *_ = measures(runs)
                if estimand not in ("ra", "tt"):
                    headline("Pairs, in many small designs", coverage=coverage)
                warned[bool(coverage >= 0.92 and bias < 0.75)].append(
                    np.nanmean(runs[:, 3])
                )
    print()
    for good, shares in warned.items():
        cells = "well-calibrated" if good else "other"
        if shares:
            print(f"Warned in the {len(shares)} {cells} cells: {np.mean(shares):.3f}")
