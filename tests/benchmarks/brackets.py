"""Own answers on real populations, beside midpoints and interval regression."""

from functools import partial

import numpy as np
import pandas as pd
import patsy
from scipy import special

import ucreg

from ..simulate import (
    covers,
    draw,
    interval_regression,
    linked,
    own_answers,
    real,
    slope_error,
)
from . import large
from .common import headline, repeat, show

REPEATS = 60
N_ROWS, N_TARGET = 5000, 20_000
POPULATIONS = "income", "census", "family income", "test scores"
#: These played no part in choosing the model or its priors.
HELD_OUT = "wages", "earnings"
DESIGNS = "five brackets", "ten brackets", "one threshold", "the rich refuse"


def ends_of(bounds):
    return bounds["lower"].fillna(-np.inf).values, bounds["upper"].fillna(np.inf).values


def midpoints(bounds):
    """Take an open bracket as twice as wide as its neighbour, or as the ends' sd."""
    lower, upper = ends_of(bounds)
    ends = np.unique(np.r_[lower[lower < upper], upper[lower < upper]])
    ends = ends[np.isfinite(ends)]
    closed = np.isfinite(upper - lower) & (lower < upper)
    low, high = 2 * np.diff(ends)[[0, -1]] if closed.any() else [2 * ends.std()] * 2
    floor = 0 if ends[0] >= 0 else -np.inf
    bottom = np.where(np.isinf(lower), np.maximum(upper - low, floor), lower)
    top = np.where(np.isinf(upper), lower + high, upper)
    return np.where(bounds["lower"].notna(), bottom, np.nan) / 2 + top / 2


def by_interval_regression(x, bounds, in_logs, in_levels=True):
    """Give each row's expected value under a normal or lognormal interval model."""
    lower, upper = ends_of(bounds)
    if in_logs:
        with np.errstate(divide="ignore"):
            lower, upper = np.log(np.maximum([lower, upper], 0))
    _, mean, sd = interval_regression(x, lower, upper)
    low, high = (lower - mean) / sd, (upper - mean) / sd
    chance = np.maximum(special.ndtr(high) - special.ndtr(low), 1e-300)
    if in_logs and in_levels:
        kept = special.ndtr(high - sd) - special.ndtr(low - sd)
        values = np.exp(mean + sd**2 / 2) * kept / chance
    else:
        heights = np.exp(-(np.array([low, high]) ** 2) / 2) / np.sqrt(2 * np.pi)
        values = mean + sd * (heights[0] - heights[1]) / chance
    return np.where(lower == upper, bounds["lower"] if in_levels else lower, values)


def trial(rng, population, design, truth, n_rows=N_ROWS):
    frame, formula, column = draw(population, n_rows, rng)
    everyone, y = real(population)[0][column], frame[column]
    target = draw(population, N_TARGET, rng)[0][column]
    bounds, own = own_answers(y, design, rng, everyone), linked(frame, formula)
    found = {}
    for name, given in {"": target, "no target: ": None}.items():
        model = ucreg.UncoupledOLS.from_formula(formula, frame, given, bounds=bounds)
        fit = model.fit(cov_type="sandwich", progress=False)
        found[f"{name}error"] = slope_error(fit.params, own, frame)
        found[f"{name}coverage"] = covers(fit, truth).mean()
        found[f"{name}mean"] = fit.fittedvalues.mean() / y.mean() - 1
    x = patsy.dmatrix(formula.partition("~")[2], frame)
    skewed = everyone.min() > 0 and everyone.skew() > 0
    rivals = {
        "midpoints": midpoints(bounds),
        "interval": by_interval_regression(x, bounds, skewed),
    }
    for name, values in rivals.items():
        params = linked(frame.assign(**{column: values}), formula)
        found[name] = slope_error(params, own, frame)
        found[f"{name}: mean"] = np.nanmean(values) / y.mean() - 1
    return found


def table(options, populations, n_rows, title):
    rows = []
    for population in populations:
        truth = linked(*real(population)[:2])
        for design in DESIGNS:
            study = partial(trial, n_rows=n_rows)
            runs = pd.DataFrame(repeat(options, study, population, design, truth))
            rows.append({"population": population, "design": design, **runs.mean()})
    frame = pd.DataFrame(rows)
    headline("Own answers, with a target", frame["error"], frame["coverage"])
    alone = frame["no target: error"], frame["no target: coverage"]
    headline("Own answers, with no target", *alone)
    means = [name for name in frame if name.endswith("mean")]
    order = ["population", "design", "error", "coverage", "midpoints", "interval"]
    errors = frame[[*order, "no target: error", "no target: coverage"]]
    average = frame[order[2:]].mean().to_dict() | {"population": "average"}
    show([*errors.to_dict("records"), average], title=title)
    refusing = frame[frame["design"] == DESIGNS[-1]]
    show(refusing[["population", *means]], title="Relative bias of the mean")


def with_pairs(rng, population, noise, truth, n_rows):
    frame, formula, column = draw(population, n_rows, rng)
    bounds = own_answers(frame[column], "the tails", rng, real(population)[0][column])
    parts = ucreg.uncouple(frame, column, 2 * n_rows, noise=noise, rng=rng)
    model = ucreg.UncoupledOLS.from_formula(
        formula, *parts, bounds=bounds, same_units=True
    )
    fit = model.fit(cov_type="sandwich", progress=False)
    return {
        "error": slope_error(fit.params, linked(frame, formula), frame),
        "coverage": covers(fit, truth).drop("Intercept").mean(),
        "trust": fit.diagnostics.trust,
    }


def tails(options, surveys):
    rows, study = [], partial(with_pairs, n_rows=20_000)
    for population, noise in surveys:
        truth = linked(*real(population)[:2])
        runs = pd.DataFrame(repeat(options, study, population, noise, truth))
        rows.append({"population": population, "noise": noise, **runs.mean()})
    show(rows, title="20,000 rows, two pairs a row, and the question on the tails")


def run(options):
    table(options, POPULATIONS, N_ROWS, "5,000 rows")
    table(options.scaled(0.6), HELD_OUT, N_ROWS, "5,000 rows, held out")
    table(options, POPULATIONS, 1000, "1,000 rows")
    table(options.scaled(0.25), POPULATIONS, 20_000, "20,000 rows")
    exact = [(name, 0.0) for name in large.POPULATIONS + large.HELD_OUT]
    tails(
        options.scaled(1 / 6), exact + [(name, 0.5) for name in large.POPULATIONS[:3]]
    )
