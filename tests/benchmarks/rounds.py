"""Lists chosen in rounds against random ones: slope error, exposure and coverage."""

import time

import numpy as np
import statsmodels.formula.api as smf

import ucreg
from ucreg._diagnostics.exposure import values_at

from ..simulate import (
    FORMULA,
    REAL,
    draw,
    in_rounds,
    linked,
    normal_scores,
    people,
    point,
    ranked,
    real,
    slope_error,
)
from .common import repeat, rms, show

REPEATS = 48
#: Each row is in ten lists, which for single pairs is five pairs a row.
LOOKS, MOST_ROWS = 10, 2000
#: Each look's noise, which gives the gap of two normal scores an sd of 0.5.
NOISE = 0.354
#: List size and rounds, with none for lists drawn independently.
DESIGNS = [(2, 0), (2, 1), (2, 2), (2, 4), (6, 0), (6, 4)]
#: A list of six says more, so each row is in fewer.
LOOKS_IN_SIXES = 4


def survey(rng, frame, formula, target, size, rounds, noise, **options):
    column = formula.split()[0]
    data, y = frame.drop(columns=column), frame[column]
    n_lists = (LOOKS if size == 2 else LOOKS_IN_SIXES) * len(y) // size

    def make(pairs):
        return ucreg.UncoupledOLS.from_formula(formula, data, target, pairs, **options)

    if rounds:
        return in_rounds(make, data, y, n_lists, size, rounds, noise, rng)
    return make(ranked(normal_scores(y), n_lists, size, noise, rng))


def truly_placed(fit, y):
    """Give the share of rows whose posterior median is in fact within 10% of them."""
    posterior = fit._checks.study("").posterior
    scores = np.random.default_rng(0).standard_normal((13, len(y)))
    scores[0] = 0
    guess = values_at(posterior.problem, posterior.ranks(scores))[0]
    return np.mean(np.abs(guess - y) <= 0.1 * np.abs(y))


def accuracy(rng, name, *design):
    frame, formula, column = real(name)
    frame = frame.sample(min(len(frame), MOST_ROWS), random_state=rng)
    y = frame[column].to_numpy()
    fit = point(survey(rng, frame, formula, y, *design, same_units=True), "latent")
    error = slope_error(fit.params, linked(frame, formula), frame)
    return error, fit.diagnostics.disclosure, truly_placed(fit, y)


def coverage(rng, name, same_units, *design):
    frame, formula, column = draw(name, 500, rng)
    target = (frame if same_units else draw(name, 500, rng)[0])[column].to_numpy()
    model = survey(rng, frame, formula, target, *design, same_units=same_units)
    fit = model.fit("latent", n_boot=399, rng=rng, progress=False)
    return fit.conf_int(), smf.ols(formula, frame).fit(cov_type="HC3").conf_int()


def speed(seed, n_rows=100_000):
    frame = people(n_rows, seed, "lognormal")
    parts = ucreg.uncouple(frame, "y", 2 * n_rows, rng=seed)
    start = time.process_time()
    fit = point(ucreg.UncoupledOLS.from_formula(FORMULA, *parts), "latent")
    row, fitting = {"rows": n_rows}, time.process_time() - start
    for size in (2, 6):
        start = time.process_time()
        fit.next_lists(2 * n_rows // size, size, rng=seed)
        row[f"round of size {size} / fit"] = (time.process_time() - start) / fitting
    return row


def accuracy_table(options):
    rows = []
    for name in ("wage1", "401ksubs", "nettfa"):
        for noise in (0.0, NOISE):
            for size, rounds in DESIGNS:
                runs = np.array(repeat(options, accuracy, name, size, rounds, noise))
                error = 100 * rms(runs[:, 0])
                if not rounds:
                    at_random = error
                rows.append(
                    {
                        "data": name,
                        "noise": noise,
                        "size": size,
                        "design": {0: "random", 1: "balanced"}.get(
                            rounds, f"{rounds} rounds"
                        ),
                        "slope error %": error,
                        "of random": error / at_random,
                        "disclosure": runs[:, 1].mean(),
                        "truly placed": runs[:, 2].mean(),
                    }
                )
    show(rows, 2)


def coverage_table(options):
    rows = []
    for name, same_units, size in (
        ("wage1", True, 2),
        ("401ksubs", False, 2),
        ("lognormal", True, 6),
        ("count", True, 2),
    ):
        frame, formula = real(name)[:2] if name in REAL else draw(name, 10**6, 0)[:2]
        truth = linked(frame, formula)
        for noise in (0.0, NOISE):
            ends = np.array(repeat(options, coverage, name, same_units, size, 4, noise))
            covered = (ends[..., 0] <= truth.to_numpy()) & (
                truth.to_numpy() <= ends[..., 1]
            )
            slopes, if_linked = covered.mean(axis=0)[:, 1:]
            rows.append(
                {
                    "population": name,
                    "same_units": same_units,
                    "size": size,
                    "noise": noise,
                }
                | {
                    "mean": slopes.mean(),
                    "worst": slopes.min(),
                    "linked HC3": if_linked.mean(),
                }
            )
    show(rows, title="Coverage of the population's slopes after four rounds, 500 rows")


def run(options):
    accuracy_table(options.scaled(1 / 8))
    coverage_table(options)
    show([speed(options.seed)], 2)
