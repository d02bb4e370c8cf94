"""Bias and coverage on real populations, at the size of a national survey."""

from functools import partial

import numpy as np

import ucreg

from ..simulate import draw, linked, real, slope_error
from .common import headline, repeat

REPEATS = 12
POPULATIONS = (
    "census",
    "income",
    "assets",
    "earnings",
    "test scores",
    "family income",
    "wages",
    "television",
)
#: These played no part in choosing the model or its priors.
HELD_OUT = "air fares", "young men's pay"
#: Pairs a row, and the raters' noise.
SURVEYS = (0.5, 0.0), (2, 0.0), (5, 0.0), (2, 0.5)


def trial(rng, population, pairs_a_row, noise, n_rows):
    """Give the slopes, their standard errors, and the distance from the linked fit."""
    frame, formula, column = draw(population, n_rows, rng)
    n_pairs = int(pairs_a_row * n_rows)
    parts = ucreg.uncouple(frame, column, n_pairs, noise=noise, rng=rng)
    model = ucreg.UncoupledOLS.from_formula(formula, *parts, same_units=True)
    fit = model.fit("latent", cov_type="sandwich", progress=False)
    error = slope_error(fit.params, linked(frame, formula), frame)
    return fit.params.iloc[1:], fit.bse.iloc[1:], error


def cell(options, n_rows, population, pairs_a_row, noise):
    study = partial(trial, n_rows=n_rows)
    runs = repeat(options, study, population, pairs_a_row, noise)
    slopes, reported, errors = map(np.array, zip(*runs, strict=True))
    gaps = slopes - linked(*real(population)[:2]).to_numpy()[1:]
    se, coverage = reported.mean(axis=0), np.mean(np.abs(gaps) < 1.96 * reported)
    headline(f"Pairs, at {n_rows:,} rows", errors.mean(), coverage)
    return (
        f"{population:<16}{pairs_a_row:>4}{noise:>7}{errors.mean():>8.1%}"
        f"{np.abs(gaps.mean(axis=0) / se).max():>7.2f}"
        f"{np.mean(se / gaps.std(axis=0, ddof=1)):>12.2f}"
        f"{coverage:>10.3f}"
    )


def table(options, n_rows, surveys, populations=POPULATIONS):
    print(f"{n_rows:,} rows" + ", held out" * (populations == HELD_OUT))
    print("population     pairs  noise   error   bias  s.e. ratio  coverage")
    for population in populations:
        for survey in surveys:
            print(cell(options, n_rows, population, *survey), flush=True)
    print()


def run(options):
    table(options, 20_000, SURVEYS)
    table(options, 20_000, SURVEYS, HELD_OUT)
