"""Randomised comparisons and brackets against two other ways to meet one guarantee."""

import numpy as np
import pandas as pd
from scipy import optimize, special

import ucreg

from ..simulate import answer, covers, draw, edges_at, linked, real, slope_error
from .common import headline, repeat, rms, show

REPEATS = 24
N_ROWS, EPSILONS, PAIRS_EACH = 10_000, (1, 2, 4), (1, 2, 4)
N_BRACKETS = 3, 5
#: Laplace noise needs a bounded value, so this share is clipped at each end.
CLIPPED = 0.025


def in_logs(frame):
    return frame.assign(inc=np.log(frame["inc"]))


def compared(frame, formula, epsilon, each, rng):
    lists = ucreg.design_lists(frame, each * len(frame) // 2, rng=rng)
    pairs = answer(frame["inc"], *lists["item"].to_numpy().reshape(-1, 2).T)
    pairs = ucreg.randomize_answers(pairs, epsilon, rng=rng)
    model = ucreg.UncoupledOLS.from_formula(
        formula, frame, frame["inc"], pairs, same_units=True
    )
    return model.fit("latent", cov_type="sandwich")


def bracketed(rng, epsilon, size, truth):
    """The edges are quantiles of the population, and so known beforehand."""
    frame, formula, _ = draw("income", N_ROWS, rng)
    frame = in_logs(frame)
    edges = edges_at(np.log(real("income")[0]["inc"]), np.arange(1, size) / size)
    bounds = ucreg.randomize_brackets(frame["inc"], edges, epsilon, rng=rng)
    model = ucreg.UncoupledOLS.from_formula(
        formula, frame, frame["inc"], bounds=bounds, same_units=True
    )
    fit = model.fit(cov_type="sandwich")
    error = slope_error(fit.params, linked(frame, formula), frame)
    return error, covers(fit, truth).mean()


def with_laplace(frame, formula, epsilon, rng):
    low, high = frame["inc"].quantile([CLIPPED, 1 - CLIPPED])
    noise = rng.laplace(0, (high - low) / epsilon, len(frame))
    return linked(frame.assign(inc=frame["inc"].clip(low, high) + noise), formula)


def above_the_median(frame, formula, epsilon, rng):
    """Fit a probit to the flipped answers, and impute from the same target sample."""
    y, rate = frame["inc"].to_numpy(), special.expit(-epsilon)
    sign = np.where((y > np.median(y)) ^ (rng.random(len(y)) < rate), 1, -1)
    x = frame.drop(columns="inc")
    x = np.linalg.qr(np.c_[np.ones(len(x)), x])[0] * np.sqrt(len(x))

    def loss(g):
        return -np.log(rate + (1 - 2 * rate) * special.ndtr(sign * (x @ g))).mean()

    index = x @ optimize.minimize(loss, np.zeros(x.shape[1])).x
    z = index + special.ndtri((np.arange(40)[:, None] + rng.random(len(y))) / 40)
    values = np.sort(y)[z.argsort(axis=None).argsort() // 40].reshape(z.shape)
    imputed = np.average(values, 0, np.where(sign * z > 0, 1 - rate, rate))
    return linked(frame.assign(inc=imputed), formula)


def trial(rng, epsilon, truth):
    frame, formula, _ = draw("income", N_ROWS, rng)
    frame = in_logs(frame)
    own, found = linked(frame, formula), {}
    for each in PAIRS_EACH:
        fit = compared(frame, formula, epsilon, each, rng)
        error, coverage = slope_error(fit.params, own, frame), covers(fit, truth).mean()
        found[f"{each} pairs each"] = error, coverage, *fit.bse[1:]
    for name, rival in {"Laplace": with_laplace, "median": above_the_median}.items():
        params = rival(frame, formula, epsilon, rng)
        found[name] = slope_error(params, own, frame), np.nan
    return found


def run(options):
    rows, ratios = [], []
    population, formula, _ = real("income")
    population = in_logs(population)
    truth = linked(population, formula)
    sample = population.sample(N_ROWS, replace=True, random_state=0, ignore_index=True)
    for epsilon in EPSILONS:
        runs = repeat(options, trial, epsilon, truth)
        for name in runs[0]:
            error, coverage = np.transpose([one[name][:2] for one in runs])
            line = {"epsilon": epsilon, "answer": name, "error": rms(error)}
            rows.append(line | {"coverage": coverage.mean()})
            if name == "1 pairs each":
                headline("One randomised pair a person", rms(error), coverage.mean())
        for size in N_BRACKETS:  # These fits are quick, so they get more studies.
            found = repeat(options.scaled(6), bracketed, epsilon, size, truth)
            error, coverage = np.transpose(found)
            line = {"epsilon": epsilon, "answer": f"{size} brackets"}
            rows.append(line | {"error": rms(error), "coverage": coverage.mean()})
            headline("Randomised brackets", rms(error), coverage.mean())
        plan = ucreg.plan_survey(
            formula, sample, sample["inc"], truth, [N_ROWS // 2, N_ROWS],
            epsilon=epsilon, same_units=True, n_sim=8, rng=0,
        )  # fmt: skip
        for each, lines in plan.groupby("pairs_each"):
            reported = np.mean([one[f"{each:.0f} pairs each"][2:] for one in runs], 0)
            low, high = (lines["std_err"] / reported).agg(["min", "max"])
            ratios.append(
                {"epsilon": epsilon, "pairs each": each, "lowest": low, "highest": high}
            )
    show(rows, title="Slope error, and coverage of the population's coefficients")
    show(pd.DataFrame(ratios), 2, "Planned standard errors over those of the studies")
