"""Bias and coverage on real populations, at the size of a national survey."""

import numpy as np

import ucreg

from ..simulate import draw, linked, real, slope_error
from .common import parser, repeat

POPULATIONS = "census", "income", "assets", "earnings", "test scores", "family income"
#: Pairs a row, and the raters' noise.
SURVEYS = (0.5, 0.0), (2, 0.0), (5, 0.0), (2, 0.5)


def trial(rng, population, pairs_a_row, noise, options):
    """Give the slopes, their standard errors, and the distance from the linked fit."""
    frame, formula, column = draw(population, options.rows, rng)
    n_pairs = int(pairs_a_row * options.rows)
    parts = ucreg.uncouple(frame, column, n_pairs, noise=noise, rng=rng)
    model = ucreg.UncoupledOLS.from_formula(formula, *parts, same_units=True)
    fit = model.fit("latent", cov_type="sandwich", progress=False, shape=options.shape)
    error = slope_error(fit.params, linked(frame, formula), frame)
    return fit.params.iloc[1:], fit.bse.iloc[1:], error


def cell(options, population, pairs_a_row, noise):
    runs = repeat(options, trial, population, pairs_a_row, noise, options)
    slopes, reported, errors = map(np.array, zip(*runs, strict=True))
    gaps = slopes - linked(*real(population)[:2]).to_numpy()[1:]
    se = reported.mean(axis=0)
    return (
        f"{population:<14}{pairs_a_row:>6}{noise:>7}{errors.mean():>8.1%}"
        f"{np.abs(gaps.mean(axis=0) / se).max():>7.2f}"
        f"{np.mean(se / gaps.std(axis=0, ddof=1)):>12.2f}"
        f"{np.mean(np.abs(gaps) < 1.96 * reported):>10.3f}"
    )


def main():
    arguments = parser(__doc__, 40)
    arguments.add_argument("populations", nargs="*", default=POPULATIONS)
    arguments.add_argument("--shape", choices=["auto", "normal"], default="auto")
    arguments.add_argument("--rows", type=int, default=20_000)
    arguments.add_argument("--pairs", type=float, help="only so many a row, no noise")
    options = arguments.parse_args()
    print("population     pairs  noise   error   bias  s.e. ratio  coverage")
    for population in options.populations:
        for pairs_a_row, noise in [(options.pairs, 0.0)] if options.pairs else SURVEYS:
            print(cell(options, population, pairs_a_row, noise), flush=True)


if __name__ == "__main__":
    main()
